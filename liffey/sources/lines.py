"""CSV or JSON Lines that is still being written, of which only whole lines may be read."""

import logging
from collections.abc import Callable
from contextlib import suppress

from liffey.errors import UserError
from liffey.formats.layouts.delimited import whole_records
from liffey.formats.limits import MAX_LINE, MB
from liffey.formats.opening.files import HEAD
from liffey.formats.opening.text import decode, encoding_of
from liffey.formats.schema import Block, Schema
from liffey.formats.tables import LineParser, TableSettings
from liffey.sources.blocks import convert_apart, no_rows, renumbered

CHUNK = 256 * 1024
_TITLE_LINES = 8
_SAMPLE = 4096
_log = logging.getLogger("liffey")


class Lines:
    """Parses one growing text. `head` gives its first bytes, as far as they have come.

    `sample` is the start of the latest text that could be read by itself. It stands in for the
    header that a writer does not repeat after its file is truncated.
    """

    def __init__(
        self,
        source: str,
        head: Callable[[], bytes],
        sample: bytes,
        settings: TableSettings,
        schema: Schema,
        timezone: str,
    ) -> None:
        self.sample = sample
        self._source, self._head = source, head
        self._settings, self._schema, self._timezone = settings, schema, timezone
        self._parser: LineParser | None = None
        self._shift = 0
        self._warned = False

    def take(self, data: bytes, line: int, ended: bool) -> tuple[Block, int, int] | None:
        """Parse the whole lines that start `data`. Return them, their bytes and the next line."""
        if data.startswith(b"\0") and self.sample:
            # A writer that keeps its place in a truncated file leaves a hole before its lines.
            return no_rows(self._source), len(data) - len(data.lstrip(b"\0")), line
        end = len(data) if ended else whole_records(data, _whole_lines(data))
        if not end:
            return self._too_long(data, line) if len(data) > 2 * MAX_LINE else None
        parser = self._parser = self._parser or self._new_parser(data, ended)
        if parser is None:
            return None
        lines = data[:end].splitlines(keepends=True)

        def parse(first: int, last: int) -> Block:
            block = parser.parse(b"".join(lines[first:last]), line + first + self._shift)
            return renumbered(block, -self._shift) if self._shift else block

        def record(index: int) -> tuple[int, str]:
            return line + index, decode(lines[index].rstrip(), None)

        return convert_apart(parse, record, len(lines), self._source), end, line + len(lines)

    def _too_long(self, data: bytes, line: int) -> tuple[Block, int, int]:
        reason = f"the line is over the limit of {MAX_LINE // MB} MB"
        if not self.sample:
            raise UserError(
                f"{self._source}, line {line}: {reason}. "
                "Check that this is a table with one row to a line."
            )
        return no_rows(self._source, (line, reason, decode(data[:500], None))), len(data), line

    def _new_parser(self, data: bytes, ended: bool) -> LineParser | None:
        head = self._head()
        if encoding_of(head, self._settings.encoding).startswith(("utf-16", "utf-32")):
            raise UserError(f"{self._source}: UTF-16 cannot be read as it grows. Write UTF-8.")
        head = data[:HEAD] if head.startswith(b"\0") else head
        ended = ended and len(head) < HEAD
        head = head if ended else head[: _whole_lines(head)] or head
        if not head.strip() and len(head) < HEAD:
            return None
        try:
            parser = self._parser_for(head)
        except UserError as error:
            if borrowed := self._borrowed(head.splitlines()[0]):
                return borrowed
            if ended or len(head.splitlines()) > _TITLE_LINES or len(head) > HEAD // 2:
                raise
            if not self._warned:
                _log.warning("Waiting for more lines, in case these are a title. %s", error)
            self._warned = True
            return None
        self.sample = head[: _whole_lines(head[:_SAMPLE])] or head
        return parser

    def _borrowed(self, first: bytes) -> LineParser | None:
        """Return the sample's parser, if this text starts with the same header or with a row."""
        with suppress(UserError):
            if self.sample:
                parser, known = self._parser_for(self.sample), self.sample.splitlines()
                if first == known[0]:
                    return parser
                if len(parser.parse(first, len(known) + 1).rows):
                    _log.info("%s has no header: taking the one before.", self._source)
                    self._shift = len(known)
                    return parser
        return None

    def _parser_for(self, head: bytes) -> LineParser:
        return LineParser(head, self._source, self._schema, self._settings, self._timezone)


def _whole_lines(data: bytes) -> int:
    end = data.rfind(b"\n") + 1
    return data.rfind(b"\r", end, -1) + 1 or end  # A CR at the very end may be half of a CRLF.
