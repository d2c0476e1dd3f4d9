"""A patch that does not say whom it changes, beside a larger one that does."""

import random

import pytest

from operators import col, groups, inertia, initiated_at, source, terminated_at
from operators.columns.rows import OPEN, SECOND
from operators.engine.patch import Patch
from operators.engine.window import Tick
from operators.trailing import Total, sample
from tests.operators import harness

FARMS, SPAN = [f"f{number}" for number in range(6)], 90


def rules():
    levels = source("levels", per=("farm", "tank"), level=float)
    full = inertia(
        "full",
        initiated_at(levels, col("level") > 0),
        terminated_at(levels, col("level") == 0),
        deadline=20,
    )
    visits, alarms = source("visits", per="farm"), source("alarms", per="farm")
    busy = visits.where(groups.count(full, "farm") >= 2)
    # Alarms are fewer than the intervals, so these are all made again, and are not narrowed.
    raised = alarms.where(groups.some(full, "farm"))
    both = sample("both", [raised, visits], 5, 5, count=Total(1))
    return [
        inertia("busy", initiated_at(busy), deadline=1),
        inertia("many", initiated_at(both, col("count") >= 4), deadline=1),
    ]


def oracle(streams):
    def full(farm, time):
        count = 0
        for tank in "abc":
            own = [r for r in streams["levels"] if (r["farm"], r["tank"]) == (farm, tank)]
            last = max((r["time"] for r in own if r["time"] < time), default=-99)
            count += time <= last + 20 and all(r["level"] for r in own if r["time"] == last)
        return count

    visits = [(r["farm"], r["time"]) for r in streams["visits"]]
    raised = [(r["farm"], r["time"]) for r in streams["alarms"] if full(r["farm"], r["time"])]

    def busy(farm, time):
        return ["true"] * ((farm, time) in visits and full(farm, time) >= 2)

    def many(farm, time):
        recent = sum(f == farm and time - 5 < t <= time for f, t in visits + raised)
        return ["true"] * (time % 5 == 0 and recent >= 4)

    until = harness.latest(streams)
    return harness.intervals("busy", FARMS, until, busy) + harness.intervals(
        "many", FARMS, until, many
    )


@pytest.mark.parametrize("seed", range(8))
def test_events_follow_the_intervals_of_a_group_that_late_rows_change(seed):
    rng = random.Random(seed)

    def made(count, **columns):
        return [
            {"time": rng.randrange(SPAN), "farm": rng.choice(FARMS)}
            | {name: rng.choice(values) for name, values in columns.items()}
            for _ in range(count)
        ]

    levels = made(90, tank="abc", level=[0, 1, 1, 1])
    streams = {"levels": levels, "visits": made(350), "alarms": made(15)}
    assert {row[0] for row in oracle(streams)} == {"busy", "many"}
    harness.assert_matches(rules(), streams, oracle, seed, span=SPAN)


def test_events_that_go_are_changes_too():
    old, new = (
        harness.table([{"entity": name, "time": time} for name, time in rows])
        for rows in ([("a", 5), ("b", 7)], [("b", 9), ("c", 8)])
    )
    changes = Patch(0, 0, Tick(), SECOND, 0, new).against(old).changes
    asked = harness.table([{"entity": name, "time": 0} for name in "abcd"])
    assert (changes.after(asked) + 1).tolist() == [5 * SECOND, 7 * SECOND, 8 * SECOND, OPEN + 1]
