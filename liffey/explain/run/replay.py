"""A run done again, in such a way that any node can be asked about any time.

The engine's own folds go through the input in strides. Each stride's input, the fluents' intervals
and the folds' states wait in a temporary file. Events are far too many to keep, so a stride's are
made again when they are asked for. Memory then depends on the stride and not on the input.
"""

import pickle
import tempfile
from bisect import bisect_left
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from liffey.storage.partial import writing
from operators.columns.rows import NEVER, OPEN, Rows, Spans, Text
from operators.cycles import Member
from operators.engine.dataflow import columns
from operators.engine.folding.fold import Fold
from operators.engine.patch import Patch
from operators.engine.window import Batch
from operators.graph.nodes import Kernel, Map, Node, walk
from operators.rules.events import Events, Input

ORIGIN = "_origin"
"""The column that numbers the input row which an event comes from."""

_CACHED_BYTES = 64 << 20


class Span(NamedTuple):
    """An interval. Its end is `OPEN` if it holds as far as the replay has gone."""

    value: str
    start: int
    end: int


def with_definitions(fluent: Node) -> dict[str, Node]:
    """Return what to replay: the fluent, and each one in a cycle again as plain inertia."""
    found = [fluent]
    for each in found:
        members = (node.step for node in walk([each]) if isinstance(node.step, Member))
        found += [member.definition for member in members if member.definition not in found]
    return {node.name: node for node in found}


