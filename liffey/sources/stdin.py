"""Standard input, as CSV or JSON Lines.

A resumed run that is given the same bytes again skips those it has read. Given others, it takes
them as a new text.
"""

import os
import re
import select
import sys
import time
from typing import Any

from liffey.errors import UserError
from liffey.formats.feeds.gtfs_message import is_message
from liffey.formats.opening.files import HEAD
from liffey.formats.schema import Schema
from liffey.sources.background import BackgroundSource, Control, Steps
from liffey.sources.lines import CHUNK, Lines
from liffey.sources.settings import StreamSettings

NAME = "standard input"
_KNOWN_BY = 2048
_GATHER_SECONDS = 0.05
_MOST_GATHERED = 4 * CHUNK
_DOCUMENT = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<[?\w]|\[\s*[\[{]|\{\s*\n)")


def stdin_source(settings: StreamSettings, schema: Schema, timezone: str) -> BackgroundSource:
    def read(part: str, state: Any, control: Control) -> Steps:
        offset, line, known, sample = state or (0, 1, b"", b"")
        stream = _Stream(control)
        while len(stream.head) < len(known) and known.startswith(stream.head) and stream.fill():
            pass
        if not stream.head.startswith(known):
            offset, line = 0, 1
        stream.skip(offset)
        lines = Lines(NAME, lambda: stream.head, sample, settings, schema, timezone)
        while not control.stop.is_set():
            if taken := lines.take(stream.rest, line, stream.ended):
                block, used, line = taken
                stream.skip(used)
                offset += used
                yield block, (offset, line, stream.head[: min(offset, _KNOWN_BY)], lines.sample)
            if stream.ended:
                return
            stream.fill()

    return BackgroundSource(lambda: [NAME], read)


class _Stream:
    def __init__(self, control: Control) -> None:
        self._control = control
        self.head = self.rest = b""
        self.ended = False

    def fill(self) -> bool:
        self._control.caught_up = True
        # Not sys.stdin.buffer, whose lock a waiting thread would hold as Python exits.
        data = os.read(sys.stdin.fileno(), CHUNK)
        self._control.caught_up = False
        self.ended = not data
        # A pipe holds only 64 KB, and a block has a price, however few its lines.
        until = time.monotonic() + _GATHER_SECONDS
        while data and len(data) < _MOST_GATHERED and (left := until - time.monotonic()) > 0:
            ready, _, _ = select.select([sys.stdin.fileno()], [], [], left)
            if not (more := ready and os.read(sys.stdin.fileno(), CHUNK)):
                break
            data += more
        self.head += data[: HEAD - len(self.head)]
        self.rest += data
        if self.head.startswith((b"\x1f\x8b", b"PK\x03\x04", b"PAR1")):
            raise UserError(f"{NAME} must be plain CSV or JSON Lines. Unpack it first, as by zcat.")
        if _DOCUMENT.match(self.head) or is_message(self.head[:_KNOWN_BY]):
            raise UserError(
                f"{NAME} must be CSV or JSON Lines, one row to a line. Save this document to a "
                "file and give its path, or give its url."
            )
        return not self.ended

    def skip(self, size: int) -> None:
        while size > len(self.rest) and not self.ended:
            size, self.rest = size - len(self.rest), b""
            self.fill()
        self.rest = self.rest[size:]
