"""A user's Python function of one event, as a value or a condition."""

import inspect
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from operators.columns.rows import Rows, Text
from operators.graph.nodes import RuleError
from operators.rules.expressions.conditions import as_condition
from operators.rules.expressions.terms import Kinds
from operators.rules.expressions.values import Col, Expr


class PerEvent(Expr):
    """A Python function, whose parameters name the columns that it gets."""

    def __init__(self, function: Callable[..., Any], kind: type) -> None:
        self.function, self.kind, self.rule = function, kind, "a rule"
        self.parameters = inspect.signature(function).parameters
        self.parts = self.columns = [Col(name) for name in self.parameters]

    def evaluate(self, rows: Rows) -> Any:
        lists = [column.evaluate(rows).tolist() for column in self.columns]
        results = [self._call(values) for values in zip(*lists, strict=True)]
        return Text.of(results) if self.kind is str else np.array(results, np.float64)

    def _call(self, values: Sequence[Any]) -> Any:
        given = {n: v for n, v in zip(self.parameters, values, strict=True) if v == v and v != ""}
        needed = (p for name, p in self.parameters.items() if name not in given)
        try:
            silent = any(parameter.default is parameter.empty for parameter in needed)
            result = None if silent else self.function(**given)
            if result is None and (silent or self.kind is not bool):
                return "" if self.kind is str else np.nan
            return self.kind(result)
        except Exception as error:
            raise RuleError(
                f"{self.rule}: {self} failed on {given}: {type(error).__name__}: {error}"
            ) from error

    def check(self, rule: str, kinds: Kinds) -> type:
        if not self.columns:
            raise RuleError(f"{rule}: {self} reads no column. Name each one as a parameter.")
        super().check(rule, kinds)
        self.rule = rule
        return str if self.kind is str else float

    def __str__(self) -> str:
        return f"{getattr(self.function, '__name__', 'function')}({', '.join(self.parameters)})"


def per_event(function: Callable[..., Any], kind: type = float) -> Expr:
    """Call a function for each event, with the columns that its parameters name. This is slow.

    It gives a number, or text if `kind` is `str`. Where a column is missing and its parameter has
    no default, the result is missing and the function is not called.
    """
    return PerEvent(function, kind)


as_condition.register(Callable, lambda test: PerEvent(test, bool) == 1)  # type: ignore[call-overload]
