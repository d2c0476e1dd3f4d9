"""An application that uses each kind of rule, and one of its own."""

import random

import shapely

import spatial
from liffey import Application
from operators import (
    Fluent,
    Relation,
    allen,
    close_gaps,
    col,
    complement_all,
    declare,
    define,
    end_of,
    expires,
    for_each,
    from_points,
    groups,
    happens_at,
    holds_after,
    holds_for,
    inertia,
    initiated_at,
    join,
    lasting,
    merge,
    noise,
    probable,
    restrict,
    sequence,
    source,
    source_intervals,
    start_of,
    terminated_at,
    together,
    when,
)
from operators.graph.nodes import Kernel
from operators.seasonal import usual
from operators.trailing import Mean, dated_back, sample, trailing


class Unchanged(Kernel):
    def advance(self, state, inputs, stretch):
        return state, inputs[0]


def is_racing(speed):
    return speed > 20


fixes = source("fixes", per="ship", speed=float, area=str)
calls = source("calls", per="ship", word=str)
gales = source_intervals("gales", "area")
speed, word = col("speed"), col("word")

unreliable = inertia("unreliable", initiated_at(fixes, speed > 50), deadline=30)
believed = fixes.where(~unreliable & (speed <= 50), "believed fixes")
moving = inertia("moving", initiated_at(believed, speed > 1), terminated_at(believed, speed <= 1))
gear = inertia("gear", initiated_at(calls, value=word))
lights = inertia(
    "lights",
    initiated_at(calls, word == "dark", "off"),
    initiated_at(calls, word == "lit", "on"),
    initially="on",
)
alarm = inertia(
    "alarm",
    initiated_at(calls, word == "help", "raised"),
    terminated_at(calls, word == "safe"),
    expires(20, "raised", then="overdue", renewable=False),
    expires(15, "overdue"),
)
door = declare("door", "ship")
define(
    door,
    initiated_at(calls, (word == "door") & ~door),
    terminated_at(calls, (word == "door") & door),
)
in_area = inertia("in_area", initiated_at(fixes, value=col("area")), deadline=40)
inside = in_area.per_value("area")
owners = Relation("owners", ship=["ann", "bea", "cleo"], owner=["x", "x", "y"])
recent = trailing("recent", fixes, 30, average=Mean(speed))
learnt = usual("learnt", fixes, speed, cycle=40, slots=2, memory=2)
said = [fixes.assign(odds=when(speed > 1, 2, -2)), calls.where(word == "help").assign(odds=-1)]
claims = sample("claims", said, 20, 10, odds=Mean(col("odds")))
stops = end_of(moving)
both = together("both", calls, fixes, on="ship", within=5)
heard = merge("heard", [calls, dated_back("early fixes", fixes, 3)])
warned = for_each("warnings", start_of(gales), inside)
placed = fixes.assign(lon=speed / 1000, lat=0)
zones = {"inner": shapely.box(-1, -1, 0.01, 1), "outer": shapely.box(0.004, -1, 0.04, 1)}
doubtful = fixes.assign(probability=speed % 7 / 8 + 0.2)
helps, safes, doors = (calls.where(word == each, each + "s") for each in ("help", "safe", "door"))
rescues = sequence("rescues", helps, fixes, safes, within=90, without=doors)
meetings = spatial.close("meetings", placed, placed, metres=800, max_age=12)
EVENTS = [rescues, meetings, spatial.inside("zoned", placed, zones, column="zone")]
some_lights = lights.where(col("ship") != "bea", "some lights")
LATER_RULES = [
    inertia("rescued", initiated_at(rescues), deadline=10),
    inertia("met", initiated_at(meetings, col("distance") < 600), deadline=10),
    inertia("buoyed", initiated_at(placed, spatial.close((0, 0), metres=600)), deadline=10),
    meetings.fluent("abreast"),
    EVENTS[2].fluent("in zone"),
    probable(
        "fast", initiated_at(doubtful, speed > 9), terminated_at(doubtful, speed < 9), smooth=20
    ),
    probable("pace", initiated_at(doubtful, value=when(speed > 9, "quick", "slow")), expiry=20),
    some_lights,
    lights.per_value("state"),
    lasting("long lit", lights["on"], 20),
    holds_for("lit fleet", groups.count(lights["on"], "owner", owners) >= 2),
    inertia("seen lit", initiated_at(fixes, some_lights["on"]), deadline=10),
    inertia("relit", initiated_at(start_of(some_lights["on"])), deadline=10),
    lasting("nameless", holds_for(inertia(initiated_at(helps), deadline=30) & ~moving), 2),
]
later = Application([*LATER_RULES, *EVENTS], times="integers")

