"""A city's results folder, whether its run has finished, is going or was stopped."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar, cast

import polars as pl

from flows.dublin.report.speeds import days, legs, packing
from flows.dublin.report.speeds.survey import Survey
from flows.dublin.report.stored.details import READINGS
from flows.dublin.report.stored.names import FINISHED, LIVE, load
from liffey.errors import UserError
from liffey.report.recent import NO_INTERVALS, timed
from liffey.results.formats import damaged, microseconds
from liffey.results.reading import Results, read
from liffey.storage.names import DETAILS, INTERVALS, REJECTED, SUMMARY

T = TypeVar("T")
COUNTS = ("rows_read", "rows_used", "rows_late", "rows_rejected", "rows_used_by_stream", "notes")
_NEEDED = {"first_time", "last_time", *COUNTS}


@dataclass(frozen=True)
class Run:
    """`city` is what the run recorded for its page. `baseline` has earlier runs to compare with."""

    results: Results
    city: dict[str, Any]
    baseline: Sequence["Run"] = ()
    missing: Sequence[str] = ()
    """The names of the baseline's folders that could no longer be opened."""

    @cached_property
    def span(self) -> tuple[int, int]:
        """The times of the first and the last row."""
        summary = self.results.summary
        span = pl.Series([summary["first_time"], summary["last_time"]], dtype=pl.String)
        first, last = pl.select(microseconds(pl.lit(span)).fill_null(0)).to_series()
        return first, last

    @cached_property
    def plane(self) -> days.Plane:
        known = [row[2] for row in [*self.city["places"], *self.city["sensors"]]]
        latitude = pl.Series(known, dtype=pl.Float64).median() or self.city["tracks"].get(
            "latitude"
        )
        if latitude is None:
            latitude = next((batch.legs["lat"][0] for batch in self.legs()), 0) / legs.PER_DEGREE
        return days.Plane(round(cast(float, latitude)))

    def pieces(self, name: str) -> Iterator[pl.DataFrame]:
        return self.results.pieces(name) if self.results.has(name) else iter(())

    def intervals(self) -> Iterator[pl.DataFrame]:
        """Yield the reported intervals, and then the page's own."""
        for name in (INTERVALS, DETAILS + INTERVALS):
            yield from timed(self.pieces(name), self.results.folder / name)

    def details(self, fluent: str) -> pl.DataFrame:
        """Return all the intervals of one of the page's own fluents."""
        name = DETAILS + INTERVALS
        pieces = self.pieces(name) if fluent in self.city["fluents"] else ()
        own = (piece.filter(fluent=fluent) for piece in pieces)
        return pl.concat([NO_INTERVALS, *timed(own, self.results.folder / name)])

    def legs(self) -> Iterator[packing.Batch]:
        return self._read(packing.FILE, packing.unpacked)

    def survey(self) -> Survey:
        earlier = (batch for each in self.baseline for batch in each.legs())
        return Survey(self.legs(), earlier, self.plane, self.city["timezone"])

    def readings(self) -> Iterator[pl.DataFrame]:
        numbers = dict.fromkeys(("count", "occupancy", "speed"), pl.Float64)
        types = pl.Schema({"time": pl.Int64, "faulty": pl.Int8, **numbers})
        return self._read(READINGS, lambda piece: piece.cast(types))

    @property
    def static(self) -> int:
        """How many of the first rejected rows are from the lists of sensors and places."""
        summary = self.results.summary
        if "table_rows_rejected" in summary or not self.results.finished:
            return int(summary.get("table_rows_rejected", 0))
        listed = sum(map(len, self.pieces(REJECTED)))
        return int(listed - summary["rows_late"] - summary["rows_rejected"])

    def _read(self, name: str, convert: Callable[[pl.DataFrame], T]) -> Iterator[T]:
        for piece in filter(len, self.pieces(name)):
            try:
                yield convert(piece)
            except (pl.exceptions.PolarsError, ValueError, TypeError, IndexError) as error:
                raise damaged(self.results.folder / name, error) from None


def open_run(results: Results, baseline: Sequence[Path] = ()) -> Run:
    """Open a run with this baseline, or else with that of its settings, as far as it is there."""
    city = _recorded(results)
    earlier, missing = [open_earlier(folder) for folder in baseline], []
    for folder in map(Path, () if baseline else city.get("baseline", ())):
        try:
            earlier.append(open_earlier(folder))
        except UserError:
            missing.append(folder.name)
    return Run(results, city, earlier, missing)


def open_earlier(folder: Path) -> Run:
    try:
        results = read(folder)
        return Run(results, _recorded(results))
    except UserError as error:
        raise UserError(f"baseline: {error}") from None


def _recorded(results: Results) -> dict[str, Any]:
    folder, summary = results.folder, results.summary
    path = folder / (FINISHED if results.finished else LIVE)
    if summary.get("application") != "flows.dublin_flow" and not path.exists():
        raise UserError(
            f"{folder} has the results of {summary.get('application')}, and only a city has a "
            "page. Open them with liffey.read, or give the folder of a `liffey run`."
        )
    if not (isinstance(summary.get("files"), list) and summary.keys() >= _NEEDED):
        raise damaged(folder / SUMMARY, ValueError())
    for name in summary["files"] if results.finished else ():
        if name in (INTERVALS, DETAILS + INTERVALS, packing.FILE) and not (folder / name).exists():
            raise UserError(f"{folder / name} is missing. Restore the file, or run again.")
    return load(path)
