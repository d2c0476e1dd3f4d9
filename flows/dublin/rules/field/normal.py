"""What is normal for each sensor, learnt from its own past."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.rules.field.settings import DAY, FieldSettings
from operators import Events, Expr, apply, col, when
from operators.columns.rows import SECOND, Array
from operators.learning import Average, Lesson, Sum, learnt
from operators.seasonal import usual

UNKNOWN = float("nan")
count, occupancy, speed = col("count"), col("occupancy"), col("speed")
SOUND = col("sound") == 1
_FREE_FLOW = 1.08
"""Free flow is by convention the 85th percentile of speed, about so far above these means."""
_FIRST_WEEKDAY = 3
"""1 January 1970 was a Thursday, and Monday is 0."""


def cover(occupied: Expr, vehicles: Expr, period: float) -> Expr:
    """The seconds for which each vehicle covered the loop. At half the speed it takes twice."""
    return when((occupied > 0) & (vehicles > 0), occupied * (period / 100) / vehicles, UNKNOWN)


def with_usual_flow(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading with the count that is `expected` at this time, on this kind of day.

    It has a `spread`, and rests on so many `days`. `usual` and `peak` are of all days alike.
    """
    period = city.settings.period
    slots = max(1, round(DAY / max(period, 1800)))
    # A run of zeros teaches nothing, or a dead loop would soon be normal.
    readings = readings.assign(taught=when(SOUND & (col("zeros") < 10), count, UNKNOWN))
    taught, zone, weekend = col("taught"), city.settings.timezone, at.weekend_days

    def time_of_week(time: Array) -> Array:
        steps, step = np.unique(np.ceil(time / (SECOND * DAY / slots)), return_inverse=True)
        middle = (steps - 0.5) * DAY / slots
        day, second = np.divmod(middle + [_offset(zone, each) for each in middle], DAY)
        off = np.isin((day + _FIRST_WEEKDAY) % 7, weekend)
        return np.asarray(second // (DAY / slots) + slots * off)[step]

    readings = usual("usual count", readings, taught, cycle=DAY, slots=slots, memory=at.usual_days)
    readings = learnt(
        "usual for the day",
        readings,
        every=DAY / slots,
        memory=4 * at.usual_days * DAY,
        apart=(apply(time_of_week, col("time")), 2 * slots),
        expected=Average(taught),
        squared=Average(taught * taught),
        days=Sum(when(taught >= 0, period * slots / DAY, 0)),
    )
    return readings.assign(spread=apply(_deviation, col("expected"), col("squared")))


def with_free_flow(readings: Events, period: float, at: FieldSettings, **more: Lesson) -> Events:
    """Each reading with its sensor's `free_cover` and `free_speed`, once those are known.

    It also has the `mean_cover` in light traffic, and the `jitter` of that between readings.
    """
    readings = readings.assign(cover=cover(when(SOUND, occupancy, UNKNOWN), count, period))
    own, timed = col("cover"), when(SOUND & (speed > 0), count, 0)
    # A loop that has begun to count double must not teach that this is normal.
    in_excess = count > at.miscount * col("usual") + at.least_count
    readings = readings.assign(
        vehicles=when(in_excess | own.is_missing(), 0, count),
        jump=abs(own - cover(col("last_occupancy"), col("last_count"), period)),
    )
    vehicles, dense = col("vehicles"), at.dense_occupancy
    empty, light = (
        vehicles * apply(_below, occupancy, most) for most in (0.6 * dense, 1.2 * dense)
    )
    readings = learnt(
        "free flow",
        readings,
        every=period,
        memory=max(at.usual_days * DAY, period),
        least_cover=Average(own, empty),
        light_occupancy=Average(occupancy, empty),
        mean_cover=Average(own, light),
        jitter=Average(apply(np.minimum, col("jump"), 2), light),
        covered_by=Sum(vehicles),
        fast_speed=Average(speed, apply(_swiftness, speed, timed)),
        timed_so_far=Sum(timed),
        **more,
    )
    # A loop that has only ever been crowded may never have seen a clear road.
    seen_clear = col("light_occupancy") <= 2 * at.dense_occupancy
    known = (col("covered_by") >= at.learning_vehicles) & seen_clear
    timed_enough = col("timed_so_far") >= at.learning_vehicles
    return readings.assign(
        free_cover=when(known, col("least_cover") / _FREE_FLOW, UNKNOWN),
        free_speed=when(timed_enough, col("fast_speed") * _FREE_FLOW, UNKNOWN),
    )


def stop_line(mean_cover: Expr, jitter: Expr, at: FieldSettings) -> Expr:
    """From 0 to 1, as vehicles are seen to wait on a loop even in light traffic.

    They then cover it for long, and for a time that depends on their luck with the lights.
    """
    return apply(_stop_line, mean_cover / at.stop_line_cover, jitter / at.stop_line_cover)


def _offset(zone: str, seconds: float) -> float:
    offset = datetime.fromtimestamp(seconds, UTC).astimezone(ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0


def _deviation(mean: Array, mean_square: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum(mean_square - mean * mean, 0)))


def _below(occupied: Array, most: Array) -> Array:
    """A weight that falls away above `most`. It is never 0, so the lightest readings count."""
    return np.asarray(1 / (1 + (occupied / most) ** 6))


def _swiftness(speeds: Array, vehicles: Array) -> Array:
    """A weight by which half the speed counts for an eighth, and a lone driver for little."""
    return np.asarray(speeds**3 * np.minimum(vehicles, 50))


def _stop_line(long: Array, uneven: Array) -> Array:
    both = np.fmin(np.interp(long, (0.85, 1.1), (0, 1)), np.interp(uneven, (0.2, 0.35), (0, 1)))
    return np.asarray(np.nan_to_num(both))
