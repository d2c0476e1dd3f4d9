"""Each line's speed along its route, by hour and direction.

A direction's route is one real journey of ordinary length, so no timetable is needed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import CELL, SECTORS, slices, tally, ways_at
from flows.dublin.report.speeds.lookup import Lookup
from flows.dublin.report.speeds.network import HOURS
from operators.columns.rows import Array, Ints

PARTS, MOST_LINES = 40, 300
_SHORTEST_PART, _FEWEST_LEGS, _ENOUGH_LEGS = 400, 5, 3000
_COARSE = 2.5
"""Legs are put on the route by cells that are so many times as wide as a way's."""
_LINES = 1 << 16


@dataclass(frozen=True)
class Route:
    """`points` are complex metres."""

    line: int
    points: Array

    @cached_property
    def along(self) -> Array:
        return np.append(0, np.abs(np.diff(self.points)).cumsum())

    @cached_property
    def part(self) -> float:
        return max(_SHORTEST_PART, float(self.along[-1] + 1) / PARTS)

    def at(self, metres: Array) -> Array:
        return np.asarray(np.interp(metres, self.along, self.points))


class Profiles:
    """Have it `consider` every day, and then `add` every day."""

    def __init__(self) -> None:
        self._routes: dict[int, list[Route]] = {}
        self._find: Lookup | None = None
        self._seen: dict[int, int] = {}

    def consider(self, legs: dict[str, Array]) -> None:
        """Take a line's routes from the day on which it ran most, or nearly."""
        counts = tally(legs["line"])[:_LINES].tolist()
        better = [n for n, c in enumerate(counts) if n and c > 2 * self._seen.get(n, 0)]
        if not better:
            return
        self._seen |= {line: counts[line] for line in better}
        # A few of a busy line's buses are enough to choose from.
        share = np.zeros(legs["line"].max() + 1)
        share[better] = _ENOUGH_LEGS / np.array(counts)[better] * (1 << 20)
        few = [some["bus"] < share.take(some["line"]) for some in slices(legs)]
        taken = np.flatnonzero(np.concatenate(few))
        for line in set(better) - set(np.unique(legs["line"][taken]).tolist()):
            taken = np.append(taken, np.flatnonzero(legs["line"] == line))
        legs = {name: column.take(taken) for name, column in legs.items()}
        journey = (legs["line"].astype(np.int64) << 20 | legs["bus"]) << 11 | legs["journey"]
        table = pl.DataFrame({"id": journey, **{n: legs[n] for n in ("time", "x", "y", "metres")}})
        first, last = pl.col("time").arg_min(), pl.col("time").arg_max()
        journeys = table.group_by("id").agg(
            *((pl.col(axis).get(last) - pl.col(axis).get(first)) for axis in ("x", "y")),
            pl.col("metres").cast(pl.Int64).sum(),
            pl.col("time").min(),
            legs=pl.len(),
        )
        journeys = journeys.with_columns(line=pl.col("id") // (1 << 31)).filter(
            pl.col("legs") >= _FEWEST_LEGS, pl.col("line").is_in(better)
        )
        chosen = {
            name: line
            for (line,), own in journeys.sort("metres", "time", "x", "y").group_by("line")
            for name in _ordinary(own)
        }
        self._routes |= {line: [] for line in chosen.values()}
        table = table.filter(pl.col("id").is_in(list(chosen))).sort("time")
        points = table.group_by("id").agg("x", "y").rows_by_key("id", unique=True)
        for name, line in chosen.items():
            x, y = np.array(points[name], float)
            self._routes[line].append(Route(line, x + 1j * y))

    def add(self, legs: dict[str, Array]) -> None:
        self._find = self._find or self._prepare()
        for some in slices(legs):
            keys = _keys(some["line"], some["x"], some["y"], some["bearing"])
            part = self._parts[self._find(keys)]
            slot = np.where(part < 0, 0, 1 + part * HOURS + some["clock"] // 3600)
            for total, name in zip(self._totals, ("metres", "seconds"), strict=True):
                total += np.bincount(slot, some[name], len(total) + 1)[1:]

    def speeds(self) -> list[tuple[Route, Array]]:
        """Return each route, with m/s by part and hour: NaN where no bus passed."""
        if self._find is None:
            return []
        metres, seconds = self._totals.reshape(2, -1, PARTS, HOURS)
        speeds = metres / np.where(seconds > 0, seconds, np.nan)
        return [
            (route, speed[: int(route.along[-1] // route.part) + 1])
            for route, speed in zip(self._kept, speeds, strict=True)
        ]

    def _prepare(self) -> Lookup:
        """Return what finds a leg's key. `_parts` has the part of each, and then -1 for none."""
        ranked = sorted(
            self._routes.values(), key=lambda it: (-self._seen[it[0].line], it[0].along[-1])
        )
        self._kept = [route for routes in ranked[:MOST_LINES] for route in routes]
        self._totals = np.zeros((2, len(self._kept) * PARTS * HOURS))
        marks = [np.zeros((4, 0))]
        for number, route in enumerate(self._kept):
            metres = np.arange(0, route.along[-1], CELL * _COARSE / 2)
            here, heading = route.at(metres), route.at(metres + CELL) - route.at(metres - CELL)
            part = number * PARTS + metres // route.part
            marks.append(np.array([here, heading, part, np.full(len(part), route.line)]))
        here, heading, part, line = np.concatenate(marks, axis=1)
        bearing, aside = (450 - np.degrees(np.angle(heading))), 1j * np.sign(heading) * CELL
        keys = [
            _keys(line.real.astype(np.int64), it.real, it.imag, bearing + turn * 360 / SECTORS)
            for turn in (0, 1, -1)
            for it in (here, here + aside, here - aside)
        ]
        distinct, first = np.unique(np.concatenate(keys), return_index=True)
        self._parts = np.append(np.tile(part.real.astype(np.int64), 9)[first], -1)
        return Lookup(distinct)


def _keys(line: Array, x: Array, y: Array, bearing: Array) -> Ints:
    return ways_at(x * (1 / _COARSE), y * (1 / _COARSE), bearing) * _LINES + line


def _ordinary(journeys: pl.DataFrame) -> list[int]:
    """Choose, of journeys sorted by length, a long one each way. A loop has only one way."""
    names, metres = journeys["id"].to_numpy(), journeys["metres"].to_numpy()
    course = journeys["x"].to_numpy() + 1j * journeys["y"].to_numpy()
    out = 3 * len(names) // 4
    (back,) = np.nonzero((course * course[out].conjugate()).real < 0)
    if abs(course[out]) < metres[out] / 4 or not len(back):
        return [int(names[out])]
    return [int(names[out]), int(names[back[3 * len(back) // 4]])]
