"""The R-tree's answers, remembered per cell.

A cell lists, in order, every part that is within the radius of any position in it. Asking the tree
costs as much as looking up hundreds of positions, so it is asked once for a whole tile of cells,
and its answer is shared out among them by distance.
"""

import threading

import numpy as np
from numpy.typing import NDArray

from spatial.parts import Points
from spatial.sphere import EARTH_RADIUS, METRES_PER_DEGREE, Floats, Indexes, unit_vectors

_BITS = 4
_SIDE = 1 << _BITS
_CELLS = _SIDE * _SIDE
_RECENT = 1 << 17
_PAIRS_AT_ONCE = 512

# Past either limit the cache starts afresh: together they come to about 150 MB.
MAX_TILES = 1 << 16
MAX_ENTRIES = 1 << 24


class Candidates:
    """Finds the parts that may be within `radius` of each position. Threads may share it."""

    def __init__(self, parts: Points, radius: float) -> None:
        from rtree import index

        self._parts, self._radius = parts, radius
        self._tree = index.Index(
            (np.arange(len(parts.site)), parts.low, parts.high),
            properties=index.Property(dimension=3, leaf_capacity=16, near_minimum_overlap_factor=8),
        )
        # Cells are square at the sites' middle latitude. Elsewhere they are only less efficient.
        middle = np.sort(np.abs(parts.lat))[len(parts.lat) // 2]
        # Cells much smaller than the edges would only make more tiles to fill.
        edge = float(np.median(np.linalg.norm(parts.high - parts.low, axis=1))) * EARTH_RADIUS
        self._height = min(max(radius / 3, edge / 4, 10) / METRES_PER_DEGREE, 1.0)
        self._width = self._height / max(float(np.cos(np.radians(middle))), 0.1)
        self.reach = radius + float(np.hypot(self._height, self._width)) * METRES_PER_DEGREE
        """No candidate is farther than this many metres from its position."""
        self._lock = threading.Lock()
        self._forget()

    def _forget(self) -> None:
        # Cell c lists _entries[_bounds[c]:_bounds[c + 1]]. Tiles with no part share the first 256.
        self._first_cell: dict[int, int] = {}
        self._bounds = np.zeros(_CELLS + 1, np.int32)
        self._entries = np.empty(0, np.int32)
        self._cells = _CELLS
        # The dict's front, which NumPy can read: one tile per slot.
        self._recent_tile = np.full(_RECENT, -1)
        self._recent_first_cell = np.zeros(_RECENT, np.int64)

    def of(self, lon: Floats, lat: Floats) -> tuple[Indexes, Indexes]:
        """Return (row, part), ordered by row and then part, for positions that are in range."""
        x = ((lon + 180) * (1 / self._width)).astype(np.int64)
        y = ((lat + 90) * (1 / self._height)).astype(np.int64)
        tile = (y >> _BITS << 32) | (x >> _BITS)
        cell = ((y & _SIDE - 1) << _BITS) | (x & _SIDE - 1)
        with self._lock:
            cell += self._locate(tile)
            # What these arrays hold so far never changes, so they can be read without the lock.
            bounds, entries = self._bounds, self._entries
        start, stop = bounds.take(cell), bounds[1:].take(cell)
        ends = (stop - start).cumsum(dtype=np.int64)
        # Counting the rows that have ended is quicker than repeating each.
        row = np.bincount(ends)[:-1].cumsum()
        entry = (stop - ends).take(row)
        entry += np.arange(len(entry))
        return row, entries.take(entry).astype(np.int64)

    def _locate(self, tile: Indexes) -> Indexes:
        """Return each tile's first cell, filling the tiles that are new."""
        if len(self._first_cell) > MAX_TILES or self._bounds[self._cells] > MAX_ENTRIES:
            self._forget()
        slot = (tile + (tile >> 32) * 363) & _RECENT - 1
        first: Indexes = self._recent_first_cell.take(slot)
        missed = (self._recent_tile.take(slot) != tile).nonzero()[0]
        if len(missed):
            tiles, which = np.unique(tile[missed], return_inverse=True)
            if new := [t for t in tiles.tolist() if t not in self._first_cell]:
                self._fill(np.array(new))
            first[missed] = np.array([self._first_cell[t] for t in tiles.tolist()])[which]
            slots, winner = np.unique(slot[missed], return_index=True)
            self._recent_tile[slots] = tile[missed[winner]]
            self._recent_first_cell[slots] = first[missed[winner]]
        return first

    def _fill(self, tiles: Indexes) -> None:
        steps = np.arange(_SIDE) + 0.5
        lon = ((tiles & 0xFFFFFFFF)[:, None] * _SIDE + steps) * self._width - 180
        lat = ((tiles >> 32)[:, None] * _SIDE + steps) * self._height - 90
        widest = np.cos(np.radians(np.maximum(np.abs(lat).min(axis=1) - self._height, 0)))
        # From a cell's centre to its corner, and a millimetre for rounding.
        corner = np.hypot(self._height, self._width * widest) * METRES_PER_DEGREE / 2 + 1e-3
        centre = unit_vectors(lon.mean(axis=1), lat.mean(axis=1))
        around = ((self._radius + _SIDE * corner) / EARTH_RADIUS)[:, None]
        low, high = centre - around, centre + around
        part, count = self._tree.intersection_v(low, high)  # type: ignore[no-untyped-call]
        used = np.flatnonzero(count)
        owner = np.arange(len(used)).repeat(count[used].astype(np.int64))

        found = [np.empty(0, np.int64)]
        for at in range(0, len(part), _PAIRS_AT_ONCE):
            some, owners = part[at : at + _PAIRS_AT_ONCE], owner[at : at + _PAIRS_AT_ONCE]
            t = used[owners]
            centres, reach = (lon[t, None, :], lat[t, :, None]), self._radius + corner[t]
            near = self._parts.near(some[:, None, None], *centres, reach[:, None, None])
            pair, cell = np.divmod(np.flatnonzero(near), _CELLS)
            found.append((owners[pair] * _CELLS + cell) << 32 | some[pair])
        entries = np.sort(np.concatenate(found))

        filled = int(self._bounds[self._cells])
        sizes = np.bincount(entries >> 32, minlength=len(used) * _CELLS)
        self._entries = _extended(self._entries, filled, entries & 0xFFFFFFFF)
        self._bounds = _extended(self._bounds, self._cells + 1, filled + sizes.cumsum())
        first = np.zeros(len(tiles), np.int64)
        first[used] = self._cells + np.arange(len(used)) * _CELLS
        self._cells += len(sizes)
        self._first_cell.update(zip(tiles.tolist(), first.tolist(), strict=True))


def _extended(array: NDArray[np.int32], used: int, more: Indexes) -> NDArray[np.int32]:
    """Write `more` after the first `used` items, moving to a larger array when it does not fit."""
    if used + len(more) > len(array):
        array, old = np.empty(2 * used + len(more), np.int32), array
        array[:used] = old[:used]
    array[used : used + len(more)] = more
    return array
