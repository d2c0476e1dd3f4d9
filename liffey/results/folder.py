"""Writing the results folder.

Files grow under `.partial` names and are renamed when the input has ended, `summary.json` last.
So a run that fails leaves earlier results whole, and nothing that looks finished. A live run is
read while it goes: at its first update, earlier results move to `previous/`. So do they when files
are cut by day, because each day is renamed as soon as it is whole.
"""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl

from liffey.formats.schema import Block
from liffey.results import earlier, kept, standing
from liffey.results.contents import Contents
from liffey.results.formats import INTERVAL_COLUMNS, csv_bytes, in_order
from liffey.results.kept import KEPT
from liffey.results.published import as_reported
from liffey.results.shares import REJECTED_COLUMNS, Outcome
from liffey.results.totals import Summary
from liffey.storage.days import DailyFile, Days, RotatableFile, day_files, keep_aside
from liffey.storage.names import DETAILS, INTERVALS, PROGRESS, REJECTED, SUMMARY, UPDATES
from liffey.storage.partial import PartialFile, write_whole, writing

_UPDATES = (UPDATES, DETAILS + UPDATES)
_LIVE = (*_UPDATES, REJECTED, KEPT)
"""The files that a live run shows while they grow."""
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
        self.path, self.contents, self.static = path, contents, static
        self._headers = _headers(contents, record)
        self._files = {name: self._whole(name, size) for name, size in saved["files"].items()}
        self._days = {name: self._daily(name, days) for name, days in saved.get("days", {}).items()}
        self._begun = self._shown = self.live = False
        self._day: date | None = None

    def add(self, outcome: Outcome) -> None:
        now = outcome.tick.until
        self.live = self.live or outcome.tick.query is not None
        if not self._begun:
            self._begin(now)
        if KEPT in self._headers:
            line = kept.tick_line(outcome.tick.settled, [share.kept for share in outcome.shares])
            self._append(KEPT, None, line, now)
        for (name, day), text in outcome.texts().items():
            self._append(name, day, text, now)
        if self.contents.days:
            self._settle(self.contents.days, outcome)
        elif not self._shown and UPDATES in self._files and self._files[UPDATES].size:
            earlier.set_aside(self.path)
            self._publish(_LIVE)
            self._shown = True
        elif self._shown:  # One that was moved away has begun again.
            self._publish(name for name in _LIVE if name in self._files)

    def note_progress(self, summary: Summary, resumable: bool) -> None:
        """Write the summary so far, by which `liffey.read` opens a run that has not finished."""
        so_far = {**summary, "files": [*self._files, *self._days], **self._versions()}
        progress = {**so_far, "live": self.live, "resumable": resumable}
        write_whole(self.path / PROGRESS, json.dumps(progress).encode())

    def finish(self, summary: Summary, write_more: Callable[[], None]) -> None:
        """Publish the tables, call `write_more`, which may add to the summary, and write that."""
        summary |= self._versions()
        unfinished = [file for file in self._files.values() if not file.published]
        with writing(self.path), earlier.replaced(self.path), ExitStack() as undo:
            for file in unfinished:
                undo.callback(file.withdraw)
            self._publish([*self._files, *(() if self._days else _LIVE)])
            paths = [path for name in self._days for path in day_files(self.path / name)]
            summary["files"] = [*self._files, *(str(each.relative_to(self.path)) for each in paths)]
            write_more()
            write_whole(self.path / SUMMARY, json.dumps(summary, indent=2).encode() + b"\n")
            undo.pop_all()
            (self.path / PROGRESS).unlink(missing_ok=True)

    def snapshot(self, durable: bool) -> dict[str, Any]:
        return {
            "files": {name: file.snapshot(durable) for name, file in self._files.items()},
            "days": {name: file.snapshot(durable) for name, file in self._days.items()},
        }

    def close(self) -> None:
        for file in self._files.values():
            file.close()
        for days in self._days.values():
            days.close()

    def _begin(self, now: int) -> None:
        self._begun = True
        resumed = bool(self._files or self._days)
        # The run may have been killed between publishing its files and its last snapshot.
        finished = resumed and not any(file.partial.exists() for file in self._files.values())
        for file in self._files.values():
            file.append(b"")
        if finished:
            (self.path / SUMMARY).unlink(missing_ok=True)
        if self.contents.days:
            earlier.set_aside(self.path)
        self._end_other_kind()
        for name in self._headers:
            self._append(name, None, b"", now)
        for block in () if resumed else self.static:
            listed = block.rejected.with_columns(source=pl.lit(block.source))
            self._append(REJECTED, None, csv_bytes(listed.select(REJECTED_COLUMNS)), now)

    def _end_other_kind(self) -> None:
        """Finish the files of a run that resumes with `daily` changed."""
        while self.contents.days and self._files:
            file = self._files.popitem()[1]
            file.publish()
            file.close()
        while not self.contents.days and self._days:
            name, days = self._days.popitem()
            days.settle(0, last=True)
            keep_aside(self.path / name)

    def _append(self, name: str, day: date | None, text: bytes, now: int) -> None:
        if self.contents.days:
            if name not in self._days:
                self._days[name] = self._daily(name, None)
            self._days[name].add(text, day, now)
        else:
            if name not in self._files:
                self._files[name] = self._whole(name, None)
                text = text if name in _LIVE else self._headers[name] + text
            self._files[name].append(text)

    def _whole(self, name: str, saved: Any) -> PartialFile:
        if name in _LIVE:
            return RotatableFile(self.path / name, saved, self._headers.get(name, b""))
        return PartialFile(self.path / name, saved)

    def _daily(self, name: str, saved: Any) -> DailyFile:
        days, header = self.contents.days or Days(), self._headers.get(name, b"")
        return DailyFile(self.path / name, days, saved, header=header, shown=name in _LIVE)

    def _settle(self, days: Days, outcome: Outcome) -> None:
        day, last = days.of(outcome.settled), outcome.tick.last
        if day and day != self._day and not last:
            settled = as_reported(outcome.settled, self.contents.times)
            end, final = (in_order(each, settled) for each in (pl.col("end"), pl.lit(settled)))
            for name in self._days.keys() & _UPDATES:
                standing.carry_over(self.path / name, day, (end > final).fill_null(True))
        self._day = day
        for file in self._days.values():
            file.settle(outcome.settled, last)
        for name in _UPDATES if last else ():
            with writing(self.path):
                standing.carried_path(self.path / name).unlink(missing_ok=True)

    def _publish(self, names: Iterable[str]) -> None:
        """Give these files their names, and remove those of an earlier run that this one lacks."""
        for name in names:
            if name in self._files:
                self._files[name].publish()
            else:
                with writing(self.path):
                    (self.path / name).unlink(missing_ok=True)

    def _versions(self) -> dict[str, int]:
        has_updates = UPDATES in self._files or UPDATES in self._days
        return {"updates_format": UPDATES_FORMAT} if has_updates else {}


def _headers(contents: Contents, record: Mapping[str, Any] | None) -> dict[str, bytes]:
    """Return the files that a run has from its start, each with its first line."""
    fluents = {INTERVALS: contents.reported, DETAILS + INTERVALS: contents.details}
    columns: dict[str, Sequence[str]] = {n: INTERVAL_COLUMNS for n in fluents if fluents[n]}
    columns |= {name: table.columns for name, table in contents.tables.items()}
    columns[REJECTED] = REJECTED_COLUMNS
    headers = {n: csv_bytes(pl.DataFrame(schema=list(c)), header=True) for n, c in columns.items()}
    return headers | ({KEPT: kept.first_line(record)} if record else {})
