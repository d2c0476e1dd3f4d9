"""A kernel's state at some time, and the run that takes it to a later one."""

import pickle
from bisect import bisect_right
from collections.abc import Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from operators.columns.rows import OPEN, Array, Rows, Spans
from operators.engine.patch import clip
from operators.graph.nodes import Kernel, Separable, State, Stretch

NO_SPANS = Spans.empty()


class Checkpoint(NamedTuple):
    time: int
    state: State
    holding: Spans = NO_SPANS
    ended: Spans = NO_SPANS
    """For a `Separable` kernel, the intervals that ended since the checkpoint before."""

    @property
    def nbytes(self) -> int:
        return self.holding.nbytes + sum(map(_size, self.state.values()))

    def advanced(
        self, kernel: Kernel, inputs: Sequence[Rows], stretch: Stretch, compact: bool
    ) -> tuple["Checkpoint", Rows]:
        """Return the checkpoint at the end of a stretch that starts here, and the output."""
        state, rows = kernel.advance(self.state, inputs, stretch)
        rows, holding, ended = clip(rows, self.time, stretch.stop), NO_SPANS, NO_SPANS
        if isinstance(rows, Spans) and (len(rows) or len(self.holding)):
            rows = self._continued(rows.compact() if compact else rows)
            holding = rows.filter(rows.end == OPEN)
            if isinstance(kernel, Separable):
                ended = rows.filter(rows.end < OPEN)
        if compact:
            state = {name: v.compact() if isinstance(v, Rows) else v for name, v in state.items()}
        return Checkpoint(stretch.stop, state, holding, ended), rows

    def about(self, kernel: Separable, names: Array) -> "Checkpoint":
        return Checkpoint(self.time, kernel.about(self.state, names), self.holding.about(names))

    def replaced(self, kernel: Separable, names: Array, new: "Checkpoint") -> "Checkpoint":
        return Checkpoint(
            self.time,
            kernel.replaced(self.state, names, new.state),
            self.holding.replaced(names, new.holding),
            self.ended.replaced(names, new.ended),
        )

    def _continued(self, spans: Spans) -> Spans:
        """Give the intervals that were already holding their true starts."""
        older = (spans.start <= self.time).nonzero()[0]
        if len(older) != len(self.holding):
            raise RuntimeError("The kernel's answer depends on where time is cut.")
        starts = spans.start.copy()
        starts[older] = self.holding.start
        return spans.assign(start=starts)


def first_after(checkpoints: Sequence[Checkpoint], time: int) -> int:
    return bisect_right(checkpoints, time, key=attrgetter("time"))


def _size(value: Any) -> int:
    if hasattr(value, "nbytes"):
        return int(value.nbytes)
    # Plain containers are estimated from one item.
    if isinstance(value, dict | list | tuple) and value:
        first = next(iter(value.items() if isinstance(value, dict) else value))
        return len(value) * len(pickle.dumps(first))
    return 0
