"""Geometries taken apart into points, edges and the insides of polygons.

The distance to a site is the least distance to any of its parts. Parts are ordered by site.
"""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import numpy as np

from spatial import sphere
from spatial.sphere import Floats, Indexes, Mask

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from shapely import Geometry, Polygon

POINT, EDGE, INSIDE = range(3)


class Points:
    """Sites of one point each. `low` and `high` bound each part's unit vectors."""

    def __init__(self, lon: Floats, lat: Floats) -> None:
        sphere.require_on_earth(lon, lat)
        self.lon, self.lat = sphere.wrapped(lon), lat.copy()
        self.site = np.arange(len(lon))
        self.kind = np.full(len(lon), POINT)
        self.low = self.high = sphere.unit_vectors(lon, lat)

    def distance(self, part: Indexes, lon: Floats, lat: Floats) -> Floats:
        """Return metres from positions to parts, broadcasting the three."""
        return sphere.distance(lon, lat, self.lon[part], self.lat[part])

    def near(self, part: Indexes, lon: Floats, lat: Floats, metres: Floats) -> Mask:
        """Say whether parts may be so close to some positions, broadcasting as `distance` does."""
        return sphere.within(lon, lat, self.lon[part], self.lat[part], metres)


class Shapes(Points):
    """Any shapely geometries. An edge is the shorter great-circle arc between its ends."""

    def __init__(self, geometries: Iterable[Geometry]) -> None:
        tables = [np.empty((0, 6))]
        insides = []
        for site, geometry in enumerate(geometries):
            for kind, start, end, inside in _take_apart(geometry):
                tables.append(np.column_stack([start, end, np.tile((site, kind), (len(end), 1))]))
                insides += [inside] if inside else []
        lon, lat, end_lon, end_lat, sites, kinds = np.concatenate(tables).T
        super().__init__(lon, lat)
        self.site, self.kind = sites.astype(np.int64), kinds.astype(np.int64)
        self._start, self._end = self.low, sphere.unit_vectors(end_lon, end_lat)
        self._insides = dict(zip(np.flatnonzero(kinds == INSIDE).tolist(), insides, strict=True))
        bulge = 1 - np.linalg.norm(self._start + self._end, axis=1, keepdims=True) / 2
        self.low = np.minimum(self._start, self._end) - np.abs(bulge)
        self.high = np.maximum(self._start, self._end) + np.abs(bulge)
        for part, inside in self._insides.items():
            self.low[part], self.high[part] = inside.low, inside.high

    def distance(self, part: Indexes, lon: Floats, lat: Floats) -> Floats:
        """An inside is 0 metres away or infinitely far: its edges answer for what is outside."""
        metres = super().distance(part, lon, lat)
        part, lon, lat = np.broadcast_arrays(part, lon, lat)
        edge, inside = self.kind[part] == EDGE, self.kind[part] == INSIDE
        metres[edge] = sphere.arc_distance(
            sphere.unit_vectors(lon[edge], lat[edge]),
            self._start[part[edge]],
            self._end[part[edge]],
        )
        if inside.any():
            part, points = part[inside], sphere.unit_vectors(lon[inside], lat[inside])
            order = np.argsort(part)
            held = np.empty(len(part), bool)
            for rows in np.split(order, np.flatnonzero(np.diff(part[order])) + 1):
                held[rows] = self._insides[part[rows[0]]].holds(points[rows])
            metres[inside] = np.where(held, 0, np.inf)
        return metres

    def near(self, part: Indexes, lon: Floats, lat: Floats, metres: Floats) -> Mask:
        # A position cannot tell whether those around it are inside a polygon.
        return np.asarray((self.distance(part, lon, lat) <= metres) | (self.kind[part] == INSIDE))


class _Inside:
    """A polygon as seen from the Earth's centre, where great circles are straight lines."""

    def __init__(self, rings: list[Floats]) -> None:
        import shapely

        shell, *holes = (sphere.unit_vectors(*ring.T) for ring in rings)
        self.low, self.high = shell.min(axis=0), shell.max(axis=0)
        up = self.low + self.high
        if (shell @ up).min() <= 1e-6:
            raise ValueError("A polygon spans half the Earth or more. Split it into smaller ones.")
        up /= np.linalg.norm(up)
        across = np.cross(up, np.eye(3)[np.abs(up).argmin()])
        self._axes = np.column_stack([across, np.cross(up, across), up])
        bulge = 1 - (shell @ up).min()
        self.low, self.high = self.low - bulge, self.high + bulge
        self._flat: Polygon = shapely.Polygon(self._project(shell), [*map(self._project, holes)])
        shapely.prepare(self._flat)
        # GEOS builds a prepared geometry's index on first use, and not safely for threads.
        self._lock = threading.Lock()

    def _project(self, points: Floats) -> Floats:
        turned: Floats = points @ self._axes
        return turned[:, :2] / np.where(turned[:, 2:] > 0, turned[:, 2:], np.nan)

    def holds(self, points: Floats) -> Mask:
        import shapely

        flat = self._project(points)
        with self._lock:
            return np.asarray(shapely.intersects_xy(self._flat, flat[:, 0], flat[:, 1]))


def _take_apart(geometry: Geometry) -> Iterator[tuple[int, Floats, Floats, _Inside | None]]:
    """Yield runs of parts of one kind, as their start and end coordinates."""
    import shapely

    if not isinstance(geometry, shapely.Geometry):
        raise TypeError(f"A site must be a shapely geometry, not {geometry!r}.")
    if shapely.is_empty(geometry):
        return
    corners = shapely.get_coordinates(geometry)
    sphere.require_on_earth(*corners.T)
    if isinstance(geometry, shapely.Point):
        yield POINT, corners, corners, None
    elif isinstance(geometry, shapely.LineString):
        yield EDGE, corners[:-1], corners[1:], None
    elif isinstance(geometry, shapely.Polygon):
        rings = [shapely.get_coordinates(ring) for ring in shapely.get_rings(geometry)]
        yield INSIDE, corners[:1], corners[:1], _Inside(rings)
        yield from ((EDGE, ring[:-1], ring[1:], None) for ring in rings)
    else:
        for member in shapely.get_parts(geometry):
            yield from _take_apart(member)
