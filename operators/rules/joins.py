"""Pairs made from the data. Each join brings both sides to the columns that they share.

Sides that share no column meet on one shard, and every combination of them is made.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from operators.columns.ordering import key_order, pack, ranges
from operators.columns.rows import Rows, Spans, Text
from operators.graph.nodes import (
    Duration,
    Kernel,
    Key,
    Map,
    RuleError,
    State,
    Stretch,
    as_key,
    length,
)
from operators.graph.roles import Role
from operators.kernels import spans as algebra
from operators.rules.events import Events, expect_events
from operators.rules.fluent_node import TRUE, Fluent, expect_fluents, moved, parts_of
from operators.rules.relations import Links, Relation
from operators.rules.unnamed import nameable

_ALL = "_all"
"""The column, and its one value, that sides with nothing in common share."""


@nameable
def join(name: str, left: Fluent, right: Fluent) -> Fluent:
    """`true` of two entities while both fluents hold. Parts with one name must be the same."""
    expect_fluents(name, left, right)
    shared = tuple(column for column in left.key if column in right.key)
    key = tuple(dict.fromkeys((*left.key, *right.key)))
    sides = [_by_shared(left, shared), _by_shared(right, shared)]
    both = Fluent(Role.PAIRS.of(name), sides[0].key, None, Join(left.key, right.key, key), sides)
    return moved(name, key, [TRUE], Unshared(), both)


@nameable
def for_each(name: str, events: Events, among: Fluent | Relation) -> Events:
    """An event for each entity that has a fluent at the time, or each row of a relation.

    It must agree with the event in the columns that both have. The new event is about it.
    """
    expect_events(name, events)
    if not isinstance(among, Relation):
        expect_fluents(name, among)
    key = among.key if isinstance(among, Fluent) else tuple(among.columns)
    shared = tuple(column for column in key if column in events.kinds)
    kinds, seen = {**events.kinds, **dict.fromkeys(key, str)}, events_by(events, shared)
    if isinstance(among, Relation):
        found = Events(name, seen.key, kinds, ForEachRow(among, shared), [seen])
    else:
        found = Events(
            name, seen.key, kinds, ForEach(key), [seen, _by_shared(among.read_by("events"), shared)]
        )
    return found.by(key)


@nameable
def together(
    name: str, left: Events, right: Events, on: str | Sequence[str] = (), within: Duration = 0
) -> Events:
    """An event for each two that agree `on` some columns and happen at one instant.

    The `right` one may be up to `within` seconds earlier. The result has the time of the left
    one and the columns of both, and is about both entities.
    """
    expect_events(name, left, right)
    shared = as_key(on)
    if both := sorted((left.kinds.keys() & right.kinds.keys()) - {"time", *shared}):
        raise RuleError(
            f"{name}: {left.name} and {right.name} both have {', '.join(both)}. "
            "Match on it with `on`, or rename it on one side."
        )
    step = Together(right.kinds.keys() - {"time", *shared}, length(name, within))
    sides = [events_by(left, shared), events_by(right, shared)]
    found = Events(name, sides[0].key, {**left.kinds, **right.kinds}, step, sides)
    return found.by(tuple(dict.fromkeys((*left.key, *right.key))))


def events_by(events: Events, shared: Key) -> Events:
    if shared:
        return events.by(shared)
    return events.derive(_ALL, lambda: events.assign(**{_ALL: _ALL}).by(_ALL))


def _by_shared(fluent: Fluent, shared: Key) -> Fluent:
    name, step = (
        fluent.part(Role.SHARED, ", ".join(shared) or "nothing"),
        Shared(fluent.key, shared),
    )
    return fluent.derive(name, lambda: moved(name, shared or (_ALL,), None, step, fluent))


class Shared(Map):
    """Makes the shared parts the entity, and the whole entity the value."""

    def __init__(self, key: Key, shared: Key) -> None:
        self.key, self.shared = key, shared

    def apply(self, rows: Spans) -> Rows:
        parts = parts_of(rows.entity, self.key)
        shared = [parts[column] for column in self.shared] or [Text.repeat(_ALL, len(rows))]
        return rows.assign(entity=Text.join(shared), value=rows.entity)


class Unshared(Map):
    def apply(self, rows: Spans) -> Rows:
        return rows.assign(entity=rows.value, value=Text.repeat(TRUE, len(rows)))


class Join(Kernel):
    stateless = timeless = True

    def __init__(self, left: Key, right: Key, key: Key) -> None:
        self.left, self.right, self.key = left, right, key

    def advance(
        self, state: State, inputs: Sequence[Spans], stretch: Stretch
    ) -> tuple[State, Rows]:
        left, right = map(algebra.merge, inputs)
        one, other = algebra.overlapping(left, right)
        left, right = left.take(one), right.take(other)
        parts = parts_of(left.value, self.left) | parts_of(right.value, self.right)
        pair = Text.join([parts[column] for column in self.key])
        start, end = np.maximum(left.start, right.start), np.minimum(left.end, right.end)
        return state, Spans.of(left.entity, pair, start, end).sort()


class ForEach(Kernel):
    stateless = timeless = True
    passes = True

    def __init__(self, key: Key) -> None:
        self.key = key

    def advance(self, state: State, inputs: Sequence[Any], stretch: Stretch) -> tuple[State, Rows]:
        events, spans = inputs[0], algebra.merge(inputs[1])
        entity, held = (text.codes for text in Text.unify([events.entity, spans.entity]))
        at, start, end = pack((entity, events.time), (held, spans.start), (held, spans.end))
        span, row = ranges(at.searchsorted(start, "right"), at.searchsorted(end, "right"))
        order = key_order(row)
        parts = parts_of(spans.value.take(span.take(order)), self.key)
        return state, events.take(row.take(order)).assign(**parts)


class ForEachRow(Map):
    def __init__(self, relation: Relation, shared: Key) -> None:
        self.relation, self.key = relation, tuple(relation.columns)
        source, rows = relation.links(shared or self.key, self.key)
        self.links = Links(source if shared else Text.repeat(_ALL, len(source)), rows)

    def apply(self, rows: Rows) -> Rows:
        row, linked = self.links(rows.entity)
        return rows.take(row).assign(**parts_of(linked, self.key))


class Together(Kernel):
    stateless = timeless = True
    passes = True

    def __init__(self, columns: set[str], within: int) -> None:
        self.reads, self.behind = frozenset(columns), within

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        left, right = inputs[0].filter(inputs[0].time > stretch.start), inputs[1]
        one, other = (text.codes for text in Text.unify([left.entity, right.entity]))
        low, high, at = pack((one, left.time - self.behind), (one, left.time), (other, right.time))
        row, match = ranges(at.searchsorted(low), at.searchsorted(high, "right"))
        return state, left.take(row).assign(**right.keep(self.reads).take(match).columns)
