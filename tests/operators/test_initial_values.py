"""Every operator sees an initial value as the results have it."""

import random
from datetime import datetime, timedelta

import pytest

from operators import (
    Relation,
    allen,
    close_gaps,
    col,
    end_of,
    for_each,
    groups,
    holds_for,
    inertia,
    initiated_at,
    join,
    lasting,
    recognise,
    restrict,
    source,
    source_intervals,
    start_of,
)
from operators.rules.algebra import from_origin
from tests.operators.harness import answers, assert_matches, final, intervals, latest
from tests.operators.test_fluents import ENTITIES, naive, random_switches, switched

ROOMS = Relation("rooms", unit=ENTITIES, room=["hall"] * len(ENTITIES))
OPERATORS = {
    "where": lambda f: f.where(col("unit") != "b", "r"),
    "of": lambda f: f.of("other"),
    "value of a view": lambda f: f.where(col("unit") != "b")["off"],
    "per_value": lambda f: f.per_value("state"),
    "only": lambda f: f.per_value("state").only(state="off"),
    "holds_for of a view": lambda f: holds_for("r", f.where(col("unit") != "b")["off"]),
    "complement of a view": lambda f: holds_for("r", ~f.where(col("unit") != "b")["on"] & f),
    "lasting": lambda f: lasting("r", f, 4),
    "lasting, undated": lambda f: lasting("r", f, 4, backdate=False),
    "close_gaps": lambda f: close_gaps("r", f, 3),
    "restrict": lambda f: restrict("r", f, ~lasting(f["on"], 3)),
    "count": lambda f: holds_for("r", groups.count(f["off"], "room", ROOMS) >= 2),
    "join": lambda f: join("r", f["off"].of("one"), f["off"].of("other")),
    "allen": lambda f: allen("r", "meets", f["off"], f["on"], "union", 50),
    "end_of": lambda f: end_of(f),
    "end_of a view": lambda f: end_of(f.where(col("unit") != "b")),
    "for_each": lambda f: for_each("r", source("bell", per="room"), f["off"]),
}


@pytest.mark.parametrize("operator", OPERATORS.values(), ids=OPERATORS)
def test_an_initial_value_is_like_an_interval_that_the_input_gives(operator):
    switches = source("switches", per="unit", to=str)
    lamp = inertia("lamp", initiated_at(switches, value=col("to")), initially="off")
    rows = [(5, "a", "on"), (7, "a", "off"), (9, "b", "on"), (15, "b", "off"), (20, "c", "on")]
    given = [
        (start, end or 99, value, unit)
        for unit, value, start, end in recognise(lamp, switches=rows)
    ]
    assert given[0] == (0, 5, "off", "a")
    bell = {"bell": [(3, "hall")]} if operator is OPERATORS["for_each"] else {}
    expected = recognise(operator(source_intervals("lamp", "unit")), 30, lamp=given, **bell)
    expected = [(*row[:3], None) if row[-1] == 99 else row for row in expected if row[0] != 99]
    assert recognise(operator(lamp), 30, switches=rows, **bell) == expected != []


@pytest.mark.parametrize("seed", range(2))
def test_operators_on_initial_values_equal_the_oracle(seed):
    f, g = switched("f", 12, initially="x"), switched("g", 9)
    outputs = [
        f.where(col("unit") != "b", "some"),
        holds_for("two", groups.count(f["x"], "room", ROOMS) >= 2),
        lasting("long", f["x"], 6, backdate=False),
        g,
    ]

    def oracle(streams):
        is_f, until = naive(streams["f"], 12, "x"), latest(streams)
        heard = {row["unit"] for rows in streams.values() for row in rows}

        def was(unit, time):
            return is_f(unit, time) if time >= 0 else []

        yield from intervals("some", heard - {"b"}, until, was)
        yield from intervals("g", heard, until, naive(streams["g"], 9))
        yield from intervals(
            "two",
            ["hall"],
            until,
            lambda _, t: ["true"] * (sum("x" in was(u, t) for u in heard) > 1),
        )
        yield from intervals(
            "long", heard, until, lambda u, t: ["x"] * all("x" in was(u, t - n) for n in range(7))
        )

    rng = random.Random(seed)
    streams = {name: random_switches(rng, 10) for name in "fg"}
    assert_matches(from_origin(outputs, 0), streams, oracle, seed)


def test_with_dates_it_holds_from_the_first_event_which_sees_it_through_any_view():
    switches, at = source("switches", per="unit", to=str), datetime(2024, 7, 1)
    lamp = inertia("lamp", initiated_at(switches, col("to") == "on", "on"), initially="off")
    view, later = lamp.where(col("unit") == "a"), at + timedelta(seconds=9)
    rows = [(at, "a", "dim"), (later, "a", "on")]
    assert recognise(view["off"], switches=rows) == [("a", "off", at, later)]
    assert recognise(lasting(lamp, 9), switches=rows) == [("a", "off", at, later)]
    assert len(recognise(switches.where(view["off"]), switches=rows)) == 2
    assert recognise(start_of(view), switches=rows) == [(later, "on", "a")]
    assert recognise(end_of(view), switches=rows) == [(later, "off", 9, "a")]


def test_with_the_origin_first_results_are_final_before_the_input_ends():
    rows = [
        {"time": t, "unit": "a", "on": on, "off": ""} for t, on in [(5, "x"), (9, "y"), (50, "y")]
    ]
    for origin, start, early in ((0, 0, False), ("first", 5, True)):
        rule = from_origin([lasting("long", switched("f", None, initially="x")["x"], 2)], origin)
        found = answers(rule, {"f": rows}, stride=10)
        assert final(found) == [("long", "a", "x", start, 9)]
        assert bool(final(found[:-1])) == early
