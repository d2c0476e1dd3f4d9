"""Which entities there are. None is declared: each is born when the data first mentions it."""

from collections.abc import Iterable, Sequence

import numpy as np

from operators.columns.ordering import run_starts
from operators.columns.rows import OPEN, Rows, Spans, Text
from operators.graph.nodes import Kernel, Key, Map, Node, State, Stretch, walk
from operators.kernels import spans as algebra
from operators.rules.events import Events
from operators.rules.fluent_node import TRUE, Fluent

LEAD = 1
"""Microseconds before its birth, which stand for all of an entity's time before it."""


def known(name: str, key: Key, nodes: Iterable[Node], lead: int = 0) -> Fluent:
    """`true` of an entity from its first event or interval in the nodes, less `lead`."""
    return Fluent(name, key, [TRUE], Known(lead), list(dict.fromkeys(nodes)))


def mentions(key: Key, nodes: Iterable[Node]) -> list[Node]:
    """Return where, on the way to the nodes, events first come to be about this kind of entity."""
    sorted_nodes = [
        node
        for node in walk(nodes)
        if isinstance(node, Events) and node.key == key and not _leaves(node)
    ]
    return [
        n for n in sorted_nodes if not n.inputs or n.inputs[0].key != key or _leaves(n.inputs[0])
    ]


def _leaves(node: Node) -> bool:
    """Say whether a node's rows have new entities, but are not yet with them."""
    return isinstance(node.step, Map) and node.inputs[0].key != node.key


class Known(Kernel):
    def __init__(self, lead: int) -> None:
        self.ahead = lead

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        parts = [state.get("known", Spans.empty())]
        for rows in inputs:
            if isinstance(rows, Spans):
                born = rows.start
            else:
                rows = rows.keep(("entity", "time")).filter(run_starts(rows.entity.codes))
                born = rows.time
            true, end = Text.repeat(TRUE, len(rows)), np.full(len(rows), OPEN)
            parts.append(Spans.of(rows.entity, true, born - self.ahead, end))
        spans = algebra.merge(Spans.concat(parts))
        return {"known": spans.filter(spans.start <= stretch.stop)}, spans


class Overlay(Kernel):
    """Gives the intervals of all its inputs, with their values."""

    def advance(
        self, state: State, inputs: Sequence[Spans], stretch: Stretch
    ) -> tuple[State, Rows]:
        return state, algebra.merge(Spans.concat(inputs))


class MarkFirst(Kernel):
    """Says in `first` which intervals start when their entity becomes known."""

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
        self.origin = OPEN if origin is None else origin

    def apply(self, rows: Spans) -> Rows:
        start = np.where(rows["first"], np.minimum(rows.start + LEAD, self.origin), rows.start)
        return rows.assign(start=start).filter(rows.end > start).keep(_COLUMNS)


_COLUMNS = ("entity", "value", "start", "time")
