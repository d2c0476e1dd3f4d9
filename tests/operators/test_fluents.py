import random
from itertools import pairwise, product

import pytest

from operators import groups, interval_ops, noise
from operators.columns.rows import OPEN
from operators.fluents import holds_at, holds_for, inertia, initiated_at, terminated_at
from operators.graph.nodes import RuleError, Stretch
from operators.rules.events import source
from operators.rules.expressions import col, when
from operators.rules.sequences import consecutive
from tests.operators.harness import assert_matches, intervals, latest, run

ENTITIES = ["a", "b", "c", "d"]
SEEDS = range(2)


def switches(stream):
    return source(stream, per="unit", on=str, off=str)


def switched(stream, deadline=None, *more, initially=None):
    events = switches(stream)
    return inertia(
        stream,
        initiated_at(events, value=col("on")),
        terminated_at(events, col("off") != "any", col("off")),
        terminated_at(events, col("off") == "any"),
        *more,
        deadline=deadline,
        initially=initially,
    )


def random_switches(rng, count=40):
    return [
        {
            "time": rng.randrange(60),
            "unit": rng.choice(ENTITIES),
            "on": rng.choice(["x", "y", ""]),
            "off": rng.choice(["x", "y", "any", "", "", "", "", ""]),
        }
        for _ in range(count)
    ]


def naive(rows, deadline=None, initially=None):
    """The values just after a second, found by living through every second up to it."""
    known, at = {}, {}
    for row in rows:
        at.setdefault((row["unit"], row["time"]), []).append(row)
    for entity in ENTITIES:
        value, expiry = initially, None
        for now in range(-1, 61):
            here = at.get((entity, now), [])
            begun, ended = {r["on"] for r in here} - {""}, {r["off"] for r in here}
            if begun:
                value, expiry = begun.pop() if len(begun) == 1 else None, now + (deadline or 999)
            if value in ended or "any" in ended or now == expiry:
                value = None
            known[entity, now] = {value} - {None}
    return lambda entity, time: known[entity, time]


def one(*rows, deadline=None):
    records = [{"time": t, "unit": "a", "on": on, "off": off} for t, on, off in rows]
    return [row[2:] for row in run([switched("f", deadline)], {"f": records})]


def test_termination_beats_initiation():
    assert one((1, "x", ""), (2, "x", "x"), (3, "", "")) == [("x", 1, 2)]


def test_two_values_initiated_together_leave_none():
    assert one((1, "x", ""), (2, "x", ""), (2, "y", ""), (3, "", "")) == [("x", 1, 2)]


def test_an_initiation_at_the_deadline_renews_it():
    assert one((1, "x", ""), (6, "x", ""), (20, "", ""), deadline=5) == [("x", 1, 11)]


def test_at_the_last_instant_a_deadline_fires_and_an_initiation_still_holds():
    assert one((1, "x", ""), (6, "", ""), deadline=5) == [("x", 1, 6)]
    assert one((1, "x", ""), (5, "y", ""), deadline=5) == [("x", 1, 5), ("y", 5, None)]


