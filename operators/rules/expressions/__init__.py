"""Conditions and values that run on whole columns.

A missing value fails every comparison and its negation too, so it silences only the rules that
read it. Numbers that differ by rounding alone are equal: 45 is not below 0.9 * 50.
"""

# mypy: implicit-reexport
# ruff: noqa: F401
from operators.rules.expressions.conditions import (
    Compare,
    Condition,
    Junction,
    Mask,
    Missing,
    Test,
    Testable,
    all_of,
    any_of,
    as_condition,
)
from operators.rules.expressions.functions import PerEvent, per_event
from operators.rules.expressions.terms import Kinds, Operand, Term
from operators.rules.expressions.values import (
    Apply,
    Arithmetic,
    Col,
    Expr,
    Holding,
    Holds,
    Literal,
    LookUp,
    Value,
    When,
    apply,
    as_expr,
    col,
    when,
)
