"""What is usual for an entity at this point of a cycle, learnt from the cycles before."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from operators.columns.ordering import key_order, least, run_starts
from operators.columns.rows import NEVER, Array, Ints, Rows, Text
from operators.graph.nodes import Annotator, Duration, Notes, RuleError, State, Stretch, length
from operators.kernels.sums import to_fixed, to_float
from operators.rules.events import Events, expect_events
from operators.rules.expressions import Expr
from operators.rules.unnamed import nameable

__all__ = ["usual"]


@nameable
def usual(
    name: str, events: Events, value: Expr, *, cycle: Duration, slots: int, memory: float
) -> Events:
    """The same events, with the `usual` value for their slot of the cycle and the `peak` of all.

    A slot teaches its mean once it is over, so nothing looks ahead, and both columns are missing
    until one has. Each cycle moves the level 1/`memory` of the way. An entity that has no value
    for `memory` cycles is forgotten.
    """
    expect_events(name, events)
    whole = length(name, cycle, "cycle")
    if whole <= 0 or slots < 1 or memory < 1:
        raise RuleError(f"{name}: cycle must be above 0, and slots and memory at least 1.")
    if value.check(name, events.kinds) is str:
        raise RuleError(f"{name}: only a number can be usual, but {value} is text.")
    step = Usual(value, round(whole / slots), slots, memory)
    kinds = {**events.kinds, "usual": float, "peak": float}
    return Events(name, events.key, kinds, step, [events.seeing(name, [value]).by(events.key)])


@dataclass(frozen=True)
class _Learnt:
    """One row for each of the sorted `names`. `total` and `count` are of the open `slot`."""

    slot: int
    names: Array
    level: Array
    seen: Ints
    total: Ints
    count: Ints

    def including(self, entity: Text) -> "_Learnt":
        old = entity.added_to(self.names)
        wider = _Learnt.blank(old.names, self.level.shape[1], self.slot)
        for field in ("level", "seen", "total", "count"):
            getattr(wider, field)[old.codes] = getattr(self, field)
        return wider

    @staticmethod
    def blank(names: Array, slots: int, slot: int = NEVER) -> "_Learnt":
        seen, total, count = (np.full(len(names), first) for first in (NEVER, 0, 0))
        return _Learnt(slot, names, np.full((len(names), slots), np.nan), seen, total, count)

    def moved_to(self, slot: int, memory: float) -> "_Learnt":
        """Learn from the open slot, and open a later one."""
        if slot == self.slot:
            return self
        level, slots, taught = self.level.copy(), self.level.shape[1], self.count > 0
        old = level[taught, self.slot % slots]
        mean = to_float(self.total[taught]) / self.count[taught]
        level[taught, self.slot % slots] = np.where(
            np.isnan(old), mean, old + (mean - old) / memory
        )
        seen = np.where(taught, self.slot, self.seen)
        kept = seen >= slot - memory * slots
        nothing = np.zeros(np.count_nonzero(kept), np.int64)
        if len(nothing) == len(kept):
            return _Learnt(slot, self.names, level, seen, nothing, nothing)
        return _Learnt(slot, self.names[kept], level[kept], seen[kept], nothing, nothing)

    def peaks(self, memo: dict[str, Array]) -> Array:
        """Return each entity's highest level. They change only when a slot is over."""
        if memo.get("level") is not self.level:
            memo.update(level=self.level, peaks=np.fmax.reduce(self.level, axis=1))
        return memo["peaks"]


class Usual(Annotator):
    def __init__(self, value: Expr, length: int, slots: int, memory: float) -> None:
        self.value, self.length, self.slots, self.memory = value, length, slots, memory
        self.reads = value.reads

    def annotate(
        self, state: State, rows: Rows, own: Ints, stretch: Stretch
    ) -> tuple[State, Notes]:
        learnt = _Learnt(**state) if state else _Learnt.blank(np.array([], np.str_), self.slots)
        values, slots = self.value.column(rows), rows.time // self.length
        usual, peak = np.empty(len(rows)), np.empty(len(rows))
        order = key_order(slots - least(slots))
        edges = [*run_starts(slots[order]).nonzero()[0].tolist(), len(rows)]
        for first, last in pairwise(edges):
            index = order[first:last]
            slot, entity = int(slots[index[0]]), rows.entity.take(index)
            learnt = learnt.moved_to(slot, self.memory)
            if least(whose := entity.find(learnt.names)) < 0:
                learnt = learnt.including(entity)
                whose = entity.find(learnt.names)
            usual[index] = learnt.level[whose, slot % self.slots]
            peak[index] = learnt.peaks(stretch.memo)[whose]
            total, count, value = learnt.total.copy(), learnt.count.copy(), values[index]
            np.add.at(total, whose, to_fixed(value))
            np.add.at(count, whose, np.isfinite(value).astype(np.int64))
            learnt = _Learnt(slot, learnt.names, learnt.level, learnt.seen, total, count)
        return vars(learnt), Notes({"usual": usual[own], "peak": peak[own]})
