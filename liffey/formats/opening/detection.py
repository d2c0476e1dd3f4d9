"""Telling a file's format from its content. A format's module is imported only when needed."""

import re
from importlib import import_module
from itertools import islice
from types import ModuleType

from liffey.errors import UserError
from liffey.formats.opening.files import ZIP, Source, list_files, single, source_names
from liffey.formats.opening.text import decode
from liffey.formats.settings import TableSettings

FORMATS = {
    "gtfs-rt": "liffey.formats.feeds.gtfs_rt",
    "gtfs": "liffey.formats.feeds.gtfs",
    "siri-vm": "liffey.formats.feeds.siri_vm",
}
"""Formats that read all of a table's files together.

Each module has `TABLE`, `sniff(path, head)` and `read(paths, settings, schema, timezone)`.
"""

_OLD_WORKBOOK = b"\xd0\xcf\x11\xe0"
_OTHERS = {
    b"BZh": "bzip2",
    b"\xfd7zXZ": "xz",
    b"\x28\xb5\x2f\xfd": "Zstandard",
    b"7z\xbc\xaf": "7-Zip",
    b"Rar!": "RAR",
    b"\x1f\x8b": "gzip twice over",
}
_CONTROLS = re.compile(r"[\x00-\x08\x0e-\x19]")


def feed(name: str) -> ModuleType:
    return import_module(FORMATS[name])


def feed_of(settings: TableSettings) -> str | None:
    """Return the table's format if it is a feed. The first files that are not empty decide."""
    paths = list_files(settings)
    if {"stops.txt", "routes.txt"} <= {path.name for path in paths} and not settings.format:
        return "gtfs"
    filled = (
        pair for pair in zip(paths, source_names(paths), strict=True) if pair[0].stat().st_size
    )
    found = (feed_format(single(path, name), settings) for path, name in islice(filled, 3))
    return next(filter(None, found), None)


def feed_format(source: Source, settings: TableSettings) -> str | None:
    """Return the format of `FORMATS` that the file has, if any."""
    if settings.format:
        return settings.format if settings.format in FORMATS else None
    head = source.head()
    start = decode(head[:4096], settings.encoding).lstrip()
    name: str | None
    if head.startswith(ZIP):
        members = [] if source.member else source.members()
        if not any(member.name.endswith("stops.txt") for member in members):
            found = (feed_format(member, settings) for member in members[:3] if member.member)
            return next(filter(None, found), None)
        name = "gtfs"
    elif start.startswith("<"):
        name = "siri-vm"
    elif start.startswith(("{", "[")):
        name = "gtfs-rt" if re.search(r'(?i)"(header|entity)"\s*:\s*[{\[]', start) else None
    else:
        name = "gtfs-rt" if head.startswith((b"\n", b"\x12")) and _CONTROLS.search(start) else None
    return name if name and feed(name).sniff(source.path, head) else None


def table_format(name: str, head: bytes, settings: TableSettings) -> str | None:
    """Return the format of a file that is no feed, or None if it is empty."""
    text = decode(head, settings.encoding).lstrip()
    if not text and len(head) < 1024:
        return None
    if settings.format:
        return settings.format
    if head.startswith(b"PAR1"):
        return "parquet"
    if head.startswith((*ZIP, _OLD_WORKBOOK)):
        return "xlsx"
    for magic, packing in _OTHERS.items():
        if head.startswith(magic):
            raise UserError(f"{name}: it is packed with {packing}. Unpack it, or use gzip or zip.")
    if text.startswith("<"):
        raise UserError(f"{name}: this is XML or HTML, but not SIRI-VM. Save the table as CSV.")
    if 20 * len(_CONTROLS.findall(text[:4096])) > len(text[:4096]):
        raise UserError(
            f"{name}: this is not text or a format that is known. If it is text, "
            'set the table\'s encoding, as in encoding = "utf-16-le".'
        )
    if re.search(r'"type"\s*:\s*"Feature(Collection)?"', text):
        return "geojson"
    if re.match(r"\[\s*[\[{\]]", text):
        return "json"
    lines = [line for line in re.split(r"[\r\n]+", text, maxsplit=20)[:20] if line.strip()]
    objects = sum(line.startswith("{") and line.rstrip().endswith("}") for line in lines)
    if text.startswith("{"):
        wraps_list = len(lines) == 1 and re.search(r"\[\s*\{", text)
        return "jsonl" if objects and not wraps_list else "json"
    return "jsonl" if 2 * objects > len(lines) else "csv"