@pytest.mark.parametrize("seed", SEEDS)
def test_inertia_equals_the_oracle(seed):
    rng = random.Random(seed)
    deadline = rng.choice([None, 3, 10])

    def oracle(streams):
        return intervals("f", ENTITIES, latest(streams), naive(streams["f"], deadline))

    assert_matches([switched("f", deadline)], {"f": random_switches(rng)}, oracle, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_levels_that_only_each_other_end_equal_the_oracle(seed):
    rng, x = random.Random(seed), col("x")
    events = source("s", per="unit", x=float)
    f = inertia("f", initiated_at(events, x < 3, "y"), initiated_at(events, x > 3 - seed, "x"))

    def oracle(streams):
        said = [
            {**row, "on": value, "off": ""}
            for row in streams["s"]
            for value, fires in (("y", row["x"] < 3), ("x", row["x"] > 3 - seed))
            if fires
        ]
        return intervals("f", ENTITIES, latest(streams), naive(said))

    rows = [
        {"time": rng.randrange(60), "unit": rng.choice("ab"), "x": rng.randrange(7)}
        for _ in range(150)
    ]
    assert_matches([f], {"s": rows}, oracle, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_interval_algebra_and_noise_equal_the_oracle(seed):
    rng = random.Random(seed)
    f, g, h = switched("f"), switched("g", 7), switched("h")
    sides = noise.Opinion(f, f["x"]), noise.Opinion(g, g["x"])
    outputs = [
        interval_ops.union_all("union", [f["x"], g, h["y"]]),
        interval_ops.intersect_all("both", [f, g["x"]]),
        interval_ops.relative_complement_all("less", f, [g, h["x"]]),
        holds_for("many", one=f | g, other=f & ~h),
        noise.discard("quiet", f, during=g),
        noise.prefer("preferred", *sides),
        noise.disagreement("differ", *sides),
    ]

    def oracle(streams):
        naives = naive(streams["f"]), naive(streams["g"], 7), naive(streams["h"])
        rules = {
            "union": lambda f, g, h: {"true": "x" in f or g or "y" in h},
            "both": lambda f, g, h: {"true": f and "x" in g},
            "less": lambda f, g, h: {"true": f and not g and "x" not in h},
            "many": lambda f, g, h: {"one": f or g, "other": f and not h},
            "quiet": lambda f, g, h: dict.fromkeys(f, not g),
            "preferred": lambda f, g, h: {"true": "x" in (f or g)},
            "differ": lambda f, g, h: {"true": f and g and f != g},
        }
        for name, rule in rules.items():

            def values(entity, time, rule=rule):
                return [v for v, holds in rule(*(n(entity, time) for n in naives)).items() if holds]

            yield from intervals(name, ENTITIES, latest(streams), values)

    assert_matches(outputs, {name: random_switches(rng, 25) for name in "fgh"}, oracle, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_holds_at_looks_up_another_entity_just_before_the_event(seed):
    rng = random.Random(seed)
    calls = source("calls", per="caller", called=str)
    answered = calls.where(holds_at(switched("f")["x"], of="called"), "answered")

    def oracle(streams):
        values = naive(streams["f"])
        return [
            ("answered", row["caller"], float(row["time"]), row["called"], row["caller"])
            for row in streams["calls"]
            if "x" in values(row["called"], row["time"] - 1)
        ]

    made = [
        {"time": rng.randrange(60), "caller": rng.choice("pqr"), "called": rng.choice(ENTITIES)}
        for _ in range(50)
    ]
    assert_matches([answered], {"f": random_switches(rng), "calls": made}, oracle, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_counts_over_fixed_and_changing_groups_equal_the_oracle(seed):
    rng = random.Random(seed)
    f, g = switched("f"), switched("g", 15)
    links = [(unit, rng.choice("pq"), rng.choice("uv")) for unit in [*ENTITIES, *ENTITIES]]
    units, rooms, floors = zip(*links, strict=True)
    fixed = groups.Relation("plan", unit=units, room=rooms, floor=floors)
    pair = holds_for("pair", groups.some(f["x"], ("room", "floor"), fixed))
    outputs = [
        pair,
        holds_for("two", groups.count(f, "room", fixed) >= 2),
        holds_for("floor", groups.some(pair, "floor")),
        holds_for("most", 2 * groups.count(f, "team", g) > groups.count(g, "team", g)),
    ]

    def oracle(streams):
        is_f, team = naive(streams["f"]), naive(streams["g"], 15)
        rules = {
            "pair": lambda e, t: any("x" in is_f(u, t) for u, *p in links if "|".join(p) == e),
            "two": lambda e, t: len({u for u, room, _ in links if room == e and is_f(u, t)}) >= 2,
            "floor": lambda e, t: any("x" in is_f(u, t) for u, _, floor in links if floor == e),
            "most": lambda e, t: (
                sum(1 if is_f(u, t) else -1 for u in ENTITIES if e in team(u, t)) > 0
            ),
        }
        everyone = ["p", "q", "u", "v", "x", "y", "p|u", "p|v", "q|u", "q|v"]
        for name, rule in rules.items():
            yield from intervals(
                name, everyone, latest(streams), lambda *at, r=rule: ["true"] * r(*at)
            )

    assert_matches(outputs, {name: random_switches(rng) for name in "fg"}, oracle, seed)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("dated", ["first", "second"])
def test_consecutive_events_equal_the_oracle(seed, dated):
    rng = random.Random(seed)
    pairs = consecutive("pairs", source("s", per="unit", x=float), "x", gap=(2, 9), dated=dated)
    other = col("next_x" if dated == "first" else "previous_x")
    rising = inertia(
        "rising", initiated_at(pairs, col("x") < other), terminated_at(pairs, col("x") >= other)
    )

    def oracle(streams):
        changes = []
        for unit in ENTITIES:
            rows = [row for row in streams["s"] if row["unit"] == unit]
            times = sorted({row["time"] for row in rows})
            for both in pairwise(times):
                own, away = both if dated == "first" else both[::-1]
                mine, theirs = ({row["x"] for row in rows if row["time"] == t} for t in (own, away))
                if 2 <= abs(own - away) <= 9 and len(mine) == len(theirs) == 1:
                    on = mine.pop() < theirs.pop()
                    changes.append(
                        {"time": own, "unit": unit, "on": "true" * on, "off": "true" * (not on)}
                    )
        return intervals("rising", ENTITIES, latest(streams), naive(changes))

    rows = [
        {"time": rng.randrange(60), "unit": rng.choice(ENTITIES), "x": rng.randrange(3)}
        for _ in range(60)
    ]
    assert_matches([rising], {"s": rows}, oracle, seed)


@pytest.mark.parametrize("seed", SEEDS)
def test_consecutive_skips_repeats_and_keeps_lone_events(seed):
    rng = random.Random(seed)
    events = source("s", per="unit", x=float)
    choices = {
        f"{dated} {skip} {lone}": {"dated": dated, "skip_repeats": skip, "keep_lone": lone}
        for dated in ("first", "second")
        for skip, lone in ((True, False), (False, True), (True, True))
    }
    outputs = [consecutive(name, events, "x", gap=(2, 6), **how) for name, how in choices.items()]

    def oracle(streams):
        for (name, how), unit in product(choices.items(), ENTITIES):
            said = {}
            for row in sorted(streams["s"], key=lambda row: row["time"]):
                if row["unit"] == unit:
                    said.setdefault(row["time"], set()).add(float(row["x"]))
            times = list(said)
            if how["skip_repeats"]:
                again = [b for a, b in pairwise(times) if b - a <= 6 and said[a] == said[b]]
                times = [t for t in times if t not in again or len(said[t]) > 1]
            times = times[::-1] if how["dated"] == "first" else times
            for other, own in pairwise([None, *times]):
                paired = other is not None and 2 <= abs(own - other) <= 6 and len(said[other]) == 1
                if len(said[own]) == 1 and (paired or how["keep_lone"]):
                    partner = (float(abs(own - other)), *said[other]) if paired else (None, None)
                    yield name, unit, float(own), *partner, unit, *said[own]

    rows = [
        {"time": rng.randrange(60), "unit": rng.choice(ENTITIES), "x": rng.randrange(2)}
        for _ in range(70)
    ]
    assert_matches(outputs, {"s": rows}, oracle, seed)


def test_a_wrong_rule_is_refused_by_name():
    events = switches("s")
    lit = inertia("lit", initiated_at(events, value="bright"))
    other = inertia("other", initiated_at(source("t", per="room")))
    with pytest.raises(RuleError, match=r"lit: no value 'brigt'\. Did you mean 'bright'"):
        lit["brigt"]
    with pytest.raises(RuleError, match=r"dim: no value 'lo'\. Did you mean 'low'"):
        inertia("dim", initiated_at(events, value=when(lit, "high", "low")))["lo"]
    with pytest.raises(RuleError, match="dark: no column 'of'"):
        inertia("dark", initiated_at(events, col("of") == "x"))
    with pytest.raises(RuleError, match="both: lit is per unit but other is per room"):
        holds_for("both", lit & other)
    with pytest.raises(RuleError, match=r"odd: on > 3 mixes text and a number"):
        inertia("odd", initiated_at(events, col("on") > 3))


def test_inertia_that_has_seen_nothing_has_no_deadline_due():
    events = switches("f")
    kernel = inertia("f", initiated_at(events), deadline=5).step
    state, spans = kernel.advance({}, [events.step.take(None, None)], Stretch(0, 9, 9))
    assert (len(spans), kernel.due(state)) == (0, OPEN)
