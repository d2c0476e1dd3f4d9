"""Fluents that the input gives outright: as intervals, or at points in time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from operators.columns.rows import SECOND, Rows, Spans
from operators.graph.nodes import Duration, Kernel, RuleError, State, Stretch, length
from operators.graph.roles import Role
from operators.kernels import spans as algebra
from operators.rules.events import Events, Input, expect_events, source
from operators.rules.expressions import Condition, Expr, Value, as_expr, col
from operators.rules.fluent_node import TRUE, Fluent, holds_at
from operators.rules.unnamed import nameable


def source_intervals(
    stream: str, /, per: str | Sequence[str], values: Sequence[str] | None = None, **columns: type
) -> Fluent:
    """The fluent that an input stream gives as rows of a start, an `end` and a `value`.

    A row with no value says `true`. Intervals may overlap, and so may values. With `values`, a
    rule that asks for another is refused. A row's time, for the window, is its start.
    """
    declared = source(stream, per, **columns)
    if "value" in declared.kinds or isinstance(values, str):
        raise RuleError(f"{stream}: declare no value column. List its values as values=[...].")
    kinds = {"end": float, "value": str, **declared.kinds}
    del kinds["time"]
    rows = Events(declared.same, declared.key, kinds, IntervalInput(stream, declared.key, kinds))
    return Fluent(stream, rows.key, values, Spanning(col("value").otherwise(TRUE)), [rows])


@nameable
def from_points(name: str, events: Events, every: Duration, value: Value = TRUE) -> Fluent:
    """A fluent that is sampled: each event says that it held for the `every` seconds up to then."""
    expect_events(name, events)
    said = as_expr(value)
    if said.check(name, events.kinds) is not str:
        raise RuleError(f"{name}: a value is text, but {said} is a number.")
    seen = events.seeing(name, [said]).by(events.key)
    return Fluent(
        name, events.key, said.choices(), Points(said, length(name, every, "every")), [seen]
    )


def happens_at(events: Events, of: str | Sequence[str] | None = None) -> Condition:
    """That one of these events happens to the entity at the very same instant.

    `of` names the columns that give the entity, where they are not those of `events`.
    """
    expect_events("happens_at", events)
    name = events.part(Role.HAPPENS)
    instants = events.derive(name, lambda: from_points(events.fresh_name(name), events, 1 / SECOND))
    return holds_at(instants, of)


@dataclass(frozen=True)
class IntervalInput(Input):
    """A stream whose rows are intervals, with their start as `time`."""


class Spanning(Kernel):
    def __init__(self, value: Expr) -> None:
        self.value, self.reads = value, value.reads | {"end"}

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows = inputs[0].filter(~np.isnan(inputs[0]["end"]))
        new = Spans.of(
            rows.entity, self.value.column(rows), rows.time, rows["end"].astype(np.int64)
        )
        spans = algebra.merge(Spans.concat([state.get("holding", Spans.empty()), new]))
        return {"holding": spans.filter(spans.end > stretch.stop)}, spans


class Points(Kernel):
    def __init__(self, value: Expr, every: int) -> None:
        self.value, self.reads, self.ahead = value, value.reads, every

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows = inputs[0]
        spans = Spans.of(rows.entity, self.value.column(rows), rows.time - self.ahead, rows.time)
        return state, algebra.merge(spans.filter(~spans.value.is_missing()))
