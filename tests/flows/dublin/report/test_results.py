import json
import random
import shutil
from datetime import datetime

import polars as pl
import pytest

from flows.cli import main
from flows.dublin.city.city import City
from flows.dublin.report import writing
from flows.dublin.report.dropped import Dropped
from flows.dublin.report.episodes import episodes
from flows.dublin.report.findings import Findings
from flows.dublin.report.tracks import FINEST, Tracks
from flows.dublin.settings import load_settings
from liffey.report.recent import COLUMNS
from liffey.results.reading import read
from operators.columns.rows import NEVER
from tests.flows.cities import run, table
from tests.flows.dublin.report.town import LIAR, MARKUP, at, contents, run_town, write_town

WRITTEN = ("report.html", "episodes.csv", "episodes.geojson")


def test_an_episode_joins_intervals_and_has_local_times(town):
    assert table(town / "episodes.csv") == [
        {
            **{"id": "bridge@20130701T061000Z", "rank": "1", "place": "bridge", "name": MARKUP},
            **{"lon": "-6.26", "lat": "53.35", "timezone": "Europe/Dublin"},
            **{"start": "2013-07-01T06:10:00Z", "end": "2013-07-01T06:40:00Z"},
            **{"start_local": "2013-07-01 07:10:00", "end_local": "2013-07-01 07:40:00"},
            **{"minutes": "30.0", "congested_minutes": "27.0", "intervals": "2"},
            **{"probability": "", "sources": "buses", "usual": "worse than usual"},
        }
    ]
    (feature,) = json.loads((town / "episodes.geojson").read_text())["features"]
    assert feature["geometry"] == {"type": "Point", "coordinates": [-6.26, 53.35]}
    assert (feature["id"], feature["properties"]["name"]) == ("bridge@20130701T061000Z", MARKUP)
    frame = read(town).episodes
    assert frame.select("start_local", "minutes").row(0) == (datetime(2013, 7, 1, 7, 10), 30)


def test_what_was_discarded_is_blamed_on_its_source(town):
    data = contents(town)
    # The first lie is heard, and outvoted. The bus is distrusted for the other four.
    assert data["discarded"]["rows"] == [
        {"entity": "square", "seconds": 240, "at": at(53), "sources": [["bus", LIAR]], "blamed": 1}
    ]
    (liar,) = data["faults"]["bus"]["rows"]
    assert (liar["entity"], liar["seconds"], liar["open"]) == (LIAR, 70 * 60, True)
    assert data["faults"]["sensor"]["count"] == 0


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
    kinds = {(row["entity"], k) for row in data["faults"]["sensor"]["rows"] for k in row["kinds"]}
    assert kinds == set(faulty.select("entity", "value").rows()) != set()
    assert data["discarded"]["count"] > 0 < data["lines"]["count"]
    assert data["fluents"]["report.heard"]["values"] == ["buses", "sensors"]
    worst = results.episodes.row(0, named=True)
    assert (worst["sources"], worst["probability"] > 0.8) == ("buses and sensors", True)


def test_a_long_run_keeps_its_latest_intervals_and_all_its_episodes(town, tmp_path, monkeypatch):
    out = shutil.copytree(town, tmp_path / "out")
    monkeypatch.setattr(writing, "MOST_INTERVALS", 2)
    data = contents(writing.rewrite(out).parent)
    assert data["first"] == at(0) < at(40) <= data["since"]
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


def found(*spans, hours):
    """Return the episodes of (fluent, value, first hour, last hour) at a place that has data."""
    spans = [("report.heard", "buses", 0, hours), *spans]
    rows = [(f, "p", v, int(a * 3600e6), int(b * 3600e6)) for f, v, a, b in spans]
    city = {"timezone": "UTC", "gridded": False, "places": [], "close": [["s", "p"]]}
    city["fluents"] = {"report.heard": ["place"]}
    intervals = pl.DataFrame(rows, COLUMNS, orient="row")
    findings = Findings(city, intervals, NEVER, int(hours * 3600e6))
    return episodes(findings, findings).sort("start")


@pytest.mark.parametrize(
    ("jams", "hours", "expected"),
    [
        ([(1, 2)], 4, ["worse than usual"]),
        ([(0, 1)], 1.5, ["unknown"]),
        ([(0, 30)], 30, ["always slow"]),
        ([(half / 2, half / 2 + 0.2) for half in range(8)], 5, ["always slow"] * 8),
        ([(8, 9), (32, 33)], 48, ["unknown"] * 2),
        (
            [(8, 9), (32, 33), (56, 57), (60, 61)],
            72,
            ["usual at this time"] * 3 + ["worse than usual"],
        ),
    ],
)
def test_an_episode_is_compared_with_what_is_usual(jams, hours, expected):
    spans = [("congestion", "true", *jam) for jam in jams]
    assert found(*spans, hours=hours)["usual"].to_list() == expected


def test_an_episodes_probability_is_the_mean_over_its_time():
    chances = [("report.probability", "0.60", 0, 2), ("report.probability", "1.00", 2, 9)]
    assert found(("congestion", "true", 1, 5), *chances, hours=9)["probability"].item() == 0.9


def test_tracks_coarsen_alike_in_any_order_and_after_a_restart(tmp_path):
    city, rng = City(load_settings(write_town(tmp_path))), random.Random(0)
    points = [(-6.26 + rng.random() / 100, 53.34 + rng.random() / 100) for _ in range(600)]
    reports = pl.DataFrame(points, ["lon", "lat"], orient="row")
    whole, parts = Tracks(city, most=50), Tracks(city, most=50)
    whole.add(reports)
    for part in reports.reverse().iter_slices(70):
        parts = Tracks(city, parts.save(), most=50)
        parts.add(part)
    saved = whole.save()
    counts = json.loads(f"[{saved['counts']}]")
    assert saved == parts.save()
    assert saved["level"] < FINEST
    assert (sum(counts), 12 < len(counts) <= 50) == (600, True)


def test_reasons_that_differ_only_in_a_value_are_counted_together(tmp_path):
    reasons = [
        '"lon ""b"" is bad"',
        '"lon ""a"" is bad"',
        "late: 700 s",
        "late: 9.5 s",
        "late: 8 s",
    ]
    lines = [f"/home/x/b.csv,{12 - n},{reason},t" for n, reason in enumerate(reasons)]
    (tmp_path / "rejected.csv").write_text("\n".join(["source,line,reason,text", *lines, ""]))
    dropped = Dropped(tmp_path)
    assert (dropped.update(), dropped.update()) == (True, False)
    assert dropped.reasons() == [
        {"source": "b.csv", "line": 8, "reason": "late: 8 s", "text": "t", "count": 3},
        {"source": "b.csv", "line": 11, "reason": 'lon "a" is bad', "text": "t", "count": 2},
    ]
