"""One run's part in a job that may be stopped and resumed many times."""

import json
import os
import shutil
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bytewax.recovery import RecoveryConfig, init_db_dir

from liffey.errors import UserError
from liffey.results.published import as_reported
from liffey.runtime.recovery.basis import basis, differences, refuse
from liffey.runtime.recovery.layout import Layout, sink_names
from liffey.storage.names import CHANGES
from liffey.storage.partial import write_whole, writing
from operators.columns.rows import NEVER
from operators.graph.identity import affected

if TYPE_CHECKING:
    from liffey.runtime.application import Application

_RECORD, _ACCEPT = "state.json", "LIFFEY_ACCEPT_CHANGES"


class Recovery:
    def __init__(self, app: "Application") -> None:
        self.app = app
        self.folder: Path | None = None
        """That of `--state`, or the one that Bytewax was told of by someone else."""
        self.accept_changes = os.environ.get(_ACCEPT, "0") not in ("", "0")
        self.changes: list[dict[str, Any]] = []
        """Each time that the job has carried on with other settings, files or rules."""
        self.layout = Layout({}, True, ())

    @cached_property
    def basis(self) -> dict[str, Any] | None:
        """What must be the same for a run to resume."""
        return basis(self.app) if self.app.resumable else None

    def lay_out(self, sinks: Sequence[Any]) -> list[str]:
        """Set `layout`, before the dataflow is built, and return the step of each sink."""
        app, names = self.app, sink_names(sinks, self.app.settings.folder)
        named = _named_folder() if app.apart and app.resumable else None
        folder = self.folder = self.folder or named
        layout = folder and (named or (folder / _RECORD).exists()) and Layout.read(folder)
        if not layout:
            # A folder that Bytewax alone knows of may be of format 1, now or on a later run.
            ours = not (app.apart or (folder and (folder / _RECORD).exists()))
            layout = Layout(app.locations, ours or not app.resumable, ())
        self.layout = replace(layout, sinks=list(dict.fromkeys([*layout.sinks, *names])))
        if named:
            self._upgrade(named)
            self.layout.write(named)
        return [f"sink {self.layout.sinks.index(name) + 1}" for name in names]

    def open(self) -> None:
        """Set the folder of `--state` up, or check that it is this job's and upgrade it."""
        folder, now = self.folder, self.basis
        assert folder and now
        record, store = folder / _RECORD, folder / "bytewax"
        if record.exists():
            what = f"The state in {folder}"
            try:
                saved = json.loads(record.read_bytes())
                changes = differences(what, saved, now)
            except (ValueError, KeyError, TypeError, AttributeError):
                raise UserError(f"{record} is damaged. Use a new state folder.") from None
            if not self.accept_changes or saved["format"] == 1:
                refuse(what, changes, saved, now)
            if not any(store.glob("*.sqlite3")):
                raise UserError(f"{store} has lost its snapshots. Use a new state folder.")
            if saved["format"] == 1:
                self._upgrade(store)
        else:
            with writing(folder):
                # The record is written last, so anything here is from a set-up that was cut short.
                shutil.rmtree(store, ignore_errors=True)
                store.mkdir()
                init_db_dir(store, 1)  # type: ignore[no-untyped-call]
        self.layout.write(folder)
        write_whole(record, json.dumps(now, indent=1).encode())
        # The last snapshot may be from before a change that was accepted on an earlier run.
        self.accept_changes = True

    def save(self) -> dict[str, Any] | None:
        """Return what `resume` needs, for the clock's snapshot."""
        return self.basis and {**self.basis, "layout": self._marks, "changes": self.changes}

    def resume(self, saved: Mapping[str, Any] | None, time: int) -> None:
        """Check this run against the last snapshot, from this time, and record what differs."""
        what, now = "The recovery state", self.basis
        if not (saved and now):
            return
        if saved["format"] == 1:
            raise UserError(
                f"{what} is from an earlier release. To upgrade it, run this once with its folder "
                "in the environment variable BYTEWAX_RECOVERY_DIRECTORY."
            )
        changes = differences(what, saved, now)
        if not self.accept_changes:
            refuse(what, changes, saved, now, f"{_ACCEPT}=1")
        old, new = saved.get("layout", self._marks), self._marks
        shifted = any(a != b for a, b in zip(old["sinks"], new["sinks"], strict=False))
        if old["entities"] != new["entities"] or shifted:
            raise UserError(
                f"{what} has its entities or sinks laid out in another way, and its layout.json "
                "was not found. Name its folder in the variable BYTEWAX_RECOVERY_DIRECTORY."
            )
        self.changes = list(saved.get("changes", ()))
        afresh = affected(saved["rules"], now["rules"])
        if changes or afresh:
            self.changes.append(
                {
                    "time": None if time == NEVER else as_reported(time, self.app.times),
                    "resumed": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
                    "changed": changes,
                    "afresh": afresh,
                }
            )

    def record_changes(self, out: Path) -> None:
        if self.changes:
            lines = (json.dumps(each, ensure_ascii=False) + "\n" for each in self.changes)
            write_whole(out / CHANGES, "".join(lines).encode())

    @cached_property
    def _marks(self) -> dict[str, Any]:
        return self.layout.marks(self.app.shards)

    def _upgrade(self, store: Path) -> None:
        from liffey.runtime.recovery.format1 import upgrade

        upgrade(store, self.app)


def _named_folder() -> Path | None:
    """Return the recovery folder that Bytewax was told of, if it is there."""
    main, folder = sys.modules["__main__"], os.environ.get("BYTEWAX_RECOVERY_DIRECTORY")
    if getattr(getattr(main, "__spec__", None), "name", None) == "bytewax.run":
        folder = main._parse_args().recovery_directory
    return Path(folder) if folder and Path(folder).is_dir() else None


def saved_shards(folder: Path) -> int | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return int(json.loads((folder / _RECORD).read_bytes())["settings"]["shards"])
    return None


def config(folder: Path | None) -> RecoveryConfig | None:
    return RecoveryConfig(folder / "bytewax") if folder else None  # type: ignore[no-untyped-call]
