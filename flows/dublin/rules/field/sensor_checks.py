"""Which sensors to distrust. Each is checked against itself, and then against sound neighbours."""

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.rules.field.faults import SENSOR_FAULTS
from flows.dublin.rules.field.normal import (
    SOUND,
    UNKNOWN,
    count,
    cover,
    occupancy,
    speed,
    stop_line,
)
from flows.dublin.rules.field.settings import HOUR, FieldSettings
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
from operators.learning import Lesson, Run
from operators.rules.expressions import Value
from operators.trailing import Highest, Mean, Previous, Streak, Total, distinct, trailing

KINDS = tuple(kind for kind in SENSOR_FAULTS if kind != "silent")
ZERO = (count == 0) & (occupancy.otherwise(0) < 1)
BLIND, SPIKE, fault = col("blind") == 1, col("spike") == 1, col("fault")
_COVER = col("mean_cover")
_FASTEST = 200
"""km/h. A mean speed above this is a controller's code for no value, such as 255."""
STEADY = 300
"""Seconds. Shorter readings hold too few vehicles to judge alone, and are added up to this."""


def self_checked(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading beside the sensor's last few: how it changed, and whether it seems `sound`."""
    period = city.settings.period
    measured = ("flow", "count", "occupancy", "speed")
    readings = distinct("readings", readings.where(count >= 0), *measured)
    # Some feeds write 0 where they measure no occupancy, or no speed.
    unmeasured = (occupancy == 0) & (count >= at.least_count)
    hung = (occupancy >= 95) & (count <= period / 100)
    readings = readings.assign(
        uncovered=when(unmeasured, 1, 0),
        occupancy=when(unmeasured, UNKNOWN, occupancy),
        speed=when((speed > 0) & (speed < _FASTEST) & (count > 0), speed, UNKNOWN),
        blind=when((count == 0) & (occupancy >= 1) | hung, 1, 0),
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
    too_many = (share > at.impossible_flow) | share.is_missing() & (
        count > at.most_flow * max(period, STEADY) / 60
    )
    readings = readings.assign(
        change=(count - before) / apply(_scatter, count + before),
        filling=(occupancy - col("last_occupancy")).otherwise(0),
        impossible=when(too_many | covered, 1, 0),
    )
    ten, steady = 10 * period, max(period, STEADY) - period / 2
    readings = trailing(
        "ten readings",
        readings,
        max(ten, HOUR / 2),
        repeats=Streak(1, while_=(count == before) & (col("filling") == 0)),
        zeros=Streak(1, while_=ZERO),
        wild=Total(_wild(col("change"), col("filling"), at), within=ten),
        last_change=Previous(col("change")),
        last_filling=Previous(col("filling")),
        impossibles=Total(col("impossible"), within=3 * period),
        queued=Highest(when(BLIND, 0, occupancy), within=max(HOUR / 2, 1.5 * period)),
        recent_count=Mean(count, within=steady),
        recent_occupancy=Mean(occupancy, within=steady),
        timed_vehicles=Total(when(speed > 0, count, 0), within=steady),
        all_speeds=Total(count * speed, within=steady),
    )
    # A sensor that is wild more often than not is no witness, whether or not it is to blame.
    doubted = (col("impossibles") > 0) | (col("wild") > 5) | _stuck(count, at) | BLIND
    spike = _reverses("change", at.wild_count) | _reverses("filling", at.wild_occupancy)
    return readings.assign(sound=when(doubted, 0, 1), spike=when(spike, 1, 0))


def long_runs(period: float, at: FieldSettings) -> dict[str, Lesson]:
    """For how many seconds before this reading each sign of a fault has lasted."""
    return {
        "empty_for": Run(period, count == 0),
        "blind_for": Run(period, BLIND),
        "pinned_for": Run(period, _pinned(at)),
        "level_for": Run(period, _level(at)),
        "uncovered_for": Run(period, col("uncovered") == 1),
    }


def cross_checked(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading beside the means of its live, sound neighbours, as `their_count` and so on."""
    period = city.settings.period
    compared = ("count", "change", "filling", "usual", "mean_cover", "jitter")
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
    # One approach may have a green wave, and it is still at a junction with lights.
    signs = (apply(np.fmax, col(name), col(f"their_{name}")) for name in ("mean_cover", "jitter"))
    readings = readings.assign(stop_line=stop_line(next(signs), next(signs), at))

    change, filling = (col(n) - col(f"their_{n}").otherwise(0) for n in ("change", "filling"))
    odd, light = SPIKE & _wild(change, filling, at), occupancy < at.dense_occupancy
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
        usual_mean=Mean(col("usual")),
        their_usual_mean=Mean(col("their_usual")),
        light_count=Total(when(light, count, 0)),
        light_covered=Total(when(light, occupancy, 0)),
    )


def judged(readings: Events, period: float, at: FieldSettings) -> Events:
    """Each cross-checked reading with the `fault` that it shows, and its sensor's `record`."""
    light_cover = cover(col("light_covered"), col("light_count"), period)
    vehicles = apply(np.fmax, col("light_count"), col("light_covered") * (period / 100) / _COVER)
    readings = readings.assign(
        miscount=when(vehicles >= at.learning_vehicles / 2, light_cover / _COVER, UNKNOWN)
    )
    busier, slower = col("mean_count") / col("usual_mean"), col("miscount")
    highest = apply(np.fmax, apply(np.fmax, col("peak"), col("their_count")), col("last_count"))
    leapt = (count > 5 * highest) & (count > 5 * at.least_capacity * max(period, STEADY) / 60)

    # A lively night is no miscount, and nor is a long wait at a red light.
    by_day = col("mean_count") > col("peak") / 2
    alone = col("their_mean") > 0.8 * col("their_usual_mean")
    alone |= col("their_mean").is_missing() & (col("stop_line") < 1)
    lacking = (col("usual_mean") - col("mean_count")) * at.sensor_record
    alone &= lacking > 5 * apply(np.sqrt, col("usual_mean") * at.sensor_record)

    def lasted(run: str, seconds: float, readings: int) -> Condition:
        return col(run) + period >= max(seconds, readings * period)

    shows = {
        "stuck_on": BLIND & lasted("blind_for", at.stuck_on_after, 3),
        "stuck_zero": _misses_vehicles(at) | ZERO & lasted("empty_for", at.dead_after, 3),
        "stuck_value": _stuck(apply(np.fmax, count, col("their_count")), at),
        "erratic": (col("spikes") >= at.erratic_spikes) & (col("late_spikes") > 0),
        "impossible": (col("impossibles") > 0) | leapt & ~col("peak").is_missing(),
        "stuck_occupancy": _pinned(at) & lasted("pinned_for", at.pinned_after, 8)
        | _level(at) & lasted("level_for", at.stuck_on_after, 6),
        "no_occupancy": (col("uncovered") == 1)
        & (count * _COVER >= 0.03 * period)
        & lasted("uncovered_for", at.stuck_on_after, 3),
        "overcounting": (slower < 1 / at.miscount) & (busier > at.miscount) & by_day,
        "undercounting": (slower > at.miscount) & (busier < 1 / at.miscount) & alone,
    }
    shown: Value = ""
    for kind in reversed(KINDS):
        shown = when(shows[kind], kind, shown)
    # Twice the strikes that make a sensor erratic leave its word worth nothing.
    return readings.assign(fault=shown, record=1 - col("strikes") / (2 * at.erratic_spikes))


def wrong_readings(readings: Events, at: FieldSettings) -> Fluent:
    """A fault holds until a reading shows that what was broken works."""
    counts, nearly = (count > 0) & ~BLIND, at.miscount**0.4
    works = {
        "stuck_on": counts,
        "stuck_zero": counts,
        "stuck_value": (count != col("last_count")) | (col("filling") != 0),
        "erratic": count >= 0,
        "impossible": count >= 0,
        "stuck_occupancy": (occupancy < at.jam_occupancy) & (col("filling") != 0),
        "no_occupancy": occupancy > 0,
        "overcounting": col("miscount") > 1 / nearly,
        "undercounting": col("miscount") < nearly,
    }
    return inertia(
        "wrong_readings",
        initiated_at(readings, value=fault),
        *(terminated_at(readings, fault.is_missing() & works[kind], kind) for kind in KINDS),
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
    known = inertia("sensor_known", initiated_at(readings))
    overdue = known & ~heard & groups.some(groups.some(heard, "feed", feed), "sensor", feed)
    if left_out is not None:
        overdue &= ~left_out
    grace = settings.field.silent_periods * settings.period
    missed = lasting("sensor_missed", holds_for("sensor_overdue", overdue), grace, backdate=False)
    return inertia("sensor_silent", initiated_at(start_of(missed)), terminated_at(readings))


def faulty_sensor(wrong: Fluent, silent: Fluent) -> Fluent:
    kinds = {kind: wrong[kind] & ~silent for kind in KINDS}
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


def _pinned(at: FieldSettings) -> Condition:
    """Very high, and without the swings of a real queue."""
    return (occupancy >= at.pinned_occupancy) & (abs(col("filling")) <= at.wild_occupancy / 2)


def _level(at: FieldSettings) -> Condition:
    """The very same as before. A low occupancy in whole percent often is, by chance."""
    return (occupancy == col("last_occupancy")) & (occupancy >= at.blocked_occupancy)
