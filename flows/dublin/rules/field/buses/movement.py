"""How each bus moves, whether it is in service, and how it keeps time."""

import numpy as np

from flows.dublin.field_settings import DAY, UNKNOWN, FieldSettings
from flows.dublin.rules.paper import SAYS_CONGESTED
from flows.dublin.settings import Settings, Thresholds
from operators import (
    Events,
    Fluent,
    apply,
    col,
    consecutive,
    groups,
    holds_at,
    holds_for,
    inertia,
    initiated_at,
    lasting,
    restrict,
    terminated_at,
    when,
)
from operators.columns.rows import SECOND, Array
from operators.trailing import Highest, Total, trailing
from spatial.sphere import METRES_PER_DEGREE

_FIELDS = ("lon", "lat", "line", "pattern", "direction", "delay", "congestion", "at_stop")

HAS_PATTERN = ~col("pattern").is_missing()
NEW_JOURNEY = col("new_journey") == 1
JUMPED = col("jumped") == 1
SLOW, CREEPING, LOSING = col("slow") == 1, col("creeping") == 1, col("losing") == 1
# A slow bus whose delay does not grow is waiting by the timetable.
HELD = SLOW & (LOSING | col("delay").is_missing())
# Dublin's feed, like others, shows a delay of exactly 0 until a journey starts.
WAITING = SLOW & (col("delay") == 0)


def movement(buses: Events, at: FieldSettings) -> Events:
    """Each report with the leg that it ends, and the bus's `pace` over the last two minutes."""
    fields = (*_FIELDS, *({"off_road"} & buses.kinds.keys()))
    legs = consecutive("moves", buses, *fields, gap=(1e-6, at.longest_leg), keep_lone=True)
    east = apply(_east, col("lon") - col("previous_lon"), col("lat"))
    legs = legs.assign(east=east, north=(col("lat") - col("previous_lat")) * METRES_PER_DEGREE)
    legs = legs.assign(metres=apply(_length, col("east"), col("north")))
    jumped = (col("metres") >= at.jump_metres) & (col("metres") >= at.jump_speed * col("gap"))
    pattern_changed = col("pattern").otherwise("none") != col("previous_pattern").otherwise("none")
    turned = (col("line") != col("previous_line")) | (col("direction") != col("previous_direction"))
    legs = legs.assign(
        jumped=when(jumped, 1, 0),
        new_journey=when((col("gap") > 0) & pattern_changed | turned, 1, 0),
        leg_speed=col("metres") / col("gap"),
        lost=col("delay") - col("previous_delay"),
    )
    recent = trailing(
        "pace",
        legs,
        at.pace_span,
        seconds=Total(col("gap")),
        all_east=Total(col("east")),
        all_north=Total(col("north")),
        longest_leg=Highest(col("metres")),
        top_speed=Highest(col("leg_speed")),
        all_lost=Total(col("lost")),
        breaks=Total(JUMPED | NEW_JOURNEY),
    )
    # The straight line, since the length of the path would add up the GPS's jitter.
    gained, seconds = apply(_length, col("all_east"), col("all_north")), col("seconds")
    unbroken = (seconds >= 0.25 * at.pace_span) & (col("breaks") == 0)
    recent = recent.assign(gained=gained, rough_pace=when(unbroken, gained / seconds, UNKNOWN))
    return recent.assign(pace=when(seconds >= 0.75 * at.pace_span, col("rough_pace"), UNKNOWN))


def dawdling(moves: Events, at: FieldSettings) -> Events:
    """The few reports that may show a hold-up or a fault, and the first after each hold-up."""
    return moves.derive("dawdling", lambda: _dawdling(moves, at))


def _dawdling(moves: Events, at: FieldSettings) -> Events:
    brisk = col("gained") - col("metres") >= 1.2 * at.slow_speed * col("seconds")
    slow = moves.where(~brisk | col("pace").is_missing() | SAYS_CONGESTED, "dawdling")
    is_slow = col("pace") < at.slow_speed
    # With few reports, each leg is a step of its own.
    in_steps = (col("gained") >= at.creep) & (col("longest_leg") <= 0.7 * col("gained"))
    in_steps |= (col("gap") > at.pace_span / 2) & (col("metres") >= at.creep)
    return slow.assign(
        slow=when(is_slow, 1, 0),
        creeping=when(is_slow & in_steps, 1, 0),
        losing=when(col("all_lost") >= at.losing * col("seconds"), 1, 0),
    )


