"""How fast traffic passes a sensor on a clear road, and how far below that each reading is.

Where no speed is measured, a loop's cover stands for it: the seconds for which each vehicle covers
the loop, which double at half the speed.
"""

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.field_settings import DAY, HOUR, STEADY, UNKNOWN, FieldSettings
from flows.dublin.rules.field.sensors.checks import (
    BLIND,
    SOUND,
    beside_neighbours,
    count,
    occupancy,
    speed,
    steady,
)
from flows.dublin.rules.field.sensors.levels import capacity
from operators import Events, Expr, apply, col, when
from operators.columns.rows import Array
from operators.learning import Average, Lesson, Sum, learnt
from operators.trailing import Highest, Mean, Total, trailing

_FREE_FLOW = 1.08
"""Free flow is by convention the 85th percentile of speed, about so far above the means here."""
_EMPTY = 0.45
"""The share of `dense_occupancy` below which no cover is long enough to show a jam."""
_SLOWEST, _FASTEST = 15, 200
"""km/h. No road flows freely at the first. Above the second is a code for no value, such as 255."""


def cover(occupied: Expr, vehicles: Expr, period: float) -> Expr:
    return when((occupied > 0) & (vehicles > 0), occupied * (period / 100) / vehicles, UNKNOWN)


def with_free_flow(readings: Events, city: City, at: FieldSettings, **more: Lesson) -> Events:
    """Each reading with its sensor's `free_cover` and `free_speed`, once those are known.

    `stop_line` rises from 0 to 1 as vehicles are seen to wait on the loop even in light traffic.
    They then cover it for long, and for a time that depends on their luck with the lights.
    """
    period, dense = city.settings.period, at.dense_occupancy
    readings = readings.assign(
        cover=cover(when(SOUND, occupancy, UNKNOWN), count, period),
        speed=when((speed > 0) & (speed < _FASTEST) & (count > 0), speed, UNKNOWN),
    )
    own, timed = col("cover"), when(SOUND & (speed > 0), count, 0)
    # A loop that has begun to count double must not teach that this is normal.
    in_excess = count > at.miscount * col("usual") + at.least_count
    vehicles = when(in_excess | own.is_missing(), 0, count)
    readings = readings.assign(
        lightest=vehicles * apply(_below, occupancy, 0.6 * dense),
        light=vehicles * apply(_below, occupancy, 1.2 * dense),
        jump=abs(own - cover(col("last_occupancy"), col("last_count"), period)),
    )
    readings = learnt(
        "free flow",
        readings,
        every=period,
        memory=max(at.usual_days * DAY, period),
        least_cover=Average(own, col("lightest")),
        least_occupancy=Average(occupancy, col("lightest")),
        mean_cover=Average(own, col("light")),
        jitter=Average(apply(np.minimum, col("jump"), 2), col("light")),
        covered_by=Sum(vehicles),
        fast_speed=Average(speed, apply(_swiftness, speed, timed)),
        timed_so_far=Sum(timed),
        apart=None,
        **more,
    )
    # One approach may have a green wave, and it is still at a junction with lights.
    signs = ("mean_cover", "jitter")
    readings = beside_neighbours("neighbours' covers", readings, city, *signs)
    long, uneven = (apply(np.fmax, col(s), col(f"their_{s}")) / at.stop_line_cover for s in signs)
    # A loop that has only ever been crowded may never have seen a clear road.
    seen_clear = col("least_occupancy").otherwise(0) <= 1.5 * dense
    knows_cover = seen_clear & (col("covered_by") >= at.learning_vehicles)
    knows_speed = seen_clear & (col("timed_so_far") >= at.learning_vehicles)
    fast = col("fast_speed")
    return readings.assign(
        free_cover=when(knows_cover, col("least_cover") / _FREE_FLOW, UNKNOWN),
        free_speed=when(knows_speed & (fast > _SLOWEST), fast * _FREE_FLOW, UNKNOWN),
        stop_line=apply(_stop_line, long, uneven),
    )


def with_recent(readings: Events, period: float, at: FieldSettings) -> Events:
    """Each reading with its sensor's last minutes, and the last hours that are its `record`."""
    record, now = at.sensor_record * period, steady(period)
    lately, light = max(HOUR / 2, 1.5 * period), occupancy < at.dense_occupancy
    readings = trailing(
        "sensor's record",
        readings,
        max(record, lately),
        recent_occupancy=Mean(occupancy, within=now),
        timed=Total(when(speed > 0, count, 0), within=now),
        all_speeds=Total(count * speed, within=now),
        queued=Highest(when(BLIND, 0, occupancy), within=lately),
        strikes=Total((col("odd") == 1) | (col("impossible") == 1), within=record),
        counted=Total(when(col("usual") >= 0, count, 0)),
        usually_counted=Total(col("usual")),
        they_counted=Total(col("their_count")),
        they_usually_counted=Total(col("their_usual")),
        light_count=Total(when(light, count, 0)),
        light_occupancy=Total(when(light, occupancy, 0)),
    )
    # Twice the strikes that make a sensor erratic leave its word worth nothing.
    return readings.assign(record=1 - col("strikes") / (2 * at.erratic_spikes))


