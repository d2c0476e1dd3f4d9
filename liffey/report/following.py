"""Following a results file that grows, is renamed when it is shown, and may be cut by day."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

import polars as pl

from liffey.results.tail import Tail


class Following:
    def __init__(self, columns: Sequence[str]) -> None:
        self._columns = columns
        self._tail: Tail | None = None
        self._done: set[str] = set()

    @property
    def rewritten(self) -> bool:
        """Whether what was read is gone: a new run has begun, or a resumed one has gone back."""
        if self._tail is None:
            return False
        path = self._tail.path
        if not path.exists():
            self._tail.path = path.with_name(_name(path))
        return self._tail.rewritten

    def skip(self, paths: Iterable[Path]) -> None:
        self._done.update(map(_name, paths))

    def frames(self, paths: Iterable[Path]) -> Iterator[pl.DataFrame]:
        """Yield the records that are new in these files, which come oldest first."""
        for path in paths:
            if _name(path) in self._done:
                continue
            if self._tail is None or _name(self._tail.path) != _name(path):
                self.skip([self._tail.path] if self._tail else [])
                self._tail = Tail(path, self._columns)
            self._tail.path = path
            yield from self._tail.frames()


def _name(path: Path) -> str:
    return path.name.removesuffix(".partial")
