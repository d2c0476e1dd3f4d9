"""From a file to the jobs that parse it."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

from liffey.formats.layouts.delimited import Delimited, whole_records
from liffey.formats.layouts.headers import Headers
from liffey.formats.layouts.json_documents import geojson_jobs, json_jobs
from liffey.formats.layouts.json_lines import JsonLines
from liffey.formats.layouts.parquet import parquet_jobs
from liffey.formats.layouts.raw import Job, Raw
from liffey.formats.limits import MB
from liffey.formats.opening import text
from liffey.formats.opening.detection import table_format
from liffey.formats.opening.files import Source
from liffey.formats.settings import TableSettings


def jobs_of(source: Source, headers: Headers, settings: TableSettings) -> Iterator[Job]:
    head = source.head()
    match table_format(source.name, head, settings):
        case None:
            return iter(())
        case "parquet":
            return parquet_jobs(source, headers, settings)
        case "json":
            return json_jobs(source, headers, settings)
        case "geojson":
            return geojson_jobs(source, headers, settings)
        case "xlsx":
            from liffey.formats.layouts.workbook import workbook_jobs

            return workbook_jobs(source, headers, settings)
        case name:
            return _line_jobs(source, head, name, headers, settings)


def _line_jobs(
    source: Source, head: bytes, name: str, headers: Headers, settings: TableSettings
) -> Iterator[Job]:
    # Rows of many fields, such as a day's 96 counts, and JSON take far more memory than their text.
    fields = max(head.count(mark) for mark in (b",", b";", b"\t")) / (head.count(b"\n") + 1)
    size = (
        min(text.BLOCK_BYTES, MB if fields > 90 else 4 * MB)
        if fields > 90 or name == "jsonl"
        else None
    )
    chunks = text.chunks(source, settings.encoding, whole_records, size)
    first = next((chunk for chunk in chunks if re.search(rb"[^\s,;]", chunk.data)), None)
    if first is None:
        return
    parser = line_parser(name, first, source.name, headers, settings)
    note = text.describe_encoding(head, settings.encoding)

    def parse_first(types: object) -> Raw:
        raw = parser.parse(first, {})
        return replace(raw, notes={**raw.notes, **note})

    yield from chain([parse_first], (partial(parser.parse, chunk) for chunk in chunks))


def line_parser(
    name: str | None, head: text.Chunk, source: str, headers: Headers, settings: TableSettings
) -> Delimited | JsonLines:
    if name in ("jsonl", "json"):
        return JsonLines(head, source, headers)
    return Delimited(head, source, headers, settings)
