"""How the lines ran: by the buses' time, by their calls at stops, and by the gaps between them."""

from collections.abc import Iterable
from typing import Any

import polars as pl

from flows.dublin.report.stored.details import ON_LINE
from flows.dublin.report.stored.findings import Findings, listed
from liffey.report.spans import LENGTH, START, overlap, sliced
from liffey.results.formats import microseconds
from operators.columns.rows import SECOND

VISITS = "stop_visits.csv"
_HOUR = 3600 * SECOND
_STATES = ("early", "punctual", "late")
_HEADWAYS = ("bunching", "headway_gap")
_STOP = {"stop": pl.String, "name": pl.String, "lon": pl.Float64, "lat": pl.Float64}
_TALLY = dict.fromkeys(_STATES, pl.Int64)


def by_time(findings: Findings) -> dict[str, Any] | None:
    """Return the seconds that each line's buses spent early, punctual and late, by local hour."""
    if not findings.city["fluents"].keys() >= {ON_LINE, "punctuality"}:
        return None
    last = findings.local(pl.lit(findings.until, pl.Int64))
    shift = pl.select(last.dt.replace_time_zone(None).cast(pl.Int64)).item() - findings.until
    pieces = sliced(findings.of(ON_LINE), _HOUR, shift)
    states = findings.of("punctuality")
    pieces = pieces.with_columns(
        **{state: overlap(pieces, states.filter(value=state), ["entity"]) for state in _STATES},
        hour=findings.local(START).dt.hour(),
    ).filter(pl.sum_horizontal(_STATES) > 0)
    sums = [pl.col(_STATES).sum() // SECOND, pl.col("entity").n_unique().alias("buses")]
    hours = pieces.group_by("value", "hour").agg(sums).sort("hour")
    hours = hours.group_by("value").agg(hours=pl.concat_list("hour", *_STATES, "buses"))
    lines = pieces.group_by("value").agg(sums).join(hours, on="value").rename({"value": "line"})
    return listed(lines.with_columns(seconds=pl.sum_horizontal(_STATES)), "seconds", "line")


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


def headways(findings: Findings) -> dict[str, Any] | None:
    """Return for how long, and how often, each line and direction had bunches and gaps."""
    if not findings.city["fluents"].keys() & set(_HEADWAYS):
        return None
    spans = pl.concat(findings.of(name).with_columns(kind=pl.lit(name)) for name in _HEADWAYS)
    table = spans.group_by("entity").agg(
        *(LENGTH.filter(kind=name).sum().alias(name) // SECOND for name in _HEADWAYS),
        *((pl.col("kind") == name).sum().alias(f"{name}_spells") for name in _HEADWAYS),
        seconds=LENGTH.sum() // SECOND,
    )
    return listed(table, "seconds", "entity")
