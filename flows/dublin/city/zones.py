"""What the world's time zones say about a position."""

from importlib.resources import files

import polars as pl

from spatial.sphere import distance

Position = tuple[float, float]
"""Longitude and latitude."""


def zone_at(position: Position) -> str | None:
    """Return the position's time zone, unless it is on the open sea."""
    from tzfpy import get_tz

    zone = get_tz(*position)
    return zone if zone and not zone.startswith("Etc/") else None


def city_if_swapped(position: Position) -> str | None:
    """Name the city that a remote position would be in, were its two numbers swapped."""
    table = files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8")
    row = r"\t([-+]\d\d)(\d\d)\d*([-+]\d{3})(\d\d)\d*\t\S*/(\S+)"
    cities = pl.Series(table.splitlines()).str.extract_groups(row).struct.unnest().drop_nulls()
    lat, lon = (
        cities[whole].cast(float) + (cities[whole].str.head(1) + cities[minutes]).cast(float) / 60
        for whole, minutes in ("12", "34")
    )
    here, swapped = distance(*position, lon, lat), distance(*position[::-1], lon, lat)
    if abs(position[0]) > 90 or here.min() < 200_000 or swapped.min() > 30_000:
        return None
    return str(cities["5"][int(swapped.argmin())]).replace("_", " ")
