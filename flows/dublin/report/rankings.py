"""The page's tables: what to mend, what was discarded, and how the lines ran."""

from typing import Any

import polars as pl

from flows.dublin.report.details import DISCARDED_READINGS, DISCARDED_REPORTS, ON_LINE
from flows.dublin.report.findings import Findings
from liffey.report.spans import END, LENGTH, START, overlap, sliced, union
from operators.columns.rows import SECOND

_MOST_ROWS, _MOST_BLAMED = 2000, 6
_HOUR = 3600 * SECOND
_STATES = ("early", "punctual", "late")


def _listed(table: pl.DataFrame, name: str) -> dict[str, Any]:
    ranked = table.sort("seconds", name, descending=[True, False])
    return {"count": len(ranked), "rows": ranked.head(_MOST_ROWS).to_dicts()}


def faults(findings: Findings, faulty: str, noisy: str) -> dict[str, Any] | None:
    """Rank sources by how long they were faulty or, by rules that name no fault, noisy."""
    fluent = next((name for name in (faulty, noisy) if name in findings.city["fluents"]), None)
    if fluent is None:
        return None
    spans = findings.of(fluent)
    each = spans.group_by("entity", "value").agg(length=LENGTH.sum(), open=pl.col("open").any())
    kinds = each.sort("length", "value", descending=[True, False]).group_by("entity")
    longest = LENGTH.eq(LENGTH.max())
    times = union(spans, ["entity"]).group_by("entity")
    table = times.agg(
        seconds=LENGTH.sum() // SECOND,
        at=((START + END) // 2).filter(longest).min() // SECOND,
    ).join(kinds.agg(kinds="value", open=pl.col("open").any()), on="entity")
    return {"fluent": fluent, **_listed(table, "entity")}


def discarded(findings: Findings) -> dict[str, Any] | None:
    """Rank places by the congestion that distrusted sources claimed and the result lacks."""
    if not findings.city["fluents"].keys() & {DISCARDED_READINGS, DISCARDED_REPORTS}:
        return None
    readings = findings.at_places(DISCARDED_READINGS).select(
        "entity", "start", "end", source="sensor", kind=pl.lit("sensor")
    )
    claims = pl.concat([readings, _reports(findings)])
    congestion = findings.of("congestion")

    def lost(spans: pl.DataFrame) -> pl.DataFrame:
        kept = overlap(spans, congestion, ["entity"])
        return spans.with_columns(lost=LENGTH - kept).filter(pl.col("lost") > 0)

    seconds, longest = pl.col("lost").sum() // SECOND, pl.col("lost") == pl.col("lost").max()
    blamed = lost(claims).group_by("entity", "kind", "source").agg(seconds=seconds)
    blamed = blamed.sort("seconds", "kind", "source", descending=[True, False, False])
    sources = blamed.group_by("entity").agg(
        sources=pl.concat_list("kind", "source").head(_MOST_BLAMED), blamed=pl.len()
    )
    places = lost(union(claims, ["entity"])).group_by("entity")
    table = places.agg(seconds=seconds, at=((START + END) // 2).filter(longest).min() // SECOND)
    return {
        "seconds": table["seconds"].sum(),
        **_listed(table.join(sources, on="entity"), "entity"),
    }


def _reports(findings: Findings) -> pl.DataFrame:
    """Part each `place|bus`. Either name may have a bar, so the longest known place is taken."""
    spans, known = findings.of(DISCARDED_REPORTS), set(findings.places["place"])

    def place_of(pair: str) -> str:
        starts = [pair[:index] for index, letter in enumerate(pair) if letter == "|"]
        return next((start for start in reversed(starts) if start in known), starts[0])

    places = {pair: place_of(pair) for pair in spans["entity"].unique()}
    place = pl.col("entity").replace(places)
    bus = pl.col("entity").str.slice(place.str.len_chars() + 1)
    return spans.select(place, "start", "end", source=bus, kind=pl.lit("bus"))


def punctuality(findings: Findings) -> dict[str, Any] | None:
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
    return _listed(lines.with_columns(seconds=pl.sum_horizontal(_STATES)), "line")
