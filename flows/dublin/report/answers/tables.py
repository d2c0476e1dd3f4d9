"""The analyst's files: each a CSV, and GeoJSON where its rows have a position."""

import json

import polars as pl

from flows.dublin.report.answers.answers import Answers
from flows.dublin.report.answers.bottlenecks import COLUMNS
from flows.dublin.report.stored.names import BOTTLENECKS, EPISODES, EQUIPMENT, as_geojson
from liffey.report.spans import END, LENGTH, START
from liffey.results.formats import TIME_FORMAT, csv_bytes
from liffey.results.published import utc
from operators.columns.rows import SECOND

_MINUTE, _LOCAL = 60 * SECOND, "%Y-%m-%d %H:%M:%S"


def files(answers: Answers) -> dict[str, bytes]:
    """Return those that the run's fluents can fill."""
    found: dict[str, bytes] = {}
    if "congestion" in answers.findings.city["fluents"]:
        bottlenecks = answers.bottlenecks.select("rank", *COLUMNS)
        for name, table, key in (
            (BOTTLENECKS, bottlenecks, "rank"),
            (EPISODES, _episodes(answers), "id"),
        ):
            found |= {name: csv_bytes(table, header=True), as_geojson(name): _geojson(table, key)}
    found[EQUIPMENT] = csv_bytes(_equipment(answers), header=True)
    return found


def _episodes(answers: Answers) -> pl.DataFrame:
    end, local = pl.when(~pl.col("open")).then(END), answers.findings.local
    return answers.episodes.select(
        *("id", "rank", "place", "name", "lon", "lat"),
        start=utc(START).dt.to_string(TIME_FORMAT),
        end=utc(end).dt.to_string(TIME_FORMAT),
        start_local=local(START).dt.to_string(_LOCAL),
        end_local=local(end).dt.to_string(_LOCAL),
        timezone=pl.lit(answers.findings.city["timezone"]),
        minutes=(LENGTH / _MINUTE).round(2),
        congested_minutes=(pl.col("congested") / _MINUTE).round(2),
        **{name: name for name in ("intervals", "probability", "sources", "usual")},
    )


def _equipment(answers: Answers) -> pl.DataFrame:
    cleared = pl.when(~pl.col("ongoing")).then(END)
    return answers.equipment.select(
        *("id", "kind", "name", "lon", "lat", "fault"),
        since=utc(START).dt.to_string(TIME_FORMAT),
        since_local=answers.findings.local(START).dt.to_string(_LOCAL),
        status="status",
        cleared=utc(cleared).dt.to_string(TIME_FORMAT),
        spells="spells",
        hours=(pl.col("length") / (60 * _MINUTE)).round(2),
        first_seen=utc(pl.col("first")).dt.to_string(TIME_FORMAT),
        other_faults="other_faults",
        evidence="evidence",
    )


def _geojson(table: pl.DataFrame, key: str) -> bytes:
    point = pl.struct(type=pl.lit("Point"), coordinates=pl.concat_list("lon", "lat"))
    features = table.select(
        type=pl.lit("Feature"),
        id=key,
        geometry=pl.when(pl.col("lon").is_not_null()).then(point),
        properties=pl.struct(pl.all()),
    )
    collection = json.dumps({"type": "FeatureCollection", "features": None})
    return collection.replace("null", features.write_json()).encode() + b"\n"
