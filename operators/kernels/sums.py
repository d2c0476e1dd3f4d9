"""Sums in fixed point. Unlike floats they are the same in any order, and wherever time is cut."""

import numpy as np

from operators.columns.rows import Array, Ints

_UNIT = 2.0**20
_LARGEST = 2.0**32


def to_fixed(values: Array) -> Ints:
    """Return the values in whole units, with 0 for a missing or infinite one."""
    if np.count_nonzero(usual := np.abs(values) <= _LARGEST) < len(values):
        odd = (~usual).nonzero()[0]
        large, values = values[odd], values.astype(float)
        values[odd] = np.where(np.isfinite(large), np.copysign(_LARGEST, large), 0)
    scaled = values * _UNIT
    return np.asarray(np.rint(scaled, out=scaled), np.int64)


def to_float(fixed: Ints) -> Array:
    return fixed * (1 / _UNIT)


def running_total(values: Array) -> Ints:
    """Return the sum before each row and after the last. Differences survive an overflow."""
    running = np.empty(len(values) + 1, np.int64)
    running[0] = 0
    to_fixed(values).cumsum(out=running[1:])
    return running
