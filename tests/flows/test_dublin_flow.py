import csv
import errno
import gzip
import random
import subprocess
import sys

import pytest

from flows.cli import main
from flows.dublin.application import CityApplication
from tests.flows import cities
from tests.flows.cities import answers, delayed, intervals, run, summary, table, write_city
from tests.flows.paper_oracle import SECOND, recognise
from tests.flows.random_city import START, random_city

SLOW = pytest.mark.slow
POLICIES = ["prefer_sensors", "prefer_buses", "discard"]


@pytest.mark.parametrize("seed", range(12))
def test_the_paper_rules_equal_the_oracle_for_any_batches_and_shards(tmp_path, seed):
    city, rng = random_city(seed), random.Random(seed)
    meaning = {"adaptive": seed % 4 > 0, "policy": POLICIES[seed % 3]}
    cut = {"batch_rows": rng.choice([40, 100, 10_000]), "shards": rng.choice([1, 1, 2, 3])}
    out = run(write_city(tmp_path, city, **meaning, **cut), tmp_path / "out")
    assert intervals(out) == recognise(*city, **meaning)


@pytest.mark.parametrize("absent", [0, 1])
def test_an_absent_stream_takes_only_its_own_fluents_away(tmp_path, absent):
    city = list(random_city(20))
    city[absent] = None
    assert intervals(run(write_city(tmp_path, city), tmp_path / "out")) == recognise(*city)


def test_every_threshold_is_a_setting(tmp_path):
    city = random_city(21)
    numbers = {"low": 0.5, "increasing": 1.5, "longest_gap": 3, "late": 1, "line_share": 0.5}
    numbers |= {"unsafe_speed": 17, "style_deadline": 30, "opinion_deadline": 45}
    settings = {f"thresholds.{name}": value for name, value in numbers.items()}
    out = run(write_city(tmp_path, city, radius=150), tmp_path / "out", **settings)
    assert intervals(out) == recognise(*city, radius=150, **numbers) != recognise(*city)


def test_the_fluents_setting_reports_only_those(tmp_path):
    city = random_city(22)
    out = run(write_city(tmp_path, city, fluents=["congestion", "flow"]), tmp_path / "out")
    assert intervals(out) == {row for row in recognise(*city) if row[0] in ("congestion", "flow")}


