"""Fluents by inertia. The paper's five predicates can all be imported from here."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from operators.columns.ordering import least
from operators.columns.rows import OPEN, Rows, Spans, Text, micros
from operators.graph.nodes import (
    Duration,
    Holder,
    Key,
    RuleError,
    State,
    Stretch,
    as_key,
    in_seconds,
    length,
    same_key,
    unknown,
)
from operators.graph.roles import Role
from operators.kernels import inertia as law
from operators.kernels.spans import join_touching
from operators.rules import entities
from operators.rules.algebra import Presumed, holds_for
from operators.rules.effects import Deadline, Rule, initiated_at, terminated_at
from operators.rules.events import Events
from operators.rules.expressions import Literal, Mask, as_expr
from operators.rules.fluent_node import TRUE, Fluent, holds_at
from operators.rules.joins import for_each
from operators.rules.stepwise import Timed
from operators.rules.unnamed import nameable

__all__ = ["holds_at", "holds_for", "inertia", "initiated_at", "terminated_at"]

_NO_SPANS = Spans.empty()


@nameable
def inertia(
    name: str,
    *rules: Rule | Deadline,
    per: str | Sequence[str] | None = None,
    deadline: Duration | None = None,
    initially: str | None = None,
) -> Fluent:
    """A fluent that keeps its value until a rule changes it.

    It is about the entity of the rules' events, or that in their columns `per`. An event with
    only some of those columns acts on each entity so far that agrees with it. A `deadline` ends a
    value so many seconds after its latest initiation. Every entity has the value `initially`
    until a rule changes it.
    """
    for rule in rules:
        if isinstance(rule, list | tuple):
            raise RuleError(f"{name}: give its rules one by one, or put * before their list.")
        if not isinstance(rule, Rule | Deadline):
            raise RuleError(f"{name}: {rule!r} is not an initiated_at, terminated_at or expires.")
    effects = [rule for rule in rules if isinstance(rule, Rule)]
    deadlines = [rule for rule in rules if isinstance(rule, Deadline)]
    deadlines += [] if deadline is None else [Deadline(in_seconds(deadline))]
    if initially is None and not any(rule.initiates for rule in effects):
        raise RuleError(f"{name}: nothing initiates it. Give it an initiated_at rule.")
    if initially is not None and not (isinstance(initially, str) and initially):
        raise RuleError(f"{name}: a value is text, such as 'true', not {initially!r}.")
    key = same_key(name, [rule.events for rule in effects]) if per is None else as_key(per)
    values = values_of(name, effects, deadlines, initially)
    effects = brought_to(name, key, effects)
    if initially is None:
        return _fluent(name, key, values, effects, deadlines)
    explicit = _fluent(Role.AS_SET.of(name), key, values, effects, deadlines)
    changed = _fluent(Role.CHANGED.of(name), key, [TRUE], _changes(effects, initially), [])
    return Presumed(name, key, explicit, {initially: ~changed})


def _fluent(
    name: str, key: Key, values: list[str] | None, rules: list[Rule], deadlines: list[Deadline]
) -> Fluent:
    step: Inertia | Timed
    simple = all(each == Deadline(each.seconds) for each in deadlines)
    if simple and any(rule.initiates for rule in rules):
        step = Inertia(rules, deadlines[0].seconds if deadlines else None)
    else:
        step = Timed(rules, deadlines)
    return Fluent(name, key, values, step, step.inputs)


def _spread(name: str, key: Key, rules: Sequence[Rule]) -> list[Rule]:
    """Make each event that names only a part of the entity one for each entity with that part."""
    whole = [rule.events for rule in rules if set(key) <= rule.events.kinds.keys()]
    if len(whole) == len(rules) > 0:
        return list(rules)
    if not rules:
        raise RuleError(f"{name}: no event changes it. Give it an initiated_at rule.")
    partial = dict.fromkeys(rule.events for rule in rules if rule.events not in whole)
    for events in partial:
        if not whole or not set(key) & events.kinds.keys():
            lacking = next(column for column in key if column not in events.kinds)
            raise RuleError(f"{name}: {events.name} has {unknown('column', lacking, events.kinds)}")
    known = entities.known(Role.ENTITIES.of(name), key, [e.by(key) for e in whole], entities.LEAD)
    spread = {events: for_each(events.same, events, known) for events in partial}
    return [replace(rule, events=spread.get(rule.events, rule.events)) for rule in rules]


def brought_to(name: str, key: Key, rules: Sequence[Rule]) -> list[Rule]:
    """Bring each rule's events to the entity, with the fluents that the rule looks at."""
    rules = _spread(name, key, rules)
    seen: dict[Events, Events] = {}
    for events in dict.fromkeys(rule.events for rule in rules):
        own = [rule for rule in rules if rule.events is events]
        values = [rule.value for rule in own if rule.value is not None]
        for value in values:
            if value.check(name, events.kinds) is not str:
                raise RuleError(f"{name}: a value is text, but {value} is a number.")
        seen[events] = events.seeing(name, [*(rule.condition for rule in own), *values]).by(key)
    return [replace(rule, events=seen[rule.events]) for rule in rules]


