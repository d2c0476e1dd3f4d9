"""Congestion that distrusted sources claimed, and the result lacks."""

from typing import Any

import polars as pl

from flows.dublin.report.stored.details import DISCARDED_READINGS, DISCARDED_REPORTS
from flows.dublin.report.stored.findings import Findings, listed
from liffey.report.spans import END, LENGTH, START, overlap, union
from operators.columns.rows import SECOND

_MOST_BLAMED = 6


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
        **listed(table.join(sources, on="entity"), "seconds", "entity"),
    }


def _reports(findings: Findings) -> pl.DataFrame:
    """Part each `place|bus`. Either name may have a bar, so the longest known place is taken."""
    spans, known = findings.of(DISCARDED_REPORTS), set(findings.places["place"])

    def place_of(pair: str) -> str:
        starts = [pair[:index] for index, letter in enumerate(pair) if letter == "|"]
        return next((start for start in reversed(starts) if start in known), starts[0])

    odd = spans["entity"].filter(spans["entity"].str.count_matches("|", literal=True) > 1)
    place = pl.col("entity").replace_strict(
        {pair: place_of(pair) for pair in odd.unique()},
        default=pl.col("entity").str.split_exact("|", 1).struct[0],
        return_dtype=pl.String,
    )
    bus = pl.col("entity").str.slice(place.str.len_chars() + 1)
    return spans.select(place.alias("entity"), "start", "end", source=bus, kind=pl.lit("bus"))
