"""How fast the buses went that passed a place during a spell, such as an episode."""

from math import ceil
from typing import Any

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import CELL, SECTORS, shifted, ways_at
from flows.dublin.report.speeds.jams import lost_on
from flows.dublin.report.speeds.network import Network
from operators.columns.ordering import ranges
from operators.columns.rows import Array, Ints

TOTALS: dict[str, Any] = {
    "row": pl.Int64,
    **dict.fromkeys(("buses", "metres", "seconds", "lost", "bearing", "unknown"), pl.Int64),
    "lines": pl.List(pl.Int64),
}
_TIMES = 1 << 17
"""More seconds than any day has."""
_SHOWN = ("time", "bus", "line", "bearing", "metres", "seconds")


def passing(
    legs: dict[str, Array], network: Network, points: Array, start: Ints, end: Ints, radius: float
) -> pl.DataFrame:
    """Return a day's legs within a radius of each point in its time, with that point's `row`."""
    origin, reach = int(legs["time"].min()), ceil(radius / CELL)
    (today,) = np.nonzero((start < origin + _TIMES) & (end >= origin))
    cells = ways_at(points.real[today], points.imag[today])
    lowest = np.column_stack([shifted(cells, -reach, up) for up in range(-reach, reach + 1)])
    bounds = (lowest.ravel() + more for more in (0, (2 * reach + 1) * SECTORS))
    strip, way = ranges(*map(network.ways.searchsorted, bounds))
    row = today[strip // (2 * reach + 1)]

    near = np.flatnonzero(pl.Series(legs["way"]).is_in(pl.Series(network.ways[way]).implode()))
    keys = network.find(legs["way"][near]) * _TIMES + legs["time"][near] - origin
    order = keys.argsort()
    edges = (way * _TIMES + (time[row] - origin).clip(0, _TIMES) for time in (start, end + 1))
    which, place = ranges(*(np.asarray(keys[order].searchsorted(edge)) for edge in edges))
    leg, row, way = near[order[place]], row[which], way[which]
    close = np.abs(legs["x"][leg] + 1j * legs["y"][leg] - points[row]) <= radius
    found = {name: legs[name][leg[close]].astype(np.int64) for name in _SHOWN}
    lost = lost_on(found, network.pace[way[close]])
    return pl.DataFrame({**found, "row": row[close], "lost": lost}, nan_to_null=True)


def worst_direction(legs: pl.DataFrame) -> pl.DataFrame:
    """Return the `TOTALS` of each row's legs in the direction that lost most."""
    width = 360 // SECTORS
    legs = legs.with_columns(heading=(pl.col("bearing") + width // 2) // width % SECTORS * width)
    ranked = legs.group_by("row", "heading").agg(pl.col("lost", "seconds").sum())
    ranked = ranked.sort("lost", "seconds", "heading").unique("row", keep="last")
    legs = legs.join(ranked.select("row", worst="heading"), on="row")
    aside = (pl.col("bearing") - pl.col("worst") + 540) % 360 - 180
    found = legs.filter(aside.abs() < 1.5 * width).group_by("row")
    return found.agg(
        pl.col("bus").n_unique().alias("buses"),
        pl.col("metres", "seconds", "lost").sum(),
        bearing=pl.col("worst").first(),
        unknown=pl.col("lost").null_count(),
        lines=pl.col("line").unique(),
    ).cast(pl.Schema(TOTALS))
