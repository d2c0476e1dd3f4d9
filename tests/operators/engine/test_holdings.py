"""Inertia through hundreds of queries, with late rows, entities that come and go, and restarts."""

import random
from dataclasses import replace
from datetime import timedelta
from functools import cache

import bytewax.operators as op
import pytest
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import TestingSink, TestingSource, run_main

from operators import col, expires, inertia, initiated_at, source, terminated_at
from operators.engine import local
from operators.engine.dataflow import attach
from operators.engine.window import Window
from tests.operators import harness

SPAN, WINDOW = 400, Window(24, 2)


def rule(deadline, stepwise=False):
    on, off = source("on", per="unit", to=str), source("off", per="unit")
    # A deadline for a value that never comes changes nothing but the kernel.
    rules = initiated_at(on, value=col("to")), terminated_at(off), *[expires(1, "z")] * stepwise
    return inertia("f", *rules, deadline=deadline)


def late_rows(rng, count, **columns):
    times = [rng.randrange(SPAN) for _ in range(count)]
    return [
        {
            "time": time,
            "arrival": time + rng.choice([0, 0, 0, rng.randrange(20)]),
            "unit": f"u{time // 5 + rng.randrange(6)}",
            **{name: rng.choice(values) for name, values in columns.items()},
        }
        for time in times
    ]


def oracle(streams, deadline, query):
    """Live through each second, with the rows that have come by a query."""
    rows = {name: [r for r in own if r["arrival"] <= query] for name, own in streams.items()}
    begun, ended = {}, {(r["unit"], r["time"]) for r in rows["off"]}
    for row in rows["on"]:
        begun.setdefault((row["unit"], row["time"]), set()).add(row["to"])

    @cache
    def state(unit, time):
        value, expiry = state(unit, time - 1) if time >= 0 else (None, None)
        if values := begun.get((unit, time)):
            value, expiry = min(values) if len(values) == 1 else None, time + (deadline or 999)
        return None if (unit, time) in ended or time == expiry else value, expiry

    units, until = {unit for unit, _ in begun}, harness.latest(rows)
    found = harness.intervals("f", units, until, lambda *at: {state(*at)[0]} - {None})
    return sorted(found, key=repr)


@pytest.mark.parametrize("stepwise", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_it_equals_the_oracle_across_restarts(seed, stepwise, tmp_path):
    rng, deadline = random.Random(seed), [None, 5, 30][seed % 3]
    streams = {"on": late_rows(rng, rng.choice([60, 700]), to="xxxy"), "off": late_rows(rng, 80)}
    ticks = list(local.batches({n: harness.table(r) for n, r in streams.items()}, WINDOW))
    for _ in range(2):
        ticks.insert(rng.randrange(1, len(ticks) - 1), TestingSource.EOF())
    flow, answers = Dataflow("flow"), []
    up = op.input("clock", flow, TestingSource(ticks, rng.choice([1, 3, 20])))
    found = attach(up, {"f": rule(deadline, stepwise)}, revised=["f"], shards=1)
    op.output("answers", op.key_rm("plain", found), TestingSink(answers))
    init_db_dir(tmp_path, 1)
    for _ in range(3):
        run_main(flow, epoch_interval=timedelta(hours=1), recovery_config=RecoveryConfig(tmp_path))
    assert harness.final(answers) == oracle(streams, deadline, 2 * SPAN) != []
    for query, standing in rng.sample(sorted(harness.published(answers).items()), 4):
        assert standing == oracle(streams, deadline, query), f"at query {query}"


def test_the_names_of_entities_that_have_gone_are_not_kept():
    rows = [{"time": t, "arrival": t, "unit": f"u{t}", "to": "x"} for t in range(0, 3000, 2)]
    ticks = local.batches({"on": harness.table(rows)}, WINDOW)
    ticks = [replace(each, rows={n: r.compact() for n, r in each.rows.items()}) for each in ticks]
    answers = local.run(ticks, {"f": rule(5)}, shards=1)
    names = [len(answer.final["f"].entity.names) for answer in answers]
    assert max(names[1000:]) < 1.5 * max(names[:500])
