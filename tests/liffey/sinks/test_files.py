import json
import subprocess
from datetime import UTC, datetime, timedelta

import polars as pl
import pytest

from liffey.errors import UserError
from liffey.results import Published
from liffey.sinks import SinkSettings, refuse_clashes
from liffey.sinks.files import FileSink
from liffey.storage.days import Days
from operators.engine.window import Tick
from tests.liffey import rig

FORMATS = ["csv", "jsonl", "parquet", "geojson"]
POINT = {"type": "Point", "coordinates": [-6.25, 53.5]}
TIME = pl.Datetime("us", "UTC")
SCHEMA = {"fluent": pl.String, "entity": pl.String, "value": pl.String, "start": TIME, "end": TIME}


def tick(*entities, last=False):
    start = datetime(2024, 1, 1, tzinfo=UTC)
    end = None if last else start + timedelta(seconds=1.5)
    rows = pl.DataFrame([("f", e, "true", start, end) for e in entities], SCHEMA, orient="row")
    return Published(rows, rows.select(pl.col("start").alias("query"), op=pl.lit("put")), last)


TICKS = [tick(), tick("007", 'Ø,"\n\u2028'), tick(), tick("=1+1"), tick("z", last=True)]


def part(path, state=None, send="intervals", days=None):
    sink = FileSink(path, path.suffix[1:], send, lambda fluent, entity: POINT, days)
    return sink.build_part("sink", "file", state)


def write(path, ticks):
    sink = part(path)
    sink.write_batch(ticks)
    sink.close()


def read(path):
    """Return the rows as `intervals.csv` spells them."""
    if path.suffix == ".csv":
        return rig.table(path)
    if path.suffix == ".parquet":
        times = pl.col("start", "end").dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
        rows = pl.read_parquet(path).with_columns(times).to_dicts()
    elif path.suffix == ".geojson":
        rows = [feature["properties"] for feature in json.loads(path.read_text())["features"]]
    else:
        rows = [json.loads(line) for line in path.read_bytes().splitlines()]
    return sorted(tuple(value or "" for value in row.values()) for row in rows)


@pytest.mark.parametrize("kind", FORMATS)
def test_ids_stay_text_and_an_empty_result_is_a_file(tmp_path, kind):
    write(path := tmp_path / f"found.{kind}", TICKS)
    formula = "'=1+1" if kind == "csv" else "=1+1"
    assert {row[1] for row in read(path)} == {"007", 'Ø,"\n\u2028', formula, "z"}
    assert {row[4] for row in read(path)} == {"2024-01-01T00:00:01.500Z", ""}
    write(path, [tick(last=True)])
    assert (read(path), list(tmp_path.iterdir())) == ([], [path])


@pytest.mark.parametrize("kind", FORMATS)
def test_a_crash_at_any_point_after_any_snapshot_gives_each_row_once(tmp_path, kind):
    write(whole := tmp_path / f"whole.{kind}", TICKS)
    for saved in range(len(TICKS) + 1):
        for crashed in range(saved, len(TICKS) + 1):
            sink = part(path := tmp_path / f"{saved}-{crashed}.{kind}")
            sink.write_batch(TICKS[:saved])
            state = sink.snapshot()
            sink.write_batch(TICKS[saved:crashed])
            sink.close()
            assert path.exists() == (crashed == len(TICKS))
            sink = part(path, state)
            sink.write_batch(TICKS[saved:])
            sink.close()
            assert read(path) == read(whole)
    assert not list(tmp_path.glob("*.partial"))


def on_day(day, entity, last=False):
    """A tick at noon, by which all of the day before is final."""
    noon = datetime(2024, 1, day, 12, tzinfo=UTC)
    rows = pl.DataFrame([("f", entity, "true", noon, noon)], SCHEMA, orient="row")
    now = int(noon.timestamp()) * 10**6
    return Published(rows, rows, last, Tick(now, now, now), settled=now)


@pytest.mark.parametrize("kind", FORMATS)
def test_a_finished_day_is_whole_and_may_be_moved_before_a_restart(tmp_path, kind):
    path, first = tmp_path / f"found.{kind}", tmp_path / f"found-2024-01-01.{kind}"
    ticks = [on_day(1, "a"), on_day(1, "b"), on_day(2, "c"), on_day(3, "d")]
    sink = part(path, days=Days())
    sink.write_batch(ticks[:1])
    state = sink.snapshot()
    sink.write_batch(ticks[1:3])
    sink.close()
    assert [row[1] for row in read(first)] == ["a", "b"]
    first.unlink()
    sink = part(path, state, days=Days())
    sink.write_batch(ticks[1:])
    sink.close()
    [second] = tmp_path.glob(f"found*.{kind}")
    assert (second.stem, [row[1] for row in read(second)]) == ("found-2024-01-02", ["c"])


