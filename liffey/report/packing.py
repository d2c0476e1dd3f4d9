"""Frames in the compact form that a page unpacks."""

from typing import Any

import polars as pl

from operators.columns.rows import OPEN, SECOND


def numbers(column: pl.Series) -> str:
    """Return whole numbers as one text, which takes far less memory than a list of them."""
    return column.to_frame().write_csv(include_header=False, line_terminator=",")[:-1]


def rising(column: pl.Series) -> str:
    """Return each number's difference from the one before, which is short where they are sorted."""
    return numbers(column - column.shift(fill_value=0))


def packed(intervals: pl.DataFrame) -> dict[str, Any]:
    """Return one fluent's intervals by entity, in whole seconds. An open one has length -1."""
    entities, values = (intervals[name].unique().sort() for name in ("entity", "value"))
    # Numbers sort several times as fast as names.
    ordered = intervals.select(
        "start",
        "end",
        entity=pl.col("entity").cast(pl.Enum(entities)).to_physical(),
        value=pl.col("value").cast(pl.Enum(values)).to_physical(),
    ).sort("entity", "start", "value")
    start = ordered["start"] // SECOND
    length = (ordered["end"] // SECOND - start).set(ordered["end"] == OPEN, -1)
    return {
        "entities": entities.to_list(),
        "counts": numbers(ordered["entity"].rle().struct.field("len")),
        "values": values.to_list(),
        "value": numbers(ordered["value"]) if len(values) > 1 else "",
        "start": rising(start),
        "length": numbers(length),
    }