def off_duty(moves: Events, slow: Events, settings: Settings) -> Fluent:
    """A bus names no pattern in a feed that names them, or is parked while its trip runs on."""
    at, deadline = settings.field, settings.thresholds.line_deadline
    # One report a journey is enough to show that, and far cheaper than all.
    starts = slow.where(HAS_PATTERN & (NEW_JOURNEY | col("gap").is_missing()), "journey starts")
    feed = inertia("feed_has_patterns", initiated_at(of_feed(starts)), deadline=DAY)
    unnamed = of_feed(moves.where(~HAS_PATTERN, "reports with no pattern"))
    no_pattern = inertia(
        "no_pattern",
        initiated_at(unnamed.where(holds_at(feed))),
        terminated_at(moves, HAS_PATTERN),
        per="bus",
        deadline=deadline,
    )
    standing = inertia(
        "standing",
        initiated_at(slow, (col("gained") < at.creep) & SLOW & LOSING),
        terminated_at(slow, CREEPING | (col("gained") >= 4 * at.creep) | NEW_JOURNEY),
        deadline=deadline,
    )
    parked = lasting("parked", standing, at.parked_after, backdate=False)
    return holds_for("off_duty", no_pattern | parked)


def punctuality(moves: Events, off_duty: Fluent, settings: Settings) -> Fluent:
    """Each report of a bus in service is early, punctual or late."""
    at, field, delay = settings.thresholds, settings.field, col("delay")
    waiting = (col("pace") < field.slow_speed) & (delay == 0)
    moving = col("gained") >= field.creep
    on_old_trip = delay >= when(moving, 3 * field.stale_delay, field.stale_delay)
    by_delay = inertia(
        "delay",
        initiated_at(moves, delay < at.early, "early"),
        initiated_at(moves, (delay >= at.early) & (delay < at.late), "punctual"),
        initiated_at(moves, delay >= at.late, "late"),
        terminated_at(moves, waiting | on_old_trip),
        deadline=at.line_deadline,
    )
    return restrict("punctuality", by_delay, ~off_duty)


def line_punctuality(moves: Events, punctuality: Fluent, at: Thresholds) -> Fluent:
    """Enough are punctual of a line's buses whose delay is known."""
    on_line = inertia("on_line", initiated_at(moves, value=col("line")), deadline=at.line_deadline)
    running = groups.count(punctuality, "line", among=on_line)
    enough = groups.count(punctuality["punctual"], "line", among=on_line) >= at.line_share * running
    return holds_for("line_punctuality", punctual=(running > 0) & enough, non_punctual=~enough)


def of_feed(events: Events) -> Events:
    return events.assign(feed="buses").by("feed")


def _east(degrees: Array, lat: Array) -> Array:
    degrees = np.where(np.abs(degrees) > 180, degrees - np.copysign(360, degrees), degrees)
    return np.asarray(degrees * METRES_PER_DEGREE * np.cos(np.radians(lat)))


def _length(east: Array, north: Array) -> Array:
    return np.asarray(np.sqrt(east * east + north * north))


def sightings(moves: Events, at: FieldSettings) -> Events:
    """A report of each moving bus every half minute at most, with its `heading`.

    So a feed of frequent reports neither costs more nor counts for more.
    """
    due = apply(_begins_step, col("time"), col("gap"), at.pace_span / 4) == 1
    seen = moves.where((col("rough_pace") > 0) & due, "sightings")
    return seen.assign(heading=apply(_heading, col("all_east"), col("all_north")))


def _begins_step(time: Array, gap: Array, step: Array) -> Array:
    steps = time / (SECOND * step)
    return np.asarray(steps - np.floor(steps) < gap / step)


def _heading(east: Array, north: Array) -> Array:
    """The quarter of the compass: 0 is west, 1 south, 2 north and 3 east."""
    return np.asarray(2.0 * (east > -north) + (east > north))
