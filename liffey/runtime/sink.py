"""The sink that owns the results folder, and ends the run with its summary."""

import time
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from liffey.results.folder import Folder
from liffey.results.shares import Outcome
from liffey.results.totals import Totals, describe
from operators.engine.logic import freeze, thaw

if TYPE_CHECKING:
    from liffey.runtime.application import Application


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
        record = app.record if app.settings.keep_input else None
        self.folder = app.out and Folder(app.out, app.contents, app.static, record, saved["files"])

    def write_batch(self, values: list[Outcome]) -> None:
        for outcome in values:
            for share in outcome.shares:
                self.totals.add(share.totals)
            if self.folder:
                self.folder.add(outcome)
                if outcome.tick.query is not None:
                    self.app.queried(self.folder.path)
                if outcome.tick.last:
                    self._finish(self.folder)
            self.app.monitor.answered(self.totals, outcome)

    def _finish(self, folder: Folder) -> None:
        app, began = self.app, self.app.monitor.began
        summary = self.totals.summary(app.times, time.monotonic() - began) | app.record
        if absent := [name for name in app.settings.fluents or () if name in app.absent]:
            summary["notes"].append(f"These inputs and settings give no {', '.join(absent)}.")
        summary["notes"] += app.notes()
        app.summarise(summary)

        def write_more() -> None:
            summary["files"] += app.finish(folder.path, summary)
            summary["seconds"] = round(time.monotonic() - began, 3)

        folder.finish(summary, write_more)
        app.monitor.summary = summary
        if app.speaks:
            with suppress(BrokenPipeError):
                print(describe(folder.path, summary, app.describe(summary)), flush=True)

    def snapshot(self) -> Any:
        files = self.folder.snapshot(self.app.resumable) if self.folder else {}
        return freeze({"totals": self.totals.save(), "files": files})

    def close(self) -> None:
        if self.folder:
            self.folder.close()
