import json
import random

import polars as pl
import pytest

from flows.cli import main
from flows.dublin.report.answers.bottlenecks import usual_hours
from scripts import report_bottlenecks
from tests.flows.cities import run, table, write_city
from tests.flows.dublin.report.road import MONDAY, lon, morning, run_road, write_road
from tests.flows.dublin.report.town import contents


def picked(row, *names):
    return tuple(row[name] for name in names)


def test_a_jam_over_several_places_and_days_is_one_row(road):
    daily, once = table(road / "bottlenecks.csv")
    facts = "rank", "bearing", "days", "lines", "recurrence", "last_day"
    assert picked(daily, *facts) == ("1", "90", "3", "7, 15", "recurring", "2013-07-03")
    assert picked(once, *facts) == ("2", "270", "1", "7, 15", "new", "2013-07-03")
    assert picked(daily, "name", "usual_hours") == (
        "O'CONNELL_ST @ West Rd to East Gate, eastbound",
        "08:00-09:00",
    )
    assert set(daily["places"].split("; ")) == {"west", "middle", "east"}
    assert float(daily["lon"]) == pytest.approx(lon(1500), abs=0.001)
    assert 7 <= float(daily["speed_kmh"]) < 10 < 32 < float(daily["uncongested_kmh"]) <= 36.5
    features = json.loads((road / "bottlenecks.geojson").read_text())["features"]
    assert [it["geometry"]["coordinates"] for it in features] == [
        [float(row["lon"]), float(row["lat"])] for row in (daily, once)
    ]


def test_the_two_directions_are_two_rows_with_their_true_losses(tmp_path):
    config, lost = write_road(tmp_path, [0], [morning(0), morning(0, eastbound=False)])
    out = run(config, tmp_path / "out")
    rows = table(out / "bottlenecks.csv")
    assert sorted(picked(row, "bearing", "recurrence") for row in rows) == [
        ("270", "unknown"),
        ("90", "unknown"),
    ]
    assert [float(row["bus_minutes_lost"]) for row in rows] == pytest.approx([lost / 2] * 2, 0.1)
    cut = run(config, tmp_path / "cut", batch_rows=300, shards=3)
    for name in ("bottlenecks.csv", "report.html"):
        assert (cut / name).read_bytes() == (out / name).read_bytes()


def test_late_reports_give_the_rows_of_the_same_history(tmp_path):
    config, _ = write_road(tmp_path, [0], [morning(0)])
    history = (run(config, tmp_path / "history") / "bottlenecks.csv").read_bytes()
    rng, reports = random.Random(0), pl.read_csv(tmp_path / "buses.csv")
    delays = pl.Series([rng.choice([0, rng.randrange(500)]) * 10**6 for _ in range(len(reports))])
    reports.with_columns(arrival=pl.col("time") + delays).write_csv(tmp_path / "buses.csv")
    live = run(config, tmp_path / "live", window=1200, step=420)
    assert (live / "updates.jsonl").exists()
    assert (live / "bottlenecks.csv").read_bytes() == history


def test_two_unlucky_buses_do_not_make_another_day_of_a_jam(tmp_path):
    brief = (1, True, 1200, 1450, 7.5, 7.62)
    days = [
        picked(row, "days", "last_day")
        for jams in ([morning(0), brief], [morning(0), (*brief[:5], 8)])
        for row in table(run_road(tmp_path, [0, 1], jams) / "bottlenecks.csv")
    ]
    assert days == [("1", "2013-07-01"), ("2", "2013-07-02")]


def test_a_clear_road_has_none(tmp_path):
    assert table(run_road(tmp_path, [0], []) / "bottlenecks.csv") == []


