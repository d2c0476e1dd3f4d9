"""Legs as a results table. They are many, so a row holds thousands, as arrays in base64."""

import json
from collections.abc import Iterator
from typing import NamedTuple
from zlib import crc32

import numpy as np
import polars as pl

from operators.columns.rows import SECOND, Array

FILE = "details/legs.csv"
COLUMNS = ("time", "lines", "legs")
"""`legs` has each of `_TYPES` in turn. Its times count from `time`, and its lines are places in
`lines`, a JSON list."""
_TYPES = {
    **dict.fromkeys(("time", "bus", "lon", "lat"), "<i4"),
    **dict.fromkeys(("line", "journey", "bearing", "metres", "seconds"), "<i2"),
}
_BYTES = sum(np.dtype(kind).itemsize for kind in _TYPES.values())
_IN_A_ROW = 30_000


class Batch(NamedTuple):
    """`time` is the second at a leg's middle, and `bus` 20 bits of a hash."""

    lines: list[str]
    legs: dict[str, Array]


def packed(legs: pl.DataFrame) -> pl.DataFrame:
    rows = []
    for part in legs.iter_slices(_IN_A_ROW):
        columns = {name: part[name].to_numpy() for name in _TYPES.keys() - {"bus", "line"}}
        time = columns["time"] // SECOND - columns["seconds"].astype(np.int64) // 2
        (buses, bus_runs), (lines, line_runs) = _runs(part["entity"]), _runs(part["line"])
        place = {line: number for number, line in enumerate(dict.fromkeys(lines))}
        columns["bus"] = np.repeat([crc32(bus.encode()) >> 12 for bus in buses], bus_runs)
        columns["line"] = np.repeat([place[line] for line in lines], line_runs)
        columns["time"] = time - time[0]
        data = b"".join(columns[name].astype(kind).tobytes() for name, kind in _TYPES.items())
        rows.append((int(time[0]), json.dumps(list(place)), data))
    table = pl.DataFrame(rows, COLUMNS, orient="row")
    return table.with_columns(pl.col("legs").bin.encode("base64"))


def _runs(texts: pl.Series) -> tuple[list[str], Array]:
    runs = texts.rle().struct.unnest()
    return runs["value"].to_list(), runs["len"].to_numpy().astype(np.int64)


def unpacked(rows: pl.DataFrame) -> Batch:
    """Return the legs of some rows. Damage raises ValueError or a Polars error."""
    place: dict[str, int] = {}
    parts: dict[str, list[Array]] = {name: [np.empty(0, kind)] for name, kind in _TYPES.items()}
    for time, lines, data in rows.select(
        "time", "lines", pl.col("legs").str.decode("base64")
    ).rows():
        columns = dict(_columns(data))
        numbers = np.array([place.setdefault(line, len(place)) for line in json.loads(lines)])
        columns |= {"time": columns["time"] + np.int64(time), "line": numbers[columns["line"]]}
        for name, column in columns.items():
            parts[name].append(column)
    return Batch(list(place), {name: np.concatenate(each) for name, each in parts.items()})


def _columns(data: bytes) -> Iterator[tuple[str, Array]]:
    (count, rest), offset = divmod(len(data), _BYTES), 0
    if rest:
        raise ValueError(rest)
    for name, kind in _TYPES.items():
        yield name, (column := np.frombuffer(data, kind, count, offset))
        offset += column.nbytes
