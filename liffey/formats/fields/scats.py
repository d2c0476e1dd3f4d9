"""SCATS exports as ordinary readings: a sensor is a site's detector, and a row is one period."""

from dataclasses import replace

import polars as pl

from liffey.formats.fields.values import parse_ids
from liffey.formats.layouts.headers import QUARTERS, Field
from liffey.formats.layouts.raw import Raw
from liffey.formats.schema import LINE

JOINER = "-"
"""Stands between the site and the detector in a sensor's name."""

_ENDS = {name: f"{(i + 1) // 4:02}:{(i + 1) % 4 * 15:02}" for i, name in enumerate(QUARTERS)}
# What a controller writes for a detector in alarm. No lane carries as many in a quarter-hour.
_ALARMS = ["2046", "2047"]


def reshape(raw: Raw) -> Raw:
    """Return the rows in long form, or as they are if they are no SCATS export."""
    frame, fields, notes = raw.frame, raw.fields, dict(raw.notes)
    if "site" in fields and "detector" in fields:
        site, detector = (parse_ids(frame[name], drop_point=True) for name in ("site", "detector"))
        frame = frame.drop("site", "detector").with_columns(sensor=site + JOINER + detector)
        fields = {**fields, "sensor": fields["detector"]}
        notes["detectors"] = f"a sensor is named SITE{JOINER}DETECTOR"
    if QUARTERS[0] in fields:
        count = pl.col("count")
        frame = (
            frame.select(LINE, "sensor", "date", pl.col(QUARTERS).cast(pl.String))
            .unpivot(index=[LINE, "sensor", "date"], variable_name="time", value_name="count")
            .with_columns(
                pl.col("time").replace_strict(_ENDS),
                pl.when(count.is_in(_ALARMS)).then(None).otherwise(count).alias("count"),
            )
            .sort(LINE, maintain_order=True)
        )
        fields = {**fields, "time": Field(-1, "end_time"), "count": Field(-1, "count")}
        notes["quarters"] = "V00 to V95 are counts of 900 s, each dated at its end"
    return replace(raw, frame=frame, fields=fields, notes=notes)
