"""The one stateful core. Late rows, back-dated rules, live and final answers are all this.

It keeps a kernel's unsettled input and some of its old states. To revise, it goes back to the
latest state that no patch has touched and runs the kernel on from there.
"""

import pickle
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from operators.columns.rows import NEVER, OPEN, Rows, Spans
from operators.engine.logic import freeze, thaw
from operators.engine.patch import Log, Patch, clip
from operators.graph.nodes import Kernel, RuleError, State, Stretch


class _Checkpoint(NamedTuple):
    time: int
    state: State
    holding: Spans


class Fold:
    def __init__(
        self,
        node: int,
        name: str,
        kernel: Kernel,
        inputs: Sequence[int],
        columns: Sequence[Sequence[str] | None],
        snapshot: Any,
    ) -> None:
        self.node, self.name, self.kernel = node, name, kernel
        self.inputs, self.columns = inputs, columns
        saved = thaw(snapshot) or {
            "checkpoint": [NEVER, {}, Spans.empty()],
            "reached": NEVER,
            "logs": [[] for _ in inputs],
        }
        self.checkpoints = [_Checkpoint(*saved["checkpoint"])]
        self.reached: int = saved["reached"]
        self.logs = [Log(chunks) for chunks in saved["logs"]]

    def save(self) -> Any:
        # The later checkpoints can be made again from the first.
        return {
            "checkpoint": list(self.checkpoints[0]),
            "reached": self.reached,
            "logs": [log.save() for log in self.logs],
        }

    def snapshot(self) -> Any:
        return freeze(self.save())

    def on_tick(self, items: Mapping[int, Patch]) -> Patch:
        patches = [items[node] for node in self.inputs]
        for log, patch, columns in zip(self.logs, patches, self.columns, strict=True):
            log.replace(patch.since, patch.rows.keep(columns) if columns else patch.rows)
        tick, ahead = patches[0].tick, self.kernel.ahead
        since = min(self.reached, min(patch.since for patch in patches) - ahead)
        since = max(since, self.checkpoints[0].time)
        settled = max(self.checkpoints[0].time, min(p.settled for p in patches) - ahead)
        settled = OPEN if tick.last else settled

        while self.checkpoints[-1].time > since:
            self.checkpoints.pop()
        self.reached = min(tick.until, settled) if tick.query is None else tick.until
        # Going over a little ground again is cheaper than stopping for a checkpoint.
        if 3 * (since - self.checkpoints[-1].time) > self.reached - since:
            self._advance(since, tick.until)
        start, rows = self.checkpoints[-1].time, self._advance(self.reached, tick.until)
        if start < since:
            rows = rows.filter(rows.time > since)

        while len(self.checkpoints) > 1 and self.checkpoints[1].time <= settled:
            self.checkpoints.pop(0)
        for log in self.logs:
            log.forget(self.checkpoints[0].time - self.kernel.behind)
        kept = {node: size for patch in patches for node, size in patch.kept.items()}
        kept[self.node] = sum(log.nbytes for log in self.logs) + _size(self.checkpoints[0])
        return Patch(self.node, patches[0].shard, tick, since, settled, rows, kept)

    def _advance(self, stop: int, until: int) -> Rows:
        start, state, holding = self.checkpoints[-1]
        stretch = Stretch(start, stop, min(until, stop + self.kernel.ahead))
        inputs = [log.view(start - self.kernel.behind, stretch.known) for log in self.logs]
        state, rows = self.kernel.advance(state, inputs, stretch)
        rows = clip(rows, start, stop)
        if isinstance(rows, Spans):
            rows = self._continue(rows, holding, start)
            holding = rows.filter(rows.end == OPEN).compact()
        state = {name: v.compact() if isinstance(v, Rows) else v for name, v in state.items()}
        if stop > start:
            self.checkpoints.append(_Checkpoint(stop, state, holding))
        return rows.compact() if isinstance(rows, Spans) else rows

    def _continue(self, spans: Spans, holding: Spans, start: int) -> Spans:
        """Give the intervals that were already holding their true starts."""
        older = np.flatnonzero(spans.start <= start)
        if len(older) != len(holding):
            raise RuleError(f"{self.name}: its kernel's answer depends on where time is cut.")
        starts = spans.start.copy()
        starts[older] = holding.start
        return spans.assign(start=starts)


def _size(value: Any) -> int:
    if hasattr(value, "nbytes"):
        return int(value.nbytes)
    if isinstance(value, _Checkpoint):
        return value.holding.nbytes + sum(map(_size, value.state.values()))
    # Plain containers are estimated from one item, since this runs every tick.
    if isinstance(value, dict | list | tuple) and value:
        first = next(iter(value.items() if isinstance(value, dict) else value))
        return len(value) * len(pickle.dumps(first))
    return 0
