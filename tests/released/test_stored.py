"""What users stored with a release must open in every later one.

Each `format-N` archive has a small city with, for each rule set, a finished result and a run
that was stopped halfway. Never change one. When a format changes, add another:
`python -m tests.released.test_stored NAME.tar.xz`.

`format-1-own-rules` has a user's Application that was stopped with two workers, and a city with a
user's rules that was killed under `python -m bytewax.run` with two recovery partitions.
`format-2-own-rules` has that Application again. It fails if a change to the library alters the
fingerprints of users' rules.
"""

import os
import re
import shutil
import signal
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest

import liffey
from flows.cli import main
from flows.dublin.application import CityApplication
from flows.dublin.rules import paper
from tests.flows.cities import answers, delayed, intervals, run, summary, write_city
from tests.flows.random_city import random_city

HERE = Path(__file__).parent
ARCHIVES = sorted(HERE.glob("format-?.tar.xz"))
RULES = ["paper", "field"]


def unpack(archive, folder, monkeypatch):
    with tarfile.open(archive) as opened:
        opened.extractall(folder, filter="data")
    monkeypatch.chdir(folder)
    return folder


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    return unpack(request.param, tmp_path, monkeypatch)


@pytest.fixture
def own(tmp_path, monkeypatch):
    return unpack(HERE / "format-1-own-rules.tar.xz", tmp_path, monkeypatch)


