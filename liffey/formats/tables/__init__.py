"""Reading tables as people really save them, into typed and checked blocks of rows."""

from liffey.formats.fields.convert import Converter
from liffey.formats.fields.lines import LineParser
from liffey.formats.opening.files import list_files, open_file, read_document, source_names
from liffey.formats.settings import TableSettings
from liffey.formats.tables.read import read_blocks, read_table

__all__ = [
    "Converter",
    "LineParser",
    "TableSettings",
    "list_files",
    "open_file",
    "read_blocks",
    "read_document",
    "read_table",
    "source_names",
]