@pytest.mark.parametrize(
    ("seed", "window", "step"), [(0, 600, 300), (1, 300, 300), (2, 240, 420), (3, 3000, 400)]
)
def test_each_query_publishes_the_answer_for_the_rows_counted_by_then(tmp_path, seed, window, step):
    city = delayed(random_city(seed), seed)
    out = run(
        write_city(tmp_path, city, window=window, step=step), tmp_path / "out", shards=seed % 2 + 1
    )

    def seen(row):
        return -(-row["arrival"] // (step * SECOND)) * step * SECOND

    counted = [[r for r in rows if r["time"] > seen(r) - window * SECOND] for rows in city[:2]]
    published, standing = answers(out), set()
    for query in sorted({seen(row) for row in city[0] + city[1]}):
        standing = published.pop(query, standing)
        so_far = [[row for row in rows if seen(row) <= query] for rows in counted]
        assert standing == recognise(*so_far, *city[2:])
    assert not published
    assert standing == intervals(out)
    late = len(city[0] + city[1]) - len(counted[0] + counted[1])
    assert summary(out)["rows_late"] == len(table(out / "rejected.csv")) == late


def test_a_bad_row_is_listed_and_the_run_goes_on(tmp_path):
    city = random_city(5)
    config = write_city(tmp_path, city)
    lines = (tmp_path / "buses.csv").read_text().splitlines()
    bad = [f"{START},b1,east,53,1,0,0", "4294967295000000,b1,-6,53,1,0,0"]
    (tmp_path / "buses.csv").write_text("\n".join([*lines[:3], *bad, *lines[3:]]))
    out = run(config, tmp_path / "out")
    listed = sorted(table(out / "rejected.csv"), key=lambda row: row["line"])
    assert [(r["source"], r["line"], r["text"]) for r in listed] == [
        ("buses.csv", "4", bad[0]),
        ("buses.csv", "5", bad[1]),
    ]
    assert "lon" in listed[0]["reason"]
    assert intervals(out) == recognise(*city)
    counts, used = summary(out), len(city[0] + city[1])
    assert (counts["rows_read"], counts["rows_used"], counts["rows_rejected"]) == (
        used + 2,
        used,
        2,
    )


def test_a_missing_month_is_accepted(tmp_path):
    buses, readings, sensors, places = random_city(6)
    month = 30 * 86400 * SECOND
    buses += [{**row, "time": row["time"] + month} for row in buses]
    out = run(write_city(tmp_path, (buses, readings, sensors, places)), tmp_path / "out")
    assert intervals(out) == recognise(buses, readings, sensors, places)


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("windw=5", "no setting 'windw'. Did you mean 'window'?"),
        ("window=-1", "window = -1"),
        ("speed=true", "speed = True: it must be a number"),
        ("policy=vote", "prefer_sensors"),
        ("timezone=Dublin", "Europe/Dublin"),
        ('fluents=["congestoin"]', "Did you mean 'congestion'?"),
        ("thresholds.low=0.9", "low is above high"),
        ("buses.path=gone.csv", "gone.csv"),
        ("window", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named_and_leaves_earlier_results(tmp_path, capsys, override, said):
    config, out = write_city(tmp_path, random_city(0)), tmp_path / "out"
    out.mkdir()
    (out / "intervals.csv").write_text("earlier")
    assert main(["run", str(config), "--out", str(out), "--set", override]) == 2
    error = capsys.readouterr().err
    assert said in error
    assert "Traceback" not in error
    assert [path.read_text() for path in out.iterdir()] == ["earlier"]


def test_a_truncated_archive_fails_and_leaves_earlier_results(tmp_path, capsys):
    config = write_city(tmp_path, random_city(0))
    out = run(config, tmp_path / "out")
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    (tmp_path / "cut.csv.gz").write_bytes(
        gzip.compress((tmp_path / "buses.csv").read_bytes())[:-40]
    )
    assert main(["run", str(config), "--out", str(out), "--set", "buses.path=cut.csv.gz"]) == 2
    assert "cut.csv.gz" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in out.rglob("*") if path.is_file()} == before


def test_a_failure_at_the_very_end_leaves_earlier_results(tmp_path, monkeypatch, capsys):
    config = write_city(tmp_path, random_city(0))
    out = run(config, tmp_path / "out")
    before = {path: path.read_bytes() for path in out.rglob("*") if path.is_file()}

    def full_disk(*arguments):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(CityApplication, "finish", full_disk)
    assert main(["run", str(config), "--out", str(out), "--set", "adaptive=false"]) == 2
    assert "No space left" in capsys.readouterr().err
    after = [path for path in out.rglob("*") if path.is_file() and path.suffix != ".partial"]
    assert {path: path.read_bytes() for path in after} == before


def test_replay_and_history_do_not_mix(tmp_path, capsys):
    city = random_city(0)
    config = write_city(tmp_path, (delayed(city, 0)[0], *city[1:]))
    assert main(["run", str(config), "--out", str(tmp_path / "out")]) == 2
    assert "readings.csv has none" in capsys.readouterr().err


def test_a_name_that_looks_like_a_formula_stays_text(tmp_path):
    buses = [{"time": START, "bus": "=1+1", "lon": -6, "lat": 53, "delay": 0}]
    out = run(write_city(tmp_path, (buses, None, None, None)), tmp_path / "out")
    assert {row["entity"] for row in table(out / "intervals.csv")} == {"'=1+1"}


def test_help_and_importing_the_flow_do_no_work(tmp_path):
    code = (
        "import sys, flows.cli; flows.cli._parser()\n"
        "assert not {'numpy', 'polars', 'pydantic', 'bytewax'} & sys.modules.keys()\n"
        "import flows.dublin_flow"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("case", "expected", "settings", "late"),
    [
        ("paper-rules", "expected.csv expected-derived.csv", {}, 0),
        ("paper-rules", "expected-static.csv", {"adaptive": False}, 0),
        pytest.param(
            "late-arrivals",
            "expected-window1200-step60.csv",
            {"window": 1200, "step": 60},
            0,
            marks=SLOW,
        ),
        pytest.param(
            "late-arrivals",
            "expected-window300-step60.csv",
            {"window": 300, "step": 60},
            839,
            marks=SLOW,
        ),
        ("late-arrivals", "expected-window120-step120.csv", {"window": 120, "step": 120}, 1107),
        pytest.param(
            "late-arrivals",
            "expected-window60-step120.csv",
            {"window": 60, "step": 120},
            6444,
            marks=SLOW,
        ),
        ("dublin-2013", "expected.csv.gz", {}, 0),
    ],
)
def test_cases_with_known_answers(tmp_path, shared, case, expected, settings, late):
    folder, rows = shared / "cases" / case, set()
    for name in expected.split():
        with (gzip.open if name.endswith(".gz") else open)(folder / name, "rt") as file:
            rows |= set(map(cities.interval, csv.DictReader(file)))
    fluents = sorted({row[0] for row in rows})
    out = run(folder / "city.toml", tmp_path, fluents=fluents, report=False, **settings)
    assert intervals(out) == rows
    assert summary(out)["rows_late"] == late
