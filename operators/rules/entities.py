"""Which entities there are. None is declared: each is born when the data first mentions it."""

from collections.abc import Iterable, Sequence

import numpy as np

from operators.columns.ordering import run_starts
from operators.columns.rows import OPEN, Ints, Rows, Spans, Text
from operators.graph.nodes import Kernel, Key, Map, Node, State, Stretch, walk
from operators.kernels import spans as algebra
from operators.rules.events import Events
from operators.rules.fluent_node import TRUE, Fluent

LEAD = 1
"""Microseconds before its birth, which stand for all of an entity's time before it."""
_FOREVER = OPEN // 8


def known(name: str, key: Key, nodes: Iterable[Node], lead: int = 0) -> Fluent:
    """`true` of an entity from its first event or interval in the nodes, less `lead`."""
    return Fluent(name, key, [TRUE], Known(lead), list(dict.fromkeys(nodes)))


def mentions(key: Key, nodes: Iterable[Node]) -> list[Node]:
    """Return where, on the way to the nodes, events first come to be about this kind of entity."""
    sorted_nodes = [
        node
        for node in walk(nodes, unfinished=True)
        if isinstance(node, Events) and node.key == key and not _leaves(node)
    ]
    return [
        n for n in sorted_nodes if not n.inputs or n.inputs[0].key != key or _leaves(n.inputs[0])
    ]


def _leaves(node: Node) -> bool:
    """Say whether a node's rows have new entities, but are not yet with them."""
    return isinstance(node.step, Map) and node.inputs[0].key != node.key


class Heard(Fluent):
    """The entities of a fluent with initial values, each from its birth less `lead`.

    `changes` are the nodes that end those values. If kernels read the result, it `waits`: any
    entity yet to come was there from the origin, so with an origin nothing is final until the end.
    """

    def __init__(
        self, name: str, key: Key, changes: Sequence[Node], lead: int, waits: bool
    ) -> None:
        super().__init__(name, key, [TRUE], Known(lead), ())
        self.changes, self.lead, self.waits = changes, lead, waits
        self.hear((), None)

    def hear(self, others: Iterable[Node], origin: int | None) -> None:
        """Take the entities of these nodes too."""
        own = mentions(self.key, self.changes)
        self.inputs = tuple(dict.fromkeys([*others, *own, *self.changes]))
        self.step = Known(self.lead, origin if self.waits else None)


def hear_all(outputs: Sequence[Node], origin: int | None) -> None:
    """Give each fluent with initial values every entity that any rule of the outputs hears of."""
    for node in walk(outputs):
        if isinstance(node, Heard):
            node.hear((), None)
    for heard in [node for node in walk(outputs) if isinstance(node, Heard)]:
        after: set[Node] = {heard}
        for node in walk(outputs):
            if after.intersection(node.inputs):
                after.add(node)
        heard.hear((n for n in mentions(heard.key, outputs) if n not in after), origin)


def would_wait(output: Node) -> bool:
    """Say whether, with an origin, an entity yet to come could change this rule's past."""
    return any(isinstance(node, Heard) and node.waits for node in walk([output]))


def dated(spans: Spans, origin: int | None) -> Ints:
    """Return the starts, with those marked `first` at `origin`, or with none at the birth."""
    if "first" not in spans.columns:
        return spans.start
    earliest = np.minimum(spans.start + LEAD, OPEN if origin is None else origin)
    return np.where(spans["first"], earliest, spans.start)


class Known(Kernel):
    timeless = True

    def __init__(self, lead: int, origin: int | None = None) -> None:
        self.lead, self.origin = lead, origin
        self.ahead = lead if origin is None else _FOREVER

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        parts = [state.get("known", Spans.empty())]
        origin = OPEN
        # A job that began under other rules can no longer revise its past.
        if self.origin is not None and stretch.start < self.origin - self.lead:
            origin = self.origin
        for rows in inputs:
            if isinstance(rows, Spans):
                born = rows.start
            else:
                rows = rows.keep(("entity", "time")).filter(run_starts(rows.entity.codes))
                born = rows.time
            true, end = Text.repeat(TRUE, len(rows)), np.full(len(rows), OPEN)
            parts.append(Spans.of(rows.entity, true, np.minimum(born, origin) - self.lead, end))
        spans = algebra.merge(Spans.concat(parts))
        return {"known": spans.filter(spans.start <= stretch.stop)}, spans


class Overlay(Kernel):
    """Gives the intervals of all its inputs, with their values."""

    stateless = timeless = True

    def advance(
        self, state: State, inputs: Sequence[Spans], stretch: Stretch
    ) -> tuple[State, Rows]:
        return state, algebra.merge(Spans.concat(inputs))


class MarkFirst(Kernel):
    """Says in `first` which intervals start when their entity becomes known."""

    stateless = timeless = True

    def advance(
        self, state: State, inputs: Sequence[Spans], stretch: Stretch
    ) -> tuple[State, Rows]:
        spans, births = inputs
        entity, born = (text.codes for text in Text.unify([spans.entity, births.entity]))
        return state, spans.assign(
            first=spans.start == births.start.take(born.searchsorted(entity))
        )


class NotFirst(Map):
    def apply(self, rows: Spans) -> Rows:
        return rows.filter(~rows["first"]).keep(_COLUMNS)


class FromOrigin(Map):
    """Moves the start of first intervals back to `origin`, or with none to their entity's birth.

    No kernel may read the result: it would learn of the past too late.
    """

    def __init__(self, origin: int | None) -> None:
        self.origin = origin

    def apply(self, rows: Spans) -> Rows:
        start = dated(rows, self.origin)
        return rows.assign(start=start).filter(rows.end > start).keep(_COLUMNS)


_COLUMNS = ("entity", "value", "start", "time")
