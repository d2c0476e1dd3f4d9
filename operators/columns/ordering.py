"""Sorting and searching by (group, time), with both packed into one integer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

OPEN = 2**62
"""Later than any time: the end of an interval that still holds."""
NEVER = -(2**62)
"""Earlier than any time."""
_FEW_RUNS = 4


def pack(*parts: tuple[Ints, Ints]) -> list[Ints]:
    """Turn each (groups, times) into keys that order as the pairs do, across all the parts."""
    times = _small([time for _, time in parts])
    width = max((int(time.max()) for time in times if len(time)), default=0) + 1
    if width * (max((int(group.max()) for group, _ in parts if len(group)), default=0) + 1) > OPEN:
        distinct = np.unique(np.concatenate(times))
        times, width = [distinct.searchsorted(time) for time in times], len(distinct)
    return [group * width + time for (group, _), time in zip(parts, times, strict=True)]


def _small(times: Sequence[Ints]) -> list[Ints]:
    """Count times from the earliest, and bring `OPEN` down to just after the latest."""
    low = min((int(time.min()) for time in times if len(time)), default=0)
    if all(time.max() < OPEN for time in times if len(time)):
        return [time - low for time in times]
    high = max(int(time.max(where=time < OPEN, initial=low)) for time in times)
    return [np.minimum(time, high + 1) - low for time in times]


def key_order(keys: Ints) -> Ints:
    """Return the stable order of keys that are not negative."""
    # A few runs that are already sorted are only merged.
    if len(keys) < 512 or np.count_nonzero(keys[1:] < keys[:-1]) < _FEW_RUNS:
        return keys.argsort(kind="stable")
    bits = len(keys).bit_length()
    if (width := int(keys.max()).bit_length() + bits) > 63:
        return keys.argsort(kind="stable")
    # Sorting values is vectorised in NumPy, and several times as fast as sorting indexes.
    tagged: NDArray[np.integer] = keys.astype(np.uint32 if width <= 32 else np.int64)
    tagged <<= bits
    tagged |= np.arange(len(keys), dtype=tagged.dtype)
    tagged.sort()
    tagged &= (1 << bits) - 1
    return tagged.astype(np.int64, copy=False)


def time_order(groups: Ints, times: Ints) -> Ints:
    """Return the stable order by (group, time)."""
    if (times[1:] >= times[:-1]).all():
        return key_order(groups)
    return key_order(pack((groups, times))[0])


def run_starts(*columns: NDArray[np.generic]) -> NDArray[np.bool_]:
    """Mark the rows that differ from the row before in any column."""
    starts = np.ones(len(columns[0]), bool)
    np.not_equal(columns[0][1:], columns[0][:-1], out=starts[1:])
    for column in columns[1:]:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def ranges(first: Ints, last: Ints) -> tuple[Ints, Ints]:
    """Return (i, j) for every j from first[i] up to, but not including, last[i]."""
    counts = last - first
    row = np.repeat(np.arange(len(counts)), counts)
    return row, np.arange(len(row)) + (last - np.cumsum(counts))[row]
