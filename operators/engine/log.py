"""A stream's unsettled rows, kept so that a revision costs what it touches."""

from collections.abc import Callable, Iterator, Sequence
from copy import copy
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from operators.columns.growing import Room
from operators.columns.ordering import greatest, key_order, time_order
from operators.columns.rows import NEVER, OPEN, Ints, Rows, Spans
from operators.engine.patch import Changes, clip

_GONE = -(2**63)
"""Earlier than `NEVER`, and than any time before it that a kernel may look back to."""
_FEW_ROWS = 4096
_MOST_WAITING = 32
_TIDY_EVERY, _COMPACT_EVERY = 3, 64


class _Patched(NamedTuple):
    since: int
    rows: Rows
    cut: int | Changes
    latest: int
    whole: bool = True
    """If not, a later patch has replaced the rows after `latest`."""

    @property
    def left(self) -> Rows:
        return self.rows if self.whole else self.rows.filter(self.rows.time <= self.latest)


class Log:
    """The rows are in three parts, and in each an entity's rows are in time order.

    The newest patches wait as they came, since the last is often all that is read. Recent rows are
    in one table, where those that were replaced are only marked. Older ones, which no late row has
    reached for a while, are set aside in chunks, so a long window costs no more than a short one.
    """

    def __init__(self, chunks: Sequence[Any] = ()) -> None:
        self.floor = NEVER
        """The rows up to this time are forgotten."""
        self._old: tuple[tuple[int, Rows], ...] = ()
        """Each chunk, with a time that none of its rows is after."""
        self._recent = Rows.concat([rows for _, rows in chunks]) if chunks else None
        self._times: Ints = np.empty(0, np.int64) if self._recent is None else self._recent.time
        """Those of the recent rows, with `_GONE` for each that was replaced."""
        self._waiting: tuple[_Patched, ...] = ()
        self._new: _Patched | None = None
        self.latest = greatest(self._times, _GONE)
        """No row is later."""
        self._before = self._joined = self.latest
        """No row is later but those of the last patch, and but those that wait."""
        self._deepest, self._tidied, self._joins, self._room = OPEN, 0, 0, Room()

    @property
    def nbytes(self) -> int:
        parts = [self._recent, *(each.rows for each in self._waiting), *(r for _, r in self._old)]
        return sum(rows.nbytes for rows in parts if rows is not None)

    def replace(self, since: int, rows: Rows, cut: int | Changes | None = None) -> None:
        """Put `rows` in the place of those after `since`, or after a later `cut` for each."""
        new = _Patched(since, rows, since if cut is None else cut, greatest(rows.time, _GONE))
        if isinstance(new.cut, int) and self._waiting:
            self._waiting = tuple(_upto(self._waiting, since))
        if len(self._waiting) >= _MOST_WAITING:
            self._table(OPEN)
        self._new, self._waiting = new, (*self._waiting, new)
        self._before = min(self.latest, since) if isinstance(new.cut, int) else self.latest
        self.latest = max(self._before, new.latest)

    def read(
        self, since: int, cut: Changes | None = None, upto: int = OPEN, *, order: bool = True
    ) -> Rows:
        """Return the rows after `since`, or after a later `cut` for each, sorted.

        With `upto`, they are as they were when nothing later had happened.
        """
        new = self._new
        if new and (cut or since) == new.cut:
            return new.rows if upto >= new.latest else clip(new.rows, since, upto)
        if new and self._before <= since:
            table, times, order = new.rows, new.rows.time, False
        elif new and isinstance(new.cut, int) and self._waiting:
            # Most of this patch will be replaced by the next, so it is not put in the table.
            table = Rows.concat([self._before_last(since), new.rows])
            times = table.time
        else:
            table, times = self._table(since), self._times
        wanted = times > (cut.after(table) if cut else since)
        if upto < self.latest and not isinstance(table, Spans):
            wanted, upto = wanted & (times <= upto), OPEN
        if order:
            chosen = wanted.nonzero()[0]
            rows = table.take(chosen[key_order(table.groups()[chosen])] if len(chosen) else chosen)
        else:
            rows = table.filter(wanted)
        return rows if upto >= self.latest else clip(rows, since, upto)

    def remove(
        self, since: int, cut: Callable[[Rows], Ints | int], columns: Sequence[str] = ()
    ) -> Rows | None:
        """Take out the rows after their own `cut`, which is `since` or later, and return them."""
        if self.latest <= since:
            return None
        table = self._table(since)
        gone = (self._times > cut(table)).nonzero()[0]
        self._times = self._times.copy()
        self._times[gone] = _GONE
        return (table.keep(columns) if columns else table).take(gone)

    def add(self, rows: Rows) -> None:
        """`replace` no row."""
        self.replace(OPEN, rows)

    def in_order(self, since: int, cut: Changes | None, columns: Sequence[str]) -> Rows:
        """`read` some columns, though the rows came in any order."""
        table = self._table(since).keep(columns)
        chosen = (self._times > (cut.after(table) if cut else since)).nonzero()[0]
        return table.take(chosen[time_order(table.groups()[chosen], self._times[chosen])])

    def holding(self, time: int) -> Rows:
        """Return the rows that have a `start` up to a time, and whose own time is later."""
        table = self._table(time)
        return table.filter((self._times > time) & (table["start"] <= time))

    def forget(self, time: int) -> None:
        """Drop the rows up to `time`, now or when it is next convenient."""
        self.floor = time = max(self.floor, time)
        while self._old and self._old[0][0] <= time:
            self._old = self._old[1:]
        if self._joined <= time:
            if self._recent is not None and len(self._times):
                self._old, self._times = (), np.empty(0, np.int64)
                self._recent, self._room = self._recent.take(self._times), Room()
            while self._waiting and self._waiting[0].latest <= time:
                self._waiting = self._waiting[1:]

    def shed(self) -> None:
        """Drop what is forgotten now. A stride of a history is large, and little of it is kept."""
        if self._new is None:
            return
        self._waiting = tuple(
            each._replace(rows=each.rows.filter(each.rows.time > self.floor))
            for each in self._waiting
        )
        kept = self._between(self.floor, OPEN).compact()
        self._old, self._recent, self._times, self._new = (), kept, kept.time, None
        self._room = Room()
        self.latest = self._joined = greatest(kept.time, _GONE)

    def release(self, time: int) -> Rows:
        """Forget the rows up to `time`, and return them."""
        # A patch that begins later has no say in them, and most of it will soon be replaced.
        joining = len(self._waiting)
        if self._recent is not None:
            while joining and time <= self._waiting[joining - 1].since < OPEN:
                joining -= 1
        rows = self._between(self.floor, time, joining)
        self.forget(time)
        return rows

    def saver(self, upto: int = OPEN) -> Callable[[], list[list[Any]]]:
        """Return what gives the rows up to a time as they are now, whenever it is called."""
        return partial(copy(self)._saved, upto)

    def _saved(self, upto: int) -> list[list[Any]]:
        self._room = Room()  # This is a copy, and the room is the original's.
        if not (self._old or self._waiting or len(self._times)):
            return []
        return [[self.floor, self._between(self.floor, upto).compact()]]

    def _between(self, after: int, upto: int, joining: int | None = None) -> Rows:
        """Return the rows of these times, in the order that they are kept in."""
        table, parts = self._table(OPEN, joining), []
        if after >= min(upto, self.latest):
            return table.take(self._times[:0])
        for high, rows in self._old:
            parts.append(rows.filter((rows.time > after) & (rows.time <= upto)))
            if high >= upto:
                break
        parts.append(table.filter((self._times > after) & (self._times <= upto)))
        return Rows.concat(parts)

    def _before_last(self, since: int) -> Rows:
        """Return the rows after `since` that the last patch, which waits, has not replaced."""
        last = self._waiting[-1]
        table = self._table(since, len(self._waiting) - 1)
        return table.filter((self._times > since) & (self._times <= last.since))

    def _table(self, since: int, joining: int | None = None) -> Rows:
        """Return the recent rows, once they include all those after `since`.

        With `joining`, only so many of the waiting patches are put in, and the rest wait on.
        """
        for patch in self._waiting[:joining]:
            self._join(patch)
        self._waiting = () if joining is None else self._waiting[joining:]
        self._recall(since)
        if self._recent is None:
            assert self._new is not None
            self._recent = self._new.rows.take(self._times)
        return self._recent

    def _join(self, patch: _Patched) -> None:
        since, rows, cut, latest = patch.since, patch.left, patch.cut, patch.latest
        self._joins += 1
        if not self._joins % _TIDY_EVERY:
            self._tidy()
        if overlaps := self._joined > since:
            self._recall(since)
        if self._recent is None or not len(self._times):
            self._recent, self._times, self._joined = rows, rows.time, max(self._joined, latest)
            return
        times = np.concatenate([self._times, rows.time])
        if overlaps:
            after = cut if isinstance(cut, int) else cut.after(self._recent)
            times[: len(self._times)][self._times > after] = _GONE
            self._joined = since if isinstance(cut, int) else self._joined
        if latest > _GONE:
            self._recent = self._room.extended(self._recent, rows)
        self._times, self._joined = times, max(self._joined, latest)

    def _recall(self, since: int) -> None:
        """Bring back the chunks that may have rows after `since`."""
        self._deepest = min(self._deepest, since)
        if self._old and self._old[-1][0] > since:
            older = [rows for high, rows in self._old if high > since]
            self._old = self._old[: -len(older)]
            self._recent = Rows.concat([*older, *([] if self._recent is None else [self._recent])])
            self._times = np.concatenate([*(rows.time for rows in older), self._times])

    def _tidy(self) -> None:
        """Once many recent rows are replaced, forgotten or old, take them out."""
        rows, times, edge = self._recent, self._times, self.floor
        if rows is None or not len(times):
            return
        if len(times) > _FEW_ROWS:
            edge = max(edge, min(self._deepest, self._joined))
        wanted = times > edge
        if 3 * np.count_nonzero(wanted) > 2 * len(times):
            return
        if edge > self.floor and len(old := rows.filter((times > self.floor) & ~wanted)):
            self._old += ((max(edge, self._old[-1][0]) if self._old else edge, old),)
        rows, self._deepest, self._tidied = self._room.kept(rows, wanted), OPEN, self._tidied + 1
        # Columns that share their names are quick to join, so unused names are seldom dropped.
        self._recent = rows if self._tidied % _COMPACT_EVERY else rows.compact()
        self._times = rows.time


def _upto(patches: Sequence[_Patched], time: int) -> Iterator[_Patched]:
    """Yield what is left of some patches when all the rows after a time are replaced."""
    for patch in patches:
        if patch.latest <= time:
            yield patch
        elif patch.since < time or patch.since == OPEN:
            yield _Patched(patch.since, patch.rows, patch.cut, time, False)
