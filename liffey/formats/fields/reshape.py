"""Wide rows as long ones, and ids that are made of several columns."""

from dataclasses import replace
from pathlib import PurePosixPath

import polars as pl

from liffey.formats.fields.values import parse_ids, trim
from liffey.formats.layouts.headers import Headers
from liffey.formats.layouts.raw import Raw
from liffey.formats.layouts.spellings import FILE, QUARTERS, Field
from liffey.formats.schema import LINE

JOINER = "-"
"""Stands between the site and the detector in a sensor's name."""

_ENDS = {name: f"{(i + 1) // 4:02}:{(i + 1) % 4 * 15:02}" for i, name in enumerate(QUARTERS)}
# What a controller writes for a detector in alarm. No lane carries as many in a quarter-hour.
_ALARMS = ["2046", "2047"]
_STOPPED = {"stoppedat": 1.0, "intransitto": 0.0, "incomingat": 0.0}


def reshape(raw: Raw, headers: Headers, source: str) -> Raw:
    """Return one row for each reading or report, with its id in one column."""
    raw = _named(raw, headers, source)
    if "stop_status" in raw.frame:
        status = (
            pl.col("stop_status").cast(pl.String).str.to_lowercase().str.replace_all("[ _]", "")
        )
        stopped = status.replace_strict(_STOPPED, default=None)
        raw = replace(raw, frame=raw.frame.with_columns(at_stop=stopped))
    if QUARTERS[0] in raw.fields:
        return _quarters(raw)
    return _melted(raw, headers) if any(field.owner for field in raw.fields.values()) else raw


def _named(raw: Raw, headers: Headers, source: str) -> Raw:
    frame, entity = raw.frame, headers.schema.entity
    if "site" in raw.fields and "detector" in raw.fields:
        site, detector = (parse_ids(frame[name], drop_point=True) for name in ("site", "detector"))
        frame = frame.drop("site", "detector").with_columns(sensor=site + JOINER + detector)
        note = {"detectors": f"a sensor is named SITE{JOINER}DETECTOR"}
        fields = {**raw.fields, "sensor": raw.fields["detector"]}
        return replace(raw, frame=frame, fields=fields, notes={**raw.notes, **note})
    if not headers.id_parts:
        return raw
    stem = PurePosixPath(source.removesuffix(".gz")).with_suffix("").as_posix() if source else ""
    parts = [
        pl.lit(stem if header == FILE else parse_ids(frame[name], True) if name in frame else None)
        for name, header in headers.id_parts.items()
    ]
    joiner = headers.schema.joiner
    frame = frame.with_columns(pl.concat_str(parts, separator=joiner).alias(entity))
    note = {"id": f"a {entity} is named {joiner.join(headers.id_parts.values())}"}
    return replace(raw, frame=frame, notes={**raw.notes, **note})


def _quarters(raw: Raw) -> Raw:
    """SCATS gives a day to a row."""
    count = pl.col("count")
    frame = (
        raw.frame.select(LINE, "sensor", "date", pl.col(QUARTERS).cast(pl.String))
        .unpivot(index=[LINE, "sensor", "date"], variable_name="time", value_name="count")
        .with_columns(
            pl.col("time").replace_strict(_ENDS),
            pl.when(count.is_in(_ALARMS)).then(None).otherwise(count).alias("count"),
        )
        .sort(LINE, maintain_order=True)
    )
    fields = {**raw.fields, "time": Field(-1, "end_time"), "count": Field(-1, "count")}
    note = {"quarters": "V00 to V95 are counts of 900 s, each dated at its end"}
    return replace(raw, frame=frame, fields=fields, notes={**raw.notes, **note})


def _melted(raw: Raw, headers: Headers) -> Raw:
    """Give each owner of columns its own rows. Where all its cells are empty, it has none."""
    entity, joiner = headers.schema.entity, headers.schema.joiner
    owners: dict[tuple[tuple[str, str], ...], dict[str, str]] = {}
    fields = {name: field for name, field in raw.fields.items() if not field.owner}
    shared = raw.frame.select(name for name in raw.frame.columns if " of " not in name)
    for name, field in raw.fields.items():
        if field.owner and name in raw.frame:
            column = name.partition(" of ")[0]
            owners.setdefault(field.owner, {})[column] = name
            fields.setdefault(column, field)
    group = next((name for name in (entity, "group") if name in shared), None)
    prefix = parse_ids(shared[group], drop_point=True) + joiner if group else ""
    parts = []
    for owner, columns in owners.items():
        values = [trim(raw.frame[name].cast(pl.String)).alias(to) for to, name in columns.items()]
        ids = {name: pl.lit(value) for name, value in owner}
        part = shared.with_columns(*values, **ids | {entity: pl.lit(prefix) + ids[entity]})
        parts.append(part.filter(pl.any_horizontal(pl.col(columns).is_not_null())))
    frame = pl.concat(parts, how="diagonal").sort(LINE, maintain_order=True) if parts else shared
    notes = {**raw.notes, "wide": f"each {entity} has its own columns"}
    if group:
        notes["id"] = (
            f"a {entity} is named {raw.fields.get(group, Field(0, 'id')).header}{joiner}COLUMN"
        )
    return replace(raw, frame=frame, fields=fields, notes=notes)
