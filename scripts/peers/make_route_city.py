"""Simulate a small bus network for three weekdays, and write its positions with the exact truth.

Each bus moves in steps of a second: it accelerates, brakes for red signals and for the stops where
somebody waits, and crawls through jams. Buses do not hinder each other. `arrival` is the moment the
bus reaches the stop, whether it halts or not; at a trip's first stop it is the start of the
layover. A jam's loss is the sum, over all days and buses, of the arrival at its last stop less the
arrival of the same run (same departure, driver and passengers) with that one jam taken away.
"""

import argparse
import csv
import gzip
import io
import math
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Row = tuple[Any, ...]
Places = dict[str, Any]
Routes = dict[tuple[str, int], "Route"]
Trip = tuple[str, str, int, str, list[int]]

ZONE, LON, LAT = "Europe/Dublin", -8.0, 53.0
DAYS = [date(2025, 6, 10) + timedelta(n) for n in range(3)]
REPORT, NOISE = 30, 8.0  # seconds between reports; metres of standard deviation on each axis
CRUISE, ACCELERATE, BRAKE = 11.0, 1.0, 1.2  # m/s, m/s², m/s²
CONFIG = f'timezone = "{ZONE}"\n\n[buses]\npath = "buses.csv.gz"\ngtfs = "gtfs.zip"\n'
NODES = {
    "West": (-1500, 0), "Centre": (0, 0), "East": (1500, 100), "Hill": (-3200, 1400),
    "Mill": (-3300, -1200), "Airport": (3300, 1500), "Harbour": (3100, -1400), "Park": (200, 2300),
    "Gate": (0, -900), "College": (100, -1700), "Farm": (900, -1300), "Lake": (-900, -1300),
}  # fmt: skip
LINES = {  # nodes, minutes between buses, seconds to which the timetable is rounded
    "1": ("Hill West Centre East Airport", 12, 1),
    "2": ("Mill West Centre East Harbour", 15, 1),
    "3": ("Mill West Centre Park", 20, 60),
    "4": ("Park Centre East Airport", 20, 60),
    # A loop: it ends where it starts, and calls twice at the stops from Gate to College.
    "L": ("Centre Gate College Farm Gate College Lake Gate Centre", 30, 1),
}
JAMS = {  # street, its first and last jammed stop, days, start, end, m/s
    "morning": (("West", "Centre"), 1, 3, DAYS, "07:30:00", "09:30:00", 2.2),
    "evening": (("East", "Harbour"), 1, 2, DAYS, "16:30:00", "18:00:00", 2.5),
    "one-off": (("Airport", "East"), 2, 3, DAYS[2:], "12:00:00", "13:00:00", 1.0),
}


@dataclass
class Route:
    xy: Array
    along: Array
    stops: list[tuple[float, str]]  # (metres, id)
    signals: list[tuple[float, int]]  # (metres, offset in the 90 s cycle)

    def at(self, metres: Array | Sequence[float]) -> Array:
        return np.column_stack([np.interp(metres, self.along, axis) for axis in self.xy.T])


def seconds(text: str) -> int:
    return sum(int(part) * unit for part, unit in zip(text.split(":"), (3600, 60, 1), strict=True))


def clock(value: int) -> str:
    return f"{value // 3600:02}:{value // 60 % 60:02}:{value % 60:02}"


def stamp(day: date, value: float) -> str:
    midnight = datetime.combine(day, time(), ZoneInfo(ZONE))
    return (midnight + timedelta(seconds=round(value))).isoformat()


def degrees(xy: Array) -> tuple[str, str]:
    return (
        f"{LON + xy[0] / 111_320 / math.cos(math.radians(LAT)):.6f}",
        f"{LAT + xy[1] / 111_290:.6f}",
    )


def street(a: str, b: str, places: Places) -> Route:
    """Return the bent street from a to b, which no seed changes, and put its stops in `places`."""
    rng = np.random.default_rng(list("".join(sorted((a, b))).encode()))
    start, end = (np.array(NODES[name], float) for name in sorted((a, b)))
    u = np.linspace(0, 1, 41)
    bend = 0.07 * np.sin(2 * np.pi * u) + rng.uniform(-0.03, 0.03) * np.sin(5 * np.pi * u)
    xy = start + np.outer(u, end - start) + np.outer(bend, (end - start)[::-1] * (-1, 1))
    xy = xy if a < b else xy[::-1]
    along = np.r_[0, np.hypot(*np.diff(xy, axis=0).T).cumsum()]
    length, count = along[-1], round(along[-1] / 400)
    metres = (np.arange(count) + rng.uniform(0.35, 0.65, count)) * length / count
    stops = [(m, f"{a}-{b}-{n}") for n, m in enumerate(metres, 1)]
    signals = [(length * share, int(rng.integers(90))) for share in (0.48, 0.98)]
    way = Route(xy, along, stops, signals)
    for m, stop in stops:  # on the left kerb
        here, ahead = way.at([m, m + 1])
        places[stop] = here + 6 * (ahead - here)[::-1] * (-1, 1)
    return way


