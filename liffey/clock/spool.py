"""Rows that wait for their tick, sorted in memory that does not grow with their number."""

import pickle
import tempfile
from collections.abc import Collection, Hashable
from heapq import heappop, heappush
from typing import IO

from liffey.storage.partial import writing
from operators.columns.ordering import descents
from operators.columns.rows import Rows

_MOST_PARTS = 64


class Spool:
    """Gives back rows in the order of their `key` column.

    With a `piece` size they wait in a temporary file, in sorted pieces of at most so many rows.
    """

    def __init__(self, key: str, piece: int | None = None) -> None:
        self.key, self.piece = key, piece
        self.ready: list[Rows] = []
        self.label: Hashable = None
        """Goes with the rows that are added next, for `forget`."""
        self._stored: list[tuple[int, int, int, Hashable]] = []
        self._file: IO[bytes] | None = None

    def add(self, rows: Rows) -> list[tuple[int, int]]:
        """Return the last key and the length of each piece that went to the file."""
        if not len(rows):
            return []
        keys, piece = rows[self.key], self.piece
        if breaks := descents(keys):
            # Pieces of shuffled blocks overlap, and one of each is in memory at a time.
            piece = piece and (piece // 16 + 1 if breaks > len(keys) // 4 else piece)
            rows = rows.take(keys.argsort(kind="stable"))
        if piece is None:
            self.ready.append(rows)
            self._merge()
            return []
        pieces = []
        with writing(tempfile.gettempdir()):
            # The file has no name, so it goes when the process does.
            self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
            for first in range(0, len(rows), piece):
                part = rows.slice(first, first + piece)
                low, high = part[self.key][[0, -1]].tolist()
                heappush(self._stored, (low, self._file.seek(0, 2), high, self.label))
                pieces.append((high, len(part)))
                pickle.dump(part.compact(), self._file, protocol=5)
            self._file.flush()
        return pieces

    def forget(self, labels: Collection[Hashable]) -> None:
        self._stored = sorted(each for each in self._stored if each[3] not in labels)

    def _merge(self) -> None:
        """Join the latest of many small parts, as a feed gives while it waits for a query."""
        latest = self.ready[-_MOST_PARTS:]
        small = len(latest) == _MOST_PARTS and sum(map(len, latest)) < 100 * _MOST_PARTS
        if small and all(rows.columns.keys() == latest[0].columns.keys() for rows in latest):
            rows = Rows.concat(latest)
            self.ready[-_MOST_PARTS:] = [rows.take(rows[self.key].argsort(kind="stable"))]

    def first(self) -> int | None:
        firsts = [int(rows[self.key][0]) for rows in self.ready]
        return min([*firsts, *(low for low, *_ in self._stored[:1])], default=None)

    def take(self, upto: int, *, discard: bool = False) -> list[Rows]:
        """Remove and return the rows whose key is at most `upto`."""
        while self._file and self._stored and self._stored[0][0] <= upto:
            _, offset, high, _ = heappop(self._stored)
            if not (discard and high <= upto):
                self._file.seek(offset)
                self.ready.append(pickle.load(self._file))
        cuts = [(rows, int(rows[self.key].searchsorted(upto, "right"))) for rows in self.ready]
        self.ready = [rows.slice(cut) if cut else rows for rows, cut in cuts if cut < len(rows)]
        return [rows.slice(0, cut) for rows, cut in cuts if cut]

    def close(self) -> None:
        if self._file:
            self._file.close()
