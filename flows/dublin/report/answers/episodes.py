"""Congestion as a person would count it: a place's intervals, joined across short gaps."""

import polars as pl

from flows.dublin.report.answers.usual import Calendar
from flows.dublin.report.stored.details import BY_BUSES, BY_SENSORS, PROBABILITY
from flows.dublin.report.stored.findings import Findings
from liffey.report.spans import END, LENGTH, START, chained, overlap, union
from liffey.results.published import utc
from operators.columns.rows import SECOND

WHOLE = ("congestion", BY_BUSES, BY_SENSORS)
"""The fluents that episodes are made of, with their probability. All are kept."""
GAP = 300 * SECOND
_PLACE = ["entity"]


def episodes(whole: Findings, calendar: Calendar) -> pl.DataFrame:
    """Return the episodes, worst first."""
    spans = chained(whole.of("congestion"), _PLACE, GAP)
    chances = whole.of(PROBABILITY)
    percent = (100 * pl.col("value").cast(pl.Float64)).round().cast(pl.Int64)
    spans = spans.with_columns(
        buses=overlap(spans, whole.of(BY_BUSES), _PLACE),
        sensors=overlap(spans, union(whole.at_places(BY_SENSORS), _PLACE), _PLACE),
        weighed=overlap(spans, chances, _PLACE),
        expected=overlap(spans, chances, _PLACE, percent),
    )
    spoke = [pl.when(pl.col(side).sum() > 0).then(pl.lit(side)) for side in ("buses", "sensors")]
    found = spans.group_by("chain").agg(
        pl.col("entity").first(),
        START.min(),
        END.max(),
        pl.col("open").any(),
        congested=LENGTH.sum(),
        intervals=pl.len(),
        probability=(pl.col("expected").sum() / pl.col("weighed").sum() / 100)
        .fill_nan(None)
        .round(2),
        sources=pl.concat_str(spoke, separator=" and ", ignore_nulls=True).replace("", None),
    )
    ranked = (
        found.join(calendar.compare(found), on="chain")
        .rename({"entity": "place"})
        .join(whole.places, on="place", how="left")
        .sort("congested", "start", "place", descending=[True, False, False])
    )
    began = utc(START).dt.to_string("%Y%m%dT%H%M%S%.fZ")
    return ranked.with_row_index("rank", 1).with_columns(id=pl.format("{}@{}", "place", began))
