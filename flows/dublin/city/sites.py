"""Positions for detectors and lanes, from a list that has only their sites."""

from dataclasses import replace
from itertools import chain

import polars as pl

from flows.dublin.city.tables import READINGS, SENSORS
from liffey.formats.fields.reshape import JOINER
from liffey.formats.schema import Block
from liffey.formats.tables import TableSettings, read_blocks, read_table

_COMPOUND = {"detectors", "id"}
"""The notes of a table whose sensors are named after their sites."""


def read_sensors(
    sensors: TableSettings, readings: TableSettings | None = None, timezone: str = "UTC"
) -> Block:
    """Return the sensors table, with a site replaced by those of its detectors that are read."""
    table = read_table(sensors, SENSORS, timezone)
    if readings is None or not readings.path or table.notes.keys() & _COMPOUND:
        return table
    blocks = read_blocks(readings, READINGS, timezone, wanted=())
    first = next(blocks, None)
    if first is None or not first.notes.keys() & _COMPOUND:
        return table
    names = pl.concat(
        [block.rows["sensor"].unique().cast(pl.String) for block in chain([first], blocks)]
    )
    detectors = names.unique().sort().to_frame()
    name = pl.col("sensor")
    listed = table.rows.join(detectors, on="sensor", how="semi")
    # Exports pad a site's number with zeros, and site lists often do not.
    known = {site.lstrip("0") for site in table.rows["sensor"]}

    def site_of(sensor: str) -> str | None:
        parts = sensor.lstrip("0").split(JOINER)
        starts = (JOINER.join(parts[:end]) for end in range(len(parts) - 1, 0, -1))
        return next((start for start in starts if start in known), None)

    site = name.replace_strict(
        {each: site_of(each) for each in detectors["sensor"]}, return_dtype=pl.String
    )
    sites = table.rows.with_columns(site=name.str.strip_chars_start("0")).drop("sensor")
    placed = (
        detectors.join(listed, on="sensor", how="anti")
        .with_columns(site=site)
        .join(sites.unique("site", keep="first"), on="site")
        .select(table.rows.columns)
    )
    rows = pl.concat([listed, placed]).sort("sensor", maintain_order=True)
    notes = {**table.notes, "detectors": "each detector is at its site's position"}
    return replace(table, rows=rows, notes=notes) if len(rows) else table
