"""Conditions and values that run on whole columns.

A missing value fails every comparison and its negation too, so it silences only the rules that
read it. Numbers that differ by rounding alone are equal: 45 is not below 0.9 * 50.
"""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NoReturn, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from operators.columns.rows import Rows, Text
from operators.graph.nodes import Key, Node, RuleError, unknown
from operators.kernels.comparing import compare_numbers, compare_texts

Kinds = Mapping[str, type]
"""Each column's kind: `float` or `str`."""
Mask = NDArray[np.bool_]
T = TypeVar("T")

_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide}
_OPPOSITE = {"<": ">=", ">=": "<", ">": "<=", "<=": ">", "==": "!=", "!=": "=="}


class Term:
    """A value or a condition. `str` gives it as it was written."""

    parts: Sequence["Term"] = ()

    def find(self, kind: type[T]) -> Iterator[T]:
        if isinstance(self, kind):
            yield self
        for part in self.parts:
            yield from part.find(kind)

    @property
    def reads(self) -> frozenset[str]:
        return frozenset(column.name for column in self.find(Col))

    def check(self, rule: str, kinds: Kinds) -> type:
        """Return the kind of the result, or say what is wrong."""
        for part in self.parts:
            part.check(rule, kinds)
        return float

    def __bool__(self) -> bool:
        raise RuleError(f"{self}: write &, | and ~ for and, or and not, with brackets round each.")


class Expr(Term, ABC):
    """A number or a text for each event."""

    @abstractmethod
    def evaluate(self, rows: Rows) -> Any:
        """Return an array, a `Text`, or one value for all rows."""

    def choices(self) -> list[str] | None:
        """Return all the texts that it can give, where the rules alone show them."""
        return None

    def column(self, rows: Rows) -> Any:
        value = self.evaluate(rows)
        if isinstance(value, str):
            return Text.repeat(value, len(rows))
        return value if isinstance(value, Text | np.ndarray) else np.full(len(rows), value)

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

    def __neg__(self) -> "Expr":
        return Arithmetic(0, "-", self)

    def __abs__(self) -> "Expr":
        return apply(np.abs, self)

    def __lt__(self, other: "Value") -> "Condition":
        return Compare(self, "<", other)

    def __le__(self, other: "Value") -> "Condition":
        return Compare(self, "<=", other)

    def __gt__(self, other: "Value") -> "Condition":
        return Compare(self, ">", other)

    def __ge__(self, other: "Value") -> "Condition":
        return Compare(self, ">=", other)

    def __eq__(self, other: "Value") -> "Condition":  # type: ignore[override]
        return Compare(self, "==", other)

    def __ne__(self, other: "Value") -> "Condition":  # type: ignore[override]
        return Compare(self, "!=", other)

    def _unbracketed(self, other: object) -> NoReturn:
        # Python reads `a > 1 & b < 3` as `a > (1 & b) < 3`.
        raise RuleError(f"{self}: put brackets round each comparison, as in (a > 1) & (b < 3).")

    __and__ = __or__ = __rand__ = __ror__ = _unbracketed

    def is_in(self, *values: str | float) -> "Condition":
        if any(isinstance(value, list | tuple | set) for value in values):
            raise RuleError(f"{self}: is_in takes the values one by one, as in is_in('a', 'b').")
        return any_of(self == value for value in values)

    def is_missing(self) -> "Condition":
        return Missing(self, True)

    def otherwise(self, other: "Value") -> "Expr":
        """This value, or `other` where it is missing."""
        return when(self.is_missing(), other, self)

    def look_up(self, table: Mapping[str, float] | Mapping[str, str], name: str) -> "Expr":
        """What `table` has for this text, else a missing value. `name` says what that is."""
        return LookUp(self, table, name)


Value = Expr | float | str


def as_expr(value: Value) -> Expr:
    if isinstance(value, Node | Condition) or value is None or callable(value):
        raise RuleError(
            f"{value} is not a number or a text. Write fluent['value'] to test a fluent, "
            "when(condition, 1, 0) to count a condition, and per_event to call a function."
        )
    return value if isinstance(value, Expr) else Literal(value)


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

    def evaluate(self, rows: Rows) -> Any:
        return rows[self.name]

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

    def check(self, rule: str, kinds: Kinds) -> type:
        return float


