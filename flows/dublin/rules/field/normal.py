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

    `stop_line` rises from 0 to 1 as vehicles are seen to wait on the loop even in light traffic.
    """
    readings = readings.assign(
        log_cover=apply(np.log, cover(when(SOUND, occupancy, UNKNOWN), count, period)),
        lightness=apply(_lightness, occupancy, at.dense_occupancy),
        timed=when(SOUND & (speed > 0), count, 0),
    )
    log_cover, light, timed = col("log_cover"), col("lightness"), col("timed")
    readings = learnt(
        "free flow",
        readings,
        every=period,
        memory=max(at.usual_days * DAY, period),
        mean_log=Average(log_cover, light),
        mean_square=Average(log_cover * log_cover, light),
        light_occupancy=Average(occupancy, when(log_cover.is_missing(), 0, light)),
        covered_by=Sum(when(log_cover.is_missing(), 0, count)),
        fast_speed=Average(speed, timed * apply(_swiftness, speed)),
        timed_so_far=Sum(timed),
        **more,
    )
    # A loop that has only ever been crowded may never have seen a clear road.
    seen_clear = col("light_occupancy") <= 2 * at.dense_occupancy
    known = (col("covered_by") >= at.learning_vehicles) & seen_clear
    return readings.assign(
        free_cover=when(known, apply(np.exp, col("mean_log")), UNKNOWN),
        free_speed=when(col("timed_so_far") >= at.learning_vehicles, col("fast_speed"), UNKNOWN),
        stop_line=apply(_stop_line, col("mean_log"), col("mean_square"), at.waiting_time),
    )


def _offset(zone: str, seconds: float) -> float:
    offset = datetime.fromtimestamp(seconds, UTC).astimezone(ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0


def _deviation(mean: Array, mean_square: Array) -> Array:
    return np.asarray(np.sqrt(np.maximum(mean_square - mean * mean, 0)))


def _lightness(occupied: Array, dense: Array) -> Array:
    """A weight that grows with the traffic, and falls away as vehicles begin to hinder others."""
    return np.asarray(occupied / (1 + (1.5 * occupied / dense) ** 6))


def _swiftness(speeds: Array) -> Array:
    """A weight by which a reading at half the speed counts for a sixty-fourth."""
    return np.asarray((speeds / 100) ** 6)


def _stop_line(mean_log: Array, mean_square: Array, waiting: Array) -> Array:
    """Waiting shows as a mean cover above the typical one, or as one too long for any speed."""
    typical = np.exp(mean_log)
    waited = typical * np.expm1(_deviation(mean_log, mean_square) ** 2 / 2)
    waited += np.maximum(typical - 1.3, 0)
    return np.asarray(np.nan_to_num(np.clip(2 * waited / waiting - 1, 0, 1)))
