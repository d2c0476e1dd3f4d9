"""How results are written as text."""

from collections.abc import Sequence
from io import BytesIO

import numpy as np
import polars as pl

from operators.columns.rows import OPEN

TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"

# A spreadsheet runs a cell that starts so. One more apostrophe makes it text, and can be undone.
_FORMULA = r"'*[=+\-@\t\r]"


def csv_bytes(frame: pl.DataFrame, header: bool = False) -> bytes:
    """Return CSV in which no text can be taken for a formula."""
    columns = [_escaped(column) if column.dtype == pl.String else column for column in frame]
    written = BytesIO()
    _with_times_as_text(columns).write_csv(written, include_header=header)
    return written.getvalue()


def _escaped(text: pl.Series) -> pl.Series:
    needed = text.unique().str.contains(f"^{_FORMULA}").any()
    return text.str.replace(f"^({_FORMULA})", "'$1") if needed else text


def _with_times_as_text(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Format each distinct time once. That is slow, and many rows share one."""
    times = [column for column in columns if column.dtype == pl.Datetime]
    if not times:
        return pl.DataFrame(columns)
    every = pl.concat(times)
    numbers = every.to_physical().fill_null(OPEN).to_numpy()
    distinct, which = np.unique(numbers, return_inverse=True)
    known = pl.Series(distinct[distinct < OPEN]).cast(every.dtype).dt.to_string(TIME_FORMAT)
    known = known.extend_constant(None, 1)
    parts = np.split(which, len(times))
    texts = {c.name: known.gather(part) for c, part in zip(times, parts, strict=True)}
    return pl.DataFrame({column.name: texts.get(column.name, column) for column in columns})


def unescaped(text: pl.Expr) -> pl.Expr:
    """Undo what `csv_bytes` does to text."""
    return text.str.replace(f"^'({_FORMULA})", "$1")


def jsonl_bytes(frame: pl.DataFrame) -> bytes:
    """Return one JSON object a line, with times as in the CSV files."""
    return _with_times_as_text(frame.get_columns()).write_ndjson().encode()
