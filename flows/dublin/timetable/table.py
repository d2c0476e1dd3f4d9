"""stop_visits.csv, in the layout of TIDES, with a few columns of ours after it."""

import numpy as np
import polars as pl

from liffey.formats.feeds.timetable import Timetable
from liffey.results.formats import with_times_as_text
from liffey.results.published import utc
from operators.columns.rows import SECOND, Array

NAME = "stop_visits.csv"
COLUMNS = (
    *("service_date", "trip_id_performed", "trip_stop_sequence", "scheduled_stop_sequence"),
    *("vehicle_id", "stop_id", "schedule_arrival_time", "schedule_departure_time"),
    *("actual_arrival_time", "actual_departure_time", "dwell"),
    *("line", "direction", "stop_name", "stop_lon", "stop_lat", "trip_start_time", "delay"),
)


def stop_visits(timetable: Timetable, visits: pl.DataFrame) -> pl.DataFrame:
    """Return the table's rows for the visits that have a time."""
    calls, arrival, departure = timetable.calls, pl.col("arrival"), pl.col("departure")
    visits = visits.filter(arrival.is_not_null() | departure.is_not_null())
    trip = timetable.numbers(visits["trip_id"])
    first = calls.first[trip]
    call = first + visits["call"].to_numpy().astype(np.int64)
    # After a restart with a newer timetable, a visit that was still to be written may not fit it.
    fits = (trip >= 0) & (call < calls.first[trip + 1])
    visits, first, call = visits.filter(fits), first[fits], call[fits]
    stops = timetable.stops[calls.stop[call]]

    start, timed = visits["start"].to_numpy(), visits["timed"].to_numpy() == 1
    shift = np.where(timed, start - calls.departure[first], np.nan)
    times = {
        "schedule_arrival_time": calls.arrival[call] + shift,
        "schedule_departure_time": calls.departure[call] + shift,
        "actual_arrival_time": visits["arrival"].to_numpy(),
        "actual_departure_time": visits["departure"].to_numpy(),
        "trip_start_time": start,
    }
    due, to_leave, came, left, _ = times.values()
    delay = np.where(np.isnan(came), left - to_leave, came - due)
    return visits.select(
        service_date=pl.col("day").cast(pl.Int32).cast(pl.Date),
        trip_id_performed="trip_id",
        trip_stop_sequence=pl.col("call").cast(pl.Int64) + 1,
        scheduled_stop_sequence=pl.Series(calls.sequence[call]),
        vehicle_id="bus",
        stop_id=stops["stop_id"],
        **_as_text(times),
        dwell=(departure - arrival).cast(pl.Int64),
        line="line",
        direction="direction",
        stop_name=stops["stop_name"],
        stop_lon=stops["lon"],
        stop_lat=stops["lat"],
        delay=pl.Series(delay, nan_to_null=True).cast(pl.Int64),
    ).select(COLUMNS)


def _as_text(columns: dict[str, Array]) -> dict[str, pl.Series]:
    """Write whole seconds as the results do."""
    seconds = pl.DataFrame(columns, nan_to_null=True)
    times = seconds.select(utc(pl.all().cast(pl.Int64) * SECOND))
    return with_times_as_text(times.get_columns()).to_dict()