def test_without_buses_places_that_jam_together_are_one_row_by_congested_time(tmp_path):
    jams = {"a": (8, 10), "b": (8, 9), "c": (15, 15.5), "far": (8, 9)}
    metres = {"a": 0, "b": 500, "c": 1000, "far": 5000}
    readings = [
        {"time": (MONDAY + 360 * n) * 10**6, "sensor": name, "flow": 1 if a <= n / 10 < b else 5}
        for n in range(240)
        for name, (a, b) in jams.items()
    ]
    sensors = [{"sensor": k, "lon": lon(m), "lat": 53, "max_flow": 10} for k, m in metres.items()]
    out = run(write_city(tmp_path, (None, readings, sensors, None), report=True), tmp_path / "out")
    shown = "places", "congested_minutes", "usual_hours", "bearing", "bus_minutes_lost"
    assert [picked(row, *shown) for row in table(out / "bottlenecks.csv")] == [
        ("a; b", "120", "08:00-10:00", "", ""),
        ("far", "60", "08:00-09:00", "", ""),
        ("c", "30", "15:00-15:30", "", ""),
    ]


def test_earlier_results_say_what_is_usual_and_what_is_new(road, tmp_path, capsys):
    def verdicts(out):
        episodes = {(row["place"], row["usual"]) for row in table(out / "episodes.csv")}
        rows = [
            picked(row, "bearing", "days", "recurrence") for row in table(out / "bottlenecks.csv")
        ]
        return {usual for place, usual in episodes if place in ("middle", "far")}, rows

    jams = [morning(3), (3, True, 2700, 3300, 9, 9.5)]
    out = run_road(tmp_path, [3], jams)
    assert verdicts(out) == ({"unknown"}, [("90", "1", "unknown")] * 2)
    compared = (
        {"usual at this time", "worse than usual"},
        [("90", "1", "recurring"), ("90", "1", "new")],
    )
    assert main(["report", str(out), "--baseline", str(road)]) == 0
    assert verdicts(out) == compared
    assert verdicts(run_road(tmp_path, [3], jams, baseline=str(road))) == compared
    assert str(road) not in (out / "report.html").read_text()

    config = str(tmp_path / "city.toml")
    for baseline, message in (("out", "own folder"), ("nowhere", "nowhere is not a folder")):
        assert main(["run", config, f"--out={out}", f"--set=baseline={baseline}"]) == 2
        assert message in capsys.readouterr().err


def test_a_baseline_that_has_gone_is_named_on_the_page(tmp_path):
    earlier = run_road(tmp_path / "earlier", [0], [])
    out = run_road(tmp_path, [1], [], baseline=["earlier/out"])
    assert len(contents(out)["baseline"]["spans"]) == 1
    earlier.rename(tmp_path / "moved")
    assert main(["report", str(out)]) == 0
    assert contents(out)["baseline"] == {"spans": [], "missing": ["out"]}


def test_usual_hours_are_those_of_most_days():
    def day(*quarters):
        return sum(1 << quarter for quarter in quarters)

    days = [day(30, 31, 34, 70, 95), day(30, 31, 34, 95), day(30, 31, 2)]
    assert usual_hours(days) == "07:30-08:45, 23:45-24:00"


def test_a_lines_profile_shows_where_and_when_it_is_slow(road):
    profiles = {it["heading"]: it for it in contents(road)["profiles"] if it["line"] == "7"}
    assert profiles.keys() == {"eastbound", "westbound"}

    def in_town(heading, hour):
        part = next(
            n for n, it in enumerate(profiles[heading]["names"]) if it and it != "Far Cross"
        )
        return int(profiles[heading]["speeds"].split(",")[24 * part + hour])

    assert [in_town("eastbound", 7), in_town("westbound", 8)] == [36, 36]
    assert (in_town("eastbound", 8) < 10, in_town("eastbound", 12)) == (True, 0)


@pytest.mark.slow
def test_the_route_citys_bottlenecks_are_found(tmp_path):
    score = report_bottlenecks.score(tmp_path, seed=11)
    assert (score.found, score.claimed < 1.4) == (3, True)
    assert all(abs(error) < 0.3 for error in score.errors)
