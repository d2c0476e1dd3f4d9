import random

import pytest

from operators import (
    RuleError,
    col,
    declare,
    define,
    expires,
    groups,
    holds_for,
    inertia,
    initiated_at,
    lasting,
    recognise,
    source,
    start_of,
    terminated_at,
)
from operators.rules.algebra import from_origin
from tests.operators.harness import assert_matches, intervals, latest
from tests.operators.test_fluents import ENTITIES, naive, random_switches, switched


class Naive:
    """One fluent of one entity, which looks back through its whole history at each second."""

    def __init__(self, deadlines=(), initially=None):
        self.deadlines, self.history, self.after = deadlines, {}, {-1: initially}

    def breaks(self, value, time):
        begun, ended = self.history[time]
        return value in ended or "any" in ended or bool(begun - {value})

    def second(self, now, begun, ended):
        by_events = set(begun)
        for each in self.deadlines:
            then = now - each.seconds
            if then < 0 or each.value not in self.history[then][0]:
                continue
            between = range(then + 1, now)
            again = any(each.value in self.history[t][0] for t in between)
            broken = any(self.breaks(each.value, t) for t in between)
            stillborn = not each.then and self.breaks(each.value, then)
            beaten = by_events - {each.value} or (each.renewable and by_events)
            if not (beaten or broken or stillborn or (each.renewable and again)):
                (begun if each.then else ended).add(each.then or each.value)
        self.history[now] = begun, ended
        values = {self.after[now - 1], *begun} - {None}
        self.after[now] = next((value for value in values if not self.breaks(value, now)), None)


def found(name, lives, until):
    rows = intervals(name, lives, until, lambda unit, time: {lives[unit].after[time]} - {None})
    return [(*what, max(start, 0.0), end) for *what, start, end in rows if end != 0]


@pytest.mark.parametrize("seed", range(6))
def test_deadlines_equal_the_oracle(seed):
    rng = random.Random(seed)
    deadlines = [
        expires(rng.randint(2, 6), "x", then=[None, "y", "z"][seed % 3], renewable=seed < 3),
        expires(rng.randint(2, 6), "y", then=rng.choice([None, "x"]), renewable=seed % 2 == 0),
    ]

    def oracle(streams):
        lives = {unit: Naive(deadlines) for unit in ENTITIES}
        for unit, life in lives.items():
            for now in range(60):
                here = [row for row in streams["f"] if (row["unit"], row["time"]) == (unit, now)]
                life.second(now, {r["on"] for r in here} - {""}, {r["off"] for r in here})
        return found("f", lives, latest(streams))

    assert_matches([switched("f", None, *deadlines)], {"f": random_switches(rng, 80)}, oracle, seed)


@pytest.mark.parametrize("seed", range(2))
def test_fluents_that_depend_on_each_other_equal_the_oracle(seed):
    rng = random.Random(seed)
    keys, power = source("keys", per="user", unit=str, key=str), switched("f", 20)
    door, alarm = declare("door", per="unit", initially="shut"), declare("alarm", per="unit")
    armed = holds_for("armed", power & ~alarm)
    key, closes = col("key"), expires(7, "open", then="shut", renewable=False)
    knocked = inertia("knocked", initiated_at(keys, door["shut"]), per="unit", deadline=9)
    define(
        door,
        initiated_at(keys, (key == "o") & door["shut"] & ~alarm, "open"),
        initiated_at(keys.where(door["open"]), key == "s", "shut"),
        closes,
    )
    define(
        alarm,
        initiated_at(keys, armed & (door["open"] | knocked & (key == "s"))),
        terminated_at(keys, (key == "r") & alarm),
    )

    def oracle(streams):
        is_f, units = naive(streams["f"], 20), {r["unit"] for s in streams.values() for r in s}
        doors, alarms = ({u: Naive(*how) for u in units} for how in (([closes], "shut"), ()))
        for unit in units:
            knock = -99
            for now in range(60):
                keys = {r["key"] for r in streams["keys"] if (r["unit"], r["time"]) == (unit, now)}
                was, rings = doors[unit].after[now - 1], alarms[unit].after[now - 1]
                opens = {"open"} if "o" in keys and was == "shut" and not rings else set()
                doors[unit].second(now, {"shut"} if "s" in keys and was == "open" else opens, set())
                cause = (keys and was == "open") or ("s" in keys and now - knock <= 9)
                begun = {"true"} if is_f(unit, now - 1) and not rings and cause else set()
                alarms[unit].second(now, begun, {"any"} if "r" in keys and rings else set())
                knock = now if keys and was == "shut" else knock
        return found("door", doors, latest(streams)) + found("alarm", alarms, latest(streams))

    pressed = [
        {
            "time": rng.randrange(60),
            "user": rng.choice("pq"),
            "unit": unit,
            "key": rng.choice("oosr"),
        }
        for unit in ENTITIES * 20
    ]
    streams = {"f": random_switches(rng), "keys": pressed}
    assert_matches(from_origin([door, alarm], 0), streams, oracle, seed)


