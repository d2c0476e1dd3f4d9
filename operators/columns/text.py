"""A column of text. Its list of names is shared where it can be, since that makes it quick."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray

from operators.columns.lists import Array as Array
from operators.columns.lists import interned, listed, places, remembered, union
from operators.columns.ordering import Ints, least

SEPARATOR = "\x1f"
"""Joins the parts of an entity such as a pair. It is shown as `|`, which a name may contain."""

_FEW_NAMES = 32
_CODES = attrgetter("codes")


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
    def each(names: Array) -> "Text":
        """Return a row for each of some names, which are sorted and distinct."""
        return Text(np.arange(len(names)), names)

    @staticmethod
    def repeat(value: str, length: int) -> "Text":
        return Text(np.zeros(length, np.intp), listed(value))

    @staticmethod
    def unify(texts: Sequence["Text"]) -> Sequence["Text"]:
        """Return the same columns with one list of names, so that their codes compare."""
        names = texts[0].names
        for text in texts:
            if text.names is not names:
                return _unified(texts)
        return texts

    @staticmethod
    def concat(texts: Sequence["Text"]) -> "Text":
        texts = Text.unify(texts)
        return Text(np.concatenate([*map(_CODES, texts)]), texts[0].names)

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
        if count == 1 or not len(self.names):
            return [self] * count
        first, rest = _halves(self.names)
        return [first.take(self.codes), *rest.take(self.codes).split(count - 1)]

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
        return places(self.names, names)[self.codes]

    def used(self) -> NDArray[np.bool_]:
        """Mark the names that some row has."""
        used = np.zeros(len(self.names), bool)
        used[self.codes] = True
        return used

    def added_to(self, names: Array) -> "Text":
        """Return a row for each of the sorted `names`, in a list that has the used ones too."""
        new = self.names[self.used() & (places(self.names, names) < 0)]
        # Few are new, so their places say how far each old name moves.
        before = names.searchsorted(new)
        codes = np.arange(len(names))
        codes += before.searchsorted(codes, "right")
        return Text(codes, np.insert(names.astype(np.result_type(names, new)), before, new))

    def compact(self) -> "Text":
        """Forget the names that no row uses, once they are the greater part."""
        if len(self.names) <= _FEW_NAMES:
            return self
        used = self.used()
        if 2 * np.count_nonzero(used) >= len(used):
            return self
        return Text((np.cumsum(used) - 1)[self.codes], self.names[used])

    def tolist(self) -> list[str]:
        return list(self.names.take(self.codes).tolist())


def _unified(texts: Sequence[Text]) -> list[Text]:
    names = max([text.names for text in texts], key=len)
    others = {id(t.names): t.names for t in texts if t.names is not names and len(t.codes)}
    if any(least(places(other, names)) < 0 for other in others.values()):
        names = union(names, *others.values())
    # A list that is as long, and all there, is the same list.
    return [
        Text(t.find(names) if len(t.codes) and len(t.names) < len(names) else t.codes, names)
        for t in texts
    ]


def _widened(codes: Array, names: Array) -> Text:
    return Text(codes.astype(np.intp), interned(names))


@remembered
def _halves(names: Array) -> tuple[Text, Text]:
    """Return the first part of each name, and the rest."""
    first, _, rest = np.strings.partition(names, SEPARATOR)
    return Text.of(first), Text.of(rest)


def shown(entity: str) -> str:
    return entity.replace(SEPARATOR, "|")
