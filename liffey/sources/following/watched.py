"""Which files a followed path stands for just now, oldest first."""

import os
import re
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from operator import itemgetter
from pathlib import Path
from stat import S_ISREG

from liffey.errors import UserError
from liffey.formats.opening.files import expand
from liffey.formats.tables import TableSettings

_UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", ".filepart", ".swp", ".lock", "~")
_ROTATED = re.compile(r"(.+?)[.-](?:(\d{1,3})|\d[\d_T:-]+|old)(?:\.gz)?|(.+)\.gz")


@dataclass(frozen=True)
class File:
    path: Path
    name: str
    size: int
    changed: float
    stamp: tuple[int, int]
    """Differs whenever the content may."""
    listed: bool
    """False for a file that only rotation has taken out of the path's reach, such as x.csv.1."""

    @property
    def rotated(self) -> bool:
        return not self.listed or _rotation(self.name) is not None


class Watched:
    def __init__(self, settings: TableSettings) -> None:
        entries = settings.path if isinstance(settings.path, tuple) else (settings.path,)
        self._entries = [Path(entry).absolute() for entry in entries]
        folders = []
        for entry in self._entries:
            folder = entry if entry.is_dir() else entry.parent
            while not folder.is_dir() and re.search(r"[*?[]", str(folder)):
                folder = folder.parent
            if not folder.is_dir():
                raise UserError(f"{folder}: no such folder to follow. Check the path, or make it.")
            folders.append(folder)
        self._base = os.path.commonpath(folders).rstrip("/") + "/"
        self._known: dict[str, File] = {}
        self._keys: dict[str, tuple[object, ...]] = {}
        """Each path's place in the order, itself kept in that order."""

    def files(self, known: Collection[str]) -> list[File]:
        """List the files, with the rotated forms of these and of the `known` names.

        This runs all the time on folders of thousands, so paths stay text until they are needed.
        """
        listed = {path for entry in self._entries for path in self._listed(entry)}
        paths = listed | self._rotated(listed, known)
        if paths != self._keys.keys():
            keys = {path: key for path, key in self._keys.items() if path in paths}
            keys |= {path: _age(path) for path in paths - keys.keys()}
            self._keys = dict(sorted(keys.items(), key=itemgetter(1)))
        before, self._known = self._known, {}
        for path in self._keys:
            try:
                stat = os.stat(path)  # noqa: PTH116
            except OSError:
                continue
            stamp, file = (stat.st_size, stat.st_mtime_ns), before.get(path)
            if not file or file.stamp != stamp or file.listed != (path in listed):
                if not (stat.st_size and S_ISREG(stat.st_mode)) or path.endswith(_UNFINISHED):
                    continue
                name = path.removeprefix(self._base)
                file = File(Path(path), name, stat.st_size, stat.st_mtime, stamp, path in listed)
            self._known[path] = file
        return list(self._known.values())

    def _listed(self, entry: Path) -> list[str]:
        with suppress(UserError, OSError):  # There may be none yet.
            return expand(entry)
        return []

    def _rotated(self, listed: set[str], known: Collection[str]) -> set[str]:
        folders = {path.rpartition("/")[0] for path in listed}
        folders |= {self._base + name.rpartition("/")[0] for name in known}
        found = set()
        for folder in {folder.rstrip("/") for folder in folders}:
            with suppress(OSError):
                for name in os.listdir(folder or "/"):  # noqa: PTH208
                    path = f"{folder}/{name}"
                    if path not in listed and (match := _ROTATED.fullmatch(name)):
                        original = f"{folder}/{match[1] or match[3]}"
                        if original in listed or original.removeprefix(self._base) in known:
                            found.add(path)
        return found


def _rotation(name: str) -> tuple[str, int] | None:
    """Return the name that a rotated file had, and how many rotations ago, where it says."""
    match = _ROTATED.fullmatch(name)
    if match and match[1] and re.search(r"\.[A-Za-z]+$", match[1]):
        return match[1], int(match[2] or 0)
    return None


def _age(path: str) -> tuple[object, ...]:
    """Order by name, with 9 before 10, but x.csv.2 before x.csv.1 before x.csv."""
    if rotation := _rotation(path):
        return _natural(rotation[0]), -rotation[1], 0, path
    return _natural(path), 0, 1, ""


def _natural(name: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]
