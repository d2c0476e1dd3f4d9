"""The last step on each shard: what has become final, and how the current answer has changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators.columns.ordering import pack
from operators.columns.rows import NEVER, Rows, Spans
from operators.engine.logic import TickLogic, thaw
from operators.engine.patch import Log, Patch
from operators.engine.window import Tick


@dataclass(frozen=True)
class Answer:
    """What one shard has to say at one tick, by the name of each output."""

    shard: int
    tick: Tick
    final: Mapping[str, Rows]
    """Events and intervals that will not change. Each is given once; open ones at the last tick."""
    updates: Mapping[str, Spans]
    """At a query time, the intervals to put or withdraw, as their `put` column says."""
    kept: int
    """The bytes of state on this shard."""


class Publish(TickLogic):
    def __init__(self, outputs: Mapping[str, int], revised: Sequence[str], snapshot: Any) -> None:
        super().__init__(len(set(outputs.values())))
        self.outputs, self.revised = outputs, revised
        saved = thaw(snapshot) or {}
        self.logs = {name: Log(saved.get(name, ())) for name in outputs}

    def save(self) -> Any:
        return {name: log.save() for name, log in self.logs.items()}

    def sender(self, item: Patch) -> int:
        return item.node

    def on_tick(self, items: Mapping[int, Patch]) -> Answer:
        final, updates = {}, {}
        for name, node in self.outputs.items():
            patch, log = items[node], self.logs[name]
            if patch.tick.query is not None and name in self.revised:
                updates[name] = difference([*log.pieces(patch.since), Spans.empty()], patch.rows)
            log.replace(patch.since, patch.rows)
            final[name] = Rows.concat(log.pieces(NEVER, patch.settled))
            log.forget(patch.settled)
        kept = {node: size for each in items.values() for node, size in each.kept.items()}
        size = sum(kept.values()) + sum(log.nbytes for log in self.logs.values())
        return Answer(patch.shard, patch.tick, final, updates, size)


def difference(old: Sequence[Any], new: Any) -> Spans:
    """Return the new intervals that the old lack or end elsewhere, and the old that are gone."""
    both: Spans = Spans.concat([*old, new])
    is_new = np.arange(len(both)) >= len(both) - len(new)
    identity = pack((both.groups(), both.start))[0]
    order = identity.argsort(kind="stable")
    identity, end = identity[order], both.end[order]
    replaced = np.append(identity[:-1] == identity[1:], False)[: len(both)]
    unchanged = np.roll(replaced, 1) & (end == np.roll(end, 1))
    return both.assign(put=is_new).take(order[~replaced & ~unchanged])
