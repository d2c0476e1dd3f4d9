"""The revision protocol: what one node tells the next at each tick."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from operators.columns.lists import places
from operators.columns.ordering import greatest, pack, run_starts
from operators.columns.rows import NEVER, OPEN, Array, Ints, Rows, Spans, Text
from operators.engine.window import Tick


@dataclass(slots=True, eq=False)
class Changes:
    """For each entity, the time after which its rows may have changed.

    The sorted `names` have `times`, and every other entity has `rest`, which is no earlier.
    """

    names: Array
    times: Ints
    rest: int

    @staticmethod
    def at(rows: Rows) -> "Changes":
        """Return the changes that these events make by coming or going."""
        times = np.full(len(rows.entity.names), OPEN)
        np.minimum.at(times, rows.entity.codes, rows.time - 1)
        return Changes(rows.entity.names, times, OPEN)

    def __reduce__(self) -> str | tuple[Any, ...]:
        """`NOTHING` is known by its identity, which must survive the way to another process."""
        return "NOTHING" if self is NOTHING else (Changes, (self.names, self.times, self.rest))

    def after(self, rows: Rows) -> Ints:
        """Return the time for each row's entity."""
        entity = rows.entity
        if entity.names is self.names:
            return self.times.take(entity.codes, mode="wrap")
        times = np.concatenate([self.times, [self.rest]])
        return times[places(entity.names, self.names)].take(entity.codes, mode="wrap")

    def earlier(self, by: int) -> "Changes":
        return Changes(self.names, self.times - by, self.rest - by) if by else self

    def by(self, latest: int) -> "Changes":
        """Return these changes, and one for every entity after `latest`."""
        if latest >= self.rest:
            return self
        return Changes(self.names, np.minimum(self.times, latest), latest)

    def not_before(self, time: int) -> "Changes":
        return Changes(self.names, np.maximum(self.times, time), max(self.rest, time))

    def joined(self, other: "Changes") -> "Changes":
        if other is self:
            return self
        rest = min(self.rest, other.rest)
        if other.names is self.names:
            return Changes(self.names, np.minimum(self.times, other.times), rest)
        texts = Text.unify([Text.each(self.names), Text.each(other.names)])
        times = np.full(len(texts[0].names), rest)
        for text, own in zip(texts, (self.times, other.times), strict=True):
            times[text.codes] = np.minimum(times[text.codes], own)
        return Changes(texts[0].names, times, rest)


NOTHING = Changes(np.array([], np.str_), np.empty(0, np.int64), OPEN)


@dataclass(slots=True)
class Patch:
    """Says: my rows after `since` are these, and nothing up to `settled` will change again.

    Each node sends one for each shard and tick, and it is never changed.

    At a query time, `changes` may narrow `since` down for each entity. Events are then only those
    after their own entity's time. Intervals, which are few, are still all those after `since`.
    Where the changes are `NOTHING`, `since` and `rows` mean nothing.
    """

    node: int
    shard: int
    tick: Tick
    since: int
    settled: int
    rows: Rows
    changes: Changes | None = None

    @property
    def cut(self) -> int | Changes:
        """Where the rows begin."""
        return self.changes if self.changes and not isinstance(self.rows, Spans) else self.since

    def against(self, old: Rows) -> "Patch":
        """Return it with the `changes` that it makes, given the rows that it replaces."""
        both = Rows.concat([old, self.rows])
        if isinstance(both, Spans):
            both = _moved_edges(both, len(old))
        return replace(self, changes=Changes.at(both).not_before(self.since))


def _moved_edges(both: Spans, old: int) -> Rows:
    """Return the starts and ends that the first `old` intervals and the rest do not share."""
    groups, time = 2 * both.groups(), np.concatenate([both.start, both.end])
    key = pack((np.concatenate([groups, groups + 1]), time))[0]
    order = key.argsort()
    firsts, row = run_starts(key[order]).nonzero()[0], order % len(both)
    # Several members of a group may have an edge at one instant, so they are counted.
    moved = firsts[np.add.reduceat(np.where(row < old, -1, 1), firsts) != 0]
    return Rows({"entity": both.entity.take(row[moved]), "time": time[order[moved]]})


def changes_of(patches: Sequence[Patch]) -> Changes | None:
    """Return what any of the patches changes, unless that is all entities alike."""
    found: Changes | None = None
    everything = earliest = OPEN
    for patch in patches:
        if patch.changes is NOTHING:
            continue
        earliest = min(earliest, patch.since)
        if patch.changes:
            found = found.joined(patch.changes) if found else patch.changes
        else:
            everything = min(everything, patch.since)
    return found.by(everything) if found and everything > earliest else None


class Sent:
    """What a node has sent, as far as it takes to see that a patch would change nothing."""

    def __init__(self) -> None:
        self.since, self.spans = OPEN, Spans.empty()
        """The latest patch of intervals."""
        self._latest = OPEN
        """No event that stands is later."""

    def repeats(self, since: int, rows: Rows, whole: bool) -> bool:
        """Take note of a patch. It is `whole` if it has every entity's rows after `since`."""
        if isinstance(rows, Spans):
            same = since >= self.since and _same(self.spans, since, rows)
            if not same:
                self.since, self.spans = since, rows
            return same
        if not len(rows) and self._latest <= since:
            return True
        # The first patch of a run has all that can still change.
        before = NEVER if self._latest == OPEN else self._latest
        before = min(before, since) if whole else before
        self._latest = max(before, greatest(rows.time))
        return False


def _same(old: Spans, since: int, new: Spans) -> bool:
    kept = (old.end > since).nonzero()[0]
    if len(kept) != len(new):
        return False
    if not len(new):
        return True
    if old.end[kept].tobytes() != new.end.tobytes():
        return False
    for name, column in new.columns.items():
        was = old[name]
        if isinstance(column, Text):
            was, now = Text.unify([was, column])
            was, column = was.codes, now.codes
        if was[kept].tobytes() != column.tobytes():
            return False
    return True


def clip(rows: Rows, after: int, upto: int) -> Rows:
    """Return what the times (after, upto] see of the rows."""
    if not len(rows):
        return rows
    if not isinstance(rows, Spans):
        return rows.filter((rows.time > after) & (rows.time <= upto))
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