class Replay:
    """`batches` are strides of a history, with `ORIGIN` among their columns."""

    def __init__(self, fluents: Mapping[str, Node], batches: Iterator[Batch]) -> None:
        self.nodes, self._batches = walk(fluents.values()), batches
        self.keys = {column for node in self.nodes for column in node.key}
        self._number = {node: index for index, node in enumerate(self.nodes)}
        self._columns = {
            node: names and sorted({*names, *self.keys, ORIGIN})
            for node, names in columns(fluents).items()
        }
        self._folds = {n: self._fold(n, None) for n in self.nodes if isinstance(n.step, Kernel)}
        self._settled: dict[Node, list[int]] = {node: [] for node in self.nodes}
        self._shelf = _Shelf()
        self._cache: OrderedDict[tuple[Node, int], Patch] = OrderedDict()
        self._spans: dict[tuple[Node, str], list[Span]] = {}
        self.strides = 0

    def close(self) -> None:
        self._shelf.close()

    def settle(self, time: int) -> None:
        """Go on until nothing up to `time` can change in any node."""
        while not self.strides or min(each[-1] for each in self._settled.values()) < time:
            self.advance()

    def advance(self) -> bool:
        """Do one more stride, and say whether there was one."""
        if (batch := next(self._batches, None)) is None:
            return False
        stride, patches = self.strides, dict[Node, Patch]()
        last_reader = {upstream: node for node in self.nodes for upstream in node.inputs}
        self._shelf.put(("input", stride), batch)
        for node in self.nodes:
            fold, events = self._folds.get(node), isinstance(node, Events)
            if fold and events:
                self._shelf.put(("state", node, stride), fold.snapshot())
            inputs = [patches[upstream] for upstream in node.inputs]
            patch = patches[node] = self._step(node, inputs, fold, batch)
            self._settled[node].append(patch.settled)
            if events:
                self._shelf.put(("entities", node, stride), _used(patch.rows.entity))
            elif fold:
                self._shelf.put(("patch", node, stride), patch)
            for upstream in node.inputs:
                if last_reader[upstream] is node:
                    patches.pop(upstream, None)
        self.strides += 1
        self._spans.clear()
        return True

    def spans(self, node: Node, entity: str) -> list[Span]:
        """Return an entity's intervals so far, by their start."""
        if (node, entity) not in self._spans:
            found: list[Span] = []
            for stride in range(self.strides):
                rows = self._patch(node, stride).rows
                rows = rows.filter(rows.entity.is_in([entity]))
                if stride < self.strides - 1:
                    rows = rows.filter(rows.time < OPEN)
                parts = (rows[name].tolist() for name in ("value", "start", "time"))
                found += map(Span, *parts)
            self._spans[node, entity] = sorted(found, key=lambda span: (span.start, span.value))
        return self._spans[node, entity]

    def at(self, node: Node, entity: str, time: int) -> list[Span]:
        return [span for span in self.spans(node, entity) if span.start < time <= span.end]

    def all_at(self, node: Node, time: int) -> Spans:
        """Return the intervals of all entities that hold at a time. Their ends may be too late."""
        rows = self._patch(node, self._stride(node, time)).rows
        return Spans(rows.filter((rows["start"] < time) & (rows.time >= time)).columns)

    def events(
        self, node: Node, about: Mapping[str, str], after: int = NEVER, upto: int = OPEN
    ) -> Iterator[Rows]:
        """Yield the events in (after, upto] with these texts in these columns, latest first.

        They come in parts, each in time order and none empty.
        """
        for stride in range(self._stride(node, upto), self._stride(node, after + 1) - 1, -1):
            if "entity" in about and about["entity"] not in self._entities(node, stride):
                continue
            rows = self._patch(node, stride).rows
            wanted = (rows.time > after) & (rows.time <= upto)
            for column, name in about.items():
                wanted &= rows[column].is_in([name])
            if len(rows := rows.filter(wanted)):
                # Ties are broken by the input, so that the answer does not depend on the stride.
                ties = rows[ORIGIN] if ORIGIN in rows.columns else rows.time
                yield rows.take(np.lexsort((ties, rows.time)))

    def entities(self, node: Node) -> set[str]:
        """Return those that the node has had so far."""
        return {e for stride in range(self.strides) for e in self._entities(node, stride).tolist()}

    def _entities(self, node: Node, stride: int) -> Any:
        if isinstance(node, Events):
            return self._shelf.get(("entities", node, stride))
        return _used(self._patch(node, stride).rows.entity)

    def _stride(self, node: Node, time: int) -> int:
        return min(bisect_left(self._settled[node], time), self.strides - 1)

    def _patch(self, node: Node, stride: int) -> Patch:
        if (node, stride) in self._cache:
            self._cache.move_to_end((node, stride))
            return self._cache[node, stride]
        patch = self._cache[node, stride] = self._again(node, stride)
        while len(self._cache) > 1 and self._cached_bytes() > _CACHED_BYTES:
            self._cache.popitem(last=False)
        return patch

    def _cached_bytes(self) -> int:
        # Nodes share most of their columns.
        shared = {id(c): c for patch in self._cache.values() for c in patch.rows.columns.values()}
        return sum((c.codes if isinstance(c, Text) else c).nbytes for c in shared.values())

    def _again(self, node: Node, stride: int) -> Patch:
        fold = None
        if node in self._folds:
            if not isinstance(node, Events):
                return self._shelf.get(("patch", node, stride))  # type: ignore[no-any-return]
            fold = self._fold(node, self._shelf.get(("state", node, stride)))
        batch = None if node.inputs else self._shelf.get(("input", stride))
        return self._step(node, [self._patch(each, stride) for each in node.inputs], fold, batch)

    def _fold(self, node: Node, snapshot: Any) -> Fold:
        assert isinstance(node.step, Kernel)
        inputs = [self._number[upstream] for upstream in node.inputs]
        kept = [self._columns[upstream] for upstream in node.inputs]
        return Fold(self._number[node], node.step, inputs, kept, snapshot)

    def _step(self, node: Node, inputs: Sequence[Patch], fold: Fold | None, batch: Any) -> Patch:
        step, number = node.step, self._number[node]
        if fold:
            return fold.on_tick({patch.node: patch for patch in inputs})
        if isinstance(step, Input):
            rows = step.take(batch.rows.get(step.stream), self._columns[node]).sort()
            since = int(rows.time.min(initial=batch.tick.until + 1)) - 1
            return Patch(number, 0, batch.tick, since, batch.tick.settled, rows)
        rows, kept = inputs[0].rows, self._columns[node.inputs[0]]
        rows = rows.keep(kept) if kept else rows
        rows = step.apply(rows) if isinstance(step, Map) else rows.sort()
        return replace(inputs[0], node=number, rows=rows)


def _used(entity: Text) -> Any:
    return entity.names[entity.used()]


class _Shelf:
    """Values that wait in a file with no name, which goes when the process does."""

    def __init__(self) -> None:
        with writing(tempfile.gettempdir()):
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._offsets: dict[Hashable, int] = {}

    def put(self, key: Hashable, value: Any) -> None:
        with writing(tempfile.gettempdir()):
            self._offsets[key] = self._file.seek(0, 2)
            pickle.dump(value, self._file, protocol=5)
            self._file.flush()

    def get(self, key: Hashable) -> Any:
        self._file.seek(self._offsets[key])
        return pickle.load(self._file)

    def close(self) -> None:
        self._file.close()
