"""The four tables of a city."""

import re

from liffey.formats.schema import Column, Schema


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_TIMES = _words(
    "timestamp datetime recorded_at_time recorded_at event_time gps_time vehicle_timestamp ts "
    "time_of_day end_time interval_end period_end measured_at observed_at epoch unix_time "
    "event_timestamp position_timestamp location_timestamp seconds_after_midnight "
    "seconds_past_midnight seconds_since_midnight act_time hhmm "
    "secs_after_midnight secs_past_midnight sec_past_midnight seconds_of_day seconds secs"
)
_STARTS = _words("start_time interval_start period_start begin_time start_datetime start begin")
_TIME = Column("time", "time", needed=True, synonyms=(*_TIMES, "date"))
# Not `arrival_time`: in transit data that is when the bus reaches a stop.
_ARRIVAL = Column("arrival", "time")

_LONS = _words(
    "longitude long lng lon_wgs84 nb_longitude stop_lon gps_lon gps_longitude x easting x_coord"
)
_LATS = _words("latitude lat_wgs84 nb_latitude stop_lat gps_lat gps_latitude y northing y_coord")
_LON = Column("lon", "number", needed=True, synonyms=_LONS, low=-180, high=180)
_LAT = Column("lat", "number", needed=True, synonyms=_LATS, low=-90, high=90)

_SITES = _words("site_id site site_no site_number scats_number nb_scats_site scats_site")
_SENSORS = _words("sensor_id detector_id detector loop_id loop counter_id station_id station")
_SENSOR = Column("sensor", "id", needed=True, synonyms=(*_SENSORS, *_SITES, "id"))

_SECONDS = (
    *((unit, 1.0) for unit in _words("s sec secs seconds")),
    *((unit, 60.0) for unit in _words("min mins minutes")),
    ("ms", 0.001),
)


def _rates(minutes: float) -> tuple[tuple[str, float], ...]:
    """Return the units of traffic, each with the factor that makes it vehicles in `minutes`."""
    spans = {"min": 1, "minute": 1, "h": 60, "hr": 60, "hour": 60}
    spans |= {f"{n}{unit}": n for n in (5, 10, 15, 30) for unit in ("min", "mins", "minutes")}
    spelt = {
        f"{what}{span}": n
        for span, n in spans.items()
        for what in ("veh/", "vehicles/", "per_", "veh_per_", "vehicles_per_")
    }
    return tuple((unit, minutes / n) for unit, n in (spelt | {"vpm": 1, "vph": 60}).items())


_A_MINUTE = _rates(1)
_PERCENT = (
    *((unit, 1.0) for unit in _words("percent pct percentage")),
    *((unit, 100.0) for unit in _words("fraction 0-1")),
    *((unit, 0.1) for unit in _words("permille tenths")),
)
_KM_AN_HOUR = (
    *((unit, 1.0) for unit in _words("km/h kph kmph km/hr")),
    *((unit, 1.609344) for unit in _words("mph mi/h")),
    *((unit, 3.6) for unit in _words("m/s mps")),
)

# More than any road carries in an hour, and less than the 32767 or 65535 of a broken counter.
_MOST_VEHICLES = 30_000

_DUBLIN_EXPORT = (
    *("time", "line", "direction", "pattern", "frame", "journey", "operator", "congestion"),
    *("lon", "lat", "delay", "block", "bus", "stop", "at_stop"),
)

_BUSES = _words(
    "bus_id vehicle_id vehicle vehicle_ref veh_id vehicle_no vehicle_number vehicle_label "
    "bus_no bus_number fleet_number fleet_no vehicle_vehicle_id id"
)
_LINES = _words("line_id line_ref route route_id route_short_name line_name")
_PATTERNS = _words("journey_pattern_id journey_pattern pattern_id trip trip_id trip_id_performed")
_TRIPS = _words(
    "trip_id_scheduled trip_id gtfs_trip_id trip_id_performed dated_vehicle_journey_ref"
)
_DELAYS = _words("schedule_deviation sched_deviation lateness")

BUSES = Schema(
    "buses",
    (
        _TIME,
        Column("bus", "id", needed=True, synonyms=_BUSES),
        _LON,
        _LAT,
        Column("line", "id", synonyms=_LINES),
        Column("pattern", "id", synonyms=_PATTERNS),
        Column("trip", "id", synonyms=_TRIPS, lenient=True),
        Column("start_time", "id", synonyms=("trip_start_time",), lenient=True),
        Column("operator", "id", synonyms=_words("operator_id operator_ref agency agency_id")),
        Column("direction", "id", synonyms=_words("direction_id direction_ref")),
        Column("delay", "number", synonyms=_DELAYS, units=_SECONDS),
        Column("congestion", "flag", synonyms=_words("in_congestion congested")),
        Column("at_stop", "flag", synonyms=("vehicle_at_stop",)),
        _ARRIVAL,
    ),
    layouts={15: _DUBLIN_EXPORT},
)

