"""Finding a table's files and opening them, with gzip and zip undone within limits."""

import glob
import gzip
import os
import zipfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from pathlib import Path
from typing import IO

from liffey.errors import UserError
from liffey.formats.limits import MAX_DOCUMENT, MAX_EXPANSION, MB, SMALL_ARCHIVE
from liffey.formats.settings import TableSettings
from liffey.storage.names import REJECTED

HEAD = 64 * 1024
ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_GZIP = b"\x1f\x8b"
_NOT_DATA = {".md", ".pdf", ".toml", ".html", ".docx", ".png", ".jpg", ".ini", ".db", ".log"}
_HIDDEN = (".", "~$", "__MACOSX")
_DAMAGED = (EOFError, zlib.error, gzip.BadGzipFile, zipfile.BadZipFile, UnicodeDecodeError)


def list_files(settings: TableSettings) -> list[Path]:
    """Return the files that `path` names, sorted, each once."""
    entries = settings.path if isinstance(settings.path, tuple) else (settings.path,)
    if not entries or "" in entries:
        raise UserError("A table has no files. Set its path.")
    return sorted({Path(file) for entry in entries for file in expand(Path(entry))})


def expand(path: Path) -> list[str]:
    """Return the files of one entry, as text: a followed folder is listed again and again."""
    if os.path.isdir(path):  # noqa: PTH112 - this one is false for a name that is too long
        if not (found := _data_in(str(path), top=True)):
            raise UserError(f"{path}: the folder has no data files. Check the path.")
        return found
    if os.path.exists(path):  # noqa: PTH110
        if not path.is_file():
            raise UserError(f"{path}: this is not a regular file. Save its content to one.")
        return [str(path)]
    # A folder that exists is taken as written, even with [brackets] in its name.
    base = next((p for p in path.parents if os.path.isdir(p)), Path())  # noqa: PTH112
    matches = glob.glob(str(path.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
    if not matches:
        what = "no file matches" if glob.has_magic(path.name) else "no such file"
        raise UserError(f"{path}: {what}. Check the path.")
    paths = [os.path.join(base, match) for match in matches]  # noqa: PTH118
    files = list(filter(os.path.isfile, paths))
    return files or [file for each in filter(os.path.isdir, paths) for file in expand(Path(each))]


def _data_in(folder: str, top: bool = False) -> list[str]:
    with suppress(PermissionError), os.scandir(folder) as entries:
        shown = [entry for entry in entries if not entry.name.startswith(_HIDDEN)]
        files = [entry for entry in shown if entry.is_file() and _is_data(entry.name)]
        # A run's own results may lie among its data, and must not be the next run's input.
        if top or not any(map(_marks_results, files)):
            inner = [_data_in(e.path) for e in shown if e.is_dir(follow_symlinks=False)]
            return [entry.path for entry in files] + [path for paths in inner for path in paths]
    return []


def _marks_results(path: os.DirEntry[str]) -> bool:
    if path.name in (REJECTED, f"{REJECTED}.partial"):
        with suppress(OSError), Path(path).open("rb") as file:
            return file.readline(100) == b"source,line,reason,text\n"
    return False


def _is_data(path: str) -> bool:
    """Leave out what folders and archives collect beside the data."""
    *_, name = parts = path.split("/")
    hidden = any(part.startswith(_HIDDEN) and part not in (".", "..") for part in parts)
    stem, dot, suffix = name.lower().rpartition(".") if "." in name else (name.lower(), "", "")
    return not (hidden or stem in ("readme", "license", "licence") or dot + suffix in _NOT_DATA)


def source_names(paths: Sequence[Path]) -> list[str]:
    """Name each file from the deepest folder that holds them all."""
    if not paths:
        return []
    base = os.path.commonpath([path.absolute().parent for path in paths])
    return [path.absolute().relative_to(base).as_posix() for path in paths]


class Reader:
    """A file's bytes, which stop with an error if the archive is damaged or a bomb."""

    def __init__(
        self, stream: IO[bytes] | gzip.GzipFile, name: str, packed: Callable[[], int] | None
    ) -> None:
        """`packed` says how much of an archive has been used, at most."""
        self._stream, self._name, self._packed = stream, name, packed
        self._given = 0

    def read(self, size: int) -> bytes:
        """Return `size` bytes, or fewer at the end."""
        with _explained(self._name):
            data = self._stream.read(size)
        self._given += len(data)
        if self._packed is not None:
            _limit_expansion(self._name, self._given, self._packed())
        return data

    def to_line_end(self, size: int) -> int:
        """Return `size`, or a little more if that ends a line and so saves copying the bytes."""
        if self._packed is not None:
            return size
        with _explained(self._name):
            self._stream.seek(self._given + size)
            beyond = self._stream.read(1024)
            self._stream.seek(self._given)
        return size + beyond.find(b"\n") + 1


def _limit_expansion(name: str, size: int, packed: int) -> None:
    if size > max(SMALL_ARCHIVE, MAX_EXPANSION * packed):
        raise UserError(
            f"{name}: it unpacks to over {MAX_EXPANSION} times its size, which is the limit. "
            "If it is real data, unpack it first."
        )


@contextmanager
def _explained(name: str) -> Iterator[None]:
    try:
        yield
    except _DAMAGED as error:
        raise UserError(
            f"{name}: the archive is truncated or damaged ({error}). Fetch or copy it again."
        ) from None
    except (RuntimeError, ValueError) as error:
        raise UserError(f"{name}: it cannot be unpacked ({error}). Unpack it first.") from None
    except OSError as error:
        raise UserError(f"{name}: it cannot be read ({error.strerror or error}).") from None


def _archive(path: Path) -> zipfile.ZipFile:
    """Keep the last zip file open: listing its members again for each would take quadratic time."""
    status = path.stat()
    return _opened(path, status.st_ino, status.st_size, status.st_ctime_ns)


@lru_cache(maxsize=1)
def _opened(path: Path, *_version: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


@dataclass(frozen=True)
class Source:
    """A file, or one member of a zip file."""

    name: str
    path: Path
    member: str | None = None

    @contextmanager
    def open(self) -> Iterator[Reader]:
        with ExitStack() as stack:
            with _explained(self.name):
                stream: IO[bytes] | gzip.GzipFile
                packed: Callable[[], int] | None = None
                if self.member is None:
                    stream = stack.enter_context(self.path.open("rb"))
                else:
                    stream = stack.enter_context(_archive(self.path).open(self.member))
                    packed = partial(int, _archive(self.path).getinfo(self.member).compress_size)
                magic = stream.read(2)
                stream.seek(0)
                if magic == _GZIP:
                    packed = packed or stream.tell
                    stream = stack.enter_context(gzip.GzipFile(fileobj=stream))
            yield Reader(stream, self.name, packed)

    def head(self) -> bytes:
        with self.open() as reader:
            return reader.read(HEAD)

    def whole(self, limit: int = MAX_DOCUMENT) -> bytes:
        parts: list[bytes] = []
        with self.open() as reader:
            while part := reader.read(MB):
                parts.append(part)
                if (len(parts) - 1) * MB + len(part) > limit:
                    raise UserError(
                        f"{self.name}: it is over the limit of {limit // MB} MB for one document. "
                        "Split it, or save it as CSV or JSON Lines."
                    )
        return b"".join(parts)

    def members(self) -> list["Source"]:
        """Return the data files in a zip file. Any other file, or a workbook, stands for itself."""
        with _explained(self.name), self.path.open("rb") as stream:
            if stream.read(4) not in ZIP:
                return [self]
            entries = [e for e in _archive(self.path).infolist() if not e.filename.endswith("/")]
        names = sorted({entry.filename for entry in entries})
        if "[Content_Types].xml" in names:
            return [self]
        _limit_expansion(self.name, sum(e.file_size for e in entries), self.path.stat().st_size)
        return [Source(f"{self.name}/{name}", self.path, name) for name in names if _is_data(name)]


def sources_of(settings: TableSettings) -> list[Source]:
    """Return the table's files, with each zip file replaced by its chosen members."""
    paths, sources = list_files(settings), []
    for path, name in zip(paths, source_names(paths), strict=True):
        members = Source(name, path).members()
        chosen = [each for each in members if _is_chosen(each.member, settings.members)]
        if members and not chosen:
            names = ", ".join(str(each.member) for each in members[:10])
            raise UserError(f"{name}: members names none of its files, which are: {names}.")
        sources += chosen
    return sources


def _is_chosen(member: str | None, patterns: Sequence[str] | None) -> bool:
    if member is None or patterns is None:
        return True
    return member in patterns or any(fnmatchcase(member, pattern) for pattern in patterns)


def single(path: Path, name: str | None = None) -> Source:
    """Return the file, or its member if it is a zip file that has only one."""
    source = Source(name or path.name, path)
    members = source.members()
    return members[0] if len(members) == 1 else source


@contextmanager
def open_file(path: Path) -> Iterator[Reader]:
    """Open a file for reading, through gzip or a zip file of one member."""
    with single(path).open() as reader:
        yield reader


def read_document(path: Path, limit: int = MAX_DOCUMENT) -> bytes:
    """Return all of a file, unpacked, unless it is over `limit` bytes."""
    return single(path).whole(limit)
