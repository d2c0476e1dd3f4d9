"""A stream's unsettled rows, kept so that a revision costs what it touches."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from operators.columns.ordering import key_order, time_order
from operators.columns.rows import NEVER, OPEN, Ints, Rows
from operators.engine.patch import Changes

Cut = int | Changes
"""One time, or one for each entity."""
_GONE = -(2**63)
"""Earlier than `NEVER`, and than any time before it that a kernel may look back to."""
_FEW_ROWS = 4096
_COMPACT_EVERY = 64


class Log:
    """The rows are in three parts, and in each an entity's rows are in time order.

    The newest patch is kept as it came, since it is often all that is read. Recent rows are in one
    table, where those that were replaced are only marked. Older ones, which no late row has
    reached for a while, are set aside in chunks, so a long window costs no more than a short one.
    """

    def __init__(self, chunks: Sequence[Any] = ()) -> None:
        self.floor = NEVER
        """The rows up to this time are forgotten."""
        self.latest = _GONE
        """No row is later."""
        self._old: tuple[tuple[int, Rows], ...] = ()
        """Each chunk, with a time that none of its rows is after."""
        self._recent: Rows | None = None
        self._times: Ints = np.empty(0, np.int64)
        """Those of the recent rows, with `_GONE` for each that was replaced."""
        self._new: Rows | None = None
        self._cut: Cut = OPEN
        self._before = OPEN
        """No row but the new is later."""
        self._joined = True
        """Whether the recent rows include the new."""
        self._deepest, self._tidied = OPEN, 0
        if chunks:
            self._recent = Rows.concat([rows for _, rows in chunks])
            self._times = self._recent.time
            self.latest = int(self._times.max(initial=_GONE))

    @property
    def nbytes(self) -> int:
        parts = [self._recent, None if self._joined else self._new, *(r for _, r in self._old)]
        return sum(rows.nbytes for rows in parts if rows is not None)

    def replace(
        self, since: int, rows: Rows, cut: Cut | Callable[[Rows], Ints] | None = None
    ) -> None:
        """Put `rows` in the place of those after `since`, or after a later `cut` for each."""
        cut = since if cut is None else cut
        if self.latest > since:
            table = self._table(since)
            find = cut.after if isinstance(cut, Changes) else cut
            after = find if isinstance(find, int) else find(table)
            self._times = np.where(self._times > after, _GONE, self._times)
            self.latest = since if isinstance(cut, int) else self.latest
        elif not self._joined:
            self._table(OPEN)
        self._tidy()
        self._new, self._cut = rows, OPEN if callable(cut) else cut
        self._joined, self._before = not len(rows), self.latest
        if len(rows):
            self.latest = max(self.latest, int(rows.time.max()))

    def read(self, since: int, cut: Changes | None = None, *, order: bool = True) -> Rows:
        """Return the rows after `since`, or after a later `cut` for each, sorted."""
        new = self._new
        if new is None:
            new = self._table(since).slice(0, 0)
        if cut is self._cut or (cut is None and self._cut == since):
            return new
        if self.latest <= since or (self._recent is None and self._joined):
            return new.slice(0, 0)
        if self._before <= since:
            return new.filter(new.time > (cut.after(new) if cut else since))
        table = self._table(since)
        chosen = (self._times > (cut.after(table) if cut else since)).nonzero()[0]
        if order and len(chosen) > 1:
            chosen = chosen.take(key_order(table.groups().take(chosen)), mode="wrap")
        return table.take(chosen)

    def in_order(self, since: int, columns: Sequence[str]) -> Rows:
        """Return some columns of the rows after `since`, though they came in any order."""
        if self.latest <= since:
            return self.read(since).keep(columns)
        table = self._table(since).keep(columns)
        chosen = (self._times > since).nonzero()[0]
        return table.take(chosen[time_order(table.groups()[chosen], self._times[chosen])])

    def forget(self, time: int) -> None:
        """Drop the rows up to `time`, now or when it is next convenient."""
        self.floor = max(self.floor, time)
        while self._old and self._old[0][0] <= time:
            self._old = self._old[1:]

    def shed(self) -> None:
        """Drop what is forgotten now. A stride of a history is large, and little of it is kept."""
        if self._new is None or not isinstance(self._cut, int):
            return
        kept = self.saver()()
        self._new, self._cut = self._new.take(np.empty(0, np.int64)).compact(), OPEN
        self._recent = kept[0][1] if kept else self._new
        self._old, self._times, self._joined = (), self._recent.time, True
        self._before = self.latest = int(self._times.max(initial=_GONE))

    def release(self, time: int) -> Rows:
        """Forget the rows up to `time`, and return them."""
        assert self._new is not None
        parts, floor = [self._new.slice(0, 0)], self.floor
        if floor < min(time, self.latest):
            for high, rows in self._old:
                parts.append(rows.filter((rows.time > floor) & (rows.time <= time)))
                if high >= time:
                    break
            if self._recent is not None:
                parts.append(self._recent.filter((self._times > floor) & (self._times <= time)))
            if not self._joined:
                parts.append(self._new.filter((self._new.time > floor) & (self._new.time <= time)))
        self.forget(time)
        return Rows.concat(parts)

    def saver(self, upto: int = OPEN) -> Callable[[], list[list[Any]]]:
        """Return what gives the rows up to a time as they are now, whenever it is called."""
        new = None if self._joined else self._new
        return partial(_saved, self._old, self._recent, self._times, new, self.floor, upto)

    def _table(self, since: int) -> Rows:
        """Return the recent rows, once they include all those after `since`."""
        self._deepest = min(self._deepest, since)
        older: list[Rows] = []
        while self._old and self._old[-1][0] > since:
            older.insert(0, self._old[-1][1])
            self._old = self._old[:-1]
        newer = [] if self._joined or self._new is None else [self._new]
        if older or newer:
            recent = [] if self._recent is None else [self._recent]
            self._recent, self._joined = Rows.concat([*older, *recent, *newer]), True
            times = [*(each.time for each in older), self._times, *(each.time for each in newer)]
            self._times = np.concatenate(times)
        assert self._recent is not None
        return self._recent

    def _tidy(self) -> None:
        """Once many recent rows are replaced, forgotten or old, take them out."""
        rows, times, edge = self._recent, self._times, self.floor
        if rows is None or not len(times):
            return
        if len(times) > _FEW_ROWS:
            edge = max(edge, min(self._deepest, self.latest))
        wanted = times > edge
        if 5 * np.count_nonzero(wanted) > 3 * len(times):
            return
        if edge > self.floor and len(old := rows.filter((times > self.floor) & ~wanted)):
            self._old += ((max(edge, self._old[-1][0]) if self._old else edge, old),)
        rows, self._deepest, self._tidied = rows.filter(wanted), OPEN, self._tidied + 1
        # Columns that share their names are quick to join, so unused names are seldom dropped.
        self._recent = rows if self._tidied % _COMPACT_EVERY else rows.compact()
        self._times = rows.time


def _saved(
    old: Sequence[tuple[int, Rows]],
    recent: Rows | None,
    times: Ints,
    new: Rows | None,
    floor: int,
    upto: int,
) -> list[list[Any]]:
    parts = [(rows, rows.time) for _, rows in old]
    parts += [(recent, times)] if recent else []
    parts += [(new, new.time)] if new else []
    kept = [rows.filter((time > floor) & (time <= upto)) for rows, time in parts]
    return [[floor, Rows.concat(kept).compact()]] if kept else []
