"""What a results folder says of its run, and the job that is made again from that."""

import os
from collections.abc import Iterator, Sequence
from contextlib import nullcontext, suppress
from errno import ENOENT
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl
from bytewax.testing import TestingSource

from liffey.clock.inputs import Files
from liffey.errors import UserError
from liffey.explain.run.inputs import Citation, Columns, FileInputs, Inputs, KeptInputs
from liffey.explain.run.replay import Replay, Span
from liffey.explain.run.times import times_of
from liffey.results import kept
from liffey.results.formats import damaged
from liffey.results.reading import Results, read
from liffey.runtime.application import Application
from liffey.runtime.finding import find
from liffey.runtime.settings import validate
from liffey.sources import StreamSettings
from liffey.storage.names import INTERVALS, PROGRESS, REJECTED, SUMMARY
from liffey.storage.partial import fingerprint
from operators.columns.rows import OPEN, shown
from operators.graph.nodes import Node, walk

KEEP = "A live source cannot be read again. Run with keep_input = true, which keeps its rows."
_MOST_REJECTED = 10_000


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder, self.results = folder, _results(folder)
        self.summary, self.finished = self.results.summary, self.results.finished
        self.kept = self.results.paths(kept.KEPT) if self.results.has(kept.KEPT) else []
        self.job, self.replayable = self._job()
        self.times = times_of(self.job)

    def _job(self) -> tuple[Application, bool]:
        """Return the application as it ran, and whether its input can be read again."""
        if not (
            isinstance(self.summary.get("application"), str)
            and isinstance(self.summary.get("settings"), dict)
        ):
            raise UserError(f"{self.folder / SUMMARY} is damaged. Run again to make it anew.")
        application = self._application()
        settings = validate(application.Settings, self.summary["settings"], str(self.folder))
        sections = {name: each for name, each in settings if isinstance(each, StreamSettings)}
        used = self.summary.get("rows_used_by_stream") or self._kept_extents
        if not (self.kept or any(section.live for section in sections.values())):
            # A program may also have given the run sources that the settings do not name.
            names_files = bool(sections or self.summary["settings"].get("rtec"))
            with nullcontext() if names_files else suppress(UserError):
                job = application.configured(settings)
                files = {stream for stream, each in job.inputs.items() if isinstance(each, Files)}
                if files >= {*job.inputs, *used}:
                    return job, True
        # Stand-ins, so that no live source is made and none of its secrets is needed.
        sources: dict[str, Any] = {stream: TestingSource([]) for stream in [*sections, *used]}
        return application.configured(settings, sources), bool(self.kept)

    def _application(self) -> Application:
        try:
            application = find(name := self.summary["application"])
        except (ImportError, ValueError, TypeError) as error:
            raise UserError(
                f"{self.folder}: its rules, {name}, cannot be imported ({error}). "
                "Ask where they are installed, as they were for the run."
            ) from None
        if not isinstance(application, Application):
            raise UserError(f"{self.folder}: {name} is not an application. Run again.")
        return application

    def inputs(self, columns: Columns) -> Inputs:
        if self.kept:
            return KeptInputs(self.job, columns, self.kept)
        return FileInputs(self.job, columns, OPEN if self.finished else self.extent[1])

    def has_day(self, name: str, time: int) -> bool:
        """Say whether a file that may be cut by day is still there for the day of this time."""
        if not (days := self.job.settings.days) or time < self.extent[0]:
            return True
        if not self.finished and days.of(time) == days.of(self.extent[1]):
            return True
        day = f"-{days.of(time)}."
        return any(day in path.name for path in self.results.paths(name))

    def can_replay(self, time: int) -> bool:
        return self.replayable and (not self.kept or self.has_day(kept.KEPT, time))

    def changed_files(self) -> list[str]:
        """Return the names of the files that a replay reads, if not as the run had them."""
        if "inputs" not in self.summary or not self.replayable:
            return []
        then = {tuple(row) for row in self.summary["inputs"]}
        paths = self.job.static_files if self.kept else self.job.files
        now = {tuple(fingerprint(path)) for path in paths}
        return sorted({str(row[0]) for row in (now - then if self.kept else now ^ then)})

    @cached_property
    def extent(self) -> tuple[int, int]:
        """The first and last times of the rows that counted."""
        given = [self.summary.get("first_time"), self.summary.get("last_time")]
        times = [self.times.stored(each) for each in given if each is not None]
        if not self.finished:
            # The kept input is written more often than the summary.
            times += [time for extent in self._kept_extents.values() for time in extent]
        if not times or (self.finished and not self.summary.get("rows_used", True)):
            raise UserError(f"The run in {self.folder} used no rows, so nothing held.")
        return min(times), max(times)

    @cached_property
    def _kept_extents(self) -> dict[str, tuple[int, int]]:
        found: dict[str, tuple[int, int]] = {}
        # The last day's file is enough beside a summary, and without one there are no days.
        for line in kept.read_ticks(*self.kept[-1:]):
            for stream, rows in kept.parse_tick(line)[1]:
                times = [int(rows.time.min()), int(rows.time.max()), *found.get(stream, ())]
                found[stream] = min(times), max(times)
        return found

    def entities(self, fluents: Sequence[str]) -> set[str]:
        """Return the entities for which the run reported one of these fluents."""
        found = self._rows(INTERVALS, pl.col("fluent").is_in(fluents), "entity")
        return {entity for (entity,) in found}

    def intervals(self, fluent: str, entity: str) -> list[Span]:
        chosen = (pl.col("fluent") == fluent) & (pl.col("entity") == entity)
        stored = self.times.stored
        try:
            return [
                Span(value, stored(start), OPEN if end is None else stored(end))
                for value, start, end in self._rows(INTERVALS, chosen, "value", "start", "end")
            ]
        except (ValueError, TypeError) as error:
            raise damaged(self.folder / INTERVALS, error) from None

    def rejected(self, words: Sequence[str]) -> Iterator[tuple[str, Citation]]:
        """Yield the unusable rows that have one of these words in them, each after its reason."""
        chosen = ~pl.col("reason").str.starts_with("late:") & pl.col("text").str.contains_any(
            [*words]
        )
        found = self._rows(REJECTED, chosen, "source", "line", "reason", "text") if words else ()
        for source, line, reason, text in islice(found, _MOST_REJECTED):
            yield reason, Citation(source, int(line), text)

    def _rows(self, name: str, chosen: pl.Expr, *columns: str) -> Iterator[tuple[Any, ...]]:
        try:
            if self.finished and name == INTERVALS and not self.results.paths(name):
                raise FileNotFoundError(ENOENT, os.strerror(ENOENT))
            for piece in self.results.pieces(name):
                yield from piece.filter(chosen).select(columns).unique(maintain_order=True).rows()
        except (OSError, pl.exceptions.PolarsError) as error:
            raise damaged(self.folder / name, error) from None


def _results(folder: Path) -> Results:
    if (folder / kept.KEPT).is_file() and not any(
        (folder / n).exists() for n in (SUMMARY, PROGRESS)
    ):
        # A run of the first release has no summary until it ends, and so no table can be read.
        return Results(
            folder, {**kept.read_record(folder / kept.KEPT), "files": [kept.KEPT]}, False
        )
    return read(folder)


class Reported(Replay):
    """Stands in for a replay where the input is gone. It knows only the reported intervals."""

    def __init__(self, record: Record, fluent: Node) -> None:
        self._record, self.nodes = record, walk([fluent])

    def advance(self) -> bool:
        return False

    def spans(self, node: Node, entity: str) -> list[Span]:
        return self._record.intervals(node.name, shown(entity))

    def entities(self, node: Node) -> set[str]:
        return set()
