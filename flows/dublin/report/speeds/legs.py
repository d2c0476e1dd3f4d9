"""Each bus's reports, reduced on its shard to legs: a minute or more of travel in service.

A leg ends at the first report of a minute that is far enough on to show a direction. So the time
that a bus stands is part of the leg on which it moves again.
"""

from collections.abc import Sequence

import numpy as np

from operators import Events
from operators.columns.ordering import run_starts
from operators.columns.rows import SECOND, Array, Ints, Rows
from operators.graph.nodes import Kernel, State, Stretch
from spatial.sphere import METRES_PER_DEGREE

PER_DEGREE = 100_000
NUMBERS = ("journey", "lon", "lat", "bearing", "metres", "seconds")
"""The position, in `PER_DEGREE`ths, is the leg's middle. `journey` is the minute of the day at
which the bus began it."""

_MINUTE = 60 * SECOND
_SHORTEST = 50
"""Metres. GPS noise alone seldom moves a standing bus so far."""
_LONGEST = 6 * _MINUTE
"""A bus that takes longer to move on was parked, or was not heard."""
_FORGOTTEN = 30 * _MINUTE
_FASTEST = 45
"""m/s. More is a fault of the GPS."""
_SERVICE = ("line", "pattern", "direction")
_READ = ("lon", "lat", "delay", *_SERVICE)


def legs(buses: Events) -> Events:
    kinds = {"line": str, **dict.fromkeys(NUMBERS, float)}
    return Events("report.legs", buses.key, kinds, Legs(), [buses])


class Legs(Kernel):
    """Keeps two reports of each bus: where its last leg ended, and the first of its last minute."""

    reads = frozenset(_READ)

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        points = _first_of_each_minute(inputs[0])
        blank = np.zeros(len(points))
        points = points.assign(journey=blank, settled=blank, east=blank, north=blank, named=blank)
        if "points" in state:
            kept = state["points"]
            points = Rows.concat([kept, points]).regroup()
            points = points.filter(run_starts(points.entity.codes, points.time // _MINUTE))
        first = run_starts(points.entity.codes)
        first[1:] |= np.diff(points.time) > _FORGOTTEN
        if "points" in state:
            # The two that were kept may be far apart, though the bus never fell silent.
            first[1:] &= (points.time[1:] > stretch.start) | (np.diff(points.entity.codes) != 0)
        is_end = _ends(points, first)
        ends, found = _joined(points.filter(is_end), first[is_end], stretch.start)

        latest = points.filter(_lasts(points) & (points.time > stretch.stop - _FORGOTTEN))
        last_end = ends.filter(_lasts(ends) & np.isin(ends.entity.codes, latest.entity.codes))
        return {"points": Rows.concat([last_end, latest]).regroup()}, found


def _lasts(rows: Rows) -> Array:
    return np.roll(run_starts(rows.entity.codes), -1)


def _first_of_each_minute(reports: Rows) -> Rows:
    reports = reports.keep(("entity", "time", *_READ))
    bus, time = reports.entity.codes, reports.time
    first = np.flatnonzero(run_starts(bus, time // _MINUTE))
    after = np.minimum(first + 1, len(time) - 1)
    if not ((after > first) & (time[after] == time[first]) & (bus[after] == bus[first])).any():
        return reports.take(first)
    # Reports of one instant come in any order, so the least is taken.
    group = run_starts(bus, time // _MINUTE).cumsum() - 1
    tied = reports.filter(time == time[first][group])
    keys = [getattr(tied[name], "codes", tied[name]) for name in _READ]
    tied = tied.take(np.lexsort((*keys, tied.time, tied.entity.codes)))
    return tied.filter(run_starts(tied.entity.codes, tied.time))


def _offsets(points: Rows, start: Ints, end: Ints) -> tuple[Array, Array]:
    """Return the metres east and north from some points to others."""
    lon, lat = points["lon"], points["lat"]
    narrowing = np.cos(np.radians(lat[end], dtype=np.float32))
    return (
        (lon[end] - lon[start]) * narrowing * METRES_PER_DEGREE,
        (lat[end] - lat[start]) * METRES_PER_DEGREE,
    )


def _far(points: Rows, start: Ints, end: Ints, metres: float) -> Array:
    east, north = _offsets(points, start, end)
    return np.asarray(east * east + north * north >= metres * metres)


def _ends(points: Rows, first: Array) -> Array:
    """Mark each point that is `_SHORTEST` from the last marked one."""
    index = np.arange(len(points))
    # The point before is near the last marked one, so a long step needs no look further back.
    is_end: Array = first | _far(points, index - 1, index, 2.01 * _SHORTEST)
    waiting = np.append(~is_end, False)
    asked = np.flatnonzero(is_end & waiting[1:]) + 1
    marked = asked - 1
    while len(asked):
        is_end[asked] = far = _far(points, marked, asked, _SHORTEST)
        goes_on = waiting[asked + 1]
        asked, marked = asked[goes_on] + 1, np.where(far, asked, marked)[goes_on]
    return is_end


def _joined(ends: Rows, first: Array, since: int) -> tuple[Rows, Rows]:
    """Return the ends with what the next leg must know of them, and the legs in service."""
    index = np.arange(len(ends))
    before, new = index - 1, ends.time > since
    east, north = _offsets(ends, before, index)
    east, north = (
        np.where(first, ends[name], it) for name, it in (("east", east), ("north", north))
    )
    metres, time = np.sqrt(east * east + north * north), ends.time - ends.time[before]

    has_pattern = ~ends["pattern"].is_missing()
    owner = np.maximum.accumulate(np.where(first, index, 0))
    named = np.maximum.accumulate(np.where(has_pattern | (ends["named"] > 0), index, -1)) >= owner
    turned = east * east[before] + north * north[before] < -0.6 * metres * metres[before]
    begins = first | turned & ~has_pattern
    for name in _SERVICE:
        begins |= ends[name].codes != ends[name].codes[before]
    begun = np.maximum.accumulate(np.where(begins, index, 0))
    journey = np.where(new, ends.time // _MINUTE % 1440, ends["journey"])[begun]
    settled = np.where(new, ~begins, ends["settled"] > 0)

    # A layover is in the leg on which the journey changes, or in the next. Some feeds show a
    # delay of exactly 0 until a journey starts, and no pattern while a bus is off duty.
    waits = (ends["delay"][before] == 0) & (time > 2.5 * _MINUTE)
    in_service = new & settled & settled[before] & ~turned & ~waits & (has_pattern | ~named)
    end = np.flatnonzero(in_service & (time <= _LONGEST) & (metres * SECOND <= _FASTEST * time))
    middle = {
        name: np.rint((ends[name][end] + ends[name][end - 1]) * (PER_DEGREE / 2))
        for name in ("lon", "lat")
    }
    found = ends.keep(("entity", "time", "line")).take(end)
    found = found.assign(
        **middle,
        journey=journey[end],
        bearing=np.rint(np.degrees(np.arctan2(east[end], north[end]))) % 360,
        metres=np.rint(metres[end]),
        seconds=np.maximum(np.rint(time[end] / SECOND), 1),
    )
    known = {"settled": settled * 1.0, "named": named * 1.0, "east": east, "north": north}
    return ends.assign(journey=journey, **known), found
