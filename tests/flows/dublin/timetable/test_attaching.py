"""Whole runs with `gtfs` set."""

import polars as pl
import pytest

from flows.cli import main
from tests.flows.cities import run, summary, table
from tests.flows.dublin.timetable.scenes import ZONE, drive, gtfs, steadily, trip
from tests.liffey import rig

TRIPS = [trip(f"T{n}", 8 * 3600 + 300 * n) for n in range(6)]
LATE = [0, 280, 0, 500, 0, 0]
DAYS = "service_id,date,exception_type\nS,{},1\n"


def fleet(names="T{}", **fields):
    buses = (
        steadily(300 * n + late, bus=f"b{n}", trip=names.format(n), line="46", **fields)
        for n, late in enumerate(LATE)
    )
    return sorted((report for bus in buses for report in bus), key=lambda report: report["time"])


def city(folder, reports, source='path = "buses.csv"', trips=TRIPS, **files):
    gtfs(folder, *trips, **files)
    pl.DataFrame(reports).write_csv(folder / "buses.csv")
    settings = f'timezone = "{ZONE}"\nreport = false\n[buses]\n{source}\ngtfs = "gtfs"\n'
    (folder / "city.toml").write_text(settings)
    return folder / "city.toml"


def held(out, fluent):
    rows = pl.read_csv(out / "intervals.csv", infer_schema=False).filter(fluent=fluent)
    return set(rows.select("entity", "value").iter_rows())


@pytest.mark.parametrize("rules", ["field", "paper"])
def test_positions_alone_give_punctuality_and_the_run_says_how(tmp_path, rules):
    out = run(city(tmp_path, fleet()), tmp_path / "out", rules=rules)
    assert {bus for bus, value in held(out, "punctuality") if value == "late"} == {"b3"}
    assert ("46", "non_punctual") in held(out, "line_punctuality")
    assert held(out, "bunching") == held(out, "headway_gap") == {("46|0", "true")}
    assert len(table(out / "stop_visits.csv")) == 42
    found = summary(out)
    assert found["timetable"] == {"trips": 6, "trips_matched": 6, "trips_with_visits": 6}
    assert any("worked out from positions" in note for note in found["notes"])
    assert "gtfs" not in {finding["kind"] for finding in found["findings"]}


@pytest.mark.parametrize(
    ("reports", "files", "said", "blind"),
    [
        (
            fleet("new{}"),
            {},
            "0 of 6 trips matched gtfs. It lacks the others, such as 'new0'",
            True,
        ),
        (fleet(lon=-6.0), {}, "6 of 6 trips matched gtfs. But only 0 of them", True),
        (fleet(""), {}, "No report names a scheduled trip", True),
        (fleet(), {"calendar_dates": DAYS.format(20240101)}, "do not run on 2025-06-10", False),
        (fleet(), {"stop_times": ""}, "has no stop_times.txt", True),
    ],
    ids=["other ids", "other roads", "no trips", "other days", "no times"],
)
def test_a_timetable_that_does_not_fit_is_a_finding(tmp_path, reports, files, said, blind):
    found = summary(run(city(tmp_path, reports, **files), tmp_path / "out"))
    [finding] = [each["message"] for each in found["findings"] if each["kind"] == "gtfs"]
    assert said in finding
    assert ("punctuality" in found["blind"]) == blind


def test_a_missing_timetable_is_refused(tmp_path, capsys):
    config = city(tmp_path, fleet())
    assert (
        main(["run", str(config), "--out", str(tmp_path / "out"), '--set=buses.gtfs="no.zip"']) == 2
    )
    assert "no.zip" in capsys.readouterr().err


@pytest.mark.parametrize(("route", "jam"), [("R", True), ("M", False)])
def test_a_metro_that_creeps_under_a_road_is_late_and_no_congestion(tmp_path, route, jam):
    knots = (0, 0), (120, 600), (1020, 800), (1460, 3000)
    reports = [r for n in range(3) for r in drive(*knots, bus=f"b{n}", trip=f"T{n}")]
    trips = [trip(f"T{n}", route=route) for n in range(3)]
    out = run(city(tmp_path, reports, trips=trips), tmp_path / "out")
    assert bool(held(out, "congestion")) == jam
    assert ("b0", "late") in held(out, "punctuality")


@pytest.mark.slow
def test_a_live_run_that_is_killed_resumes_on_two_workers_with_a_newer_timetable(tmp_path):
    reports = fleet()
    right = run(city(tmp_path, reports), tmp_path / "right")
    _, *lines = (tmp_path / "buses.csv").read_text().splitlines(keepends=True)
    half = len(lines) // 2
    config = city(tmp_path, reports[:half], 'path = "buses.csv"\nfollow = true')
    options = "--set", "snapshot_interval=0.05"
    with rig.started(config, *options):
        rig.published(tmp_path, {"time": reports[half - 1]["time"] - 60})
        rig.snapshot_taken(tmp_path)
    gtfs(tmp_path, trip("A", 12 * 3600, stops=[0, 700, 3000]), *TRIPS)
    end = reports[-1] | {"trip": "", "bus": "z"}
    ends = pl.DataFrame([end | {"time": end["time"] + 60 * n} for n in range(40)])
    rig.append(tmp_path / "buses.csv", "".join(lines[half:]) + ends.write_csv(include_header=False))
    visits = tmp_path / "out/stop_visits.csv.partial"
    with rig.started(config, *options, "--workers", "2"):
        rig.until(lambda: visits.read_text().count("\n") > 42)
    assert rig.table(visits) == rig.table(right / "stop_visits.csv")
