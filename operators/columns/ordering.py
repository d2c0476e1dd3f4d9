"""Sorting and searching by (group, time), with both packed into one integer."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

OPEN = 2**62
"""Later than any time: the end of an interval that still holds."""
NEVER = -(2**62)
"""Earlier than any time."""
_FEW_RUNS, _DIGIT, _SECOND = 4, 1 << 16, 1_000_000


def least(values: Ints, default: int = OPEN) -> int:
    """Return the least value, if there is one. This takes a third of the time of `min`."""
    return values.item(values.argmin()) if len(values) else default


def greatest(values: Ints, default: int = NEVER) -> int:
    return values.item(values.argmax()) if len(values) else default


def pack(*parts: tuple[Ints, Ints]) -> list[Ints]:
    """Turn each (groups, times) into keys that order as the pairs do, across all the parts."""
    low, high, groups, ends_open = OPEN, NEVER, 1, False
    for group, time in parts:
        if len(time):
            if (latest := greatest(time)) >= OPEN:
                latest, ends_open = greatest(time[time < OPEN]), True
            low, high = min(low, least(time)), max(high, latest)
            groups = max(groups, greatest(group) + 1)
    # Times count from the earliest, with `OPEN` just after the latest.
    high = max(low, high) + ends_open
    if (width := high - low + 1) * groups > OPEN:
        distinct = np.unique(np.concatenate([time for _, time in parts]))
        return [group * len(distinct) + distinct.searchsorted(time) for group, time in parts]
    keys = []
    for group, time in parts:
        keys.append(key := (np.minimum(time, high) if ends_open else time) - low)
        key += group * width
    return keys


def key_order(keys: Ints) -> Ints:
    """Return the stable order of keys that are not negative."""
    # A few runs that are already sorted are only merged.
    if len(keys) < 512 or np.count_nonzero(keys[1:] < keys[:-1]) < _FEW_RUNS:
        return keys.argsort(kind="stable")
    bits, highest = len(keys).bit_length(), greatest(keys)
    if highest < _DIGIT**2:
        return _radix_order([keys] if highest < _DIGIT else [keys, keys >> 16])
    if highest.bit_length() + bits > 63:
        return keys.argsort(kind="stable")
    # Sorting values is vectorised in NumPy, and several times as fast as sorting indexes.
    tagged = keys << bits
    tagged |= np.arange(len(keys))
    tagged.sort()
    tagged &= (1 << bits) - 1
    return tagged


def _radix_order(digits: Sequence[Ints]) -> Ints:
    """Order by the lowest 16 bits of each, the last first. NumPy sorts those in linear time."""
    order = digits[0].astype(np.uint16).argsort(kind="stable")
    for digit in digits[1:]:
        order = order.take(digit.astype(np.uint16).take(order).argsort(kind="stable"))
    return order


def time_order(groups: Ints, times: Ints) -> Ints:
    """Return the stable order by (group, time)."""
    if not np.count_nonzero(times[1:] < times[:-1]):
        return key_order(groups)
    if len(times) >= 512 and greatest(times) < OPEN and greatest(groups) < _DIGIT:
        # Most feeds give whole seconds.
        since = times - least(times)
        seconds = since // _SECOND
        if greatest(seconds) < _DIGIT and (seconds * _SECOND == since).all():
            return _radix_order([seconds, groups])
    return key_order(pack((groups, times))[0])


def run_starts(*columns: NDArray[np.generic]) -> NDArray[np.bool_]:
    """Mark the rows that differ from the row before in any column."""
    starts = np.empty(len(columns[0]), bool)
    starts[:1] = True
    np.not_equal(columns[0][1:], columns[0][:-1], out=starts[1:])
    for column in columns[1:]:
        starts[1:] |= column[1:] != column[:-1]
    return starts


def run_ends(starts: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """Mark the last row of each run, given the first."""
    return np.concatenate([starts[1:], starts[:1]])


def ranges(first: Ints, last: Ints) -> tuple[Ints, Ints]:
    """Return (i, j) for every j from first[i] up to, but not including, last[i]."""
    counts = last - first
    row = np.arange(len(counts)).repeat(counts)
    return row, np.arange(len(row)) + (last - counts.cumsum())[row]
