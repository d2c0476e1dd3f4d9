"""The columnar types. Nothing here is changed once it is made, so threads may share it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from operator import getitem
from typing import Any, Self
from weakref import ref
from zlib import crc32

import numpy as np
from numpy.typing import NDArray

from operators.columns.ordering import NEVER as NEVER
from operators.columns.ordering import OPEN as OPEN
from operators.columns.ordering import Ints as Ints
from operators.columns.ordering import key_order, least, time_order

SECOND = 1_000_000
"""Times are integer microseconds. Durations in rules and settings are seconds."""

SEPARATOR = "\x1f"
"""Joins the parts of an entity such as a pair. It is shown as `|`, which a name may contain."""

Array = NDArray[Any]
_FEW_NAMES, _MOST_REMEMBERED, _MANY_ROWS = 32, 1 << 14, 4096


def micros(seconds: float) -> int:
    return round(seconds * SECOND)


@dataclass(slots=True, eq=False)
class Text:
    """A column of strings, as codes into sorted, distinct `names`. "" is a missing value.

    Codes are local to the column, but their order is that of the names.
    """

    codes: Ints
    names: NDArray[np.str_]

    @staticmethod
    def of(values: Sequence[str] | Array) -> "Text":
        names, codes = np.unique(np.asarray(values, dtype=np.str_), return_inverse=True)
        return Text(codes, names)

    @staticmethod
    def repeat(value: str, length: int) -> "Text":
        return Text(np.zeros(length, np.intp), _only(value))

    @staticmethod
    def unify(texts: Sequence["Text"]) -> list["Text"]:
        """Return the same columns with one list of names, so that their codes compare."""
        names = max([text.names for text in texts], key=len)
        others = {id(t.names): t.names for t in texts if t.names is not names and len(t.codes)}
        if not others:
            return [text if text.names is names else Text(text.codes, names) for text in texts]
        places = {key: _places(other, names) for key, other in others.items()}
        if any(least(place) < 0 for place in places.values()):
            merged = np.sort(np.concatenate([names, *others.values()]), kind="stable")
            names = merged[np.append(True, merged[1:] != merged[:-1])]
            places = {id(text.names): names.searchsorted(text.names) for text in texts}
        # A list that is as long, and all there, is the same list.
        places = {key: place for key, place in places.items() if len(place) < len(names)}
        return [
            Text(places[id(t.names)][t.codes] if id(t.names) in places else t.codes, names)
            for t in texts
        ]

    @staticmethod
    def join(parts: Sequence["Text"]) -> "Text":
        """Return the entity made of these parts. It is missing where any part is."""
        joined = parts[0]
        for part in parts[1:]:
            size = max(len(part.names), 1)
            pairs, codes = np.unique(joined.codes * size + part.codes, return_inverse=True)
            left, right = joined.names[pairs // size], part.names[pairs % size]
            whole = np.where((left == "") | (right == ""), "", left + SEPARATOR + right)
            joined = Text.of(whole).take(codes)
        return joined

    def split(self, count: int) -> list["Text"]:
        """Undo `join`."""
        if count == 1:
            return [self]
        parts = [name.split(SEPARATOR) if name else [""] * count for name in self.names.tolist()]
        return [Text.of([part[i] for part in parts]).take(self.codes) for i in range(count)]

    def __len__(self) -> int:
        return len(self.codes)

    def __reduce__(self) -> tuple[Any, ...]:
        """Codes travel to another process, or to a temporary file, in few bytes."""
        return _widened, (self.codes.astype(np.min_scalar_type(len(self.names))), self.names)

    def take(self, index: Ints) -> "Text":
        return Text(self.codes[index], self.names)

    def is_in(self, values: Iterable[str]) -> NDArray[np.bool_]:
        wanted = np.zeros(len(self.names), bool)
        for value in values:
            wanted |= self.names == value
        return wanted[self.codes]

    def is_missing(self) -> NDArray[np.bool_]:
        if len(self.names) and not self.names[0]:
            return self.codes == 0  # type: ignore[no-any-return]
        return np.zeros(len(self.codes), bool)

    def with_missing(self) -> "Text":
        """Return the same column, with the missing value as its first name."""
        if len(self.names) and not self.names[0]:
            return self
        return Text(self.codes + 1, np.concatenate([[""], self.names]))

    def find(self, names: NDArray[np.str_]) -> Ints:
        """Return each row's place in the sorted `names`, or -1."""
        if names is self.names:
            return self.codes
        return _places(self.names, names)[self.codes]

    def compact(self) -> "Text":
        """Forget the names that no row uses, once they are the greater part."""
        if len(self.names) <= _FEW_NAMES:
            return self
        used = np.zeros(len(self.names), bool)
        used[self.codes] = True
        if 2 * np.count_nonzero(used) >= len(used):
            return self
        return Text((np.cumsum(used) - 1)[self.codes], self.names[used])

    def tolist(self) -> list[str]:
        return list(self.names.take(self.codes).tolist())


