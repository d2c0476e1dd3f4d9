"""Rows that have been split into columns but not yet typed or checked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from liffey.formats.layouts.headers import Fields
from liffey.formats.schema import LINE, REJECTED

Text = Callable[[Sequence[int]], list[str]]


def rejections(rows: Iterable[tuple[int, str, str]] = ()) -> pl.DataFrame:
    return pl.DataFrame(list(rows), REJECTED, orient="row")


@dataclass(frozen=True)
class Raw:
    """`frame` has `LINE` and a column for each of `fields`, under the schema's name for it."""

    frame: pl.DataFrame
    fields: Fields
    text: Text
    rejected: pl.DataFrame = field(default_factory=rejections)
    notes: Mapping[str, str] = field(default_factory=dict)
    separator: str | None = None
    in_degrees: bool = False
    """Whether the `crs` setting has been applied already."""


Job = Callable[[Mapping[str, pl.DataType]], Raw]
"""Parses one block, on any worker. It may use the given types for columns that fit them,
and leave out those whose type is Null."""


def ready(raw: Raw) -> Job:
    return lambda _types: raw


def line_numbers(first: int, count: int) -> pl.Series:
    return pl.int_range(first, first + count, dtype=pl.Int64, eager=True).alias(LINE)


def frame_text(frame: pl.DataFrame) -> Text:
    """Show rows of a source that has no lines as values between commas."""

    def text(lines: Sequence[int]) -> list[str]:
        rows = frame.filter(pl.col(LINE).is_in(list(lines)))
        shown = {
            line: ",".join("" if value is None else str(value) for value in row)
            for line, row in zip(rows[LINE], rows.drop(LINE).iter_rows(), strict=False)
        }
        return [shown.get(line, "") for line in lines]

    return text


def from_frame(
    frame: pl.DataFrame, fields: Fields, first_line: int, notes: Mapping[str, str]
) -> Raw:
    """Take the matched columns of a frame. Their indexes do not count a `LINE` that it has."""
    lines = frame[LINE].cast(pl.Int64) if LINE in frame else line_numbers(first_line, len(frame))
    frame = frame.drop(LINE, strict=False)
    columns = [frame.to_series(field.index).alias(name) for name, field in fields.items()]
    text = frame_text(frame.with_columns(lines))
    return Raw(pl.DataFrame([lines, *columns]), fields, text, notes=notes)
