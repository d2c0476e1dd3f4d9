"""Which parts of a condition decided it for one row. The conditions themselves do the testing."""

from collections.abc import Iterator, Sequence
from typing import Any

from operators.columns.rows import Rows
from operators.rules.algebra import Outside
from operators.rules.expressions import Condition, Holds, Junction, Missing, Operand, Term, When


def is_true(condition: Condition, row: Rows) -> bool:
    return bool(condition.test(row)[0])


def value_of(expression: Operand, row: Rows) -> Any:
    return expression.column(row).tolist()[0]


def deciding(condition: Condition, row: Rows, before: Rows | None = None) -> list[Condition]:
    """Return the simple conditions that are enough to give this one its outcome.

    Where the outcome was different `before`, only those that have changed.
    """
    if not isinstance(condition, Junction):
        return [condition]
    outcome = is_true(condition, row)
    parts = [part for part in condition.conditions if is_true(part, row) == outcome]
    if before is not None and is_true(condition, before) != outcome:
        parts = [part for part in parts if is_true(part, before) != outcome]
    else:
        before = None
    if condition.every != outcome:
        parts = parts[:1]
    found = {str(simple): simple for part in parts for simple in deciding(part, row, before)}
    return list(found.values())


def taken(expression: Operand, row: Rows) -> tuple[Operand, list[Condition]]:
    """Return the side of a choice that the row took, and the simple conditions that chose it.

    In a chain of cases, the one that applied says more than those that did not.
    """
    tests: list[Condition] = []
    while isinstance(expression, When):
        tests.append(expression.condition)
        expression = expression.sides[not is_true(expression.condition, row)]
    telling = [test for test in tests if is_true(test, row)] or tests
    return expression, [simple for test in telling for simple in deciding(test, row)]


def used(term: Term, row: Rows, choices: bool = True) -> Iterator[Term]:
    """Yield the terms that gave a term its value: not the sides that were not taken."""
    parts: Sequence[Term] = term.parts
    if isinstance(term, When):
        side, chose = taken(term, row)
        parts = [*chose, side] if choices else [side]
    elif isinstance(term, Junction):
        parts = deciding(term, row)
    yield term
    for part in parts:
        yield from used(part, row, choices)


def choices(expression: Operand, row: Rows) -> list[Condition]:
    """Return the simple conditions by which a value was chosen, anywhere within it."""
    made = (term for term in used(expression, row, choices=False) if isinstance(term, When))
    found = {str(c): c for choice in made for c in taken(choice, row)[1]}
    return [condition for condition in found.values() if not isinstance(condition, Missing)]


def needs(condition: Condition) -> list[Condition]:
    """Return the conditions that must all be true for this one to be."""
    every = isinstance(condition, Junction) and (condition.every or len(condition.parts) == 1)
    if not (isinstance(condition, Junction) and every):
        return [condition]
    return [need for part in condition.conditions for need in needs(part)]


def vetoes(conditions: list[Condition]) -> list[Holds]:
    """Return the tests that a fluent must not hold which are part of all these conditions."""
    tests = [
        {str(need): need for need in needs(each) if isinstance(need, Holds) and not need.holds}
        for each in conditions
    ]
    return [
        veto
        for name, veto in tests[0].items()
        if all(name in each for each in tests) and not isinstance(veto.holding.node, Outside)
    ]
