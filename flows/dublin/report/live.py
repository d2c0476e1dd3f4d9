"""The page's contents as a folder has them now, whether its run is going or has finished."""

import time
from pathlib import Path
from typing import Any, cast

from flows.dublin.report.contents import contents, page
from flows.dublin.report.dropped import Dropped
from flows.dublin.report.episodes import episodes
from flows.dublin.report.findings import Findings
from flows.dublin.report.recording import LIVE, load
from flows.dublin.report.writing import finished_run, gather
from liffey.errors import UserError
from liffey.report.document import json_text
from liffey.report.recent import UPDATE_COLUMNS, Recent, timed
from liffey.report.server import PageServer
from liffey.results.tail import Tail
from liffey.storage.names import DETAILS, SUMMARY, UPDATES
from operators.columns.rows import NEVER, OPEN

MOST_INTERVALS = 200_000
"""Fewer than a finished page holds, because all are sent again at each query time."""
_STARTING = 5
"""Seconds that a run, started at the same moment as the server, gets to make its folder."""


def open_server(folder: Path, host: str, port: int) -> PageServer:
    deadline = time.monotonic() + _STARTING
    while not folder.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Start a run with it as --out, then serve it.")
    watcher = Watcher(folder)
    watcher.data()
    return PageServer(host, port, page("null"), watcher.data)


class Watcher:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._running: _Running | None = None
        self._version: object = None
        self._data = b""

    def data(self) -> bytes:
        """Return the contents as JSON. They are made again only when the folder has changed."""
        if finished := _stamp(self.folder / SUMMARY):
            self._running = None
            if finished != self._version:
                self._keep(finished, gather(self.folder, *finished_run(self.folder))[0])
            return self._data
        if self._running is None or self._running.rewritten:
            self._running = _Running(self.folder)
        running = self._running
        running.update()
        version = (running, running.changes, _stamp(self.folder / LIVE))
        ready = version[-1] and running.until > NEVER
        # A run that is finishing has no live.json and no summary yet. Its last answer stays up.
        if version != self._version and (ready or not running.shown):
            self._keep(version, running.contents(load(self.folder / LIVE)) if ready else {})
            running.shown = bool(ready)
        return self._data

    def _keep(self, version: object, data: dict[str, Any]) -> None:
        self._data = json_text({**data, "folder": str(self.folder)}).encode(errors="replace")
        self._version = version


class _Running:
    """Follows the updates of a live run. Each is read once, and only the latest are kept."""

    def __init__(self, folder: Path) -> None:
        names = (UPDATES, DETAILS + UPDATES)
        self.tails = [Tail(folder / name, UPDATE_COLUMNS) for name in names]
        self.recent, self.dropped = Recent(MOST_INTERVALS), Dropped(folder)
        self.first, self.until, self.changes = OPEN, NEVER, 0
        self.shown = False

    @property
    def rewritten(self) -> bool:
        return any(tail.rewritten for tail in (*self.tails, self.dropped.tail))

    def update(self) -> None:
        for tail in self.tails:
            for updates in timed(tail):
                self.recent.apply(updates)
                self.first = min(self.first, cast(int, updates["start"].min()))
                self.until = max(self.until, updates["query"][-1])
                self.changes += 1
        self.changes += self.dropped.update()

    def contents(self, city: dict[str, Any]) -> dict[str, Any]:
        findings = Findings(city, self.recent.intervals(), self.recent.since, self.until)
        found = contents(findings, self.first, episodes(findings, findings), self.dropped, None)
        stamps = filter(None, (_stamp(tail.path) for tail in self.tails))
        return {**found, "written": max((stamp[1] for stamp in stamps), default=0) // 10**9}


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
