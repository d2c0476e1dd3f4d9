"""Comparisons of whole columns. A missing value fails every one, `!=` too."""

import operator
import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from operators.columns.rows import Text

_ROUNDING, _HUGE = 1e-12, sys.float_info.max
_TEXT_ORDER = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


def compare_numbers(left: Any, sign: str, right: Any) -> NDArray[np.bool_]:
    """Numbers that differ by rounding alone are equal."""
    # Times and counts are whole numbers, which are not rounded.
    low = high = right
    if left.dtype.kind == "f":
        slack = abs(right) * _ROUNDING
        slack = min(slack, _HUGE) if isinstance(slack, float) else np.minimum(slack, _HUGE)
        low = right - slack if sign not in (">", "<=") else low
        high = right + slack if sign not in ("<", ">=") else high
    match sign:
        case "<":
            result = left < low
        case ">=":
            result = left >= low
        case ">":
            result = left > high
        case "<=":
            result = left <= high
        case "==":
            result = (left >= low) & (left <= high)
        case _:
            result = (left < low) | (left > high)
    return np.asarray(result)


def compare_texts(left: Text, sign: str, right: Text | str) -> NDArray[np.bool_]:
    compare = getattr(operator, _TEXT_ORDER[sign])
    if isinstance(right, str):
        by_name: NDArray[np.bool_] = compare(left.names, right) & (left.names != "")
        return by_name[left.codes]
    left, right = Text.unify([left, right])
    result: NDArray[np.bool_] = compare(left.codes, right.codes)
    return result & ~left.is_missing() & ~right.is_missing()
