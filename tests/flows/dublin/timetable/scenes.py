"""Small timetables on a map in metres, buses that drive on them, and what the rules make of it."""

import math
from datetime import date, datetime, time
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl

from flows.dublin.rules.streams import bus_reports
from flows.dublin.timetable.network import Network
from flows.dublin.timetable.rules import timetable_rules
from flows.dublin.timetable.table import stop_visits
from flows.dublin.timetable_settings import TimetableSettings
from liffey.formats.feeds.timetable import Timetable
from liffey.results.published import frame_of
from operators.columns.rows import Rows, Text
from operators.engine import local
from operators.engine.window import Window
from spatial.sphere import METRES_PER_DEGREE

ZONE = "Europe/Dublin"
STREET = [(0, 0), (1500, 0), (1500, 1500)]
STOPS = [0, 500, 1000, 1400, 2000, 2500, 3000]
"""Metres along the way. A trip is timed at 5 m/s."""
LOOP = [
    (0, 0),
    (1000, 0),
    (1000, 600),
    (400, 600),
    (400, 0),
    (1000, 0),
    (1000, -500),
    (0, -500),
    (0, 0),
]
LOOP_STOPS = [0, 700, 1300, 1900, 3100, 3700, 4400, 5400]
"""The second and the fifth are one stop, and so are the first and the last."""


def origin(day=date(2025, 6, 10)):
    return datetime.combine(day, time(12), ZoneInfo(ZONE)).timestamp() - 43_200


EIGHT = origin() + 8 * 3600


def degrees(x, y, lon=-7.0):
    east = x / METRES_PER_DEGREE / math.cos(math.radians(53))
    return (lon + east + 180) % 360 - 180, 53 + y / METRES_PER_DEGREE


def point(way, metres):
    way = np.array(way, float)
    along = np.append(0, np.hypot(*np.diff(way, axis=0).T).cumsum())
    return tuple(float(np.interp(metres, along, axis)) for axis in way.T)


def clock(seconds):
    return f"{int(seconds // 3600)}:{int(seconds // 60 % 60):02}:{int(seconds % 60):02}"


def trip(name="T", leaves=8 * 3600, way=STREET, stops=STOPS, **more):
    usual = {"route": "R", "service": "S", "direction": 0, "waits": {}}
    return {"name": name, "leaves": leaves, "way": way, "stops": stops} | usual | more


def gtfs(folder, *trips, shapes=True, lon=-7.0, **files):
    """`waits` gives a trip's seconds of scheduled dwell, by call."""
    tables = {
        "agency": ["agency_id,agency_name,agency_timezone", f"A,A,{ZONE}"],
        "routes": ["route_id,route_short_name,route_type", "R,46,3", "Q,7,3", "M,Metro,1"],
        "trips": ["trip_id,route_id,service_id,direction_id,shape_id"],
        "stop_times": ["trip_id,arrival_time,departure_time,stop_id,stop_sequence"],
        "stops": ["stop_id,stop_lon,stop_lat"],
        "shapes": ["shape_id,shape_pt_sequence,shape_pt_lon,shape_pt_lat"],
    }
    for each in trips or [trip()]:
        name, due = each["name"], each["leaves"]
        tables["trips"].append("{name},{route},{service},{direction},{name}".format(**each))
        for n, corner in enumerate(each["way"] if shapes else ()):
            tables["shapes"].append("{},{},{},{}".format(name, n, *degrees(*corner, lon)))
        for n, metres in enumerate(each["stops"]):
            x, y = point(each["way"], metres)
            stop, arrives = f"{x:.0f}_{y:.0f}", due + metres / 5
            due += each["waits"].get(n, 0)
            tables["stops"].append("{},{},{}".format(stop, *degrees(x, y, lon)))
            times = f"{clock(arrives)},{clock(due + metres / 5)}"
            tables["stop_times"].append(f"{name},{times},{stop},{10 * n + 10}")
    (folder := folder / "gtfs").mkdir(exist_ok=True)
    for name, lines in tables.items():
        (folder / f"{name}.txt").write_text("\n".join(lines) + "\n")
    for name, text in files.items():
        (folder / f"{name}.txt").write_text(text)
    return folder


def drive(*knots, start=EIGHT, way=STREET, every=30, lon=-7.0, **fields):
    """Report a bus that is at each (seconds, metres), and goes evenly from one to the next."""
    seconds, metres = zip(*knots, strict=True)
    return [
        {"time": start + t, "bus": "a", "trip": "T"}
        | dict(
            zip(
                ("lon", "lat"),
                degrees(*point(way, np.interp(t, seconds, metres)), lon),
                strict=True,
            )
        )
        | fields
        for t in range(seconds[0], seconds[-1] + 1, every)
    ]


def steadily(late=0, length=3000, **more):
    """At the timetable's pace, with a minute at either end."""
    end = late + length // 5
    return drive((late - 60, 0), (late, 0), (end, length), (end + 60, length), **more)


def as_rows(reports):
    frame = pl.DataFrame(reports, infer_schema_length=None)
    columns = {}
    for column in frame:
        if column.name in ("time", "arrival"):
            columns[column.name] = np.rint(column.to_numpy() * 1e6).astype(np.int64)
        elif column.dtype == pl.String:
            columns[column.name] = Text.of(column.fill_null("").to_list())
        else:
            columns[column.name] = column.cast(pl.Float64).to_numpy()
    return Rows(columns)


def run(feed, reports, stride=None, shards=1, **settings):
    """Return the frames `reports`, `visits` (as stop_visits.csv) and `intervals`, in order."""
    timetable, at = Timetable(feed), TimetableSettings(**settings)
    rules = timetable_rules(bus_reports(), Network(timetable, at.off_route), at)
    outputs = {"reports": rules.reports, "visits": rules.visits}
    outputs |= {fluent.name: fluent for fluent in rules.fluents}
    ticks = local.batches({"buses": as_rows(reports)}, Window(), stride)
    answers = local.run(ticks, outputs, shards=shards)
    found = {name: frame_of(Rows.concat([a.final[name] for a in answers])) for name in outputs}
    visits = stop_visits(timetable, found.pop("visits")).with_columns(
        pl.col("^.*_time$").str.to_datetime("%FT%TZ").dt.epoch("s")
    )
    reports = found.pop("reports").with_columns(pl.col("time") / 1e6)
    intervals = pl.concat(rows.with_columns(fluent=pl.lit(name)) for name, rows in found.items())
    return {
        "reports": reports.sort("bus", "time", pl.all()),
        "visits": visits.sort("vehicle_id", "trip_start_time", "trip_stop_sequence", pl.all()),
        "intervals": intervals.sort("fluent", pl.all()),
    }


def delays(feed, reports, **settings):
    """Return each visit's delay, by its call's number from 1."""
    visits = run(feed, reports, **settings)["visits"]
    assert visits["trip_stop_sequence"].is_unique().all()
    return dict(visits.select("trip_stop_sequence", "delay").iter_rows())
