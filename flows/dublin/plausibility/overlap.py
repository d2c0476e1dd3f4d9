"""Do the tables lie in one place, and do the readings' sensors have positions?"""

from collections.abc import Iterator
from dataclasses import dataclass
from math import cos, radians

import numpy as np
import polars as pl

from flows.dublin.city.city import City
from flows.dublin.city.zones import Position, city_if_swapped
from flows.dublin.plausibility.evidence import Evidence, centre
from flows.dublin.plausibility.finding import Finding, some
from spatial.sphere import distance

_METRES_A_DEGREE = 111_195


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
        def among(x: np.ndarray, y: np.ndarray) -> bool:
            return bool(
                ((x >= self.west) & (x <= self.east) & (y >= self.south) & (y <= self.north)).any()
            )

        return among(lon.head(500).to_numpy(), lat.head(500).to_numpy()) or among(
            lon.to_numpy(), lat.to_numpy()
        )


class Overlap:
    def __init__(self, city: City) -> None:
        self._settings = city.settings
        self._tables = {name: block.rows for name, block in city.tables.items() if len(block.rows)}
        self._boxes = {
            n: _Box.around(rows, city.settings.radius) for n, rows in self._tables.items()
        }

    def met_by(self, rows: pl.DataFrame) -> set[str]:
        """Return the tables that some position is near, and those as "TABLE swapped"."""
        met = set()
        for name, box in self._boxes.items():
            if box.has_any(rows["lon"], rows["lat"]):
                met.add(name)
            elif box.has_any(rows["lat"], rows["lon"]):
                met.add(f"{name} swapped")
        return met

    def centres(self, buses: Evidence | None) -> dict[str, Position]:
        static = {name: centre(rows) for name, rows in self._tables.items()}
        return static | ({"buses": buses.centre} if buses and buses.centre else {})

    def findings(self, buses: Evidence | None, readings: Evidence | None) -> Iterator[Finding]:
        yield from self._apart(buses)
        if readings and readings.sensors and (message := self._unlisted(readings.sensors)):
            estimated = " Their capacities are estimates." * (self._settings.rules == "field")
            yield Finding("no_position", "sensors", message + estimated)

    def _apart(self, buses: Evidence | None) -> Iterator[Finding]:
        centres = self.centres(buses)
        swapped = {name: city_if_swapped(middle) for name, middle in centres.items()}
        for name, city in swapped.items():
            if city:
                yield Finding(
                    "swapped",
                    name,
                    f"The {name} are around {_at(centres[name])}, and would be in {city} "
                    f"with lon and lat swapped. If they are, set swap_lon_lat = true in [{name}].",
                    ({"swap_lon_lat": True},),
                )
        for name, other in ("buses", "sensors"), ("buses", "places"), ("sensors", "places"):
            if not {name, other} <= centres.keys():
                continue
            met = buses.meets if buses and name == "buses" else self.met_by(self._tables[name])
            here, there = centres[name], centres[other]
            if not met & {other, f"{other} swapped"}:
                yield Finding(
                    f"far_from_{other}",
                    name,
                    f"The {name} and the {other} do not overlap in place: they are around "
                    f"{_at(here)} and {_at(there)}, {distance(*here, *there) / 1000:,.1f} km "
                    "apart. Check that they are of one city, and in degrees.",
                )
            elif other not in met and not (swapped[name] or swapped[other]):
                yield Finding(
                    f"swapped_against_{other}",
                    name,
                    f"The {name} and the {other} overlap only with lon and lat swapped: they are "
                    f"around {_at(here)} and {_at(there)}. Set swap_lon_lat = true for the one "
                    "that is wrong.",
                )

    def _unlisted(self, read: set[str]) -> str | None:
        if not self._settings.sensors:
            return (
                "The sensors have no positions, so their readings say nothing of places, buses or "
                "each other. Add [sensors], a table of each sensor's or site's lon and lat."
            )
        listed = set(self._tables["sensors"]["sensor"]) if "sensors" in self._tables else set()
        if not (unlisted := read - listed):
            return None
        remedy = "Add them to it." if len(unlisted) > 1 else "Add it."
        if alike := {_bare(name) for name in unlisted} & {_bare(name) for name in listed}:
            written = some(name for name in listed if _bare(name) in alike)
            remedy = f"It has {written}: write the ids alike, with their leading zeros."
        elif unlisted == read and listed:
            remedy = f"It has {some(listed)}: check which column names the sensor in each."
        return (
            f"[sensors] gives no position for {len(unlisted):,} of the {len(read):,} "
            f"sensors in the readings ({some(unlisted)}), so no place hears of them. {remedy}"
        )


def _at(position: Position) -> str:
    return f"lon {position[0]:.2f}, lat {position[1]:.2f}"


def _bare(name: str) -> str:
    return "".join(filter(str.isalnum, name.casefold())).lstrip("0")
