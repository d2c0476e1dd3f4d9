import json
import random
import shutil
from datetime import UTC, datetime

import polars as pl
import pytest

from flows.cli import main
from flows.dublin.city.city import City
from flows.dublin.report import report, writing
from flows.dublin.report.answers.dropped import Dropped
from flows.dublin.report.stored.tracks import FINEST, Tracks
from flows.dublin.settings import load_settings
from liffey.results.reading import read
from tests.flows.cities import run, table
from tests.flows.dublin.report.town import LIAR, MARKUP, at, contents, run_town, write_town

WRITTEN = (
    *("report.html", "episodes.csv", "episodes.geojson"),
    *("bottlenecks.csv", "bottlenecks.geojson", "equipment.csv"),
)


def test_an_episode_joins_intervals_and_has_local_times(town):
    assert table(town / "episodes.csv") == [
        {
            **{"id": "bridge@20130701T061000Z", "rank": "1", "place": "bridge", "name": MARKUP},
            **{"lon": "-6.26", "lat": "53.35", "timezone": "Europe/Dublin"},
            **{"start": "2013-07-01T06:10:00Z", "end": "2013-07-01T06:40:00Z"},
            **{"start_local": "2013-07-01 07:10:00", "end_local": "2013-07-01 07:40:00"},
            **{"minutes": "30.0", "congested_minutes": "27.0", "intervals": "2"},
            **{"probability": "", "sources": "buses", "usual": "unknown"},
        }
    ]
    (feature,) = json.loads((town / "episodes.geojson").read_text())["features"]
    assert feature["geometry"] == {"type": "Point", "coordinates": [-6.26, 53.35]}
    assert (feature["id"], feature["properties"]["name"]) == ("bridge@20130701T061000Z", MARKUP)
    frame = read(town).episodes
    assert frame.select("start_local", "minutes").row(0) == (datetime(2013, 7, 1, 7, 10), 30)


def test_bottlenecks_and_equipment_are_read_with_their_types(road, town):
    worst = read(road).bottlenecks.row(0, named=True)
    assert (worst["bearing"], worst["days"], worst["bus_minutes_lost"] > 200) == (90, 3, True)
    assert read(town).equipment.select("since", "cleared", "spells").rows() == [
        (datetime(2013, 7, 1, 6, 50, tzinfo=UTC), None, 1)
    ]


def test_what_was_discarded_is_blamed_on_its_source(town):
    data = contents(town)
    # The first lie is heard, and outvoted. The bus is distrusted for the other four.
    assert data["discarded"]["rows"] == [
        {"entity": "square", "seconds": 240, "at": at(53), "sources": [["bus", LIAR]], "blamed": 1}
    ]
    (liar,) = data["equipment"]["bus"]["rows"]
    assert (liar["id"], liar["length"], liar["ongoing"]) == (LIAR, 70 * 60, True)
    assert data["equipment"]["sensor"]["count"] == 0


def test_punctuality_is_counted_by_line_and_local_hour(town):
    lines = {line["line"]: line["hours"] for line in contents(town)["lines"]["rows"]}
    assert lines == {
        "1": [[7, 0, 1800, 1800, 1], [8, 0, 3600, 0, 1]],
        "<i>2": [[7, 3600, 0, 0, 1], [8, 600, 0, 0, 1]],
    }


def test_evidence_near_no_place_is_counted(town):
    tally = {"reports": 200, "with_flag": 200, "unplaced": 13, "flagged": 35, "flagged_unplaced": 3}
    assert contents(town)["tracks"]["tally"] == tally


def test_the_page_is_made_again_from_the_folder_alone(town, tmp_path, capsys):
    out = shutil.copytree(town, tmp_path / "moved", ignore=lambda *_: WRITTEN)
    assert main(["report", str(out)]) == 0
    assert capsys.readouterr().out == f"{out / 'report.html'}\n"
    for name in WRITTEN:
        assert (out / name).read_bytes() == (town / name).read_bytes()
    assert str(town.parent) not in (out / "report.html").read_text()


def test_the_page_does_not_depend_on_strides_or_shards(town, tmp_path):
    out = run(town.parent / "city.toml", tmp_path, batch_rows=60, shards=2)
    for name in (*WRITTEN, "details/city.json"):
        assert (out / name).read_bytes() == (town / name).read_bytes()


def test_a_run_without_its_page_can_be_given_one_later(tmp_path):
    out = run_town(tmp_path, report=False)
    assert not any((out / name).exists() for name in (*WRITTEN, "details/intervals.csv"))
    assert main(["report", str(out)]) == 0
    (episode,) = table(out / "episodes.csv")
    assert (episode["name"], episode["minutes"], episode["usual"]) == (MARKUP, "30.0", "unknown")
    run_town(tmp_path, report=False, fluents=["flow"])
    assert not any((out / name).exists() for name in WRITTEN)


