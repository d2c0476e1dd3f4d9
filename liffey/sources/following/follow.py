"""A file or folder that is read as it grows.

CSV and JSON Lines are read line by line. Any other file is read whole, once it has stopped
changing, and again whenever it is replaced.
"""

import logging
import time
import zlib
from bisect import insort
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

from liffey.errors import UserError
from liffey.formats.feeds import gtfs_message
from liffey.formats.opening.detection import table_format
from liffey.formats.opening.files import single
from liffey.formats.schema import Block, Schema
from liffey.formats.tables import read_blocks, read_document
from liffey.sources.background import BackgroundSource, Control, Steps
from liffey.sources.documents import Documents
from liffey.sources.following.offsets import START, Mark, Marks, advanced, is_packed, opened_at
from liffey.sources.following.watched import File, Watched
from liffey.sources.lines import CHUNK, Lines
from liffey.sources.settings import StreamSettings

LOOK_SECONDS = 0.1
STILL_SECONDS = 1.0
"""How long a file must stay unchanged to be taken as complete."""

_FINISHED = -1
_TEXTS = ("csv", "jsonl", None)
_MOST_OPEN = 16
_log = logging.getLogger("liffey")


def followed_source(settings: StreamSettings, schema: Schema, timezone: str) -> BackgroundSource:
    watched = Watched(settings)

    def read(part: str, state: Any, control: Control) -> Steps:
        follower = _Follower(settings, schema, timezone, state)
        if not watched.files(()):
            _log.warning("[%s]: nothing to read yet. Waiting for its files.", schema.name)
        yield None, follower.state
        pause = 0.0
        while not pause or control.wait(pause):
            control.caught_up = False
            began = time.thread_time()
            files = watched.files(follower.marks.named)
            listing = time.thread_time() - began
            for block in follower.read(files):
                yield block, follower.state
            pause = max(LOOK_SECONDS, 10 * listing)

    return BackgroundSource(lambda: ["files"], read)


def _is_still(file: File) -> bool:
    return abs(time.time() - file.changed) >= STILL_SECONDS


