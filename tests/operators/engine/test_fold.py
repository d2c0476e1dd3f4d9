"""What a query costs, counted in the rows that a user's function sees."""

import numpy as np
import pytest

from operators import apply, col, expires, groups, inertia, initiated_at, source
from operators.columns.rows import SECOND, Rows, Text
from operators.engine import local
from operators.engine.window import Window
from operators.learning import Average, learnt
from operators.rules.stepwise import Sequential
from operators.trailing import Mean, trailing
from operators.worlds import Event, detector
from operators.worlds.keyed import possible_worlds

TANKS = [f"t{number}" for number in range(20)]
LATE = 800, 295, "t3"


def rows(*given):
    arrival, time, tank = zip(*given, strict=True)
    times = {"arrival": np.array(arrival) * SECOND, "time": np.array(time) * SECOND}
    return Rows({**times, "tank": Text.of(tank), "level": np.ones(len(given))})


def farm_of(tank):
    return Text.of([f"farm {name[-1]}" for name in tank.tolist()])


def watched(seen):
    def look(level):
        seen.append(len(level))
        return level

    return apply(look, col("level"))


def work(rule, *late, shards=1):
    """Return how many rows the rule's watched function sees, with a row every 10 s of each tank."""
    seen = []
    punctual = [(time, time, tank) for time in range(10, 900, 10) for tank in TANKS]
    batches = local.batches({"levels": rows(*punctual, *late)}, Window(600, 60))
    output = rule(source("levels", per="tank", level=float), watched(seen))
    local.run(batches, {"x": output}, shards=shards)
    return sum(seen)


def test_a_late_row_has_only_its_own_entity_worked_out_again():
    def rule(levels, x):
        return trailing("recent", levels, 90, mean=Mean(col("level"))).assign(x=x)

    # Its tank has 49 rows from 295 s to the query before, at 780 s, and itself.
    assert work(rule, LATE) - work(rule) == 50


@pytest.mark.parametrize("deadline", [None, 100])
def test_inertia_sees_each_row_once_but_for_a_late_row_s_entity(deadline):
    def rule(levels, x):
        return inertia("full", initiated_at(levels, x > 0), deadline=deadline)

    assert work(rule) == 89 * len(TANKS)
    assert work(rule, LATE) - work(rule) == 50


def test_a_deadline_with_options_takes_only_a_late_row_s_entity_back(monkeypatch):
    def rule(levels, x):
        return inertia("f", initiated_at(levels, x > 0, "full"), expires(5, "full", then="stale"))

    monkeypatch.setattr(Sequential, "few", 100)
    # Its tank has 54 rows from the query at 240 s to that at 780 s, and itself.
    assert work(rule, LATE) - work(rule) == 55


def test_a_late_row_teaches_only_its_own_entity_again():
    def rule(levels, x):
        return learnt("usual", levels, every=120, memory=3600, mean=Average(x))

    # Its tank has 48 rows in the four steps from 240 s to 720 s, and itself.
    assert work(rule, LATE) - work(rule) == 49


@pytest.mark.parametrize("shards", [1, 3])
def test_after_an_exchange_a_late_row_has_only_its_new_entity_worked_out_again(shards):
    def rule(levels, x):
        farms = levels.assign(farm=apply(farm_of, col("tank"), kind=str)).by("farm")
        return trailing("recent", farms, 90, mean=Mean(col("level"))).assign(x=x)

    # Its farm has the tanks t3 and t13.
    assert work(rule, LATE, shards=shards) - work(rule, shards=shards) == 2 * 49 + 1


@pytest.mark.parametrize("shards", [1, 3])
def test_a_late_change_in_a_group_has_only_that_group_s_events_looked_at_again(shards):
    def rule(levels, x):
        farms = levels.assign(farm=apply(farm_of, col("tank"), kind=str))
        odd = farms.where(col("time") % (10 * SECOND) > 0)
        flooded = inertia("flooded", initiated_at(odd), per=("farm", "tank"))
        return farms.by("farm").assign(n=groups.count(flooded, "farm")).assign(x=x)

    assert work(rule, LATE, shards=shards) - work(rule, shards=shards) == 2 * 49 + 1


def test_a_late_row_has_only_its_own_worlds_searched_again():
    @detector(subscribes=["filled"], emits=["full"])
    def fills(state, event):
        return state, [Event("full")]

    def searched(*late):
        seen = []

        def read(level):
            seen.append(level)
            return Event("filled", probability=0.8)

        levels = source("levels", per="tank", level=float)
        full = possible_worlds("w", levels, [fills], read, "level", value={}, window=3, max_lag=30)
        punctual = [(time, time, tank) for time in range(30, 900, 30) for tank in TANKS]
        batches = local.batches({"levels": rows(*punctual, *late)}, Window(600, 60))
        local.run(batches, {"full": full}, shards=1)
        return len(seen)

    assert searched() == 29 * len(TANKS)
    # Its tank has 6 rows from 615 s to the query before, at 780 s, and itself.
    assert searched((800, 615, "t3")) - searched() == 7


def test_a_rule_with_no_input_rests_until_its_deadline():
    seen = []
    rare = source("rare", per="tank", level=float)
    full = inertia("full", initiated_at(rare, watched(seen) > 0), deadline=1000)
    others = rows(*((time, time, "t0") for time in range(10, 3000, 60)))
    batches = local.batches({"rare": rows((10, 10, "t0")), "others": others}, Window(600, 60))
    answers = local.run(batches, {"full": full}, shards=1, revised=["full"])
    assert len(seen) <= 3 < len(answers)
    changed = [a for a in answers if len(a.updates.get("full", ()))]
    assert [a.tick.query // SECOND for a in changed] == [60, 1080]
    assert changed[1].updates["full"].end.tolist() == [1010 * SECOND]
