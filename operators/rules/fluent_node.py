"""The fluent as a node, and its views: some of its values, or some of its entities."""

from collections.abc import Callable, Iterable, Sequence
from typing import Literal

import numpy as np

from operators.columns.rows import Rows, Spans, Text
from operators.graph.nodes import Exchange, Key, Map, Node, RuleError, Step, as_key, unknown
from operators.graph.roles import Role
from operators.rules.expressions import (
    Condition,
    Holding,
    Holds,
    Test,
    all_of,
    as_condition,
    col,
)

TRUE = "true"
Edge = Literal["start", "end"]
Reader = Edge | Literal["events"]
READERS = {"start": Role.ONCE_CHANGED, "end": Role.WITH_PAST, "events": Role.FOR_EVENTS}


class Fluent(Node):
    """The intervals in which each entity has each value.

    `values` is None where they come from the data. In a condition a fluent stands for "it has
    some value", so `flow["low"] & ~noisy` reads as it would be said.
    """

    presumes = False
    """Whether it has values that hold of an entity before anything is known of it."""

    def __init__(
        self, name: str, key: Key, values: Iterable[str] | None, step: Step, inputs: Sequence[Node]
    ) -> None:
        super().__init__(name, key, step, inputs)
        self.values = None if values is None else tuple(dict.fromkeys(values))
        self._remake: Callable[[Reader], Fluent] | None = None

    def __getitem__(self, values: str | tuple[str, ...]) -> "Fluent":
        """This fluent while it has the value, or one of the values."""
        chosen = values if isinstance(values, tuple) else (values,)
        self.check_values(chosen)
        name = self.part(Role.VALUES, " or ".join(chosen))
        return self.derive(name, lambda: self._select(name, chosen))

    def check_values(self, values: Iterable[str]) -> None:
        for value in values:
            if not isinstance(value, str):
                raise RuleError(f"{self.name}: a value is text, such as 'true', not {value!r}.")
            if self.values is not None and value not in self.values:
                raise RuleError(f"{self.name}: {unknown('value', value, self.values)}")

    def _select(self, name: str, values: tuple[str, ...]) -> "Fluent":
        return self._view(name, lambda n, f: Fluent(n, f.key, values, Select(values), [f]))

    def _view(self, name: str, make: Callable[[str, "Fluent"], "Fluent"]) -> "Fluent":
        """Return a view that treats each interval alone, and so passes initial values on."""
        view = make(name, self)
        if self.presumes:
            view.presumes = True
            view._remake = lambda by: make(READERS[by].of(name), self.read_by(by))
        return view

    def of(self, *columns: str) -> "Fluent":
        """The same fluent, with its entity under other names: `speed.of("tug")`."""
        if len(set(columns)) != len(self.key):
            raise RuleError(
                f"{self.name}: it is per {', '.join(self.key)}, so give {len(self.key)} different "
                f"names for its entity, not {', '.join(columns) or 'none'}."
            )
        if columns == self.key:
            return self
        return self.derive(("of", columns), lambda: Renamed(self, columns))

    def where(self, condition: Test, name: str | None = None) -> "Fluent":
        """This fluent for the entities whose names meet a condition."""
        test = as_condition(condition)
        name = name or self.fresh_name(self.part(Role.WHERE, test))
        test.check(name, dict.fromkeys(self.key, str))
        for holding in test.find(Holding):
            raise RuleError(f"{name}: {holding} changes with time. Use it in holds_for instead.")
        return self._view(name, lambda n, f: Fluent(n, f.key, f.values, Among(f.key, test), [f]))

    def only(self, **parts: str) -> "Fluent":
        """This fluent with parts of its entity fixed, and so about the rest of it."""
        name = self.part(Role.ONLY, ", ".join(f"{part}={text}" for part, text in parts.items()))
        rest = tuple(column for column in self.key if column not in parts)
        if not rest:
            raise RuleError(f"{name}: nothing is left of its entity. Use where instead.")
        chosen = all_of(col(part) == text for part, text in parts.items())
        return self.derive(name, lambda: self.where(chosen, Role.CHOSEN.of(name)).keyed(name, rest))

    def per_value(self, column: str) -> "Fluent":
        """A `true` fluent about this entity and its value, which is in `column`."""
        name, key = self.part(Role.PER_VALUE, column), (*self.key, column)
        if column in self.key:
            raise RuleError(f"{name}: {column} already names its entity. Use another name.")
        return self.derive(
            name, lambda: self._view(name, lambda n, f: moved(n, key, [TRUE], PerValue(), f))
        )

    def keyed(self, name: str, key: Key) -> "Fluent":
        """The same intervals about these parts of the entity, which must tell entities apart."""
        return self._view(name, lambda n, f: moved(n, key, f.values, Project(f.key, key), f))

    def holds(self, of: Key | None = None) -> Condition:
        return Holds(Holding(self, of))

    def read_by(self, reader: Reader) -> "Fluent":
        """Return the intervals for its start events, its end events, or conditions on events.

        They differ only in initial values, which have no start and hold at the very first event.
        """
        remake = self._remake
        return self.derive(reader, lambda: remake(reader)) if remake else self

    def as_condition(self) -> Condition:
        return self.holds()

    def __and__(self, other: Test) -> Condition:
        return self.as_condition() & other

    def __or__(self, other: Test) -> Condition:
        return self.as_condition() | other

    def __invert__(self) -> Condition:
        return ~self.as_condition()

    def __bool__(self) -> bool:
        return bool(self.as_condition())


