"""What to call a point or a stretch of road, from the named things near it."""

import re
from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import Plane
from operators.columns.ordering import ranges
from operators.columns.rows import Array

_BESIDE, _NEAR = 150, 1000
_POINTS = ("north", "north-east", "east", "south-east", "south", "south-west", "west", "north-west")


def compass(bearing: float) -> str:
    return _POINTS[round(bearing / 45) % 8]


def in_order(names: Iterable[str]) -> list[str]:
    """Sort lines as a timetable would: 7, 15, 46A, 145."""
    return sorted(names, key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(12), name), name))


class Landmarks:
    """Points are complex metres on the plane."""

    def __init__(self, plane: Plane, tables: Sequence[pl.DataFrame]) -> None:
        named = pl.concat([table.select("name", "lon", "lat") for table in tables]).drop_nulls()
        x, y = plane.metres(named["lon"].to_numpy(), named["lat"].to_numpy())
        order = x.argsort(kind="stable")
        self.plane, self._x, self._points = plane, x[order], (x + 1j * y)[order]
        self._names = named["name"].gather(order).to_list()

    def degrees(self, points: Array) -> list[list[float]]:
        """Return each point's [lon, lat]."""
        found = np.column_stack(self.plane.degrees(points.real, points.imag))
        return list(found.round(5).tolist())

    def beside(self, points: Array, metres: float = _BESIDE) -> list[str | None]:
        """Return for each point the name of the nearest thing, if it is within so many metres."""
        row, mark = ranges(*(self._x.searchsorted(points.real + it) for it in (-metres, metres)))
        distances = np.abs(self._points[mark] - points[row])
        close = np.flatnonzero(distances <= metres)
        close = close[(-distances[close]).argsort(kind="stable")]
        nearest = dict(zip(row[close].tolist(), mark[close].tolist(), strict=True))
        return [self._names[nearest[n]] if n in nearest else None for n in range(len(points))]

    def along(self, path: Array, middle: Array) -> str:
        """Name a stretch by the first and last thing that it passes."""
        names = list(dict.fromkeys(filter(None, self.beside(path))))
        if names:
            return " to ".join(dict.fromkeys([names[0], names[-1]]))
        lon, lat = self.degrees(middle[None])[0]
        position = f"{abs(lat):.4f}° {'NS'[lat < 0]}, {abs(lon):.4f}° {'EW'[lon < 0]}"
        return f"Near {self.beside(middle[None], _NEAR)[0] or position}"
