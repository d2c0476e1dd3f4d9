import random
from fractions import Fraction
from itertools import product
from math import prod

import pytest

from operators import (
    RuleError,
    col,
    inertia,
    initiated_at,
    probable,
    recognise,
    source,
    terminated_at,
)
from tests.operators.harness import assert_matches, intervals, latest

seen = source("seen", per="unit", says=str, probability=float)
says = col("says")
RULES = [
    initiated_at(seen, says == "x", "x"),
    initiated_at(seen, says == "y", "y"),
    terminated_at(seen, says == "not x", "x"),
    terminated_at(seen, says == "none"),
]


def value_after(rows):
    """Plain inertia, in a world where all these events happened."""
    value = None
    for time in sorted({row["time"] for row in rows}):
        said = {row["says"] for row in rows if row["time"] == time}
        begun = said & {"x", "y"}
        value = value if not begun else begun.pop() if len(begun) == 1 else None
        value = None if "none" in said or f"not {value}" in said else value
    return value


def chance(rows, value):
    """Add up every possible world."""
    total = 0
    for happened in product((True, False), repeat=len(rows)):
        both = list(zip(rows, happened, strict=True))
        if value_after([row for row, did in both if did]) == value:
            total += prod(
                row["probability"] if did else 1 - row["probability"] for row, did in both
            )
    return Fraction(total)


@pytest.mark.parametrize(("smooth", "expiry"), [(0, None), (0, 9), (25, None), (12, 15)])
@pytest.mark.parametrize("seed", [0, 1, 2, 3, 27, 33])
def test_probable_equals_the_sum_over_possible_worlds(seed, smooth, expiry):
    rng = random.Random(seed)
    fluent = probable("f", *RULES, threshold=0.375, smooth=smooth, expiry=expiry)

    def oracle(streams):
        holds = {}
        for unit, value in product("abcd", "xy"):
            rows = [row for row in streams["seen"] if row["unit"] == unit]
            times, level, since, last = sorted({row["time"] for row in rows}), {}, 0, -99
            for time in range(60):
                if time in times:
                    since, last = time if expiry and time - last > expiry else since, time
                    now = chance([row for row in rows if since <= row["time"] <= time], value)
                level[time] = 0 if last < 0 or (expiry and time - last >= expiry) else now
            held = {time for time in level if level[time] >= 0.375}
            for start, end in product(times, times):
                span = range(start, end)
                if 0 < end - start <= smooth and sum(map(level.get, span)) >= 0.375 * len(span):
                    held.update(span)
            holds[unit, value] = held
        return intervals(
            "f", "abcd", latest(streams), lambda u, t: [v for v in "xy" if t in holds[u, v]]
        )

    rows = [
        {
            "time": rng.randrange(20) * 3,
            "unit": unit,
            "says": rng.choice(["x", "x", "y", "not x", "none"]),
            "probability": rng.choice([0.25, 0.5, 0.75, 1.0]),
        }
        for unit in "abcd" * 7
    ]
    assert_matches([fluent], {"seen": rows}, oracle, seed)


def test_certain_events_give_plain_inertia():
    rng = random.Random(0)
    rows = [(rng.randrange(40), "a", rng.choice(["x", "y", "not x", "none"]), 1) for _ in range(50)]
    assert recognise(probable(*RULES), seen=rows) == recognise(inertia(*RULES), seen=rows)


def test_weak_evidence_adds_up_and_a_stream_with_no_probability_is_certain():
    fluent = probable("f", initiated_at(seen), terminated_at(source("resets", per="unit")))
    rows = {
        "seen": [(t, "a", "", p) for t, p in [(1, 0.3), (2, None), (3, 0.3)]],
        "resets": [(7, "a")],
    }
    assert recognise(fluent, **rows) == [("a", "true", 3, 7)]
    assert [row[-1] for row in recognise(fluent.probability, **rows)] == pytest.approx(
        [0.3, 0.51, 0]
    )


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: probable("f", *RULES, threshold=80), "f: threshold is above 0 and at most 1"),
        (lambda: probable("f", *RULES, probability="p"), "f: its events have no column 'p'"),
        (lambda: probable("f", initiated_at(seen, value=says)), "cannot come from a column"),
        (lambda: probable("f", *RULES, smooth=9, expiry=5), "no longer than expiry"),
        (
            lambda: recognise(probable("f", *RULES), seen=[(1, "a", "x", 80)]),
            "probability 80, which",
        ),
    ],
)
def test_mistakes_are_refused(build, message):
    with pytest.raises(RuleError, match=message):
        build()
