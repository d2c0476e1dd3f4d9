"""The one sink that owns the results folder.

Files grow under `.partial` names and are renamed when the input has ended, `summary.json` last.
So a run that fails leaves earlier results whole, and nothing that looks finished. A live run is
read while it goes: at its first update, earlier results move to `previous/`.
"""

import json
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import polars as pl
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from liffey.results import earlier, kept
from liffey.results.formats import csv_bytes, jsonl_bytes
from liffey.results.kept import KEPT
from liffey.results.outcome import Outcome
from liffey.results.published import Published
from liffey.results.totals import Totals, describe
from liffey.runtime.run import Run
from liffey.storage.names import DETAILS, INTERVALS, REJECTED, SUMMARY, UPDATES
from liffey.storage.partial import PartialFile, write_whole, writing
from operators.engine.logic import freeze, thaw

_LIVE = (UPDATES, DETAILS + UPDATES, REJECTED, KEPT)
"""The files that a live run shows while they grow."""
_REJECTED_COLUMNS = ("source", "line", "reason", "text")
_INTERVAL_COLUMNS = ("fluent", "entity", "value", "start", "end")
UPDATES_FORMAT = 1


class FolderSink(FixedPartitionedSink[Outcome, Any]):
    def __init__(self, run: Run) -> None:
        self.run = run

    def list_parts(self) -> list[str]:
        return ["folder"]

    def build_part(self, step_id: str, for_part: str, resume_state: Any) -> "_Partition":
        return _Partition(self.run, thaw(resume_state) or {"totals": {}, "files": {}})


class _Partition(StatefulSinkPartition[Outcome, Any]):
    def __init__(self, run: Run, saved: Any) -> None:
        self.run, self.totals = run, Totals(**saved["totals"])
        self.folder = run.out and _Folder(run, run.out, saved["files"])

    def write_batch(self, values: list[Outcome]) -> None:
        for outcome in values:
            self.totals.add(self.run.job, outcome)
            if self.folder:
                self.folder.add(outcome)
                if outcome.published.last:
                    self.folder.finish(self.totals)
            self.run.monitor.answered(self.totals, outcome)
            self.run.in_flight -= 1

    def snapshot(self) -> Any:
        files = self.folder.files if self.folder else {}
        sizes = {name: file.snapshot(self.run.resumable) for name, file in files.items()}
        return freeze({"totals": self.totals.save(), "files": sizes})

    def close(self) -> None:
        for file in self.folder.files.values() if self.folder else ():
            file.close()


class _Folder:
    def __init__(self, run: Run, path: Path, saved: dict[str, Any]) -> None:
        self.run, self.job, self.path = run, run.job, path
        self.files = {name: PartialFile(path / name, size) for name, size in saved.items()}
        self._begun = False

    def add(self, outcome: Outcome) -> None:
        if not self._begun:
            self._begin()
        live = outcome.reading.batch.tick.query is not None
        if KEPT in self.files:
            self.files[KEPT].append(kept.tick_line(outcome.reading))
        for name, frame in outcome.tables.items():
            self.files[name].append(csv_bytes(frame))
        for rows in outcome.reading.listed:
            listed = pl.DataFrame({name: rows[name].tolist() for name in _REJECTED_COLUMNS})
            self.files[REJECTED].append(csv_bytes(listed))
        if outcome.details:
            self._add_intervals(DETAILS, outcome.details, live)
        if self.job.fluents:
            self._add_intervals("", outcome.published, live)
        if live:
            if UPDATES in self.files and self.files[UPDATES].size:
                self._show_live_files()
            for hooks in self.job.hooks:
                hooks.queried(self.path)

    def _add_intervals(self, prefix: str, published: Published, live: bool) -> None:
        if len(published.intervals):
            self.files[prefix + INTERVALS].append(csv_bytes(published.intervals))
        if live:
            name, updates = prefix + UPDATES, published.updates
            file = self.files.setdefault(name, PartialFile(self.path / name))
            file.append(jsonl_bytes(updates) if len(updates) else b"")

    def _show_live_files(self) -> None:
        if not self.files[UPDATES].published:
            earlier.set_aside(self.path)
            self._publish(_LIVE)

    def _publish(self, names: Iterable[str]) -> None:
        """Give these files their names, and remove those of an earlier run that this one lacks."""
        for name in names:
            if name in self.files:
                self.files[name].publish()
            else:
                with writing(self.path):
                    (self.path / name).unlink(missing_ok=True)

    def _begin(self) -> None:
        self._begun = True
        if self.files:
            # The run may have been killed between publishing its files and its last snapshot.
            finished = not any(file.partial.exists() for file in self.files.values())
            for file in self.files.values():
                file.append(b"")
            if finished:
                (self.path / SUMMARY).unlink(missing_ok=True)
            return
        fluents = {INTERVALS: self.job.fluents, DETAILS + INTERVALS: self.job.details}
        headers: dict[str, Sequence[str]] = {n: _INTERVAL_COLUMNS for n in fluents if fluents[n]}
        headers |= {name: table.columns for name, table in self.job.tables.items()}
        for name, columns in {**headers, REJECTED: _REJECTED_COLUMNS}.items():
            self.files[name] = PartialFile(self.path / name)
            self.files[name].append(csv_bytes(pl.DataFrame(schema=list(columns)), header=True))
        for block in self.job.static:
            listed = block.rejected.with_columns(source=pl.lit(block.source))
            self.files[REJECTED].append(csv_bytes(listed.select(_REJECTED_COLUMNS)))
        if self.job.settings.keep_input:
            self.files[KEPT] = PartialFile(self.path / KEPT)
            self.files[KEPT].append(kept.first_line(self.job.record))

    def finish(self, totals: Totals) -> None:
        summary = totals.summary(self.job, time.monotonic() - self.run.began)
        if UPDATES in self.files:
            summary["updates_format"] = UPDATES_FORMAT
        unfinished = [file for file in self.files.values() if not file.published]
        with writing(self.path), earlier.replaced(self.path), ExitStack() as undo:
            for file in unfinished:
                undo.callback(file.withdraw)
            self._publish([*self.files, *_LIVE])
            summary["files"] = list(self.files)
            for hooks in self.job.hooks:
                summary["files"] += hooks.finish(self.path, summary)
            summary["seconds"] = round(time.monotonic() - self.run.began, 3)
            write_whole(self.path / SUMMARY, json.dumps(summary, indent=2).encode() + b"\n")
            undo.pop_all()
        self.run.summary = summary
        if self.run.tell:
            with suppress(BrokenPipeError):
                print(describe(self.job, self.path, summary), flush=True)
