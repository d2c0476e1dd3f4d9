"""The paths of the trips that buses have named, as flat arrays with a grid over them.

A path is made when its first trip is seen, so a country's timetable costs only what is driven.
Numbers of trips and paths mean nothing outside one process, and are never put in rows or state.
"""

from collections.abc import Iterable
from datetime import date, timedelta
from functools import cached_property
from threading import Lock
from typing import NamedTuple

import numpy as np
import polars as pl

from flows.dublin.timetable.paths import Path, flat, nearest, path_of
from liffey.errors import UserError
from liffey.formats.feeds.timetable import Timetable
from operators.columns.ordering import ranges, run_starts
from operators.columns.rows import Array, Ints, Text

DAY = 86_400
AT_STOP = 25.0
"""Within this many metres of a stop, along the path, a bus is at it."""

_LEAVING = 60.0
_SAME_PASS = 100.0
_MUCH_FURTHER = 60.0
_UNMADE = -2
_APART = 2.0**26
"""More metres than any path has."""


class Candidates(NamedTuple):
    """Where on its path each position may be: one for each time that the path comes by."""

    row: Ints
    along: Array
    distance: Array


class _Columns:
    """Arrays that only grow, so that one thread may read while another adds."""

    def __init__(self, **kinds: type) -> None:
        self._space: dict[str, Array] = {name: np.empty(0, kind) for name, kind in kinds.items()}
        self._views, self.length = dict(self._space), 0

    def __getitem__(self, name: str) -> Array:
        return self._views[name]

    def add(self, **columns: Array | list[float]) -> None:
        end = self.length + len(next(iter(columns.values())))
        for name, values in columns.items():
            if end > len(self._space[name]):
                self._space[name] = np.resize(self._space[name], end + end // 2)
            self._space[name][self.length : end] = values
        self._views = {name: space[:end] for name, space in self._space.items()}
        self.length = end


class Network:
    def __init__(self, timetable: Timetable, off_route: float) -> None:
        self.timetable, self._off_route, self._lock = timetable, off_route, Lock()
        self.paths = _Columns(
            **dict.fromkeys(("lon", "lat", "scale", "cell", "start", "left", "end"), float),
            first_stop=np.int64,
            stops=np.int64,
        )
        """`start` and `end` are the metres to the first and last stop. Past `left`, a bus has."""
        self.stops = _Columns(key=float, along=float, placed=bool)
        self._segments = _Columns(
            **dict.fromkeys(("x", "y", "dx", "dy", "along", "length", "reach"), float)
        )
        self._cells = _Columns(key=np.int64, first=np.int64, last=np.int64)
        self._members = _Columns(segment=np.int32)
        self._by_pattern: dict[tuple[int, bytes], int] = {}
        self._path_of = np.append(np.full(len(timetable.trips), _UNMADE), -1)
        if not len(timetable.calls.stop):
            raise UserError(f"{timetable.path.name} has no trip with times in stop_times.txt.")
        if timetable.stops["lon"].is_nan().all():
            raise UserError(f"{timetable.path.name} has no position for any stop in stops.txt.")
        self._offset = timetable.origin(dates([20_000])[0]) - 20_000 * DAY
        self.repeats = np.isin(np.arange(len(timetable.trips)), list(timetable.starts))
        """Whether each trip repeats by frequency."""

    def __fingerprint__(self) -> float:
        """The timetable is left out, so that a live job can resume with a newer one."""
        return self._off_route

    def find(self, ids: Text) -> tuple[Ints, Ints]:
        """Return each row's trip and path, or -1 where there is none."""
        used = np.flatnonzero(np.bincount(ids.codes, minlength=len(ids.names)))
        trips = np.full(len(ids.names), -1)
        with self._lock:
            trips[used] = self.timetable.numbers(ids.names[used].tolist())
            for trip in trips[self._path_of[trips] == _UNMADE].tolist():
                self._path_of[trip] = self._path(trip)
            paths = self._path_of[trips]
        return trips[ids.codes], paths[ids.codes]

    def candidates(self, path: Ints, lon: Array, lat: Array) -> Candidates:
        """Return the candidates in order of row, and then of the way along."""
        paths, cells, segments = self.paths, self._cells, self._segments
        x, y = flat(lon, lat, np.array([paths[name][path] for name in ("lon", "lat", "scale")]))
        key = _key(path, *(np.floor(v / paths["cell"][path]).astype(np.int64) for v in (x, y)))
        keys = cells["key"]
        cell = keys.searchsorted(key).clip(max=len(keys) - 1)
        first = cells["first"][cell]
        row, member = ranges(first, np.where(keys[cell] == key, cells["last"][cell], first))
        segment = self._members["segment"][member].astype(np.intp)
        share, square = nearest(
            x[row] - segments["x"][segment],
            y[row] - segments["y"][segment],
            segments["dx"][segment],
            segments["dy"][segment],
        )
        # A segment's end counts only if the path turns away there, and then once.
        joined = (row[1:] == row[:-1]) & (segment[1:] == segment[:-1] + 1)
        kept = square <= segments["reach"][segment] ** 2
        kept[:-1] &= ~(joined & (share[:-1] == 1) & kept[1:])
        kept[1:] &= ~(joined & (share[1:] == 0) & (share[:-1] < 1))
        at = np.flatnonzero(kept)
        row, segment, distance = row[at], segment[at], np.sqrt(square[at])
        along = np.rint(segments["along"][segment] + share[at] * segments["length"][segment])

        same = (row[1:] == row[:-1]) & (np.diff(along) < _SAME_PASS)
        kept = np.ones(len(row), bool)
        kept[:-1] &= ~(same & (distance[1:] < distance[:-1]))
        kept[1:] &= ~(same & (distance[1:] >= distance[:-1]))
        best = np.full(len(path), np.inf)
        np.minimum.at(best, row, distance)
        kept &= distance <= best[row] + np.maximum(_MUCH_FURTHER, segments["reach"][segment] / 2)
        return Candidates(row[kept], along[kept], distance[kept])

    def stops_up_to(self, path: Ints, along: Array) -> Ints:
        """Return the index in `stops` that follows the last stop at or before each place."""
        return np.asarray(self.stops["key"].searchsorted(path * _APART + along, "right"))

    def call(self, trip: Ints, path: Ints, stop: Ints) -> Ints:
        """Return the index in the timetable's calls for an index in `stops`."""
        return np.asarray(self.timetable.calls.first[trip] + stop - self.paths["first_stop"][path])

    def span(self, trip: Ints) -> tuple[Array, Array]:
        """Return when each trip leaves its first stop, and reaches its last."""
        calls = self.timetable.calls
        first, last = calls.first[trip], calls.first[trip + 1] - 1
        return calls.departure[first].astype(float), calls.arrival[last].astype(float)

    def due(self, trip: Ints, path: Ints, along: Array) -> tuple[Array, Array]:
        """Return the first and last time of day at which a trip is due at a place on its path.

        They differ at a stop where it is to wait.
        """
        calls, first = self.timetable.calls, self.paths["first_stop"][path]
        after = self.stops_up_to(path, along).clip(first + 1, first + self.paths["stops"][path] - 1)
        call = self.call(trip, path, after)
        low, high = self.stops["along"][after - 1], self.stops["along"][after]
        leaves, arrives = calls.departure[call - 1], calls.arrival[call]
        due = leaves + ((along - low) / (high - low).clip(1)).clip(0, 1) * (arrives - leaves)
        came, goes = calls.arrival[call - 1], calls.departure[call]
        at_last = (along - low <= 2 * AT_STOP) & (came < leaves)
        at_next = (high - along <= 2 * AT_STOP) & (arrives < goes)
        return np.where(at_last, came, due), np.where(at_next, goes, due)

    def top_speed(self, trip: Ints, path: Ints) -> Array:
        """Return the metres a second above which a leg is a fault. Trains are allowed more."""
        leaves, arrives = self.span(trip)
        length = self.paths["end"][path] - self.paths["start"][path]
        return np.asarray(np.maximum(35, 2.5 * length / (arrives - leaves).clip(60)))

    def day_of(self, origin: Array) -> Array:
        """Return the service days, counted from 1970, whose origins are nearest to these times."""
        return np.asarray(np.rint((origin - self._offset) / DAY).clip(-700_000, 2_900_000))

    def origin(self, day: Array) -> Array:
        starts = run_starts(day)
        days, which = np.unique(day[starts], return_inverse=True)
        origins = np.array([self.timetable.origin(each) for each in dates(days.tolist())])
        return np.asarray(origins[which][starts.cumsum() - 1])

    def off_road(self, trip: Ints, line: Text) -> Array:
        """Say which vehicles are trains or boats: by the trip, and else by the line."""
        by_trip, lines = self._off_road
        return np.where(trip >= 0, by_trip[trip], line.find(lines) >= 0)

    @cached_property
    def _off_road(self) -> tuple[Array, Array]:
        routes = self.timetable.routes.unpivot(["route_id", "line"], index="off_road")
        names = routes.group_by("value").agg(pl.col("off_road").all()).filter("off_road")["value"]
        by_trip = np.append(self.timetable.trips["off_road"].to_numpy(), False)
        return by_trip, np.sort(np.array(names.to_list(), np.str_))

    @cached_property
    def lines(self) -> dict[str, Text]:
        """Each trip's `line` and `direction`, and a last, missing one for the trip -1.

        Where the timetable numbers no directions, the headsign or the last stop names them.
        """
        calls, stops = self.timetable.calls, self.timetable.stops
        last = calls.stop[calls.first[1:] - 1]
        to = stops.select(pl.coalesce("stop_name", "stop_id")).to_series().gather(last)
        columns = self.timetable.trips.select(
            "line", direction=pl.coalesce("direction_id", "trip_headsign", to, pl.lit(""))
        )
        return {column.name: _text(column.append(pl.Series([""]))) for column in columns}

    @cached_property
    def positions(self) -> Array:
        """Each stop's lon and lat."""
        return self.timetable.stops.select("lon", "lat").to_numpy()

    def _path(self, trip: int) -> int:
        stops = self.timetable.calls.stop[self.timetable.calls.of(trip)]
        shape = int(self.timetable.shape_of[trip])
        pattern = shape, stops.tobytes()
        if pattern not in self._by_pattern:
            path = path_of(self.positions[stops], self.timetable.shape(shape), self._off_route)
            self._by_pattern[pattern] = -1 if path is None else self._add(path)
        return self._by_pattern[pattern]

    def _add(self, path: Path) -> int:
        number, size = self.paths.length, float(np.median(path.reach))
        starts, ends, reach = path.points[:-1], path.points[1:], path.reach[:, None]
        low = np.floor((np.minimum(starts, ends) - reach) / size).astype(np.int64)
        high = np.floor((np.maximum(starts, ends) + reach) / size).astype(np.int64) + 1
        segment, east = ranges(low[:, 0], high[:, 0])
        column, north = ranges(low[segment, 1], high[segment, 1])
        segment, east = segment[column], east[column]
        (x, y), (dx, dy) = starts.T, (ends - starts).T
        middle = (east + 0.5) * size - x[segment], (north + 0.5) * size - y[segment]
        _, square = nearest(*middle, dx[segment], dy[segment])
        near = square <= (path.reach[segment] + size * 0.71) ** 2
        keys = _key(np.array(number), east[near], north[near])
        order = keys.argsort(kind="stable")
        first = np.flatnonzero(run_starts(keys[order]))
        edges = np.append(first, len(keys)) + self._members.length

        self._members.add(segment=segment[near][order] + self._segments.length)
        along, length = path.along[:-1], np.diff(path.along)
        self._segments.add(x=x, y=y, dx=dx, dy=dy, along=along, length=length, reach=path.reach)
        self._cells.add(key=keys[order][first], first=edges[:-1], last=edges[1:])
        start, second, end = path.stops[[0, 1, -1]]
        self.paths.add(
            lon=path.centre[:1],
            lat=path.centre[1:2],
            scale=path.centre[2:],
            cell=[size],
            start=[start],
            left=[start + min(_LEAVING, max(AT_STOP, (second - start) // 2))],
            end=[end],
            first_stop=[self.stops.length],
            stops=[len(path.stops)],
        )
        self.stops.add(key=number * _APART + path.stops, along=path.stops, placed=path.placed)
        return number


def dates(days: Iterable[float]) -> list[date]:
    return [date(1970, 1, 1) + timedelta(day) for day in days]


def _text(column: pl.Series) -> Text:
    names = np.sort(np.array(column.unique().to_list(), np.str_))
    codes = column.cast(pl.Enum(names.tolist())).to_physical().to_numpy()
    return Text(codes.astype(np.int64), names)


def _key(path: Ints, east: Ints, north: Ints) -> Ints:
    return path << 40 | (east & 0xFFFFF) << 20 | north & 0xFFFFF
