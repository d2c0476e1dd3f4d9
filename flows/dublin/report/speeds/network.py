"""The ways that buses took, which are neighbours, and the pace of each when it is not congested."""

from functools import cached_property
from itertools import product

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import shifted, slices
from flows.dublin.report.speeds.lookup import Lookup
from operators.columns.ordering import ranges
from operators.columns.rows import Array, Ints

HOURS = 24
_QUIET = 1.2
"""An hour is quiet if buses took at most this many times the uncongested time."""
_PRESUMED, _ENOUGH = 1000, 1500
"""Metres: what an hour must have to be half believed, and the quiet hours to be believed at all."""
_AT_ONCE = 4096


class Network:
    """Seconds and metres by way and hour of the day. Add every day before asking anything."""

    def __init__(self) -> None:
        self.ways: Ints = np.empty(0, np.int64)
        self.find = Lookup(self.ways)
        """Gives the place of each way in `ways`."""
        self._totals = np.zeros((0, 2, HOURS), np.float32)

    def add(self, legs: dict[str, Array]) -> None:
        taken = (pl.Series(some["way"]).unique() for some in slices(legs))
        ways = pl.concat([pl.Series(self.ways), *taken]).unique().sort()
        if len(ways) > len(self.ways):
            totals = np.zeros((len(ways), 2, HOURS), np.float32)
            totals[ways.to_numpy().searchsorted(self.ways)] = self._totals
            self.ways, self._totals = ways.to_numpy(), totals
            self.find = Lookup(self.ways)
        for some in slices(legs):
            slot = self.find(some["way"]) * (2 * HOURS) + some["clock"] // 3600
            for offset, name in ((0, "seconds"), (HOURS, "metres")):
                np.add.at(self._totals.reshape(-1), slot + offset, some[name].astype(np.float32))

    @cached_property
    def _links(self) -> tuple[Ints, Ints]:
        """Each way's neighbours, itself too: in a touching cell, and in much the same direction."""
        moves = product((-1, 0, 1), repeat=3)
        table = np.column_stack([self.find(shifted(self.ways, *move)) for move in moves])
        return np.append(0, (table >= 0).sum(axis=1).cumsum()), table[table >= 0]

    def neighbours(self, ways: Ints) -> tuple[Ints, Ints]:
        """Return the place in `ways` of each, repeated, beside each of its neighbours."""
        first, others = self._links
        row, link = ranges(first[ways], first[ways + 1])
        return row, others[link]

    @cached_property
    def pace(self) -> Array:
        """Seconds a metre around each way in its quiet hours. NaN where too few buses passed."""
        (first, others), paces = self._links, [np.empty(0, np.float32)]
        for start in range(0, len(self.ways), _AT_ONCE):
            edges = first[start : start + _AT_ONCE + 1]
            around = np.zeros((len(edges) - 1, 2, HOURS), np.float32)
            count = np.diff(edges)
            for nth in range(count.max()):
                more = np.flatnonzero(count > nth)
                around[more] += self._totals[others[edges[more] + nth]]
            paces.append(_quiet_pace(around[:, 0], around[:, 1]))
        return np.concatenate(paces)


def _quiet_pace(seconds: Array, metres: Array) -> Array:
    """Leave out the slow hours, until the rest agree."""
    total = metres.sum(axis=1)
    pace = seconds.sum(axis=1) / total
    for _ in range(4):
        limit = pace[:, None] * (_QUIET * metres + (_QUIET - 1) * _PRESUMED)
        quiet = (seconds <= limit).astype(np.float32)
        total = np.einsum("ij,ij->i", metres, quiet)
        pace = np.einsum("ij,ij->i", seconds, quiet) / np.maximum(total, 1)
    return np.where(total >= _ENOUGH, pace, np.float32("nan"))