def _changes(rules: Sequence[Rule], initial: str) -> list[Rule]:
    """Return rules that fire when the given ones first decide the value."""
    changes = []
    for rule in rules:
        condition = rule.condition
        if rule.value is not None:
            condition &= ~rule.value.is_missing() if rule.initiates else rule.value == initial
        changes.append(Rule(True, rule.events, condition, as_expr(TRUE)))
    return changes


def values_of(
    name: str, rules: Sequence[Rule], deadlines: Sequence[Deadline], initially: str | None
) -> list[str] | None:
    """Return the values that the fluent can have, unless the data gives them."""
    limited = [each.value for each in deadlines]
    for each in deadlines:
        if not all(v is None or (isinstance(v, str) and v) for v in (each.value, each.then)):
            raise RuleError(f"{name}: the values in a deadline are text, such as 'true'.")
        length(name, each.seconds, "a deadline")
        if limited.count(each.value) > 1:
            raise RuleError(f"{name}: {each.value or 'it'} has two deadlines. Keep one.")
        if each.then and each.then == each.value:
            raise RuleError(f"{name}: {each.value} cannot give way to itself.")
    initiated = [r.value.choices() for r in rules if r.initiates and r.value is not None]
    if None in initiated:
        return None
    known = [value for choices in initiated for value in choices or () if value]
    known += filter(None, [initially, *(each.then for each in deadlines)])
    named = [rule.value.value for rule in rules if isinstance(rule.value, Literal)]
    for value in [*named, *limited]:
        if isinstance(value, str) and value not in known:
            raise RuleError(f"{name}: {unknown('value', value, set(known))}")
    return known


class Inertia(Holder):
    def __init__(self, rules: Sequence[Rule], deadline: float | None) -> None:
        self.rules, self.deadline = rules, None if deadline is None else micros(deadline)
        self.deadlines = [] if deadline is None else [Deadline(deadline)]
        self.inputs = list(dict.fromkeys(rule.events for rule in rules))
        terms = [term for r in rules for term in (r.condition, r.value) if term is not None]
        self.reads = frozenset().union(*(term.reads for term in terms))
        self._begins = begins = [rule for rule in rules if rule.initiates]
        self._ends = [rule for rule in rules if not rule.initiates]
        levels = [str(r.value.value) for r in begins if isinstance(r.value, Literal)]
        alike = 1 < len(levels) == len(begins) < 256 and len({r.events for r in begins}) == 1
        self._levels = Text.of(levels) if alike else None

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        pieces = self.pieces(state.get("holding"), inputs, merged=True)
        if not len(pieces):
            return {}, _NO_SPANS
        # What still holds is carried on as the initiation that gave it.
        open_ = pieces.filter(pieces.end > stretch.stop)
        holding = Rows(open_.assign(time=np.full(len(open_), stretch.stop)).columns)
        spans = join_touching(pieces.keep(("entity", "value", "start", "time")))
        return {"holding": holding.keep(("entity", "time", "value", "expiry"))}, spans

    def pieces(self, held: Rows | None, inputs: Sequence[Rows], merged: bool = False) -> Spans:
        """With `merged`, a run of initiations of one value may give one piece."""
        begun = self._begun(inputs)
        if not (begun or held):
            return _NO_SPANS
        rows = Rows.concat(begun).sort() if len(begun) > 1 else (begun or [_NO_SPANS])[0]
        ended = self._fired(self._ends, inputs)
        if merged or self.deadline is None:
            rows = law.without_repeats(rows, ended, self.deadline)
        else:
            rows = rows.assign(expiry=rows.time + self.deadline)
        return law.pieces(Rows.concat([held, rows]).regroup() if held else rows, ended)

    def due(self, state: State) -> int:
        if self.deadline is None or "holding" not in state:
            return OPEN
        return least(state["holding"]["expiry"])

    def _fired(self, rules: Sequence[Rule], inputs: Sequence[Rows]) -> list[Rows]:
        """Return the events of those rules that fire at all."""
        found = []
        for rule in rules:
            rows = inputs[self.inputs.index(rule.events)]
            if len(rows) and np.count_nonzero(chosen := rule.condition.test(rows)):
                found.append(_effects(rule, rows, chosen))
        return [*filter(None, found)]

    def _begun(self, inputs: Sequence[Rows]) -> list[Rows]:
        """Return the initiations, as sorted parts. Rules that sort events into values make one."""
        if self._levels is not None:
            rows = inputs[self.inputs.index(self._begins[0].events)]
            count, codes = np.zeros(len(rows), np.uint8), np.zeros(len(rows), np.uint8)
            for rule, code in zip(self._begins, self._levels.codes.tolist(), strict=True):
                fires = rule.condition.test(rows).view(np.uint8)
                count += fires
                codes += fires * code
            if not np.count_nonzero(count > 1):
                value = Text(codes.astype(np.intp), self._levels.names)
                rows = rows.keep(("entity", "time")).assign(value=value).filter(count.view(bool))
                return [rows] if len(rows) else []
        return self._fired(self._begins, inputs)


def _effects(rule: Rule, rows: Rows, chosen: Mask) -> Rows:
    fired = rows.keep(("entity", "time"))
    if rule.value is None:
        return fired.filter(chosen)
    if isinstance(rule.value, Literal):
        fired = fired.filter(chosen)
        return fired.assign(value=rule.value.column(fired))
    value: Text = rule.value.column(rows)
    return fired.assign(value=value).filter(chosen & ~value.is_missing())