class Renamed(Fluent):
    def __init__(self, fluent: Fluent, key: Key) -> None:
        name = fluent.part(Role.RENAMED, ", ".join(key))
        super().__init__(name, key, fluent.values, Same(), [fluent])
        self.fluent, self.presumes = fluent, fluent.presumes

    def __getitem__(self, values: str | tuple[str, ...]) -> Fluent:
        return self.fluent[values].of(*self.key)

    def holds(self, of: Key | None = None) -> Condition:
        return self.fluent.holds(of or self.key)

    def read_by(self, reader: Reader) -> Fluent:
        return self.fluent.read_by(reader).of(*self.key)


def expect_fluents(rule: str, *given: object) -> None:
    for each in given:
        if not isinstance(each, Fluent):
            raise RuleError(
                f"{rule}: it takes a fluent, not {each}. "
                "Make one of events with inertia, or of a condition with holds_for."
            )


def holds_at(fluent: Fluent, of: str | Sequence[str] | None = None) -> Condition:
    """That the fluent holds at the event's time. It never sees what that event itself does.

    `of` names the event's columns that give the entity, where they are not the fluent's own.
    """
    expect_fluents("holds_at", fluent)
    return fluent.holds(None if of is None else as_key(of))


def moved(name: str, key: Key, values: Iterable[str] | None, step: Map, fluent: Fluent) -> Fluent:
    """Return the intervals to which `step` gives other entities, each with its new entity."""
    leaving = Fluent(Role.MOVED.of(name), key, values, step, [fluent])
    return Fluent(name, key, leaving.values, Exchange(), [leaving])


def parts_of(entity: Text, key: Key) -> dict[str, Text]:
    return dict(zip(key, entity.split(len(key)), strict=True))


class Same(Map):
    def apply(self, rows: Spans) -> Rows:
        return rows


class Select(Map):
    def __init__(self, values: Sequence[str]) -> None:
        self.values = values

    def apply(self, rows: Spans) -> Rows:
        return rows.filter(rows.value.is_in(self.values))


class Among(Map):
    def __init__(self, key: Key, condition: Condition) -> None:
        self.key, self.condition = key, condition

    def apply(self, rows: Spans) -> Rows:
        codes, entity = np.unique(rows.entity.codes, return_inverse=True)
        named = Rows({"time": codes, **parts_of(Text(codes, rows.entity.names), self.key)})
        return rows.filter(self.condition.test(named).take(entity))


class Project(Map):
    def __init__(self, key: Key, per: Key) -> None:
        self.key, self.per = key, per

    def apply(self, rows: Spans) -> Rows:
        parts = parts_of(rows.entity, self.key)
        return rows.assign(entity=Text.join([parts[column] for column in self.per]))


class PerValue(Map):
    def apply(self, rows: Spans) -> Rows:
        entity = Text.join([rows.entity, rows.value])
        return rows.assign(entity=entity, value=Text.repeat(TRUE, len(rows)))
