import gzip
import json
import subprocess
import sys

import pytest
from bytewax.testing import TestingSource, run_main

from liffey import Application
from liffey.runtime.finding import find
from operators import RuleError, col, holds_for, inertia, initiated_at, source, source_intervals

goes = source("go_to", per="person", place=str)
speeds = source("speed", per="person", unit=str, person=str, knots=float)
awake = source_intervals("awake", "person")
location = inertia("location", initiated_at(goes, value=col("place")), initially="home")
app = Application(
    [location, holds_for("out", awake & ~location["home"]), speeds.where(col("knots") > 5, "fast")]
)

NARRATIVE = "go_to|9|9|chris|work\nspeed|12|12|kn|chris|7.5\nawake|16|7|16|true|chris\n"
EXPECTED = ["location,chris,home,0,9", "location,chris,work,9,", "out,chris,true,9,15"]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(files, *arguments):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        app.main(arguments or list(files))
        return lines("intervals.csv")

    return run


def lines(name):
    with open(f"out/{name}") as file:  # noqa: PTH123
        return sorted(file.read().splitlines()[1:])


def summary():
    with open("out/summary.json") as file:  # noqa: PTH123
        return json.load(file)


@pytest.mark.parametrize(
    "content",
    [
        NARRATIVE,
        "\ufeff\r\n" + NARRATIVE.replace("\n", "\r\n").replace("|", " | ").rstrip(),
        gzip.compress(NARRATIVE.encode("utf-16")),
    ],
    ids=["plain", "untidy", "packed"],
)
def test_rtecs_files_give_fluents_and_events_in_plain_times(run, content):
    assert run({"a.txt": content, "empty.csv": ""}) == EXPECTED
    assert lines("fast.csv") == ["12,kn,chris,7.5"]
    assert (summary()["rows_read"], summary()["rows_used"]) == (3, 3)


def test_each_unusable_row_of_rtecs_files_is_listed_with_its_reason(run):
    reasons = {
        "go_to|9|9|chris": "its fields are not name|arrival|time|person|place",
        "go_to|9|9.5|chris|pub": "is not a whole number",
        f"go_to|9|{10**19}|chris|pub": "is not a whole number",
        "go_to|9|9||pub": "no person",
        "go_to|9|9|a\x1fb|pub": "control character",
        "speed|1|1|kn|chris|nan": "is not a number",
        "awake|9|9|3|true|chris": "ends before it starts",
        "goto|9|9|chris|pub": "no rule reads",
        "nonsense": "it is not name|arrival|time",
    }
    assert run({"a.csv": NARRATIVE + "\n".join(reasons)}) == EXPECTED
    listed = sorted(lines("rejected.csv"), key=lambda line: int(line.split(",")[1]))
    for line, (text, reason) in zip(listed, reasons.items(), strict=True):
        assert text in line and reason in line


def test_rows_that_arrive_after_their_time_are_replayed(run):
    rows = NARRATIVE + "go_to|100|11|chris|pub\ngo_to|900|13|chris|gym\n"
    assert "location,chris,pub,11," in run({"a.csv": rows})
    assert summary()["rows_late"] == 1
    assert "location,chris,gym,13," in run({}, "a.csv", "--set", "replay=false")


def test_tables_are_matched_to_streams_and_dates_start_at_the_first_event(run):
    files = {
        "go_to.csv": "Time;Person;Place\n2024-07-01 09:00;chris;work\n",
        "x.csv": "start,end,person\n2024-07-01 08:00,2024-07-01 10:00,chris\n",
        "speed.csv": "time,person,knot,unit\n2024-07-01 09:00,chris,9,kn\n",
    }
    assert run(files, "go_to.csv", "awake=x.csv", "speed.csv") == [
        "location,chris,home,2024-07-01T08:00:00Z,2024-07-01T09:00:00Z",
        "location,chris,work,2024-07-01T09:00:00Z,",
        "out,chris,true,2024-07-01T09:00:00Z,2024-07-01T10:00:00Z",
    ]
    assert summary()["notes"] == ["speed.csv has no knots, so rules on it are silent."]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("x.csv", "time,person\n1,a\n", "write STREAM=x.csv"),
        ("x.csv", "goto|1|1|a|b\n", "Did you mean 'go_to'"),
        ("x.csv", "go_to|1|1|a\n" * 60, "60 of 60 rows are unusable (line 1: its fields"),
        ("go_to.csv", "time,person,place\n1.5,a,b\n", 'line 2: time has a fraction. Set times = "'),
        ("x.toml", "", "There is nothing to read"),
    ],
    ids=["nameless", "unread", "misdeclared", "fraction", "nothing"],
)
def test_a_wrong_file_ends_the_command_with_a_remedy(run, capfd, name, content, message):
    with pytest.raises(SystemExit, match="2"):
        run({name: content}, name, "--set", "times=integers")
    assert message in capfd.readouterr().err


def test_any_bytewax_source_can_feed_a_stream(run):
    settings = app.load_settings(overrides=["times=seconds", "origin=1"])
    rows = TestingSource([{"time": 2.5, "person": "chris", "place": "pub"}])
    run_main(app.build_flow(settings, {"go_to": rows}, out="out"))
    assert lines("intervals.csv") == ["location,chris,home,1.0,2.5", "location,chris,pub,2.5,"]


def test_a_script_is_found_again_by_its_workers_and_its_results(run, tmp_path):
    (tmp_path / "a.csv").write_text("".join(f"win|{n}|{n}|p{n}\n" for n in range(9)))
    (tmp_path / "my rules.py").write_text(
        "import liffey, operators as o\n"
        "mine = liffey.Application([o.inertia('rich', o.initiated_at(o.source('win', 'who')))])\n"
        "if __name__ == '__main__': mine.main()\n"
    )
    command = [sys.executable, "my rules.py", "a.csv", "--workers", "2", "--state", "state"]
    subprocess.run(command, check=True, capture_output=True)
    assert lines("intervals.csv") == [f"rich,p{n},true,{n}," for n in range(9)]
    found = find(summary()["application"])
    assert list(found.make_job(found.Settings(**summary()["settings"])).reported) == ["rich"]


def test_rules_that_cannot_be_reported_are_refused():
    again = inertia("location", initiated_at(goes))
    with pytest.raises(RuleError, match="location: two different rules"):
        Application([location, again])
    with pytest.raises(RuleError, match="go_to: the stream is declared twice"):
        Application([location, inertia("moved", initiated_at(source("go_to", per="person")))])
    with pytest.raises(RuleError, match="cannot have this name"):
        Application([goes.where(col("place") == "pub", "../pub")])
