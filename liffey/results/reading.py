"""A run's results as data frames: all of them once it has finished, and else those so far."""

from collections.abc import Iterator
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs

from liffey.errors import UserError
from liffey.results.formats import (
    UPDATE_COLUMNS,
    damaged,
    in_order,
    microseconds,
    unescaped,
    versioned,
)
from liffey.results.published import utc
from liffey.results.standing import standing
from liffey.results.tail import Tail
from liffey.storage.days import day_files
from liffey.storage.names import DETAILS, INTERVALS, PROGRESS, SUMMARY, UPDATES, undated

_NEWEST = {"format": 1, "updates_format": 1}
_TIMES = ("query", "start", "end")
_NUMBERS = {
    **dict.fromkeys(("probability", "lon", "lat", "minutes", "congested_minutes"), pl.Float64),
    **dict.fromkeys(("rank", "intervals"), pl.Int64),
}
_UPDATES_OF = {prefix + INTERVALS: prefix + UPDATES for prefix in ("", DETAILS)}
_DERIVED = {"flows.dublin_flow": "flows.dublin.report"}
"""The applications that make more tables at their end, and where `tables_so_far` is for each."""


@dataclass(frozen=True)
class Results:
    """One results folder. Each table is read when it is asked for, as a Polars frame."""

    folder: Path
    summary: dict[str, Any]
    finished: bool = True
    """False for a run that is still going or was stopped. Its tables have what is known so far."""

    def __repr__(self) -> str:
        what = "Results" if self.finished else "Results so far"
        return f"<{what} in {self.folder}: {', '.join(self._tables())}>"

    @property
    def intervals(self) -> pl.DataFrame:
        return self.table("intervals")

    @property
    def episodes(self) -> pl.DataFrame:
        local = pl.col("start_local", "end_local")
        return self.table("episodes").with_columns(local.str.to_datetime("%Y-%m-%d %H:%M:%S"))

    @property
    def bottlenecks(self) -> pl.DataFrame:
        whole = pl.col("bearing", "days", "days_compared").cast(pl.Int64)
        measured = pl.col("bus_minutes_lost", "speed_kmh", "uncongested_kmh").cast(pl.Float64)
        return self.table("bottlenecks").with_columns(whole, measured)

    @property
    def equipment(self) -> pl.DataFrame:
        times = (utc(microseconds(pl.col(name))) for name in ("since", "cleared", "first_seen"))
        table = self.table("equipment").with_columns(times)
        return table.cast({"spells": pl.Int64, "hours": pl.Float64})

    @property
    def probabilities(self) -> pl.DataFrame:
        return self.table("probabilities")

    @property
    def passes(self) -> pl.DataFrame:
        return self.table("passes")

    @property
    def rejected(self) -> pl.DataFrame:
        return self.table("rejected").cast({"line": pl.Int64})

    @property
    def updates(self) -> pl.DataFrame:
        return self.table("updates")

    def table(self, name: str) -> pl.DataFrame:
        """Return a table by its file's name, less the extension. Names stay text, even `007`."""
        tables = self._tables()
        if name in tables:
            empty = pl.DataFrame(schema=dict.fromkeys(UPDATE_COLUMNS, pl.String))
            text = pl.concat([*self.pieces(tables[name])] or [empty], how="diagonal")
        elif made := self._derived().get(f"{name}.csv"):
            text = pl.read_csv(made, infer_schema=False).with_columns(unescaped(cs.string()))
        else:
            raise UserError(f"{self.folder} has no {name}. It has {', '.join(tables)}.")
        try:
            return self._typed(text)
        except pl.exceptions.PolarsError as error:
            raise damaged(self.folder / tables.get(name, name), error) from None

    def has(self, name: str) -> bool:
        """Say whether the run wrote this file, whole or by day."""
        return name in map(undated, self.summary.get("files", ()))

    def paths(self, name: str) -> list[Path]:
        """Return the files that hold `name`, oldest first. A day that was moved is left out."""
        path = self.folder / name
        partial = path.with_name(f"{path.name}.partial")
        whole = [partial if partial.exists() and not self.finished else path]
        days = [each for each in day_files(path) if not self.finished or each.suffix != ".partial"]
        by_day = self.summary.get("settings", {}).get("daily")
        return [each for each in (whole + days if by_day else days + whole) if each.exists()]

    def pieces(self, name: str) -> Iterator[pl.DataFrame]:
        """Yield a file's rows as text, a few megabytes at a time."""
        columns = () if name.endswith(".csv") else UPDATE_COLUMNS
        frames = (frame for path in self.paths(name) for frame in Tail(path, columns).frames())
        if self.finished or not self.has(_UPDATES_OF.get(name, "")):
            yield from frames
            return
        # Intervals become final in the order of their ends, so the others end after the last.
        end, last = in_order(pl.col("end"), self.summary["first_time"]), dict[str, float]()
        for frame in frames:
            for fluent, latest in frame.group_by("fluent").agg(end.max()).drop_nulls().rows():
                last[fluent] = max(latest, last.get(fluent, latest))
            yield frame
        final = pl.col("fluent").replace_strict(last, default=None, return_dtype=pl.Float64)
        updates = _UPDATES_OF[name]
        yield standing(self.folder / updates, self.paths(updates), (end > final).fill_null(True))

    def _tables(self) -> dict[str, str]:
        names = [path.name for path in self.folder.iterdir()]
        own = map(undated, names if self.finished else self.summary["files"])
        found = sorted(name for name in own if name.endswith((".csv", ".jsonl")))
        return {Path(name).stem: name for name in found if "/" not in name}

    def _derived(self) -> dict[str, bytes]:
        module = None if self.finished else _DERIVED.get(self.summary["application"])
        return import_module(module).tables_so_far(self) if module else {}

    def _typed(self, text: pl.DataFrame) -> pl.DataFrame:
        times = [pl.col(name) for name in _TIMES if name in text]
        # An application with a clock of its own reports numbers, in the summary as in its tables.
        match self.summary.get("first_time"):
            case int():
                times = [time.cast(pl.Int64) for time in times]
            case float():
                times = [time.cast(pl.Float64) for time in times]
            case _:
                times = [utc(microseconds(time)) for time in times]
        numbers = [pl.col(name).cast(kind) for name, kind in _NUMBERS.items() if name in text]
        return text.with_columns(*times, *numbers)


def read(folder: Path | str) -> Results:
    """Open the results in a folder, whether its run has finished, is going or was stopped."""
    folder = Path(folder)
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Give the one that a run had as --out.")
    for name in (SUMMARY, PROGRESS):
        if (folder / name).exists():
            summary = versioned(folder / name, _NEWEST)
            files = summary.get("files", [])
            if not (isinstance(files, list) and all(isinstance(each, str) for each in files)):
                raise damaged(folder / name, ValueError())
            return Results(folder, summary, finished=name == SUMMARY)
    raise UserError(
        f"{folder} has no summary.json, so no run has finished there, and none has results so far. "
        "Give the folder that a run had as --out, or wait for its first results."
    )
