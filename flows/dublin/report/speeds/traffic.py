"""One day's legs against the uncongested pace: which were in a jam, and which passed a place."""

from math import ceil
from typing import NamedTuple

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import CELL, SECTORS, shifted, ways_at
from flows.dublin.report.speeds.network import Network
from operators.columns.ordering import key_order, ranges
from operators.columns.rows import Array, Ints

_SLOWER, _WINDOW = 1.75, 1200
"""In a jam, the legs around a slow one, within so many seconds, take so many times as long."""
_LEAST_LOST = 150
"""Seconds that they lose between them. Two buses at one red light lose less."""
_STOOD, _STAND_PACE = 2.5, 0.5
"""A queue creeps. A leg so many times the usual length is a wait, as for a change of drivers, and
a way where buses always take so many seconds a metre is a stand. Neither shows a jam."""
_TIMES = 1 << 17
_SHOWN = ("clock", "bus", "line", "x", "y", "bearing", "metres", "seconds")


class _Around(NamedTuple):
    """The legs near each of some others: for each, the ranges from `starts` up to the next's."""

    starts: Ints
    first: Ints
    last: Ints

    def total(self, values: Array) -> Array:
        totals = np.zeros(len(values) + 1, np.result_type(values, np.int64))
        values.cumsum(out=totals[1:])
        return np.add.reduceat(totals.take(self.last) - totals.take(self.first), self.starts)


class Traffic:
    """A leg's number is its place in the order by way, and then by time."""

    def __init__(self, legs: dict[str, Array], network: Network) -> None:
        self.legs, self.network, self._origin = legs, network, int(legs["time"].min())
        keys = network.find(legs["way"]) * _TIMES + (legs["time"] - self._origin)
        self._order = key_order(keys)
        self._keys = keys.take(self._order)
        self._way = self._keys // _TIMES
        self._seconds, metres = (legs[name].take(self._order) for name in ("seconds", "metres"))
        self._pace = network.pace.take(self._way)
        # Whole seconds add up to the same in any order. With no known pace, nothing is lost.
        self._lost = np.nan_to_num(self._seconds - np.rint(metres * self._pace)).astype(np.int64)

    def jammed(self) -> pl.DataFrame:
        """Return the legs in and around jams. Those that show the jam are its `core`."""
        usual = np.bincount(self._seconds).cumsum().searchsorted(len(self._keys) / 2)
        moving = (self._seconds < _STOOD * usual) & (self._pace < _STAND_PACE)
        # Where this adds up to 0 or more, legs took `_SLOWER` times as long as they might have.
        excess = moving * (_SLOWER * self._lost - (_SLOWER - 1) * self._seconds)
        is_slow = moving & (excess >= 0)
        slow = np.flatnonzero(is_slow)
        around = self._around(slow)
        slow = slow[around.total(excess) >= 0]
        around = self._around(slow)

        bus = is_slow * self.legs["bus"].take(self._order).astype(np.int64)
        own = bus[slow]
        # The slow legs' squared distances from this bus's number are 0 only if all are its own.
        others = around.total(bus**2) - own * (2 * around.total(bus) - own * around.total(is_slow))
        cores = slow[(others != 0) & (around.total(moving * self._lost) >= _LEAST_LOST)]

        _, first, last = self._around(cores)
        depth = np.bincount(first, minlength=len(bus) + 1) - np.bincount(
            last, minlength=len(bus) + 1
        )
        inside = np.flatnonzero(depth.cumsum())
        return self._frame(inside).with_columns(core=np.isin(inside, cores))

    def _around(self, legs: Ints) -> "_Around":
        row, way = self.network.neighbours(self._way[legs])
        time = (self._keys[legs] % _TIMES + self._origin)[row]
        starts = row.searchsorted(np.arange(len(legs)))
        return _Around(starts, *self._between(way, time - _WINDOW, time + _WINDOW))

    def passing(self, x: Array, y: Array, start: Ints, end: Ints, radius: float) -> pl.DataFrame:
        """Return the legs within a radius of each point in its time, with that point's `row`."""
        (today,) = np.nonzero((start < self._origin + _TIMES) & (end >= self._origin))
        cells, reach = ways_at(x[today], y[today]), ceil(radius / CELL)
        lowest = np.column_stack([shifted(cells, -reach, up) for up in range(-reach, reach + 1)])
        bounds = (lowest.ravel() + more for more in (0, (2 * reach + 1) * SECTORS))
        strip, way = ranges(*map(self.network.ways.searchsorted, bounds))
        row = today[strip // (2 * reach + 1)]
        which, leg = ranges(*self._between(way, start[row], end[row]))
        row = row[which]
        there = (self.legs[name].take(self._order[leg]) for name in ("x", "y"))
        close = (
            np.hypot(*(it - here[row] for it, here in zip(there, (x, y), strict=True))) <= radius
        )
        known = ~np.isnan(self._pace[leg[close]])
        return self._frame(leg[close]).with_columns(row=row[close], known=known)

    def _between(self, way: Ints, start: Ints, end: Ints) -> tuple[Ints, Ints]:
        first, last = (
            way * _TIMES + (it - self._origin).clip(0, _TIMES) for it in (start, end + 1)
        )
        return self._keys.searchsorted(first), self._keys.searchsorted(last)

    def _frame(self, index: Ints) -> pl.DataFrame:
        shown = {name: self.legs[name].take(self._order[index]).astype(np.int64) for name in _SHOWN}
        return pl.DataFrame({**shown, "way": self._way[index], "lost": self._lost[index]})