def with_odds(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading with its log `odds` of a jam each minute, which are missing if it cannot tell.

    A measured speed is the best evidence. The cover is the next, and at a stop line the occupancy.
    """
    period, vehicles, occupied = city.settings.period, col("recent_count"), col("recent_occupancy")

    def capped(value: Expr) -> Expr:
        return apply(np.clip, value, -at.clear_odds, at.sensor_odds)

    def odds(share_of_free: Expr, scatter: float, sample: Expr) -> Expr:
        return capped(apply(_slow_odds, share_of_free / at.jam_speed, scatter, sample))

    served = apply(np.minimum, count / (at.blocked_flow * capacity("count", city, at)), 1)
    readings = readings.assign(
        share_of_free_speed=col("all_speeds") / col("timed") / col("free_speed"),
        share_of_free_pace=col("free_cover") / cover(occupied, vehicles, period),
        limit=at.blocked_occupancy + served * (at.jam_occupancy - at.blocked_occupancy),
    )
    # Long covers on an empty road are lorries or a parked car, and not a queue.
    density = occupied / at.dense_occupancy
    slow = col("share_of_free_pace") * apply(_thinness, density)
    slow = apply(np.maximum, slow, at.jam_speed * _EMPTY / density)
    readings = readings.assign(
        by_cover=odds(slow, at.cover_scatter, vehicles * max(1, STEADY / period)),
        by_limit=capped((occupied - col("limit")) / at.occupancy_scale),
    )
    by_limit, stop_line = col("by_limit"), col("stop_line")
    blended = stop_line * by_limit + (1 - stop_line) * col("by_cover")
    by_occupancy = when(by_limit > 0, apply(np.fmax, blended, by_limit), blended)
    # Until free flow is known, only a plain case can be told: a nearly empty or covered loop, or
    # one that is very crowded though nothing stands on it.
    plain = (by_limit > 0) | (occupied < at.dense_occupancy) | (stop_line == 1)
    crowded = (occupied > 2 * at.dense_occupancy) & (col("cover") < 0.85 * at.stop_line_cover)
    unlearnt = when(crowded, at.sensor_odds / 2, when(plain, by_limit, UNKNOWN))
    by_occupancy = by_occupancy.otherwise(unlearnt)
    # A covered loop that counts nothing is a standstill only if a queue led up to it.
    hung = BLIND & (col("queued").otherwise(0) < at.blocked_occupancy)
    share = col("share_of_free_speed")
    by_speed = odds(share, at.speed_scatter, col("timed"))
    # Nor is one slow driver at night.
    timed = (share > 0) & ((col("timed") >= at.least_count) | (density >= _EMPTY))
    return readings.assign(odds=when(timed, by_speed, when(hung, UNKNOWN, by_occupancy)))


def _slow_odds(share_of_limit: Array, scatter: Array, vehicles: Array) -> Array:
    """The log odds a minute that traffic is below the limit. One vehicle may be off by a fifth."""
    error = np.sqrt(scatter**2 + 0.2**2 / vehicles.clip(1))
    return np.asarray(-np.log(share_of_limit) / error / (STEADY / 60))


def _thinness(density: Array) -> Array:
    """How much slower still thin traffic must seem: by a quarter at 9%."""
    return np.asarray(1 / np.sqrt(density.clip(1e-3, 1)))


def _below(occupied: Array, most: Array) -> Array:
    """A weight that falls away above `most`. It is never 0, so the lightest readings count."""
    return np.asarray(1 / (1 + (occupied / most) ** 6))


def _swiftness(speeds: Array, vehicles: Array) -> Array:
    """A weight by which half the speed counts for an eighth, and a lone driver for little."""
    return np.asarray(speeds**3 * np.minimum(vehicles, 50))


def _stop_line(long: Array, uneven: Array) -> Array:
    both = np.minimum(np.interp(long, (0.85, 1.1), (0, 1)), np.interp(uneven, (0.2, 0.35), (0, 1)))
    return np.asarray(np.nan_to_num(both))
