"""Writing the results folder.

Files grow under `.partial` names and are renamed when the input has ended, `summary.json` last.
So a run that fails leaves earlier results whole, and nothing that looks finished. A live run is
read while it goes: at its first update, earlier results move to `previous/`.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from liffey.formats.schema import Block
from liffey.results import earlier, kept
from liffey.results.contents import Contents
from liffey.results.formats import csv_bytes
from liffey.results.kept import KEPT
from liffey.results.shares import REJECTED_COLUMNS, Outcome
from liffey.results.totals import Summary
from liffey.storage.names import DETAILS, INTERVALS, REJECTED, SUMMARY, UPDATES
from liffey.storage.partial import PartialFile, write_whole, writing

_LIVE = (UPDATES, DETAILS + UPDATES, REJECTED, KEPT)
"""The files that a live run shows while they grow."""
_INTERVAL_COLUMNS = ("fluent", "entity", "value", "start", "end")
UPDATES_FORMAT = 1


class Folder:
    """`saved` is what `snapshot` gave.

    The unusable rows of the `static` tables are listed with the others. With a `record` of the
    run, its input is kept.
    """

    def __init__(
        self,
        path: Path,
        contents: Contents,
        static: Sequence[Block],
        record: Mapping[str, Any] | None,
        saved: Mapping[str, Any],
    ) -> None:
        self.path, self.contents, self.static, self.record = path, contents, static, record
        self.files = {name: PartialFile(path / name, size) for name, size in saved.items()}
        self._begun = False

    def add(self, outcome: Outcome) -> None:
        if not self._begun:
            self._begin()
        if KEPT in self.files:
            parts = [share.kept for share in outcome.shares]
            self.files[KEPT].append(kept.tick_line(outcome.tick.settled, parts))
        for share in outcome.shares:
            for name, text in share.texts.items():
                if name not in self.files:
                    self.files[name] = PartialFile(self.path / name)
                self.files[name].append(text)
        if UPDATES in self.files and self.files[UPDATES].size:
            self._show_live_files()

    def snapshot(self, durable: bool) -> dict[str, Any]:
        return {name: file.snapshot(durable) for name, file in self.files.items()}

    def close(self) -> None:
        for file in self.files.values():
            file.close()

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
        fluents = {INTERVALS: self.contents.reported, DETAILS + INTERVALS: self.contents.details}
        headers: dict[str, Sequence[str]] = {n: _INTERVAL_COLUMNS for n in fluents if fluents[n]}
        headers |= {name: table.columns for name, table in self.contents.tables.items()}
        for name, columns in {**headers, REJECTED: REJECTED_COLUMNS}.items():
            self.files[name] = PartialFile(self.path / name)
            self.files[name].append(csv_bytes(pl.DataFrame(schema=list(columns)), header=True))
        for block in self.static:
            listed = block.rejected.with_columns(source=pl.lit(block.source))
            self.files[REJECTED].append(csv_bytes(listed.select(REJECTED_COLUMNS)))
        if self.record:
            self.files[KEPT] = PartialFile(self.path / KEPT)
            self.files[KEPT].append(kept.first_line(self.record))

    def finish(self, summary: Summary, write_more: Callable[[], None]) -> None:
        """Publish the tables, call `write_more`, which may add to the summary, and write that."""
        if UPDATES in self.files:
            summary["updates_format"] = UPDATES_FORMAT
        unfinished = [file for file in self.files.values() if not file.published]
        with writing(self.path), earlier.replaced(self.path), ExitStack() as undo:
            for file in unfinished:
                undo.callback(file.withdraw)
            self._publish([*self.files, *_LIVE])
            summary["files"] = list(self.files)
            write_more()
            write_whole(self.path / SUMMARY, json.dumps(summary, indent=2).encode() + b"\n")
            undo.pop_all()
