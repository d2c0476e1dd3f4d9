"""Events that follow each other."""

from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from operators.columns.ordering import run_starts
from operators.columns.rows import SECOND, Column, Ints, Rows, Text, micros
from operators.graph.nodes import Kernel, RuleError, State, Stretch, length
from operators.rules.events import Events, expect_events
from operators.rules.expressions import col


def consecutive(
    name: str,
    events: Events,
    *columns: str,
    gap: tuple[float, float],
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
    if np.shape(gap) != (2,) or length(name, gap[0]) > length(name, gap[1]):
        raise RuleError(f"{name}: gap is (least, most) in seconds, not {gap!r}.")
    if dated not in ("first", "second"):
        raise RuleError(f"{name}: dated is 'first' or 'second', not {dated!r}.")
    least, most = map(micros, gap)
    step = Consecutive(columns, least, most, dated == "first", skip_repeats, keep_lone)
    kinds = {column: col(column).check(name, events.kinds) for column in (*events.key, *columns)}
    kinds |= {step.prefix + column: kinds[column] for column in columns}
    return Events(name, events.key, {**kinds, "gap": float}, step, [events])


class Consecutive(Kernel):
    passes = True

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

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows, clear = instants(inputs[0], self.columns)
        if self.skip_repeats:
            kept = changes(rows, self.columns)
            kept[1:] |= ~(clear[:-1] & clear[1:]) | (np.diff(rows.time) > self.most)
            rows, clear = rows.filter(kept), clear[kept]
        gap, entity = np.diff(rows.time), rows.entity.codes
        paired = (entity[:-1] == entity[1:]) & clear[:-1] & clear[1:]
        index = np.flatnonzero(paired & (gap >= self.least) & (gap <= self.most))
        own, other = (index, index + 1) if self.dated_first else (index + 1, index)
        added = {self.prefix + name: rows[name].take(other) for name in self.columns}
        added["gap"] = gap[index] / SECOND
        if not self.keep_lone:
            return state, rows.take(own).assign(**added)
        spread = {name: _spread(column, own, len(rows)) for name, column in added.items()}
        return state, rows.assign(**spread).filter(clear)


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


def _spread(column: Column, places: Ints, length: int) -> Column:
    """Return a longer column with these values at `places`, and missing ones elsewhere."""
    if isinstance(column, Text):
        blank, column = Text.unify([Text.repeat("", length), column])
        codes = blank.codes.copy()
        codes[places] = column.codes
        return Text(codes, column.names)
    values = np.full(length, np.nan)
    values[places] = column
    return values
