"""A run's intervals and its city, as the page and the episodes read them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

import spatial
from liffey.report.recent import NO_INTERVALS
from liffey.report.spans import END, START
from operators.columns.rows import OPEN

_PLACES = {"place": pl.String, "lon": pl.Float64, "lat": pl.Float64, "name": pl.String}


@dataclass(frozen=True)
class Findings:
    """`intervals` has all that end after `since`. `until` is the latest time that is known."""

    city: dict[str, Any]
    intervals: pl.DataFrame
    since: int
    until: int

    def of(self, fluent: str) -> pl.DataFrame:
        """Return entity, value, start, end and `open`, cut to the times that are known."""
        spans = self.fluents.get(fluent, NO_INTERVALS).drop("fluent")
        return spans.with_columns(
            start=START.clip(self.since, self.until),
            end=END.clip(None, self.until),
            open=END == OPEN,
        )

    @cached_property
    def fluents(self) -> dict[str, pl.DataFrame]:
        return {name: part for (name,), part in self.intervals.group_by("fluent")}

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

    def local(self, micros: pl.Expr) -> pl.Expr:
        return micros.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.city["timezone"])
