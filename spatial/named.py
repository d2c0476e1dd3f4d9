"""Fixed sites with names, from shapely geometries or GeoJSON, and the R-trees over them."""

import json
import threading
from collections.abc import Iterable, Mapping
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from operators.columns.ordering import run_starts
from operators.columns.rows import Array, Ints, Text
from spatial import sphere
from spatial.sites import Sites

_LONGEST_EDGE = 0.01
"""Degrees. The arc between an edge's ends then stays within 4 cm of GeoJSON's straight line."""


class NamedSites:
    """Finds the names of the sites that each position matches. Several may share a name."""

    def __init__(self, names: Iterable[str], index: "Sites | Areas") -> None:
        self.names, self.index = Text.of(list(names)), index
        self._in_order = bool((np.diff(self.names.codes) >= 0).all())

    def __call__(self, lon: Array, lat: Array) -> tuple[Ints, Text]:
        """Return (row, name) once for each match, ordered by row and then name."""
        row, site = self.index.close(lon, lat)
        if self._in_order and len(self.names.names) == len(self.names):
            return row, Text(site, self.names.names)
        codes = self.names.codes.take(site)
        if not self._in_order:
            codes = codes[np.lexsort((codes, row))]
        once = np.flatnonzero(run_starts(row, codes))
        return row.take(once), Text(codes.take(once), self.names.names)


class Areas:
    """Polygons, as shapely has them: flat in longitude and latitude, with their edges."""

    def __init__(self, geometries: Iterable[Any]) -> None:
        import shapely

        # Copies, since preparing changes a geometry.
        self._polygons = shapely.from_wkb(shapely.to_wkb(np.array(list(geometries), object)))
        sphere.require_on_earth(*shapely.get_coordinates(self._polygons).T)
        shapely.prepare(self._polygons)
        self._tree = shapely.STRtree(self._polygons)
        # GEOS builds a prepared geometry's index on first use, and not safely for threads.
        self._lock = threading.Lock()

    def __fingerprint__(self) -> object:
        return [polygon.wkb for polygon in self._polygons]

    def close(self, lon: Array, lat: Array) -> tuple[Ints, Ints]:
        """Return (row, polygon) for each position in one, ordered by row and then polygon."""
        import shapely

        real = np.flatnonzero(sphere.on_earth(lon, lat))
        x, y = sphere.wrapped(lon[real]), lat[real]
        with self._lock:
            row, site = self._tree.query(shapely.points(x, y))
            held = shapely.intersects_xy(self._polygons[site], x[row], y[row])
        order = np.lexsort((site[held], row[held]))
        return real[row[held][order]], site[held][order]


def near(given: Any, metres: float, label: str) -> NamedSites:
    import shapely

    names, shapes = read_sites(given, label)
    if all(isinstance(shape, shapely.Point) and not shape.is_empty for shape in shapes):
        return NamedSites(names, Sites.at([s.x for s in shapes], [s.y for s in shapes], metres))
    sphere.require_on_earth(*shapely.get_coordinates(shapes).T)
    cut = [shapely.segmentize(shape, _LONGEST_EDGE) for shape in shapes]
    return NamedSites(names, Sites(cut, metres))


def covering(given: Any, label: str) -> NamedSites:
    import shapely

    names, shapes = read_sites(given, label)
    for name, shape in zip(names, shapes, strict=True):
        if shapely.get_dimensions(shape) != 2:
            raise ValueError(f"{name} is a {shape.geom_type}, which has no inside. Use close.")
    return NamedSites(names, Areas(shapes))


def read_sites(given: Any, label: str) -> tuple[list[str], list[Any]]:
    """Return names and shapely geometries. A feature is named by its property `label`, if any."""
    if isinstance(given, str | PathLike):
        given = _geojson(given)
    if hasattr(given, "__geo_interface__") and not hasattr(given, "wkb"):
        given = given.__geo_interface__
    elif hasattr(given, "columns"):
        given = _points(given)
    if isinstance(given, Mapping) and given.get("type") == "FeatureCollection":
        given = given.get("features")
    if isinstance(given, Mapping) and not isinstance(given.get("type"), str):
        named = [(str(name), each) for name, each in given.items()]
    else:
        one = isinstance(given, Mapping) or _is_position(given) or not isinstance(given, Iterable)
        named = [(_name(each, label, n), each) for n, each in enumerate([given] if one else given)]
    if not named:
        raise ValueError("there are no sites in what it was given.")
    return [name for name, _ in named], [_shape(*each) for each in named]


def _geojson(given: str | PathLike[str]) -> Any:
    is_text = isinstance(given, str) and given.lstrip().startswith("{")
    try:
        return json.loads(str(given) if is_text else Path(given).read_bytes())
    except OSError as error:
        raise ValueError(f"{given} cannot be read: {error.strerror}.") from None
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{'the text' if is_text else given} is not GeoJSON: {error}.") from None


def _points(frame: Any) -> list[Any]:
    """Return the rows of a Polars or pandas frame as GeoJSON features."""
    if not {"lon", "lat"} <= {*frame.columns}:
        raise ValueError("a frame of sites needs the columns lon and lat.")
    names = [*map(str, frame.columns)]
    rows = zip(*(frame[name].to_list() for name in frame.columns), strict=True)
    return [
        {"properties": own, "geometry": {"type": "Point", "coordinates": (own["lon"], own["lat"])}}
        for own in (dict(zip(names, row, strict=True)) for row in rows)
    ]


def _is_position(given: Any) -> bool:
    listed = isinstance(given, tuple | list | np.ndarray) and len(given) == 2
    return listed and all(isinstance(number, Real) for number in given)


def _name(feature: Any, label: str, number: int) -> str:
    if not isinstance(feature, Mapping):
        return str(number)
    own = {key.lower(): value for key, value in (feature.get("properties") or {}).items()}
    names = own.get(label.lower()), own.get("name"), own.get("id"), feature.get("id"), number
    return str(next(name for name in names if name not in (None, "")))


def _shape(name: str, given: Any) -> Any:
    import shapely
    from shapely.geometry import shape

    if not name:
        raise ValueError("a site's name cannot be empty.")
    if isinstance(given, shapely.Geometry):
        return given
    if _is_position(given):
        return shapely.Point(given)
    try:
        return shape(given.get("geometry", given))
    except (AttributeError, KeyError, TypeError, ValueError, shapely.errors.ShapelyError):
        raise ValueError(
            f"site {name} is {given!r:.60}, and not a shapely geometry, a GeoJSON geometry or "
            "(longitude, latitude)."
        ) from None
