"""What values and conditions share: their parts, the columns that they read, and checks."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, TypeVar

import numpy as np

from operators.columns.rows import Rows, Text
from operators.graph.nodes import RuleError

Kinds = Mapping[str, type]
"""Each column's kind: `float` or `str`."""
T = TypeVar("T")
_COLUMNS = np.ndarray, Text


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
        return frozenset().union(*(part.reads for part in self.parts))

    def check(self, rule: str, kinds: Kinds) -> type:
        """Return the kind of the result, or say what is wrong."""
        for part in self.parts:
            part.check(rule, kinds)
        return float

    def __bool__(self) -> bool:
        raise RuleError(f"{self}: write &, | and ~ for and, or and not, with brackets round each.")


class Operand(Term, ABC):
    """A number or a text for each event."""

    @abstractmethod
    def evaluate(self, rows: Rows) -> Any:
        """Return an array, a `Text`, or one value for all rows."""

    def choices(self) -> list[str] | None:
        """Return all the texts that it can give, where the rules alone show them."""
        return None

    def column(self, rows: Rows) -> Any:
        value = self.evaluate(rows)
        if isinstance(value, _COLUMNS):
            return value
        size = len(rows)
        return Text.repeat(value, size) if isinstance(value, str) else np.full(size, value)


def one_kind(rule: str, kinds: Kinds, whole: Term, parts: Sequence[Term]) -> type:
    found = {part.check(rule, kinds) for part in parts}
    if len(found) > 1:
        raise RuleError(f"{rule}: {whole} mixes text and a number.")
    return found.pop()