class _Follower:
    def __init__(self, settings: StreamSettings, schema: Schema, timezone: str, state: Any) -> None:
        fresh: Any = time.time(), (), {}, (), {}, b"", b""
        self._since, self._old, named, retired, whole, seen, self._sample = state or fresh
        self.marks = Marks(named, retired)
        self._whole: dict[str, tuple[tuple[int, int], int]] = dict(whole)
        """For files that are read whole: the stamp, and the blocks read so far."""
        self._reading = settings, schema, timezone
        self._documents = Documents(settings, schema, timezone, seen)
        self._updates: list[tuple[float, str, Path]] = []
        self._looked: dict[str, tuple[tuple[int, int], bool]] = {}
        self._unended: set[str] = set()
        self._passed: set[str] = set()
        """Files that had a later one at the last look."""
        self._busy: set[str] = set()
        """Those of them that have grown since, and so have a writer of their own."""
        self._open: dict[str, tuple[Mark, Lines]] = {}
        """The parsers of the latest few texts, each with the mark at which it stopped."""
        self._changing: dict[str, float] = {}
        self._told: dict[str, str] = {}
        self._proven = bool(self._sample or whole)

    @property
    def state(self) -> Any:
        marks = self.marks
        return (
            self._since,
            self._old,
            dict(marks.named),
            marks.retired,
            dict(self._whole),
            self._documents.seen,
            self._sample,
        )

    def read(self, files: list[File]) -> Iterator[Block]:
        snapshots: list[tuple[float, str, File]] = []
        whole_look = yield from self._look(files, snapshots)
        for made, _, file in sorted(snapshots):
            try:
                yield self._snapshot(file, made)
            except UserError as error:
                self._skip(file, error, _is_still(file))
        # A folder that is briefly out of reach must not be read again from the start.
        if files and whole_look:
            self._passed = {file.name for file in files[:-1]}
            self._forget_all_but({file.name for file in files})

    def _look(
        self, files: list[File], snapshots: list[tuple[float, str, File]]
    ) -> Generator[Block, None, bool]:
        """Read what has changed. Return False if a rotation under way cut the look short."""
        for file in files:
            still = _is_still(file)
            if file.rotated and file.name.endswith(".gz") and not still:
                return False  # Its last lines come before those of the next file.
            before = self._looked.get(file.name)
            if before == (file.stamp, still) and (
                file is files[-1] or file.name not in self._unended
            ):
                continue
            if before and before[0] != file.stamp and file.name in self._passed:
                self._busy.add(file.name)
            try:
                yield from self._file(file, still, file is files[-1], snapshots)
            except FileNotFoundError:
                return False
            except OSError as error:
                raise UserError(f"{file.name}: it cannot be read ({error.strerror}).") from None
            except UserError as error:
                if not file.path.exists():
                    return False
                self._skip(file, error, still or file.name in self._open)
            self._looked[file.name] = file.stamp, still
        return True

    def _skip(self, file: File, error: UserError, sure: bool) -> None:
        """One bad file must not end a run of months, but a bad first file is a bad setting.

        We are not `sure` of a file that may only be half written.
        """
        if not sure:
            return
        if not self._proven:
            raise error
        if self._told.get(file.name) != str(error):
            _log.error("%s The rest of this file is left unread until it changes.", error)
        self._told[file.name] = str(error)
        self._unended.discard(file.name)

    def _forget_all_but(self, names: set[str]) -> None:
        self.marks.keep(names)
        self._updates = [entry for entry in self._updates if entry[1] in names]
        self._unended &= names
        self._busy &= names
        for table in self._whole, self._looked, self._open, self._changing, self._told:
            for name in table.keys() - names:
                del table[name]

    def _file(
        self, file: File, still: bool, last: bool, snapshots: list[tuple[float, str, File]]
    ) -> Iterator[Block]:
        settings, schema, timezone = self._reading
        head = single(file.path, file.name).head()
        feed = self._documents.format(head)
        holed = head.startswith(b"\0\0\0\0") and bool(self._sample)
        if holed or (not feed and table_format(file.name, head, settings) in _TEXTS):
            yield from self._text(file, head, still, last)
            return
        if not (file.listed and (still or (feed and self._restless(file)))):
            return
        if still:
            self._changing.pop(file.name, None)
        stamp, done = self._whole.get(file.name, (file.stamp, 0))
        done = done if stamp == file.stamp else 0
        if feed:
            made, has_vehicles = file.changed, True
            if feed == "gtfs-rt":
                stated, has_vehicles, _ = gtfs_message.outline(read_document(file.path), file.name)
                made = stated or made
            if not has_vehicles:
                self._updates = [entry for entry in self._updates if entry[1] != file.name]
                insort(self._updates, (made, file.name, file.path))
            elif done != _FINISHED:
                snapshots.append((made, file.name, file))
        elif done != _FINISHED:
            blocks = read_blocks(settings.model_copy(update={"path": file.path}), schema, timezone)
            for count, block in enumerate(islice(blocks, done, None), done + 1):
                self._whole[file.name], self._proven = (file.stamp, count), True
                yield replace(block, source=file.name)
            self._whole[file.name] = file.stamp, _FINISHED

    def _restless(self, file: File) -> bool:
        """Say whether a feed is replaced too often ever to be still. Half of one does no harm."""
        since = self._changing.setdefault(file.name, time.monotonic())
        return time.monotonic() - since > 2 * STILL_SECONDS

    def _snapshot(self, file: File, made: float) -> Block:
        def load(path: Path) -> gtfs_message.Message:
            return gtfs_message.parse(read_document(path), path.name)

        if self._updates:
            positions = self._documents.positions
            with suppress(UserError):  # It is being replaced, and will be looked at again.
                positions.catch_up(self._updates, made, load)
        snapshot = self._documents.snapshot(read_document(file.path), file.name)
        block = self._documents.block(snapshot, file.name)
        self._whole[file.name], self._proven = (file.stamp, _FINISHED), True
        return block

    def _lines(self, file: File, mark: Mark) -> Lines:
        stopped, lines = self._open.pop(file.name, (None, None))
        if lines is None or stopped != mark:
            lines = Lines(file.name, lambda: single(file.path).head(), self._sample, *self._reading)
        if len(self._open) >= _MOST_OPEN:
            del self._open[next(iter(self._open))]
        self._open[file.name] = mark, lines
        return lines

    def _is_old(self, file: File, head: bytes) -> bool:
        """Say whether a file was rotated away before we began. Packing it makes it look new."""
        known_by = zlib.crc32(head)
        if not file.listed and file.changed < self._since and known_by not in self._old:
            self._old += (known_by,)
        return not file.listed and known_by in self._old

    def _text(self, file: File, head: bytes, still: bool, last: bool) -> Iterator[Block]:
        mark, beyond = self.marks.find(file.path, head)
        if beyond and (file.rotated or (not still and file.size < beyond[0])):
            # It is a copy, perhaps still being made, of what has been read further.
            self.marks.assign(file.name, beyond)
            return
        if mark == START and self._is_old(file, head):
            return
        self.marks.assign(file.name, mark)
        packed = is_packed(file.path)
        if packed and not still:
            return
        # A last line with no line end is whole only if the writer has moved on to a later file.
        left = still and not last and file.name not in self._busy
        lines, rest = self._lines(file, mark), b""
        with opened_at(file.path, mark) as read:
            if read is None or not single(file.path).head().startswith(head):
                raise FileNotFoundError
            while True:
                data = read(CHUNK)
                rest += data
                ended = not data and (packed or (left and mark[0] + len(rest) == file.size))
                if taken := lines.take(rest, mark[1], ended):
                    block, used, line = taken
                    if mark[0] + used > len(head) and len(head) < CHUNK // 8:
                        head += rest[len(head) - mark[0] : used]
                    mark = advanced(mark, rest[:used], line, head)
                    self.marks.advance(file.name, mark)
                    self._open[file.name], self._sample = (mark, lines), lines.sample
                    rest, self._proven = rest[used:], self._proven or block.rows.height > 0
                    yield block
                if not data:
                    break
        self._unended.discard(file.name)
        if rest and file.name not in self._busy:
            self._unended.add(file.name)