class Arithmetic(Expr):
    def __init__(self, left: Value, sign: str, right: Value) -> None:
        self.left, self.sign, self.right = as_expr(left), sign, as_expr(right)
        self.parts = (self.left, self.right)

    def evaluate(self, rows: Rows) -> Any:
        with np.errstate(all="ignore"):
            return _ARITHMETIC[self.sign](self.left.evaluate(rows), self.right.evaluate(rows))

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
    def __init__(self, condition: "Condition", then: Expr, otherwise: Expr) -> None:
        self.condition, self.sides = condition, (then, otherwise)
        self.parts = (condition, then, otherwise)

    def evaluate(self, rows: Rows) -> Any:
        chosen, sides = self.condition.test(rows), [side.column(rows) for side in self.sides]
        if isinstance(sides[0], Text):
            then, otherwise = Text.unify(sides)
            return Text(np.where(chosen, then.codes, otherwise.codes), then.names)
        return np.where(chosen, *sides)

    def choices(self) -> list[str] | None:
        then, otherwise = (side.choices() for side in self.sides)
        return None if then is None or otherwise is None else [*then, *otherwise]

    def check(self, rule: str, kinds: Kinds) -> type:
        self.condition.check(rule, kinds)
        return _one_kind(rule, kinds, self, self.sides)

    def __str__(self) -> str:
        return f"({self.sides[0]} if {self.condition} else {self.sides[1]})"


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
    def __init__(self, left: Expr, sign: str, right: Value) -> None:
        self.left, self.sign, self.right = left, sign, as_expr(right)
        self.parts = (self.left, self.right)

    def test(self, rows: Rows) -> Mask:
        left, right = self.left.column(rows), self.right.evaluate(rows)
        if isinstance(left, Text):
            return compare_texts(left, self.sign, right)
        return compare_numbers(left, self.sign, right)

    def __invert__(self) -> Condition:
        return Compare(self.left, _OPPOSITE[self.sign], self.right)

    def check(self, rule: str, kinds: Kinds) -> type:
        _one_kind(rule, kinds, self, self.parts)
        return float

    def __str__(self) -> str:
        return f"{self.left} {self.sign} {self.right}"


class Missing(Condition):
    def __init__(self, value: Expr, missing: bool) -> None:
        self.value, self.missing, self.parts = value, missing, (value,)

    def test(self, rows: Rows) -> Mask:
        column = self.value.column(rows)
        found = column.is_in([""]) if isinstance(column, Text) else np.isnan(column)
        return found if self.missing else ~found

    def __invert__(self) -> Condition:
        return Missing(self.value, not self.missing)

    def __str__(self) -> str:
        return f"{self.value} is {'missing' if self.missing else 'given'}"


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
        texts = [f"({c})" if isinstance(c, Junction) else str(c) for c in self.conditions]
        empty = "always" if self.every else "never"
        return (" and " if self.every else " or ").join(texts) or empty


def _one_kind(rule: str, kinds: Kinds, whole: Term, parts: Sequence[Term]) -> type:
    found = {part.check(rule, kinds) for part in parts}
    if len(found) > 1:
        raise RuleError(f"{rule}: {whole} mixes text and a number.")
    return found.pop()


Test = Testable | Callable[..., object]
"""A condition on an event: also a plain function, whose parameters name the columns it gets."""


def as_condition(test: Test) -> Condition:
    if hasattr(test, "as_condition"):
        return test.as_condition()
    if callable(test):
        return PerEvent(test, bool) == 1
    raise RuleError(
        f"{test if isinstance(test, Term) else repr(test)} is not a condition. Compare a column, "
        "as in col('speed') > 3, or give a fluent, happens_at(events) or a function. "
        "A fluent's value is tested as fluent['value'], and given as value=..."
    )


def all_of(conditions: Iterable[Test]) -> Condition:
    return Junction(True, conditions)


def any_of(conditions: Iterable[Test]) -> Condition:
    return Junction(False, conditions)


def col(name: str) -> Expr:
    """An attribute of the event. `time` is its time, in microseconds."""
    return Col(name)


def when(condition: Test, then: Value, otherwise: Value) -> Expr:
    """One value where the condition is true, and another elsewhere."""
    return When(as_condition(condition), as_expr(then), as_expr(otherwise))


def apply(function: Callable[..., Any], *arguments: Value, kind: type = float) -> Expr:
    """Call a function with whole NumPy columns. It gives numbers, or text if `kind` is `str`."""
    return Apply(function, arguments, kind)


def per_event(function: Callable[..., Any], kind: type = float) -> Expr:
    """Call a function for each event, with the columns that its parameters name. This is slow.

    It gives a number, or text if `kind` is `str`. Where a column is missing and its parameter has
    no default, the result is missing and the function is not called.
    """
    return PerEvent(function, kind)
