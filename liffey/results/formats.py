"""How results are written as text, and read back."""

import json
from collections.abc import Sequence
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from liffey.errors import UserError
from operators.columns.rows import OPEN, SECOND, Ints

INTERVAL_COLUMNS = ("fluent", "entity", "value", "start", "end")
UPDATE_COLUMNS = ("query", "op", *INTERVAL_COLUMNS)
TIME_FORMAT = "%Y-%m-%dT%H:%M:%S%.fZ"

# A spreadsheet runs a cell that starts so. One more apostrophe makes it text, and can be undone.
FORMULA = r"'*[=+\-@\t\r]"
_FEW_ROWS = 500


def csv_bytes(frame: pl.DataFrame, header: bool = False) -> bytes:
    """Return CSV in which no text can be taken for a formula."""
    columns = [_escaped(column) if column.dtype == pl.String else column for column in frame]
    written = BytesIO()
    frame = with_times_as_text(columns) if len(frame) > _FEW_ROWS else pl.DataFrame(columns)
    frame.write_csv(written, include_header=header, datetime_format=TIME_FORMAT)
    return written.getvalue()


def _escaped(text: pl.Series) -> pl.Series:
    needed = text.str.contains(f"^{FORMULA}").any()
    return text.str.replace(f"^({FORMULA})", "'$1") if needed else text


def with_times_as_text(columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Format each distinct time once. That is slow, and many rows share one."""
    times = [column for column in columns if column.dtype == pl.Datetime]
    if not times:
        return pl.DataFrame(columns)
    every = pl.concat(times)
    distinct, which = distinct_times(every.to_physical().fill_null(OPEN).to_numpy())
    known = pl.Series(distinct).cast(every.dtype).dt.to_string(TIME_FORMAT).extend_constant(None, 1)
    parts = np.split(which, len(times))
    texts = {c.name: known.gather(part) for c, part in zip(times, parts, strict=True)}
    return pl.DataFrame({column.name: texts.get(column.name, column) for column in columns})


def distinct_times(times: Ints) -> tuple[Ints, Ints]:
    """Return the distinct times, and the place of each time among them. `OPEN` comes after all."""
    # Most feeds have whole seconds, and those of one tick are few enough to count, not sort.
    first = int(times.min(initial=OPEN))
    latest = int(times.max(initial=first, where=times < OPEN))
    if latest - first <= 8 * len(times) * SECOND:
        since = np.minimum(times, latest + SECOND) - first
        seconds = since // SECOND
        if first < OPEN and (seconds * SECOND == since).all():
            used = np.zeros((latest - first) // SECOND + 2, bool)
            used[seconds] = True
            return first + np.flatnonzero(used[:-1]) * SECOND, (np.cumsum(used) - 1).take(seconds)
    distinct, which = np.unique(times, return_inverse=True)
    return distinct[distinct < OPEN], which


def unescaped(text: pl.Expr) -> pl.Expr:
    """Undo what `csv_bytes` does to text."""
    return text.str.replace(f"^'({FORMULA})", "$1")


def jsonl_bytes(frame: pl.DataFrame) -> bytes:
    """Return one JSON object a line, with times as in the CSV files."""
    return with_times_as_text(frame.get_columns()).write_ndjson().encode()


def versioned(path: Path, newest: dict[str, int]) -> dict[str, Any]:
    """Return a JSON file's object, unless a later release wrote it."""
    try:
        found: dict[str, Any] = json.loads(path.read_bytes())
        versions = {"format": found["format"], **found}
        later = [key for key, version in newest.items() if versions.get(key, version) > version]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise damaged(path, error) from None
    for key in later:
        raise UserError(
            f"{path} has {key} {found[key]}, and this Liffey reads up to {newest[key]}. "
            "Upgrade Liffey."
        )
    return found


def microseconds(text: pl.Expr) -> pl.Expr:
    """Read a time as results have it. Apart, its two parts parse three times as fast."""
    whole = text.str.head(19).str.to_datetime("%Y-%m-%dT%H:%M:%S", time_unit="us", cache=False)
    fraction = text.str.slice(19).str.strip_suffix("Z").cast(pl.Float64, strict=False)
    return whole.cast(pl.Int64) + (fraction.fill_null(0) * 1e6).round().cast(pl.Int64)


def microseconds_in(text: pl.Series) -> pl.Series:
    """`microseconds` for a column. Most have whole seconds, which take half the time."""
    if (text.str.len_bytes() == len("2013-01-24T08:15:00Z")).all():
        return text.str.to_datetime("%Y-%m-%dT%H:%M:%SZ", time_unit="us", cache=False).to_physical()
    return pl.select(microseconds(pl.lit(text))).to_series()


def damaged(path: Path, error: Exception) -> UserError:
    why = error.strerror if isinstance(error, OSError) else "it is not as Liffey wrote it"
    return UserError(f"{path}: cannot read: {why}. Restore the file, or run again.")


def in_order(text: pl.Expr, like: object) -> pl.Expr:
    """Read times as numbers. `like` is one of the run's, as its summary has it."""
    return text.cast(pl.Float64) if isinstance(like, int | float) else microseconds(text)
