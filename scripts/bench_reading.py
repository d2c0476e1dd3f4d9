"""The CPU time of reading a bus file, as a ratio to Polars' own reader, on one thread.

python -m scripts.bench_reading BUSES.csv [--rows N]

The file is Dublin's 15-column export. It is also saved again in the other usual forms.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

os.environ["POLARS_MAX_THREADS"] = "1"

import polars as pl

from flows.dublin.city.tables import BUSES
from liffey.formats.tables import TableSettings, read_blocks

_FEW = ("delay", "congestion")


def seconds(read: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        began = time.process_time()
        read()
        times.append(time.process_time() - began)
    return min(times)


def ours(path: Path, wanted: tuple[str, ...] | None) -> int:
    return sum(len(b.rows) for b in read_blocks(TableSettings(path=path), BUSES, wanted=wanted))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--rows", type=int, help="use only so many of its rows")
    given = parser.parse_args()
    names = list(BUSES.layouts[15])
    rows = pl.read_csv(given.file, has_header=False, new_columns=names, n_rows=given.rows)
    dated = rows.with_columns(pl.col("time").cast(pl.Datetime("us")).dt.to_string("%F %T"))
    forms: dict[str, tuple[Callable[[Path], object], Callable[[Path], object]]] = {
        "export": (
            partial(rows.write_csv, include_header=False),
            partial(pl.read_csv, has_header=False),
        ),
        "text times": (dated.write_csv, partial(pl.read_csv, try_parse_dates=True)),
        "quoted": (partial(rows.write_csv, quote_style="always"), pl.read_csv),
        "decimal commas": (
            partial(rows.write_csv, separator=";", decimal_comma=True),
            partial(pl.read_csv, separator=";", decimal_comma=True),
        ),
        "JSON Lines": (rows.write_ndjson, pl.read_ndjson),
        "Parquet": (rows.write_parquet, pl.read_parquet),
    }
    print(f"{len(rows):,} rows\n{'form':16}{'Polars, s':>10}{'all':>8}{'few':>8}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "buses")
        for form, (write, read) in forms.items():
            write(path)
            bare = seconds(partial(read, path))
            every, few = (seconds(partial(ours, path, w)) / bare for w in (None, _FEW))
            print(f"{form:16}{bare:10.2f}{every:8.2f}{few:8.2f}", flush=True)


if __name__ == "__main__":
    main()
