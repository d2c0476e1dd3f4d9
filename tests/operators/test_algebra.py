import random
from itertools import product

import pytest

from operators import (
    RuleError,
    col,
    complement_all,
    end_of,
    groups,
    holds_after,
    holds_for,
    inertia,
    initiated_at,
    recognise,
    source,
    start_of,
    terminated_at,
)
from operators.rules.algebra import from_origin
from tests.operators.harness import assert_matches, intervals, latest
from tests.operators.test_fluents import ENTITIES, naive, random_switches, switched


@pytest.mark.parametrize("seed", range(2))
def test_initial_values_and_complements_equal_the_oracle(seed):
    rng = random.Random(seed)
    f, g = switched("f", 12, initially="x"), switched("g", 9)
    calls = source("calls", per="caller", called=str)
    outputs = [
        f,
        complement_all("neither", [f["y"], g]),
        holds_for("mixed", calm=f["x"] & ~g, busy=~f["x"] | g["y"]),
        calls.where(f["x"].of("called"), "answered"),
        calls.where(holds_after(f["x"].of("called")), "answered after"),
        inertia("back", initiated_at(start_of(f["x"])), terminated_at(end_of(f["x"]))),
    ]

    def oracle(streams):
        is_f, is_g = naive(streams["f"], 12, "x"), naive(streams["g"], 9)
        heard = {row["unit"] for name in "fg" for row in streams[name]}
        rules = {
            "f": is_f,
            "neither": lambda *at: ["true"] * ("y" not in is_f(*at) and not is_g(*at)),
            "mixed": lambda *at: (
                ["calm"] * ("x" in is_f(*at) and not is_g(*at))
                + ["busy"] * ("x" not in is_f(*at) or "y" in is_g(*at))
            ),
        }
        for name, rule in rules.items():
            for *what, start, end in intervals(name, heard, latest(streams), rule):
                if end != 0:
                    yield *what, max(start, 0.0), end
                if what[::2] == ["f", "x"] and start >= 0:
                    yield "back", what[1], "true", start, end
        for row, (name, ago) in product(streams["calls"], [("answered", 1), ("answered after", 0)]):
            if "x" in is_f(row["called"], row["time"] - ago):
                yield name, row["caller"], float(row["time"]), row["called"], row["caller"]

    streams = {name: random_switches(rng, 14) for name in "fg"}
    streams["calls"] = [
        {"time": rng.randrange(60), "caller": "p", "called": rng.choice(ENTITIES)}
        for _ in range(30)
    ]
    assert_matches(from_origin(outputs, 0), streams, oracle, seed)


@pytest.mark.parametrize("seed", range(2))
def test_a_condition_that_needs_a_rare_fluent_equals_the_oracle(seed):
    rng = random.Random(seed)
    common, rare = switched("common", 5), switched("rare", 20)
    outputs = [
        holds_for("needed", both=rare & common, alone=rare["x"] & ~common["y"]),
        holds_for("spare", rare & ~common | common["x"]),
    ]

    def oracle(streams):
        is_common, is_rare = naive(streams["common"], 5), naive(streams["rare"], 20)
        rules = {
            "needed": lambda c, r: (
                ["both"] * bool(r and c) + ["alone"] * ("x" in r and "y" not in c)
            ),
            "spare": lambda c, r: ["true"] * bool((r and not c) or "x" in c),
        }
        for name, rule in rules.items():
            yield from intervals(
                name, ENTITIES, latest(streams), lambda *at, f=rule: f(is_common(*at), is_rare(*at))
            )

    streams = {"common": random_switches(rng, 120), "rare": []}
    for unit in rng.sample(ENTITIES, 2):
        streams["rare"] += [{"time": rng.randrange(40), "unit": unit, "on": "x", "off": ""}]
    assert_matches(outputs, streams, oracle, seed)


@pytest.mark.parametrize("seed", [0])
def test_a_pair_with_the_fluents_of_its_members_equals_the_oracle(seed):
    rng = random.Random(seed)
    f, meets = switched("f", 25), source("meets", per=("a", "b"))
    near = inertia("near", initiated_at(meets), deadline=15)
    outputs = [
        holds_for("both", near & f["x"].of("a") & ~f.of("b")),
        holds_for("either way", near | near.of("b", "a")),
        near.where(col("a") < col("b"), "in order"),
        near.only(b="c"),
        f.per_value("letter"),
    ]

    def oracle(streams):
        is_f, until = naive(streams["f"], 25), latest(streams)
        met = {(r["a"], r["b"], r["time"] + ago) for r in streams["meets"] for ago in range(15)}
        rules = {
            "both": lambda a, b, t: (a, b, t) in met and "x" in is_f(a, t) and not is_f(b, t),
            "either way": lambda a, b, t: (a, b, t) in met or (b, a, t) in met,
            "in order": lambda a, b, t: (a, b, t) in met and a < b,
            "f per letter": lambda a, b, t: b in is_f(a, t),
        }
        pairs = [f"{a}|{b}" for a in ENTITIES for b in [*ENTITIES, "x", "y"]]
        for name, rule in rules.items():
            yield from intervals(
                name, pairs, until, lambda e, t, rule=rule: ["true"] * rule(*e.split("|"), t)
            )
        yield from intervals(
            "near(b=c)", ENTITIES, until, lambda a, t: ["true"] * ((a, "c", t) in met)
        )

    made = [
        {"time": rng.randrange(60), "a": rng.choice(ENTITIES), "b": rng.choice(ENTITIES)}
        for _ in range(30)
    ]
    assert_matches(outputs, {"f": random_switches(rng), "meets": made}, oracle, seed)


def test_a_group_counts_an_initial_value_from_the_origin():
    pings = source("pings", per=("unit", "room"), ok=float)
    well = inertia("well", terminated_at(pings, col("ok") == 0), initially="true")
    two = holds_for("two", groups.count(well, "room") >= 2)
    rows = [(3, "a", "hall", 1), (5, "b", "hall", 1), (9, "a", "hall", 0)]
    assert recognise(two, pings=rows) == [("hall", "true", 0, 9)]


def test_a_condition_that_any_pair_at_all_could_meet_is_refused():
    f, near = switched("f"), inertia("near", initiated_at(source("meets", per=("a", "b"))))
    with pytest.raises(RuleError, match=r"apart: .* can be true of any a, b at all"):
        holds_for("apart", ~near & f.of("a"))
    with pytest.raises(RuleError, match=r"two: f is per a but f is per b\. .*`join`"):
        holds_for("two", f.of("a") & f.of("b"))
