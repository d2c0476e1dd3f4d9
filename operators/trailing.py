"""What an entity's recent events add up to, and events moved back to the time they describe."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from operators.columns.ordering import ranges, run_starts
from operators.columns.rows import SECOND, Array, Ints, Rows, micros
from operators.graph.nodes import (
    Annotator,
    Duration,
    Kernel,
    Key,
    Notes,
    RuleError,
    State,
    Stretch,
    in_seconds,
    length,
    same_key,
)
from operators.kernels.frames import Frames, frames_at, frames_of
from operators.rules.events import Events, expect_events
from operators.rules.expressions import Condition, Expr, Term, Value, as_expr, col, when
from operators.rules.sequences import instants
from operators.rules.unnamed import nameable

__all__ = [
    "Highest",
    "Mean",
    "Previous",
    "Streak",
    "Total",
    "dated_back",
    "distinct",
    "sample",
    "trailing",
]


class Aggregate(Term, ABC):
    """One number for a span of events, or for its last `within` seconds.

    It passes over missing values.
    """

    def __init__(self, value: Value | Condition, *, within: Duration | None = None) -> None:
        self.written, self.within = value, in_seconds(within)
        self.value: Expr = when(value, 1, 0) if isinstance(value, Condition) else as_expr(value)
        self.parts = (self.value,)

    @abstractmethod
    def over(self, frame: Frames, values: Array) -> Array: ...

    def values(self, rows: Rows) -> Array:
        if isinstance(self.written, Condition):
            return self.written.test(rows)
        return np.asarray(self.value.column(rows))

    def check(self, rule: str, kinds: Mapping[str, type]) -> type:
        if self.value.check(rule, kinds) is str:
            raise RuleError(f"{rule}: {self} needs numbers, but {self.value} is text.")
        return super().check(rule, kinds)

    def __str__(self) -> str:
        within = "" if self.within is None else f" within {self.within:g} s"
        return f"{type(self).__name__.lower()}({self.written}){within}"


class Total(Aggregate):
    """The sum of a value, or how often a condition was true."""

    def over(self, frame: Frames, values: Array) -> Array:
        return frame.total(values)


class Mean(Aggregate):
    """The mean of a value, or the share of events for which a condition was true."""

    def over(self, frame: Frames, values: Array) -> Array:
        return _mean(frame, values)


class Highest(Aggregate):
    def over(self, frame: Frames, values: Array) -> Array:
        return frame.highest(values)


class Previous(Aggregate):
    """The value at the last instant but one, or the mean of several there."""

    def over(self, frame: Frames, values: Array) -> Array:
        if not frame.tied:
            before = frame.last - 2
            return np.where(before >= frame.first, values.take(before, mode="clip"), np.nan)
        begins = frame.instants[0]
        last = begins[frame.last - 1]
        first = np.maximum(begins[last - 1], frame.first)
        mean = _mean(replace(frame, first=np.minimum(first, last), last=last), values)
        # A mean is rounded, and a lone value must equal itself when it comes again.
        return np.where(last - first == 1, values[last - 1], mean)


class Streak(Aggregate):
    """The sum of a value since the latest instant at which a condition was not true."""

    def __init__(self, value: Value | Condition, while_: Condition) -> None:
        super().__init__(value)
        self.condition = while_
        self.parts = (self.value, while_)

    def over(self, frame: Frames, values: Array) -> Array:
        broken = frame.instants[1] * ~self.condition.test(frame.rows)
        first = np.maximum(np.maximum.accumulate(broken)[frame.last - 1], frame.first)
        return replace(frame, first=first).total(values)

    def __str__(self) -> str:
        return f"total({self.written}) while {self.condition}"


def _mean(frame: Frames, values: Array) -> Array:
    given = np.isfinite(values)
    count = frame.last - frame.first if given.all() else frame.total(given)
    return frame.total(values) / np.where(count > 0, count, np.nan)


@nameable  # type: ignore[arg-type]
def trailing(name: str, events: Events, span: Duration, **columns: Aggregate) -> Events:
    """The same events, with aggregates of their entity's last `span` seconds, themselves included.

    Sums are exact to about a millionth for each event, and the same in any order.
    """
    seen = _seeing(name, events, span, columns)
    kinds = {**events.kinds, **dict.fromkeys(columns, float)}
    return Events(name, events.key, kinds, Trailing(columns, length(name, span)), [seen])


@nameable  # type: ignore[arg-type]
def sample(
    name: str,
    events: Events | Sequence[Events],
    span: Duration,
    every: Duration,
    **columns: Aggregate,
) -> Events:
    """Aggregates of the last `span` seconds, at each multiple of `every` that they have events.

    Several streams are taken as one.
    """
    streams = events if isinstance(events, Sequence) else [events]
    seen, key = [_seeing(name, each, span, columns) for each in streams], same_key(name, streams)
    kinds = {**dict.fromkeys(key, str), **dict.fromkeys(columns, float)}
    return Events(
        name,
        key,
        kinds,
        Sample(columns, length(name, span), length(name, every, "every"), key),
        seen,
    )


def _seeing(name: str, events: Events, span: Duration, columns: Mapping[str, Aggregate]) -> Events:
    expect_events(name, events)
    most = length(name, span, "a span") / SECOND
    for column in columns.keys() & {"time", "entity", *events.key}:
        raise RuleError(f"{name}: {column} cannot be assigned. Use another name.")
    for each in columns.values():
        if each.within is not None and not 0 < each.within <= most:
            raise RuleError(f"{name}: {each} must be within the span of {most:g} seconds.")
    return events.seeing(name, columns.values()).by(events.key)


@nameable
def dated_back(name: str, events: Events, by: Duration) -> Events:
    """The same events, `by` seconds earlier: at the start of the time that they describe."""
    expect_events(name, events)
    return Events(name, events.key, events.kinds, DatedBack(length(name, by)), [events])


@nameable
def distinct(name: str, events: Events, *columns: str) -> Events:
    """One event for each instant, with these columns. Events that differ in them cancel out."""
    expect_events(name, events)
    kinds = {column: col(column).check(name, events.kinds) for column in (*events.key, *columns)}
    return Events(name, events.key, kinds, Distinct(columns), [events])


class _Aggregating(Kernel, ABC):
    def __init__(self, aggregates: Mapping[str, Aggregate], span: int) -> None:
        self.aggregates, self.behind = aggregates, span
        self.reads = frozenset().union(*(each.reads for each in aggregates.values()))
        self.spans = sorted({self._span(each) for each in aggregates.values()})

    def _columns(self, rows: Rows, frames: Sequence[Frames]) -> dict[str, Array]:
        """Return the aggregates, given the frames for each of the `spans`."""
        if not (frames and len(frames[0].last)):
            return dict.fromkeys(self.aggregates, np.empty(0))
        return {
            name: each.over(frames[self.spans.index(self._span(each))], each.values(rows))
            for name, each in self.aggregates.items()
        }

    def _span(self, aggregate: Aggregate) -> int:
        return self.behind if aggregate.within is None else micros(aggregate.within)


class Trailing(_Aggregating, Annotator):
    stateless = True

    def annotate(
        self, state: State, rows: Rows, own: Ints, stretch: Stretch
    ) -> tuple[State, Notes]:
        return state, Notes(self._columns(rows, frames_of(rows, own, self.spans)))


class Sample(_Aggregating):
    stateless = True

    def __init__(
        self, aggregates: Mapping[str, Aggregate], span: int, every: int, key: Key
    ) -> None:
        super().__init__(aggregates, span)
        self.every, self.key = every, key

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows = inputs[0]
        if len(inputs) > 1:
            rows = Rows.concat([each.keep(("entity", "time", *self.reads)) for each in inputs])
            rows = rows.sort()
        # Each row brings the moments that it reaches and the row before it does not.
        first = -(-np.maximum(rows.time, stretch.start + 1) // self.every)
        last = np.minimum(rows.time + self.behind - 1, stretch.stop) // self.every + 1
        follows = np.flatnonzero(~run_starts(rows.entity.codes))
        first[follows] = np.maximum(first[follows], last[follows - 1])
        row, moment = ranges(first, np.maximum(first, last))
        entity, time = rows.entity.take(row), moment * self.every
        columns = self._columns(rows, frames_at(rows, entity.codes, time, self.spans))
        named = dict(zip(self.key, entity.split(len(self.key)), strict=True))
        return state, Rows({"entity": entity, "time": time, **named, **columns})


class DatedBack(Kernel):
    stateless = timeless = True
    passes = True

    def __init__(self, by: int) -> None:
        self.ahead = by

    @property
    def behind(self) -> int:  # type: ignore[override]
        """The input that is as early as the stretch is dated to before it."""
        return -self.ahead

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        return state, inputs[0].assign(time=inputs[0].time - self.ahead)


class Distinct(Kernel):
    stateless = timeless = True
    passes = True

    def __init__(self, columns: Sequence[str]) -> None:
        self.reads = frozenset(columns)

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows, clear = instants(inputs[0], self.reads)
        return state, rows.filter(clear)
