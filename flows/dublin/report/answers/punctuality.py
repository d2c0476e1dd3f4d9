"""How the lines ran: by the buses' time, by their calls at stops, and by the gaps between them."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from flows.dublin.report.stored.details import ON_LINE
from flows.dublin.report.stored.findings import Findings, listed
from liffey.report.spans import END, LENGTH, START, overlaps, sliced
from liffey.results.formats import microseconds
from operators.columns.rows import SECOND

VISITS = "stop_visits.csv"
_HOUR = 3600 * SECOND
_STATES = ("early", "punctual", "late")
_HEADWAYS = ("bunching", "headway_gap")
_STOP = {"stop": pl.String, "name": pl.String, "lon": pl.Float64, "lat": pl.Float64}
_BUS_HOUR = {"line": pl.String, "hour": pl.Int8, "bus": pl.String}
_HEADWAY = {"entity": pl.String, "fluent": pl.String, "length": pl.Int64, "spells": pl.Int64}
_TALLY = dict.fromkeys(_STATES, pl.Int64)


class Lines:
    """Each line's bus-time that was early, punctual and late, and its bunches and long gaps.

    `stints` are all the intervals in which a bus was on a line.
    """

    reads = ("punctuality", *_HEADWAYS)

    def __init__(self, stints: Findings) -> None:
        self._fluents, self._until = stints.city["fluents"], stints.until
        last = stints.local(pl.lit(stints.until, pl.Int64))
        self._shift = (
            pl.select(last.dt.replace_time_zone(None).cast(pl.Int64)).item() - stints.until
        )
        self._stints, self._hour = stints.of(ON_LINE), stints.local(START).dt.hour()
        self._times = pl.DataFrame(schema={**_BUS_HOUR, **_TALLY})
        self._headways = pl.DataFrame(schema=_HEADWAY)

    def add(self, intervals: pl.DataFrame) -> None:
        spans = intervals.filter(pl.col("fluent").is_in(self.reads))
        spans = spans.with_columns(END.clip(None, self._until))
        if len(states := spans.filter(fluent="punctuality")):
            times = pl.concat([self._times, self._on_lines(states)])
            self._times = times.group_by(*_BUS_HOUR).sum()
        if len(spans := spans.filter(pl.col("fluent") != "punctuality")):
            new = spans.select("entity", "fluent", length=LENGTH, spells=pl.lit(1, pl.Int64))
            self._headways = pl.concat([self._headways, new]).group_by("entity", "fluent").sum()

    def _on_lines(self, states: pl.DataFrame) -> pl.DataFrame:
        reach = states.group_by("entity").agg(first=START.min(), last=END.max())
        stints = self._stints.join(reach, on="entity").with_columns(
            start=pl.max_horizontal(START, "first"), end=pl.min_horizontal(END, "last")
        )
        pieces = sliced(stints, _HOUR, self._shift)
        weights = {state: pl.col("value") == state for state in _STATES}
        times = overlaps(pieces, states, ["entity"], weights)
        table = pieces.select(line="value", hour=self._hour, bus="entity", **times)
        return table.filter(pl.sum_horizontal(_STATES) > 0)

    def shares(self) -> dict[str, Any] | None:
        """Return each line's seconds in each state and its buses, in all and by local hour."""
        if not self._fluents.keys() >= {ON_LINE, "punctuality"}:
            return None
        sums = [pl.col(_STATES).sum() // SECOND, pl.col("bus").n_unique().alias("buses")]
        hours = self._times.group_by("line", "hour").agg(sums).sort("hour")
        hours = hours.group_by("line").agg(hours=pl.concat_list("hour", *_STATES, "buses"))
        lines = self._times.group_by("line").agg(sums).join(hours, on="line")
        return listed(lines.with_columns(seconds=pl.sum_horizontal(_STATES)), "seconds", "line")

    def headways(self) -> dict[str, Any] | None:
        """Return for how long, and how often, each line and direction had bunches and gaps."""
        if not self._fluents.keys() & set(_HEADWAYS):
            return None
        length, spells = pl.col("length") // SECOND, pl.col("spells")
        table = self._headways.group_by("entity").agg(
            *(length.filter(fluent=name).sum().alias(name) for name in _HEADWAYS),
            *(spells.filter(fluent=name).sum().alias(f"{name}_spells") for name in _HEADWAYS),
            seconds=length.sum(),
        )
        return listed(table, "seconds", "entity")


class Visits:
    """Calls at stops that were early, punctual and late: by line and local hour, and by stop."""

    def __init__(self, pieces: Iterable[pl.DataFrame], city: dict[str, Any]) -> None:
        self._hours = pl.DataFrame(schema={"line": pl.String, "hour": pl.Int8, **_TALLY})
        self.stops = pl.DataFrame(schema={**_STOP, **_TALLY})
        delay = pl.col("delay").cast(pl.Float64)
        early, late = delay < city["early"], delay >= city["late"]
        due = microseconds(pl.coalesce("schedule_arrival_time", "schedule_departure_time"))
        due = due.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(city["timezone"])
        for piece in pieces:
            visits = piece.select(
                pl.col("line").fill_null("no line"),
                stop="stop_id",
                name="stop_name",
                lon=pl.col("stop_lon").cast(pl.Float64),
                lat=pl.col("stop_lat").cast(pl.Float64),
                hour=due.dt.hour(),
                early=early,
                punctual=~early & ~late,
                late=late,
            ).cast(pl.Schema(_TALLY))
            hours = pl.concat([self._hours, visits.select(self._hours.columns).drop_nulls()])
            self._hours = hours.group_by("line", "hour").sum()
            stops = pl.concat([self.stops, visits.select(self.stops.columns)])
            self.stops = stops.group_by(*_STOP).sum().sort(*_STOP)

    def shares(self) -> dict[str, Any] | None:
        if not len(self._hours):
            return None
        lines = self._hours.sort("hour").group_by("line")
        totals = lines.agg(pl.col(_STATES).sum(), hours=pl.concat_list("hour", *_STATES))
        visits = pl.sum_horizontal(_STATES)
        stops = self.stops.filter(visits > 0).drop("lon", "lat")
        return {
            "lines": listed(totals.with_columns(visits=visits), "visits", "line"),
            "stops": listed(
                stops.with_columns(missed=visits - pl.col("punctual")), "missed", "stop"
            ),
        }
