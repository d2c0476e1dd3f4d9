"""Saves events a round trip to another entity's shard, by sending that entity's intervals instead.

To see whether a sensor is congested, a bus's report would go to the sensor and come back: two
exchanges and two sorts, of a stream that has a hundred times as many rows as the fluent.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from operators.columns.rows import Rows, Text
from operators.graph.identity import derived
from operators.graph.nodes import Exchange, Kernel, Node, State, Step, Stretch, walk
from operators.kernels.spans import look_up
from operators.rules.events import HoldsAt, Rekey
from operators.rules.expressions import Holding

_DETOUR = (Exchange, Rekey, HoldsAt, Exchange, Rekey)


class Broadcast(Exchange):
    """Brings every row to every shard."""


class LookUp(Kernel):
    """`HoldsAt`, for events that are sorted by another entity than the fluent's."""

    stateless = timeless = True
    aligned = False
    passes = True

    def __init__(self, holding: Holding) -> None:
        self.holding, self.reads = holding, frozenset(holding.of)

    def advance(self, state: State, inputs: Sequence[Any], stretch: Stretch) -> tuple[State, Rows]:
        events, spans = inputs
        entity = Text.join([events[column] for column in self.holding.of])
        events = events.assign(**{self.holding.name: look_up(entity, events.time, spans)})
        return state, events.filter(~entity.is_missing())


def without_detours(outputs: Mapping[str, Node]) -> dict[str, Node]:
    """Return a copy of the graph that gives the same results."""
    nodes = walk(outputs.values())
    readers = Counter([*outputs.values(), *(each for node in nodes for each in node.inputs)])
    copies: dict[Node, Node] = {}
    sent: dict[Node, Node] = {}
    for node in nodes:
        way = _detour(node)
        if way and way[-1].key == node.key and all(readers[each] == 1 for each in way[1:-1]):
            look, fluent = way[2].step, copies[way[2].inputs[1]]
            assert isinstance(look, HoldsAt)
            everywhere = sent.setdefault(fluent, _changed(fluent, Broadcast(), [fluent]))
            everywhere.name = f"{fluent.name} on every shard"
            derived(everywhere, fluent, "on every shard")
            copies[node] = _changed(node, LookUp(look.holding), [copies[way[-1]], everywhere])
        else:
            copies[node] = _changed(node, node.step, [copies[each] for each in node.inputs])
        derived(copies[node], node)
    return {name: copies[node] for name, node in outputs.items()}


def _detour(node: Node) -> list[Node]:
    """Return the nodes of a round trip that ends here, from the last back to where it began."""
    way = [node]
    for kind in _DETOUR:
        if not isinstance(way[-1].step, kind):
            return []
        way.append(way[-1].inputs[0])
    return way


def _changed(node: Node, step: Step, inputs: Sequence[Node]) -> Node:
    changed = copy(node)
    changed.step, changed.inputs = step, tuple(inputs)
    return changed
