import math
import random
from itertools import pairwise

import numpy as np
import pytest

from operators import RuleError, col, source
from operators.columns.rows import SECOND, Rows, Text
from operators.engine.window import Window
from operators.graph.nodes import Stretch
from operators.learning import Average, Run, Sum, learnt
from tests.operators import harness

EVERY, MEMORY = 10, 25
EVENTS = source("events", per="who", x=float, w=float, side=float)
LESSONS = {
    "mean": Average(col("x"), col("w")),
    "total": Sum(col("x")),
    "run": Run(col("w"), while_=col("x") > 1),
}


def story(seed):
    """Rows of (who, time, x, w, side), with ties, missing values and gaps that are forgotten."""
    rng, rows, time = random.Random(seed), [], 0
    for _ in range(150):
        time += rng.choice([0, 0, 1, 2, 5, 10] * 6 + [400])
        x = rng.choice([math.nan, *(rng.uniform(0, 9) for _ in range(9))])
        side = rng.choice([0, 0, 0, 1, 1, math.nan])
        rows.append((rng.choice("abc"), time, x, rng.choice([0, 0.3, 2]), side))
    return rows


def naive(rows, row):
    who, time, *_, side = row
    if math.isnan(side):
        return [math.nan] * 3
    now = math.ceil(time / EVERY)
    past = [(math.ceil(r[1] / EVERY), *r[2:4]) for r in rows if (r[0], r[4]) == (who, side)]
    steps = sorted({step for step, *_ in past if step < now} | {now})
    gaps = [b for a, b in pairwise(steps) if (b - a) * EVERY > 8 * MEMORY]
    past = [each for each in past if max(gaps, default=0) <= each[0] < now]
    given = [(math.exp((s - now) * EVERY / MEMORY), x, w) for s, x, w in past if not math.isnan(x)]
    weight = sum(fade * w for fade, _, w in given)
    broken = max((step for step, x, _ in past if not x > 1), default=-1)
    return [
        sum(fade * w * x for fade, x, w in given) / weight if weight else math.nan,
        sum(fade * x for fade, x, _ in given),
        sum(w for step, _, w in past if step > broken),
    ]


def answers(rows, cuts):
    """Run the kernel over the stretches between the cuts, as the engine would."""
    apart = (col("side"), 2)
    kernel = learnt("l", EVENTS, every=EVERY, memory=MEMORY, apart=apart, **LESSONS).step
    who, time, x, w, side = (np.array(column) for column in zip(*rows, strict=True))
    columns = {"time": time * SECOND, "x": x, "w": w, "side": side, "n": np.arange(len(x))}
    table, state, found = Rows({"entity": Text.of(who), **columns}).sort(), {}, {}
    for start, stop in pairwise(cuts):
        start, stop = start * SECOND, stop * SECOND
        shown = table.filter((table.time > start - kernel.behind) & (table.time <= stop))
        state, out = kernel.advance(state, [shown], Stretch(start, stop, stop))
        out = out.filter(out.time > start)
        found |= zip(out["n"].tolist(), np.column_stack([out[n] for n in LESSONS]), strict=True)
    return np.array([found[n] for n in range(len(rows))]), state


@pytest.mark.parametrize("seed", range(6))
def test_lessons_are_those_of_the_steps_that_are_over(seed):
    rows = story(seed)
    found, _ = answers(rows, [-1, rows[-1][1]])
    np.testing.assert_allclose(found, [naive(rows, row) for row in rows], rtol=1e-9)


@pytest.mark.parametrize("seed", range(6))
def test_cuts_and_the_order_of_ties_change_not_one_bit(seed):
    rows, rng = story(seed), random.Random(seed)
    end = rows[-1][1]
    whole, _ = answers(rows, [-1, end])
    order = rng.sample(range(len(rows)), len(rows))
    cuts = sorted({-1, end, *rng.sample(range(end), end // 6)})
    np.testing.assert_array_equal(answers([rows[n] for n in order], cuts)[0], whole[order])


@pytest.mark.parametrize("seed", range(12))
def test_late_rows_change_not_one_bit(seed):
    rng = random.Random(seed)
    # Entities keep coming, and some are first heard of by a late row.
    rows = [(rng.choice([who, f"{who}{time // 150}"]), time, *r) for who, time, *r in story(seed)]
    names = ("who", "time", "x", "w", "side")
    records = [dict(zip(names, row, strict=True), n=n) for n, row in enumerate(rows)]
    late = [{**r, "arrival": r["time"] + rng.choice([0, rng.randint(0, 45)])} for r in records]
    events = source("events", per="who", x=float, w=float, side=float, n=float)
    rule = learnt("l", events, every=EVERY, memory=MEMORY, apart=(col("side"), 2), **LESSONS)
    window = Window(80, [3, 10, 25][seed % 3])
    live = harness.answers([rule], {"events": late}, window=window, shards=1 + seed % 2)
    found = Rows.concat([answer.final["l"] for answer in live])
    found = np.column_stack([found[name] for name in LESSONS])[found["n"].argsort()]
    np.testing.assert_array_equal(found, answers(rows, [-1, rows[-1][1]])[0])
    np.testing.assert_allclose(found, [naive(rows, row) for row in rows], rtol=1e-9)


def test_an_entity_that_has_gone_is_dropped_from_the_state():
    _, state = answers([("old", 1, 1.0, 1, 0), ("new", 300, 1.0, 1, 0)], [0, 100, 300])
    assert state["names"].tolist() == ["new"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"every": 0}, "every must be above 0"),
        ({"who": Sum(1)}, "who cannot be assigned"),
        ({"n": Sum(col("who"))}, "needs numbers"),
        ({"apart": (col("who"), 2)}, "apart takes a number"),
    ],
)
def test_a_wrong_rule_says_why(arguments, cause):
    with pytest.raises(RuleError, match=cause):
        learnt("l", EVENTS, **{"every": 1, "memory": 5, **arguments})
