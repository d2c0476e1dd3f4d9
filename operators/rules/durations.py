"""The length of intervals: a minimum duration, closed gaps, and the events at their two ends."""

from collections.abc import Sequence

import numpy as np

from operators.columns.rows import OPEN, SECOND, Rows, Spans
from operators.graph.nodes import Duration, Kernel, Key, State, Stretch, length
from operators.graph.roles import Role
from operators.kernels import spans as algebra
from operators.rules.entities import dated
from operators.rules.events import Events
from operators.rules.expressions import Condition, Holding, Holds
from operators.rules.fluent_node import Edge, Fluent, expect_fluents, parts_of
from operators.rules.unnamed import nameable


@nameable
def lasting(name: str, fluent: Fluent, seconds: Duration, *, backdate: bool = True) -> Fluent:
    """The intervals of a fluent that last at least so long.

    One is reported once it is that old. It keeps its start, or with `backdate=False` starts then.
    """
    expect_fluents(name, fluent)
    step = Lasting(length(name, seconds), backdate)
    return Fluent(name, fluent.key, fluent.values, step, [fluent])


@nameable
def close_gaps(name: str, fluent: Fluent, seconds: Duration) -> Fluent:
    """The fluent, also through each gap of at most so long between two intervals of one value."""
    expect_fluents(name, fluent)
    return Fluent(name, fluent.key, fluent.values, CloseGaps(length(name, seconds)), [fluent])


def start_of(fluent: Fluent) -> Events:
    """An event at the instant when each interval is initiated, with its `value`."""
    return _edges(fluent, "start", {"value": str})


def end_of(fluent: Fluent) -> Events:
    """An event at the last instant of each interval, with its `value` and `duration` in seconds."""
    return _edges(fluent, "end", {"value": str, "duration": float})


def holds_after(fluent: Fluent) -> Condition:
    """That the fluent holds just after the event. Unlike `holds_at`, it sees what that does."""
    expect_fluents("holds_after", fluent)
    holds = fluent.as_condition()
    assert isinstance(holds, Holds)
    node = holds.holding.node
    name = node.part(Role.JUST_AFTER)
    earlier = node.derive(name, lambda: Fluent(name, node.key, None, JustAfter(), [node]))
    return Holds(Holding(earlier, holds.holding.of), holds.holds)


def _edges(fluent: Fluent, edge: Edge, kinds: dict[str, type]) -> Events:
    expect_fluents(f"{edge}_of", fluent)
    name, step = fluent.part(Role.EDGE, edge), Edges(edge, fluent.key)
    kinds |= dict.fromkeys(fluent.key, str)
    return fluent.derive(
        name, lambda: Events(name, fluent.key, kinds, step, [fluent.read_by(edge)])
    )


class Lasting(Kernel):
    stateless = True

    def __init__(self, least: int, backdate: bool) -> None:
        self.least, self.backdate, self.ahead = least, backdate, least if backdate else 0

    def advance(
        self, state: State, inputs: Sequence[Spans], stretch: Stretch
    ) -> tuple[State, Rows]:
        spans = inputs[0]
        confirmed = spans.start + self.least
        if self.backdate:
            return state, spans.filter(np.minimum(spans.end, stretch.known) >= confirmed)
        return state, spans.assign(start=confirmed).filter(spans.end > confirmed)


class CloseGaps(Kernel):
    stateless = True

    def __init__(self, most: int) -> None:
        self.most = self.ahead = self.behind = most

    def advance(
        self, state: State, inputs: Sequence[Spans], stretch: Stretch
    ) -> tuple[State, Rows]:
        return state, algebra.close_gaps(inputs[0], self.most)


class JustAfter(Kernel):
    stateless = timeless = True
    ahead = 1

    def advance(
        self, state: State, inputs: Sequence[Spans], stretch: Stretch
    ) -> tuple[State, Rows]:
        spans = inputs[0]
        return state, spans.assign(start=spans.start - 1, time=spans.end - (spans.end < OPEN))


class Edges(Kernel):
    stateless = timeless = True

    def __init__(self, edge: Edge, key: Key) -> None:
        self.edge, self.key = edge, key
        self.origin: int | None = None

    def advance(
        self, state: State, inputs: Sequence[Spans], stretch: Stretch
    ) -> tuple[State, Rows]:
        spans = inputs[0]
        spans = spans.filter(
            spans.start > stretch.start if self.edge == "start" else spans.end < OPEN
        )
        columns = {**spans.keep(("entity", "value")).columns, "time": spans.start}
        if self.edge == "end":
            columns |= {
                "time": spans.end,
                "duration": (spans.end - dated(spans, self.origin)) / SECOND,
            }
        return state, Rows({**columns, **parts_of(spans.entity, self.key)}).sort()
