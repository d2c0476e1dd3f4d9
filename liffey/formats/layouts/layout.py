"""Finding the header among a table's first rows, below any title, or doing without one."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from liffey.errors import UserError
from liffey.formats.layouts.headers import Fields, Headers, describe
from liffey.formats.limits import MAX_COLUMNS
from liffey.formats.settings import TableSettings

TOP_ROWS = 60
Rows = Sequence[tuple[int, Sequence[str]]]
"""Rows that are not empty, each with the line on which it ends."""

WKT_START = r"(?i)^\s*(?:srid=\d+;)?\s*(?:multi)?(?:point|linestring|polygon)[ zm]*(?:\(|empty)"
_VALUE = re.compile(r"\s*[-+]?\d[\d.,:/ TZ+-]*$")


class NoHeader(UserError):
    """A file has no header, and its columns are not a well-known file's."""

    def __init__(self, source: str, table: str, rows: Rows, width: int) -> None:
        self.rows = [row for _, row in rows if len(row) == width]
        example = ", ".join(self.rows[0][:20])[:300]
        super().__init__(
            f"{source}: there is no header, so its {width} columns must be named. Set columns = "
            f'["time", ...] in [{table}], with a name for each of: {example}'
        )


@dataclass(frozen=True)
class Layout:
    fields: Fields
    header_line: int
    """Data starts after this line. It is 0 where there is no header."""
    width: int
    least: int
    """The fields that a row must have. Those after them have no name."""
    notes: dict[str, str]


def usual_width(rows: Rows) -> tuple[int, int]:
    """Return the commonest number of fields above one, and how many rows have it."""
    widths = Counter(len(row) for _, row in rows if len(row) > 1)
    return max(widths.items(), key=lambda item: item[::-1], default=(1, 0))


def has_header(rows: Rows, headers: Headers, source: str) -> bool:
    return _header(rows, headers, source) is not None


def _header(rows: Rows, headers: Headers, source: str) -> tuple[int, Sequence[str]] | None:
    for (line, row), (_, below) in zip(rows, [*rows[1:], (0, ())], strict=False):
        if len(row) > 1 and not _is_data(row):
            if len(row) > MAX_COLUMNS:
                raise UserError(f"{source}, line {line}: over the limit of {MAX_COLUMNS} columns.")
            try:
                if not headers.lacking(headers.match(row, source)):
                    return line, row
                # Positions as WKT show what they are, whatever their header.
                pairs = zip(row, below, strict=False)
                named = ["wkt" if re.match(WKT_START, cell) else header for header, cell in pairs]
                if (
                    len(named) == len(row)
                    and "wkt" in named
                    and not headers.lacking(headers.match(named, source))
                ):
                    return line, named
            except UserError:
                # Group names above the real header may repeat. If none follows, it is said later.
                continue
    return None


def _is_data(row: Sequence[str]) -> bool:
    return 3 * sum(bool(_VALUE.match(cell)) for cell in row) >= sum(bool(c.strip()) for c in row)


def find_layout(rows: Rows, headers: Headers, settings: TableSettings, source: str) -> Layout:
    if not settings.columns and (found := _header(rows, headers, source)):
        below = next((row for row in rows if row[0] > found[0]), None)
        if below and (named := headers.with_units(found[1], below[1])):
            found = below[0], named
        return _layout(*found, len(found[1]), headers, source, f"line {found[0]}")
    width, _ = usual_width(rows)
    if width > MAX_COLUMNS:
        raise UserError(f"{source}: over the limit of {MAX_COLUMNS} columns.")
    full = [(line, row) for line, row in rows if len(row) == width] or list(rows)
    filled = max((i + 1 for _, row in full for i, c in enumerate(row) if c.strip()), default=0)
    wordy = not any(_VALUE.match(cell) for cell in full[0][1])
    if names := settings.columns:
        if not filled <= len(names) <= width and all(len(row) != len(names) for _, row in rows):
            raise UserError(
                f"{source}, line {full[0][0]}: there are {width} columns, but columns in "
                f"[{headers.schema.name}] names {len(names)}. Name every column, in order."
            )
        line = full[0][0] if wordy else 0
        return _layout(
            line,
            names,
            max(len(names), width if filled <= len(names) else 0),
            headers,
            source,
            "named by the columns setting",
        )
    first_data = next((i for i, (_, row) in enumerate(full) if _is_data(row)), len(full))
    titles = [(line, row) for line, row in full[:first_data] if 2 * sum(map(bool, row)) > filled]
    if titles or width == 1:
        line, row = max(
            titles or full,
            key=lambda title: len(headers.match(title[1], f"{source}, line {title[0]}")),
        )
        return _layout(line, row, len(row), headers, source, f"line {line}")
    if names := headers.layout(width) or headers.layout(filled):
        return _layout(0, names, width, headers, source, f"none; the usual {len(names)} columns")
    raise NoHeader(source, headers.schema.name, full[first_data:] or full, width)


def _layout(
    line: int, names: Sequence[str], width: int, headers: Headers, source: str, note: str
) -> Layout:
    fields = headers.require(names, f"{source}, line {line}" if line else source)
    least = max(index + 1 for index, name in enumerate(names) if name.strip())
    return Layout(fields, line, width, least, {"header": note, **describe(fields, names)})
