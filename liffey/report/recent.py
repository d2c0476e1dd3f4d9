"""The latest intervals of a run, however long it is."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from liffey.results.formats import INTERVAL_COLUMNS, UPDATE_COLUMNS, damaged, microseconds_in
from liffey.results.standing import applied
from operators.columns.rows import NEVER, OPEN

NO_INTERVALS = pl.DataFrame(
    schema=dict(zip(INTERVAL_COLUMNS, [pl.String] * 3 + [pl.Int64] * 2, strict=True))
)


def timed(frames: Iterable[pl.DataFrame], path: Path) -> Iterator[pl.DataFrame]:
    """Yield a file's intervals or updates, with times in microseconds and an open end as OPEN."""
    for frame in frames:
        times = [frame[name] for name in ("query", "start", "end") if name in frame]
        try:
            timed = frame.with_columns(microseconds_in(time).fill_null(OPEN) for time in times)
            yield timed.select(UPDATE_COLUMNS if "op" in frame else INTERVAL_COLUMNS)
        except pl.exceptions.PolarsError as error:
            raise damaged(path, error) from None


class Recent:
    """Keeps every interval that ends after `since`, which moves so that at most `most` are closed.

    What is kept does not depend on the order in which final intervals are added.
    """

    def __init__(self, most: int) -> None:
        self.most, self.since = most, NEVER
        self._kept = NO_INTERVALS

    def add(self, intervals: pl.DataFrame) -> None:
        self._kept = pl.concat([self._kept, intervals.filter(pl.col("end") > self.since)])
        if len(self._kept) > self.most * 1.3:
            self._trim()

    def apply(self, updates: pl.DataFrame) -> None:
        intervals, self._kept = applied(self._kept, updates), NO_INTERVALS
        self.add(intervals)

    def intervals(self) -> pl.DataFrame:
        self._trim()
        return self._kept

    def _trim(self) -> None:
        ends = self._kept["end"].filter(self._kept["end"] < OPEN)
        if len(ends) > self.most:
            self.since = int(np.partition(ends.to_numpy(), -self.most - 1)[-self.most - 1])
            self._kept = self._kept.filter(pl.col("end") > self.since)
