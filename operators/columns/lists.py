"""Work on sorted lists of distinct names. The same lists meet tick after tick, so it is kept."""

from collections.abc import Callable
from functools import lru_cache, wraps
from typing import Any, TypeVar
from weakref import ref
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from operators.columns.ordering import Ints

Array = NDArray[Any]
T = TypeVar("T")
_MOST_NAMES, _MOST_ANSWERS, _MOST_INTERNED = 1 << 14, 256, 64
_interned: dict[tuple[int, int, int], Array] = {}


def remembered(work: Callable[..., T]) -> Callable[..., T]:
    """Keep the answer for some lists while they all exist, and so while their ids are theirs."""
    known: dict[tuple[int, ...], tuple[T, list[ref[Array]]]] = {}

    @wraps(work)
    def recalled(*lists: Array) -> T:
        if found := known.get(key := (*map(id, lists),)):
            return found[0]
        answer = work(*lists)
        if len(known) >= _MOST_ANSWERS:
            known.clear()
        known[key] = answer, [ref(each, lambda _: known.pop(key, None)) for each in lists]
        return answer

    return recalled


@remembered
def places(names: Array, among: Array) -> Ints:
    """Return each name's place in another list, or -1."""
    if len(names) == len(among) and np.array_equal(names, among):
        return np.arange(len(names))
    if len(names) <= len(among):
        return _searched(names, among)
    # Comparing texts is slow, so the shorter list is the one that is looked up.
    found = np.full(len(names) + 1, -1)
    found[_searched(among, names)] = np.arange(len(among))
    return found[:-1]


def _searched(names: Array, among: Array) -> Ints:
    place = among.searchsorted(names)
    return np.where(among.take(place, mode="clip") == names, place, -1)


@remembered
def union(*lists: Array) -> Array:
    merged = np.sort(np.concatenate(lists), kind="stable")
    return np.asarray(merged[np.append(True, merged[1:] != merged[:-1])])


@lru_cache(maxsize=1024)
def listed(*names: str) -> Array:
    """Return the same list each time for a few sorted names, such as a fluent's values."""
    return np.array(names)


def interned(names: Array) -> Array:
    """Return the same list for equal ones, which another process sends tick after tick."""
    if len(names) > _MOST_NAMES:
        return names
    key = names.dtype.itemsize, len(names), crc32(names[:: len(names) // 64 + 1].tobytes())
    known = _interned.get(key)
    if known is None or (known is not names and known.tobytes() != names.tobytes()):
        if len(_interned) >= _MOST_INTERNED:
            _interned.clear()
        known = _interned[key] = names
    return known