def route(nodes: Sequence[str], places: Places) -> Route:
    xy, along, stops, signals = [NODES[nodes[0]]], [0.0], [(0.0, nodes[0])], []
    for a, b in pairwise(nodes):
        way, begin = street(a, b, places), along[-1]
        xy += list(way.xy[1:])
        along += list(begin + way.along[1:])
        stops += [(float(begin + m), stop) for m, stop in way.stops]
        signals += [(float(begin + m), int(offset)) for m, offset in way.signals]
    places.update({name: NODES[name] for name in (nodes[0], nodes[-1])})
    return Route(np.array(xy), np.array(along), [*stops, (float(along[-1]), nodes[-1])], signals)


def timetable(routes: Routes) -> list[Trip]:
    """Return (trip, line, direction, bus, times) by departure. A bus shuttles along its line."""
    starts = []
    for line, direction in routes:
        hours = range(6 * 3600 + 180 * len(routes[line, direction].stops) % 600, 21 * 3600)
        late = {("1", 0): ["23:50:00", "25:10:00"], ("1", 1): ["24:30:00"]}.get(
            (line, direction), []
        )
        starts += [
            (t, line, direction) for t in [*hours[:: LINES[line][1] * 60], *map(seconds, late)]
        ]
    trips = []
    waiting: dict[str, tuple[str, str, int]] = {}
    for start, line, direction in sorted(starts):
        stops, step = routes[line, direction].stops, LINES[line][2]
        times = [start + step * round((m / 9.2 + 20 * n) / step) for n, (m, _) in enumerate(stops)]
        free = [
            bus
            for bus, (*where, t) in waiting.items()
            if where == [line, stops[0][1]] and t <= start
        ]
        bus = min(free, key=lambda bus: waiting[bus][2], default=f"B{len(waiting) + 1:02}")
        waiting[bus] = line, stops[-1][1], times[-1] + 240
        trips.append(
            (f"{line}-{direction}-{clock(start)[:5].replace(':', '')}", line, direction, bus, times)
        )
    return trips


def drive(
    way: Route, start: int, cruise: float, dwells: list[int], jams: Iterable[Row]
) -> tuple[list[float], list[tuple[float, float]]]:
    """Return the metres at each second from `start`, and (arrival, departure) at later stops."""
    track, speed, signals = [0.0], 0.0, way.signals[::-1]
    calls: list[tuple[float, float]] = []
    halts = [m for (m, _), dwell in zip(way.stops[1:], dwells, strict=True) if dwell][::-1]
    while len(calls) < len(dwells):
        here, now = track[-1], start + len(track) - 1
        limit = min([cruise] + [v for a, b, t0, t1, v in jams if a <= here < b and t0 <= now < t1])
        while signals and signals[-1][0] < here:
            signals.pop()
        halt = halts[-1]
        if signals and (now + signals[-1][1]) % 90 < 35 and signals[-1][0] - here >= speed**2 / 6:
            halt = min(halt, signals[-1][0])  # red, and there is room to brake
        speed = min(speed + ACCELERATE, max(limit, speed - 2), math.sqrt(2 * BRAKE * (halt - here)))
        track.append(min(here + speed, halt))
        metres, dwell = way.stops[len(calls) + 1][0], dwells[len(calls)]
        if track[-1] >= metres:
            arrival = now + (1 if dwell else (metres - here) / (track[-1] - here))
            calls.append((arrival, arrival + dwell))
            if dwell:
                track += [halts.pop()] * dwell
                speed = 0.0
    return track, calls


def simulate(
    day: date, trips: list[Trip], routes: Routes, rng: np.random.Generator, lost: dict[str, float]
) -> tuple[list[Row], list[Row]]:
    """Return a day's reports and stop visits, and add to each jam's lost seconds."""
    reports: list[Row] = []
    visits: list[Row] = []
    done: dict[str, int] = {}
    phase = {bus: rng.integers(REPORT) for bus in sorted({trip[3] for trip in trips})}
    for trip, line, direction, bus, times in trips:
        way = routes[line, direction]
        index = {stop: n for n, (_, stop) in enumerate(way.stops)}
        jams, last = {}, {}
        for name, ((a, b), i, j, days, t0, t1, speed) in JAMS.items():
            if day in days and f"{a}-{b}-{i}" in index and -3600 < times[0] - seconds(t0) < 9000:
                first, last[name] = index[f"{a}-{b}-{i}"], index[f"{a}-{b}-{j}"]
                span = way.stops[first][0], way.stops[last[name]][0]
                jams[name] = (*span, seconds(t0), seconds(t1), speed * rng.uniform(0.8, 1.2))
        # The trip is assigned as soon as the last one ends; after a long break the bus was off.
        since = done[bus] if times[0] - done.get(bus, 0) < 1800 else times[0] - 240
        start = max(times[0] + int(rng.exponential(25)), since + 45)
        dwells = (8 + rng.exponential(12, len(times) - 1)) * (rng.random(len(times) - 1) < 0.75)
        run = way, start, CRUISE * rng.uniform(0.9, 1.1), [*map(int, dwells[:-1]), 15]
        track, calls = drive(*run, jams.values())
        for name in jams:
            clear = drive(*run, [jam for other, jam in jams.items() if other != name])[1]
            lost[name] += calls[last[name] - 1][0] - clear[last[name] - 1][0]
        done[bus] = start + len(track)
        ticks = np.arange(since + (phase[bus] - since) % REPORT, done[bus], REPORT)
        seen = way.at(np.array(track)[np.maximum(ticks - start, 0)]) + rng.normal(
            0, NOISE, (len(ticks), 2)
        )
        reports += [
            (stamp(day, int(t)), bus, *degrees(xy), trip, line)
            for t, xy in zip(ticks, seen, strict=True)
        ]
        for n, ((_, stop), due, call) in enumerate(
            zip(way.stops, times, [(since, start), *calls], strict=True), 1
        ):
            visits.append((day, trip, n, stop, *(stamp(day, t) for t in (due, *call))))
    return reports, visits


