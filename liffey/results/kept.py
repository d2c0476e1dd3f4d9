"""The input that a run keeps, so that `liffey explain` can replay what a live source sent.

It is gzipped JSON Lines. The first line describes the run. Each other line is one tick, with the
rows that counted and those that were late, as columns by stream. The folder's sink appends it with
the results, so that the two agree after any crash.
"""

import gzip
import json
import zlib
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from liffey.clock.clock import Reading
from liffey.clock.queue import SOURCE
from liffey.clock.queue import TEXT as TEXT
from liffey.errors import UserError
from liffey.formats.schema import LINE
from operators.columns.rows import Column, Rows, Text

KEPT = "input.jsonl.gz"
FORMAT = 1
REASON = "_reason"
ORIGIN: Mapping[str, type] = {SOURCE: str, LINE: float, TEXT: str}
"""The columns to ask the clock for, besides those that the rules read."""


def first_line(record: Mapping[str, Any]) -> bytes:
    """`record` has what summary.json will: `application`, `settings` and `inputs`."""
    return _line({**record, "format": FORMAT})


def plain(reading: Reading) -> dict[str, list[object]]:
    return {
        "counted": [[stream, _plain(rows)] for stream, rows in reading.batch.rows.items()],
        "late": [[stream, _plain(rows)] for stream, rows in late_rows(reading)],
    }


def tick_line(settled: int, parts: Sequence[Mapping[str, list[object]]]) -> bytes:
    """Join what `plain` gave for each reader."""
    rows = {k: [each for part in parts for each in part.get(k, ())] for k in ("counted", "late")}
    return _line({"settled": settled, **rows}) if any(rows.values()) else b""


def late_rows(reading: Reading) -> Iterator[tuple[str, Rows]]:
    """Yield a tick's late rows with their stream, as they were read, and with `REASON`."""
    for listed in reading.listed:
        row = {n.removeprefix("row "): c for n, c in listed.columns.items() if n.startswith("row ")}
        if row:
            yield listed["stream"][0], Rows({**row, TEXT: listed["text"], REASON: listed["reason"]})


def read_record(path: Path) -> dict[str, Any]:
    record: dict[str, Any] = json.loads(next(_lines(path), b"{}"))
    if record.get("format") != FORMAT:
        raise UserError(f"{path} has format {record.get('format')}: it needs a newer Liffey.")
    return record


def read_ticks(*paths: Path) -> Iterator[bytes]:
    """Yield each tick's line. One that a running job has half written is left out."""
    for path in paths:
        yield from islice(_lines(path), 1, None)


def parse_tick(line: bytes) -> tuple[int, list[tuple[str, Rows]], list[tuple[str, Rows]]]:
    """Return the time that is settled, the counted rows and the late ones."""
    tick = json.loads(line)
    counted, late = ([(name, _rows(c)) for name, c in tick[part]] for part in ("counted", "late"))
    return tick["settled"], counted, late


def _lines(path: Path) -> Iterator[bytes]:
    try:
        with gzip.open(path) as file:
            yield from file
    except EOFError:
        return
    except (OSError, zlib.error) as error:
        raise UserError(f"{path} cannot be read: {error}. Restore it, or run again.") from None


def _line(data: Mapping[str, Any]) -> bytes:
    text = json.dumps(data, separators=(",", ":")) + "\n"
    return gzip.compress(text.encode(), compresslevel=3, mtime=0)


def _plain(rows: Rows) -> dict[str, list[Any]]:
    return {name: _list(column) for name, column in rows.columns.items() if name != "_query"}


def _list(column: Column) -> list[Any]:
    if isinstance(column, Text) or column.dtype.kind != "f":
        return list(column.tolist())
    return list(np.where(np.isnan(column), None, column.astype(object)).tolist())  # type: ignore[call-overload]


def _rows(columns: Mapping[str, list[Any]]) -> Rows:
    return Rows({name: _column(name, values) for name, values in columns.items()})


def _column(name: str, values: list[Any]) -> Column:
    if name in (TEXT, REASON):
        return np.array(values, object)
    if values and isinstance(values[0], str):
        return Text.of(values)
    return np.array(values, np.int64 if name == "time" else np.float64)
