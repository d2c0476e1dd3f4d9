"""Sums in fixed point. Unlike floats they are the same in any order, and wherever time is cut."""

import numpy as np

from operators.columns.rows import Array, Ints

_UNIT = 2.0**20
_LARGEST = 2.0**32


def to_fixed(values: Array) -> Ints:
    """Return the values in whole units, with 0 for a missing or infinite one."""
    with np.errstate(over="ignore"):
        scaled = values * _UNIT
    usual = np.abs(scaled) <= _LARGEST * _UNIT
    if not usual.all():
        odd = np.flatnonzero(~usual)
        scaled[odd] = (
            np.nan_to_num(values[odd], posinf=0, neginf=0).clip(-_LARGEST, _LARGEST) * _UNIT
        )
    return np.asarray(np.rint(scaled, out=scaled), np.int64)


def to_float(fixed: Ints) -> Array:
    return fixed / _UNIT


def running_total(values: Array) -> Ints:
    """Return the sum before each row and after the last. Differences survive an overflow."""
    running = np.zeros(len(values) + 1, np.int64)
    np.cumsum(to_fixed(values), out=running[1:])
    return running
