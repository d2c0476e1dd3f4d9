"""The faults that show only over hours, or in a count and an occupancy that do not fit."""

import numpy as np

from flows.dublin.field_settings import UNKNOWN, FieldSettings
from flows.dublin.rules.field.sensors.checks import BLIND, ZERO, count, first_of, occupancy, speed
from flows.dublin.rules.field.sensors.free_flow import cover
from operators import Condition, Events, apply, col, when
from operators.learning import Lesson, Run

_UNCOVERED = col("uncovered") == 1


def worth_a_look(readings: Events) -> Events:
    """Each reading with `closer` set if it has more than a count, or a count of 0.

    So a feed of counts alone costs the rules on cover and speed next to nothing.
    """
    measures = (occupancy >= 0) | (speed > 0) | _UNCOVERED
    return readings.assign(closer=when(measures | (count == 0), 1, 0))


def long_runs(period: float, at: FieldSettings) -> dict[str, Lesson]:
    """For how many seconds before this reading each sign of a fault has lasted."""
    # The counts between two runs of zeros may not be among these readings.
    still_empty = (count == 0) & ((col("last_count") == 0) | (col("mean_count") == 0))
    return {
        "empty_for": Run(period, still_empty),
        "blind_for": Run(period, BLIND),
        "pinned_for": Run(period, _pinned(at)),
        "level_for": Run(period, _level(at)),
        "uncovered_for": Run(period, _UNCOVERED),
    }


def judged(readings: Events, period: float, at: FieldSettings) -> Events:
    """Each reading with its `cover_fault`, and the `miscount` of the last hours' light traffic.

    Nothing is slow on an empty road, so a cover unlike the normal one means a wrong count.
    """
    counted, occupied, normal = col("light_count"), col("light_occupancy"), col("mean_cover")
    enough = apply(np.fmax, counted, occupied * (period / 100) / normal) >= at.learning_vehicles / 2
    readings = readings.assign(
        miscount=when(enough, cover(occupied, counted, period) / normal, UNKNOWN),
        share_of_usual=col("counted") / col("usually_counted"),
    )
    miscount, share, usual = col("miscount"), col("share_of_usual"), col("usually_counted")

    def lasted(run: str, seconds: float, readings: int) -> Condition:
        return col(run) + period >= max(seconds, readings * period)

    # A lively night is no miscount. Nor is a quiet one, with long waits at a red light.
    by_day = col("mean_count") > col("peak") / 2
    alone = col("they_counted") > 0.8 * col("they_usually_counted")
    alone |= col("their_count").is_missing() & (col("stop_line") < 1)
    beyond_chance = usual - col("counted") > 5 * apply(np.sqrt, usual)
    # A real queue that dense lets much less through.
    flowing = share.otherwise(1) > 0.8
    shows = {
        "stuck_on": BLIND & lasted("blind_for", at.stuck_on_after, 3),
        "stuck_zero": ZERO & lasted("empty_for", at.dead_after, 3),
        "stuck_occupancy": _pinned(at) & flowing & lasted("pinned_for", at.pinned_after, 8)
        | _level(at) & lasted("level_for", at.stuck_on_after, 6),
        "no_occupancy": _UNCOVERED
        & (count * normal >= 0.03 * period)
        & lasted("uncovered_for", at.stuck_on_after, 3),
        "overcounting": (miscount < 1 / at.miscount) & (share > at.miscount) & by_day,
        "undercounting": (miscount > at.miscount)
        & (share < 1 / at.miscount)
        & alone
        & beyond_chance,
    }
    return readings.assign(cover_fault=first_of(shows))


def _pinned(at: FieldSettings) -> Condition:
    """Very high, and without the swings of a real queue."""
    return (occupancy >= at.pinned_occupancy) & (abs(col("filling")) <= at.wild_occupancy / 2)


def _level(at: FieldSettings) -> Condition:
    """The very same as before. A low occupancy in whole percent often is, by chance."""
    return (occupancy == col("last_occupancy")) & (occupancy >= at.blocked_occupancy)
