"""A run's legs, set aside on disk by local day, so that only one day is ever in memory."""

import math
import tempfile
import weakref
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from flows.dublin.report.speeds.legs import PER_DEGREE
from flows.dublin.report.speeds.packing import Batch
from operators.columns.rows import Array, Ints
from spatial.sphere import METRES_PER_DEGREE

DAY, QUARTER, QUARTERS = 86_400, 900, 96
CELL, SECTORS = 100, 8
AT_ONCE = 1 << 17
_ROW = 1 << 19
"""More cells than go round the Earth."""


@dataclass(frozen=True)
class Plane:
    """Metres east and north, true near one latitude. A *way* is a cell and a direction in it."""

    latitude: float

    @property
    def _east(self) -> float:
        return METRES_PER_DEGREE * max(math.cos(math.radians(self.latitude)), 0.01)

    def metres(self, lon: Array, lat: Array) -> tuple[Array, Array]:
        return (lon + 181) * self._east, (lat + 91) * METRES_PER_DEGREE

    def degrees(self, x: Array, y: Array) -> tuple[Array, Array]:
        return x / self._east - 181, y / METRES_PER_DEGREE - 91


def ways_at(x: Array, y: Array, bearing: Array | float = 0) -> Ints:
    sector = (np.asarray(bearing) * (SECTORS / 360) + 0.5).astype(np.int64) & SECTORS - 1
    cell = (y * (1 / CELL)).astype(np.int64) * _ROW + (x * (1 / CELL)).astype(np.int64)
    return np.asarray(cell * SECTORS + sector)


def shifted(ways: Ints, east: int, north: int, turn: int = 0) -> Ints:
    turned = ways - ways % SECTORS + (ways + turn) % SECTORS if turn else ways
    return turned + (north * _ROW + east) * SECTORS


def centres(ways: Ints) -> tuple[Array, Array]:
    row, column = np.divmod(ways // SECTORS, _ROW)
    return (column + 0.5) * CELL, (row + 0.5) * CELL


def on_the_clock(seconds: Ints, zone: str) -> Ints:
    """Return times as the zone's clocks show them, in seconds from 1970."""
    if not len(seconds):
        return seconds
    # No clock changes within a quarter-hour.
    quarter = seconds // QUARTER
    known, which = np.arange(quarter.min(), quarter.max() + 1), quarter - quarter.min()
    if len(known) > len(seconds):
        known, which = np.unique(quarter, return_inverse=True)
    times = pl.Series(known * QUARTER * 1000).cast(pl.Datetime("ms", "UTC"))
    shown = times.dt.convert_time_zone(zone).dt.replace_time_zone(None).dt.epoch("s").to_numpy()
    return np.asarray(seconds + (shown - known * QUARTER).take(which))


def slices(legs: dict[str, Array]) -> Iterator[dict[str, Array]]:
    """Yield a day's legs a few at a time, so that what is worked out of them stays small."""
    for start in range(0, len(legs["way"]), AT_ONCE):
        yield {name: column[start : start + AT_ONCE] for name, column in legs.items()}


def tally(column: Array) -> Ints:
    """Count each small number. `np.bincount` would first copy the whole column, to 64 bits."""
    counts = np.zeros(int(column.max(initial=0)) + 1, np.int64)
    for start in range(0, len(column), AT_ONCE):
        counts += np.bincount(column[start : start + AT_ONCE], minlength=len(counts))
    return counts


class Days:
    """A day's legs have `way`, `clock` (seconds from midnight), `x` and `y` for their position.

    Their `line` is a place in `lines`. Add all before reading any.
    """

    def __init__(self, plane: Plane, zone: str) -> None:
        self.plane, self.zone = plane, zone
        self.lines: dict[str, int] = {"": 0}
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 - it goes when this does
        weakref.finalize(self, self._file.close)
        self._types: dict[str, np.dtype] = {}
        self._parts: dict[int, list[tuple[int, int]]] = {}
        """For each day, where each of its parts begins in the file, and how many legs that has."""

    def add(self, batch: Batch, but: frozenset[int] = frozenset()) -> None:
        numbers = [self.lines.setdefault(name, len(self.lines)) for name in batch.lines]
        legs = dict(batch.legs)
        x, y = self.plane.metres(*(legs.pop(name) * (1 / PER_DEGREE) for name in ("lon", "lat")))
        local = on_the_clock(legs["time"], self.zone)
        day = local // DAY
        legs |= {
            "way": ways_at(x, y, legs["bearing"]),
            "x": x.astype(np.int32),
            "y": y.astype(np.int32),
        }
        legs["clock"] = (local - day * DAY).astype(np.int32)
        legs["line"] = np.array(numbers, np.int32).take(legs["line"])
        self._types = {name: column.dtype for name, column in legs.items()}
        days = {int(day[0])} if day.min() == day.max() else set(pl.Series(day).unique())
        for each in days - but:
            chosen = slice(None) if len(days) == 1 else np.flatnonzero(day == each)
            self._parts.setdefault(each, []).append((self._file.tell(), len(day[chosen])))
            self._file.writelines(column[chosen].data for column in legs.values())

    @property
    def known(self) -> frozenset[int]:
        return frozenset(self._parts)

    def read(self, *without: str) -> Iterator[tuple[int, dict[str, Array]]]:
        """Yield each day with its legs, less some columns. The next day overwrites the arrays."""
        sizes = {day: sum(count for _, count in parts) for day, parts in self._parts.items()}
        kept = [name for name in self._types if name not in without]
        room = {name: np.empty(max(sizes.values(), default=0), self._types[name]) for name in kept}
        for day, parts in sorted(self._parts.items()):
            legs, filled = {name: column[: sizes[day]] for name, column in room.items()}, 0
            for start, count in parts:
                for name, kind in self._types.items():
                    if name in legs:
                        self._file.seek(start)
                        self._file.readinto(legs[name][filled : filled + count].data)
                    start += count * kind.itemsize
                filled += count
            yield day, legs
            legs.clear()  # The caller would hold the last day's through its next pass.
