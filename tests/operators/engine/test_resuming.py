"""A run that is stopped and resumed, perhaps with other rules, against one that is not."""

import random
from dataclasses import replace
from datetime import timedelta

import bytewax.operators as op
import numpy as np
import pytest
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import TestingSink, TestingSource, run_main

from operators import col, groups, holds_for, inertia, initiated_at, lasting, source, terminated_at
from operators.columns.rows import OPEN, SECOND, Rows, Text
from operators.engine import local
from operators.engine.dataflow import attach
from operators.engine.window import Window
from operators.graph.identity import ChangedRules
from operators.rules.algebra import from_origin
from operators.trailing import Mean, trailing


def rules(limit=5, added=False):
    levels = source("levels", per="tank", level=float, heat=float, site=str)
    recent = trailing("recent", levels, 200, mean=Mean(col("level")))
    full = inertia("full", initiated_at(recent, col("mean") > 4), deadline=150)
    high = inertia(
        "high",
        initiated_at(recent, col("level") > limit),
        terminated_at(recent, col("level") < 2),
        initially="no",
    )
    site = inertia("site", initiated_at(levels, value=col("site")))
    any_full = lasting("any full", holds_for("some", groups.some(full, "site", among=site)), 60)
    found = [full, high, any_full, holds_for("both", full & high["true"])]
    if added:
        hot = recent.where(any_full.holds() & (col("heat") > 5))
        found.insert(0, inertia("hot", initiated_at(hot), deadline=90))
    return {rule.name: rule for rule in from_origin(found, None)}


def ticks(seed, live):
    rng = random.Random(seed)
    time = np.array([rng.randrange(2000) * SECOND for _ in range(200)])
    tank = [rng.randrange(8) for _ in time]
    columns = {
        "time": time,
        "tank": Text.of([f"t{each}" for each in tank]),
        "site": Text.of([f"s{each % 3}" for each in tank]),
        **{name: np.array([rng.randrange(10) for _ in time], float) for name in ("level", "heat")},
    }
    if live:
        columns["arrival"] = time + np.array([rng.choice([0, 250]) * SECOND for _ in time])
    return list(local.batches({"levels": Rows(columns)}, Window(400, 100), stride=100))


def resumed(folder, batches, first, second, **options):
    """Return the answers from before a stop halfway, and those from after it."""
    init_db_dir(folder, 1)
    items = [*batches[: len(batches) // 2], TestingSource.EOF(), *batches[len(batches) // 2 :]]
    halves = []
    for outputs in first, second:
        flow, answers = Dataflow("flow"), []
        up = op.input("clock", flow, TestingSource(items, 4))
        found = attach(up, outputs, revised=list(outputs), **options)
        op.output("answers", op.key_rm("plain", found), TestingSink(answers))
        run_main(flow, epoch_interval=timedelta(seconds=9), recovery_config=RecoveryConfig(folder))
        halves.append(answers)
    return halves


def final(answers, name):
    rows = (row for a in answers if name in a.final for row in a.final[name].records())
    return sorted((r["entity"], r["value"], r["start"], r["time"]) for r in rows)


def standing(answers, name):
    found = {}
    for row in (row for a in answers if name in a.updates for row in a.updates[name].records()):
        key = row["entity"], row["value"], row["start"]
        if row["put"]:
            found[key] = row["time"]
        else:
            del found[key]
    return sorted((*key, end) for key, end in found.items())


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("shards", [1, 3])
def test_adding_a_rule_disturbs_no_other(tmp_path, caplog, live, shards):
    batches = ticks(shards, live)
    before, after = resumed(tmp_path, batches, rules(), rules(added=True), shards=shards)
    whole = local.run(batches, rules(added=True), shards=1)
    for name in rules():
        assert final(before + after, name) == final(whole, name) != []
    since = before[-1].tick.until
    assert ": hot. The others" in caplog.text
    assert all(start >= since for _, _, start, _ in final(after, "hot"))
    later = [row for row in final(whole, "hot") if row[2] > since + 100 * SECOND]
    assert later and set(later) <= set(final(after, "hot"))


def test_a_changed_rule_is_refused_by_name(tmp_path):
    with pytest.raises(RuntimeError) as raised:
        resumed(tmp_path, ticks(0, True), rules(), rules(limit=7))
    assert isinstance(raised.value.__cause__, ChangedRules)
    assert "the rule high has changed." in str(raised.value.__cause__)


@pytest.mark.parametrize("live", [True, False])
@pytest.mark.parametrize("shards", [1, 3])
def test_an_accepted_change_divides_the_rules_intervals_at_that_time(tmp_path, live, shards):
    batches = ticks(shards, live)
    before, after = resumed(
        tmp_path, batches, rules(), rules(limit=7), shards=shards, accept_changes=True
    )
    whole, both = local.run(batches, rules(), shards=1), before + after
    for name in "full", "any full":
        assert final(both, name) == final(whole, name)
    since = before[-1].tick.until
    for name in "high", "both":
        assert all(end <= since or start >= since for *_, start, end in final(both, name))
        assert any(end == OPEN for *_, end in final(both, "high"))
        if live:
            old = [(*row[:3], min(row[3], since)) for row in standing(before, name)]
            assert [row for row in final(both, name) if row[2] < since] == [
                row for row in old if row[2] < since
            ]
            assert standing(both, name) == final(both, name)


def test_an_undeclared_column_is_ignored_though_a_rule_makes_one_of_its_name(tmp_path):
    levels = source("levels", per="tank", level=float)
    recent = trailing("recent", levels, 200, heat=Mean(col("level")))
    outputs = {"hot": inertia("hot", initiated_at(recent, col("heat") > 4), deadline=150)}
    given = ticks(0, live=True)
    declared = [replace(each, rows=dict(each.rows)) for each in given]
    for rows in (each.rows for each in declared if each.rows):
        rows["levels"] = rows["levels"].keep(("time", "tank", "level"))
    expected = final(local.run(declared, outputs), "hot")
    # Only some of the ticks have it.
    mixed = [pair[number % 2] for number, pair in enumerate(zip(given, declared, strict=True))]
    before, after = resumed(tmp_path, mixed, outputs, outputs)
    assert final(before + after, "hot") == expected != []
