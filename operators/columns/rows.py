"""The columnar types. Nothing here is changed once it is made, so threads may share it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import getitem
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from operators.columns.ordering import NEVER as NEVER
from operators.columns.ordering import OPEN as OPEN
from operators.columns.ordering import Ints as Ints
from operators.columns.ordering import key_order, time_order
from operators.columns.text import SEPARATOR as SEPARATOR
from operators.columns.text import Array as Array
from operators.columns.text import Text as Text
from operators.columns.text import shown as shown

SECOND = 1_000_000
"""Times are integer microseconds. Durations in rules and settings are seconds."""

Column = Array | Text
_MANY_ROWS, _BEYOND_CACHE = 1024, 1 << 16


def micros(seconds: float) -> int:
    return round(seconds * SECOND)


class Rows:
    """Events as columns, with `time` and `entity` among them.

    In a dataflow they are sorted by (entity, time). Ties are in no particular order, so no
    result may depend on it. Numbers are float64, with NaN for a missing one.
    """

    __slots__ = ("columns",)

    def __init__(self, columns: Mapping[str, Column]) -> None:
        self.columns = columns

    def __len__(self) -> int:
        return len(self.columns["time"])

    def __getitem__(self, name: str) -> Any:
        return self.columns[name]

    @property
    def time(self) -> Ints:
        return self.columns["time"]  # type: ignore[return-value]

    @property
    def entity(self) -> Text:
        return self.columns["entity"]  # type: ignore[return-value]

    @property
    def nbytes(self) -> int:
        return sum(
            column.codes.nbytes + column.names.nbytes if isinstance(column, Text) else column.nbytes
            for column in self.columns.values()
        )

    def assign(self, **columns: Column) -> Self:
        return type(self)({**self.columns, **columns})

    def keep(self, names: Iterable[str]) -> Self:
        """Return those of the named columns that are here."""
        columns = self.columns
        return type(self)({name: columns[name] for name in names if name in columns})

    def take(self, index: Ints, pick: Callable[[Array, Ints], Array] | None = None) -> Self:
        """Return the rows with these numbers. `pick` may say how to take them from one array."""
        # `entity` is usually a second name for another column.
        taken: dict[Text, Text] = {}
        columns: dict[str, Any] = {**self.columns}
        pick = pick or (_taken if len(index) > _MANY_ROWS else getitem)
        for name, column in columns.items():
            if type(column) is not Text:
                columns[name] = pick(column, index)
            elif column in taken:
                columns[name] = taken[column]
            else:
                columns[name] = taken[column] = Text(pick(column.codes, index), column.names)
        return type(self)(columns)

    def slice(self, first: int, last: int | None = None) -> Self:
        return type(self)(
            {
                name: Text(c.codes[first:last], c.names) if isinstance(c, Text) else c[first:last]
                for name, c in self.columns.items()
            }
        )

    def filter(self, mask: NDArray[np.bool_]) -> Self:
        return self if np.count_nonzero(mask) == len(mask) else self.take(mask.nonzero()[0])

    def about(self, names: Array) -> Self:
        """Return the rows of some entities, whose names are sorted."""
        return self.filter(self.entity.find(names) >= 0)

    def replaced(self, names: Array, new: Self | None) -> Self:
        """Return the rows with `new` in the place of those of some entities."""
        others = self.filter(self.entity.find(names) < 0)
        return self.concat([others, new]).regroup() if new else others

    def compact(self) -> Self:
        texts = {id(c): c for c in self.columns.values() if isinstance(c, Text)}
        small = {key: text.compact() for key, text in texts.items()}
        return type(self)({name: small.get(id(c), c) for name, c in self.columns.items()})

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all parts, which have the same columns, one part after another."""
        parts = [*filter(None, parts)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        joined: dict[tuple[Text, ...], Text] = {}
        columns: dict[str, Column] = {}
        names = parts[0].columns
        tables: list[Any] = [map(part.columns.__getitem__, names) for part in parts]
        for name, pieces in zip(names, zip(*tables, strict=False), strict=False):
            if type(pieces[0]) is not Text:
                columns[name] = np.concatenate(pieces)
            elif pieces in joined:
                columns[name] = joined[pieces]
            else:
                columns[name] = joined[pieces] = Text.concat(pieces)
        return type(parts[0])(columns)

    def groups(self) -> Ints:
        """Number the rows so that those which sort together by time have the same number."""
        return self.entity.codes

    def regroup(self) -> Self:
        """Sort rows that are already in time order within each group."""
        return self.take(key_order(self.groups()))

    def sort(self) -> Self:
        order = time_order(self.groups(), self.time)
        return self.take(order, _shuffled if len(order) > _BEYOND_CACHE else None)

    def records(self) -> list[dict[str, Any]]:
        lists = [column.tolist() for column in self.columns.values()]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _taken(array: Array, index: Ints) -> Array:
    """Past a thousand rows this is quicker than indexing. Here too, -1 is the last."""
    return array.take(index, mode="wrap")


def _shuffled(array: Array, index: Ints) -> Array:
    """Read the array into the cache first, in order. Fetching it at random takes twice as long."""
    np.count_nonzero(array[::8])
    return _taken(array, index)


class Spans(Rows):
    """The maximal intervals (start, end] of a fluent, sorted by (entity, value, start).

    An interval's `time` is its end, and `OPEN` while it holds. So "the rows after T" means the
    same for events and fluents: all that a change after T can touch.
    """

    __slots__ = ()

    @staticmethod
    def of(entity: Text, value: Text, start: Ints, end: Ints) -> "Spans":
        return Spans({"entity": entity, "value": value, "start": start, "time": end})

    @staticmethod
    def empty() -> "Spans":
        return Spans.of(Text.of([]), Text.of([]), np.empty(0, np.int64), np.empty(0, np.int64))

    @property
    def value(self) -> Text:
        return self["value"]  # type: ignore[no-any-return]

    @property
    def start(self) -> Ints:
        return self["start"]  # type: ignore[no-any-return]

    end = Rows.time

    def groups(self) -> Ints:
        values = len(self.value.names)
        return self.entity.codes * values + self.value.codes if values > 1 else self.entity.codes
