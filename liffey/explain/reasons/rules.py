"""A fluent's own rule, in words."""

import re
from collections.abc import Iterator
from functools import singledispatch

from liffey.explain.reasons.lineage import claims_of
from liffey.explain.run.times import Times
from liffey.explain.words import naming, wording
from liffey.explain.words.conditions import needs, vetoes
from operators.columns.rows import micros
from operators.cycles import Member
from operators.fluents import Inertia
from operators.graph.nodes import Exchange, Node, Step, walk
from operators.graph.roles import Role
from operators.interval_ops import Restrict
from operators.probability import Chances, Smooth
from operators.rules.algebra import HoldsFor
from operators.rules.durations import CloseGaps, Lasting
from operators.rules.effects import Rule
from operators.rules.entities import FromOrigin, Known, MarkFirst, Overlay
from operators.rules.events import Where
from operators.rules.expressions import (
    Compare,
    Condition,
    Holds,
    Junction,
    Literal,
    Missing,
    all_of,
)
from operators.rules.fluent_node import TRUE, Among, Same
from operators.rules.given import Points, Spanning
from operators.rules.joins import Unshared
from operators.rules.stepwise import Timed


@singledispatch
def rule_of(step: Step, node: Node, times: Times) -> Iterator[str]:
    named = [each for each in reversed(walk(node.inputs)) if not naming.is_unnamed(each)]
    direct = [each for each in named if each in node.inputs] or named[:1]
    inputs = wording.listed([f'"{naming.name_of(each)}"' for each in direct[::-1]])
    yield f"It is made from {inputs}, by {type(step).__name__}"


@rule_of.register
def _(step: HoldsFor, node: Node, times: Times) -> Iterator[str]:
    if step.inputs[0].role is Role.LIKELY:
        yield from rule_of(step.inputs[0].step, step.inputs[0], times)
        return
    for value, condition in step.conditions.items():
        # That an entity has been heard of goes without saying.
        parts = [each for each in needs(condition) if not isinstance(_read(each), Known)]
        if (
            len(parts) == 1
            and isinstance(parts[0], Holds)
            and naming.initial_of(parts[0].holding.node)
        ):
            yield f"It {'holds' if value == TRUE else f'is {value}'} until a rule changes it"
            continue
        either = len(parts) == 1 and isinstance(parts[0], Junction) and not parts[0].every
        for number, way in enumerate(parts[0].parts if either else [all_of(parts)]):
            effect = ("also holds" if number else "holds") if value == TRUE else f"is {value}"
            yield f"It {effect} while {wording.rule(way)}"


def _read(condition: Condition) -> Step | None:
    return condition.holding.node.step if isinstance(condition, Holds) else None


@rule_of.register
def _(step: Inertia | Timed, node: Node, times: Times) -> Iterator[str]:
    claims = [f'"{each.name}"' for events in step.inputs for each in claims_of(events)]
    if claims:
        yield f"It follows the likeliest history, given the odds from {wording.listed(claims)}"
    elif step.inputs[0].role in (Role.CHANCES, Role.SMOOTHED):
        yield from _probable(step, times)
    else:
        yield from map(_effect, step.rules)
    for each in step.deadlines:
        effect = f"becomes {each.then}" if each.then else "ends"
        since = "was last confirmed" if each.renewable else "began"
        since += f" as {each.value}" if each.value not in (None, TRUE) else ""
        yield f"It {effect} {times.length(micros(each.seconds))} after it {since}"


def _effect(rule: Rule) -> str:
    value = "" if rule.value is None else wording.rule(rule.value)
    if not isinstance(rule.value, Literal | None):
        value = f"the event's {value}"
    if rule.initiates:
        effect = "It begins" if value == TRUE else f"It becomes {value}"
    else:
        effect = "It ends" if value in ("", TRUE) else f"It stops being {value}"
    always = isinstance(rule.condition, Junction) and not rule.condition.conditions
    conditions = [*_filters(rule.events), *([] if always else [rule.condition])]
    where = f" where {wording.rule(all_of(conditions))}" if conditions else ""
    return f'{effect} at an event in "{rule.events.name}"{where}'


