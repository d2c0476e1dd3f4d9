"""CSV and its kin.

Polars parses every line that is regular. The rest go one by one through `csv`, so that a stray
quote or a ragged row costs only itself, and every row keeps its exact line number.
"""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

import numpy as np
import polars as pl

from liffey.formats.layouts.headers import Headers
from liffey.formats.layouts.layout import TOP_ROWS, Rows, find_layout, has_header, usual_width
from liffey.formats.layouts.raw import Raw, line_numbers, rejections
from liffey.formats.limits import MAX_RECORD_LINES
from liffey.formats.opening.text import Chunk, count_byte
from liffey.formats.schema import LINE
from liffey.formats.settings import TableSettings

_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_OPENS_QUOTE = re.compile(rb'(?:^(?!"(?:[,;\t|]|\r?$))|[,;\t|] *)"(?:[^"]|"")*+$')


def whole_records(data: bytes, end: int) -> int:
    """Move the end of a chunk back to before a quoted value that is still open there."""
    stop = end
    for _ in range(MAX_RECORD_LINES):
        if stop <= 0:
            break
        start = data.rfind(b"\n", 0, stop - 1) + 1
        if data.count(b'"', start, stop) % 2:
            opens = _OPENS_QUOTE.search(data[start : stop - 1]) and stop - start < 1 << 16
            return start if opens else end
        stop = start
    return end


def _record(lines: Sequence[str], separator: str) -> tuple[list[str], int] | None:
    """Split the record that starts these lines. Return it and its lines, unless it is broken."""
    for strict, source in (True, lines), (False, lines[:1]):
        ended = (line + "\n" for line in source)
        reader = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=strict)
        with suppress(csv.Error):
            cells = next(reader)
            # Leniency is for spaces after a closing quote, not for a quote that never closes.
            if strict or not cells[-1].endswith("\n"):
                return cells, reader.line_num
    return None


def _top_rows(lines: list[str], first: int, separator: str) -> Rows:
    rows: list[tuple[int, Sequence[str]]] = []
    at = 0
    while at < len(lines) and len(rows) < TOP_ROWS:
        cells, used = _record(lines[at : at + MAX_RECORD_LINES], separator) or ([lines[at]], 1)
        at += used
        if any(cell.strip() for cell in cells):
            rows.append((first + at - 1, cells))
    return rows


def _may_have_empty_rows(frame: pl.DataFrame) -> bool:
    for name in sorted(frame.columns, key=lambda name: not frame[name].dtype.is_numeric()):
        values = frame[name]
        filled = values.is_not_null()
        if not values.dtype.is_numeric():
            filled &= values.cast(pl.String).str.contains(r"[^\s\x00\x1a]")
        if filled.all():
            return False
        frame = frame.filter(~filled)
    return True


