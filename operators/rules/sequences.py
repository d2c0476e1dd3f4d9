"""Events that follow each other."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from operators.columns.ordering import pack, ranges, run_starts
from operators.columns.rows import OPEN, SECOND, Column, Ints, Rows, Text
from operators.graph.nodes import (
    Annotator,
    Duration,
    Kernel,
    Notes,
    RuleError,
    State,
    Stretch,
    length,
    same_key,
)
from operators.rules.events import Events, expect_events
from operators.rules.expressions import col
from operators.rules.unnamed import nameable

FIRST = "first_"


@nameable
def consecutive(
    name: str,
    events: Events,
    *columns: str,
    gap: tuple[Duration, Duration],
    dated: Literal["first", "second"] = "second",
    skip_repeats: bool = False,
    keep_lone: bool = False,
) -> Events:
    """One event for two that follow each other, `gap[0]` to `gap[1]` seconds apart.

    It is the `dated` one of the two, with the seconds between them in `gap` and the other's
    `columns` as `previous_x` or `next_x`. Events that repeat those columns at one instant are one,
    and an instant at which they differ pairs with nothing. `skip_repeats` passes over an event that
    has the same columns as the one before, up to `gap[1]` earlier. `keep_lone` also gives events
    that have no partner, with those columns missing.
    """
    expect_events(name, events)
    if np.shape(np.array(gap, object)) != (2,) or length(name, gap[0]) > length(name, gap[1]):
        raise RuleError(f"{name}: gap is (least, most) in seconds, not {gap!r}.")
    if dated not in ("first", "second"):
        raise RuleError(f"{name}: dated is 'first' or 'second', not {dated!r}.")
    least, most = (length(name, each) for each in gap)
    step = Consecutive(columns, least, most, dated == "first", skip_repeats, keep_lone)
    kinds = {column: col(column).check(name, events.kinds) for column in (*events.key, *columns)}
    kinds |= {step.prefix + column: kinds[column] for column in columns}
    return Events(name, events.key, {**kinds, "gap": float}, step, [events])


@nameable
def sequence(
    name: str,
    *steps: Events,
    within: Duration,
    without: Events | Sequence[Events] | None = None,
    per: str | Sequence[str] | None = None,
) -> Events:
    """An event when the steps happen to one entity in this order, all `within` so long.

    Each event of the first step begins an attempt, which takes the next later event of each other
    step. It fails if an event of `without` comes strictly between its first and its last. The
    result is the last event, with the first one's columns as `first_x` and the seconds between
    them in `gap`. `per` names the entity, where the streams are about different ones.
    """
    vetoes = (
        list(without) if isinstance(without, Sequence) else [] if without is None else [without]
    )
    if len(steps) < 2:
        raise RuleError(f"{name}: give it two or more streams of events, one by one.")
    expect_events(name, *steps, *vetoes)
    # The last step comes first, since its columns pass through.
    inputs = [e if per is None else e.by(per) for e in (steps[-1], *steps[:-1], *vetoes)]
    key = same_key(name, inputs)
    firsts = {c: kind for c, kind in steps[0].kinds.items() if c not in ("time", *key)}
    kinds = {**steps[-1].kinds, **{FIRST + c: kind for c, kind in firsts.items()}, "gap": float}
    step = InOrder(len(steps), length(name, within, "within"), frozenset(firsts))
    return Events(name, key, kinds, step, inputs)


class InOrder(Kernel):
    """Its inputs are the last of the `steps`, the others in order, and then what must not come."""

    passes = True

    def __init__(self, steps: int, within: int, firsts: frozenset[str]) -> None:
        self.steps, self.behind, self.reads = steps, within, firsts

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        entities = Text.unify([rows.entity for rows in inputs])
        last, first, *others = pack(
            *((e.codes, r.time) for e, r in zip(entities, inputs, strict=True))
        )
        # An attempt that runs out of its entity's events goes on into the next one's, and so fails.
        reached = first
        for keys in (*others[: self.steps - 2], last):
            reached = _next(keys, reached)
        for keys in others[self.steps - 2 :]:
            reached = np.where(_next(keys, first) < reached, OPEN, reached)
        begun, done = ranges(last.searchsorted(reached), last.searchsorted(reached, "right"))
        gap = inputs[0].time[done] - inputs[1].time[begun]
        kept = np.flatnonzero(
            (entities[0].codes[done] == entities[1].codes[begun]) & (gap <= self.behind)
        )
        firsts = inputs[1].take(begun[kept])
        added = {FIRST + name: firsts[name] for name in self.reads}
        return state, inputs[0].take(done[kept]).assign(**added, gap=gap[kept] / SECOND).sort()


def _next(keys: Ints, after: Ints) -> Ints:
    return np.append(keys, OPEN)[keys.searchsorted(after, "right")]


class Consecutive(Annotator):
    stateless = True

    def __init__(
        self,
        columns: Sequence[str],
        least: int,
        most: int,
        dated_first: bool,
        skip_repeats: bool,
        keep_lone: bool,
    ) -> None:
        self.columns, self.least, self.most, self.dated_first = columns, least, most, dated_first
        self.skip_repeats, self.keep_lone = skip_repeats, keep_lone
        self.reads = frozenset(columns)
        self.ahead = most if dated_first else 0
        self.behind = most - self.ahead + (most if skip_repeats else 0)
        self.prefix = "next_" if dated_first else "previous_"

    def annotate(
        self, state: State, rows: Rows, own: Ints, stretch: Stretch
    ) -> tuple[State, Notes]:
        counted = run_starts(rows.entity.codes, rows.time)
        rows, clear = instants(rows.keep(("entity", "time", *self.columns)), self.columns)
        if self.skip_repeats:
            new = changes(rows, self.columns)
            new[1:] |= ~(clear[:-1] & clear[1:]) | (np.diff(rows.time) > self.most)
            counted[counted], rows, clear = new, rows.filter(new), clear[new]
        time, entity = rows.time, rows.entity.codes
        # Between each row and the one before it.
        gap, paired = np.zeros(len(rows) + 1, np.int64), np.zeros(len(rows) + 1, bool)
        np.subtract(time[1:], time[:-1], out=gap[1:-1])
        paired[1:-1] = (entity[:-1] == entity[1:]) & clear[:-1] & clear[1:]
        paired &= (gap >= self.least) & (gap <= self.most)
        if self.dated_first:
            gap, paired = gap[1:], paired[1:]

        given = clear if self.keep_lone else paired
        if len(rows) == len(counted):
            kept = given[own]
        else:
            place = counted.cumsum()[own] - 1
            kept, own = counted[own] & given[place], place
        own = own if np.count_nonzero(kept) == len(own) else own[kept]
        other = own + (1 if self.dated_first else -1)
        lone = (~paired[own]).nonzero()[0] if self.keep_lone else None
        added = {self.prefix + name: _blanked(rows[name], other, lone) for name in self.columns}
        added["gap"] = _blanked(gap / SECOND, own, lone)
        return state, Notes(added, kept)


def changes(rows: Rows, columns: Iterable[str]) -> NDArray[np.bool_]:
    """Mark the rows whose entity or columns differ from the row before. Missing equals missing."""
    values = [rows[name] for name in columns]
    plain = [v.codes if isinstance(v, Text) else np.where(np.isnan(v), np.inf, v) for v in values]
    return run_starts(rows.entity.codes, *plain)


def instants(rows: Rows, columns: Iterable[str]) -> tuple[Rows, NDArray[np.bool_]]:
    """Return one row for each instant of an entity, and whether its rows agree in the columns."""
    first = run_starts(rows.entity.codes, rows.time)
    clear = np.ones(np.count_nonzero(first), bool)
    if len(clear) < len(rows):
        clear[np.cumsum(first)[changes(rows, columns) & ~first] - 1] = False
    return rows.filter(first), clear


def _blanked(column: Column, index: Ints, blank: Ints | None) -> Column:
    """Return the values at `index`, with missing ones in the `blank` places."""
    if blank is None:
        return column.take(index)
    if isinstance(column, Text):
        column = column.with_missing() if len(blank) else column
        codes = column.codes.take(index, mode="clip")
        codes[blank] = 0
        return Text(codes, column.names)
    values = column.take(index, mode="clip").astype(float, copy=False)
    values[blank] = np.nan
    return values
