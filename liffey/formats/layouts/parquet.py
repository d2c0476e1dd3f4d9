"""Parquet files, a slice at a time."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import partial

import polars as pl

from liffey.errors import UserError
from liffey.formats.layouts.headers import Headers, describe
from liffey.formats.layouts.raw import Job, Raw, from_frame
from liffey.formats.limits import MAX_ROWS_A_BYTE, MAX_VALUES
from liffey.formats.opening.files import Source
from liffey.formats.settings import TableSettings

_FIRST_ROWS = 2000
_ROWS = 250_000


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise UserError(f"{name}: the Parquet file is truncated or damaged ({reason}).") from None


def parquet_jobs(source: Source, headers: Headers, settings: TableSettings) -> Iterator[Job]:
    with source.path.open("rb") as stream:
        unpacked = stream.read(4) == b"PAR1"
    with _explained(source.name):
        table = pl.scan_parquet(source.path if unpacked else source.whole(), glob=False)
        nested = [name for name, dtype in table.collect_schema().items() if dtype == pl.Struct]
        table = table.unnest(nested, separator=".") if nested else table
        names = table.collect_schema().names()
        height = table.select(pl.len()).collect().item()
    if height > max(MAX_VALUES, MAX_ROWS_A_BYTE * source.path.stat().st_size):
        raise UserError(
            f"{source.name}: it has {height:,} rows, over the limit of {MAX_ROWS_A_BYTE} for each "
            "of its bytes. If it is real data, save it as CSV."
        )
    matched = headers.require(names, source.name)
    notes = {"format": "Parquet", **describe(matched, names)}
    wanted = [names[index] for index in sorted({field.index for field in matched.values()})]
    fields = headers.match(wanted, source.name)

    def read(start: int, rows: int, _types: Mapping[str, pl.DataType]) -> Raw:
        with _explained(source.name):
            frame = table.select(pl.selectors.by_name(wanted)).slice(start, rows).collect()
        return from_frame(frame, fields, start + 1, notes)

    yield partial(read, 0, _FIRST_ROWS)
    for start in range(_FIRST_ROWS, height, _ROWS):
        yield partial(read, start, _ROWS)
