"""Pointing out inputs that do not fit together, and so give an empty or a wrong result."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from math import cos, radians

import numpy as np
import polars as pl

from flows.dublin.city.zones import Position, city_if_swapped
from flows.dublin.settings import Settings
from liffey.formats.schema import Block
from operators.columns.rows import SECOND, Ints
from spatial.sphere import distance

_DAY = 86_400 * SECOND
_STRAYS = 3
_METRES_A_DEGREE = 111_195
_MOST_NAMES = 200_000
_TIMED_SENSORS, _MOST_TIMES = 12, 120_000
_USUAL_PERIODS = (10, 15, 20, 30, 60, 90, 120, 180, 300, 360, 600, 900, 1200, 1800, 3600)


@dataclass(frozen=True)
class _Box:
    west: float
    south: float
    east: float
    north: float

    @classmethod
    def around(cls, table: pl.DataFrame, metres: float) -> "_Box":
        points = table.select("lon", "lat").to_numpy()
        if "geometry" in table:
            import shapely

            shapes = shapely.from_wkb(table["geometry"].to_numpy())
            points = np.vstack([points, shapely.get_coordinates(shapes)])
        (west, south), (east, north) = points.min(axis=0), points.max(axis=0)
        high = metres / _METRES_A_DEGREE
        wide = high / max(cos(radians(max(abs(south), abs(north)))), 1e-6)
        return cls(west - wide, south - high, east + wide, north + high)

    def has_any(self, lon: pl.Series, lat: pl.Series) -> bool:
        inside = lon.is_between(self.west, self.east) & lat.is_between(self.south, self.north)
        return inside.any()


class Overlap:
    """Learns where and when each input is, in memory that does not grow with the run."""

    def __init__(self, settings: Settings, tables: Mapping[str, Block]) -> None:
        self.settings = settings
        self._tables = {name: block.rows for name, block in tables.items() if len(block.rows)}
        self._empty = sorted(tables.keys() - self._tables.keys())
        self._boxes = {n: _Box.around(rows, settings.radius) for n, rows in self._tables.items()}
        self.centres = {name: _centre(rows) for name, rows in self._tables.items()}
        self.spans: dict[str, tuple[int, int]] = {}
        self._met: set[tuple[str, str]] = set()
        self._met_swapped: set[tuple[str, str]] = set()
        self._zoneless: set[str] = set()
        self._sensors: set[str] = set()
        self._times: dict[str, set[int]] = {}
        if "sensors" in self._tables:
            self._place("sensors", self._tables["sensors"])

    def see(self, stream: str, block: Block) -> None:
        rows = block.rows
        if not len(rows):
            return
        first, last = _span(rows["time"].to_numpy())
        known = self.spans.get(stream, (first, last))
        self.spans[stream] = min(first, known[0]), max(last, known[1])
        if "zone" in block.notes:
            self._zoneless.add(stream)
        if "lon" in rows:
            self._place(stream, rows)
        if "sensor" in rows:
            self._time_sensors(rows)

    def _place(self, name: str, rows: pl.DataFrame) -> None:
        if name not in self.centres:
            self.centres[name] = _centre(rows)
        for other, box in self._boxes.items():
            if other != name and (name, other) not in self._met:
                if box.has_any(rows["lon"], rows["lat"]):
                    self._met.add((name, other))
                elif box.has_any(rows["lat"], rows["lon"]):
                    self._met_swapped.add((name, other))

    def _time_sensors(self, rows: pl.DataFrame) -> None:
        """Keep all the times of a few sensors, so that the order of rows does not matter."""
        names = sorted(rows["sensor"].unique().to_list())
        if len(self._sensors) < _MOST_NAMES:
            self._sensors.update(names)
        for name in names[:: len(names) // _TIMED_SENSORS + 1][: _TIMED_SENSORS - len(self._times)]:
            self._times.setdefault(name, set())
        if sum(map(len, self._times.values())) < _MOST_TIMES:
            timed = rows.select("sensor", "time").filter(rows["sensor"].is_in(list(self._times)))
            for name, time in timed.iter_rows():
                self._times[name].add(time)

    @property
    def period(self) -> float | None:
        """The usual seconds between one sensor's readings, if they show it."""
        gaps = np.concatenate([[], *(np.diff(sorted(times)) for times in self._times.values())])
        if not len(gaps):
            return None
        # Lost readings make gaps longer, and nothing but jitter makes them shorter.
        usual = float(np.quantile(gaps, 0.25, method="lower"))
        usual = float(np.median(gaps[gaps < 1.5 * usual])) / SECOND
        return next((p for p in _USUAL_PERIODS if abs(usual - p) < 0.05 * p), max(round(usual), 1))

    def notes(self, whole: bool = True) -> list[str]:
        """Unless the streams were seen `whole`, say nothing that their later rows could undo."""
        times = self._at_other_times() if whole else ()
        empty = [f"[{name}] has no rows. Fill it, or remove it." for name in self._empty]
        return [*empty, *self._apart(), *times, *self._unlisted(), *self._other_period()]

    def _apart(self) -> Iterator[str]:
        swapped = {name: city_if_swapped(centre) for name, centre in self.centres.items()}
        for name, city in swapped.items():
            if city:
                yield (
                    f"The {name} are around {_at(self.centres[name])}, and would be in {city} "
                    f"with lon and lat swapped. If they are, set swap_lon_lat = true in [{name}]."
                )
        for name, other in ("buses", "sensors"), ("buses", "places"), ("sensors", "places"):
            if not {name, other} <= self.centres.keys() or (name, other) in self._met:
                continue
            here, there = self.centres[name], self.centres[other]
            if (name, other) not in self._met_swapped:
                yield (
                    f"The {name} and the {other} do not overlap in place: they are around "
                    f"{_at(here)} and {_at(there)}, {distance(*here, *there) / 1000:,.1f} km "
                    "apart. Check that they are of one city, and in degrees."
                )
            elif not (swapped[name] or swapped[other]):
                yield (
                    f"The {name} and the {other} overlap only with lon and lat swapped: they are "
                    f"around {_at(here)} and {_at(there)}. Set swap_lon_lat = true for the one "
                    "that is wrong."
                )

    def _at_other_times(self) -> Iterator[str]:
        if self.spans.keys() != {"buses", "readings"}:
            return
        buses, readings = self.spans["buses"], self.spans["readings"]
        gap = max(buses[0], readings[0]) - min(buses[1], readings[1])
        if gap > self.settings.period * SECOND:
            zoneless = " and ".join(sorted(self._zoneless))
            remedy = "Check that they are of the same days."
            if zoneless and gap < _DAY:
                remedy = f"The {zoneless} name no zone, so check timezone."
            yield (
                f"The buses ({between(buses)}) and the readings ({between(readings)}) do not "
                f"overlap in time, so neither can check the other. {remedy}"
            )

    def _unlisted(self) -> Iterator[str]:
        if not self._sensors:
            return
        estimated = " Their capacities are estimates." if self.settings.rules == "field" else ""
        if not self.settings.sensors:
            yield (
                "The sensors have no positions, so their readings say nothing of places, buses or "
                "each other. Add [sensors], a table of each sensor's or site's lon and lat."
                + estimated
            )
            return
        listed = set(self._tables["sensors"]["sensor"]) if "sensors" in self._tables else set()
        if unlisted := self._sensors - listed:
            remedy = "Add them to it." if len(unlisted) > 1 else "Add it."
            if alike := {_bare(name) for name in unlisted} & {_bare(name) for name in listed}:
                written = _some(name for name in listed if _bare(name) in alike)
                remedy = f"It has {written}: write the ids alike, with their leading zeros."
            elif unlisted == self._sensors and listed:
                remedy = f"It has {_some(listed)}: check which column names the sensor in each."
            yield (
                f"[sensors] gives no position for {len(unlisted):,} of the {len(self._sensors):,} "
                f"sensors in the readings ({_some(unlisted)}), so no place hears of them. {remedy}"
                + estimated
            )

    def _other_period(self) -> Iterator[str]:
        found, given = self.period, self.settings.period
        if found and not 0.8 < found / given < 1.25:
            yield (
                f"A sensor's readings are {found:g} s apart, but period is {given:g}. Trends, "
                f"and flows made from counts, depend on it: set period = {found:g}."
            )


def between(span: tuple[int, int]) -> str:
    first, last = (datetime.fromtimestamp(time // SECOND, UTC) for time in span)
    return f"{first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S} UTC"


def _span(times: Ints) -> tuple[int, int]:
    """Return the first and last times, but for the few strays that a run would reject."""
    first, last = int(times.min()), int(times.max())
    if last - first > _DAY and len(times) > _STRAYS:
        ordered = np.sort(times)
        runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > _DAY) + 1)
        believed = [run for run in runs if len(run) > _STRAYS] or runs
        first, last = int(believed[0][0]), int(believed[-1][-1])
    return first, last


def _centre(rows: pl.DataFrame) -> Position:
    lon, lat = rows.head(10_000).select(pl.col("lon", "lat").median()).row(0)
    return lon, lat


def _at(position: Position) -> str:
    return f"lon {position[0]:.2f}, lat {position[1]:.2f}"


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())).lstrip("0")


def _some(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(name[:40] for name in ordered[:3]) + (", ..." if len(ordered) > 3 else "")