def test_a_fluent_can_toggle_itself():
    press, lit = source("press", per="lamp"), declare("lit", per="lamp")
    define(lit, initiated_at(press, ~lit), terminated_at(press, lit))
    assert recognise(lit, press=[(t, "a") for t in (1, 4, 4, 6)]) == [
        ("a", "true", 1, 4),
        ("a", "true", 6, None),
    ]


def test_an_initiation_at_a_fixed_deadline_does_not_renew_it():
    ping = source("ping", per="host")
    up = inertia("up", initiated_at(ping), expires(5, renewable=False))
    assert recognise(up, 20, ping=[(t, "a") for t in (1, 3, 6, 8)]) == [
        ("a", "true", 1, 6),
        ("a", "true", 8, 13),
    ]


def test_an_event_beats_the_value_that_a_deadline_initiates():
    oven = inertia(
        "oven",
        initiated_at(source("e", per="unit"), value="on"),
        expires(4, "on", then="cool", renewable=False),
        expires(3, "cool", then="off", renewable=False),
    )
    assert [row[1:] for row in recognise(oven, 20, e=[(1, "a"), (8, "a")])] == [
        *(("on", 1, 5), ("cool", 5, 8), ("on", 8, 12), ("cool", 12, 15), ("off", 15, None))
    ]
    # As in RTEC, to repeat the value does not renew a fixed deadline.
    repeated = recognise(oven, 10, e=[(1, "a"), (5, "a")])
    assert repeated == [("a", "on", 1, 5), ("a", "off", 8, None)]


def test_a_cycle_across_entities_is_refused_by_name():
    calls = source("calls", per="unit", other=str, room=str)
    busy = declare("busy", per="unit")
    with pytest.raises(RuleError, match=r"busy: a cycle across entities.* busy\(other\)"):
        define(busy, initiated_at(calls, ~busy.of("other")))
    busy = declare("busy", per="unit")
    loud = inertia("loud", initiated_at(calls, busy), per="room")
    with pytest.raises(RuleError, match=r"busy: a cycle across entities.* loud\(room\)"):
        define(busy, initiated_at(calls, ~loud))
    busy, plan = declare("busy", per="unit"), groups.Relation("plan", unit=["a"], room=["b"])
    with pytest.raises(RuleError, match="busy: a cycle across entities"):
        define(busy, initiated_at(calls, groups.count(busy, "room", plan) < 2))


def test_other_wrong_cycles_are_refused_by_name():
    press = source("press", per="lamp")
    lit = declare("lit", per="lamp")
    with pytest.raises(RuleError, match="lit: it is declared, but has no rules"):
        recognise(lit)
    with pytest.raises(RuleError, match=r"lit: no value 'of'\. Did you mean 'off'"):
        define(lit, initiated_at(press, lit["of"], "on"), initiated_at(press, lit["on"], "off"))
    lit = declare("lit", per="lamp")
    with pytest.raises(RuleError, match="lit: start of lit cannot be part of a cycle"):
        define(lit, initiated_at(press), terminated_at(start_of(lit)))
    lit = declare("lit", per="lamp")
    with pytest.raises(RuleError, match="lit: long cannot be part of a cycle"):
        define(lit, initiated_at(press, ~lasting("long", lit, 5)))
