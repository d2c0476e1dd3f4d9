"""Typed rows from lines that come a few at a time."""

from functools import partial

from liffey.formats.fields.convert import Converter
from liffey.formats.layouts.delimited import Delimited
from liffey.formats.layouts.json_lines import JsonLines
from liffey.formats.opening import text
from liffey.formats.opening.detection import table_format
from liffey.formats.schema import Block, Schema
from liffey.formats.settings import TableSettings


class LineParser:
    """Parses further lines of a CSV or JSON Lines file that is growing, given its first lines."""

    def __init__(
        self,
        head: bytes,
        source: str,
        schema: Schema,
        settings: TableSettings,
        timezone: str = "UTC",
    ) -> None:
        self._source, self._encoding = source, text.encoding_of(head, settings.encoding)
        self._converter = Converter(schema, settings, timezone)
        chunk = self._chunk(head, 1)
        self._parser = (
            JsonLines(chunk, source, self._converter.headers)
            if table_format(source, head, settings) in ("jsonl", "json")
            else Delimited(chunk, source, self._converter.headers, settings)
        )
        self._converter.convert(self._parser.parse(chunk, {}), source)

    def parse(self, data: bytes, first_line: int) -> Block:
        """Parse whole lines, of which the first is `first_line`. The header is left out."""
        job = partial(self._parser.parse, self._chunk(data, first_line))
        return self._converter.run(job, self._source)

    def _chunk(self, data: bytes, first_line: int) -> text.Chunk:
        if self._encoding != "utf-8":
            data = text.decode(data, self._encoding).encode()
        return text.make_chunk(data, first_line, self._source)
