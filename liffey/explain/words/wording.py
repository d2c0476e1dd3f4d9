"""Rules, conditions and values in words."""

import math
import re
from collections.abc import Sequence
from typing import Any

from liffey.explain.words import naming
from liffey.explain.words.conditions import is_true, taken, used, value_of
from operators.columns.rows import Rows
from operators.graph.nodes import Key, Node
from operators.graph.roles import Role
from operators.rules.algebra import HoldsFor, Outside, Presumed
from operators.rules.durations import JustAfter
from operators.rules.expressions import (
    Apply,
    Arithmetic,
    Col,
    Compare,
    Condition,
    Holding,
    Holds,
    Junction,
    Literal,
    LookUp,
    Missing,
    Operand,
    PerEvent,
    Term,
    When,
)
from operators.rules.fluent_node import TRUE, Among, Same, Select
from operators.trailing import Aggregate, Mean, Streak, Total

_SIGNS = {"<": "below ", "<=": "at most ", ">": "above ", ">=": "at least ", "==": "", "!=": "not "}
_SPACE = "\ufdd0"
"""A code point that Unicode keeps out of all text."""
_PAST = {"holds": "held", "does not hold": "did not hold", "is": "was", "has": "had"}


def kind(key: Key, many: bool = False) -> str:
    """Return what an entity with this key is called."""
    word = key[0] if len(key) == 1 else "pair" if len(key) == 2 else "group"
    return word + ("es" if word.endswith(("s", "x", "ch", "sh")) else "s") * many


def counted(count: int, thing: str) -> str:
    return f"{count:,} {kind((thing,), count != 1)}"


def listed(parts: Sequence[str], word: str = "and") -> str:
    return f" {word} ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def written(value: Any, digits: int = 3) -> str:
    if isinstance(value, str):
        return _kept(value) or "missing"
    if math.isnan(value):
        return "missing"
    # What came from a file is given whole, and what was worked out is rounded.
    if len((whole := f"{value:.13g}").replace(".", "").strip("-0")) <= 9:
        return whole
    return f"{value:.0f}" if abs(value) >= 10**digits else f"{value:.{digits}g}"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:] if text.startswith("the ") else text


def holding(node: Node, holds: bool = True) -> str:
    """Say, as a rule would, that a fluent holds or does not."""
    step, name = node.step, naming.name_of(node)
    if isinstance(step, Same) or (isinstance(step, Select) and tuple(step.values) == (TRUE,)):
        return holding(node.inputs[0], holds)
    if isinstance(step, Select):
        return _has(naming.name_of(node.inputs[0]), listed(step.values, "or"), holds)
    if naming.members_of(node) is not None:
        some = "some" if holds else "no"
        return f"{membership(node)} for {some} {kind(naming.member_key(node))}"
    if isinstance(node, Outside):
        return holding(node.subject, not holds)
    if isinstance(node, Presumed) and node.role is Role.VALUES:
        return _has(node.whole, listed(node.values or (), "or"), holds)
    if isinstance(step, Among) and node.role is not None and holds:
        return f"{holding(node.inputs[0])} where {rule(step.condition)}"
    if isinstance(step, JustAfter):
        return f"{holding(node.inputs[0], holds)} just after"
    if initial := naming.initial_of(node):
        return f"{_kept(initial)} {'has left' if holds else 'still has'} its initial value"
    if events := naming.happening_of(node):
        return f'there is {"an" if holds else "no"} event in "{_kept(events)}" at that instant'
    if naming.is_unnamed(node) and isinstance(step, HoldsFor) and list(step.conditions) == [TRUE]:
        return f"({rule(step.conditions[TRUE] if holds else ~step.conditions[TRUE])})"
    if getattr(node, "values", None) == (TRUE,):
        return _has(name, TRUE, holds)
    return f"{_kept(name)} has {'a' if holds else 'no'} value"


def _has(name: str, value: str, holds: bool) -> str:
    name, value = _kept(name), _kept(value)
    if value == TRUE:
        return f"{name} {'holds' if holds else 'does not hold'}"
    return f"{name} is {'' if holds else 'not '}{value}"


def _kept(name: str) -> str:
    """Hide the spaces in a user's words, so that `past` leaves them as they are."""
    return name.replace(" ", _SPACE)


def printable(line: str) -> str:
    """Return a finished line. Names and rows from users' files must not steer the terminal."""
    return "".join(c if c.isprintable() or c == "\t" else "?" for c in line.replace(_SPACE, " "))


def membership(group: Node) -> str:
    """Say what a member must do to be counted, besides belonging to the group."""
    members = group.inputs[0].inputs[0]
    while naming.is_restriction(members):
        members = members.inputs[-1]
    return holding(members)


def past(text: str) -> str:
    """Turn the words of a rule into those of a report."""
    return re.sub(r"(?<= )(holds|does not hold|is|has)(?=[ )]|$)", lambda m: _PAST[m[0]], text)


def title(node: Node) -> str:
    """Return what to call a fluent as the subject of a sentence."""
    return f'"{holding(node)}"' if naming.is_unnamed(node) else naming.name_of(node)


