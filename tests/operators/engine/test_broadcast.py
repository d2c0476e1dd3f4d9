import random

import pytest

from operators import col, groups, inertia, initiated_at, source, terminated_at, when
from operators.engine.broadcast import Broadcast, LookUp, without_detours
from operators.graph.nodes import walk
from tests.operators.harness import assert_matches, intervals, latest
from tests.operators.test_fluents import ENTITIES, naive, random_switches, switched

CALLERS = "pqrs"
PLAN = [("a", "hall"), ("b", "hall"), ("c", "hall"), ("c", "yard"), ("d", "yard")]


def rules():
    calls = source("calls", per="caller", called=str, copied=str, room=str)
    lit = switched("f", 12)["x"]
    units, rooms = zip(*PLAN, strict=True)
    crowd = groups.count(lit, "room", groups.Relation("plan", unit=units, room=rooms))

    def following(name, condition):
        return inertia(name, initiated_at(calls, condition), terminated_at(calls, ~condition))

    return [
        following("answered", lit.of("called")),
        following("overheard", lit.of("copied")),
        inertia("heard by", initiated_at(calls, value=when(crowd >= 2, "many", "few"))),
        # These events are wanted at both entities, so their trip cannot be saved.
        inertia("rung", initiated_at(calls.by("room"), (crowd == 1) & (col("caller") == "p"))),
    ]


def oracle(streams):
    is_f, until = naive(streams["f"], 12), latest(streams)

    def lit(unit, time):
        return unit in ENTITIES and "x" in is_f(unit, time - 1)

    def crowd(row):
        return sum(lit(unit, row["time"]) for unit, room in PLAN if room == row["room"])

    def last_word(name, column, value):
        def after(caller, time):
            rows = [r for r in streams["calls"] if r["caller"] == caller and r[column]]
            last = max((r["time"] for r in rows if r["time"] <= time), default=None)
            said = {value(r) for r in rows if r["time"] == last}
            return said - {None} if len(said) == 1 else ()

        return intervals(name, CALLERS, until, after)

    def rung(room, time):
        rows = [r for r in streams["calls"] if (r["room"], r["caller"]) == (room, "p")]
        return {"true" for r in rows if r["time"] <= time and crowd(r) == 1}

    return [
        *last_word("answered", "called", lambda r: "true" if lit(r["called"], r["time"]) else None),
        *last_word(
            "overheard", "copied", lambda r: "true" if lit(r["copied"], r["time"]) else None
        ),
        *last_word("heard by", "room", lambda r: "many" if crowd(r) >= 2 else "few"),
        *intervals("rung", ["hall", "yard"], until, rung),
    ]


def steps(outputs, kind):
    nodes = walk(without_detours({node.name: node for node in outputs}).values())
    return [node for node in nodes if isinstance(node.step, kind)]


def test_a_fluent_that_is_looked_up_twice_is_sent_once():
    assert len(steps(rules()[:2], LookUp)) == 2
    assert len(steps(rules()[:2], Broadcast)) == 1


def test_events_that_another_rule_needs_at_the_other_entity_still_travel():
    assert len(steps(rules()[:3], LookUp)) == 3
    assert len(steps(rules(), LookUp)) == 2


@pytest.mark.parametrize("count", [3, 4])
@pytest.mark.parametrize("seed", range(2))
def test_sending_intervals_to_events_equals_the_oracle(seed, count):
    rng = random.Random(10 * seed + count)
    units = [*ENTITIES, "unheard of", ""]
    calls = [
        {
            "time": rng.randrange(60),
            "caller": rng.choice(CALLERS),
            "called": rng.choice(units),
            "copied": rng.choice(units),
            "room": rng.choice(["hall", "hall", "yard", "attic", ""]),
        }
        for _ in range(60)
    ]
    outputs = rules()[:count]
    names = {node.name for node in outputs}
    assert_matches(
        outputs,
        {"f": random_switches(rng, 60), "calls": calls},
        lambda streams: [row for row in oracle(streams) if row[0] in names],
        seed,
    )
