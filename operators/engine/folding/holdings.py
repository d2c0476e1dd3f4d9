"""What a fluent by inertia has held since the watermark, so that each entity can go back alone."""

from collections.abc import Sequence

import numpy as np

from operators.columns.ordering import least
from operators.columns.rows import OPEN, Array, Rows, Spans
from operators.engine.log import Log
from operators.engine.patch import Changes
from operators.graph.nodes import Holder, State
from operators.kernels.spans import close_gaps

_FEW_PIECES = 1000


class Holdings:
    """It begins from a fold's checkpoint, and can give a later one. None of it is stored."""

    def __init__(self, kernel: Holder, state: State, holding: Spans) -> None:
        self.kernel, self._spans = kernel, holding
        """The maximal intervals. One that is yet to expire has that end."""
        self._pieces = Log()
        """What each initiation gave. Only these know the expiry, as it stood at any time."""
        self._first: Rows | None = state.get("holding")
        self._expires = kernel.deadline is not None

    @property
    def nbytes(self) -> int:
        return self._spans.nbytes + self._pieces.nbytes

    def due(self, after: int) -> int:
        """Return the next time at which a value expires."""
        return least(self._spans.end[self._spans.end > after])

    def revise(self, inputs: Sequence[Rows], since: int, changes: Changes | None) -> Spans:
        """Take the input after `since`, or after each entity's own time. Return all intervals."""

        def after(rows: Rows) -> Array | int:
            return changes.after(rows) if changes else since

        spans = self._spans
        cut = after(spans)
        begun = spans.start <= cut
        if self._first is not None:
            held, self._first = self._first, None
        elif not self._expires:
            held = _initiations(spans.filter(begun & (spans.end > cut)))
        elif gone := self._pieces.remove(since, after):
            held = _initiations(gone.filter(gone["start"] <= after(gone)))
        else:
            held = None
        pieces = self.kernel.pieces(held, inputs)
        if self._expires:
            self._pieces.add(Rows(pieces.columns))
        self._spans = spans.filter(begun)
        if not len(pieces):
            return self._spans
        new = pieces.keep(spans.columns)
        new = close_gaps(new, 0) if len(new) > _FEW_PIECES else new
        # An interval that was holding overlaps its held piece, which gives it its new end.
        self._spans = close_gaps(Spans.concat([self._spans, new]).regroup(), 0)
        return self._spans

    def settle(self, time: int, compact: bool) -> tuple[State, Spans]:
        """Forget what was over by a time. Return the state then, and the intervals that held."""
        spans = self._spans.filter(self._spans.end > time)
        self._spans = spans = spans.compact() if compact else spans
        holding = spans.filter(spans.start <= time)
        held: Rows = holding
        if self._expires:
            self._pieces.forget(time)
            if compact:
                self._pieces = Log([(time, self._pieces.read(time, order=False).compact())])
            held = self._pieces.holding(time).regroup()
        state = _initiations(held).assign(time=np.full(len(held), time)).compact()
        return {"holding": state} if state else {}, holding.assign(time=np.full(len(holding), OPEN))


def _initiations(pieces: Rows) -> Rows:
    columns = {**pieces.columns}
    columns["time"] = columns.pop("start")
    return Rows(columns)