@pytest.mark.parametrize("kind", FORMATS)
def test_switching_daily_on_and_off_finishes_the_files_so_far(tmp_path, kind):
    state, found = None, []
    for day, days in enumerate([None, Days(), None], 1):
        sink = part(path := tmp_path / f"found.{kind}", state, days=days)
        sink.write_batch([on_day(day, f"e{day}")])
        state = sink.snapshot()
        sink.close()
    for each in path, tmp_path / f"found-2024-01-02.{kind}":
        found += [row[1] for row in read(each)]
    assert found == ["e1", "e2"]


@pytest.mark.parametrize("days", [None, Days()])
@pytest.mark.parametrize(("kind", "send"), [("csv", "updates"), ("parquet", "intervals")])
def test_a_new_job_keeps_what_a_stopped_one_wrote(tmp_path, kind, send, days):
    for entity in ("stopped", "new"):
        sink = part(tmp_path / f"found.{kind}", send=send, days=days)
        sink.write_batch([on_day(1, entity)])
        sink.close()
    [kept] = tmp_path.glob("*.1")
    assert "stopped" in kept.read_text()


def test_updates_that_are_moved_away_carry_on_in_a_new_file(tmp_path):
    sink = part(path := tmp_path / "changes.csv", send="updates")
    sink.write_batch([on_day(1, "a")])
    state = sink.snapshot()
    sink.close()
    path.unlink()
    sink = part(path, state, send="updates")
    sink.write_batch([on_day(2, "b")])
    sink.close()
    assert [row[1] for row in read(path)] == ["b"]


def test_features_have_their_geometry_and_distinct_ids(tmp_path):
    write(path := tmp_path / "found.geojson", TICKS)
    features = json.loads(path.read_text())["features"]
    assert [feature["geometry"] for feature in features] == [POINT] * 4
    assert len({feature["id"] for feature in features}) == 4


def test_a_sink_may_not_overwrite_an_input_a_result_or_another_sink(tmp_path):
    mine, out = SinkSettings(path=tmp_path / "a.csv"), tmp_path / "out"
    refuse_clashes([mine], [tmp_path / "b.csv"], out)
    for sinks, inputs, what in [
        ([mine], [out / "../a.csv"], "an input"),
        ([mine, mine], [], "two sinks"),
        ([SinkSettings(path=out / "intervals.csv")], [], "one of the results"),
    ]:
        with pytest.raises(UserError, match=what):
            refuse_clashes(sinks, inputs, out)


def test_standard_input_and_every_file_sink_are_exact_across_a_kill(tmp_path, right):
    sinks = "".join(f'[[sinks]]\npath = "found.{kind}"\n' for kind in FORMATS)
    sinks += '[[sinks]]\npath = "changes.jsonl"\nsend = "updates"\n'
    config, rows = rig.city(tmp_path, sinks + '[buses]\npath = "-"'), rig.fleet()
    cut = 160
    with rig.started(config, "--workers", "2", stdin=subprocess.PIPE, bufsize=0) as process:
        process.stdin.write((rig.HEADER + rig.lines(rows[:120])).encode())
        rig.published(tmp_path, rows[119])
        rig.snapshot_taken(tmp_path)
        assert rig.objects(tmp_path / "changes.jsonl")
        process.stdin.write(rig.lines(rows[120:cut]).encode())
        rig.published(tmp_path, rows[cut - 1])
    assert not any((tmp_path / f"found.{kind}").exists() for kind in FORMATS)
    with rig.started(config, stdin=subprocess.PIPE) as process:
        process.communicate((rig.HEADER + rig.lines(rows)).encode(), 60)
    for kind in FORMATS:
        assert read(tmp_path / f"found.{kind}") == right[0]
    assert rig.in_order(rig.objects(tmp_path / "changes.jsonl")) == right[1]
    assert rig.results(tmp_path / "out") == right
    assert json.loads((tmp_path / "out/summary.json").read_text())["rows_read"] == len(rows)
