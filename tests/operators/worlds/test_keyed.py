import random
from dataclasses import replace
from datetime import timedelta
from functools import cache

import bytewax.operators as op
import pytest
from bytewax import testing
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir

from operators.columns.rows import SECOND
from operators.engine import local
from operators.engine.dataflow import attach
from operators.engine.window import Window
from operators.graph.nodes import RuleError
from operators.rules.events import source
from operators.worlds import Event, Worlds, possible_worlds
from operators.worlds.keyed import cuts
from tests.operators import harness
from tests.operators.worlds.oracle import random_hierarchy

SIGNALS = source("signals", per="unit", signal=str, chance=float)


def read(signal, chance):
    return Event(signal, 1, chance)


def rule(seed, **changes):
    detectors = [replace(each, react=cache(each.react)) for each in random_hierarchy(seed)]
    options = {"value": {"level": float}, "window": 2 + seed % 5, "max_lag": seed % 12} | changes
    node = possible_worlds("best", SIGNALS, detectors, read, "signal", "chance", **options)
    return node, Worlds(detectors, window=options["window"], max_lag=options["max_lag"] * SECOND)


def signals(seed):
    rng = random.Random(seed)
    return [
        {
            "time": rng.randrange(60),
            "unit": rng.choice(["u", "v", "w"]),
            "signal": rng.choice("ab"),
            "chance": rng.choice([1.0, rng.uniform(0.1, 0.9)]),
        }
        for _ in range(40)
    ]


def one_entity_at_a_time(worlds, rows):
    rows = sorted(rows, key=lambda row: (row["time"], row["signal"], row["chance"]))
    for unit in "uvw":
        own = [r for r in rows if r["unit"] == unit]
        for e in worlds.run(Event(r["signal"], 1, r["chance"], r["time"] * SECOND) for r in own):
            yield "best", unit, e.time / SECOND, e.kind, float(e.value), e.probability, unit


@pytest.mark.parametrize("seed", range(6))
def test_strides_shards_row_order_and_late_rows_change_nothing(seed):
    node, worlds = rule(seed)
    streams = {"signals": signals(seed)}
    assert harness.run([node], streams)
    harness.assert_matches(
        [node], streams, lambda counted: one_entity_at_a_time(worlds, counted["signals"]), seed
    )


def test_a_run_resumes_with_its_choices_still_open(tmp_path):
    node, worlds = rule(9)
    rows = signals(9)
    ticks = list(local.batches({"signals": harness.table(rows)}, Window(), stride=5))
    ticks.insert(6, testing.TestingSource.ABORT())
    answers = []
    flow = Dataflow("rules")
    up = op.input("clock", flow, testing.TestingSource(ticks))
    op.output("answers", attach(up, {"best": node}, shards=2), testing.TestingSink(answers))
    init_db_dir(tmp_path, 1)
    counts = []
    for _ in range(2):
        recovery = RecoveryConfig(tmp_path)
        testing.run_main(flow, epoch_interval=timedelta(0), recovery_config=recovery)
        counts.append(len(harness.final(answer for _, answer in answers)))
    assert 0 < counts[0] < counts[1]
    expected = sorted(one_entity_at_a_time(worlds, rows), key=repr)
    assert harness.final(answer for _, answer in answers) == expected


def test_cuts_are_counted_apart_from_the_events():
    node, _ = rule(3, max_worlds=1, window=6, max_lag=20)
    worlds, rows = node.inputs[0].step.worlds, signals(3)
    harness.assert_matches(
        [node], {"signals": rows}, lambda s: one_entity_at_a_time(worlds, s["signals"]), 3
    )
    ((marks, note),) = cuts([node])
    expected = 0
    for unit in "uvw":
        own = worlds.resume(worlds.snapshot())
        for row in sorted(rows, key=lambda row: (row["time"], row["signal"], row["chance"])):
            if row["unit"] == unit:
                own.push(read(row["signal"], row["chance"]), row["time"] * SECOND)
        expected += own.cuts
    assert len(harness.run([marks], {"signals": rows})) == expected > 0
    assert note(2).startswith("best: max_worlds = 1 cut the search short on 2 events")


def test_a_bad_row_names_the_rule_and_the_entity():
    rows = [{"time": 0, "unit": "u", "signal": "a", "chance": 7.0}]
    with pytest.raises(RuleError, match=r"best, for u: .*probability 7"):
        harness.run([rule(0)[0]], {"signals": rows})


def test_a_value_must_fit_its_columns():
    with pytest.raises(RuleError, match=r"best: the value .* does not fit the columns a, b"):
        harness.run([rule(0, value={"a": float, "b": str})[0]], {"signals": signals(0)})
    with pytest.raises(RuleError, match="best: declare probability"):
        rule(0, value={"probability": float})
