"""A look at how a file starts, to tell which table it is before anything is asked of its values."""

import re
from collections.abc import Hashable, Iterator
from pathlib import Path

from liffey.formats.layouts.headers import Headers
from liffey.formats.layouts.raw import Raw
from liffey.formats.opening.detection import table_format
from liffey.formats.opening.files import Source, sources_of
from liffey.formats.opening.text import decode
from liffey.formats.schema import Schema
from liffey.formats.settings import TableSettings
from liffey.formats.tables.feeds import feed_of
from liffey.formats.tables.jobs import jobs_of


def pieces(path: Path) -> Iterator[tuple[TableSettings, Hashable]]:
    """Yield the settings for each table that a file may hold: itself, its members or its sheets.

    With each comes a likeness, which is equal for pieces that have the same columns. Empty
    pieces are left out.
    """
    whole = TableSettings(path=path)
    if name := feed_of(whole):
        yield whole.model_copy(update={"format": name}), name
        return
    for source in Source(path.name, path).members():
        head = source.head()
        piece = TableSettings(path=path, members=(source.member,) if source.member else None)
        kind = table_format(source.name, head, piece)
        if kind == "xlsx":
            from liffey.formats.layouts.workbook import sheet_names

            sheets = sheet_names(source)
            for sheet in sheets:
                chosen = piece.model_copy(update={"sheet": sheet if len(sheets) > 1 else None})
                yield chosen, (source, sheet)
        elif kind == "csv":
            top = decode(head[:8192], None).strip().splitlines()[:3]
            yield piece, tuple(re.sub(r"\d+", "0", line) for line in top)
        elif kind:
            yield piece, source


def preview(settings: TableSettings, schema: Schema) -> Raw | None:
    """Return the first rows, split into the schema's columns but not typed, if there are any."""
    headers = Headers(schema, settings)
    jobs = (job for source in sources_of(settings) for job in jobs_of(source, headers, settings))
    return next((job({}) for job in jobs), None)
