"""Possible worlds as a keyed operator: one set of worlds for each entity."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np

from operators.columns.rows import OPEN, Array, Column, Rows, Text
from operators.graph.nodes import Kernel, Key, Node, RuleError, State, Stretch, length, walk
from operators.graph.roles import Role
from operators.rules.events import Events, expect_events
from operators.rules.expressions import col
from operators.rules.unnamed import nameable
from operators.worlds.detectors import Detector, DetectorError, Event, OneOf
from operators.worlds.middleware import Snapshot, Worlds, approximate, log, open_since

Read = Callable[..., Event | OneOf | Iterable[Event | OneOf]]
_REMEMBERED = 32
_CUT = "cut by max_worlds"
_OWN_COLUMNS = {"kind": str, "probability": float}


@nameable
def possible_worlds(
    name: str,
    events: Events,
    detectors: Sequence[Detector],
    read: Read,
    *columns: str,
    value: Mapping[str, type],
    window: int,
    max_lag: float,
    max_worlds: int = 256,
    outputs: Iterable[str] | None = None,
) -> Events:
    """The events of each entity's best world, with their `kind` and `probability`.

    `read` gets the `columns` of one row and returns the event or events that it means. Rows at
    one instant are taken in the order of those columns. `value` names the columns, `float` or
    `str`, that take an output's value: one for a plain value, several for a tuple. An output is
    final `max_lag` seconds later than its row. The other settings are those of `Worlds`.
    """
    lag = length(name, max_lag)
    try:
        worlds = Worlds(
            detectors, window=window, max_lag=lag, max_worlds=max_worlds, outputs=outputs
        )
    except ValueError as error:
        raise RuleError(f"{name}: {error}") from None
    return searched(name, events, worlds, read, columns, value).where(col("kind") != _CUT)


def searched(
    name: str,
    events: Events,
    worlds: Worlds,
    read: Read,
    columns: Sequence[str],
    value: Mapping[str, type],
) -> Events:
    """The best world's events, and one more for each row on which `max_worlds` dropped worlds."""
    expect_events(name, events)
    for column in columns:
        col(column).check(name, events.kinds)
    for column, kind in value.items():
        if kind not in (float, str) or column in {"time", "entity", *events.key, *_OWN_COLUMNS}:
            raise RuleError(f"{name}: declare {column} as float or str, under a name of its own.")
    step = Speculate(name, events.key, worlds, read, columns, value)
    kinds = {**dict.fromkeys(events.key, str), **_OWN_COLUMNS, **value}
    return Events(name, events.key, kinds, step, [events])


def cuts(outputs: Iterable[Node]) -> Iterator[tuple[Events, Callable[[int], str]]]:
    """Yield the cuts of each search in these rules, and what to say of so many."""
    for node in walk(outputs):
        if (
            isinstance(node, Events)
            and isinstance(node.step, Speculate)
            and node.role is not Role.LIKELIEST
        ):
            marks = partial(node.where, col("kind") == _CUT, node.part(Role.CUTS))
            yield node.derive(_CUT, marks), partial(_note, node.name, node.step.worlds.max_worlds)


def _note(rule: str, max_worlds: int, count: int) -> str:
    return f"{rule}: {approximate(count, max_worlds)}"


@cache
def _warn_once(rule: str, max_worlds: int) -> None:
    log.warning("%s: max_worlds = %d was reached, so results are approximate.", rule, max_worlds)


def _open_by(worlds: Snapshot, time: int) -> bool:
    return (since := open_since(worlds)) is not None and since <= time


@dataclass(slots=True)
class _Step:
    """What one row made of an entity's worlds."""

    before: Snapshot
    record: tuple[Any, ...]
    after: Snapshot
    emitted: list[Event]
    rest: list[Event] | None = None
    """What they emit if no more rows come."""


