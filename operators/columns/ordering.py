"""Sorting and searching by (group, time), with both packed into one integer."""

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int64]

OPEN = 2**62
"""Later than any time: the end of an interval that still holds."""
NEVER = -(2**62)
"""Earlier than any time."""
_FEW_ROWS, _FEW_RUNS, _SECOND = 512, 4, 1_000_000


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
    if len(keys) < _FEW_ROWS or descents(keys) < _FEW_RUNS:
        return keys.argsort(kind="stable")
    own, bits = greatest(keys).bit_length(), len(keys).bit_length()
    if own <= 8 or (own <= 16 and own + bits > 32):
        # NumPy sorts these by radix, in one pass for each byte that is used.
        return keys.astype(np.uint16).argsort(kind="stable")
    if own + bits > 64:
        return keys.argsort(kind="stable")
    # Sorting values is vectorised in NumPy, and several times as fast as sorting indexes.
    tagged: NDArray[np.unsignedinteger] = keys.astype(np.uint32 if own + bits <= 32 else np.uint64)
    tagged <<= bits
    tagged |= np.arange(len(keys), dtype=tagged.dtype)
    tagged.sort()
    tagged &= (1 << bits) - 1
    return tagged.astype(np.int64)


def time_order(groups: Ints, times: Ints) -> Ints:
    """Return the stable order by (group, time)."""
    if not (breaks := descents(times)):
        return key_order(groups)
    if len(times) >= _FEW_ROWS:
        if breaks < _FEW_RUNS:
            # So come the rows of several readers.
            order = times.argsort(kind="stable")
            return order.take(key_order(groups.take(order)))
        # Most feeds give whole seconds, which make shorter keys.
        seconds = times // _SECOND
        times = seconds if (seconds * _SECOND == times).all() else times
    return key_order(pack((groups, times))[0])


def descents(values: Ints) -> int:
    """Count the values that are less than the one before."""
    return int(np.count_nonzero(values[1:] < values[:-1]))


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
