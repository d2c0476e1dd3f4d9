import json

import polars as pl
import pytest
from bytewax.testing import TestingSink, run_main

from liffey import Application, col, inertia, initiated_at, source
from liffey.errors import UserError
from tests.liffey import rig

_READINGS = source("readings", per="oven", heat=float, lon=float, lat=float)
_HOT = _READINGS.where(col("heat") > 200, name="hot")
_COLD = _READINGS.assign(spare=200 - col("heat")).where(col("heat") < 50, name="cold")
OVENS = Application([_HOT, _COLD])
ROWS = "time,oven,heat,lon,lat\n2024-03-01T23:00:00Z,007,300,1,2\n2024-03-02T01:00:00Z,b,20,3,4\n"


def settings(folder, text):
    (folder / "readings.csv").write_text(ROWS)
    (folder / "ovens.toml").write_text(f'{text}\n[readings]\npath = "readings.csv"\n')
    return OVENS.load_settings([folder / "ovens.toml"])


def test_events_reach_every_kind_of_file_and_a_sink_that_asks_for_them(tmp_path):
    kinds = "csv", "jsonl", "parquet", "geojson"
    sinks = "".join(f'[[sinks]]\npath = "found.{kind}"\nsend = "events"\n' for kind in kinds)
    sink = TestingSink(got := [])
    sink.send = "events"
    run_main(OVENS.build_flow(settings(tmp_path, sinks), sinks=[sink]))
    keys = [event.pop("key") for event in got]
    assert keys[0].startswith("hot/2024-03-01T23:00:00Z/")
    place = {"oven": "007", "lon": 1, "lat": 2}
    assert got[0] == {"event": "hot", "time": "2024-03-01T23:00:00Z", "heat": 300, **place}
    assert (len(got), got[1]["spare"]) == (2, 180)
    assert rig.objects(tmp_path / "found.jsonl") == got
    features = json.loads((tmp_path / "found.geojson").read_text())["features"]
    assert [feature["properties"] for feature in features] == got
    assert (features[0]["id"], features[0]["geometry"]["coordinates"]) == (keys[0], [1, 2])
    for table in pl.read_parquet(tmp_path / "found.parquet"), pl.read_csv(tmp_path / "found.csv"):
        assert table.select("event", "spare").rows() == [("hot", None), ("cold", 180)]


def test_events_are_cut_by_the_day_of_their_time(tmp_path):
    text = 'daily = true\n[[sinks]]\npath = "found.parquet"\nsend = "events"'
    run_main(OVENS.build_flow(settings(tmp_path, text)))
    days = {path.stem: pl.read_parquet(path)["oven"].to_list() for path in tmp_path.glob("found*")}
    assert days == {"found-2024-03-01": ["007"], "found-2024-03-02": ["b"]}


def test_asking_for_events_where_there_are_none_is_refused(tmp_path):
    given = settings(tmp_path, '[[sinks]]\npath = "found.csv"\nsend = "events"')
    with pytest.raises(UserError, match="reports only fluents"):
        Application([inertia("on", initiated_at(_HOT))]).build_flow(given)