class Speculate(Kernel):
    """Keeps each entity's worlds as its last row left them. A copy runs on to fix their choices.

    An entity with no row in the stretch is not touched: its old choices are fixed by its next
    row just as they were by the copy, and their outputs then lie before the stretch.
    """

    def __init__(
        self,
        name: str,
        key: Key,
        worlds: Worlds,
        read: Read,
        columns: Sequence[str],
        value: Mapping[str, type],
    ) -> None:
        self.name, self.key, self.worlds, self.read = name, key, worlds, read
        self.columns, self.value = columns, value
        self.reads, self.ahead = frozenset(columns), int(worlds.max_lag or 0)
        self._blank = worlds.snapshot()

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        saved, memo = dict(state.get("worlds", {})), stretch.memo
        for entity, steps in [*memo.items()]:
            if max(steps, default=stretch.settled) <= stretch.settled:
                del memo[entity]
        found: list[tuple[str, Event]] = []
        for entity, group in groupby(self._records(inputs[0]), itemgetter(0)):
            if (records := list(group))[0][1] > stretch.stop:
                continue
            try:
                before, steps = saved.get(entity, self._blank), memo.get(entity, {})
                saved[entity], emitted = self._run(before, records, steps, stretch.stop)
            except DetectorError as error:
                raise RuleError(f"{self.name}, for {entity}: {error}") from None
            if len(steps) > 2 * _REMEMBERED:
                steps = {time: steps[time] for time in sorted(steps)[-_REMEMBERED:]}
            memo[entity] = steps
            found += [(entity, e) for e in emitted if stretch.start < e.time <= stretch.stop]
        return {"worlds": saved}, self._rows(found, inputs[0].entity.names)

    def _run(
        self, now: Snapshot, records: Sequence[tuple[Any, ...]], steps: dict[int, _Step], stop: int
    ) -> tuple[Snapshot, list[Event]]:
        """Return one entity's worlds at `stop`, and what they emit.

        A late row leaves most `steps` as they were, so the latest are remembered, by their time.
        """
        saved = now
        emitted: list[Event] = []
        for left, record in zip(range(len(records), 0, -1), records, strict=True):
            if (time := record[1]) > stop and not _open_by(now, stop):
                return saved, emitted
            step = steps.get(time)
            if not (step and step.before is now and step.record == record):
                events = self._push(worlds := self.worlds.resume(now), record)
                step = _Step(now, record, worlds.snapshot(), events)
                if left <= _REMEMBERED:
                    steps[time] = step
            now = step.after
            emitted += step.emitted
            saved = now if time <= stop else saved
        assert step
        step.rest = self.worlds.resume(now).finish() if step.rest is None else step.rest
        return saved, emitted + step.rest

    def due(self, state: State) -> int:
        return OPEN

    def _records(self, rows: Rows) -> Iterator[tuple[Any, ...]]:
        columns = [rows[name] for name in ("entity", "time", *self.columns)]
        order = np.lexsort([c.codes if isinstance(c, Text) else c for c in reversed(columns)])
        return zip(*(column.take(order).tolist() for column in columns), strict=True)

    def _push(self, worlds: Worlds, record: tuple[Any, ...]) -> list[Event]:
        try:
            items = self.read(*record[2:])
            items = [items] if isinstance(items, (Event, OneOf)) else list(items)
        except Exception as error:
            raise RuleError(
                f"{self.name}: read failed on {dict(zip(self.columns, record[2:], strict=True))}: "
                f"{type(error).__name__}: {error}. It gets the columns that are named after it, "
                "and returns an Event, a OneOf or a list of them."
            ) from error
        before = worlds.cuts
        emitted = [event for item in items for event in worlds.push(item, record[1])]
        if worlds.cuts > before:
            _warn_once(self.name, worlds.max_worlds)
            emitted.append(Event(_CUT, (None,) * len(self.value), 1.0, record[1]))
        return emitted

    def _rows(self, found: Sequence[tuple[str, Event]], names: Array) -> Rows:
        entity = Text(names.searchsorted(np.array([entity for entity, _ in found], str)), names)
        events = [event for _, event in found]
        columns: dict[str, Column] = {
            "entity": entity,
            **dict(zip(self.key, entity.split(len(self.key)), strict=True)),
            "time": np.array([event.time for event in events], np.int64),
            "kind": Text.of([event.kind for event in events]),
            "probability": np.array([event.probability for event in events], float),
        }
        parts = [self._parts(event) for event in events] if self.value else []
        for index, (name, kind) in enumerate(self.value.items()):
            values = [part[index] for part in parts]
            if kind is str:
                columns[name] = Text.of(["" if v is None else str(v) for v in values])
            else:
                columns[name] = np.array(values, float)
        return Rows(columns).sort()

    def _parts(self, event: Event) -> tuple[Any, ...]:
        parts = event.value if isinstance(event.value, tuple) else (event.value,)
        if len(parts) != len(self.value):
            raise RuleError(
                f"{self.name}: the value {event.value!r} of {event.kind!r} does not fit the "
                f"columns {', '.join(self.value)}. Declare one column for each part."
            )
        return parts
