import json
import os
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta

import bytewax.operators as op
import pytest
from bytewax.dataflow import Dataflow
from bytewax.inputs import FixedPartitionedSource
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import TestingSink, TestingSource, cluster_main, run_main

import liffey
from liffey import Application, UserError, col, inertia, initiated_at, source, terminated_at
from tests.liffey import rig

OUTPUTS = ("intervals", "updates", "events", "rejected")
levels, valves = source("levels", per="tank", m=float), source("valves", per="tank")
high = inertia("high", initiated_at(levels, col("m") > 5), terminated_at(valves))
RULES = [high, levels.where(col("m") > 8, "spill")]


def rows(seed, **columns):
    chance = random.Random(seed)
    return [
        {"time": rig.START + second, "tank": f"t{chance.randrange(6)}"}
        | {name: chance.randrange(most) for name, most in columns.items()}
        for second in sorted(chance.sample(range(3000), 150))
    ]


LEVELS, VALVES = rows(1, m=10), rows(2)


def text(seconds):
    return seconds and f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"


RIGHT = rig.in_order(
    {"fluent": "high", "entity": entity, "value": value, "start": text(start), "end": text(end)}
    for entity, value, start, end in liffey.recognise(high, levels=LEVELS, valves=VALVES)
)


def flow_of(rules=RULES, **sources):
    flow, found = Dataflow("mine"), {name: [] for name in OUTPUTS}
    streams = {
        name: op.map(f"copy {name}", op.input(name, flow, each), dict)
        for name, each in sources.items()
    }
    recognised = liffey.recognise_stream("rules", rules, **streams)
    for name, items in found.items():
        op.output(
            name, op.filter(f"all {name}", getattr(recognised, name), bool), TestingSink(items)
        )
    return flow, found


@pytest.mark.parametrize(("workers", "batch"), [(1, 1), (3, 40)])
def test_it_gives_the_intervals_updates_and_events_of_the_rules(workers, batch):
    flow, found = flow_of(levels=TestingSource(LEVELS, batch), valves=TestingSource(VALVES, 7))
    cluster_main(flow, [], 0, worker_count_per_proc=workers)
    assert len(RIGHT) > 20
    assert rig.in_order(found["intervals"]) == RIGHT
    current = {}
    for update in sorted(found["updates"], key=lambda update: update["query"]):
        del update["query"]
        current[update["entity"], update["start"]] = update.pop("op") == "put" and update
    assert rig.in_order(filter(None, current.values())) == RIGHT
    spills = [row | {"time": text(row["time"])} for row in LEVELS if row["m"] > 8]
    assert sorted(found["events"], key=lambda event: event["time"]) == [
        {"event": "spill", **row} for row in spills
    ]
    assert not found["rejected"]


def test_late_and_unusable_rows_are_rejected_with_the_reason():
    bad = [LEVELS[0] | {"tank": "new", "m": 9}, {"time": "soon", "tank": "t1"}, {"m": 1}]
    flow, found = flow_of(levels=TestingSource(LEVELS + bad), valves=TestingSource(VALVES))
    run_main(flow)
    assert rig.in_order(found["intervals"]) == RIGHT
    late, *unusable = sorted(found["rejected"], key=lambda row: row["line"])
    assert (late["source"], late["line"], late["reason"][:5]) == ("levels", 151, "late:")
    assert [row["line"] for row in unusable] == [152, 153]


class Tanks(FixedPartitionedSource):
    """A partition for each tank, which gives all its rows at once."""

    def list_parts(self):
        return sorted({row["tank"] for row in LEVELS})

    def build_part(self, step_id, tank, state):
        own = [row for row in LEVELS if row["tank"] == tank]
        return TestingSource(own, 1000).build_part(step_id, "iterable", state)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_partition_that_runs_ahead_makes_no_other_late(workers):
    flow, found = flow_of(levels=Tanks(), valves=TestingSource(VALVES))
    cluster_main(flow, [], 0, worker_count_per_proc=workers)
    assert (rig.in_order(found["intervals"]), found["rejected"]) == (RIGHT, [])


def test_an_application_gives_the_settings():
    given = TestingSource([{"time": 7, "tank": "a", "m": 6}])
    flow, found = flow_of(Application([high], times="integers"), levels=given)
    run_main(flow)
    assert [(row["start"], row["end"]) for row in found["intervals"]] == [(7, None)]


def test_it_resumes_with_nothing_lost_or_repeated(tmp_path):
    init_db_dir(tmp_path, 1)
    wait = [TestingSource.PAUSE(timedelta(seconds=0.2))] * 2
    stopping = TestingSource([*LEVELS[:90], *wait, TestingSource.ABORT(), *LEVELS[90:]], 15)
    flow, found = flow_of(levels=stopping, valves=TestingSource(VALVES, 30))
    for ended in False, True, True:
        run_main(flow, epoch_interval=timedelta(0), recovery_config=RecoveryConfig(tmp_path))
        assert (rig.in_order(found["intervals"]) == RIGHT) == ended
    # A testing source gives its last rows again, one for each of its own marks.
    assert {row["reason"][:25] for row in found["rejected"]} == {"late: the input had ended"}


def test_a_stream_that_no_rule_reads_is_refused():
    with pytest.raises(UserError, match=r"level.*levels"):
        flow_of(level=TestingSource([]))


ENDLESS = """
import itertools, json
from datetime import timedelta
import bytewax.operators as op
from bytewax.connectors.stdio import StdOutSink
from bytewax.dataflow import Dataflow
from bytewax.inputs import SimplePollingSource
from liffey import col, inertia, initiated_at, recognise_stream, source

class Minutes(SimplePollingSource):
    next_item = itertools.count().__next__

level = inertia("level", initiated_at(source("levels", per="tank", m=str), value=col("m")))
flow = Dataflow("endless")
minutes = op.input("minutes", flow, Minutes(timedelta(seconds=0.01)))
rows = op.map("rows", minutes, lambda n: {"time": 1700000040 + 60 * n, "tank": "a", "m": n})
found = recognise_stream("rules", [level], levels=rows).intervals
op.output("out", op.map("json", found, json.dumps), StdOutSink())
"""


def test_an_endless_input_gives_results_as_it_goes(tmp_path):
    (tmp_path / "endless.py").write_text(ENDLESS)
    command = [sys.executable, "-m", "bytewax.run", "endless", "-w", "2"]
    environment = {**os.environ, "PYTHONPATH": str(rig.ROOT)}
    with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as run:
        try:
            assert [json.loads(run.stdout.readline())["value"] for _ in range(3)] == ["0", "1", "2"]
        finally:
            run.kill()
