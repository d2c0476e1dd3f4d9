"""Telling which feed a table's files are. A feed's module is imported only when needed."""

import re
from importlib import import_module
from itertools import islice
from types import ModuleType

from liffey.formats.opening.detection import CONTROLS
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


_SIRI = re.compile(r'(?i)"(\w+:)?(Siri|ServiceDelivery|VehicleMonitoringDelivery|VehicleActivity)"')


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
    elif start.startswith("<") or (start.startswith(("{", "[")) and _SIRI.search(start)):
        name = "siri-vm"
    elif start.startswith(("{", "[")):
        name = "gtfs-rt" if re.search(r'(?i)"(header|entity)"\s*:\s*[{\[]', start) else None
    else:
        name = "gtfs-rt" if head.startswith((b"\n", b"\x12")) and CONTROLS.search(start) else None
    return name if name and feed(name).sniff(source.path, head) else None