_COUNTS = _words(
    "sum_volume volume vehicle_count aggregate_count total_volume vehicles vol "
    "traffic_count total_count veh_count"
)
_OCCUPANCIES = tuple(
    form.format(word)
    for form in _words(
        "{} avg_{} average_{} mean_{} {}_avg {}_mean {}_rate {}_ratio {}_value pct_{} percent_{} "
        "lane_{} detector_{} loop_{} time_{}"
    )
    for word in ("occupancy", "occ", "occupied")
)[1:]
_SPEEDS = _words("avg_speed average_speed mean_speed speed_avg lane_speed velocity")
_MEASURE = r"(?:(?:avg|total)\W?_?)?(?:count|volume|vol|flow|occupancy|occ|speed)"
_DETECTOR = r"(?!class)[^(\[]*\d[a-z]?"
_OWN_COLUMNS = (
    re.compile(rf"(?i)(?P<who>{_DETECTOR})[ _.:-]+(?P<what>{_MEASURE})(?P<unit>\W.*|_[a-z]+)?"),
    re.compile(rf"(?i)(?P<what>{_MEASURE})[ _.:-]*(?P<who>{_DETECTOR})(?P<unit> ?[(\[].*)?"),
    # German signal controllers write Z for a count (Zählwert), and B for occupancy (Belegung).
    re.compile(r"(?i)(?P<who>[A-Z]+\d[\w.]*)(?P<what>[ZB])(?P<unit>)"),
)


def _own_column(header: str) -> tuple[str, dict[str, str]] | None:
    """Tell what a header such as `Lane 1 Flow` or `D1Z` holds, and for which detector."""
    for pattern in _OWN_COLUMNS:
        if found := pattern.fullmatch(header[:200]):
            what = {"Z": "count", "B": "occupancy"}.get(found["what"].upper(), found["what"])
            return what + (found["unit"] or ""), {"sensor": found["who"]}
    return None


def readings_every(period: float) -> Schema:
    """Return the table of readings that each cover `period` seconds."""
    whole = _words("veh/period veh vehicles per_period")
    flows = (*_A_MINUTE, *((unit, 60 / period) for unit in whole))
    counts = (*((unit, 1.0) for unit in whole), *_rates(period / 60))
    most = _MOST_VEHICLES
    return Schema(
        "readings",
        (
            Column("time", "time", needed=True, synonyms=(*_TIMES, *_STARTS, "date")),
            _SENSOR,
            Column(
                "flow",
                "number",
                synonyms=("flow_rate", "total_flow"),
                low=0,
                high=most,
                units=flows,
            ),
            Column(
                "count",
                "number",
                synonyms=_COUNTS,
                low=0,
                high=most,
                whole=True,
                units=counts,
                any_unit=True,
            ),
            Column(
                "occupancy",
                "number",
                synonyms=_OCCUPANCIES,
                low=0,
                high=100,
                units=_PERCENT,
                any_unit=True,
            ),
            Column(
                "speed",
                "number",
                synonyms=_SPEEDS,
                low=0,
                high=250,
                units=_KM_AN_HOUR,
                any_unit=True,
                lenient=True,
            ),
            _ARRIVAL,
        ),
        one_of=("flow", "count"),
        period=period,
        joiner="-",
        wide=_own_column,
    )


READINGS = readings_every(360)

_NAMES = _words("place_name site_name stop_name site_description_cap description location")

SENSORS = Schema(
    "sensors",
    (
        _SENSOR,
        _LON,
        _LAT,
        Column("max_flow", "number", low=0, units=_A_MINUTE),
        Column("max_count", "number", synonyms=("max_volume",), low=0),
        Column("name", "text", synonyms=_NAMES, lenient=True),
    ),
    joiner="-",
)

_PLACES = _words("place_id junction_id junction intersection_id intersection stop_id id name")

PLACES = Schema(
    "places",
    (
        Column("place", "id", needed=True, synonyms=(_PLACES[0], *_SITES, *_PLACES[1:])),
        _LON,
        _LAT,
        Column("name", "text", synonyms=_NAMES),
    ),
)
