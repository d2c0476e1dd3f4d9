"""A static GTFS feed as columns: its lines, trips, stops and shapes, and when trips are due.

Times of day are seconds from a service day's `origin`, and run on past midnight.
"""

import re
from collections import defaultdict
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from liffey.errors import UserError
from liffey.formats.feeds.gtfs import file_names, read_columns, read_large
from liffey.formats.feeds.stop_times import (
    HALF_A_DAY,
    Calls,
    Index,
    day_seconds,
    in_sequence,
    positions,
    read_calls,
    sequences,
)
from operators.columns.rows import Array, Ints

_CLOCK = re.compile(r"(\d{1,3}):([0-5]\d):([0-5]\d)")
_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_OFF_ROAD = (1, 2, 4, 6, 7, 12, *range(100, 200), *range(300, 700), *range(1000, 1500))
"""The route types, basic and extended, of trains, metros, boats, lifts and aircraft."""


def clock_seconds(text: str | bytes) -> int | None:
    """Read a time of the service day: 25:10:00 is 90,600."""
    match = _CLOCK.fullmatch(text) if isinstance(text, str) else None
    return int(match[1]) * 3600 + int(match[2]) * 60 + int(match[3]) if match else None


@lru_cache(maxsize=16)
def service_day(text: str | bytes) -> date | None:
    try:
        return datetime.strptime(str(text), "%Y%m%d").date()
    except ValueError:
        return None


@dataclass(frozen=True)
class Starts:
    """When the runs of a trip that repeats by frequency leave its first stop."""

    times: Array
    exact: Array
    """Whether each is a time to keep, and not only the mark of a headway."""

    def keeps_time(self, start: int) -> bool:
        return bool(self.exact[max(int(self.times.searchsorted(start, "right")) - 1, 0)])


class Planned(NamedTuple):
    """One call of a run, with its times in seconds since 1970."""

    sequence: int
    arrival: float
    departure: float


