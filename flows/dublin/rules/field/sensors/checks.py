"""Which sensors to distrust. Each is checked against itself, and then against sound neighbours."""

from collections.abc import Mapping

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.field_settings import STEADY, UNKNOWN, FieldSettings
from flows.dublin.rules.field.faults import SENSOR_FAULTS
from operators import (
    Condition,
    Events,
    Expr,
    Fluent,
    apply,
    col,
    groups,
    holds_for,
    inertia,
    initiated_at,
    lasting,
    start_of,
    terminated_at,
    when,
)
from operators.columns.rows import Array
from operators.rules.expressions import Value
from operators.trailing import Mean, Previous, Streak, Total, distinct, trailing

count, occupancy, speed, fault = col("count"), col("occupancy"), col("speed"), col("fault")
SOUND, BLIND = col("sound") == 1, col("blind") == 1
"""A blind loop is covered, and counts next to nothing."""
ZERO, _SPIKE = col("zero") == 1, col("spike") == 1


def self_checked(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading beside the sensor's last few: how it changed, and whether it seems `sound`."""
    period = city.settings.period
    measured = ("flow", "count", "occupancy", "speed")
    readings = distinct("readings", readings.where(count >= 0), *measured)
    # Some feeds write 0 where they measure no occupancy.
    unmeasured = (occupancy == 0) & (count >= at.least_count)
    hung = (occupancy >= 95) & (count <= period / 100)
    readings = readings.assign(
        uncovered=when(unmeasured, 1, 0),
        occupancy=when(unmeasured, UNKNOWN, occupancy),
        blind=when((count == 0) & (occupancy >= 1) | hung, 1, 0),
        zero=when((count == 0) & (occupancy.otherwise(0) < 1), 1, 0),
    )
    readings = trailing(
        "two readings",
        readings,
        1.5 * period,
        last_count=Previous(count),
        last_occupancy=Previous(occupancy),
    )
    before = col("last_count")
    share = count / col("sensor").look_up(city.maximum("count"), "max_count")
    covered = (occupancy >= at.covered_occupancy) & (share >= at.busy)
    beyond_any_road = share.is_missing() & (count > at.most_flow * max(period, STEADY) / 60)
    readings = readings.assign(
        change=(count - before) / apply(_scatter, count + before),
        filling=(occupancy - col("last_occupancy")).otherwise(0),
        impossible=when((share > at.impossible_flow) | beyond_any_road | covered, 1, 0),
    )
    ten = 10 * period
    readings = trailing(
        "ten readings",
        readings,
        max(ten, STEADY),
        repeats=Streak(1, while_=(count == before) & (col("filling") == 0)),
        zeros=Streak(1, while_=ZERO),
        wild=Total(_wild(col("change"), col("filling"), at), within=ten),
        last_change=Previous(col("change")),
        last_filling=Previous(col("filling")),
        impossibles=Total(col("impossible") == 1, within=3 * period),
        recent_count=Mean(count, within=steady(period)),
    )
    # A sensor that is wild more often than not is no witness, whether or not it is to blame.
    doubted = (col("impossibles") > 0) | (col("wild") > 5) | _stuck(count, at) | BLIND
    spike = _reverses("change", at.wild_count) | _reverses("filling", at.wild_occupancy)
    return readings.assign(sound=when(doubted, 0, 1), spike=when(spike, 1, 0))


def steady(period: float) -> float:
    """The span that has the latest readings: one, or as many short ones as make `STEADY`."""
    return max(period, STEADY) - period / 2


def beside_neighbours(name: str, readings: Events, city: City, *columns: str) -> Events:
    """Each reading with the means of its live, sound neighbours, as `their_count` and so on."""
    own = {column: when(SOUND, col(column).otherwise(0), 0) for column in columns}
    # A sensor that is not listed has no neighbours.
    listed = col("sensor").look_up({"": "", **city.locations}, "location")
    together = trailing(
        name,
        readings.assign(location=listed.otherwise(col("sensor"))).by("location"),
        0.9 * city.settings.period,
        witnesses=Total(SOUND),
        **{f"all_{column}": Total(own[column]) for column in columns},
    )
    others = col("witnesses") - col("sound")
    others = when(others > 0, others, UNKNOWN)
    theirs = {f"their_{column}": (col(f"all_{column}") - own[column]) / others for column in own}
    return together.assign(**theirs).by("sensor")


def cross_checked(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading with the `fault` that its counts show, given those of its neighbours."""
    period, compared = city.settings.period, ("count", "change", "filling", "usual")
    readings = beside_neighbours("neighbours' readings", readings, city, *compared)
    change, filling = (col(n) - col(f"their_{n}").otherwise(0) for n in ("change", "filling"))
    readings = readings.assign(odd=when(_SPIKE & _wild(change, filling, at), 1, 0))
    odd, theirs = col("odd") == 1, col("their_count")
    readings = trailing(
        "ten checked readings",
        readings,
        10 * period,
        spikes=Total(odd),
        late_spikes=Total(odd, within=5 * period),
        passed_nearby=Streak(theirs, while_=ZERO),
        mean_count=Mean(count),
        their_mean=Mean(theirs),
    )
    # With no neighbour to say otherwise, a spike may be stop-and-go traffic.
    spikes = when(theirs.is_missing(), at.erratic_spikes + 1, at.erratic_spikes)
    highest = apply(np.fmax, apply(np.fmax, col("peak"), theirs), col("last_count"))
    leapt = (count > 5 * highest) & (count > 5 * at.least_capacity * max(period, STEADY) / 60)
    shows = {
        "stuck_zero": _misses_vehicles(at),
        "stuck_value": _stuck(apply(np.fmax, count, theirs), at) & ~BLIND,
        "erratic": (col("spikes") >= spikes) & (col("late_spikes") > 0),
        "impossible": (col("impossibles") > 0) | leapt & ~col("peak").is_missing(),
    }
    return readings.assign(fault=first_of(shows))


def first_of(shows: Mapping[str, Condition]) -> Value:
    """The first of these names whose condition is true, or else a missing text."""
    shown: Value = ""
    for kind in reversed(list(shows)):
        shown = when(shows[kind], kind, shown)
    return shown


def wrong_readings(readings: Events, covers: Events, at: FieldSettings) -> Fluent:
    """A fault holds until a reading shows that what was broken works."""
    clean, counts, nearly = fault.is_missing(), (count > 0) & ~BLIND, at.miscount**0.4
    by_count = {
        "stuck_zero": counts,
        "stuck_value": (count != col("last_count")) | (col("filling") != 0),
        "erratic": clean,
        "impossible": clean,
    }
    by_cover = {
        "stuck_on": counts,
        "stuck_occupancy": (occupancy < at.jam_occupancy) & (col("filling") != 0),
        "no_occupancy": occupancy > 0,
        "overcounting": col("miscount") > 1 / nearly,
        "undercounting": col("miscount") < nearly,
    }
    shown = col("cover_fault")
    return inertia(
        "wrong_readings",
        initiated_at(readings, value=fault),
        initiated_at(covers, clean, shown),
        *(terminated_at(readings, clean & works, kind) for kind, works in by_count.items()),
        *(terminated_at(covers, shown.is_missing() & ok, kind) for kind, ok in by_cover.items()),
    )


def heard(readings: Events, period: float) -> Fluent:
    """A sensor's next reading is not yet overdue."""
    return inertia("sensor_heard", initiated_at(readings), deadline=2.5 * period)


def silent(readings: Events, heard: Fluent, left_out: Fluent | None, city: City) -> Fluent:
    """From when a sensor is overdue while others are not, until it is heard again.

    So a feed that stops blames nobody, and clears nobody.
    """
    sensors, settings = list(city.locations), city.settings
    feed = groups.Relation("the feed", sensor=sensors, feed=["readings"] * len(sensors))
    # Only a reading after a gap can change these two.
    back = readings.where(col("last_count").is_missing(), "readings after a gap")
    known = inertia("sensor_known", initiated_at(back))
    overdue = known & ~heard & groups.some(groups.some(heard, "feed", feed), "sensor", feed)
    if left_out is not None:
        overdue &= ~left_out
    grace = settings.field.silent_periods * settings.period
    missed = lasting("sensor_missed", holds_for("sensor_overdue", overdue), grace, backdate=False)
    return inertia("sensor_silent", initiated_at(start_of(missed)), terminated_at(back))


def faulty_sensor(wrong: Fluent, silent: Fluent) -> Fluent:
    kinds = {kind: wrong[kind] & ~silent for kind in SENSOR_FAULTS if kind != "silent"}
    return holds_for("faulty_sensor", **kinds, silent=silent)


def sensor_flow_noise(noisy: Fluent, heard: Fluent, city: City) -> Fluent:
    """Of two neighbours, one is noisy and the other is live and trusted."""
    pair = ("a", "b")
    both_heard = groups.count(heard, pair, city.neighbours) == 2
    return holds_for(
        "sensor_flow_noise", both_heard & (groups.count(noisy, pair, city.neighbours) == 1)
    )


def _scatter(total: Array) -> Array:
    """How far two counts with this sum differ by chance: as Poisson's, but large ones by 12%."""
    return np.asarray(np.maximum(np.sqrt(total + 1), 0.06 * total))


def _wild(change: Expr, filling: Expr, at: FieldSettings) -> Condition:
    return (abs(change) > at.wild_count) | (abs(filling) > at.wild_occupancy)


def _reverses(column: str, least: float) -> Condition:
    now, before = col(column), col(f"last_{column}")
    return (now > least) & (before < -least) | (now < -least) & (before > least)


def _stuck(traffic: Expr, at: FieldSettings) -> Condition:
    """Too many repeats for chance, where there is traffic enough to vary."""
    # Two Poisson counts of mean n are equal once in sqrt(4 pi n). Their occupancies then are once
    # in ten, or more often where they are small.
    rarity = apply(np.sqrt, 4 * np.pi * count + 1) * apply(np.clip, occupancy.otherwise(1), 1, 10)
    surprising = col("repeats") * apply(np.log, rarity) >= at.stuck_surprise
    return surprising & ((traffic >= at.least_count) | (occupancy >= at.jam_occupancy))


def _misses_vehicles(at: FieldSettings) -> Condition:
    """A run of zeros, in which the neighbours or the sensor's own past expect many vehicles."""
    theirs, zeros = col("their_count"), col("zeros")
    least = when(theirs >= 3 * at.least_count, at.least_share, 0)
    share = apply(np.fmax, col("mean_count") / col("their_mean"), least)
    # Its own past is a weaker witness than its neighbours, since demand may really have gone.
    usual = col("expected").otherwise(col("usual"))
    alone = zeros * apply(np.fmin, usual, col("mean_count")) / 2
    missing = when(theirs.is_missing(), alone, share * col("passed_nearby"))
    return (zeros >= 2) & (missing >= at.missing_vehicles)
