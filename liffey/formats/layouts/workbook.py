"""Excel workbooks."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager

import fastexcel
import polars as pl

from liffey.errors import UserError
from liffey.formats.layouts.headers import Headers
from liffey.formats.layouts.layout import TOP_ROWS, Rows, find_layout, has_header
from liffey.formats.layouts.raw import Job, from_frame, line_numbers, ready
from liffey.formats.layouts.spellings import QUARTERS
from liffey.formats.limits import MAX_CELLS, MAX_DOCUMENT, MB
from liffey.formats.opening.files import Source
from liffey.formats.schema import LINE
from liffey.formats.settings import TableSettings

_UNPACKED = 4 * MAX_DOCUMENT
_CELL = re.compile(rb"""\sr\s*=\s*["']([A-Za-z]+)(\d+)""")
_DAMAGED = (
    fastexcel.FastExcelError,
    zipfile.BadZipFile,
    zlib.error,
    EOFError,
    RuntimeError,
    ValueError,
)


@contextmanager
def _opened(source: Source) -> Iterator[fastexcel.ExcelReader]:
    data = source.whole()
    try:
        _limit_size(data, source.name)
        yield fastexcel.read_excel(data)
    except _DAMAGED as error:
        reason = str(error).partition("\n")[0][:200]
        raise UserError(
            f"{source.name}: the workbook cannot be read ({reason}). Save it again as xlsx or CSV."
        ) from None


def sheet_names(source: Source) -> list[str]:
    with _opened(source) as book:
        return book.sheet_names


def workbook_jobs(source: Source, headers: Headers, settings: TableSettings) -> Iterator[Job]:
    with _opened(source) as book:
        if settings.sheet is not None and settings.sheet not in book.sheet_names:
            raise UserError(
                f"{source.name}: there is no sheet {settings.sheet}. Set sheet in "
                f"[{headers.schema.name}] to one of: {', '.join(book.sheet_names)}."
            )
        names = book.sheet_names if settings.sheet is None else [settings.sheet]
        sheets = {name: frame for name in names if len(frame := _cells(book, name))}
    if not sheets:
        return
    fitting = [
        name for name, frame in sheets.items() if has_header(_top(frame), headers, source.name)
    ]
    if len(fitting) > 1:
        raise UserError(
            f"{source.name}: the sheets {', '.join(fitting)} could each be the table. "
            f"Set sheet in [{headers.schema.name}]."
        )
    name = (fitting or list(sheets))[0]
    layout = find_layout(_top(sheets[name]), headers, settings, source.name)
    frame = sheets[name].filter(pl.col(LINE) > layout.header_line)
    notes = {"format": f"a workbook, sheet {name}", **layout.notes}
    rows = 2000 if QUARTERS[0] in layout.fields else 200_000
    for start in range(0, max(len(frame), 1), rows):
        yield ready(from_frame(frame.slice(start, rows), layout.fields, 1, notes))


def _cells(book: fastexcel.ExcelReader, name: str) -> pl.DataFrame:
    """Return the rows that are not empty, as text, with their numbers in the sheet."""
    frame = book.load_sheet(name, header_row=None, skip_rows=0, dtypes="string").to_polars()
    if not frame.width:
        return frame
    filled = frame.select(pl.any_horizontal(pl.all().str.strip_chars() != "")).to_series()
    return frame.with_columns(line_numbers(1, len(frame))).filter(filled)


def _top(frame: pl.DataFrame) -> Rows:
    return [(row[-1], [cell or "" for cell in row[:-1]]) for row in frame.head(TOP_ROWS).rows()]


def _limit_size(data: bytes, name: str) -> None:
    """The reader allocates a sheet's whole rectangle, so one far cell could take all memory."""
    if not data.startswith(b"PK"):
        return
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > _UNPACKED:
            raise UserError(
                f"{name}: it unpacks to over the limit of {_UNPACKED // MB} MB. Save it as CSV."
            )
        for entry in archive.infolist():
            rows, columns, tail = 0, 0, b""
            with archive.open(entry) as part:
                while piece := part.read(MB):
                    cells = _CELL.findall(tail + piece)
                    tail = piece[-64:]
                    rows = max([rows, *(int(row[:12]) for row in {row for _, row in cells})])
                    columns = max(
                        [columns, *map(_column_number, {letters for letters, _ in cells})]
                    )
                    if rows * columns > MAX_CELLS:
                        raise UserError(
                            f"{name}: a sheet spans over the limit of {MAX_CELLS:,} cells. "
                            "Delete stray cells far from the table, or save it as CSV."
                        )


def _column_number(letters: bytes) -> int:
    number = 0
    for letter in letters[:8].upper():
        number = 26 * number + letter - ord("A") + 1
    return number
