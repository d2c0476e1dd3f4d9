"""Values: columns, constants, counts of fluents, and what is worked out from them."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from operators.columns.rows import Rows, Text
from operators.graph.nodes import Duration, Key, Node, RuleError, in_seconds, unknown
from operators.rules.expressions.conditions import (
    Compare,
    Condition,
    Junction,
    Mask,
    Missing,
    Test,
    as_condition,
)
from operators.rules.expressions.terms import Kinds, Operand, one_kind

_ARITHMETIC = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "//": np.floor_divide,
    "%": np.mod,
    "**": np.power,
}


class Expr(Operand):
    """A value that rules can compare and calculate with."""

    def __add__(self, other: "Value") -> "Expr":
        return Arithmetic(self, "+", other)

    def __radd__(self, other: float) -> "Expr":
        return Arithmetic(other, "+", self)

    def __sub__(self, other: "Value") -> "Expr":
        return Arithmetic(self, "-", other)

    def __rsub__(self, other: float) -> "Expr":
        return Arithmetic(other, "-", self)

    def __mul__(self, other: "Value") -> "Expr":
        return Arithmetic(self, "*", other)

    def __rmul__(self, other: float) -> "Expr":
        return Arithmetic(other, "*", self)

    def __truediv__(self, other: "Value") -> "Expr":
        return Arithmetic(self, "/", other)

    def __rtruediv__(self, other: float) -> "Expr":
        return Arithmetic(other, "/", self)

    def __floordiv__(self, other: "Value") -> "Expr":
        return Arithmetic(self, "//", other)

    def __rfloordiv__(self, other: float) -> "Expr":
        return Arithmetic(other, "//", self)

    def __mod__(self, other: "Value") -> "Expr":
        return Arithmetic(self, "%", other)

    def __rmod__(self, other: float) -> "Expr":
        return Arithmetic(other, "%", self)

    def __pow__(self, other: "Value") -> "Expr":
        return Arithmetic(self, "**", other)

    def __rpow__(self, other: float) -> "Expr":
        return Arithmetic(other, "**", self)

    def __neg__(self) -> "Expr":
        return Arithmetic(0, "-", self)

    def __abs__(self) -> "Expr":
        return apply(np.abs, self)

    def __lt__(self, other: "Value") -> Condition:
        return Compare(self, "<", as_expr(other))

    def __le__(self, other: "Value") -> Condition:
        return Compare(self, "<=", as_expr(other))

    def __gt__(self, other: "Value") -> Condition:
        return Compare(self, ">", as_expr(other))

    def __ge__(self, other: "Value") -> Condition:
        return Compare(self, ">=", as_expr(other))

    def __eq__(self, other: "Value") -> Condition:  # type: ignore[override]
        return Compare(self, "==", as_expr(other))

    def __ne__(self, other: "Value") -> Condition:  # type: ignore[override]
        return Compare(self, "!=", as_expr(other))

    def _unbracketed(self, other: object) -> NoReturn:
        # Python reads `a > 1 & b < 3` as `a > (1 & b) < 3`.
        raise RuleError(f"{self}: put brackets round each comparison, as in (a > 1) & (b < 3).")

    __and__ = __or__ = __rand__ = __ror__ = _unbracketed

    def is_in(self, *values: str | float) -> Condition:
        if any(isinstance(value, list | tuple | set) for value in values):
            raise RuleError(f"{self}: is_in takes the values one by one, as in is_in('a', 'b').")
        # They may come from a set, whose order differs from one run to the next.
        return Junction(False, (self == value for value in values)).unordered()

    def is_missing(self) -> Condition:
        return Missing(self, True)

    def otherwise(self, other: "Value") -> "Expr":
        """This value, or `other` where it is missing."""
        return when(self.is_missing(), other, self)

    def look_up(self, table: Mapping[str, float] | Mapping[str, str], name: str) -> "Expr":
        """What `table` has for this text, else a missing value. `name` says what that is."""
        return LookUp(self, table, name)


Value = Expr | Duration | str


def as_expr(value: Value) -> Expr:
    if isinstance(value, Node | Condition) or value is None or callable(value):
        raise RuleError(
            f"{value} is not a number or a text. Write fluent['value'] to test a fluent, "
            "when(condition, 1, 0) to count a condition, and per_event to call a function."
        )
    return value if isinstance(value, Expr) else Literal(in_seconds(value))


class Literal(Expr):
    def __init__(self, value: float | str) -> None:
        self.value = value if isinstance(value, str) else float(value)

    def evaluate(self, rows: Rows) -> Any:
        return self.value

    def choices(self) -> list[str] | None:
        return [self.value] if isinstance(self.value, str) else None

    def check(self, rule: str, kinds: Kinds) -> type:
        return type(self.value)

    def __str__(self) -> str:
        return repr(self.value) if isinstance(self.value, str) else f"{self.value:g}"


class Col(Expr):
    def __init__(self, name: str) -> None:
        self.name = name

    @property
    def reads(self) -> frozenset[str]:
        return frozenset([self.name])

    def evaluate(self, rows: Rows) -> Any:
        return rows.columns[self.name]

    def check(self, rule: str, kinds: Kinds) -> type:
        if self.name not in kinds:
            raise RuleError(f"{rule}: {unknown('column', self.name, kinds)}")
        return kinds[self.name]

    def __str__(self) -> str:
        return self.name


class Holding(Col):
    """How many intervals of `node` hold. Whoever evaluates it adds a column of this name.

    `of` names the event's columns that give the entity, where they are not `node.key`.
    """

    def __init__(self, node: Node, of: Key | None = None) -> None:
        self.node, self.of = node, of or node.key
        super().__init__(f"{node.name}({', '.join(self.of)})")

    @property
    def as_events_see_it(self) -> Node:
        return self.node.read_by("events")  # type: ignore[attr-defined,no-any-return]

    def check(self, rule: str, kinds: Kinds) -> type:
        return float


class Arithmetic(Expr):
    def __init__(self, left: Value, sign: str, right: Value) -> None:
        self.left, self.sign, self.right = as_expr(left), sign, as_expr(right)
        self.parts = (self.left, self.right)

    def evaluate(self, rows: Rows) -> Any:
        left, right = self.left.evaluate(rows), self.right.evaluate(rows)
        with np.errstate(all="ignore"):
            if self.sign not in ("//", "%", "**"):
                return _ARITHMETIC[self.sign](left, right)
            # Counts are whole numbers, and NumPy makes 1 of a missing number to the power of 0.
            result = _ARITHMETIC[self.sign](left, right, dtype=float)
            return result + np.where(np.isnan(left) | np.isnan(right), np.nan, 0)

    def check(self, rule: str, kinds: Kinds) -> type:
        for part in self.parts:
            if part.check(rule, kinds) is str:
                raise RuleError(f"{rule}: {self} needs numbers, but {part} is text.")
        return float

    def __str__(self) -> str:
        sides = [f"({p})" if isinstance(p, Arithmetic) else str(p) for p in self.parts]
        return f" {self.sign} ".join(sides)


class Apply(Expr):
    def __init__(
        self, function: Callable[..., Any], arguments: Sequence[Value], kind: type
    ) -> None:
        self.function, self.kind = function, kind
        self.parts = self.arguments = [as_expr(argument) for argument in arguments]

    def evaluate(self, rows: Rows) -> Any:
        columns = [argument.column(rows) for argument in self.arguments]
        result = self.function(
            *(c.names.take(c.codes) if isinstance(c, Text) else c for c in columns)
        )
        if self.kind is str:
            return result if isinstance(result, Text) else Text.of(result)
        return np.asarray(result, np.float64)

    def check(self, rule: str, kinds: Kinds) -> type:
        super().check(rule, kinds)
        return self.kind

    def __str__(self) -> str:
        name = getattr(self.function, "__name__", "function").lstrip("_")
        return f"{name}({', '.join(map(str, self.parts))})"


class LookUp(Expr):
    def __init__(self, key: Expr, table: Mapping[str, Any], name: str) -> None:
        self.key, self.name, self.parts = key, name, (key,)
        self.keys = np.array(sorted(table), np.str_)
        values = [table[key] for key in self.keys.tolist()]
        # The last value is for keys that are not found.
        is_text = bool(values) and isinstance(values[0], str)
        self.values = Text.of([*values, ""]) if is_text else np.array([*values, None], np.float64)

    def evaluate(self, rows: Rows) -> Any:
        return self.values.take(self.key.column(rows).find(self.keys))

    def check(self, rule: str, kinds: Kinds) -> type:
        if self.key.check(rule, kinds) is not str:
            raise RuleError(f"{rule}: {self.name} is looked up by {self.key}, which is not text.")
        return str if isinstance(self.values, Text) else float

    def __str__(self) -> str:
        return self.name


class When(Expr):
    def __init__(self, condition: Condition, then: Expr, otherwise: Expr) -> None:
        self.condition, self.sides = condition, (then, otherwise)
        self.parts = (condition, then, otherwise)

    def evaluate(self, rows: Rows) -> Any:
        chosen = self.condition.test(rows)
        sides = [side.evaluate(rows) for side in self.sides]
        if isinstance(sides[0], (str, Text)):
            texts = [Text.repeat(s, len(rows)) if isinstance(s, str) else s for s in sides]
            then, otherwise = Text.unify(texts)
            return Text(np.where(chosen, then.codes, otherwise.codes), then.names)
        if isinstance(sides[0], float) and isinstance(sides[1], float):
            # Choosing takes a branch for each row, and several times as long as looking up.
            return np.array(sides[::-1]).take(chosen.view(np.uint8))
        return np.where(chosen, *sides)

    def choices(self) -> list[str] | None:
        then, otherwise = (side.choices() for side in self.sides)
        return None if then is None or otherwise is None else [*then, *otherwise]

    def check(self, rule: str, kinds: Kinds) -> type:
        self.condition.check(rule, kinds)
        return one_kind(rule, kinds, self, self.sides)

    def __str__(self) -> str:
        return f"({self.sides[0]} if {self.condition} else {self.sides[1]})"


class Holds(Condition):
    """That a fluent holds, or that it does not."""

    def __init__(self, holding: Holding, holds: bool = True) -> None:
        self.holding, self.holds, self.parts = holding, holds, (holding,)

    def test(self, rows: Rows) -> Mask:
        count = rows[self.holding.name]
        return count > 0 if self.holds else count == 0  # type: ignore[no-any-return]

    def __invert__(self) -> Condition:
        return Holds(self.holding, not self.holds)

    def __str__(self) -> str:
        return f"{'' if self.holds else 'not '}{self.holding}"


def col(name: str) -> Expr:
    """An attribute of the event. `time` is its time, in microseconds."""
    return Col(name)


def when(condition: Test, then: Value, otherwise: Value) -> Expr:
    """One value where the condition is true, and another elsewhere."""
    return When(as_condition(condition), as_expr(then), as_expr(otherwise))


def apply(function: Callable[..., Any], *arguments: Value, kind: type = float) -> Expr:
    """Call a function with whole NumPy columns. It gives numbers, or text if `kind` is `str`."""
    return Apply(function, arguments, kind)