def test_episodes_name_their_sources_when_only_congestion_is_reported(town, tmp_path):
    out = run_town(tmp_path, fluents=["congestion"])
    assert table(out / "episodes.csv") == table(town / "episodes.csv")
    assert set(read(out).intervals["fluent"]) == {"congestion"}


def test_the_field_rules_give_the_page_all_that_it_shows(tmp_path):
    assert main(["run", "--out", str(tmp_path)]) == 0
    data, results = contents(tmp_path), read(tmp_path)
    faulty = results.intervals.filter(fluent="faulty_sensor")
    assert (
        {row["id"] for row in data["equipment"]["sensor"]["rows"]} == set(faulty["entity"]) != set()
    )
    assert data["discarded"]["count"] > 0 < data["lines"]["count"]
    assert data["fluents"]["report.heard"]["values"] == ["buses", "readings", "sensors"]
    worst = results.episodes.row(0, named=True)
    assert (worst["sources"], worst["probability"] > 0.8) == ("buses and sensors", True)


def test_a_long_run_keeps_its_latest_intervals_and_all_its_episodes(town, tmp_path, monkeypatch):
    out = shutil.copytree(town, tmp_path / "out")
    monkeypatch.setattr(writing, "MOST_INTERVALS", 1)
    data = contents(report(out).parent)
    assert data["first"] == at(0) < at(40) == data["since"] < data["detailed"]
    assert data["fluents"]["congestion"]["entities"] == []
    assert data["episodes"]["columns"]["congested"] == [27 * 60]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("details/city.json", '{"format": 2}', "Upgrade Liffey"),
        ("details/city.json", None, "city.json: cannot read"),
        ("intervals.csv", None, "intervals.csv is missing"),
        ("intervals.csv", "a;b\n1;2\n", "intervals.csv: cannot read"),
        ("summary.json", None, "no run has finished"),
    ],
)
def test_a_damaged_folder_keeps_its_page(town, tmp_path, capsys, name, text, message):
    out = shutil.copytree(town, tmp_path / "out")
    (out / name).write_text(text) if text else (out / name).unlink()
    assert main(["report", str(out)]) == 2
    assert message in capsys.readouterr().err
    assert (out / "report.html").read_bytes() == (town / "report.html").read_bytes()


def test_tracks_coarsen_alike_in_any_order_and_after_a_restart(tmp_path):
    city, rng = City(load_settings(write_town(tmp_path))), random.Random(0)
    points = [(-6.26 + rng.random() / 100, 53.34 + rng.random() / 100) for _ in range(600)]
    reports = pl.DataFrame(points, ["lon", "lat"], orient="row")
    whole, parts = Tracks(city, most=50), Tracks(city, most=50)
    whole.add(whole.count(reports))
    for part in reports.reverse().iter_slices(70):
        parts = Tracks(city, parts.save(), most=50)
        parts.add(parts.count(part))
    saved = whole.save()
    counts = json.loads(f"[{saved['counts']}]")
    assert saved == parts.save()
    assert saved["level"] < FINEST
    assert (sum(counts), 12 < len(counts) <= 50) == (600, True)


def test_dropped_rows_are_counted_by_file_and_by_reason_less_its_value():
    rows = [
        ("/home/x/b.csv", "3", "position 0,0 stands for no position"),
        ("/home/x/b.csv", "12", 'lon "b" is bad'),
        ("/home/x/b.csv", "11", 'lon "a" is bad'),
        ("/home/y/b.csv", "9", 'lon "c" is bad'),
        *(("/home/x/c.csv", line, f"late: {line}.5 s") for line in "987"),
    ]
    dropped = Dropped(static=1)
    for part in pl.DataFrame(rows, ["source", "line", "reason"], orient="row").iter_slices(2):
        dropped.add(part.with_columns(text=pl.lit("t")))
    found = [
        (file["source"], file["table"], file["count"], it["count"], it["line"], it["reason"])
        for file in dropped.files()
        for it in file["reasons"]
    ]
    assert found == [
        ("c.csv", False, 3, 3, 7, "late: 7.5 s"),
        ("x/b.csv", False, 2, 2, 11, 'lon "a" is bad'),
        ("y/b.csv", False, 1, 1, 9, 'lon "c" is bad'),
        ("x/b.csv", True, 1, 1, 3, "position 0,0 stands for no position"),
    ]
