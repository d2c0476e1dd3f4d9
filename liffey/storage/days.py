"""A file that is cut by day: `intervals.csv` becomes `intervals-2024-03-01.csv` and so on.

A finished day is never opened again, not even by a run that resumes from before its end, so it
may be moved away at any moment. A hidden ledger beside the files says which days those are.
"""

import json
import logging
import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

import polars as pl

from liffey.errors import UserError
from liffey.storage.partial import PartialFile, checksum, write_whole, writing

FORMAT = 1
_DATES = range(-2 * 10**15, 2 * 10**17)
"""Microseconds from 1906 to 8307. The clock's marks for "never" and "for ever" lie outside."""
_NO_DAY = date(1970, 1, 1)
"""For rows that are rejected before any has given the clock a time."""
_log = logging.getLogger("liffey")


@dataclass(frozen=True)
class Days:
    """Where days end, and how many finished ones are kept. None keeps them all."""

    timezone: str = "UTC"
    keep: int | None = None

    def of(self, micros: int) -> date | None:
        if micros not in _DATES:
            return None
        return datetime.fromtimestamp(micros // 10**6, ZoneInfo(self.timezone)).date()

    def of_each(self, times: pl.Series) -> pl.Series:
        return times.cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(self.timezone).dt.date()

    def split(self, rows: pl.DataFrame, column: str) -> list[tuple[date | None, pl.DataFrame]]:
        """Return the rows of each day, by their time in `column`. Those with none come last."""
        days = self.of_each(rows[column])
        found = days.unique().sort(nulls_last=True)
        return [(day, rows.filter(days.eq_missing(day))) for day in found]


def day_path(path: Path, day: date) -> Path:
    stem, dot, suffixes = path.name.partition(".")
    return path.with_name(f"{stem}-{day}{dot}{suffixes}")


def day_files(path: Path) -> list[Path]:
    """Return the files that stand for `path`, oldest first, with any that is still `.partial`."""
    stem, dot, suffixes = map(re.escape, path.name.partition("."))
    name = re.compile(rf"{stem}-\d{{4}}-\d\d-\d\d{dot}{suffixes}(\.partial)?")
    return sorted(each for each in path.parent.glob("*") if name.fullmatch(each.name))


def keep_aside(path: Path) -> None:
    """Give another job's file a number, so that this job does not erase it."""
    if path.exists() and path.stat().st_size:
        names = (path.with_name(f"{path.name}.{number}") for number in count(1))
        with writing(path):
            kept = path.rename(next(name for name in names if not name.exists()))
        _log.warning("%s was an earlier run's. It is kept as %s.", path, kept.name)


class RotatableFile(PartialFile):
    """Starts again from `header` if it is moved away or emptied, whether or not the run is on."""

    def __init__(self, path: Path, saved: list[int] | None = None, header: bytes = b"") -> None:
        super().__init__(path, saved)
        self._header = header

    def append(self, data: bytes) -> None:
        if self.size and not self._is_there():
            _log.warning("%s was moved or cut. A new file carries on from here.", self.path)
            self.close()
            keep_aside(self.path)
            self.size, self.crc, self.published = 0, 0, False
        super().append(data if self.size else self._header + data)

    def _is_there(self) -> bool:
        found = self.partial if self.partial.exists() else self.path
        try:
            if self._file:
                return found.stat().st_size == self.size
            return checksum(found, self.size) == [self.size, self.crc]
        except FileNotFoundError:
            return False


class DailyFile:
    """Writes each row once, across crashes too, to the file of its day.

    A day grows under a `.partial` name until it is finished, unless it is `shown` from the first.
    `seal` makes the finished file from the partial one, for formats that cannot be appended to.
    `saved` is what `snapshot` returned, and None for a new job.
    """

    def __init__(
        self,
        path: Path,
        days: Days,
        saved: Any,
        *,
        header: bytes = b"",
        shown: bool = False,
        seal: Callable[[Path, Path], None] | None = None,
    ) -> None:
        self._path, self._days = path, days
        self._header, self._shown, self._seal = header, shown, seal
        self._ledger = path.with_name(f".{path.name}.days")
        self._finished = self._read_ledger() if saved else {}
        """The days that this job has begun and not deleted, and whether each is finished."""
        version, first, sizes = saved or (FORMAT, date.min, {})
        if version != FORMAT:
            raise UserError(f"{path}: a newer Liffey saved its state. Use that version.")
        self._first: date = first
        """The first day that can still get rows."""
        self._open = {day: self._file(day, size) for day, size in sizes.items()}
        if not saved:
            with writing(path):
                self._ledger.unlink(missing_ok=True)

    def add(self, data: bytes, day: date | None, now: int) -> None:
        """Add to a day, or else to that of the clock, `now`, whose file is begun in any case."""
        today = max(self._days.of(now) or date.min, self._first)
        if today > date.min:
            self._append(today, b"")
        if data:
            day = max(day or today, self._first)
            self._append(day if day > date.min else _NO_DAY, data)

    def settle(self, settled: int, last: bool = False) -> None:
        """Finish the days that end by `settled`, or all at the `last`, and delete old ones."""
        self._first = max(self._days.of(settled) or date.min, self._first)
        for day in sorted(day for day in self._open if last or day < self._first):
            self._finish(day, self._open.pop(day))
        if self._days.keep is not None and self._first > date.min:
            oldest = self._first - timedelta(days=self._days.keep)
            for day in [day for day, finished in self._finished.items() if finished]:
                if day < oldest:
                    with writing(self._path):
                        day_path(self._path, day).unlink(missing_ok=True)
                    del self._finished[day]
                    self._write_ledger()

    def snapshot(self, durable: bool = True) -> Any:
        return FORMAT, self._first, {day: f.snapshot(durable) for day, f in self._open.items()}

    def close(self) -> None:
        for file in self._open.values():
            file.close()

    def _file(self, day: date, saved: list[int] | None = None) -> RotatableFile:
        return RotatableFile(day_path(self._path, day), saved, self._header)

    def _is_finished(self, day: date) -> bool:
        return any(done and day <= other for other, done in self._finished.items())

    def _append(self, day: date, data: bytes) -> None:
        if self._is_finished(day):
            return
        if day not in self._finished:
            earlier = self._file(day)
            keep_aside(earlier.path)
            keep_aside(earlier.partial)
            self._finished[day] = False
            self._write_ledger()
        file = self._open.setdefault(day, self._file(day))
        file.append(data)
        if self._shown:
            file.publish()

    def _finish(self, day: date, file: RotatableFile) -> None:
        if not self._is_finished(day):
            file.append(b"")
            file.snapshot()  # On disk before it has its name.
            if self._seal:
                self._seal(file.partial, file.path)
            else:
                file.publish()
            self._finished[day] = True
            self._write_ledger()
        file.close()
        with writing(file.path):
            file.partial.unlink(missing_ok=True)

    def _read_ledger(self) -> dict[date, bool]:
        days = json.loads(self._ledger.read_bytes())["days"] if self._ledger.exists() else {}
        return {date.fromisoformat(day): finished for day, finished in days.items()}

    def _write_ledger(self) -> None:
        days = {str(day): finished for day, finished in self._finished.items()}
        write_whole(self._ledger, json.dumps({"format": FORMAT, "days": days}).encode())