def table(header: str, rows: Iterable[Row]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows([header.split(","), *rows])
    return text.getvalue().encode()


def write_gtfs(path: Path, trips: list[Trip], routes: Routes, places: Places) -> None:
    tables: dict[str, tuple[str, Sequence[Row]]] = {
        "agency": (
            "agency_id,agency_name,agency_url,agency_timezone",
            [("A", "Route City", "https://example.org", ZONE)],
        ),
        "calendar": (
            "service_id,monday,tuesday,wednesday,thursday,friday,saturday,sunday,"
            "start_date,end_date",
            [("W", 1, 1, 1, 1, 1, 0, 0, 20250601, 20250630)],
        ),
        "routes": (
            "route_id,agency_id,route_short_name,route_type",
            [(line, "A", line, 3) for line in LINES],
        ),
        "stops": (
            "stop_id,stop_name,stop_lon,stop_lat",
            [(s, s.replace("-", " "), *degrees(xy)) for s, xy in places.items()],
        ),
        "trips": (
            "trip_id,route_id,service_id,direction_id,shape_id,block_id",
            [(trip, line, "W", d, f"{line}-{d}", bus) for trip, line, d, bus, _ in trips],
        ),
        "stop_times": (
            "trip_id,arrival_time,departure_time,stop_id,stop_sequence",
            [
                (trip, clock(t), clock(t), routes[line, d].stops[n][1], n + 1)
                for trip, line, d, _, times in trips
                for n, t in enumerate(times)
            ],
        ),
        "shapes": (
            "shape_id,shape_pt_lon,shape_pt_lat,shape_pt_sequence",
            [
                (f"{line}-{d}", *degrees(xy), n)
                for (line, d), way in routes.items()
                for n, xy in enumerate(way.xy, 1)
            ],
        ),
    }
    with zipfile.ZipFile(path, "w") as feed:
        for name, (header, rows) in tables.items():
            feed.writestr(zipfile.ZipInfo(f"{name}.txt"), table(header, rows), zipfile.ZIP_DEFLATED)


def bottlenecks(lost: dict[str, float]) -> Iterator[Row]:
    for name, ((a, b), i, j, days, start, end, _) in JAMS.items():
        way = street(a, b, {})
        stops = way.stops[i - 1 : j]
        first, middle, last = way.at(np.linspace(stops[0][0], stops[-1][0], 3))
        bearing = round(math.degrees(math.atan2(*(last - first)))) % 360
        dates, ids = " ".join(map(str, days)), " ".join(stop for _, stop in stops)
        yield name, *degrees(middle), bearing, dates, start, end, round(lost[name] / 60, 1), ids


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=1)
    args = parser.parse_args()
    rng, lost = np.random.default_rng(args.seed), dict.fromkeys(JAMS, 0.0)
    places: Places = {}
    routes: Routes = {}
    for line, (names, *_) in LINES.items():
        nodes = names.split()
        routes[line, 0] = route(nodes, places)
        if nodes[0] != nodes[-1]:
            routes[line, 1] = route(nodes[::-1], places)
    trips = timetable(routes)
    days = [simulate(day, trips, routes, rng, lost) for day in DAYS]
    reports, visits = ([row for day in days for row in day[n]] for n in (0, 1))
    files = {
        "buses.csv.gz": gzip.compress(
            table("time,bus,lon,lat,trip,line", sorted(reports)), mtime=0
        ),
        "truth_stops.csv": table(
            "date,trip,stop_sequence,stop,scheduled,arrival,departure", visits
        ),
        "truth_bottlenecks.csv": table(
            "name,lon,lat,bearing,days,start,end,bus_minutes_lost,stops", bottlenecks(lost)
        ),
        "city.toml": CONFIG.encode(),
    }
    args.out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        (args.out / name).write_bytes(content)
    write_gtfs(args.out / "gtfs.zip", trips, routes, places)


if __name__ == "__main__":
    main()
