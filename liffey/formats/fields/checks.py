"""What makes a row unusable once its values are read."""

from collections.abc import Iterable
from typing import cast

import polars as pl

from liffey.formats import crs
from liffey.formats.fields.values import where
from liffey.formats.schema import LINE, Column, Schema


def out_of_range(
    column: Column, numbers: pl.Series, grid: str | None
) -> Iterable[pl.Series | None]:
    if column.low is None and column.high is None:
        return
    low, high = (cast(float | None, end) for end in (numbers.min(), numbers.max()))
    if low is None or high is None:
        return
    below, above = (
        column.low is not None and low < column.low,
        column.high is not None and high > column.high,
    )
    if not (below or above):
        return
    hint = ""
    if column.name in ("lon", "lat"):
        hint = "; lon and lat must be degrees, and if they are swapped set swap_lon_lat"
        if grid:
            yield where(numbers.is_infinite(), f"is outside the grid {grid}")
        else:
            yield where(numbers.abs() > 1000, f"is not degrees; {crs.HINT}")
    elif column.low == 0:
        hint = "; it may be an error code"
    if below:
        yield where(numbers < column.low, f"is below {column.low:g}{hint}")
    if above:
        hint += ", or in a unit to be named in units" if column.units else ""
        yield where(numbers > column.high, f"is above {column.high:g}{hint}")


def row_problems(schema: Schema, table: pl.DataFrame) -> Iterable[pl.Series | None]:
    if "lon" in table and "lat" in table and (table["lat"] == 0).any():
        unset = (table["lon"] == 0) & (table["lat"] == 0)
        yield where(unset, "position 0,0 stands for no position")
    numbers = [c.name for c in schema.columns if c.kind == "number" and c.name in table]
    if schema.one_of and all(table[name].has_nulls() for name in numbers):
        empty = table.select(
            pl.all_horizontal(pl.col(LINE).is_not_null(), *(pl.col(n).is_null() for n in numbers))
        )
        yield where(empty.to_series(), f"no {' or '.join(schema.one_of)}")
