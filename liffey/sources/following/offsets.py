"""How far each followed text file has been read.

A file is known by its content, not by its name or inode, so that its mark follows it when it is
renamed, copied, replaced by a longer copy or compressed, and is lost when it is truncated.
"""

import hashlib
from collections.abc import Callable, Container, Iterator
from contextlib import contextmanager
from pathlib import Path

from liffey.formats.limits import MB
from liffey.formats.opening.files import ZIP
from liffey.formats.tables import open_file

Mark = tuple[int, int, bytes, bytes]
"""An offset, its line, a digest of the file's first bytes, and the bytes before the offset."""

START: Mark = (0, 1, b"", b"")
_KNOWN_BY = 1024
_TAIL = 64
_RETIRED = 32


def advanced(mark: Mark, data: bytes, line: int, head: bytes) -> Mark:
    offset = mark[0] + len(data)
    return offset, line, _digest(head, offset), (mark[3] + data[-_TAIL:])[-_TAIL:]


def is_packed(path: Path) -> bool:
    with path.open("rb") as stream:
        return stream.read(4).startswith((b"\x1f\x8b", *ZIP))


@contextmanager
def opened_at(path: Path, mark: Mark) -> Iterator[Callable[[int], bytes] | None]:
    """Give a function that reads on from the mark, or None if the file does not fit it."""
    offset, _, _, tail = mark
    skip = offset - len(tail)
    if is_packed(path):
        with open_file(path) as reader:
            while skip and (data := reader.read(min(skip, MB))):
                skip -= len(data)
            yield reader.read if reader.read(len(tail)) == tail else None
    else:
        with path.open("rb") as stream:
            stream.seek(skip)
            yield stream.read if stream.read(len(tail)) == tail else None


class Marks:
    """The marks of the present files, and of a few that have lately lost their names."""

    def __init__(self, named: dict[str, Mark], retired: tuple[Mark, ...]) -> None:
        self.named, self.retired = dict(named), retired
        self._alike: dict[int, dict[bytes, set[str]]] = {}
        """The names, by how many first bytes their marks know them by, and by the digest."""
        for name, mark in named.items():
            self._names_like(mark).add(name)

    def find(self, path: Path, head: bytes) -> tuple[Mark, Mark | None]:
        """Return the furthest mark that fits the file, and any further one that starts like it."""
        alike = {mark for mark in self.retired if mark[2] == _digest(head, mark[0])}
        for size, by_digest in self._alike.items():
            alike.update(self.named[name] for name in by_digest.get(_digest(head, size), ()))
        beyond = None
        for mark in sorted(alike, reverse=True):
            with opened_at(path, mark) as read:
                if read:
                    return mark, beyond
            beyond = beyond or mark
        return START, beyond

    def assign(self, name: str, mark: Mark) -> None:
        """Record that the name now belongs to the file that has this mark."""
        if self.named.get(name, mark) != mark:
            self._retire(name)
        self.advance(name, mark)

    def advance(self, name: str, mark: Mark) -> None:
        """Record that the same file has been read further."""
        if name in self.named:
            self._remove(name)
        self.named[name] = mark
        self._names_like(mark).add(name)

    def keep(self, names: Container[str]) -> None:
        for name in [name for name in self.named if name not in names]:
            self._retire(name)

    def _retire(self, name: str) -> None:
        self.retired = (*self.retired, self._remove(name))[-_RETIRED:]

    def _names_like(self, mark: Mark) -> set[str]:
        return self._alike.setdefault(min(mark[0], _KNOWN_BY), {}).setdefault(mark[2], set())

    def _remove(self, name: str) -> Mark:
        names = self._names_like(mark := self.named.pop(name))
        names.remove(name)
        if not names:
            del self._alike[min(mark[0], _KNOWN_BY)][mark[2]]
        return mark


def _digest(head: bytes, offset: int) -> bytes:
    return hashlib.blake2b(head[: min(offset, _KNOWN_BY)], digest_size=12).digest()
