"""Separate messages as blocks. How they are batched makes no difference to the rows."""

import csv
import dataclasses
import json
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from pydantic import BaseModel

from liffey.errors import UserError
from liffey.formats.feeds.snapshots import Snapshot
from liffey.formats.limits import MAX_DOCUMENT
from liffey.formats.opening.text import decode
from liffey.formats.schema import REJECTED, Block, Schema
from liffey.formats.tables import Converter, TableSettings
from liffey.sources.blocks import convert_apart, joined
from liffey.sources.documents import Documents, gunzipped


class Messages:
    """Reads one partition. A message is a record, JSON, a CSV row, or a feed's whole document."""

    def __init__(
        self,
        source: str,
        settings: TableSettings,
        schema: Schema,
        timezone: str,
        state: Any,
    ) -> None:
        self.source = source
        self._settings = settings
        self._converter = Converter(schema, settings, timezone)
        saved: tuple[int, bytes, bytes] = state or (1, b"", b"")
        self._line, seen, self._updates = saved
        self._documents = Documents(settings, schema, timezone, seen)
        if self._updates:
            self._documents.snapshot(zlib.decompress(self._updates), source)

    @property
    def state(self) -> tuple[int, bytes, bytes]:
        """The next record's number, the positions last seen, and the latest trip updates."""
        return self._line, self._documents.seen, self._updates

    def block(self, items: Sequence[object]) -> Block:
        blocks: list[Block] = []
        records: list[Any] = []
        bad: list[tuple[int, str, str]] = []
        for item in map(_plain, items):
            try:
                found = self._read(item)
            except UserError as error:
                reason = str(error).removeprefix(self.source).strip()
                text = decode(item[:500], None) if isinstance(item, bytes) else repr(item)[:500]
                bad.append((self._line + len(records), reason, text))
                found = [{}]
            if isinstance(found, Snapshot):
                blocks += self._convert(records, bad) if records else []
                blocks.append(self._documents.block(found, self.source, self._line))
                self._line += len(found.records)
            else:
                records += found
        if records or not blocks:
            blocks += self._convert(records, bad)
        return joined(blocks)

    def _read(self, item: object) -> Snapshot | list[Any]:
        item = gunzipped(item, self.source) if isinstance(item, bytes) else item
        if not (isinstance(item, bytes) and self._documents.format(item)):
            return self._records(item)
        snapshot = self._documents.snapshot(item, self.source)
        if self._documents.had_updates:
            self._updates = zlib.compress(item, 1)
        # One vehicle to a message is a stream of rows, which are far cheaper converted together.
        return snapshot if len(snapshot.records) > 1 or snapshot.faults else snapshot.records

    def _records(self, item: object) -> list[Any]:
        if isinstance(item, Mapping):
            return [item]
        if not isinstance(item, bytes):
            raise UserError(f"a {type(item).__name__} is not a dict, a pydantic model or JSON")
        if len(item) > MAX_DOCUMENT:
            raise UserError("the message is over the size limit")
        text, names = decode(item, self._settings.encoding).strip(), self._settings.columns
        try:
            if names and not text.startswith(("{", "[")):
                rows = csv.reader(text.splitlines(), delimiter=self._settings.separator or ",")
                return [dict(zip(names, row, strict=True)) for row in rows]
            found = json.loads(text)
        except (ValueError, RecursionError, csv.Error):
            kind = f"a row of {len(names)} columns" if names else "JSON; for CSV rows, set columns"
            raise UserError(f"the message is not {kind}") from None
        return found if isinstance(found, list) else [found]

    def _convert(self, records: list[Any], bad: list[tuple[int, str, str]]) -> list[Block]:
        """Convert, and so use up, the gathered records. Those in `bad` are only placeholders."""
        block = convert_apart(
            lambda first, last: self._converter.records(
                records[first:last], self.source, self._line + first
            ),
            lambda index: (self._line + index, repr(records[index])),
            len(records),
            self.source,
        )
        self._line += len(records)
        if bad:
            ours = pl.DataFrame(bad, REJECTED, orient="row")
            rejected = pl.concat([ours, block.rejected]).unique("line", keep="first").sort("line")
            block = dataclasses.replace(block, rejected=rejected)
        records.clear()
        bad.clear()
        return [block]


def _plain(item: object) -> object:
    """Return a mapping or bytes, if the item is anything that we can read."""
    if type(item).__name__ == "KafkaSourceMessage":  # Its module needs the Kafka extra.
        item = getattr(item, "value")  # noqa: B009
    if isinstance(item, tuple) and hasattr(item, "_asdict"):
        return item._asdict()
    if isinstance(item, BaseModel):
        return item.model_dump()
    if dataclasses.is_dataclass(item) and not isinstance(item, type):
        return dataclasses.asdict(item)
    return item.encode(errors="replace") if isinstance(item, str) else item
