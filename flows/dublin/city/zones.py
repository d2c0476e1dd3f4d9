"""What the world's time zones say about a position."""

import re
from functools import cache
from importlib.resources import files

import numpy as np

from spatial.sphere import distance

Position = tuple[float, float]
"""Longitude and latitude."""


def zone_at(position: Position) -> str | None:
    """Return the position's time zone, unless it is on the open sea."""
    from tzfpy import get_tz

    zone = get_tz(*position)
    return zone if zone and not zone.startswith("Etc/") else None


@cache
def _cities() -> tuple[np.ndarray, np.ndarray, list[str]]:
    """Return lon, lat and name of the cities that zones are named after."""
    table = files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8")
    rows = re.findall(r"\t([-+]\d\d)(\d\d)\d*([-+]\d{3})(\d\d)\d*\t\S*/(\S+)", table)
    lat, lon = (
        np.array([int(r[at]) + int(r[at][0] + r[at + 1]) / 60 for r in rows]) for at in (0, 2)
    )
    return lon, lat, [row[4].replace("_", " ") for row in rows]


def city_if_swapped(position: Position) -> str | None:
    """Name the city that a remote position would be in, were its two numbers swapped."""
    lon, lat, names = _cities()
    here, swapped = distance(*position, lon, lat), distance(*position[::-1], lon, lat)
    if abs(position[0]) > 90 or here.min() < 200_000 or swapped.min() > 30_000:
        return None
    return names[swapped.argmin()]
