"""A run's intervals and its city, as the page and the episodes read them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

import spatial
from liffey.report.spans import END, START
from operators.columns.rows import OPEN

MOST_ROWS = 2000
_POINT = {"lon": pl.Float64, "lat": pl.Float64}
_PLACES = {"place": pl.String, **_POINT, "name": pl.String}


def listed(table: pl.DataFrame, size: str, name: str) -> dict[str, Any]:
    """Return a table for the page: how many rows it has, and the largest of them."""
    ranked = table.sort(size, name, descending=[True, False])
    return {"count": len(ranked), "rows": ranked.head(MOST_ROWS).to_dicts()}


@dataclass(frozen=True)
class Findings:
    """`intervals` has all that end after `since`. `until` is the latest time that is known."""

    city: dict[str, Any]
    intervals: pl.DataFrame
    since: int
    until: int

    def of(self, fluent: str) -> pl.DataFrame:
        """Return entity, value, start, end and `open`, cut to the times that are known."""
        spans = self.intervals.filter(fluent=fluent).drop("fluent")
        return spans.with_columns(
            start=START.clip(self.since, self.until),
            end=END.clip(None, self.until),
            open=END == OPEN,
        )

    @cached_property
    def close(self) -> pl.DataFrame:
        return pl.DataFrame(
            self.city["close"], {"sensor": pl.String, "place": pl.String}, orient="row"
        )

    def at_places(self, fluent: str) -> pl.DataFrame:
        """Return a sensor's intervals once for each close place, which becomes the entity."""
        spans = self.of(fluent).rename({"entity": "sensor"})
        return spans.join(self.close, on="sensor").rename({"place": "entity"})

    @cached_property
    def places(self) -> pl.DataFrame:
        """Return place, lon, lat and name. A grid's places are the cells that have an interval."""
        rows: Iterable[Any] = self.city["places"]
        if self.city["gridded"]:
            about = [name for name, key in self.city["fluents"].items() if key == ["place"]]
            cells = self.intervals.filter(pl.col("fluent").is_in(about))["entity"].unique().sort()
            lon, lat = spatial.cell_centres(cells, 2 * self.city["radius"])
            names = cells.str.replace_all("([NSEW])", "° $1").str.replace("_", ", ")
            rows = zip(cells, lon.round(6).tolist(), lat.round(6).tolist(), names, strict=True)
        places = pl.DataFrame(list(rows), _PLACES, orient="row")
        return places.with_columns(pl.col("name").fill_null(pl.col("place")))

    @cached_property
    def landmarks(self) -> pl.DataFrame:
        """Return the places that were given, which a grid's are not."""
        return self.places.clear() if self.city["gridded"] else self.places

    @cached_property
    def sensors(self) -> pl.DataFrame:
        """Return sensor, lon, lat and name: its own, or else that of a place that it is at."""
        table = pl.DataFrame(self.city["sensors"], {"sensor": pl.String, **_POINT}, orient="row")
        named = self.landmarks.filter(pl.col("name") != pl.col("place"))
        at = self.close.join(named, on="place").sort("place", descending=True)
        names = {**dict(at.select("sensor", "name").iter_rows()), **self.city.get("streets", {})}
        return table.with_columns(name=pl.Series(map(names.get, table["sensor"]), dtype=pl.String))

    def local(self, micros: pl.Expr) -> pl.Expr:
        return micros.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.city["timezone"])
