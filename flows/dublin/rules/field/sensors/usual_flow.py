"""The count that is usual for a sensor at this time and on this kind of day, and what is not."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.field_settings import DAY, STEADY, UNKNOWN, FieldSettings
from flows.dublin.rules.field.sensors.checks import SOUND, count
from operators import (
    Condition,
    Events,
    Fluent,
    apply,
    col,
    inertia,
    initiated_at,
    terminated_at,
    when,
)
from operators.columns.rows import SECOND, Array
from operators.learning import Average, Sum, learnt
from operators.seasonal import usual

_FIRST_WEEKDAY = 3
"""1 January 1970 was a Thursday, and Monday is 0."""


def with_usual_flow(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading with the count that is `expected` at this time, on this kind of day.

    That rests on so many `days`. `usual` and `peak` are of all days alike, and are known sooner.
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

    return learnt(
        "usual for the day",
        usual("usual count", readings, taught, cycle=DAY, slots=slots, memory=at.usual_days),
        every=DAY / slots,
        memory=4 * at.usual_days * DAY,
        apart=(apply(time_of_week, col("time")), 2 * slots),
        expected=Average(taught),
        mean_square=Average(taught * taught),
        days=Sum(when(taught >= 0, period * slots / DAY, 0)),
    )


def knows_usual(at: FieldSettings) -> Condition:
    # Days fade, so they add up to a little less.
    return col("days") >= at.learning_days - 0.75


def unusual(readings: Events, period: float, at: FieldSettings) -> Fluent:
    """Far less or far more traffic than is expected, until it is halfway back."""
    readings = readings.where(knows_usual(at), "readings with a usual")
    seen, expected = col("recent_count"), col("expected")
    spread = apply(_spread, expected, col("mean_square"), max(1, STEADY / period))
    # A lively night is many times the usual, and still hardly any traffic.
    readings = readings.assign(margin=apply(np.fmax, at.unusual_spreads * spread, col("peak") / 6))
    readings = readings.assign(
        lowest=apply(np.minimum, at.starved * expected, expected - col("margin")),
        highest=apply(np.maximum, at.swollen * expected, expected + col("margin")),
    )
    return inertia(
        "unusual",
        initiated_at(readings, seen < col("lowest"), "low"),
        initiated_at(readings, seen > col("highest"), "high"),
        terminated_at(readings, seen >= (col("lowest") + expected) / 2, "low"),
        terminated_at(readings, seen <= (col("highest") + expected) / 2, "high"),
    )


def _spread(mean: Array, mean_square: Array, readings: Array) -> Array:
    """The standard deviation that was seen, and at least that of chance."""
    return np.asarray(np.sqrt(np.maximum(mean_square - mean * mean, mean / readings + 1)))


def _offset(zone: str, seconds: float) -> float:
    offset = datetime.fromtimestamp(seconds, UTC).astimezone(ZoneInfo(zone)).utcoffset()
    return offset.total_seconds() if offset else 0
