"""The four tables of a city."""

from liffey.formats.schema import Column, Schema


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_TIMES = _words(
    "timestamp datetime recorded_at_time recorded_at event_time gps_time vehicle_timestamp ts "
    "time_of_day end_time interval_end period_end measured_at observed_at epoch unix_time date"
)
_TIME = Column("time", "time", needed=True, synonyms=_TIMES)
# Not `arrival_time`: in transit data that is when the bus reaches a stop.
_ARRIVAL = Column("arrival", "time")

_LONS = _words("longitude long lng lon_wgs84 nb_longitude stop_lon gps_lon gps_longitude x")
_LATS = _words("latitude lat_wgs84 nb_latitude stop_lat gps_lat gps_latitude y")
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
_A_MINUTE = (
    *((unit, 1.0) for unit in _words("veh/min vehicles/min vpm per_minute per_min")),
    *((unit, 1 / 60) for unit in _words("veh/h veh/hr vehicles/h vehicles/hour vph per_hour")),
)

# More than any road carries in an hour, and less than the 32767 or 65535 of a broken counter.
_MOST_VEHICLES = 30_000

_DUBLIN_EXPORT = (
    *("time", "line", "direction", "pattern", "frame", "journey", "operator", "congestion"),
    *("lon", "lat", "delay", "block", "bus", "stop", "at_stop"),
)

_BUSES = _words(
    "bus_id vehicle_id vehicle vehicle_ref veh_id vehicle_no vehicle_number vehicle_label "
    "bus_no bus_number fleet_number id"
)
_LINES = _words("line_id line_ref route route_id route_short_name line_name")
_PATTERNS = _words("journey_pattern_id journey_pattern pattern_id trip trip_id")

BUSES = Schema(
    "buses",
    (
        _TIME,
        Column("bus", "id", needed=True, synonyms=_BUSES),
        _LON,
        _LAT,
        Column("line", "id", synonyms=_LINES),
        Column("pattern", "id", synonyms=_PATTERNS),
        Column("operator", "id", synonyms=_words("operator_id operator_ref agency agency_id")),
        Column("direction", "id", synonyms=_words("direction_id direction_ref")),
        Column("delay", "number", units=_SECONDS),
        Column("congestion", "flag", synonyms=_words("in_congestion congested")),
        Column("at_stop", "flag", synonyms=("vehicle_at_stop",)),
        _ARRIVAL,
    ),
    layouts={15: _DUBLIN_EXPORT},
)

_COUNTS = _words("sum_volume volume vehicle_count aggregate_count total_volume vehicles vol")

READINGS = Schema(
    "readings",
    (
        _TIME,
        _SENSOR,
        Column(
            "flow", "number", synonyms=("flow_rate",), low=0, high=_MOST_VEHICLES, units=_A_MINUTE
        ),
        Column("count", "number", synonyms=_COUNTS, low=0, high=_MOST_VEHICLES, whole=True),
        Column("occupancy", "number", synonyms=_words("occ occupancy_pct"), low=0, high=100),
        _ARRIVAL,
    ),
    one_of=("flow", "count"),
)

SENSORS = Schema(
    "sensors",
    (
        _SENSOR,
        _LON,
        _LAT,
        Column("max_flow", "number", low=0, units=_A_MINUTE),
        Column("max_count", "number", synonyms=("max_volume",), low=0),
    ),
)

_PLACES = _words("place_id junction_id junction intersection_id intersection stop_id id name")
_NAMES = _words("place_name site_name stop_name site_description_cap description location")

PLACES = Schema(
    "places",
    (
        Column("place", "id", needed=True, synonyms=(_PLACES[0], *_SITES, *_PLACES[1:])),
        _LON,
        _LAT,
        Column("name", "text", synonyms=_NAMES),
    ),
)
