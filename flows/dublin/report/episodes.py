"""Congestion as a person would count it: a place's intervals, joined across short gaps."""

import json

import polars as pl

from flows.dublin.report.details import BY_BUSES, BY_SENSORS, HEARD, PROBABILITY
from flows.dublin.report.findings import Findings
from flows.dublin.report.recording import EPISODE_POINTS, EPISODES
from liffey.report.spans import END, LENGTH, START, chained, overlap, sliced, union
from liffey.results.formats import TIME_FORMAT, csv_bytes
from liffey.results.published import utc
from operators.columns.rows import SECOND

NEEDED = ("congestion", BY_BUSES, BY_SENSORS, PROBABILITY)
"""The fluents that episodes are made of. They are wanted for the whole run."""

GAP = 300 * SECOND
_MINUTE, _SLOT, _DAY = 60 * SECOND, 1800 * SECOND, 86400 * SECOND
_FEWEST_SLOTS, _FEWEST_SLOW_SLOTS, _FEWEST_DAYS = 2, 6, 2
_PLACE = ["entity"]


def episodes(whole: Findings, recent: Findings) -> pl.DataFrame:
    """Return the episodes in `whole`, worst first. What is usual is judged from `recent`."""
    spans = chained(whole.of("congestion"), _PLACE, GAP)
    chances, chance = whole.of(PROBABILITY), pl.col("value").cast(pl.Float64)
    spans = spans.with_columns(
        buses=overlap(spans, whole.of(BY_BUSES), _PLACE),
        sensors=overlap(spans, union(whole.at_places(BY_SENSORS), _PLACE), _PLACE),
        weighed=overlap(spans, chances, _PLACE),
        expected=overlap(spans, chances, _PLACE, chance),
    )
    spoke = [pl.when(pl.col(side).sum() > 0).then(pl.lit(side)) for side in ("buses", "sensors")]
    found = spans.group_by("chain").agg(
        pl.col("entity").first(),
        START.min(),
        END.max(),
        pl.col("open").any(),
        congested=LENGTH.sum(),
        intervals=pl.len(),
        probability=(pl.col("expected").sum() / pl.col("weighed").sum()).fill_nan(None).round(2),
        sources=pl.concat_str(spoke, separator=" and ", ignore_nulls=True).replace("", None),
    )
    ranked = (
        found.join(_usual(found, recent), on="chain")
        .rename({"entity": "place"})
        .join(whole.places, on="place", how="left")
        .sort("congested", "start", "place", descending=[True, False, False])
    )
    began = utc(START).dt.to_string("%Y%m%dT%H%M%S%.fZ")
    return ranked.with_row_index("rank", 1).with_columns(id=pl.format("{}@{}", "place", began))


def _usual(found: pl.DataFrame, recent: Findings) -> pl.DataFrame:
    """Compare each episode with the other half hours in which its place had data."""
    slow = pl.col("slow")
    seen = [
        sliced(recent.of(fluent), _SLOT).select("entity", "slot", slow=pl.lit(fluent != HEARD))
        for fluent in ((HEARD, "congestion") if HEARD in recent.city["fluents"] else ())
    ]
    if not seen:
        return found.select("chain", usual=pl.lit("unknown"))
    slots = pl.concat(seen).filter(pl.col("entity").is_in(found["entity"].unique().implode()))
    slots = slots.group_by("entity", "slot").agg(slow.any())
    # Each of an episode's own slots, with what the place was like at that clock time on any day.
    wall = recent.local(pl.col("slot") * _SLOT).dt.replace_time_zone(None).cast(pl.Int64)
    slots = slots.with_columns(clock=wall % _DAY)
    totals = slots.group_by("entity").agg(seen=pl.len(), slow=slow.sum())
    by_clock = slots.group_by("entity", "clock").agg(days=pl.len(), slow_days=slow.sum())
    own = (
        sliced(found.select("chain", "entity", "start", "end"), _SLOT)
        .join(slots.select("entity", "slot", own=pl.lit(1)), on=["entity", "slot"], how="left")
        .with_columns(pl.col("own").fill_null(0), clock=wall % _DAY)
        .join(by_clock, on=["entity", "clock"], how="left")
        .group_by("chain")
        .agg(
            pl.col("own").sum(),
            days=(pl.col("days").fill_null(0) - pl.col("own")).mean(),
            slow_days=(pl.col("slow_days").fill_null(0) - pl.col("own")).mean(),
        )
    )
    others, slow_others = pl.col("seen") - pl.col("own"), slow - pl.col("own")
    mostly, days = 2 * slow_others >= others, pl.col("days")
    recurs = (days > 0) & (2 * pl.col("slow_days") >= days)
    usual = (
        pl.when(mostly & (slow_others >= _FEWEST_SLOW_SLOTS) | (pl.col("own") >= _DAY // _SLOT))
        .then(pl.lit("always slow"))
        .when(recurs & (days >= _FEWEST_DAYS))
        .then(pl.lit("usual at this time"))
        .when(~mostly & ~recurs & (others >= _FEWEST_SLOTS))
        .then(pl.lit("worse than usual"))
        .otherwise(pl.lit("unknown"))
    )
    compared = found.join(totals, on="entity", how="left").join(own, on="chain", how="left")
    return compared.select("chain", usual=usual)


def files(found: pl.DataFrame, whole: Findings) -> dict[str, bytes]:
    """Return episodes.csv and episodes.geojson."""
    end, local = pl.when(~pl.col("open")).then(END), "%Y-%m-%d %H:%M:%S"
    table = found.select(
        *("id", "rank", "place", "name", "lon", "lat"),
        start=utc(START).dt.to_string(TIME_FORMAT),
        end=utc(end).dt.to_string(TIME_FORMAT),
        start_local=whole.local(START).dt.to_string(local),
        end_local=whole.local(end).dt.to_string(local),
        timezone=pl.lit(whole.city["timezone"]),
        minutes=(LENGTH / _MINUTE).round(2),
        congested_minutes=(pl.col("congested") / _MINUTE).round(2),
        **{name: name for name in ("intervals", "probability", "sources", "usual")},
    )
    point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list("lon", "lat"))
    features = table.select(
        type=pl.lit("Feature"),
        id="id",
        geometry=pl.when(pl.col("lon").is_not_null()).then(point),
        properties=pl.struct(pl.all()),
    )
    collection = json.dumps({"type": "FeatureCollection", "features": None})
    return {
        EPISODES: csv_bytes(table, header=True),
        EPISODE_POINTS: collection.replace("null", features.write_json()).encode() + b"\n",
    }
