"""Which files a followed path stands for just now, oldest first."""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from liffey.errors import UserError
from liffey.formats.tables import TableSettings, list_files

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
        self._base = Path(os.path.commonpath(folders))

    def files(self, known: Iterable[str]) -> list[File]:
        """List the files, with the rotated forms of these and of the `known` names."""
        listed: set[Path] = set()
        for entry in self._entries:
            with suppress(UserError, OSError):  # There may be none yet.
                listed.update(list_files(TableSettings(path=entry)))
        originals = listed | {self._base / name for name in known}
        rotated = set()
        for folder in {path.parent for path in originals}:
            with suppress(OSError):
                for path in set(folder.iterdir()) - listed:
                    match = _ROTATED.fullmatch(path.name)
                    if match and folder / (match[1] or match[3]) in originals:
                        rotated.add(path)
        files = []
        for path in sorted(listed | rotated, key=_age):
            with suppress(OSError):
                stat, name = path.stat(), path.relative_to(self._base).as_posix()
                if stat.st_size and not name.endswith(_UNFINISHED):
                    stamp = stat.st_size, stat.st_mtime_ns
                    files.append(
                        File(path, name, stat.st_size, stat.st_mtime, stamp, path in listed)
                    )
        return files


def _rotation(name: str) -> tuple[str, int] | None:
    """Return the name that a rotated file had, and how many rotations ago, where it says."""
    match = _ROTATED.fullmatch(name)
    if match and match[1] and re.search(r"\.[A-Za-z]+$", match[1]):
        return match[1], int(match[2] or 0)
    return None


def _age(path: Path) -> tuple[object, ...]:
    """Order by name, with 9 before 10, but x.csv.2 before x.csv.1 before x.csv."""
    if rotation := _rotation(str(path)):
        return _natural(rotation[0]), -rotation[1], 0, str(path)
    return _natural(str(path)), 0, 1, ""


def _natural(name: str) -> list[str | int]:
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"([0-9]+)", name))]