class Delimited:
    """The parser of one file, set up from its first lines."""

    def __init__(self, head: Chunk, source: str, headers: Headers, settings: TableSettings) -> None:
        lines = head.data.decode().split("\n")[:-1]
        tried: dict[str, Rows] = {}
        present = [each for each in _SEPARATORS if each.encode() in head.data]
        for separator in settings.separator or present or ",":
            tried[separator] = rows = _top_rows(lines, head.first, separator)
            if not settings.columns and has_header(rows, headers, source):
                break
        else:
            wanted = len(settings.columns or ())
            widths = {each: usual_width(rows) for each, rows in tried.items()}
            separator = max(
                widths, key=lambda s: (widths[s][0] == wanted, widths[s][0] * widths[s][1] ** 2)
            )
        self._separator = separator
        self.layout = find_layout(tried[separator] or [(1, [""])], headers, settings, source)
        between = _SEPARATORS.get(separator, repr(separator))
        self._notes = {"format": f"text with {between} between fields", **self.layout.notes}
        mark = f"\\x{ord(separator):02x}"
        cell = f'(?:"(?:[^"]|"")*"|[^"{mark}]*)'
        self._regular = f"^{cell}(?:{mark}{cell}){{{self.layout.width - 1}}}$"
        bare = f'[^"\\n{mark}]*'
        self._needless_quotes = f'^(?:(?:"{bare}"|{bare})[\\n{mark}])*$'
        self._empty = f'^[\\s"\\x00\\x1a{mark}]*$'

    def parse(self, chunk: Chunk, types: Mapping[str, pl.DataType]) -> Raw:
        chunk = chunk.after(self.layout.header_line)
        frame = self._parse_clean(chunk, types)
        if frame is None:
            return self._parse_untidy(chunk)
        return Raw(
            frame, self.layout.fields, chunk.text, rejections(), self._notes, self._separator
        )

    def _parse_clean(self, chunk: Chunk, types: Mapping[str, pl.DataType]) -> pl.DataFrame | None:
        """Parse the chunk in one call, if every line is a row of the right width."""
        data, separators = chunk.data, chunk.count * (self.layout.width - 1)
        if not data or count_byte(data, self._separator) != separators:
            return None
        if b'"' in data:
            if not chunk.as_value().str.contains(self._needless_quotes).item():
                return None
            data = data.translate(None, b'"')
        # Where whole numbers were expected, only its text shows what 1.000 is.
        fewer = {name: kind for name, kind in types.items() if kind != pl.Int32}
        for attempt in (types, fewer, {}) if types else ({},):
            with suppress(pl.exceptions.PolarsError):
                frame, last = self._read(data, attempt, quote=None)
                # With the right total, where no row is short none is long.
                even = not last.has_nulls() or self._evenly_spread(data)
                if len(frame) == chunk.count and even and not _may_have_empty_rows(frame):
                    return frame.insert_column(0, line_numbers(chunk.first, chunk.count))
                return None
        return None

    def _evenly_spread(self, data: bytes) -> bool:
        """Say whether each line has its share of the separators."""
        array, each = np.frombuffer(data, np.uint8), self.layout.width - 1
        ends, marks = (np.flatnonzero(array == ord(byte)) for byte in ("\n", self._separator))
        return np.array_equal(marks.searchsorted(ends), each * np.arange(1, len(ends) + 1))

    def _read(
        self, data: bytes, types: Mapping[str, pl.DataType], quote: str | None
    ) -> tuple[pl.DataFrame, pl.Series]:
        """Return the fields, and the last column whether or not it is one."""
        at = {n: str(f.index) for n, f in self.layout.fields.items() if types.get(n) != pl.Null}
        schema: dict[str, pl.DataType] = {str(i): pl.String() for i in range(self.layout.width)}
        schema.update({at[name]: types[name] for name in at.keys() & types.keys()})
        last = str(self.layout.width - 1)
        frame = pl.read_csv(
            data,
            has_header=False,
            separator=self._separator,
            quote_char=quote,
            encoding="utf8-lossy",  # A chunk is valid UTF-8 already, and this skips the check.
            schema=schema,
            columns=sorted(map(int, {*at.values(), last})),
        )
        columns = [frame[index].rechunk().alias(name) for name, index in at.items()]
        return pl.DataFrame(columns), frame[last]

    def _parse_untidy(self, chunk: Chunk) -> Raw:
        fields, lines = self.layout.fields, chunk.lines()
        table = pl.DataFrame([line_numbers(chunk.first, chunk.count), lines])
        table = table.filter(~lines.str.contains(self._empty))
        regular = table["text"].str.contains(self._regular)
        # With no quote in the chunk, no short line can be part of a longer record.
        found = table["text"].str.count_matches(self._separator, literal=True) + 1
        short = (found < self.layout.least) & (b'"' not in chunk.data)
        reason = f"expected {self.layout.least} fields, found " + found.filter(short).cast(
            pl.String
        )
        cut = table.filter(short).select(line=LINE, reason=reason, text="text")
        rows: list[list[object]] = []
        bad: list[tuple[int, str, str]] = []
        spans: dict[int, int] = {}
        for line, cells, used, fault in self._irregular(
            table.filter(~regular & ~short), lines, chunk.first
        ):
            if fault:
                bad.append((line, fault, cells[0]))
                continue
            rows.append([line, *(cells[field.index] or None for field in fields.values())])
            if used > 1:
                spans[line] = used
        schema = {LINE: pl.Int64(), **dict.fromkeys(fields, pl.String())}
        frame = pl.DataFrame(rows, schema, orient="row")
        inner = [line + i for line, used in spans.items() for i in range(1, used)]
        table = table.filter(regular & ~pl.col(LINE).is_in(inner))
        if len(table):
            parsed, _ = self._read((table["text"].str.join("\n").item() + "\n").encode(), {}, '"')
            frame = pl.concat([parsed.insert_column(0, table[LINE]), frame]).sort(LINE)

        def text(wanted: Sequence[int]) -> list[str]:
            every = [line + i for line in wanted for i in range(spans.get(line, 1))]
            found = iter(chunk.text(every))
            return ["\n".join(next(found) for _ in range(spans.get(line, 1))) for line in wanted]

        rejected = pl.concat([cut, rejections(bad)]).sort("line")
        return Raw(frame, fields, text, rejected, self._notes, self._separator)

    def _irregular(
        self, table: pl.DataFrame, lines: pl.Series, first: int
    ) -> Iterator[tuple[int, list[str], int, str | None]]:
        """Yield each record's line, its cells and the lines it used, or its text and a reason."""
        done = 0
        width, least = self.layout.width, self.layout.least
        for line, text in table.iter_rows():
            if line < done:
                continue
            if '"' in text:
                following = (
                    lines.slice(line - first, MAX_RECORD_LINES).to_list()
                    if text.count('"') % 2
                    else [text]
                )
                record = _record(following, self._separator)
            else:
                record = text.split(self._separator), 1
            cells, used = record or ([], 1)
            if len(cells) >= least and not any(cell.strip() for cell in cells[width:]):
                done = line + used
                yield line, cells, used, None
            elif record is None or used > 1:
                yield line, [text], 1, "a quote is not closed"
            else:
                yield line, [text], 1, f"expected {least} fields, found {len(cells)}"
