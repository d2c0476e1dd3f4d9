import random

import pytest

from operators.graph.nodes import RuleError
from operators.rules.events import source
from operators.rules.expressions import col
from operators.trailing import (
    Highest,
    Mean,
    Previous,
    Streak,
    Total,
    dated_back,
    distinct,
    sample,
    trailing,
)
from tests.operators.harness import assert_matches, latest, run

X = col("x")
AGGREGATES = {
    "a": Total(X),
    "b": Mean(X),
    "c": Highest(X),
    "d": Previous(X),
    "e": Streak(X, while_=X > 0),
    "f": Total(X > 1),
}


def random_events(rng, count=70):
    values = [None, -1, 0.5, 1, 2, 3]
    return [
        {"time": rng.randint(0, 60), "unit": rng.choice("abc"), "x": rng.choice(values)}
        for _ in range(count)
    ]


def naive(rows, unit, time, span):
    rows = [r for r in rows if r["unit"] == unit and time - span < r["time"] <= time]
    if not rows:
        return None

    def known(test=lambda time: True):
        return [float(r["x"]) for r in rows if r["x"] is not None and test(r["time"])]

    def mean(values):
        return sum(values) / len(values) if values else None

    before = sorted({r["time"] for r in rows})[-2:-1]
    broken = max((r["time"] for r in rows if not (r["x"] or 0) > 0), default=-1)
    return (
        sum(known(), 0.0),
        mean(known()),
        max(known(), default=None),
        mean(known(lambda t: t in before)),
        sum(known(lambda t: t > broken), 0.0),
        float(sum(x > 1 for x in known())),
    )


@pytest.mark.parametrize("seed", range(4))
def test_aggregates_equal_the_oracle(seed):
    rng = random.Random(seed)
    events, span, every = source("e", per="unit", x=float), rng.randint(2, 14), rng.randint(2, 7)
    outputs = [
        trailing("each", events, span, **AGGREGATES),
        sample("grid", events, span, every, **AGGREGATES),
    ]

    def oracle(streams):
        rows = streams["e"]
        for r in rows:
            x = None if r["x"] is None else float(r["x"])
            found = naive(rows, r["unit"], r["time"], span)
            yield "each", r["unit"], float(r["time"]), *found, r["unit"], x
        for unit in "abc":
            for time in range(0, latest(streams) + 1, every):
                if found := naive(rows, unit, time, span):
                    yield "grid", unit, float(time), *found, unit

    assert_matches(outputs, {"e": random_events(rng)}, oracle, seed)


@pytest.mark.parametrize("seed", range(3))
def test_distinct_events_dated_back_equal_the_oracle(seed):
    rng = random.Random(seed)
    by = rng.randint(1, 20)
    output = dated_back("back", distinct("once", source("e", per="unit", x=float), "x"), by)

    def oracle(streams):
        seen = {}
        for row in streams["e"]:
            seen.setdefault((row["unit"], row["time"]), set()).add(row["x"])
        for (unit, time), (x, *others) in seen.items():
            if not others:
                yield "back", unit, float(time - by), unit, None if x is None else float(x)

    assert_matches([output], {"e": random_events(rng, 150)}, oracle, seed)


def test_a_sum_does_not_depend_on_what_came_long_before():
    rows = [{"time": t, "unit": "a", "x": 0.1 if t else 1e9} for t in range(50)]
    output = trailing("sum", source("e", per="unit", x=float), 3, a=Total(X))
    assert len({row[3] for row in run([output], {"e": rows}) if row[2] >= 3}) == 1


def test_text_cannot_be_added_up():
    with pytest.raises(RuleError, match=r"sum: total\(unit\) needs numbers"):
        trailing("sum", source("e", per="unit"), 3, a=Total(col("unit")))


@pytest.mark.parametrize("seed", range(2))
def test_a_shorter_span_over_several_streams_equals_the_oracle(seed):
    rng = random.Random(seed)
    sources = [source(name, per="unit", x=float) for name in "ef"]
    output = sample("grid", sources, 12, 3, a=Total(X, within=4), c=Highest(X, within=4))

    def oracle(streams):
        rows = streams["e"] + streams["f"]
        for unit in "abc":
            for time in range(0, latest(streams) + 1, 3):
                if naive(rows, unit, time, 12):
                    total, _, highest, *_ = naive(rows, unit, time, 4) or (0.0, None, None)
                    yield "grid", unit, float(time), total, highest, unit

    assert_matches([output], {name: random_events(rng, 20) for name in "ef"}, oracle, seed)


def test_a_previous_value_equals_itself_when_it_comes_again():
    events = trailing("each", source("e", per="unit", x=float), 5, before=Previous(X))
    rows = [{"time": time, "unit": "a", "x": 9.3} for time in (1, 2)]
    assert run([events], {"e": rows})[1][3] == 9.3