RULES = [
    unreliable,
    moving,
    gear,
    lights,
    alarm,
    door,
    gales,
    lasting("voyage", close_gaps("under way", moving, 10), 25),
    lasting("long moving", moving, 10, backdate=False),
    complement_all("idle", [moving]),
    noise.discard("lit", lights["on"], during=unreliable),
    restrict("working gear", gear, moving),
    holds_for("sneaking", lights["off"] & moving),
    holds_for("state", resting=~moving, active=moving & ~alarm),
    holds_for("exposed", inside & gales & moving),
    holds_for("busy", groups.count(moving, "area", among=in_area) >= 2),
    holds_for("earning", groups.some(moving, "owner", owners)),
    join("meeting", inside, inside.of("other", "area")),
    moving.where(col("ship") != "bea", "others moving"),
    inertia("worried", initiated_at(claims, col("odds") == -1), deadline=10),
    inertia("racing", initiated_at(fixes, is_racing), deadline=10),
    inertia("hasty", initiated_at(recent, col("average") > 10), deadline=10),
    inertia("unusual", initiated_at(learnt, speed > col("usual")), deadline=10),
    inertia("rested", initiated_at(stops, col("duration") > 5), deadline=10),
    inertia("calling fast", initiated_at(both, speed > 1), deadline=10),
    inertia("in touch", initiated_at(heard), deadline=5),
    inertia("warned", initiated_at(warned), per="ship", deadline=10),
    inertia("talking", initiated_at(fixes, happens_at(calls)), deadline=10),
    inertia("setting off", initiated_at(fixes, holds_after(moving) & ~moving), deadline=10),
    from_points("sampled", fixes, 5, col("area")),
    allen("overtaken", "overlaps", moving, alarm, "source", 60),
    noise.weigh("likely", [claims], noise.Persistence(10, 60, 60, 20, 30)).holds,
    Fluent("echo", moving.key, moving.values, Unchanged(), [moving]),
]
application = Application(RULES, times="integers")


def run(folder, *options, fixes=(), calls=(), gales=(), application=application):
    """Run on rows of text, and return the results folder."""
    tables = {
        "fixes": ["time,ship,speed,area", *fixes],
        "calls": ["time,ship,word", *calls],
        "gales": ["time,end,area", *gales],
    }
    for name, lines in tables.items():
        (folder / f"{name}.csv").write_text("\n".join(lines) + "\n")
    files = [str(folder / f"{name}.csv") for name in tables if name in application.streams]
    application.main([*files, "--out", str(folder / "out"), *options])
    return folder / "out"


def random_rows(seed):
    rng, ships, areas = random.Random(seed), ["ann", "bea", "cleo"], ["bay", "sound"]
    words = ["dark", "lit", "help", "safe", "door"]
    pick, time = rng.choice, lambda: rng.randrange(5, 300, rng.choice([1, 5]))
    return {
        "fixes": [
            f"{time()},{pick(ships)},{pick([0, 0, 5, 12, 30, 60, ''])},{pick(areas)}"
            for _ in range(110)
        ],
        "calls": [f"{time()},{pick(ships)},{pick(words)}" for _ in range(70)],
        "gales": [f"{(t := time())},{t + rng.randint(1, 30)},{pick(areas)}" for _ in range(10)],
    }
