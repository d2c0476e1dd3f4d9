"""Fluents whose rules look at themselves, or at each other.

A dataflow has no loops, so each cycle becomes one sequential kernel. That is possible only while
the cycle stays within one entity.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from operators.columns.rows import SEPARATOR, Rows, Spans, Text
from operators.fluents import Inertia, inertia
from operators.graph.nodes import (
    Duration,
    Exchange,
    Key,
    Map,
    Node,
    RuleError,
    Undefined,
    as_key,
)
from operators.graph.roles import Role
from operators.kernels.stepping import Guard
from operators.rules.algebra import HoldsFor, Presumed
from operators.rules.effects import Deadline, Rule
from operators.rules.events import Events, HoldsAt, Rekey, Where
from operators.rules.expressions import Condition, Holding, Holds, Junction, Term, all_of
from operators.rules.fluent_node import TRUE, Fluent, Same, Select
from operators.rules.stepwise import Guarded, Sequential, Timed

_MOST_FACTS = 62


class Declared(Fluent):
    """`definition` has the same intervals, by plain inertia from rules that look at this one."""

    def __init__(self, name: str, key: Key, values: Iterable[str] | None = None) -> None:
        super().__init__(name, key, values, Undefined(), ())
        self.definition: Fluent | None = None


def declare(name: str, per: str | Sequence[str], initially: str | None = None) -> Fluent:
    """A fluent under inertia that conditions can use before `define` gives its rules."""
    key = as_key(per)
    if initially is None:
        return Declared(name, key)
    changed = Declared(Role.CHANGED.of(name), key, [TRUE])
    return Presumed(name, key, Declared(Role.AS_SET.of(name), key), {initially: ~changed})


def define(fluent: Fluent, *rules: Rule | Deadline, deadline: Duration | None = None) -> None:
    """Give a declared fluent its rules, which are as for `inertia`."""
    declared = _parts(fluent)
    if not all(isinstance(part, Declared) and part.definition is None for part in declared):
        raise RuleError(f"{fluent.name}: only a fluent from `declare` is defined, and only once.")
    initially = next(iter(fluent.presumed)) if isinstance(fluent, Presumed) else None
    made = inertia(fluent.label, *rules, per=fluent.key, deadline=deadline, initially=initially)
    fluent.values = made.values
    for view in declared[0].views():
        if isinstance(view.step, Select):
            fluent.check_values(view.step.values)
    for part, definition in zip(declared, _parts(made), strict=True):
        assert isinstance(part, Declared) and isinstance(definition, Fluent)
        part.definition, part.values = definition, definition.values
        definition.name = str(definition.part(Role.DEFINITION))
        definition.role = definition.role or Role.DEFINITION
    for part in declared:
        assert isinstance(part, Declared) and part.definition is not None
        if nodes := _cycle_through(part):
            _Cycle(fluent.name, fluent.key, nodes).tie()
        else:
            part.step, part.inputs = part.definition.step, part.definition.inputs


def _parts(fluent: Fluent) -> list[Node]:
    if not isinstance(fluent, Presumed):
        return [fluent]
    return [*fluent.others, *(h.node for c in fluent.presumed.values() for h in c.find(Holding))]


def _needs(node: Node) -> Sequence[Node]:
    if isinstance(node, Declared):
        return [] if node.definition is None else [node.definition]
    return _parts(node) if isinstance(node, Presumed) else node.inputs


def _reach(start: Node, neighbours: Callable[[Node], Iterable[Node]]) -> list[Node]:
    found, waiting = dict[Node, None](), [start]
    while waiting:
        new = [node for node in neighbours(waiting.pop()) if node not in found]
        found |= dict.fromkeys(new)
        waiting += new
    return list(found)


def _cycle_through(start: Node) -> list[Node]:
    """Return the nodes that `start` needs and that need it."""
    needed = _reach(start, _needs)
    users: dict[Node, list[Node]] = {}
    for node in needed:
        for upstream in _needs(node):
            users.setdefault(upstream, []).append(node)
    return _reach(start, lambda node: users.get(node, ()))


class _Cycle:
    def __init__(self, name: str, key: Key, nodes: Sequence[Node]) -> None:
        self.name, self.key, self.nodes = name, key, set(nodes)
        self.declared = [node for node in nodes if isinstance(node, Declared)]
        plain = [node for node in nodes if not isinstance(node, Declared)]
        self.members = {n: n.step for n in plain if isinstance(n.step, Inertia | Timed)}
        self.numbers = {node: number for number, node in enumerate(self.members)}
        for node in self.declared:
            assert node.definition is not None
            self.numbers[node] = self.numbers[node.definition]

    def tie(self) -> None:
        for node in (*self.declared, *self.members):
            if node.key != self.key:
                raise self._across(node, node.key)
        steps = self.members.values()
        rules = [self._guarded(n, rule) for n, step in enumerate(steps) for rule in step.rules]
        kernel = Sequential(rules, [step.deadlines for step in steps])
        names = sorted(node.name for node in self.declared)
        name = Role.CYCLE.of(min(node.rule for node in self.declared), ", ".join(names))
        together = Fluent(name, self.key, None, kernel, kernel.inputs)
        for node in self.declared:
            assert node.definition is not None
            number = self.numbers[node] if kernel.several else None
            node.step, node.inputs = Member(number, node.definition), (together,)

    def _guarded(self, number: int, rule: Rule) -> Guarded:
        """Split a rule into what columns can decide beforehand, and a guard on the cycle."""
        events, condition = self._unwrapped(rule.events, rule.condition)
        values = [] if rule.value is None else [rule.value]
        for value in filter(self._inside, values):
            raise self._unfit(f"the value {value}")
        inner = [part for part in condition.conditions if self._inside(part)]
        outer = all_of(part for part in condition.conditions if not self._inside(part))
        facts: list[Condition] = []
        guard = self._guard(all_of(inner), facts) if inner else None
        if len(facts) > _MOST_FACTS:
            raise RuleError(f"{self.name}: a rule in a cycle has over {_MOST_FACTS} conditions.")
        seen = events.seeing(self.name, [outer, *facts, *values]).by(self.key)
        return Guarded(number, replace(rule, events=seen, condition=outer), guard, facts)

    def _unwrapped(self, events: Node, condition: Condition) -> tuple[Events, Junction]:
        """Return the events from before the cycle, and all that is asked of them on the way."""
        conditions = [condition]
        while events in self.nodes:
            if isinstance(events.step, Where):
                conditions.append(events.step.condition)
            elif not isinstance(events.step, HoldsAt | Rekey | Exchange):
                raise self._unfit(events.name)
            events = events.inputs[0]
        assert isinstance(events, Events)
        return events, Junction(True, conditions)

    def _inside(self, term: Term) -> bool:
        return any(holding.node in self.nodes for holding in term.find(Holding))

    def _guard(self, condition: Condition, facts: list[Condition]) -> Guard:
        if not self._inside(condition):
            bit = 1 << len(facts)
            facts.append(condition)
            return lambda bits, values: bool(bits & bit)
        if isinstance(condition, Junction):
            return _joined(condition.every, [self._guard(c, facts) for c in condition.conditions])
        holding = next(h for h in condition.find(Holding) if h.node in self.nodes)
        if holding.of != self.key or holding.node.key != self.key:
            raise self._across(holding.node, holding.of)
        holds = self._holds(holding.node, None, facts)
        if not isinstance(condition, Holds):
            raise self._unfit(str(condition))
        return holds if condition.holds else lambda bits, values: not holds(bits, values)

    def _holds(self, node: Node, among: Collection[str] | None, facts: list[Condition]) -> Guard:
        """Return a guard that a fluent in the cycle has one of some values, or any."""
        step = node.step
        if node in self.numbers:
            number = self.numbers[node]
            if among is None:
                return lambda bits, values: number in values
            return lambda bits, values: values.get(number) in among
        if isinstance(step, Select):
            chosen = [value for value in step.values if among is None or value in among]
            return self._holds(node.inputs[0], chosen, facts)
        if isinstance(step, Same):
            return self._holds(node.inputs[0], among, facts)
        if isinstance(step, HoldsFor):
            conditions = [c for v, c in step.conditions.items() if among is None or v in among]
            return _joined(False, [self._guard(condition, facts) for condition in conditions])
        raise self._across(node, node.key) if isinstance(step, Exchange) else self._unfit(node.name)

    def _across(self, node: Node, of: Key) -> RuleError:
        return RuleError(
            f"{self.name}: a cycle across entities. It is per {', '.join(self.key)} and depends on "
            f"{node.rule}({', '.join(of)}), which depends on it. Fluents in a cycle must all be "
            "about one and the same entity. Give them the same `per`, or take a condition out."
        )

    def _unfit(self, what: str) -> RuleError:
        return RuleError(
            f"{self.name}: {what} cannot be part of a cycle. A cycle may pass through inertia, "
            "holds_for and where, in conditions that are joined with &, | and ~."
        )


def _joined(every: bool, guards: Sequence[Guard]) -> Guard:
    def guard(bits: int, values: Mapping[int, str]) -> bool:
        for each in guards:
            if each(bits, values) != every:
                return not every
        return every

    return guards[0] if len(guards) == 1 else guard


class Member(Map):
    """Takes one fluent's intervals from its cycle's. They are also those of `definition`."""

    def __init__(self, number: int | None, definition: Fluent) -> None:
        self.prefix = "" if number is None else f"{number}{SEPARATOR}"
        self.definition = definition

    def apply(self, rows: Spans) -> Rows:
        names = rows.value.names
        rows = rows.filter(np.char.startswith(names, self.prefix).take(rows.value.codes))
        own = Text.of([name.removeprefix(self.prefix) for name in names.tolist()])
        return rows.assign(value=own.take(rows.value.codes))
