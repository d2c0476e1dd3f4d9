"""A file that grows under another name, and survives a crash with no line lost or repeated."""

import errno
import fcntl
import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from io import FileIO
from pathlib import Path

from liffey.errors import UserError

_FULL = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def writing(path: Path | str) -> Iterator[None]:
    """Turn a full disk, or a folder that cannot be written, into a message."""
    try:
        yield
    except (FileExistsError, NotADirectoryError) as error:
        raise UserError(
            f"{path}: cannot write: a file is where a folder must be. Choose another folder."
        ) from error
    except OSError as error:
        remedy = "Make room or choose" if error.errno in _FULL else "Correct that or choose"
        raise UserError(
            f"{path}: cannot write: {error.strerror or error}. {remedy} another folder, then run "
            "the same command again."
        ) from error


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder, and keep other runs out of it. The lock goes when the process does."""
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        handle = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(
                f"{folder} is in use by another run. Stop that, or use another folder."
            ) from None
        yield
    finally:
        os.close(handle)


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file at one stroke."""
    file = PartialFile(path)
    file.append(data)
    file.publish()
    file.close()


def checksum(path: Path, size: int = -1) -> list[int]:
    """Return the length and CRC of a file, or of its first `size` bytes."""
    length = crc = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 20 if size < 0 else min(1 << 20, size - length)):
            length, crc = length + len(chunk), zlib.crc32(chunk, crc)
    return [length, crc]


def fingerprint(path: Path) -> list[str | int]:
    """Return a file's name, its size and the CRC of its first megabyte: quick, but not proof."""
    return [path.name, path.stat().st_size, checksum(path, 1 << 20)[1]]


class PartialFile:
    """Appends to `NAME.partial` until `publish` renames it to `NAME`.

    Given what `snapshot` returned, it goes back to that moment. Nothing on disk is touched
    before the first `append`.
    """

    def __init__(self, path: Path, saved: Sequence[int] | None = None) -> None:
        self.path, self.partial = path, path.with_name(f"{path.name}.partial")
        self.size, self.crc = saved or (0, 0)
        self.published = False
        self._file: FileIO | None = None

    def append(self, data: bytes) -> None:
        with writing(self.path):
            file, rest = self._file or self._open(), memoryview(data)
            while rest:
                rest = rest[file.write(rest) :]
        self.size, self.crc = self.size + len(data), zlib.crc32(data, self.crc)

    def publish(self) -> None:
        """Give the file its name. It can still be appended to."""
        self.append(b"")
        if not self.published:
            with writing(self.path):
                self.partial.replace(self.path)
            self.published = True

    def withdraw(self) -> None:
        """Undo `publish`."""
        if self.published:
            self.path.replace(self.partial)
            self.published = False

    def snapshot(self, durable: bool = True) -> list[int]:
        if durable and self._file:
            with writing(self.path):
                os.fsync(self._file.fileno())
        return [self.size, self.crc]

    def close(self) -> None:
        if self._file:
            self._file.close()
            self._file = None

    def _open(self) -> FileIO:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if self.size:
            found = self.partial if self.partial.exists() else self.path
            if not found.exists() or checksum(found, self.size) != [self.size, self.crc]:
                raise UserError(
                    f"{found} is not as the interrupted run left it, so the run cannot resume. "
                    "Use the same output folder as before, or start again with a new state folder. "
                    "If another run has used that folder since, give its `stopped` folder."
                )
            found.replace(self.partial)
        self._file = FileIO(self.partial, "a")
        self._file.truncate(self.size)
        return self._file
