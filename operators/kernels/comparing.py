"""Comparisons of whole columns. A missing value fails every one, `!=` too."""

import operator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from operators.columns.rows import Text

_ROUNDING = 1e-12
_TEXT_ORDER = {"<": "lt", "<=": "le", ">": "gt", ">=": "ge", "==": "eq", "!=": "ne"}


def compare_numbers(left: Any, sign: str, right: Any) -> NDArray[np.bool_]:
    """Numbers that differ by rounding alone are equal."""
    # Times and counts are whole numbers, which are not rounded.
    slack = abs(right) * _ROUNDING if left.dtype.kind == "f" else 0
    if np.ndim(slack) or slack == np.inf:
        slack = np.minimum(slack, np.finfo(float).max)
    match sign:
        case "<":
            result = left < right - slack
        case ">=":
            result = left >= right - slack
        case ">":
            result = left > right + slack
        case "<=":
            result = left <= right + slack
        case "==":
            result = (left >= right - slack) & (left <= right + slack)
        case _:
            result = (left < right - slack) | (left > right + slack)
    return np.asarray(result)


def compare_texts(left: Text, sign: str, right: Text | str) -> NDArray[np.bool_]:
    compare = getattr(operator, _TEXT_ORDER[sign])
    if isinstance(right, str):
        by_name: NDArray[np.bool_] = compare(left.names, right) & (left.names != "")
        return by_name[left.codes]
    left, right = Text.unify([left, right])
    result: NDArray[np.bool_] = compare(left.codes, right.codes)
    return result & ~left.is_in([""]) & ~right.is_in([""])
