"""Geometry on the sphere that stands for the Earth."""

from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
Indexes: TypeAlias = NDArray[np.int64]
Mask: TypeAlias = NDArray[np.bool_]

EARTH_RADIUS = 6_371_008.8
METRES_PER_DEGREE = EARTH_RADIUS * np.pi / 180


def distance(lon1: ArrayLike, lat1: ArrayLike, lon2: ArrayLike, lat2: ArrayLike) -> Floats:
    """Return great-circle metres between positions, broadcasting as NumPy does."""
    haversine = _haversine(*(np.asarray(v, np.float64) for v in (lon1, lat1, lon2, lat2)))
    metres: Floats = 2 * EARTH_RADIUS * np.arcsin(np.sqrt(haversine.clip(0, 1)))
    return metres


def within(lon1: Floats, lat1: Floats, lon2: Floats, lat2: Floats, metres: Floats) -> Mask:
    """Say whether the `distance` may be at most so many metres. This is quicker to work out."""
    angle = metres / (2 * EARTH_RADIUS)
    return _haversine(lon1, lat1, lon2, lat2) <= np.where(angle < 1.5, np.sin(angle) ** 2, 2)


def _haversine(x1: Floats, y1: Floats, x2: Floats, y2: Floats) -> Floats:
    half = np.pi / 360
    narrowing = np.cos(np.radians(y1)) * np.cos(np.radians(y2))
    return np.asarray(np.sin((y2 - y1) * half) ** 2 + narrowing * np.sin((x2 - x1) * half) ** 2)


def unit_vectors(lon: Floats, lat: Floats) -> Floats:
    """Return positions in space, along a new last axis, where no pole or meridian is special."""
    x, y = np.radians(lon), np.radians(lat)
    axes = np.broadcast_arrays(np.cos(y) * np.cos(x), np.cos(y) * np.sin(x), np.sin(y))
    return np.stack(axes, axis=-1)


def arc_distance(point: Floats, start: Floats, end: Floats) -> Floats:
    """Return metres from unit vectors to the nearest point of the shorter arc `start` to `end`."""
    chord = np.minimum(*(np.linalg.norm(point - tip, axis=-1) for tip in (start, end)))
    # Crossing with the difference keeps the precision that `start x end` loses on a short arc.
    normal = np.cross(start, end - start)
    normal /= np.maximum(np.linalg.norm(normal, axis=-1, keepdims=True), 1e-300)
    beside = (np.vecdot(point - start, np.cross(normal, start)) > 0) & (
        np.vecdot(point - end, np.cross(normal, end)) < 0
    )
    sine = np.where(beside, np.abs(np.vecdot(point - start, normal)), chord / 2)
    metres: Floats = np.where(beside, 1, 2) * EARTH_RADIUS * np.arcsin(np.minimum(sine, 1))
    return metres


def positions(lon: ArrayLike, lat: ArrayLike) -> tuple[Floats, Floats]:
    """Return two columns of one length."""
    x, y = np.asarray(lon, np.float64), np.asarray(lat, np.float64)
    if x.ndim != 1 or x.shape != y.shape:
        raise ValueError(f"lon and lat must be columns of one length, not {x.shape} and {y.shape}.")
    return x, y


def wrapped(lon: Floats) -> Floats:
    """Return longitudes from -180 to 180, leaving those that already are untouched."""
    return np.where(np.abs(lon) <= 180, lon, (lon + 180) % 360 - 180)


def on_earth(lon: Floats, lat: Floats) -> Mask:
    """Return which rows are positions at all."""
    return np.isfinite(lon) & (np.abs(lat) <= 90)


def require_on_earth(lon: Floats, lat: Floats) -> None:
    """Refuse the first row that is no position."""
    for row in np.flatnonzero(~on_earth(lon, lat))[:1]:
        raise ValueError(f"({lon[row]}, {lat[row]}) is not a longitude and latitude in degrees.")
