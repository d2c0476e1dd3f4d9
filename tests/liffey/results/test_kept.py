"""A live run's kept input is the rows that counted, once each, whatever befell the run."""

import gzip
import json
from datetime import timedelta

import pytest
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import TestingSource, run_main

from flows.dublin_flow import build_flow, load_settings
from liffey.errors import UserError
from liffey.explain import explain
from liffey.results import kept
from tests.flows import cities

PLACES = [{"place": "bridge", "lon": -6.26, "lat": 53.35}]
PAUSE = TestingSource.PAUSE(timedelta(milliseconds=40))


def report(minute, flag):
    time = f"2013-01-24T08:{minute:02}:00Z"
    return {"time": time, "bus": "b", "lon": -6.26, "lat": 53.35, "congestion": flag}


BEFORE = [report(minute, int(minute >= 2)) for minute in range(7)]
AFTER = [report(20, 1), report(4, 0), report(21, 0), report(22, None)]


def live(folder, items, **settings):
    """Run, or resume, on a source that no file stands behind."""
    settings = {"keep_input": True, "fluents": ["bus_reported_congestion"], "shards": 1, **settings}
    config = cities.write_city(folder, (None, None, None, PLACES), **settings)
    if not (folder / "state").exists():
        (folder / "state").mkdir()
        init_db_dir(folder / "state", 1)
    flow = build_flow(load_settings(config), {"buses": TestingSource(items)}, out=folder / "out")
    run_main(flow, epoch_interval=timedelta(0), recovery_config=RecoveryConfig(folder / "state"))
    return folder / "out"


def ask(out, time):
    return explain(out, "bus_reported_congestion", "bridge", time)


def test_a_run_is_explained_while_it_is_stopped_and_after_it_resumes(tmp_path):
    items = [*BEFORE, PAUSE, PAUSE, TestingSource.ABORT(), *AFTER]
    out = live(tmp_path, items)
    assert not (out / "summary.json").exists()
    # What was written after the last snapshot, and then cut off in the middle.
    with (out / kept.KEPT).open("ab") as file:
        file.write(gzip.compress(b'{"settled":0,"counted":[],"late":[]}\n' * 9)[:30])
    with (out / "updates.jsonl").open("a") as file:
        file.write('{"query":"2013')
    text = ask(out, "08:03")
    assert "It held from 08:02:00 to the latest row" in text and "has not finished" in text
    assert "Warning" not in text

    live(tmp_path, items)
    ticks = [kept.parse_tick(line) for line in kept.read_ticks(out / kept.KEPT)]
    texts = [[t for tick in ticks for _, rows in tick[n] for t in rows[kept.TEXT]] for n in (1, 2)]
    counted, late = ([json.loads(text) for text in part] for part in texts)
    assert counted == [*BEFORE, AFTER[0], *AFTER[2:]] and late == [AFTER[1]]
    text = ask(out, "08:05")
    assert "It held from 08:02:00 to 08:21:00" in text and "Warning" not in text
    assert "A row of 08:04:00 was late" in text and texts[0][2] in text


def test_a_live_run_that_kept_nothing_says_how_to(tmp_path):
    assert "keep_input = true" in ask(live(tmp_path, BEFORE, keep_input=False), "08:03")


def test_kept_files_need_not_be_there_any_more(tmp_path):
    config = cities.write_city(tmp_path, (BEFORE, None, None, PLACES))
    plain = ask(cities.run(config, tmp_path / "plain"), "08:03")
    out = cities.run(config, tmp_path / "out", keep_input=True)
    (tmp_path / "buses.csv").unlink()
    assert ask(out, "08:03") == plain


def test_format_one_still_opens_and_a_later_one_is_refused(tmp_path):
    path = tmp_path / kept.KEPT
    columns = {
        "time": [5],
        "bus": ["b"],
        "delay": [None],
        "_source": ["s"],
        "_line": [2.0],
        "_text": ["t"],
    }
    tick = {"settled": 1, "counted": [["buses", columns]], "late": []}
    path.write_bytes(gzip.compress(f'{{"format":1}}\n{json.dumps(tick)}\n'.encode()))
    assert kept.read_record(path) == {"format": 1}
    ((settled, [(stream, rows)], late),) = map(kept.parse_tick, kept.read_ticks(path))
    assert (settled, stream, late) == (1, "buses", [])
    assert str(rows.records()) == str([{n: c[0] for n, c in columns.items()}]).replace(
        "None", "nan"
    )
    path.write_bytes(gzip.compress(b'{"format":2}\n'))
    with pytest.raises(UserError, match="needs a newer Liffey"):
        kept.read_record(path)
