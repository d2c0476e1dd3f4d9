"""What a results folder says of its run, and the job that is made again from that."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl
from bytewax.testing import TestingSource

from liffey.clock.inputs import Files
from liffey.errors import UserError
from liffey.explain.run.inputs import Citation, Columns, FileInputs, Inputs, KeptInputs
from liffey.explain.run.replay import Span
from liffey.explain.run.times import times_of
from liffey.results import kept
from liffey.results.formats import unescaped
from liffey.results.totals import FORMAT
from liffey.runtime.application import Application
from liffey.runtime.finding import find
from liffey.runtime.settings import validate
from liffey.sources import StreamSettings
from liffey.storage.names import INTERVALS, REJECTED, SUMMARY, UPDATES
from liffey.storage.partial import fingerprint
from operators.columns.rows import OPEN

_KEEP = "Run it again with keep_input = true, which keeps the rows that a replay needs."
_MOST_REJECTED = 10_000


class Record:
    def __init__(self, folder: Path) -> None:
        self.folder, self.finished = folder, (folder / SUMMARY).is_file()
        self.answers = INTERVALS if self.finished else UPDATES
        self.summary = self._summary()
        self.has_input = not self.finished or kept.KEPT in self.summary.get("files", ())
        self.job = self._job()
        self.times = times_of(self.job)

    def _summary(self) -> dict[str, Any]:
        path = self.folder / (SUMMARY if self.finished else kept.KEPT)
        if not path.is_file():
            if (self.folder / UPDATES).is_file():
                raise UserError(f"The run in {self.folder} has not finished. {_KEEP}")
            raise UserError(f"{self.folder} has no {SUMMARY}. Give the --out folder of a run.")
        try:
            found = json.loads(path.read_bytes()) if self.finished else kept.read_record(path)
            if self.finished and found["format"] > FORMAT:
                raise UserError(f"{path} has format {found['format']}: it needs a newer Liffey.")
            return {
                **found,
                "application": found["application"] + "",
                "settings": {**found["settings"]},
                "files": [*found.get("files", ())],
            }
        except (OSError, ValueError, KeyError, TypeError):
            raise UserError(f"{path} is damaged. Run again to make it anew.") from None

    def _job(self) -> Application:
        application = self._application()
        settings = validate(application.Settings, self.summary["settings"], str(self.folder))
        sections = {name: each for name, each in settings if isinstance(each, StreamSettings)}
        if self.has_input:
            # Stand-ins, so that no live source is made and none of its secrets is needed.
            used = self.summary.get("rows_used_by_stream") or self._kept_extents
            return application.configured(
                settings, {stream: TestingSource([]) for stream in [*sections, *used]}
            )
        live = UserError(f"The run in {self.folder} read a live source. {_KEEP}")
        if any(section.live for section in sections.values()):
            raise live
        # A program may also have given the run sources that the settings do not name.
        try:
            job = application.configured(settings)
        except UserError as error:
            raise (
                error if sections else UserError(f"{error}\nIf it read a live source: {_KEEP}")
            ) from None
        files = {stream for stream, each in job.inputs.items() if isinstance(each, Files)}
        if not files >= {*job.inputs, *self.summary.get("rows_used_by_stream", ())}:
            raise live
        return job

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
        if self.has_input:
            return KeptInputs(self.job, columns, self.folder / kept.KEPT)
        return FileInputs(self.job, columns)

    def changed_files(self) -> list[str]:
        """Return the names of the files that a replay reads, if not as the run had them."""
        if "inputs" not in self.summary:
            return []
        then = {tuple(row) for row in self.summary["inputs"]}
        paths = self.job.static_files if self.has_input else self.job.files
        now = {tuple(fingerprint(path)) for path in paths}
        return sorted({str(row[0]) for row in (now - then if self.has_input else now ^ then)})

    @cached_property
    def extent(self) -> tuple[int, int]:
        """The first and last times of the rows that counted."""
        if self.finished:
            given = [self.summary.get("first_time"), self.summary.get("last_time")]
            times = [self.times.stored(each) for each in given if each is not None]
        else:
            times = [time for extent in self._kept_extents.values() for time in extent]
        if not times or not self.summary.get("rows_used", True):
            raise UserError(f"The run in {self.folder} used no rows, so nothing held.")
        return min(times), max(times)

    @cached_property
    def _kept_extents(self) -> dict[str, tuple[int, int]]:
        found: dict[str, tuple[int, int]] = {}
        for line in kept.read_ticks(self.folder / kept.KEPT):
            for stream, rows in kept.parse_tick(line)[1]:
                times = [int(rows.time.min()), int(rows.time.max()), *found.get(stream, ())]
                found[stream] = min(times), max(times)
        return found

    def entities(self, fluents: Sequence[str]) -> list[str]:
        """Return the entities for which the run reported one of these fluents."""
        chosen = self._answers().filter(pl.col("fluent").is_in(fluents))
        return self._collect(chosen.select("entity").unique())["entity"].to_list()

    def intervals(self, fluent: str, entity: str) -> list[Span]:
        columns = ["value", "start", "end", *([] if self.finished else ["op"])]
        frame = self._collect(self._answers().filter(fluent=fluent, entity=entity).select(columns))
        if not self.finished:
            frame = frame.unique(["value", "start"], keep="last").filter(op="put")
        stored = self.times.stored
        try:
            return [
                Span(value, stored(start), OPEN if end is None else stored(end))
                for value, start, end in frame.select("value", "start", "end").iter_rows()
            ]
        except (ValueError, TypeError) as error:
            raise self._unreadable(self.answers, error) from None

    def rejected(self, words: Sequence[str]) -> Iterator[tuple[str, Citation]]:
        """Yield the unusable rows that have one of these words in them, each after its reason."""
        if words and (self.folder / REJECTED).is_file():
            rows = self._table(REJECTED).filter(
                ~pl.col("reason").str.starts_with("late:"),
                pl.col("text").str.contains_any([*words]),
            )
            found = self._collect(rows.head(_MOST_REJECTED), REJECTED)
            for source, line, reason, text in found.iter_rows():
                yield reason, Citation(source, int(line), text)

    def _answers(self) -> pl.LazyFrame:
        if self.finished:
            return self._table(INTERVALS)
        columns = dict.fromkeys(("op", "fluent", "entity", "value", "start", "end"), pl.String)
        # A running job may be half way through a line.
        lines = pl.scan_csv(
            self.folder / UPDATES,
            has_header=False,
            separator="\0",
            quote_char=None,
            glob=False,
            schema={"line": pl.String},
        )
        whole = lines.filter(pl.col("line").str.ends_with("}"))
        return whole.select(pl.col("line").str.json_decode(pl.Struct(columns))).unnest("line")

    def _table(self, name: str) -> pl.LazyFrame:
        table = pl.scan_csv(self.folder / name, infer_schema=False, glob=False)
        return table.select(unescaped(pl.all()))

    def _collect(self, frame: pl.LazyFrame, name: str | None = None) -> pl.DataFrame:
        try:
            return frame.collect(engine="streaming")
        except (OSError, pl.exceptions.PolarsError) as error:
            raise self._unreadable(name or self.answers, error) from None

    def _unreadable(self, name: str, error: Exception) -> UserError:
        cause = str(error).partition("\n")[0]
        return UserError(f"{self.folder / name} cannot be read ({cause}). Run again to make it.")
