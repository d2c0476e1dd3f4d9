"""Finding millions of numbers in a sorted list. A hash is several times as quick as a search."""

import numpy as np

from operators.columns.rows import Ints

_SPARE_BITS = 4
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)


class Lookup:
    """`keys` are sorted and distinct."""

    def __init__(self, keys: Ints) -> None:
        self._keys, self._bits = keys, len(keys).bit_length() + _SPARE_BITS
        slots = self._slots(keys)
        self._places = np.zeros(1 << self._bits, np.int32)
        self._places[slots] = places = np.arange(len(keys))
        self._shared = np.zeros(1 << self._bits, bool)
        self._shared[slots[self._places[slots] != places]] = True

    def __call__(self, wanted: Ints) -> Ints:
        """Return each one's place among the keys, or -1."""
        if not len(self._keys):
            return np.full(len(wanted), -1)
        keys, slots = self._keys, self._slots(wanted)
        places = self._places.take(slots).astype(np.int64)
        missed = np.flatnonzero(keys.take(places) != wanted)
        places[missed] = -1
        missed = missed[self._shared[slots[missed]]]
        found = keys.searchsorted(wanted[missed])
        places[missed] = np.where(keys.take(found, mode="clip") == wanted[missed], found, -1)
        return places

    def _slots(self, keys: Ints) -> Ints:
        # One multiplication leaves the cells of a grid in few slots.
        mixed = keys.view(np.uint64) * _GOLDEN
        mixed = (mixed ^ mixed >> np.uint64(32)) * _GOLDEN
        return np.asarray(mixed >> np.uint64(64 - self._bits)).view(np.int64)
