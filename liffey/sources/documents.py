"""Feed documents that come one at a time, from a URL, a topic or a folder."""

import gzip
import io
import zlib
from functools import cached_property

from liffey.errors import UserError
from liffey.formats.feeds import gtfs_message, gtfs_rt, siri_vm
from liffey.formats.feeds.identity import FleetNumbers
from liffey.formats.feeds.snapshots import Snapshot, SnapshotConverter
from liffey.formats.limits import MAX_DOCUMENT, MB
from liffey.formats.schema import Block, Schema
from liffey.formats.tables import TableSettings


def gunzipped(data: bytes, source: str) -> bytes:
    """Return a message or an answer unpacked, if it is gzipped."""
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_DOCUMENT + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise UserError(f"{source} has gzip that is cut short or damaged ({error}).") from None
    if len(data) > MAX_DOCUMENT:
        raise UserError(f"{source} unpacks to over {MAX_DOCUMENT // MB} MB, which is the limit.")
    return data


class Documents:
    """Reads GTFS-Realtime and SIRI-VM. `seen` is what must be saved to go on dropping repeats."""

    def __init__(self, settings: TableSettings, schema: Schema, timezone: str, seen: bytes) -> None:
        self.seen = seen
        self.had_updates = False
        """Whether the latest document brought trip updates, which later ones depend on."""
        self._settings, self._timezone = settings, settings.timezone or timezone
        self._converter = SnapshotConverter(schema, self._timezone, settings)
        self._numbers = FleetNumbers()

    @cached_property
    def positions(self) -> gtfs_rt.Positions:
        return gtfs_rt.Positions(self._settings)

    def format(self, data: bytes) -> str | None:
        """Return the feed format of a document that starts so, if it has one."""
        head = data[:65_536]
        if given := self._settings.format:
            return given if given in ("gtfs-rt", "siri-vm") else None
        if siri_vm.is_json(head):
            return "siri-vm"
        if gtfs_message.is_message(head):
            return "gtfs-rt"
        return (
            "siri-vm" if head[:256].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] == b"<" else None
        )

    def snapshot(self, data: bytes, source: str) -> Snapshot:
        if self.format(data) == "siri-vm":
            self.had_updates = False
            return siri_vm.positions(data, source, self._timezone, self._numbers)
        message = gtfs_message.parse(data, source)
        self.had_updates = bool(message.updates)
        return self.positions.snapshot(message, source)

    def block(self, snapshot: Snapshot, source: str, first_line: int = 1) -> Block:
        """Return a snapshot's new positions."""
        block, self.seen = self._converter.convert(snapshot, source, self.seen, first_line)
        return block
