"""Where buses have reported from, as counts on a grid. Drawn, these are the streets."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from flows.dublin.city.city import City
from liffey.report.packing import numbers, rising
from operators.columns.ordering import key_order, run_starts
from operators.columns.rows import Array, Ints

FINEST = 22
"""The world is 2 ** level Web Mercator cells wide: at this level under 10 m each."""
MOST_CELLS = 200_000
_SIZE, _MOST_PARTS = 1 << FINEST, 500


class Counted(NamedTuple):
    """Some reports, by cell of the finest grid."""

    cells: Ints
    counts: Ints
    tally: dict[str, int]


class Tracks:
    """The grid is the finest on which the reports fill at most `most` cells, in whatever order."""

    def __init__(self, city: City, saved: dict[str, Any] | None = None, most: int = MOST_CELLS):
        self.city, self.most = city, most
        self.level = saved["level"] if saved else FINEST
        self.tally: Counter[str] = Counter(saved["tally"] if saved else {})
        steps, self._counts = (_parsed(saved[key] if saved else "") for key in ("cells", "counts"))
        self._cells = steps.cumsum()
        self._new: list[Counted] = []

    def count(self, reports: pl.DataFrame) -> Counted:
        """Do the work for each row. This changes nothing, so any worker may."""
        lon, lat = reports["lon"].to_numpy(), reports["lat"].to_numpy()
        tally = {"reports": len(reports)}
        if "congestion" in reports:
            flag = reports["congestion"]
            tally["with_flag"] = flag.count()
            if self.city.settings.rules == "paper":  # They see no congestion but by the flag.
                said = np.flatnonzero(flag.to_numpy() == 1)
                unplaced = int(self._unplaced(lon[said], lat[said]).sum())
                tally |= {"flagged": len(said), "flagged_unplaced": unplaced}
        x = (lon / 360 + 0.5) * _SIZE
        y = (0.5 - np.arctanh(np.sin(np.radians(lat.clip(-85, 85)))) / (2 * np.pi)) * _SIZE
        cells = y.astype(np.int64) << FINEST | x.astype(np.int64) & _SIZE - 1
        cells = pl.Series(cells).sort().to_numpy()  # It takes half of NumPy's time.
        first = np.flatnonzero(run_starts(cells))
        return Counted(cells[first], np.diff(first, append=len(cells)), tally)

    def add(self, counted: Counted) -> None:
        self.tally.update(counted.tally)
        self._new.append(counted)
        if sum(len(new.cells) for new in self._new) > self.most or len(self._new) > _MOST_PARTS:
            self._gather()

    def save(self) -> dict[str, Any]:
        self._gather()
        # A report is taken to be at its cell's centre: there are far fewer of those to look up.
        y, x = ((it + 0.5) / (1 << self.level) for it in np.divmod(self._cells, 1 << self.level))
        lat = np.degrees(np.arcsin(np.tanh((0.5 - y) * 2 * np.pi)))
        self.tally["unplaced"] = int(self._counts[self._unplaced((x - 0.5) * 360, lat)].sum())
        return {
            "level": self.level,
            "latitude": round(lat[len(lat) // 2], 2) if len(lat) else None,
            "cells": rising(pl.Series(self._cells)),
            "counts": numbers(pl.Series(self._counts)),
            "tally": {name: count for name, count in sorted(self.tally.items()) if count},
        }

    def _gather(self) -> None:
        if not self._new:
            return
        coarser, new, self._new = FINEST - self.level, self._new, []
        cells = np.concatenate([each.cells for each in new])
        cells = cells >> FINEST + coarser << self.level | (cells & _SIZE - 1) >> coarser
        counts = np.concatenate([self._counts, *(each.counts for each in new)])
        self._add_up(np.append(self._cells, cells), counts)
        while len(self._cells) > self.most:
            y, x = np.divmod(self._cells, 1 << self.level)
            self.level -= 1
            self._add_up(y // 2 << self.level | x // 2, self._counts)

    def _unplaced(self, lon: Array, lat: Array) -> Array:
        unplaced = np.full(len(lon), not self.city.gridded)
        if unplaced.any():
            unplaced[self.city.close_places(lon, lat)[0]] = False
        return unplaced

    def _add_up(self, cells: Ints, counts: Ints) -> None:
        order = key_order(cells)
        first = np.flatnonzero(run_starts(cells[order]))
        self._cells, self._counts = cells[order[first]], np.add.reduceat(counts[order], first)


def _parsed(text: str) -> Ints:
    return np.array(text.split(",") if text else [], np.int64)