def python(*arguments, status=0, **environment):
    environment = {**os.environ, "PYTHONPATH": str(HERE.parents[1]), **environment}
    done = subprocess.run(
        [sys.executable, "-B", *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    return done.stderr


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def afresh(said):
    found = re.search(r"start afresh.*?: (.*)\. The others", said)
    return set(found[1].split(", ")) if found else set()


def without(rows, fluents):
    return {row for row in rows if row[0] not in fluents}


def test_there_is_an_archive():
    assert ARCHIVES


def test_a_stopped_run_of_the_papers_rules_resumes_to_the_stored_result(stored, caplog):
    whole, half = stored / "paper" / "whole", stored / "paper" / "half"
    assert 0 < len(answers(half)) < len(answers(whole))
    run("city.toml", half, "--state", stored / "paper" / "state", rules="paper")
    assert intervals(half) == intervals(whole)
    assert answers(half) == answers(whole)
    assert summary(half)["rows_late"] == summary(whole)["rows_late"] > 0
    assert not afresh(caplog.text) & {row[0] for row in intervals(whole)}


def test_default_rules_that_a_release_changed_start_afresh_and_the_rest_go_on(stored, caplog):
    whole, half = stored / "field" / "whole", stored / "field" / "half"
    final, published = (half / "intervals.csv.partial").read_text(), answers(half)
    run("city.toml", half, "--state", stored / "field" / "state", rules="field")
    assert (half / "intervals.csv").read_text().startswith(final)
    assert published.items() <= answers(half).items()
    assert without(intervals(half), afresh(caplog.text)) == without(
        intervals(whole), afresh(caplog.text)
    )
    assert intervals(half) == answers(half)[max(answers(half))]


def test_a_rule_that_is_not_as_the_release_had_it_is_named_and_starts_afresh(
    stored, caplog, monkeypatch
):
    old = paper.punctuality
    monkeypatch.setattr(paper, "punctuality", lambda buses, at: old(buses, at, deadline=200))
    whole, half = stored / "paper" / "whole", stored / "paper" / "half"
    final = (half / "intervals.csv.partial").read_text()
    run("city.toml", half, "--state", stored / "paper" / "state", rules="paper")
    changed = {"punctuality", "line_punctuality", "driving_quality"}
    assert afresh(caplog.text) & {row[0] for row in intervals(whole)} == changed
    assert without(intervals(half), changed) == without(intervals(whole), changed)
    assert intervals(half) != intervals(whole)
    assert (half / "intervals.csv").read_text().startswith(final)


def test_a_refused_resume_leaves_the_stored_state_as_it_was(stored, capsys):
    state, options = stored / "paper" / "state", ["--out=paper/half", "--set=rules=paper"]
    before = {path: path.read_bytes() for path in state.rglob("*.*") if path.name[0] != "."}
    assert main(["run", "city.toml", f"--state={state}", *options, "--set=radius=90"]) == 2
    assert "radius was 100.0 and is 90.0" in capsys.readouterr().err
    assert before == {path: path.read_bytes() for path in before}


TANKS = ("tanks.py", "levels.csv", "doors.csv", "--out=tanks/half", "--state=tanks/state")


def test_a_users_application_resumes_even_with_one_more_rule(own):
    extra = 'inertia("low", initiated_at(levels.where(door["shut"]), col("level") < 1))'
    edit(own / "tanks.py", "Application([", f"Application([{extra}, ")
    assert afresh(python(*TANKS)) == {"low"}
    half, whole = own / "tanks" / "half", own / "tanks" / "whole"
    assert without(intervals(half), {"low"}) == intervals(whole) < intervals(half)
    assert sorted((half / "leaps.csv").open()) == sorted((whole / "leaps.csv").open())


def test_a_users_application_of_format_2_resumes_as_it_was(tmp_path, monkeypatch):
    own = unpack(HERE / "format-2-own-rules.tar.xz", tmp_path, monkeypatch)
    edit(own / "tanks.py", "LIMIT = 5", "LIMIT = 6")
    assert "the rule high has changed. That changes alarm" in python(*TANKS, status=2)
    edit(own / "tanks.py", "LIMIT = 6", "LIMIT = 5")
    assert not afresh(python(*TANKS, "--workers=2"))
    half, whole = own / "tanks" / "half", own / "tanks" / "whole"
    assert intervals(half) == intervals(whole)
    assert answers(half) == answers(whole)
    assert sorted((half / "leaps.csv").open()) == sorted((whole / "leaps.csv").open())


def test_a_users_rule_that_has_other_steps_than_format_1_stored_is_named(own):
    edit(own / "tanks.py", 'levels.where(door["open"])', "levels")
    assert "the rule levels has changed" in python(*TANKS, status=2)


def test_state_from_bytewaxs_own_command_resumes_with_a_users_rules(own):
    command = [
        "-m",
        "bytewax.run",
        "flows.dublin_flow",
        "-r",
        "city/db",
        "-s",
        "1",
        "-b",
        "0",
        "-w",
        "2",
    ]
    said = python(*command, LIFFEY_CONFIG="city.toml", LIFFEY_OUT="city/half")
    half, whole = own / "city" / "half", own / "city" / "whole"
    assert not afresh(said) & {row[0] for row in intervals(whole)}
    assert intervals(half) == intervals(whole)
    assert answers(half) == answers(whole)


@pytest.mark.parametrize("rules", RULES)
def test_a_stored_result_is_read_shown_and_explained(stored, rules, capsys):
    folder = stored / rules / "whole"
    found = liffey.read(folder).intervals
    assert len(found) == summary(folder)["intervals"]
    assert main(["report", str(folder)]) == 0
    assert (folder / "report.html").exists()
    _, sensor, value, _, end = found.filter(fluent="flow").drop_nulls().row(0)
    capsys.readouterr()
    assert main(["explain", str(folder), "flow", sensor, end.isoformat()]) == 0
    said = capsys.readouterr().out
    assert value in said
    assert "readings.csv" in said


def unowned(member):
    member.uname = member.gname = ""
    return member


@patch("liffey.runtime.settings._anchor", lambda *arguments: None)
def store(target):
    """Paths stay relative, so that the archive works wherever it is unpacked."""
    folder = Path(tempfile.mkdtemp())
    os.chdir(folder)
    write_city(
        folder, delayed(random_city(3), 3), window=900, step=420, report=True, keep_input=True
    )
    for rules in RULES:
        run("city.toml", Path(rules, "whole"), rules=rules)
        queries = iter(range(99))

        def stop_halfway(self, out, queries=queries):
            if next(queries) == 8:
                signal.raise_signal(signal.SIGTERM)

        with patch.object(CityApplication, "queried", stop_halfway):
            options = ["--out", f"{rules}/half", "--state", f"{rules}/state"]
            assert main(["run", "city.toml", *options, f"--set=rules={rules}"]) == 143
        Path(rules, "whole", "report.html").unlink()
    with tarfile.open(target, "w:xz") as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=unowned)
    shutil.rmtree(folder)


if __name__ == "__main__":
    store(Path(sys.argv[1]).absolute())
