"""Facts that never change, as a table of names."""

from collections.abc import Sequence

import numpy as np

from operators.columns.ordering import ranges
from operators.columns.rows import Ints, Text
from operators.graph.nodes import Key, RuleError, unknown


class Relation:
    """A fixed table of who belongs with whom, as columns of names."""

    def __init__(self, name: str, /, **columns: Sequence[str]) -> None:
        if len({len(column) for column in columns.values()}) != 1:
            raise RuleError(f"{name}: its columns must all have the same length.")
        self.name, self.columns = name, {c: Text.of(values) for c, values in columns.items()}

    def links(self, source: Key, target: Key) -> tuple[Text, Text]:
        """Return the distinct (source, target) entities, sorted."""
        for column in (*source, *target):
            if column not in self.columns:
                raise RuleError(f"{self.name}: {unknown('column', column, self.columns)}")
        left, right = (Text.join([self.columns[c] for c in key]) for key in (source, target))
        first = np.unique(left.codes * len(right.names) + right.codes, return_index=True)[1]
        return left.take(first), right.take(first)


class Links:
    """Follows links, sorted by their source, from whole columns of names."""

    def __init__(self, source: Text, target: Text) -> None:
        self.names, self.target = source.names, target
        # One more start, for the -1 of a name that has no link.
        self.first = np.append(source.codes.searchsorted(np.arange(len(source.names) + 1)), 0)

    def __call__(self, sources: Text) -> tuple[Ints, Text]:
        """Return each row's number once for each of its links, and where that leads."""
        found = sources.find(self.names)
        row, link = ranges(self.first[found], self.first[found + 1])
        return row, self.target.take(link)