def rule(term: Term, row: Rows | None = None) -> str:
    """Return a condition or a value as a rule has it. Given a row, with only the choices made."""
    if isinstance(term, Holds):
        node, of = term.holding.node, term.holding.of
        return holding(node, term.holds) + (f" for the {listed(of)}" if of != node.key else "")
    if isinstance(term, Holding):
        return _count(term.node)
    if isinstance(term, Junction) and term.conditions:
        if len(term.conditions) == 1:
            return rule(term.conditions[0])
        parts = [f"({rule(c)})" if _is_compound(c) else rule(c) for c in term.conditions]
        return listed(parts, "and" if term.every else "or")
    if isinstance(term, Compare) and _is_test(term):
        return f"{term.left} is {'true' if term.sign == '==' else 'false'}"
    if isinstance(term, Compare):
        return f"{rule(term.left)} is {_SIGNS[term.sign]}{rule(term.right)}"
    if isinstance(term, When):
        if row is not None:
            return rule(taken(term, row)[0], row)
        if isinstance(term.condition, Missing) and term.condition.value is term.sides[1]:
            return f"{rule(term.sides[1])} (or else {rule(term.sides[0])})"
        return f"({rule(term.sides[0])} if {rule(term.condition)}, else {rule(term.sides[1])})"
    if isinstance(term, Arithmetic):
        sides = [p if row is None else taken(p, row)[0] for p in (term.left, term.right)]
        parts = [f"({rule(p, row)})" if isinstance(p, Arithmetic) else rule(p, row) for p in sides]
        return f" {term.sign} ".join(parts)
    if isinstance(term, Apply):
        return f"{str(term).partition('(')[0]}({', '.join(rule(p, row) for p in term.parts)})"
    return written(term.value) if isinstance(term, Literal) else str(term)


def _is_test(condition: Compare) -> bool:
    return isinstance(condition.left, PerEvent) and condition.left.kind is bool


def aggregate(term: Aggregate) -> str:
    what = rule(term.written) if isinstance(term.written, Term) else written(term.written)
    if isinstance(term.written, Condition) and isinstance(term, Total | Mean | Streak):
        what = f"the {'share' if isinstance(term, Mean) else 'number'} of events where {what}"
    elif isinstance(term, Total | Streak):
        what = "the number of events" if what == "1" else f"the total of {what}"
    else:
        what = f"the {type(term).__name__.lower()} {what}"
    return f"{what} in a run where {rule(term.condition)}" if isinstance(term, Streak) else what


def _is_compound(condition: Condition) -> bool:
    return isinstance(condition, Junction) and len(condition.conditions) > 1


def _count(node: Node) -> str:
    if naming.members_of(node) is None:
        return f"[{holding(node)}]"
    return f"the number of {kind(naming.member_key(node), True)} for which {membership(node)}"


def fact(condition: Condition, row: Rows) -> str:
    """Say how a simple condition on an event's own columns came out, with the values."""
    if isinstance(condition, Missing):
        return amount(condition.value, row)
    if isinstance(condition, Compare) and _is_test(condition):
        true = value_of(condition.left, row) == 1
        return f"{condition.left} was {str(true).lower()}{_inner([condition.left], row)}"
    if not isinstance(condition, Compare):
        outcomes = [each for each in (condition, ~condition) if is_true(each, row)]
        read = [f"{part} {written(value_of(part, row))}" for part in condition.find(Col)]
        return f"{past(str(outcomes[0])) if outcomes else 'it was not known'} ({', '.join(read)})"
    values = [value_of(side, row) for side in (condition.left, condition.right)]
    left, right = map(written, values)
    if "missing" not in (left, right) and _rounding_misleads(values, left, right):
        left, right = (written(value, 12) for value in values)
    text, true = f"{rule(condition.left, row)} was {left}", is_true(condition, row)
    if isinstance(condition.right, Literal):
        bound = right
    else:
        bound = f"{rule(condition.right, row)}, which was {right}"
    if "missing" in (left, right):
        text = text if left == "missing" else f"{rule(condition.right)} was missing"
    elif not (true and condition.sign == "==" and bound == right):
        sign = condition.sign if true else (~condition).sign  # type: ignore[attr-defined]
        text += f", {_SIGNS[sign] or 'the same as '}{bound}"
    return past(text) + _inner([condition.left, condition.right], row)


def _rounding_misleads(values: Sequence[Any], left: str, right: str) -> bool:
    if isinstance(values[0], str):
        return False
    low, high = float(left), float(right)
    return bool((low < high, low > high) != (values[0] < values[1], values[0] > values[1]))


def amount(expression: Operand, row: Rows) -> str:
    value = written(value_of(expression, row))
    return f"{rule(expression, row)} was {value}{_inner([expression], row)}"


def formula(expression: Operand, row: Rows) -> str:
    return f"{rule(expression, row)}{_inner([expression], row)}"


def _inner(expressions: Sequence[Operand], row: Rows) -> str:
    """Return the values that went into expressions, unless they are the whole of one."""
    sides = [taken(expression, row)[0] for expression in expressions]
    terms = [
        term
        for side in sides
        if not isinstance(side, LookUp)
        for term in used(side, row, choices=False)
    ]
    keys = [term.key for term in terms if isinstance(term, LookUp)]
    inner = {
        f"{term} {written(value_of(term, row))}": None
        for term in terms
        if isinstance(term, Col | LookUp) and not isinstance(term, Holding)
        if not any(term is other for other in (*sides, *keys))
    }
    return f" ({', '.join(inner)})" if inner else ""
