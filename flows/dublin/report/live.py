"""The page's contents as a folder has them now, whether its run is going or has finished."""

import math
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import polars as pl

from flows.dublin.report.answers.answers import Gathered, Measured
from flows.dublin.report.answers.dropped import COLUMNS, Dropped
from flows.dublin.report.answers.punctuality import Lines
from flows.dublin.report.contents import Shown, contents, drawn, page
from flows.dublin.report.stored.details import HEARD
from flows.dublin.report.stored.findings import Findings
from flows.dublin.report.stored.folder import COUNTS, Run, open_run
from flows.dublin.report.stored.names import HEARTBEAT, LIVE
from flows.dublin.report.writing import gather
from liffey.errors import UserError
from liffey.report.document import json_text
from liffey.report.following import Following
from liffey.report.heartbeat import silence
from liffey.report.recent import timed
from liffey.report.server import PageServer
from liffey.results.formats import UPDATE_COLUMNS
from liffey.results.reading import Results, read
from liffey.storage.names import DETAILS, PROGRESS, REJECTED, SUMMARY, UPDATES
from operators.columns.rows import NEVER

MOST_INTERVALS = 100_000
"""Fewer than a finished page holds, because all are sent again at each query time."""
_STARTING = 5
"""Seconds that a run, started at the same moment as the server, gets to make its folder."""
_RESTS = 20
"""Speeds are measured again after so many times as long as that took."""


def open_server(folder: Path, host: str, port: int) -> PageServer:
    deadline = time.monotonic() + _STARTING
    while not folder.exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder. Start a run with it as --out, then serve it.")
    watcher = Watcher(folder)
    watcher.data()
    return PageServer(host, port, page("null"), watcher.data, lambda: silence(folder / HEARTBEAT))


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
                self._keep(finished, gather(open_run(read(self.folder)))[0])
            return self._data
        try:
            self._follow()
        except UserError:
            # A run that is finishing has neither its live files nor its summary for a moment.
            if _stamp(self.folder / LIVE) and not _stamp(self.folder / SUMMARY):
                raise
            if self._running is None or self._running.until == NEVER:
                self._keep(None, {})
        return self._data

    def _follow(self) -> None:
        results = _so_far(self.folder)
        if self._running is None or self._running.rewritten:
            self._running = _Running(open_run(results))
        running = self._running
        running.update(results)
        seen = [results.summary[name] for name in ("last_time", *COUNTS)]
        version = (running, running.changes, running.measuring, seen, _stamp(self.folder / LIVE))
        if version != self._version:
            self._keep(version, running.contents(results) if running.until > NEVER else {})

    def _keep(self, version: object, data: dict[str, Any]) -> None:
        folder = str(self.folder.absolute())
        self._data = json_text({**data, "folder": folder}).encode(errors="replace")
        self._version = version


def _so_far(folder: Path) -> Results:
    if (folder / PROGRESS).exists():
        return read(folder)
    # A job of format 1 kept no summary until it ended.
    blank: dict[str, Any] = {
        **dict.fromkeys(("first_time", "last_time", *COUNTS)),
        "files": [],
        "notes": [],
    }
    return Results(folder, {**blank, "application": "flows.dublin_flow"}, finished=False)


class _Running:
    """Follows the updates of a live run. Each is read once, and only the latest are kept."""

    def __init__(self, run: Run) -> None:
        self.shown, self.dropped = Shown(MOST_INTERVALS), Dropped(run.static)
        self.until, self.changes = NEVER, 0
        self._updates = {name: Following(UPDATE_COLUMNS) for name in (UPDATES, DETAILS + UPDATES)}
        self._rejected = Following(COLUMNS)
        self._measurer = _Measurer()
        self._earlier = [
            (piece.filter(pl.col("fluent").is_in(["congestion", HEARD])), each.span[1])
            for each in run.baseline
            for piece in each.intervals()
        ]
        if run.results.summary.get("settings", {}).get("daily"):
            # Old days of updates may be gone, and are far longer than the intervals that they made.
            for name, following in self._updates.items():
                following.skip(run.results.paths(name)[:-1])
            for intervals in run.intervals():
                self.shown.add(intervals)

    @property
    def rewritten(self) -> bool:
        return any(each.rewritten for each in (*self._updates.values(), self._rejected))

    @property
    def measuring(self) -> tuple[bool, int]:
        return self._measurer.due(self.until), self._measurer.done

    def update(self, results: Results) -> None:
        for name, following in self._updates.items():
            for updates in timed(following.frames(results.paths(name)), results.folder / name):
                self.shown.apply(updates)
                self.until = max(self.until, updates["query"][-1])
                self.changes += 1
        for rows in self._rejected.frames(results.paths(REJECTED)):
            self.dropped.add(rows)
            self.changes += 1
        if results.summary.get("live") and results.summary["last_time"]:
            self.until = max(self.until, Run(results, {}).span[1])

    def contents(self, results: Results) -> dict[str, Any]:
        run = open_run(results)
        gathered = Gathered(run, self.until)
        intervals = self.shown.intervals()
        lines = Lines(Findings(run.city, intervals, NEVER, self.until))
        for each in (gathered, lines):
            each.add(intervals)
        for piece, until in self._earlier:
            gathered.add_baseline([piece], until)
        answers = gathered.answers(self._measurer.latest(gathered))
        return contents(run, drawn(run, self.shown, lines, self.until), answers, self.dropped)


class _Measurer:
    """Measures a run's tables again in the background, since a long run's take minutes."""

    def __init__(self) -> None:
        self.done = 0
        self._measured: Measured | None = None
        self._next, self._until = 0.0, NEVER

    def due(self, until: int) -> bool:
        return self._until < until and time.monotonic() >= self._next

    def latest(self, gathered: Gathered) -> Measured:
        if self._measured is None:
            return self._measure(gathered)
        if self.due(gathered.until):
            self._next = math.inf
            threading.Thread(target=self._again, args=[gathered], daemon=True).start()
        return self._measured

    def _again(self, gathered: Gathered) -> None:
        # Files vanish when a run ends or is replaced. The page hears of that from its updates.
        with suppress(UserError):
            self._measure(gathered)

    def _measure(self, gathered: Gathered) -> Measured:
        before = time.monotonic()
        try:
            measured = gathered.answers(gathered.run.survey()).measured
        finally:
            self._next = before + _RESTS * (time.monotonic() - before)
        self._measured, self._until, self.done = measured, gathered.until, self.done + 1
        return measured


def _stamp(path: Path) -> tuple[int, int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns, status.st_size
