"""The sink that owns the results folder, and ends the run with its summary."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from liffey.results.folder import Folder
from liffey.results.shares import Outcome
from liffey.results.totals import Summary, Totals, describe
from liffey.storage.names import CHANGES
from operators.engine.logic import freeze, thaw

if TYPE_CHECKING:
    from liffey.runtime.application import Application

_SUMMARY_SHARE = 0.005
"""Of a run's time, the most that may go on the notes of its summary so far."""


class FolderSink(FixedPartitionedSink[Outcome, Any]):
    def __init__(self, app: "Application") -> None:
        self.app = app

    def list_parts(self) -> list[str]:
        return ["folder"]

    def build_part(self, step_id: str, for_part: str, resume_state: Any) -> "_Partition":
        return _Partition(self.app, thaw(resume_state) or {"totals": {}, "files": {}})


class _Partition(StatefulSinkPartition[Outcome, Any]):
    def __init__(self, app: "Application", saved: Any) -> None:
        self.app, self.totals = app, Totals(**saved["totals"])
        record = app.record if app.keeps_input else None
        self.folder = app.out and Folder(app.out, app.contents, app.static, record, saved)
        self._known: Summary = {}
        self._next_summary = 0.0
        self._writing: list[Future[None]] = []

    def write_batch(self, values: list[Outcome]) -> None:
        self._wait()
        for outcome in values:
            for share in outcome.shares:
                self.totals.add(share.totals)
            if self.folder:
                self._add(self.folder, outcome, latest=outcome is values[-1])
            self.app.monitor.answered(self.totals, outcome)

    def _add(self, folder: Folder, outcome: Outcome, latest: bool) -> None:
        tick, resumable = outcome.tick, self.app.resumable
        if tick.query is None and not tick.last:
            # A stride of a history is large, and the other workers would wait while it is written.
            later = self._writer.submit
            self._writing.append(later(folder.add, outcome))
            if latest:
                self._writing.append(later(folder.note_progress, self._so_far(), resumable))
            return
        self._wait()
        folder.add(outcome)
        if tick.query is not None:
            self.app.queried(folder.path)
        if tick.last:
            self._finish(folder)
        elif latest:
            folder.note_progress(self._so_far(), resumable)

    @cached_property
    def _writer(self) -> ThreadPoolExecutor:
        """The folder stays locked until this has done."""
        return self.app.monitor.opened.enter_context(ThreadPoolExecutor(1))

    def _wait(self) -> None:
        while self._writing:
            self._writing.pop(0).result()

    def _summary(self) -> Summary:
        app, began = self.app, self.app.monitor.began
        summary = self.totals.summary(app.times, time.monotonic() - began) | app.record
        if absent := [name for name in app.settings.fluents or () if name in app.absent]:
            summary["notes"].append(f"These inputs and settings give no {', '.join(absent)}.")
        notes, counts = app.contents.counted, self.totals.counted
        summary["notes"] += [notes[name](count) for name, count in counts.items() if name in notes]
        summary["notes"] += app.notes()
        if app.recovery.changes:
            summary["changes"] = app.recovery.changes
        app.summarise(summary)
        return summary

    def _so_far(self) -> Summary:
        """Return the current counts. The rest is made again only as often as is cheap."""
        if (began := time.monotonic()) >= self._next_summary:
            self._known = self._summary()
            self._next_summary = began + (time.monotonic() - began) / _SUMMARY_SHARE
        return self._known | self.totals.counts(self.app.times)

    def _finish(self, folder: Folder) -> None:
        app, summary = self.app, self._summary()

        def write_more() -> None:
            summary["files"] += [CHANGES] if "changes" in summary else []
            summary["files"] += app.finish(folder.path, summary)
            summary["seconds"] = round(time.monotonic() - app.monitor.began, 3)

        folder.finish(summary, write_more)
        app.monitor.summary = summary
        if app.speaks:
            with suppress(BrokenPipeError):
                print(describe(folder.path, summary, app.describe(summary)), flush=True)

    def snapshot(self) -> Any:
        self._wait()
        files = self.folder.snapshot(self.app.resumable) if self.folder else {"files": {}}
        return freeze({"totals": vars(self.totals), **files})

    def close(self) -> None:
        self._wait()
        if self.folder:
            self.folder.close()
