"""A city's fixed facts: its sensors and places, and which are close to which."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

import spatial
from flows.dublin.city.crowding import check_crowding
from flows.dublin.city.sites import read_sensors
from flows.dublin.city.tables import PLACES
from flows.dublin.settings import Settings
from liffey.formats.schema import Block
from liffey.formats.tables import list_files, read_table
from operators import Relation
from operators.columns.rows import Array, Ints, Text
from operators.rules.events import Match
from operators.rules.relations import Links
from spatial.named import NamedSites

_POINTS = {"lon": pl.Float64, "lat": pl.Float64}


def _index(table: pl.DataFrame, key: str, radius: float) -> NamedSites:
    """Return what finds the named things near each position. A thing may be listed at several."""
    table = table.sort(key, maintain_order=True)
    if "geometry" in table:
        return NamedSites(table[key].to_list(), spatial.Sites(shapes_of(table), radius))
    lon, lat = table["lon"].to_numpy(), table["lat"].to_numpy()
    return NamedSites(table[key].to_list(), spatial.Sites.at(lon, lat, radius))


class City:
    """`sensors` has sensor, lon, lat, max_flow, max_count and name; `places`, all but the maxima.

    Where no places are given, each group of neighbouring sensors is one. With no sensors either,
    `places` is empty and each cell of a grid is one.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings, zone = settings, settings.timezone
        self.tables: dict[str, Block] = {}
        if settings.sensors:
            recorded = (
                settings.readings if settings.readings and not settings.readings.live else None
            )
            self.tables["sensors"] = read_sensors(settings.sensors, recorded, zone)
        if settings.places:
            self.tables["places"] = read_table(settings.places, PLACES, zone)
        self.files = [f for t in (settings.sensors, settings.places) if t for f in list_files(t)]

        maxima = {"max_flow": pl.Float64, "max_count": pl.Float64}
        self.sensors = self._table(
            "sensors", {"sensor": pl.String, **_POINTS, **maxima, "name": pl.String}
        )
        self.pairs = self._pairs()
        self.places = self._table("places", {"place": pl.String, **_POINTS, "name": pl.String})
        if not settings.places:
            located = self.sensors.with_columns(place=pl.col("sensor").replace(self.locations))
            self.places = located.select("place", "lon", "lat", "name")
        self.gridded = not (settings.places or settings.sensors)

    @property
    def rejected(self) -> list[Block]:
        """The rows of the tables that were left out, with a block for each file."""
        tables = self.tables.values()
        # One file may serve as two tables, and its rows are then listed once.
        parts = {
            (source, rows["line"][0]): (table, rows)
            for table in tables
            for (source,), rows in table.rejected.group_by("source", maintain_order=True)
        }
        return [
            replace(table, source=source, rejected=rows.drop("source"))
            for (source, _), (table, rows) in parts.items()
        ]

    def _table(self, name: str, columns: dict[str, Any]) -> pl.DataFrame:
        given = [self.tables[name].rows] if name in self.tables else []
        return pl.concat([pl.DataFrame(schema=columns), *given], how="diagonal")

    def _pairs(self) -> list[tuple[str, str]]:
        names, lon, lat = (self.sensors[name].to_numpy() for name in ("sensor", "lon", "lat"))
        radius = self.settings.neighbour_radius
        close = spatial.Sites.at(lon, lat, radius).close
        check_crowding(close, lon, lat, len(lon), "other sensors", "neighbour_radius")
        a, b = close(lon, lat)
        return sorted(
            {(min(p), max(p)) for p in zip(names[a], names[b], strict=True) if p[0] != p[1]}
        )

    @cached_property
    def aliases(self) -> dict[str, list[str]]:
        """Every name that a place has, such as one for each arm of a junction."""
        named = self.places.filter(pl.col("name") != "").group_by("place")
        return dict(named.agg(pl.col("name").unique(maintain_order=True)).iter_rows())

    @cached_property
    def names(self) -> dict[str, str]:
        """The one name by which each place is shown: its first."""
        return {place: names[0] for place, names in sorted(self.aliases.items())}

    @cached_property
    def locations(self) -> dict[str, str]:
        """Each sensor's group of neighbours, named after its first member."""
        names = np.array(self.sensors["sensor"].unique().sort().to_list(), np.str_)
        a, b = names.searchsorted(np.array(self.pairs, np.str_).reshape(-1, 2)).T
        return dict(
            zip(names.tolist(), names[spatial.groups(len(names), a, b)].tolist(), strict=True)
        )

    @cached_property
    def neighbours(self) -> Relation:
        """Each pair of neighbours (a, b), once with each of them as `sensor`."""
        a, b = [pair[0] for pair in self.pairs], [pair[1] for pair in self.pairs]
        return Relation("neighbours", sensor=a + b, a=a + a, b=b + b)

    @cached_property
    def sensors_at_places(self) -> Relation:
        """Each `sensor` with each `place` that it is close to."""
        lon, lat = self.sensors["lon"].to_numpy(), self.sensors["lat"].to_numpy()
        check_crowding(self.close_places, lon, lat, len(self.places), "places", "radius")
        row, place = self.close_places(lon, lat)
        return Relation(
            "close", sensor=self.sensors["sensor"].gather(row).to_list(), place=place.tolist()
        )

    @cached_property
    def places_of_sensors(self) -> Match:
        """Finds the places that each sensor is close to, for `Events.relate`."""
        return Links(*self.sensors_at_places.links(("sensor",), ("place",)))

    @cached_property
    def close_sensors(self) -> NamedSites:
        return _index(self.sensors, "sensor", self.settings.radius)

    @cached_property
    def close_places(self) -> Any:
        return self._cells if self.gridded else _index(self.places, "place", self.settings.radius)

    def _cells(self, lon: Array, lat: Array) -> tuple[Ints, Text]:
        size = 2 * self.settings.radius
        cells, codes = np.unique(spatial.grid_cells(lon, lat, size), return_inverse=True)
        return np.arange(len(lon)), Text.of(spatial.cell_names(cells, size)).take(codes)

    def maximum(self, amount: str) -> dict[str, float]:
        """Return each sensor's greatest `flow` or `count`. One follows from the other."""
        minutes = self.settings.period / 60
        flow, count = (pl.col(name).replace(0, None) for name in ("max_flow", "max_count"))
        most = (
            flow.fill_null(count / minutes) if amount == "flow" else count.fill_null(flow * minutes)
        )
        return dict(self.sensors.group_by("sensor").agg(most.max()).drop_nulls().iter_rows())

    def place_table(self, names: Iterable[str]) -> pl.DataFrame:
        """Return place, lon, lat and name, once for each of these places."""
        wanted = sorted(set(names))
        if self.gridded:
            lon, lat = spatial.cell_centres(wanted, 2 * self.settings.radius)
            return self.places.vstack(
                pl.DataFrame(
                    [wanted, lon, lat, [None] * len(wanted)], self.places.schema, orient="col"
                )
            )
        places = self.places.filter(pl.col("place").is_in(wanted))
        return places.unique("place", keep="first", maintain_order=True).select(
            "place", "lon", "lat", "name"
        )

    def geometry(self, key: tuple[str, ...], entity: str) -> dict[str, Any] | None:
        """Return the GeoJSON geometry of a place, a sensor or a pair of sensors."""
        import shapely

        if key == ("place",) and self.gridded:
            rows = self.place_table([entity])
        elif key == ("place",):
            rows = self.places.filter(place=entity)
        elif key in (("sensor",), ("a", "b")):
            rows = self.sensors.filter(pl.col("sensor").is_in([entity, *entity.split("|")]))
        else:
            return None
        return dict(shapely.union_all(shapes_of(rows)).__geo_interface__) if len(rows) else None


def shapes_of(table: pl.DataFrame) -> Any:
    import shapely

    points: Any = shapely.points(table["lon"].to_numpy(), table["lat"].to_numpy())
    if "geometry" not in table:
        return points
    shapes = shapely.from_wkb(table["geometry"].to_numpy())
    return np.where(shapely.is_missing(shapes), points, shapes)
