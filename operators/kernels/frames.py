"""Runs of an entity's recent rows, and what they add up to."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from operators.columns.ordering import greatest, pack, run_starts
from operators.columns.rows import Array, Ints, Rows
from operators.kernels.sums import running_total, to_float

_MANY_ROWS, _SHORT = 4096, 48


@dataclass
class Frames:
    """Each answer is about the rows from `first` up to, but not including, `last`."""

    rows: Rows
    first: Ints
    last: Ints
    tied: bool
    """Whether some entity has two rows at one instant."""

    def total(self, values: Array) -> Array:
        if values.dtype == bool:
            counted = np.zeros(len(values) + 1, np.int32)
            values.cumsum(out=counted[1:])
            return np.asarray(counted[self.last] - counted[self.first], float)
        running = running_total(values)
        return to_float(running[self.last] - running[self.first])

    def highest(self, values: Array) -> Array:
        """Level n has the highest of 2**n rows from each row on. Two of those cover a frame."""
        levels, early, late = self._covers
        table = np.empty((levels + 1, len(values) + 1))
        table[0], table[1, :-1], table[1:, -1] = np.nan, values, np.nan
        for level in range(1, levels):
            below, half = table[level], 1 << level - 1
            np.fmax(below[:-half], below[half:], out=table[level + 1, :-half])
            table[level + 1, -half:] = np.nan
        return np.asarray(np.fmax(table.take(early), table.take(late)))

    @cached_property
    def _covers(self) -> tuple[int, Ints, Ints]:
        count = self.last - self.first
        longest = max(greatest(count), 1)
        bits = np.frexp(np.arange(longest + 1))[1].astype(np.int64)
        level = bits * (len(self.rows) + 1)
        late = level - (1 << bits >> 1)
        return longest.bit_length(), level[count] + self.first, late[count] + self.last

    @cached_property
    def instants(self) -> tuple[Ints, Ints]:
        """Where each row's instant begins and ends."""
        if not self.tied:
            edges = np.arange(len(self.rows) + 1)
            return edges[:-1], edges[1:]
        starts = run_starts(self.rows.entity.codes, self.rows.time)
        edges, instant = np.append(np.flatnonzero(starts), len(starts)), np.cumsum(starts)
        return edges.take(instant - 1), edges.take(instant)


def frames_at(rows: Rows, entity: Ints, time: Ints, spans: Sequence[int]) -> list[Frames]:
    """Return, for each span, the sorted rows of each entity in that span up to its time."""
    keys, until, *earliest = pack(
        (rows.entity.codes, rows.time), (entity, time), *[(entity, time - span) for span in spans]
    )
    last, tied = keys.searchsorted(until, "right"), _has_ties(keys)
    return [Frames(rows, keys.searchsorted(since, "right"), last, tied) for since in earliest]


def frames_of(rows: Rows, own: Ints, spans: Sequence[int]) -> list[Frames]:
    """`frames_at`, for the entities and times of some of the rows themselves."""
    entity, time = rows.entity.codes, rows.time
    keys, *earliest = pack((entity, time), *[(entity, time - span) for span in spans])
    tied = _has_ties(keys)
    last = keys.searchsorted(keys[own], "right") if tied else own + 1
    return [Frames(rows, _firsts(keys, since, own), last, tied) for since in earliest]


def _has_ties(keys: Ints) -> bool:
    return bool(np.count_nonzero(keys[1:] == keys[:-1]))


def _firsts(keys: Ints, since: Ints, own: Ints) -> Ints:
    """Where frames are short, looking back row by row is several times as fast as a search."""
    if len(own) < max(_MANY_ROWS, len(keys) // 3) or (keys[:-_SHORT] > since[_SHORT:]).any():
        return keys.searchsorted(since[own], "right")
    count, back = np.zeros(len(keys), np.uint8), 1
    while (inside := keys[:-back] > since[back:]).any():
        count[back:] += inside.view(np.uint8)
        back += 1
    return np.asarray(own - count[own])
