"""Any Bytewax source of plain records, as a source of blocks."""

import time
from datetime import UTC, datetime
from typing import Any

from bytewax.inputs import DynamicSource, FixedPartitionedSource, StatefulSourcePartition

from liffey.formats.schema import Block, Schema
from liffey.formats.tables import TableSettings
from liffey.services.plugins import blamed
from liffey.sources.messages import Messages

_GATHER_SECONDS = 0.002
_GATHER_ITEMS = 5000


class CustomSource(FixedPartitionedSource[Block, Any]):
    def __init__(self, source: Any, schema: Schema, timezone: str, settings: TableSettings) -> None:
        self._source = source
        self._name = type(source).__name__
        self._reading = settings, schema, timezone
        self.anywhere = isinstance(source, FixedPartitionedSource)
        """Whether any worker that lists a partition may read it."""

    def list_parts(self) -> list[str]:
        if isinstance(self._source, DynamicSource):
            return [self._name]
        with blamed(self._name):
            return list(self._source.list_parts())

    def build_part(self, step_id: str, for_part: str, resume_state: Any) -> "_Partition":
        state, ours = resume_state or (None, None)
        with blamed(self._name):
            if isinstance(self._source, DynamicSource):
                inner, name = self._source.build(step_id, 0, 1), self._name
            else:
                inner = self._source.build_part(step_id, for_part, state)
                name = f"{self._name}[{for_part}]"
            return _Partition(inner, Messages(name, *self._reading, ours))


class _Partition(StatefulSourcePartition[Block, Any]):
    def __init__(self, inner: Any, messages: Messages) -> None:
        self._inner = inner
        self._messages = messages
        self._ended = False
        # As in Bytewax, it is asked once after each batch: its answer may be "now plus a little".
        self._awake: datetime | None = inner.next_awake()

    def next_batch(self) -> list[Block]:
        if self._ended:
            raise StopIteration
        with blamed(self._messages.source):
            items = self._gather()
        return [self._messages.block(items)] if items else []

    def _gather(self) -> list[Any]:
        """Take what is ready, since many sources give one item a call and a block has a price."""
        items: list[Any] = []
        deadline = time.monotonic() + _GATHER_SECONDS
        while len(items) < _GATHER_ITEMS:
            try:
                batch = list(self._inner.next_batch())
            except StopIteration:
                self._ended = True
                break
            # A polling source gives all the rows of one answer as one item.
            items += [row for item in batch for row in (item if type(item) is list else [item])]
            awake = self._awake = self._inner.next_awake()
            if not batch or time.monotonic() > deadline or (awake and awake > datetime.now(UTC)):
                break
        return items

    def next_awake(self) -> datetime | None:
        return None if self._ended else self._awake

    def snapshot(self) -> Any:
        stateful = isinstance(self._inner, StatefulSourcePartition)
        return self._inner.snapshot() if stateful else None, self._messages.state

    def close(self) -> None:
        self._inner.close()
