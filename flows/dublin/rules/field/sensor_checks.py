"""Which sensors to distrust. Each is checked against itself, and then against sound neighbours."""

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.rules.field.settings import DAY, FieldSettings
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
    terminated_at,
    when,
)
from operators.columns.rows import Array
from operators.rules.expressions import Value
from operators.seasonal import usual
from operators.trailing import Highest, Mean, Previous, Streak, Total, distinct, trailing

KINDS = ("stuck_zero", "stuck_value", "erratic", "impossible")
UNKNOWN = float("nan")
count, occupancy = col("count"), col("occupancy")

ZERO = (count == 0) & (occupancy.otherwise(0) == 0)
SOUND, SPIKE, fault = col("sound") == 1, col("spike") == 1, col("fault")


def self_checked(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading beside the sensor's own past: how it changed, and what is `usual`."""
    period = city.settings.period
    readings = distinct("readings", readings.where(count >= 0), "flow", "count", "occupancy")
    # Some feeds write 0 where they measure no occupancy.
    unmeasured = (occupancy == 0) & (count >= at.least_count)
    readings = trailing(
        "two readings",
        readings.assign(occupancy=when(unmeasured, UNKNOWN, occupancy)),
        1.5 * period,
        last_count=Previous(count),
        last_occupancy=Previous(occupancy),
    )
    before = col("last_count")
    share = count / col("sensor").look_up(city.maximum("count"), "max_count")
    covered = (occupancy >= at.covered_occupancy) & (share >= at.busy)
    readings = readings.assign(
        change=(count - before) / apply(_scatter, count + before),
        filling=(occupancy - col("last_occupancy")).otherwise(0),
        impossible=when((share > at.impossible_flow) | covered, 1, 0),
    )
    readings = trailing(
        "ten readings",
        readings,
        10 * period,
        repeats=Streak(1, while_=(count == before) & (col("filling") == 0)),
        wild=Total(_wild(col("change"), col("filling"), at)),
        # The last quarter of an hour, and at least the reading before.
        lately=Highest(
            when(col("impossible") == 1, UNKNOWN, count),
            within=min(max(1.5 * period, 900), 10 * period),
        ),
        last_change=Previous(col("change")),
        last_filling=Previous(col("filling")),
        impossibles=Total(col("impossible"), within=3 * period),
    )
    # A sensor that is wild more often than not is no witness, whether or not it is to blame.
    doubted = (col("impossibles") > 0) | (col("wild") > 5) | _stuck(count, at)
    spike = _reverses("change", at.wild_count) | _reverses("filling", at.wild_occupancy)
    readings = readings.assign(sound=when(doubted, 0, 1), spike=when(spike, 1, 0))
    taught = when(SOUND, count, UNKNOWN)
    slots = max(1, round(DAY / max(period, 1800)))
    return usual("usual count", readings, taught, cycle=DAY, slots=slots, memory=at.usual_days)


def cross_checked(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading beside the means of its live, sound neighbours, as `their_count` and so on."""
    period, compared = city.settings.period, ("count", "change", "filling")
    own = {name: when(SOUND, col(name).otherwise(0), 0) for name in compared}
    # A sensor that is not listed has no neighbours.
    listed = col("sensor").look_up({"": "", **city.locations}, "location")
    located = readings.assign(location=listed.otherwise(col("sensor")))
    together = trailing(
        "neighbours' readings",
        located.by("location"),
        0.9 * period,
        witnesses=Total(SOUND),
        **{f"all_{name}": Total(own[name]) for name in compared},
    )
    others = col("witnesses") - col("sound")
    theirs = {
        f"their_{name}": when(others > 0, (col(f"all_{name}") - own[name]) / others, UNKNOWN)
        for name in compared
    }
    readings = together.assign(**theirs).by("sensor")

    change, filling = (col(n) - col(f"their_{n}").otherwise(0) for n in ("change", "filling"))
    fell = SOUND & (count < at.starved * col("lately"))
    odd = SPIKE & _wild(change, filling, at)
    return trailing(
        "sensor's record",
        readings,
        max(at.sensor_record, 10) * period,
        spikes=Total(odd, within=10 * period),
        late_spikes=Total(odd, within=5 * period),
        strikes=Total(odd | (col("impossible") == 1)),
        zeros=Streak(1, while_=ZERO),
        passed_nearby=Streak(col("their_count"), while_=ZERO),
        mean_count=Mean(count),
        their_mean=Mean(col("their_count")),
        fell_from=Highest(when(fell, col("lately"), UNKNOWN)),
    )


def judged(readings: Events, at: FieldSettings) -> Events:
    """Each cross-checked reading with the `fault` that it shows, and its sensor's `record`."""
    theirs, zeros = col("their_count"), col("zeros")
    least = when(theirs >= 3 * at.least_count, at.least_share, 0)
    share = apply(np.fmax, col("mean_count") / col("their_mean"), least)
    # Its own past is a weaker witness than its neighbours, since demand may really have gone.
    alone = zeros * apply(np.fmin, col("usual"), col("mean_count")) / 2
    expected = when(theirs.is_missing(), alone, share * col("passed_nearby"))
    shows = {
        "stuck_zero": (zeros >= 2) & (expected >= at.missing_vehicles),
        "stuck_value": _stuck(apply(np.fmax, count, theirs), at),
        "erratic": (col("spikes") >= at.erratic_spikes) & (col("late_spikes") > 0),
        "impossible": col("impossibles") > 0,
    }
    shown: Value = ""
    for kind in reversed(KINDS):
        shown = when(shows[kind], kind, shown)
    # Twice the strikes that make a sensor erratic leave its word worth nothing.
    return readings.assign(fault=shown, record=1 - col("strikes") / (2 * at.erratic_spikes))


def wrong_readings(readings: Events) -> Fluent:
    """A fault holds until a reading is free of it. A stuck sensor must also move again."""
    moved = fault.is_missing() & (col("repeats") == 0)
    return inertia(
        "wrong_readings",
        *(initiated_at(readings, fault == kind, kind) for kind in KINDS),
        terminated_at(readings, moved & (col("zeros") <= 1)),
        *(terminated_at(readings, fault.is_missing(), kind) for kind in ("erratic", "impossible")),
        deadline=DAY,
    )


def heard(readings: Events, period: float) -> Fluent:
    """A sensor's next reading is not yet overdue."""
    return inertia("sensor_heard", initiated_at(readings), deadline=2.5 * period)


def silent(readings: Events, heard: Fluent, left_out: Fluent | None, city: City) -> Fluent:
    """A sensor that spoke today is overdue while others are not. A dead feed blames nobody."""
    sensors, settings = list(city.locations), city.settings
    feed = groups.Relation("the feed", sensor=sensors, feed=["readings"] * len(sensors))
    known = inertia("sensor_known", initiated_at(readings), deadline=DAY)
    overdue = known & ~heard & groups.some(groups.some(heard, "feed", feed), "sensor", feed)
    if left_out is not None:
        overdue &= ~left_out
    grace = settings.field.silent_periods * settings.period
    return lasting("sensor_silent", holds_for("sensor_overdue", overdue), grace, backdate=False)


def faulty_sensor(wrong: Fluent, heard: Fluent, silent: Fluent) -> Fluent:
    kinds = {kind: wrong[kind] & heard for kind in KINDS}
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
