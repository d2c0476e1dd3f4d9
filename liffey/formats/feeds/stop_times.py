"""A GTFS feed's stop_times.txt as columns, quickly enough for a whole country."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from liffey.formats.feeds.gtfs import Coded, read_large
from operators.columns.rows import Array, Ints
from spatial.sphere import distance

HALF_A_DAY = 43_200


@dataclass(frozen=True)
class Calls:
    """Every trip's calls in order. Those of trip number i are `first[i]` up to `first[i + 1]`."""

    first: Ints
    stop: Ints
    """A row of `Timetable.stops`."""
    sequence: Ints
    arrival: Array
    departure: Array

    def of(self, trip: int) -> slice:
        return slice(self.first[trip], self.first[trip + 1])


class Index:
    """Finds names among distinct others. Hashes sort and search far quicker than texts do."""

    def __init__(self, names: pl.Series) -> None:
        hashes = names.hash().to_numpy()
        self._names, self._order = names, hashes.argsort()
        self._hashes = hashes[self._order]

    def __len__(self) -> int:
        return len(self._names)

    def places(self, names: pl.Series) -> Ints:
        """Return each name's place, or -1."""
        if not len(self):
            return np.full(len(names), -1)
        names = names.fill_null("")
        at = self._order.take(self._hashes.searchsorted(names.hash().to_numpy()), mode="clip")
        return np.where((self._names.gather(at) == names).to_numpy(), at, -1)

    def of(self, column: Coded) -> Array:
        return column.mapped(pl.Series(self.places(column.values), dtype=pl.Int32))


def read_calls(path: Path, stops: pl.DataFrame, trip_ids: Index) -> tuple[pl.DataFrame, Calls]:
    """Return the stops, with those that only a call names, and these trips' calls."""
    optional = ("stop_id", "arrival_time", "departure_time")
    given, _ = read_large(path, "stop_times.txt", ("trip_id", "stop_sequence"), optional)
    called = given["stop_id"].values.fill_null("").unique().to_frame()
    stops = stops.join(called, "stop_id", how="full", coalesce=True).sort("stop_id")
    stops = stops.select("stop_id", "stop_name", *positions("stop_lon", "stop_lat")).rechunk()
    arrival, departure = (_times(given.pop(name)) for name in optional[1:])
    columns = {
        "trip": trip_ids.of(given.pop("trip_id")),
        "stop": Index(stops["stop_id"]).of(given.pop("stop_id")),
        "sequence": sequences(given.pop("stop_sequence")),
        "arrival": np.where(np.isnan(arrival), departure, arrival),
        "departure": np.where(np.isnan(departure), arrival, departure),
    }
    del arrival, departure
    order = in_sequence(columns["trip"], columns["sequence"])
    for name in columns:
        columns[name] = columns[name][order]
    for name in "arrival", "departure":
        _past_midnight(columns[name], columns["trip"], columns["arrival"])
    if np.isnan(columns["arrival"]).any():
        columns = _interpolated(columns, stops)
    counts = np.bincount(columns.pop("trip"), minlength=len(trip_ids))
    return stops, Calls(np.append(0, counts.cumsum()), **columns)


def _past_midnight(times: Array, trip: Ints, arrival: Array) -> None:
    """Mend, in place, the 00:10:00 that some feeds write for 24:10:00 in the middle of a trip."""
    early = np.flatnonzero(times < HALF_A_DAY / 2)
    first = arrival[trip.searchsorted(trip[early])]
    times[early[times[early] < first - HALF_A_DAY]] += 2 * HALF_A_DAY


def _interpolated(calls: dict[str, Array], stops: pl.DataFrame) -> dict[str, Array]:
    trip, blank = calls["trip"], np.flatnonzero(np.isnan(calls["arrival"]))
    # Each stretch of blanks lies between the timed calls `before` and `after`.
    opens = np.diff(blank, prepend=-2) > 1
    stretch = opens.cumsum() - 1
    before = (blank[opens] - 1).clip(0)[stretch]
    after = (blank[np.roll(opens, -1)] + 1).clip(max=len(trip) - 1)[stretch]
    lon, lat = stops["lon"].to_numpy(), stops["lat"].to_numpy()

    def leg_to(call: Ints) -> Array:
        a, b = calls["stop"][call - 1], calls["stop"][call]
        return np.asarray(np.nan_to_num(distance(lon[a], lat[a], lon[b], lat[b])).round() + 1)

    legs = leg_to(blank)
    gone = legs.cumsum()
    gone -= (gone - legs)[opens][stretch]
    share = gone / (gone[np.roll(opens, -1)][stretch] + leg_to(after))
    start, end = calls["departure"][before], calls["arrival"][after]
    within = (trip[before] == trip[blank]) & (trip[after] == trip[blank])
    times = np.where(within, (start + share * (end - start)).round(), np.nan)
    calls["arrival"][blank] = calls["departure"][blank] = times
    timed = ~np.isnan(calls["arrival"])
    return calls if timed.all() else {name: column[timed] for name, column in calls.items()}


def day_seconds(name: str) -> pl.Expr:
    """Read H:MM:SS, and the H:MM that a spreadsheet makes of it."""
    parts = pl.col(name).str.split_exact(":", 2).struct
    hour, minute = (parts[i].cast(pl.UInt16, strict=False).cast(pl.Float32) for i in (0, 1))
    return hour * 3600 + minute * 60 + parts[2].fill_null("0").cast(pl.UInt8, strict=False)


def positions(*names: str) -> list[pl.Expr]:
    lon, lat = (pl.col(name).cast(pl.Float64, strict=False) for name in names)
    real = (lon.abs() <= 180) & (lat.abs() <= 90) & ((lon != 0) | (lat != 0))
    return [
        pl.when(real).then(v).otherwise(np.nan).alias(n) for n, v in (("lon", lon), ("lat", lat))
    ]


def _times(column: Coded) -> Array:
    return column.mapped(column.values.to_frame("time").select(day_seconds("time")).to_series())


def sequences(column: Coded) -> Array:
    return column.mapped(column.values.cast(pl.Int32, strict=False).fill_null(-1))


def in_sequence(group: Ints, sequence: Ints) -> Ints:
    """Return the rows in order, less those that have -1 for either.

    The sort is quick where a group's rows stand together in order, as they nearly always do.
    """
    keys = group.astype(np.int64)
    keys <<= 32
    keys |= sequence
    return keys.argsort(kind="stable")[np.count_nonzero(keys < 0) :]
