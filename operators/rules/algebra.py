"""Fluents that hold while a condition on other fluents does."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np

from operators.columns.rows import Ints, Rows, Spans, Text, micros
from operators.graph.nodes import Kernel, Key, Node, RuleError, State, Stretch, walk
from operators.graph.roles import Part, Role
from operators.kernels.spans import sweep
from operators.rules import entities
from operators.rules.durations import Edges
from operators.rules.expressions import (
    Col,
    Condition,
    Holding,
    Holds,
    Testable,
    any_of,
    as_condition,
)
from operators.rules.expressions.conditions import Junction
from operators.rules.fluent_node import READERS, TRUE, Fluent, Reader, Same
from operators.rules.joins import join
from operators.rules.unnamed import expect_named, nameable

Origin = float | Literal["first"] | None
_MOST_MEMBERS, _RARE = 16, 4


@nameable
def holds_for(name: str, when: Testable | None = None, /, **values: Testable) -> Fluent:
    """A fluent that is `true`, or has each of `values`, while a condition on other fluents does.

    Its values may overlap. It is about the widest entity in the condition, such as a pair, and
    the other fluents may be about parts of that.
    """
    conditions = {v: as_condition(c) for v, c in (values if when is None else {TRUE: when}).items()}
    if not conditions or (when is not None and values):
        raise RuleError(f"{name}: give either one condition, or one for each value.")
    step = HoldsFor(name, conditions)
    key = _widest(name, list(step.holdings.values()))
    presumed = {value: conditions[value] for value in step.presumed(name, key)}
    if not presumed:
        return _swept(name, key, conditions)
    others = {value: c for value, c in conditions.items() if value not in presumed}
    return Presumed(
        name, key, _swept(Role.OTHERWISE.of(name), key, others) if others else None, presumed
    )


def _widest(name: str, holdings: Sequence[Holding]) -> Key:
    if not holdings:
        raise RuleError(f"{name}: its condition has no fluent. Give it at least one.")
    widest = max(holdings, key=lambda holding: (len(holding.of), holding.of == holding.node.key))
    for holding in holdings:
        if len(holding.of) != len(holding.node.key):
            raise RuleError(f"{name}: {holding.node.name} is per {', '.join(holding.node.key)}.")
        if not set(holding.of) <= set(widest.of):
            raise RuleError(
                f"{name}: {widest.node.name} is per {', '.join(widest.of)} but "
                f"{holding.node.name} is per {', '.join(holding.of)}. Bring them to one entity, "
                "with `of` or `groups.some`, or make pairs of them with `join`."
            )
    return widest.of


def _swept(name: str, key: Key, conditions: Mapping[str, Condition]) -> Fluent:
    """Return the fluent of conditions that need some fluent of the whole entity to hold."""
    step = HoldsFor(name, conditions)
    inputs: dict[str, Fluent] = {}
    members: dict[str, Fluent] = {}
    for column, holding in step.holdings.items():
        assert isinstance(holding.node, Fluent)
        if holding.of == key:
            inputs[column] = holding.node
        elif len(holding.of) == len(key):
            inputs[column] = holding.node.of(*holding.of).keyed(Role.MEMBER.of(name, column), key)
        else:
            members[column] = holding.node.of(*holding.of)
    if members:
        whole = Fluent(
            Role.CANDIDATES.of(name), key, None, entities.Overlay(), list(inputs.values())
        )
        inputs |= {c: join(Role.MEMBER.of(name, c), whole, member) for c, member in members.items()}
    step.inputs = [inputs[column] for column in step.holdings]
    return Fluent(name, key, conditions, step, step.inputs)


class HoldsFor(Kernel):
    stateless = timeless = True

    def __init__(self, name: str, conditions: Mapping[str, Condition]) -> None:
        self.conditions = conditions
        self.holdings: dict[str, Holding] = {}
        for column in (column for c in conditions.values() for column in c.find(Col)):
            if not isinstance(column, Holding):
                raise RuleError(
                    f"{name}: {column} is a column of an event, which lasts no time. Make a fluent "
                    "of it with inertia or, if it names the entity, test it with fluent.where(...)."
                )
            if self.holdings.setdefault(column.name, column).node is not column.node:
                raise RuleError(f"{name}: two different fluents are named {column.node.name}.")
        self.inputs = [holding.node for holding in self.holdings.values()]
        self._some_value = any_of(conditions.values())

    def presumed(self, name: str, key: Key) -> list[str]:
        """Return the values that hold of an entity of which nothing is known."""
        members = [column for column, h in self.holdings.items() if len(h.of) < len(key)]
        if len(members) > _MOST_MEMBERS:
            raise RuleError(f"{name}: it has over {_MOST_MEMBERS} fluents of members. Split it.")
        cases = np.arange(2 ** len(members))
        counts = [
            cases >> members.index(column) & 1 if column in members else 0 * cases
            for column in self.holdings
        ]
        found = [value for value, holds in self._decide(counts).items() if holds.any()]
        if found and members:
            raise RuleError(
                f"{name}: {self.conditions[found[0]]} can be true of any {', '.join(key)} at all. "
                "Join it, with &, to a fluent of them that must hold, or make one with `join`."
            )
        return found

    def _decide(self, counts: Sequence[Ints]) -> dict[str, Any]:
        rows = Rows({"time": counts[0], **dict(zip(self.holdings, counts, strict=False))})
        return {value: condition.test(rows) for value, condition in self.conditions.items()}

    def advance(
        self, state: State, inputs: Sequence[Spans], stretch: Stretch
    ) -> tuple[State, Rows]:
        given = dict(zip(self.holdings, inputs, strict=True))
        needed = _needed(self._some_value, given)
        if needed and not _size(needed):
            return state, needed[0]
        if needed and _RARE * _size(needed) < _size(inputs):
            entity = Text.concat([spans.entity for spans in needed])
            names = entity.names[entity.used()]
            inputs = [spans.about(names) for spans in inputs]
        return state, sweep(inputs, self._decide)


def _needed(condition: Condition, given: Mapping[str, Spans]) -> list[Spans] | None:
    """Return some short lists, of which one must hold for the condition to be true."""
    if isinstance(condition, Holds):
        return [given[condition.holding.name]] if condition.holds else None
    if not isinstance(condition, Junction):
        return None
    parts = [part for each in condition.conditions if (part := _needed(each, given))]
    if condition.every:
        return min(parts, key=_size, default=None)
    return [*chain(*parts)] if len(parts) == len(condition.conditions) else None


def _size(lists: Sequence[Spans]) -> int:
    return sum(map(len, lists))


class Presumed(Fluent):
    """A fluent with values that hold of an entity before anything is known of it.

    These are the values of `presumed`, each while its condition is true; `explicit` has the rest.
    No list of intervals can hold them for entities yet to come, so a condition asks instead when
    the fluent does not hold. As a node it has the intervals as they are reported.
    """

    presumes = True

    def __init__(
        self, name: str, key: Key, explicit: Fluent | None, presumed: Mapping[str, Condition]
    ) -> None:
        others = () if explicit is None else explicit.values
        values = None if others is None else (*others, *presumed)
        super().__init__(name, key, values, entities.Overlay(), ())
        self.explicit, self.presumed = explicit, presumed
        self.others = [] if explicit is None else [explicit]
        del self.inputs

    @cached_property
    def inputs(self) -> tuple[Node, ...]:  # type: ignore[override]
        # In a cycle, the rules that these are found from are given later.
        return self._overlaid(self.label, 0, waits=True)[0]

    def fresh_name(self, name: Part) -> Part:
        return self._outside(self.presumed).fresh_name(name)

    def _select(self, name: str, values: tuple[str, ...]) -> Fluent:
        presumed = {value: c for value, c in self.presumed.items() if value in values}
        given = None if self.explicit is None else self.explicit.values
        others = tuple(value for value in values if given is None or value in given)
        explicit = self.explicit[others] if self.explicit is not None and others else None
        if presumed or explicit is None:
            return Presumed(name, self.key, explicit, presumed)
        return Fluent(name, self.key, values, Same(), [explicit])

    def holds(self, of: Key | None = None) -> Condition:
        return Holds(Holding(self._outside(self.presumed), of), False)

    def _outside(self, values: Iterable[str]) -> Fluent:
        """Return when none of these presumed values holds, nor any explicit one."""
        chosen = list(values)
        name = self.part(Role.OUTSIDE, "" if len(chosen) == len(self.presumed) else f" {chosen}")
        holds = any_of([*self.others, *(self.presumed[value] for value in chosen)])
        return self.derive(name, lambda: Outside(self, _swept(name, self.key, {TRUE: ~holds})))

    def _overlaid(self, name: str, lead: int, waits: bool) -> tuple[tuple[Node, ...], Fluent]:
        """Return the intervals to overlay, and when each entity is born."""
        changes = [*self.others, *(self._outside([value]) for value in self.presumed)]
        known = entities.Heard(Role.KNOWN.of(name), self.key, changes, lead, waits)
        conditions = {value: known & condition for value, condition in self.presumed.items()}
        return (_swept(Role.PRESUMED.of(name), self.key, conditions), *self.others), known

    def marked(self, name: str, waits: bool = False) -> Fluent:
        """Return the intervals from just before each birth, with the `first` ones marked."""
        inputs, known = self._overlaid(name, entities.LEAD, waits)
        whole = Fluent(name, self.key, self.values, entities.Overlay(), inputs)
        step = entities.MarkFirst()
        return Fluent(Role.MARKED.of(name), self.key, self.values, step, [whole, known])

    def read_by(self, reader: Reader) -> Fluent:
        name = self.part(READERS[reader])
        if reader != "start":
            return self.derive(name, lambda: self.marked(name, waits=reader == "events"))
        step, marked = entities.NotFirst(), self.read_by("end")
        return self.derive(name, lambda: Fluent(name, self.key, self.values, step, [marked]))


class Outside(Fluent):
    """Holds while `subject` does not."""

    def __init__(self, subject: Presumed, swept: Fluent) -> None:
        super().__init__(swept.label, swept.key, swept.values, swept.step, swept.inputs)
        self.subject = subject


def from_origin(outputs: Sequence[Node], origin: Origin, endless: bool = False) -> list[Node]:
    """Return the outputs as they are reported, and set their graph to this origin.

    Initial values and complements then cover every entity that any of the rules hears of, from
    `origin` (in seconds), or else from that entity's first event. Every rule sees them so, unless
    the input is `endless`: a rule that would have to wait for its end counts from first events.
    """
    expect_named(outputs)
    return with_origin(outputs, origin, endless)


def with_origin(outputs: Sequence[Node], origin: Origin, endless: bool = False) -> list[Node]:
    """`from_origin`, for outputs that need no name."""
    start = None if origin is None or origin == "first" else micros(origin)
    reported = [_reported(node, start) for node in outputs]
    entities.hear_all(reported, None if endless else start)
    for node in walk(reported):
        if isinstance(node.step, Edges):
            node.step.origin = start
    return reported


def _reported(node: Node, origin: int | None) -> Node:
    if not (isinstance(node, Fluent) and node.presumes):
        return node
    marked = node.marked(node.part(Role.ALL)) if isinstance(node, Presumed) else node.read_by("end")
    return Fluent(node.label, node.key, node.values, entities.FromOrigin(origin), [marked])