def _widened(codes: Array, names: Array) -> Text:
    return Text(codes.astype(np.intp), interned(names))


def interned(names: Array) -> Array:
    """Return the same list for equal ones, which another process sends tick after tick."""
    if len(names) > _MOST_REMEMBERED:
        return names
    key = names.dtype.itemsize, len(names), crc32(names[:: len(names) // 64 + 1].tobytes())
    known = _interned.get(key)
    if known is None or known.tobytes() != names.tobytes():
        if len(_interned) >= 64:
            _interned.clear()
        known = _interned[key] = names
    return known


Column = Array | Text
_interned: dict[tuple[int, int, int], Array] = {}
_found: dict[tuple[int, int], tuple[ref[Array], ref[Array], Ints]] = {}


@lru_cache(maxsize=1024)
def _only(name: str) -> Array:
    """Columns that share their list of names are quick to join and compare."""
    return np.array([name])


def _places(names: Array, among: Array) -> Ints:
    """Return each name's place in a sorted list, or -1. The same two lists meet tick after tick."""
    known = _found.get(key := (id(names), id(among)))
    if known and known[0]() is names and known[1]() is among:
        return known[2]
    if not len(among):
        return np.full(len(names), -1)
    if len(names) == len(among) and np.array_equal(names, among):
        place = np.arange(len(names))
    else:
        place = among.searchsorted(names)
        place = np.where(among.take(place, mode="clip") == names, place, -1)
    if _FEW_NAMES < len(names) <= _MOST_REMEMBERED:
        if len(_found) >= 256:
            _found.clear()
        _found[key] = ref(names), ref(among), place
    return place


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

    def take(self, index: Ints) -> Self:
        # `entity` is usually a second name for another column.
        taken: dict[int, Column] = {}
        columns: dict[str, Column] = {}
        pick = _taken if len(index) > _MANY_ROWS else getitem
        for name, column in self.columns.items():
            if not isinstance(column, Text):
                columns[name] = pick(column, index)
            elif (key := id(column)) in taken:
                columns[name] = taken[key]
            else:
                columns[name] = taken[key] = Text(pick(column.codes, index), column.names)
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

    def compact(self) -> Self:
        texts = {id(c): c for c in self.columns.values() if isinstance(c, Text)}
        small = {key: text.compact() for key, text in texts.items()}
        return type(self)({name: small.get(id(c), c) for name, c in self.columns.items()})

    @classmethod
    def concat(cls, parts: Sequence[Self]) -> Self:
        """Return the rows of all parts, which have the same columns, one part after another."""
        parts = [part for part in parts if len(part)] or parts[:1]
        if len(parts) == 1:
            return parts[0]
        joined: dict[tuple[int, ...], Text] = {}
        columns: dict[str, Column] = {}
        tables: list[Mapping[str, Any]] = [part.columns for part in parts]
        for name in tables[0]:
            pieces = [table[name] for table in tables]
            if not isinstance(pieces[0], Text):
                columns[name] = np.concatenate(pieces)
                continue
            if (same := tuple(map(id, pieces))) not in joined:
                texts = Text.unify(pieces)
                joined[same] = Text(np.concatenate([t.codes for t in texts]), texts[0].names)
            columns[name] = joined[same]
        return type(parts[0])(columns)

    def groups(self) -> Ints:
        """Number the rows so that those which sort together by time have the same number."""
        return self.entity.codes

    def regroup(self) -> Self:
        """Sort rows that are already in time order within each group."""
        return self.take(key_order(self.groups()))

    def sort(self) -> Self:
        return self.take(time_order(self.groups(), self.time))

    def records(self) -> list[dict[str, Any]]:
        lists = [column.tolist() for column in self.columns.values()]
        return [dict(zip(self.columns, row, strict=True)) for row in zip(*lists, strict=True)]


def _taken(array: Array, index: Ints) -> Array:
    """Past a few thousand rows this is quicker than indexing. Here too, -1 is the last."""
    return array.take(index, mode="wrap")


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


def shown(entity: str) -> str:
    return entity.replace(SEPARATOR, "|")
