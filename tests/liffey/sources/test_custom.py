import json
import os
import subprocess
import sys
from collections import namedtuple
from dataclasses import make_dataclass
from datetime import UTC, datetime, timedelta

import pytest
from bytewax import testing
from bytewax.connectors.files import CSVSource, FileSink
from bytewax.inputs import SimplePollingSource
from pydantic import create_model

from flows.dublin.city.tables import BUSES
from flows.dublin_flow import build_flow, load_settings
from liffey.sources import adapt
from tests.liffey import rig

ROWS = rig.fleet()
MODULE = """
import json
from bytewax.inputs import DynamicSource, StatelessSourcePartition
from bytewax.outputs import DynamicSink, StatelessSinkPartition

class Source(DynamicSource, StatelessSourcePartition):
    def __init__(self, path, key=None):
        self.path = path

    def build(self, step_id, worker_index, worker_count):
        self.rows = iter(json.load(open(self.path))[worker_index::worker_count])
        return self

    def next_batch(self):
        return [next(self.rows)]

class Sink(DynamicSink, StatelessSinkPartition):
    def __init__(self, path):
        self.path = path

    def build(self, step_id, worker_index, worker_count):
        return self

    def write_batch(self, items):
        with open(self.path, "a") as file:
            file.writelines(json.dumps(item) + "\\n" for item in items)

number = 3
"""


def as_table(messages):
    return sorted(tuple(m[k] or "" for k in list(m)[:5]) for m in messages)


def test_any_kind_of_record_gives_the_same_row():
    row = ROWS[0]
    kinds = [
        namedtuple("Report", list(row)),
        make_dataclass("Report", list(row)),
        create_model("Report", **{name: (type(value), ...) for name, value in row.items()}),
    ]
    nested = {"Timestamp": datetime.fromtimestamp(row["time"], UTC), "vehicle": {"id": "b0"}}
    nested |= {"position": {"longitude": -6.25, "latitude": 53.5}, "delay": row["delay"]}
    items = [row, json.dumps(row), nested, *(kind(**row) for kind in kinds), 7]
    source = adapt(testing.TestingSource(items), BUSES)
    tap = rig.Tap(source.build_part("buses", source.list_parts()[0], None))
    tap.rest()
    assert tap.rows == [row | {"_line": n, "time": row["time"] * 10**6} for n in range(1, 7)]
    assert [line for line, _, _ in tap.rejected] == [7]


def test_sources_and_sinks_plug_in_from_python(tmp_path, right):
    (tmp_path / "b.csv").write_text(rig.HEADER + rig.lines(ROWS))
    (tmp_path / "found").touch()
    intervals, updates = [], []
    sinks = [testing.TestingSink(intervals), testing.TestingSink(updates)]
    sinks[1].send = "updates"
    sources = {"buses": CSVSource(tmp_path / "b.csv", batch_size=7)}
    settings = load_settings(rig.city(tmp_path, ""))
    flow = build_flow(settings, sources, [*sinks, FileSink(tmp_path / "found")])
    testing.run_main(flow)
    assert as_table(intervals) == as_table(rig.objects(tmp_path / "found")) == right[0]
    assert len({update.pop("key") for update in updates}) == len(updates)
    assert rig.in_order(updates) == right[1]


def test_sources_and_sinks_plug_in_from_toml_under_bytewax_run(tmp_path, right):
    (tmp_path / "mine.py").write_text(MODULE)
    (tmp_path / "rows.json").write_text(json.dumps(ROWS))
    source = (
        '[buses]\nsource = "mine:Source"\noptions = { path = "${HERE}/rows.json", key = "bus" }'
    )
    sink = '\n[[sinks]]\nsink = "mine:Sink"\noptions.path = "${HERE}/found"'
    given = {"LIFFEY_CONFIG": rig.city(tmp_path, source + sink), "LIFFEY_OUT": tmp_path / "out"}
    command = [sys.executable, "-m", "bytewax.run", "flows.dublin_flow", "-w", "2"]
    subprocess.run(command, cwd=rig.ROOT, env={**os.environ, **given, "HERE": tmp_path}, check=True)
    assert as_table(rig.objects(tmp_path / "found")) == right[0]
    assert rig.results(tmp_path / "out") == right
    settings = json.loads((tmp_path / "out/summary.json").read_text())["settings"]
    assert settings["buses"]["options"]["path"] == "${HERE}/rows.json"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('source = "own_feed"', "module:name"),
        ('source = "no_such_module:Source"', "beside the settings file"),
        ('source = "own_feed:number"', "must give a Bytewax"),
        ('source = "own_feed:Source"', "missing 1 required"),
        ('source = "own_feed:Source"\noptions.path = "${UNSET}"', "set the environment variable"),
        ('source = "own_feed:Source"\noptions.login.password = "x"', "looks like a secret"),
        ('source = "own_feed:Source"\noptions.path = "${HERE}/no"', "own_feed.py, line 11"),
        ('source = "own_feed:Source"\noptions.path = "${HERE}/odd"', "none of the first"),
    ],
)
def test_a_wrong_connector_gets_a_short_message(tmp_path, monkeypatch, capsys, text, message):
    (tmp_path / "own_feed.py").write_text(MODULE)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/odd").write_text(json.dumps([{"when": 1}] * 60))
    monkeypatch.setenv("HERE", str(tmp_path / "data"))
    monkeypatch.syspath_prepend(tmp_path)
    assert rig.run(rig.city(tmp_path, f"[buses]\n{text}")) == 2
    said = capsys.readouterr().err
    assert message in said
    assert str(tmp_path / "data") not in said


class Moving(testing.TestingSource):
    def build_part(self, *arguments):
        part = super().build_part(*arguments)
        part.next_awake = lambda: datetime.now(UTC) + timedelta(seconds=0.01)
        return part


class Polling(SimplePollingSource):
    def __init__(self):
        super().__init__(timedelta(seconds=0.01))
        self.answers = iter([ROWS[:100], None, [], ROWS[100:]])

    def next_item(self):
        return next(self.answers)


@pytest.mark.parametrize("source", [Moving(ROWS, 50), Polling()], ids=["moving", "lists"])
def test_a_source_that_polls_is_read_whole(tmp_path, right, source):
    settings = load_settings(rig.city(tmp_path, ""))
    testing.run_main(build_flow(settings, {"buses": source}, out=tmp_path / "out"))
    assert rig.results(tmp_path / "out") == right
