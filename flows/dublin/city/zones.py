"""What the time zone database's list of cities says about a position."""

import re
from datetime import UTC, datetime
from functools import cache
from importlib.resources import files
from math import asin, cos, radians, sin, sqrt
from zoneinfo import ZoneInfo

Position = tuple[float, float]
"""Longitude and latitude."""

_ROW = re.compile(r"^\w\w\t([-+]\d\d)(\d\d)\d*([-+]\d{3})(\d\d)\d*\t(\S+)", re.MULTILINE)
_EARTH_KM = 6371.0088


def kilometres(a: Position, b: Position) -> float:
    lon, lat = radians(a[0] - b[0]), radians(a[1] - b[1])
    half = sin(lat / 2) ** 2 + cos(radians(a[1])) * cos(radians(b[1])) * sin(lon / 2) ** 2
    return 2 * _EARTH_KM * asin(min(1, sqrt(half)))


@cache
def _cities() -> dict[str, Position]:
    def degrees(whole: str, minutes: str) -> float:
        return int(whole) + int(whole[0] + minutes) / 60

    rows = _ROW.findall(files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8"))
    return {row[4]: (degrees(*row[2:4]), degrees(*row[:2])) for row in rows}


def _by_distance(position: Position) -> list[tuple[float, str]]:
    return sorted((kilometres(position, city), zone) for zone, city in _cities().items())


def zone_at(position: Position) -> str | None:
    """Return the nearest city's zone, unless it is far or another near one keeps other time."""
    cities = _by_distance(position)
    distance, nearest = cities[0]
    seasons = [datetime(2025, month, 15, tzinfo=UTC) for month in (1, 7)]
    clocks = {
        tuple(season.astimezone(ZoneInfo(zone)).utcoffset() for season in seasons)
        for other, zone in cities
        if other <= 2.5 * distance
    }
    return nearest if distance < 600 and len(clocks) == 1 else None


def city_if_swapped(position: Position) -> str | None:
    """Name the city that a remote position would be in, were its two numbers swapped."""
    if abs(position[0]) > 90 or _by_distance(position)[0][0] < 200:
        return None
    distance, zone = _by_distance(position[::-1])[0]
    return zone.rpartition("/")[2].replace("_", " ") if distance < 30 else None
