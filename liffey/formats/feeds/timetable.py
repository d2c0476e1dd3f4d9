"""What a static GTFS feed adds to a realtime one: line names, and when trips are due at stops."""

import re
from datetime import date, datetime, time, timedelta
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from liffey.errors import UserError
from liffey.formats.feeds.gtfs import read_columns

_CLOCK = r"^(\d{1,3}):([0-5]\d):([0-5]\d)$"

Calls = dict[int | str, tuple[float, float]]
"""Planned arrival and departure, in seconds since 1970, by stop sequence and by stop id."""


def clock_seconds(text: str | bytes) -> int | None:
    """Read a time of the service day, which runs on past midnight: 25:10:00 is 90,600."""
    match = re.match(_CLOCK, text) if isinstance(text, str) else None
    return int(match[1]) * 3600 + int(match[2]) * 60 + int(match[3]) if match else None


@lru_cache(maxsize=16)
def _service_day(text: str | bytes) -> date | None:
    try:
        return datetime.strptime(str(text), "%Y%m%d").date()
    except ValueError:
        return None


def trip_start(trip: Any) -> int | None:
    """Return a trip's start as a number that orders and compares starts, across midnight too."""
    day, seconds = _service_day(trip.start_date), clock_seconds(trip.start_time)
    return None if day is None or seconds is None else day.toordinal() * 86400 + seconds


class Timetable:
    """Each of the feed's files is read when it is first needed."""

    def __init__(self, path: Path) -> None:
        self._path = path
        routes = self._table(
            "routes.txt", ("route_id",), "route_short_name", "route_long_name", "agency_id"
        )
        name = pl.coalesce("route_short_name", "route_long_name", "route_id")
        # Two agencies' lines of one number are two lines.
        shared = pl.col("agency_id").n_unique().over(name) > 1
        label = pl.when(shared).then(pl.format("{} ({})", name, "agency_id")).otherwise(name)
        lines = routes.select("route_id", label.alias("label"), "agency_id")
        self._lines = {route: (line, agency) for route, line, agency in lines.iter_rows()}

    def line(self, route: str | None, trip: str | None) -> tuple[str | None, str | None]:
        """Return the line's public name and its operator. An unknown route keeps its id."""
        route = route or (self._routes.get(trip) if trip else None)
        return self._lines.get(route, (route, None))

    def calls(self, trip: Any, now: float) -> Calls:
        """Return the planned calls of the run of `trip` that is on the road at `now`."""
        rows, spans = self._stop_times
        if trip.trip_id not in spans or not 1e8 < now < 1e10:
            return {}
        calls = rows.slice(*spans[trip.trip_id]).rows()
        first = calls[0][3]
        # A trip that runs by frequency repeats its times from each start.
        start = clock_seconds(trip.start_time)
        start = first if start is None else start
        today = datetime.fromtimestamp(now, self._zone).date()
        given = _service_day(trip.start_date)
        days = [given] if given else [today + timedelta(days) for days in (-2, -1, 0, 1)]
        begun = min((self._origin(day) + start for day in days), key=lambda t: abs(t - now))
        return {
            key: (begun + arrival - first, begun + departure - first)
            for sequence, stop, arrival, departure in reversed(calls)
            for key in (sequence, stop)
        }

    def _origin(self, day: date) -> float:
        """GTFS counts from noon less 12 hours, which is not midnight when the clocks change."""
        return datetime.combine(day, time(12), self._zone).timestamp() - 12 * 3600

    def _table(self, name: str, needed: tuple[str, ...], *optional: str) -> pl.DataFrame:
        return pl.concat(read_columns(self._path, name, needed, optional))

    @cached_property
    def _routes(self) -> dict[str, str]:
        return dict(self._table("trips.txt", ("trip_id", "route_id")).iter_rows())

    @cached_property
    def _zone(self) -> ZoneInfo:
        names = self._table("agency.txt", ("agency_timezone",), "agency_name").to_series()
        try:
            return ZoneInfo(names[0])
        except (LookupError, ValueError, OSError):
            raise UserError(
                f"{self._path.name}, agency.txt: give agency_timezone, such as Europe/Dublin."
            ) from None

    @cached_property
    def _stop_times(self) -> tuple[pl.DataFrame, dict[str, tuple[int, int]]]:
        """Return the timed calls in order, and the offset and length of each trip's."""

        def seconds(*names: str) -> pl.Expr:
            parts = pl.coalesce(names).str.extract_groups(_CLOCK)
            hour, minute, second = (parts.struct.field(i).cast(pl.Int32) for i in "123")
            return (hour * 3600 + minute * 60 + second).alias(names[0])

        optional = ("stop_id", "arrival_time", "departure_time")
        chunks = read_columns(self._path, "stop_times.txt", ("trip_id", "stop_sequence"), optional)
        rows = pl.concat(
            chunk.select(
                pl.col("trip_id").cast(pl.Categorical),
                pl.col("stop_sequence").cast(pl.UInt32, strict=False),
                pl.col("stop_id").cast(pl.Categorical),
                seconds("arrival_time", "departure_time"),
                seconds("departure_time", "arrival_time"),
            ).drop_nulls(["stop_sequence", "arrival_time", "departure_time"])
            for chunk in chunks
        ).sort(pl.col("trip_id").to_physical(), "stop_sequence")
        spans = rows.with_row_index().group_by("trip_id").agg(pl.col("index").min(), pl.len())
        return rows.drop("trip_id"), {trip: (at, size) for trip, at, size in spans.iter_rows()}
