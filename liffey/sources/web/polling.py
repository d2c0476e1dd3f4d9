"""A URL that is polled: GTFS-Realtime, SIRI-VM, or any table."""

import codecs
import logging
import tempfile
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from liffey.errors import UserError
from liffey.formats.feeds import gtfs_message
from liffey.formats.feeds.snapshots import drop_repeats
from liffey.formats.opening.files import HEAD, ZIP
from liffey.formats.schema import LINE, Block, Schema
from liffey.formats.tables import read_blocks, read_document
from liffey.sources.background import BackgroundSource, Control, Steps
from liffey.sources.blocks import joined
from liffey.sources.documents import Documents
from liffey.sources.settings import StreamSettings
from liffey.sources.web.http import Endpoint
from liffey.storage.partial import writing

_ANSWERS_AHEAD = 64
"""What is not fetched in time is gone, so polling goes on while the run waits for other input."""
_FROZEN_AFTER = 5
_MARKED = (*ZIP, b"PAR1", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
"""How answers start that are not text, or that name their own encoding."""
_log = logging.getLogger("liffey")


def polled_source(
    url: str, settings: StreamSettings, schema: Schema, timezone: str
) -> BackgroundSource:
    main, *updates = (
        Endpoint(each, settings.headers, settings.interval, settings.timeout)
        for each in (url, settings.updates_url)
        if each
    )

    def read(part: str, state: Any, control: Control) -> Steps:
        answers = _Answers(settings, schema, timezone, *(state or (1, b"")))
        freeze = _Freeze()
        for endpoint in (*updates, main):
            endpoint.proven = state is not None
        while not main.due or control.wait(max(main.due - time.monotonic(), 0)):
            # Trip updates go first, so that the positions find them.
            for endpoint in (*(e for e in updates if e.due <= time.monotonic()), main):
                if (data := endpoint.fetch()) is None:
                    continue
                control.caught_up = False
                try:
                    block = answers.read(data, endpoint, endpoint is main)
                except UserError as error:
                    endpoint.refuse(error)
                else:
                    endpoint.accept()
                    if block:
                        freeze.see(block)
                        yield block, (answers.line, answers.documents.seen)
            for endpoint in updates:
                if not endpoint.failing:
                    endpoint.due = 0

    return BackgroundSource(lambda: [main.name], read, _ANSWERS_AHEAD)


class _Freeze:
    """Warns of a feed whose answers go on changing while their times do not."""

    def __init__(self) -> None:
        self._times: set[int] = set()
        self._repeats = 0

    def see(self, block: Block) -> None:
        times = set(block.rows["time"].unique()) if "time" in block.rows else set()
        if times - self._times:
            if self._repeats >= _FROZEN_AFTER:
                _log.warning("%s: its timestamps move again.", block.source)
            self._times, self._repeats = times, 0
        elif self._times:
            self._repeats += 1
            if self._repeats == _FROZEN_AFTER:
                _log.warning(
                    "%s: its timestamps are frozen. The last %d answers differ, but none has a "
                    "new time, so the results cannot move on. Check the clock of the feed.",
                    block.source,
                    _FROZEN_AFTER,
                )


class _Answers:
    def __init__(
        self, settings: StreamSettings, schema: Schema, timezone: str, line: int, seen: bytes
    ) -> None:
        self.line = line
        self.documents = Documents(settings, schema, timezone, seen)
        self._settings, self._schema, self._timezone = settings, schema, timezone
        if settings.gtfs:
            self.documents.positions  # noqa: B018 - a bad static feed is not the server's outage

    def read(self, data: bytes, endpoint: Endpoint, has_rows: bool) -> Block | None:
        """Go through a file, so that an answer may be packed or shaped as any file may."""
        source = endpoint.name
        with tempfile.TemporaryDirectory(prefix="liffey-") as folder:
            path = Path(folder, "the answer")
            with writing(folder):
                path.write_bytes(data)
            try:
                if endpoint.charset and not self._settings.encoding:
                    _recode(path, endpoint.charset)
                if has_rows:
                    return self._rows(path, source)
                self._updates(path, source)
            except UserError as error:
                raise UserError(str(error).replace(path.name, source, 1)) from None
        return None

    def _updates(self, path: Path, source: str) -> None:
        message = gtfs_message.parse(read_document(path), source)
        if message.vehicles and not message.updates:
            raise UserError(f"{source} has positions, not trip updates. Swap url and updates_url.")
        self.documents.positions.update(message)

    def _rows(self, path: Path, source: str) -> Block | None:
        data = read_document(path)
        if kind := self.documents.format(data):
            if (
                kind == "gtfs-rt"
                and self.line == 1
                and gtfs_message.outline(data, source)[1:] == (False, True)
            ):
                raise UserError(
                    f"{source} has trip updates but no positions. Give it as updates_url, and the "
                    "vehicle positions as url."
                )
            snapshot = self.documents.snapshot(data, source)
            block = self.documents.block(snapshot, source, self.line)
            self.line += len(snapshot.records)
            return block
        settings = self._settings.model_copy(update={"path": path})
        if not (blocks := list(read_blocks(settings, self._schema, self._timezone))):
            return None
        block = replace(joined(blocks), source=source)
        key = [name for name in block.rows.columns if name != LINE]
        block, self.documents.seen = drop_repeats(block, key, self.documents.seen)
        # An answer that lists the newest row first must not make the rest late.
        order = "arrival" if "arrival" in block.rows else "time"
        return replace(block, rows=block.rows.sort(order, LINE)) if order in block.rows else block


def _recode(path: Path, charset: str) -> None:
    """Rewrite a text as UTF-8 with a byte-order mark, which outranks an XML declaration."""
    data = read_document(path)
    if data.startswith(_MARKED) or (gtfs_message.is_message(data[:HEAD]) and data[:1] == b"\n"):
        return
    with suppress(LookupError, UnicodeError):  # A label that does not fit says nothing.
        if codecs.lookup(charset).name in ("iso8859-1", "cp1252"):
            # Many servers say so of everything. Real Latin-1 is next to never valid UTF-8 too.
            charset = "utf-8" if data.decode(errors="ignore").encode() == data else "cp1252"
        with writing(path):
            path.write_bytes(data.decode(charset).encode("utf-8-sig"))
