"""Telling the two passes of the hour apart when clocks go back, by the order of a file's rows."""

import polars as pl

from liffey.formats.fields.dates import DAY, SECOND
from liffey.formats.schema import LINE

_JITTER = 600 * SECOND
_HALF_HOUR = 1800 * SECOND


def second_pass(rows: pl.DataFrame) -> pl.DataFrame:
    """Return `LINE` and `second` for the rows whose pass the order shows.

    `rows` has `LINE`, `entity` and `time` for each of a file's rows in a repeated hour, in
    file order. The clock must be seen to go back exactly once: for the file, or for an entity.
    """
    night = (pl.col("time") // (7 * DAY)).alias("night")
    nights = rows.with_columns(night).partition_by("night")
    empty = pl.DataFrame(schema={LINE: pl.Int64, "second": pl.Boolean})
    return pl.concat([empty, *(_one_night(rows).select(LINE, "second") for rows in nights)]).unique(
        LINE
    )


def _one_night(rows: pl.DataFrame) -> pl.DataFrame:
    step = pl.col("time").diff().fill_null(1)
    whole = rows.with_columns(second=(step < -_JITTER).cum_sum())
    if whole["second"].max() == 1 and _passes_overlap(whole):
        return whole.with_columns(pl.col("second") == 1)
    # Hourly readings do not step back: they give the same time twice.
    hourly = (step == 0) & (pl.len() == 2) & (pl.col("time") % _HALF_HOUR == 0)
    each = rows.with_columns(second=((step < 0) | hourly).cum_sum().over("entity"))
    if each["second"].max() != 1:
        return each.clear().with_columns(pl.col("second") == 1)
    return each.filter(pl.col("second").max().over("entity") == 1).with_columns(
        pl.col("second") == 1
    )


def _passes_overlap(rows: pl.DataFrame) -> bool:
    """A file that is sorted by entity also steps back, but with no entity on both sides."""
    return bool(rows.select((pl.col("second").n_unique().over("entity") == 2).any()).item())
