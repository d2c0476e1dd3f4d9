"""`close`: which fixed sites are within a radius of each position."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from spatial import sphere
from spatial.candidates import Candidates
from spatial.parts import POINT, Points, Shapes
from spatial.sphere import EARTH_RADIUS, METRES_PER_DEGREE, Floats, Indexes

if TYPE_CHECKING:
    from collections.abc import Iterable

    from numpy.typing import ArrayLike
    from shapely import Geometry

# Small enough for the temporary arrays to stay in the processor's cache.
_ROWS_AT_ONCE = 16384


class Sites:
    """Shapely geometries in longitude and latitude, and how many metres away is still close.

    The distance to a line or polygon is to its nearest point, and 0 inside. An edge is the shorter
    great-circle arc between its ends, so a shape may cross the 180th meridian or surround a pole.
    Threads may share one object.

    >>> Sites.at([-6.2592, -6.2676], [53.3473, 53.3456], radius=100).close([-6.267], [53.346])
    (array([0]), array([1]))
    """

    def __init__(self, geometries: Iterable[Geometry], radius: float) -> None:
        self._index(Shapes(geometries), radius)

    @classmethod
    def at(cls, lon: ArrayLike, lat: ArrayLike, radius: float) -> Sites:
        """Return sites of one point each."""
        sites = cls.__new__(cls)
        sites._index(Points(*sphere.positions(lon, lat)), radius)
        return sites

    def _index(self, parts: Points, radius: float) -> None:
        if not 0 <= radius < np.inf:
            raise ValueError(f"The radius must be 0 metres or more, not {radius}.")
        self._parts, self._radius = parts, radius
        self._candidates = Candidates(parts, radius) if len(parts.site) else None
        self._part_is_site = np.array_equal(parts.site, np.arange(len(parts.site)))

        # Around a point, a flat map gets squared distances right to within a share of 3 * `spread`.
        # That decides all but a thin rim, except by a pole or the 180th meridian and for shapes.
        self._narrowing = np.cos(np.radians(parts.lat))
        self._limit = (radius / METRES_PER_DEGREE) ** 2
        reach = self._candidates.reach if self._candidates else 0
        spread = reach / EARTH_RADIUS / self._narrowing
        flat = (spread < 0.05) & (np.abs(parts.lon) + 2 * np.degrees(spread) < 180)
        self._rim = np.where(flat & (parts.kind == POINT), 3 * spread * self._limit, np.inf)

    def __fingerprint__(self) -> object:
        parts = self._parts
        return self._radius, parts.site, parts.kind, parts.lon, parts.lat, parts.low, parts.high

    def close(self, lon: ArrayLike, lat: ArrayLike) -> tuple[Indexes, Indexes]:
        """Return (row, site) for each pair at most the radius apart, ordered by row and then site.

        A row that is no position (NaN, or a latitude past a pole) is close to nothing.
        """
        x, y = sphere.positions(lon, lat)
        if self._candidates is None or not len(x):
            return np.empty(0, np.int64), np.empty(0, np.int64)
        if not (-180 <= x.min() <= x.max() <= 180 and -90 <= y.min() <= y.max() <= 90):
            real = np.flatnonzero(sphere.on_earth(x, y))
            row, site = self.close(sphere.wrapped(x[real]), y[real])
            return real[row], site
        rows, sites = [], []
        for at in range(0, len(x), _ROWS_AT_ONCE):
            some = x[at : at + _ROWS_AT_ONCE], y[at : at + _ROWS_AT_ONCE]
            row, site = self._check(*some, *self._candidates.of(*some))
            rows.append(row + at)
            sites.append(site)
        return np.concatenate(rows), np.concatenate(sites)

    def _check(
        self, lon: Floats, lat: Floats, row: Indexes, part: Indexes
    ) -> tuple[Indexes, Indexes]:
        """Return the (row, site) of the candidates that really are close."""
        parts = self._parts
        east = (lon.take(row) - parts.lon.take(part)) * self._narrowing.take(part)
        north = lat.take(row) - parts.lat.take(part)
        excess = east * east + north * north - self._limit
        close = excess <= 0
        rim = (np.abs(excess) <= self._rim.take(part)).nonzero()[0]
        if len(rim):
            close[rim] = parts.distance(part[rim], lon[row[rim]], lat[row[rim]]) <= self._radius
        kept = close.nonzero()[0]
        row, part = row.take(kept), part.take(kept)
        if self._part_is_site:
            return row, part
        site = parts.site[part]
        first = (np.diff(row, prepend=-1) != 0) | (np.diff(site, prepend=-1) != 0)
        return row[first], site[first]
