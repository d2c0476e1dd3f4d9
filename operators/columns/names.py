"""One list of names for a column from tick to tick, so that later steps compare no texts."""

from collections.abc import Sequence

from operators.columns.lists import interned
from operators.columns.ordering import least
from operators.columns.rows import Array, Rows, Text

_FORGET_EVERY = 256


class SharedNames:
    def __init__(self) -> None:
        self._known: dict[str, Array] = {}
        self._calls = 0

    def joined(self, parts: Sequence[Rows]) -> Rows:
        """Return what `Rows.concat` would, with the names that each column had before."""
        self._calls += 1
        if not self._calls % _FORGET_EVERY:
            self._known = {}
        return Rows.concat([self._shared(rows) if len(rows) else rows for rows in parts])

    def _shared(self, rows: Rows) -> Rows:
        shared: dict[int, Text] = {}
        for name, column in rows.columns.items():
            if isinstance(column, Text) and id(column) not in shared:
                known = self._known.get(name, column.names[:0])
                if least(codes := column.find(known)) >= 0:
                    text = Text(codes, known)
                else:
                    # The unused names come too. Then each shard has the same list, and keeps it.
                    text = Text.unify([Text.each(known), column])[1]
                    text = Text(text.codes, interned(text.names))
                shared[id(column)], self._known[name] = text, text.names
        return type(rows)({name: shared.get(id(c), c) for name, c in rows.columns.items()})
