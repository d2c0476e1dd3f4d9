"""Turning a national grid's coordinates into degrees."""

from functools import cache
from typing import Any

import numpy as np

from liffey.errors import UserError

HINT = 'these look like metres of a national grid: set crs, as in crs = "EPSG:2157"'


@cache
def transformer(crs: str) -> Any:
    import pyproj

    try:
        return pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError:
        raise UserError(f'crs "{crs[:80]}" is not known. Use a code like "EPSG:2157".') from None


def to_degrees(x: Any, y: Any, crs: str) -> Any:
    """Return a column of lon and one of lat. A position that the grid lacks is infinite."""
    # Lists, since pyproj takes an array of one number for a scalar.
    return np.array(transformer(crs).transform(x.tolist(), y.tolist()), np.float64)


def in_degrees(shapes: Any, swapped: bool, crs: str | None) -> Any:
    """Return shapely geometries in degrees, with lon first."""
    import shapely

    def moved(points: Any) -> Any:
        points = points[:, ::-1] if swapped else points
        return to_degrees(points[:, 0], points[:, 1], crs).T if crs else points

    return shapely.transform(shapes, moved)