class Timetable:
    """Each of the feed's files is read when it is first needed."""

    def __init__(self, path: Path) -> None:
        self.path, self._recent_services = path, lru_cache(16)(self._services_on)
        optional = ("route_short_name", "route_long_name", "agency_id", "route_type")
        name = pl.coalesce("route_short_name", "route_long_name", "route_id")
        # Two agencies' lines of one number are two lines.
        shared = pl.col("agency_id").n_unique().over(name) > 1
        kind = pl.col("route_type").cast(pl.Int32, strict=False)
        self.routes = (
            self._table("routes.txt", ("route_id",), *optional)
            .unique("route_id", keep="last", maintain_order=True)
            .select(
                "route_id",
                line=pl.when(shared).then(pl.format("{} ({})", name, "agency_id")).otherwise(name),
                agency="agency_id",
                off_road=kind.is_in(_OFF_ROAD).fill_null(False),
            )
        )
        self._lines = {route: (line, agency) for route, line, agency, _ in self.routes.iter_rows()}

    def line(self, route: str | None, trip: str | None) -> tuple[str | None, str | None]:
        """Return the line's public name and its operator. An unknown route keeps its id."""
        if not route and (number := self.number(trip)) is not None:
            route = self.trips["route_id"][number]
        return self._lines.get(route, (route, None))

    @cached_property
    def trips(self) -> pl.DataFrame:
        """trips.txt with each trip's `line` and `off_road`. A trip's row is its number."""
        optional = ("service_id", "direction_id", "trip_headsign", "shape_id")
        trips = self._table("trips.txt", ("trip_id", "route_id"), *optional)
        trips = trips.filter(pl.col("trip_id").is_first_distinct())
        trips = trips.join(self.routes, "route_id", how="left", maintain_order="left")
        line, off_road = pl.coalesce("line", "route_id"), pl.col("off_road").fill_null(False)
        return trips.with_columns(line=line, off_road=off_road).rechunk()

    def numbers(self, ids: list[str] | pl.Series) -> Ints:
        """Return each trip's number, or -1."""
        return self._trip_ids.places(pl.Series(ids, dtype=pl.String))

    def number(self, trip: str | bytes | None) -> int | None:
        return self._numbers.get(trip)

    @property
    def stops(self) -> pl.DataFrame:
        """stop_id, stop_name, lon and lat. The position is NaN where the feed gives none."""
        return self._stop_times[0]

    @cached_property
    def calls(self) -> Calls:
        """A call with no time gets one by its distance between its neighbours that have one."""
        return self._stop_times[1]

    @cached_property
    def _stop_times(self) -> tuple[pl.DataFrame, Calls]:
        stops = self._optional("stops.txt", ("stop_id",), "stop_name", "stop_lon", "stop_lat")
        stops = stops.unique("stop_id", keep="first", maintain_order=True)
        return read_calls(self.path, stops, self._trip_ids)

    @cached_property
    def shape_of(self) -> Array:
        """The number of each trip's shape, or -1."""
        return self._shape_ids.places(self.trips["shape_id"])

    def shape(self, number: int) -> Array:
        """Return the lon and lat of each point of a shape. There may be none."""
        points, first = self._shapes
        return points[first[number] : first[number + 1]] if number >= 0 else points[:0]

    @cached_property
    def starts(self) -> dict[int, Starts]:
        """The trips that repeat by frequency, by number."""
        needed = ("trip_id", "start_time", "end_time", "headway_secs")
        periods = self._optional("frequencies.txt", needed, "exact_times").select(
            "trip_id",
            start=day_seconds("start_time").cast(pl.Int32),
            end=day_seconds("end_time").cast(pl.Int32),
            headway=pl.col("headway_secs").cast(pl.Int32, strict=False),
            exact=pl.col("exact_times").eq_missing("1"),
        )
        periods = periods.drop_nulls().filter(
            pl.col("headway") > 0, pl.col("end") > pl.col("start")
        )
        runs = periods.select("trip_id", "exact", time=pl.int_ranges("start", "end", "headway"))
        trips = runs.explode("time").sort("time").group_by("trip_id").agg("time", "exact")
        return {
            int(number): Starts(np.array(times, float), np.array(exact))
            for number, (_, times, exact) in zip(
                self.numbers(trips["trip_id"].to_list()), trips.iter_rows(), strict=True
            )
            if number >= 0
        }

    def services(self, day: date) -> frozenset[str] | None:
        """Return the services that run on a day, or None if the feed has no calendar."""
        return self._recent_services(day)

    def _services_on(self, day: date) -> frozenset[str] | None:
        weeks, dates = self._calendar
        if weeks.is_empty() and dates.is_empty():
            return None
        text = pl.lit(f"{day:%Y%m%d}")
        usual = weeks.filter(
            pl.col(_WEEKDAYS[day.weekday()]) == "1", text.is_between("start_date", "end_date")
        )
        changes = dates.filter(pl.col("date") == text)
        added, removed = (set(changes.filter(exception_type=n)["service_id"]) for n in "12")
        return frozenset(set(usual["service_id"]) - removed | added)

    def trip_leaving(
        self, route: str, direction: int | None, day: date | None, start: int
    ) -> str | None:
        """Return the id of the one trip that fits, which is how a realtime feed may name it."""
        services = self.services(day) if day else None
        found = [
            trip
            for trip, way, service in self._by_start.get((route, start), ())
            if (direction is None or way in (None, str(direction)))
            and (services is None or service in services)
        ]
        return found[0] if len(found) == 1 else None

    def planned(
        self, trip: int, day: date | None, start: int | None, now: float, copied: bool = False
    ) -> dict[int | str, Planned]:
        """Return a run's calls by sequence and by stop id. One that only keeps a headway has none.

        `day` and `start` are what a realtime feed says of the run that is on the road at `now`.
        """
        calls, span = self.calls, self.calls.of(trip)
        if span.start == span.stop or not 1e8 < now < 1e10:
            return {}
        first, shift = float(calls.departure[span.start]), 0.0
        if copied or trip in self.starts:
            if start is None or not (copied or self.starts[trip].keeps_time(start)):
                return {}
            shift = start - first
        elif day and start is not None:
            # Some feeds date a trip after midnight by the calendar, and not by its service day.
            shift = round((start - first) / 86400) * 86400
        today = datetime.fromtimestamp(now, self.zone).date()
        days = [day] if day else [today + timedelta(days) for days in (-2, -1, 0, 1)]
        middle = (first + float(calls.arrival[span.stop - 1])) / 2
        origin = min((self.origin(d) + shift for d in days), key=lambda t: abs(t + middle - now))
        columns = calls.sequence, calls.stop, calls.arrival, calls.departure
        found: dict[int | str, Planned] = {}
        for sequence, stop, arrival, departure in zip(
            *(column[span][::-1].tolist() for column in columns), strict=True
        ):
            due = Planned(sequence, origin + arrival, origin + departure)
            found[sequence] = found[self._stop_ids[stop]] = due
        return found

    def origin(self, day: date) -> float:
        """GTFS counts from noon less 12 hours, which is not midnight when the clocks change."""
        return datetime.combine(day, time(12), self.zone).timestamp() - HALF_A_DAY

    @cached_property
    def zone(self) -> ZoneInfo:
        names = self._table("agency.txt", ("agency_timezone",), "agency_name").to_series()
        try:
            return ZoneInfo(names[0])
        except (LookupError, ValueError, OSError):
            raise UserError(
                f"{self.path.name}, agency.txt: give agency_timezone, such as Europe/Dublin."
            ) from None

    @cached_property
    def _numbers(self) -> dict[Any, int]:
        return dict(zip(self.trips["trip_id"].to_list(), range(len(self.trips)), strict=True))

    @cached_property
    def _by_start(self) -> dict[tuple[str, int], list[tuple[str, str | None, str]]]:
        calls, found = self.calls, defaultdict(list)
        trips = self.trips.select("route_id", "trip_id", "direction_id", "service_id")
        for number, (route, trip, direction, service) in enumerate(trips.iter_rows()):
            if (first := calls.first[number]) < calls.first[number + 1]:
                for start in {int(calls.arrival[first]), int(calls.departure[first])}:
                    found[route, start].append((trip, direction, service))
        return found

    @cached_property
    def _stop_ids(self) -> list[str]:
        return self.stops["stop_id"].to_list()

    @cached_property
    def _calendar(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        return (
            self._optional("calendar.txt", ("service_id", "start_date", "end_date"), *_WEEKDAYS),
            self._optional("calendar_dates.txt", ("service_id", "date", "exception_type")),
        )

    @cached_property
    def _trip_ids(self) -> Index:
        return Index(self.trips["trip_id"])

    @cached_property
    def _shape_ids(self) -> Index:
        return Index(self.trips["shape_id"].drop_nulls().unique(maintain_order=True))

    @cached_property
    def _shapes(self) -> tuple[Array, Ints]:
        names, position = self._shape_ids, ("shape_pt_lon", "shape_pt_lat")
        if not len(names) or "shapes.txt" not in file_names(self.path):
            return np.empty((0, 2)), np.zeros(len(names) + 1, np.int64)
        needed = ("shape_id", "shape_pt_sequence")
        given, numbers = read_large(self.path, "shapes.txt", needed, numbers=position)
        points = numbers.select(positions(*position)).to_numpy()
        shape = np.where(np.isnan(points[:, 0]), -1, names.of(given["shape_id"]))
        order = in_sequence(shape, sequences(given["shape_pt_sequence"]))
        return points[order], np.append(0, np.bincount(shape[order], minlength=len(names)).cumsum())

    def _table(self, name: str, needed: tuple[str, ...], *optional: str) -> pl.DataFrame:
        return pl.concat(read_columns(self.path, name, needed, optional))

    def _optional(self, name: str, needed: tuple[str, ...], *optional: str) -> pl.DataFrame:
        if name in file_names(self.path):
            return self._table(name, needed, *optional)
        return pl.DataFrame(schema=dict.fromkeys((*needed, *optional), pl.String))


_OPEN: WeakValueDictionary[object, Timetable] = WeakValueDictionary()


def open_timetable(path: Path) -> Timetable:
    """Return the feed, which a job's reader and its rules share, so that it is read once."""
    try:
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        key = tuple((file, file.stat().st_mtime_ns, file.stat().st_size) for file in files)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}. Check gtfs in [buses].") from None
    return _OPEN.get(key) or _OPEN.setdefault(key, Timetable(path))
