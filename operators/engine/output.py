"""One output's rows that are not yet final, and how its current answer changes."""

from typing import Any

import numpy as np

from operators.columns.ordering import pack, run_ends, run_starts
from operators.columns.rows import NEVER, OPEN, Rows, Spans
from operators.engine.log import Log
from operators.engine.patch import NOTHING, Patch, with_columns


class Output:
    """One output's rows that are not yet final.

    If its rule has changed, the old rule answers for the times up to `born`, and the new one for
    those after.
    """

    def __init__(self, revised: bool, saved: Any) -> None:
        self.revised, self.log = revised, Log(saved["log"] if saved else ())
        self.born: int = saved["born"] if saved else NEVER
        self._known: int = saved["log"][0][0] if saved and saved["log"] else OPEN - 1
        self._replaced = False
        self.log.forget(saved.get("settled", NEVER) if saved else NEVER)

    def save(self) -> dict[str, Any]:
        return {"log": self.log.saver()(), "born": self.born, "settled": self.log.floor}

    def restart(self, time: int) -> None:
        self.born, self._replaced = time, True

    def take(self, patch: Patch) -> tuple[Rows, Spans | None]:
        """Return what has become final and, at a query time, the updates."""
        updates = None if patch.changes is NOTHING else self._revise(patch)
        final = self.log.release(patch.settled)
        if patch.tick.query is None:
            self.log.shed()
        return final, updates

    def _revise(self, patch: Patch) -> Spans | None:
        since, cut, rows, log = patch.since, patch.cut, patch.rows, self.log
        if self.born > NEVER:
            rows = _after(rows, self.born)
        if since < (edge := max(self.born, log.floor)):
            since, rows = edge, rows.filter(rows.time > edge)
            cut = edge if isinstance(cut, int) else cut.not_before(edge)
        if self._replaced:
            self._replaced, since, cut = False, NEVER, NEVER
            # A history says nothing of the times after those that it has settled.
            known = min(self._known + 1 if patch.tick.query is None else OPEN, self.born)
            if log.latest > since:
                rows = Rows.concat([rows, _upto(log.read(since), known, rows)]).sort()
        updates = None
        if self.revised and patch.tick.query is not None:
            old = log.read(since, order=False) if log.latest > since else rows.slice(0, 0)
            updates = difference(old, rows)
        if since == NEVER:
            self.log = Log()
            self.log.forget(log.floor)
        self.log.replace(since, rows, cut)
        return updates


def _after(rows: Rows, time: int) -> Rows:
    rows = rows.filter(rows.time > time)
    return rows.assign(start=np.maximum(rows.start, time)) if isinstance(rows, Spans) else rows


def _upto(rows: Rows, time: int, like: Rows) -> Rows:
    """Return a replaced rule's rows up to a time, with the columns that the new rule gives."""
    if isinstance(rows, Spans) != isinstance(like, Spans):
        return like.slice(0, 0)
    if isinstance(rows, Spans):
        rows = rows.assign(time=np.minimum(rows.end, time)).filter(rows.start < time)
    return with_columns(rows.filter(rows.time <= time), like)


def difference(old: Any, new: Any) -> Spans:
    """Return the new intervals that the old lack or end elsewhere, and the old that are gone."""
    both: Spans = Spans.concat([old, new])
    identity = pack((both.groups(), both.start))[0]
    order = identity.argsort(kind="stable")
    identity, end = identity[order], both.end[order]
    # Of an old and a new interval with one start, the new comes last.
    chosen = order[run_ends(run_starts(identity)) & run_starts(identity, end)]
    return both.take(chosen).assign(put=chosen >= len(both) - len(new))