def _filters(events: Node) -> list[Condition]:
    """Return what the last unnamed filters ask of these events, which their name does not say."""
    if not (events.role is Role.SAME_EVENTS and isinstance(events.step, Where)):
        return []
    condition = events.step.condition
    unsaid = {str(veto) for veto in vetoes([condition])}
    asked = [c for c in needs(condition) if not (isinstance(c, Missing) or str(c) in unsaid)]
    return [*_filters(events.inputs[0]), *asked]


def _probable(step: Inertia | Timed, times: Times) -> Iterator[str]:
    events = step.inputs[0]
    chances = (events if events.role is Role.CHANCES else events.inputs[0]).step
    assert isinstance(chances, Chances)
    threshold = next(c for c in step.rules[0].condition.find(Compare) if c.sign == ">=")
    yield f"It holds while its probability is at least {threshold.right}"
    if isinstance(events.step, Smooth):
        yield f"It also holds over any {times.length(events.step.ahead)} or less with such a mean"
    yield from (f"{_effect(rule)}, with that event's probability" for rule in chances.rules)


@rule_of.register
def _(step: Same | MarkFirst | FromOrigin | Overlay, node: Node, times: Times) -> Iterator[str]:
    for each in node.inputs if isinstance(step, Overlay) else node.inputs[:1]:
        yield from rule_of(each.step, each, times)


@rule_of.register
def _(step: Among, node: Node, times: Times) -> Iterator[str]:
    yield f"It follows {wording.title(node.inputs[0])}, where {wording.rule(step.condition)}"


@rule_of.register
def _(step: Exchange, node: Node, times: Times) -> Iterator[str]:
    moved = node.inputs[0]
    if moved.inputs[0].role is Role.POSITIONS:
        yield from rule_of(moved.inputs[0].step, node, times)
    elif isinstance(moved.step, Unshared):
        sides = (side.inputs[0].inputs[0] for side in moved.inputs[0].inputs)
        both = [f"{wording.holding(side)} of ({', '.join(side.key)})" for side in sides]
        yield f"It holds while {wording.listed(both)}"
    else:
        yield f"It follows {wording.title(moved.inputs[0])}, per {wording.listed(node.key)}"


@rule_of.register
def _(step: Member, node: Node, times: Times) -> Iterator[str]:
    return rule_of(step.definition.step, step.definition, times)


@rule_of.register
def _(step: Spanning | Points, node: Node, times: Times) -> Iterator[str]:
    how = (
        f"for the {times.length(step.ahead)} up to it"
        if step.ahead
        else "from its start to its end"
    )
    yield f'It is given by each row of "{node.inputs[0].name}", {how}'


@rule_of.register
def _(step: Restrict, node: Node, times: Times) -> Iterator[str]:
    fluent, mask = node.inputs
    yield f"It has the value of {wording.title(fluent)} while {wording.holding(mask)}"


@rule_of.register
def _(step: Lasting, node: Node, times: Times) -> Iterator[str]:
    when = "only where it lasts" if step.backdate else "only once it has lasted"
    yield from _adjusted(node, times)
    yield f"It counts {when} at least {times.length(step.least)}"


@rule_of.register
def _(step: CloseGaps, node: Node, times: Times) -> Iterator[str]:
    yield from _adjusted(node, times)
    yield f"Gaps of up to {times.length(step.most)} are closed"


def _adjusted(node: Node, times: Times) -> Iterator[str]:
    whole = node.inputs[0]
    sentences = rule_of(whole.step, whole, times)
    if isinstance(whole.step, Lasting | CloseGaps) or whole.role is Role.UNNAMED:
        yield from sentences
        return
    yield f"It follows {wording.title(whole)}"
    if not naming.is_unnamed(whole):
        yield from (re.sub("^It", lambda _: wording.title(whole), each) for each in sentences)
