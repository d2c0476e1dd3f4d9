"""Conditions: comparisons, and their conjunctions and disjunctions."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import singledispatch
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from operators.columns.rows import Rows, Text
from operators.graph.nodes import Node, RuleError
from operators.kernels.comparing import compare_numbers, compare_texts
from operators.rules.expressions.terms import Kinds, Operand, Term, one_kind

Mask = NDArray[np.bool_]
_OPPOSITE = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}


class Testable(Protocol):
    """A condition, or a fluent, which stands for the condition that it holds."""

    def as_condition(self) -> "Condition": ...


class Condition(Term, ABC):
    """True or not for each event, or for each moment."""

    @abstractmethod
    def test(self, rows: Rows) -> Mask: ...

    @abstractmethod
    def __invert__(self) -> "Condition": ...

    def as_condition(self) -> "Condition":
        return self

    def __and__(self, other: "Test") -> "Condition":
        return all_of([self, other])

    def __or__(self, other: "Test") -> "Condition":
        return any_of([self, other])


class Compare(Condition):
    def __init__(self, left: Operand, sign: str, right: Operand) -> None:
        self.left, self.sign, self.right = left, sign, right
        self.parts = (self.left, self.right)

    def test(self, rows: Rows) -> Mask:
        left, right = self.left.column(rows), self.right.evaluate(rows)
        if isinstance(left, Text):
            return compare_texts(left, self.sign, right)
        return compare_numbers(left, self.sign, right)

    def __invert__(self) -> Condition:
        return Compare(self.left, _OPPOSITE[self.sign], self.right)

    def check(self, rule: str, kinds: Kinds) -> type:
        one_kind(rule, kinds, self, self.parts)
        return float

    def __str__(self) -> str:
        return f"{self.left} {self.sign} {self.right}"


class Missing(Condition):
    def __init__(self, value: Operand, missing: bool) -> None:
        self.value, self.missing, self.parts = value, missing, (value,)

    def test(self, rows: Rows) -> Mask:
        column = self.value.column(rows)
        found = column.is_missing() if isinstance(column, Text) else np.isnan(column)
        return found if self.missing else ~found

    def __invert__(self) -> Condition:
        return Missing(self.value, not self.missing)

    def __str__(self) -> str:
        return f"{self.value} is {'missing' if self.missing else 'given'}"


class Junction(Condition):
    """All of some conditions, or any of them."""

    def __init__(self, every: bool, conditions: Iterable["Test"]) -> None:
        if isinstance(conditions, Node | Term):
            raise RuleError(f"{conditions} stands where a list is wanted. Put it in [ ].")
        self.every = every
        self.conditions: list[Condition] = []
        for condition in map(as_condition, conditions):
            flat = isinstance(condition, Junction) and condition.every == every
            self.conditions += getattr(condition, "conditions", []) if flat else [condition]
        self.parts = self.conditions
        self._written = list(self.conditions)

    def unordered(self) -> Condition:
        """Return it with one fingerprint for any order. Its text, which names steps, stays."""
        self.conditions.sort(key=str)
        return self

    def test(self, rows: Rows) -> Mask:
        if not self.conditions:
            return np.full(len(rows), self.every)
        result = self.conditions[0].test(rows)
        for condition in self.conditions[1:]:
            result = result & condition.test(rows) if self.every else result | condition.test(rows)
        return result

    def __invert__(self) -> Condition:
        return Junction(not self.every, [~condition for condition in self.conditions])

    def __str__(self) -> str:
        texts = [f"({c})" if isinstance(c, Junction) else str(c) for c in self._written]
        empty = "always" if self.every else "never"
        return (" and " if self.every else " or ").join(texts) or empty


Test = Testable | Callable[..., object]
"""A condition on an event: also a plain function, whose parameters name the columns it gets."""


@singledispatch
def as_condition(test: Test) -> Condition:
    if hasattr(test, "as_condition"):
        return test.as_condition()
    raise RuleError(
        f"{test if isinstance(test, Term) else repr(test)} is not a condition. Compare a column, "
        "as in col('speed') > 3, or give a fluent, happens_at(events) or a function. "
        "A fluent's value is tested as fluent['value'], and given as value=..."
    )


def all_of(conditions: Iterable[Test]) -> Condition:
    return Junction(True, conditions)


def any_of(conditions: Iterable[Test]) -> Condition:
    return Junction(False, conditions)
