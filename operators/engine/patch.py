"""The revision protocol: what travels between operators, and how they keep it."""

from collections import deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import numpy as np

from operators.columns.ordering import key_order
from operators.columns.rows import NEVER, OPEN, Array, Rows, Spans, Text
from operators.engine.window import Tick

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Patch:
    """Says: my rows after `since` are these, and nothing up to `settled` will change again.

    Each node sends one for each shard and tick, even an empty one.
    """

    node: int
    shard: int
    tick: Tick
    since: int
    settled: int
    rows: Rows
    kept: Mapping[int, int]
    """The bytes that this node and those before it keep on this shard, by node."""


class Barrier(Generic[T]):
    """Waits for one item from each sender.

    A tick and all that follows from it are in one Bytewax epoch, so nothing waits here when a
    snapshot is taken.
    """

    def __init__(self, senders: int) -> None:
        self.senders = senders
        self.waiting: dict[Hashable, deque[T]] = {}

    def add(self, sender: Hashable, item: T) -> dict[Any, T] | None:
        """Return every sender's oldest item once they all have one."""
        self.waiting.setdefault(sender, deque()).append(item)
        if len(self.waiting) < self.senders:
            return None
        items = {sender: queue.popleft() for sender, queue in self.waiting.items()}
        self.waiting = {sender: queue for sender, queue in self.waiting.items() if queue}
        return items


class Log:
    """A stream's unsettled rows, as sorted chunks of time.

    Only the chunks at the place of a change are touched, so a long window costs no more than a
    short one.
    """

    def __init__(self, chunks: Any = ()) -> None:
        self.chunks: list[tuple[int, Rows]] = [(low, rows) for low, rows in chunks]
        """Each chunk has the rows after its time, up to the time of the next."""
        self.nbytes = sum(rows.nbytes for _, rows in self.chunks)

    def save(self) -> list[list[Any]]:
        return [list(chunk) for chunk in self.chunks]

    def replace(self, since: int, rows: Rows) -> None:
        while self.chunks and self.chunks[-1][0] >= since:
            self.nbytes -= self.chunks.pop()[1].nbytes
        if self.chunks:
            low, last = self.chunks[-1]
            self._put(-1, low, last.filter(last.time <= since))
        self.chunks.append((since, rows))
        self.nbytes += rows.nbytes

    def forget(self, time: int) -> None:
        """Drop the rows up to `time`."""
        while len(self.chunks) > 1 and self.chunks[1][0] <= time:
            self.nbytes -= self.chunks.pop(0)[1].nbytes
        if self.chunks and self.chunks[0][0] < time:
            first = self.chunks[0][1]
            self._put(0, time, first.filter(first.time > time))

    def _put(self, index: int, low: int, rows: Rows) -> None:
        self.nbytes += rows.nbytes - self.chunks[index][1].nbytes
        self.chunks[index] = (low, rows)

    def _touching(self, after: int, upto: int) -> list[tuple[Rows, bool]]:
        """Return the chunks that (after, upto] touches, and whether each reaches outside it."""
        found: list[tuple[Rows, bool]] = []
        high = OPEN
        for low, rows in reversed(self.chunks):
            if low < upto or not found:
                found.append((rows, low < after or high > upto))
            if low <= after:
                break
            high = low
        return found[::-1]

    def pieces(self, after: int = NEVER, upto: int = OPEN) -> list[Rows]:
        """Return the rows in (after, upto], as chunks in time order."""
        return [
            rows.filter(_within(rows, after, upto)) if cut else rows
            for rows, cut in self._touching(after, upto)
        ]

    def read(self, after: int = NEVER, upto: int = OPEN) -> Rows:
        """Return the rows in (after, upto], sorted."""
        touched = [(r, cut) for r, cut in self._touching(after, upto) if len(r)]
        if len(touched) < 2:
            rows, cut = touched[0] if touched else (self.chunks[-1][1], True)
            return rows.filter(_within(rows, after, upto)) if cut else rows
        rows = Rows.concat([rows for rows, _ in touched])
        chosen = np.flatnonzero(_within(rows, after, upto))
        return rows.take(chosen[key_order(rows.groups()[chosen])])

    def view(self, after: int, known: int) -> Rows:
        """Return the rows after a time, as they were when nothing after `known` had happened."""
        if isinstance(self.chunks[-1][1], Spans):
            return clip(self.read(after), after, known)
        return self.read(after, known)


def _within(rows: Rows, after: int, upto: int) -> Array:
    return (rows.time > after) & (rows.time <= upto)


def clip(rows: Rows, after: int, upto: int) -> Rows:
    """Return what the times (after, upto] see of the rows."""
    if not isinstance(rows, Spans):
        return rows.filter(_within(rows, after, upto))
    rows = rows.filter((rows.end > after) & (rows.start <= upto))
    return rows.assign(time=np.where(rows.end > upto, OPEN, rows.end))


def with_columns(rows: Rows, like: Rows) -> Rows:
    """Return stored rows with the columns of others. One that was not stored is missing."""
    columns = {}
    for name, model in like.columns.items():
        column = rows.columns.get(name)
        if isinstance(model, Text):
            column = column if isinstance(column, Text) else Text.repeat("", len(rows))
        elif column is None or isinstance(column, Text):
            column = np.full(len(rows), np.nan if model.dtype.kind == "f" else 0, model.dtype)
        columns[name] = column
    return type(rows)(columns)
