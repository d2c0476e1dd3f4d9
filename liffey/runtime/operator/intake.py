"""The clock as a stateful step. Each stream is to it what a live source's partition is."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from typing import Any

import numpy as np
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from bytewax.operators import StatefulBatchLogic

from liffey.clock.clock import Clock, Reading
from liffey.clock.queue import arrivals
from liffey.formats.schema import LINE, Block
from liffey.formats.tables import TableSettings
from liffey.runtime.application import Application
from liffey.runtime.operator.order import HOLD, Sorter
from liffey.runtime.reading import intake_of
from liffey.sources.messages import Messages
from operators.columns.rows import NEVER, micros
from operators.engine.failures import reporting
from operators.engine.logic import freeze, thaw
from operators.engine.stored import refuse_changes
from operators.graph.identity import manifest

# Rows are gathered for a moment, since many sources give one at a time and a block has a price.
_GATHER, _MOST_GATHERED = timedelta(seconds=0.05), 20_000
_ENDED = "late: the input had ended in an earlier run, and all the results are final"


class ClockLogic(StatefulBatchLogic[tuple[str, list[Any]], Any, Any]):
    """Gives each tick's `Reading`, and once the input has ended, any further row as rejected."""

    @reporting("clock")
    def __init__(
        self, app: Application, ordered: Mapping[str, bool], accept_changes: bool, snapshot: Any
    ) -> None:
        saved = thaw(snapshot) or {"clock": None, "streams": {}, "rules": {}}
        # The rules check their own state, but have none if the run stopped before its first tick.
        self._rules = manifest(app.outputs) if app.resumable else {}
        if not accept_changes:
            refuse_changes(saved["rules"], self._rules)
        self._inboxes = {
            name: _Inbox(app, name, in_order, saved["streams"].get(name))
            for name, in_order in ordered.items()
        }
        self._clock = Clock(replace(intake_of(app), inputs=self._inboxes), saved["clock"])
        self._listened = 0.0
        self._due = datetime.now(UTC) + _GATHER

    def on_batch(self, values: list[tuple[str, list[Any]]]) -> tuple[list[Any], bool]:
        if self._clock.tick.last:
            return [
                {"source": stream, "line": 0, "reason": _ENDED, "text": repr(row)}
                for stream, rows in values
                for row in rows
            ], self.RETAIN
        for stream, rows in values:
            self._inboxes[stream].new += rows
        if sum(len(inbox.new) for inbox in self._inboxes.values()) < _MOST_GATHERED:
            return [], self.RETAIN
        return self.on_notify()

    def on_notify(self) -> tuple[list[Reading], bool]:
        # While this worker is busy it hears nothing, so that time is nobody's silence.
        self._listened += min(datetime.now(UTC) - self._due + _GATHER, 2 * _GATHER).total_seconds()
        for inbox in self._inboxes.values():
            inbox.gather(self._listened)
        readings = list(self._clock.ready())
        self._due = datetime.now(UTC) + _GATHER
        return readings, self.RETAIN

    def on_eof(self) -> tuple[list[Reading], bool]:
        for inbox in self._inboxes.values():
            inbox.ended = True
            inbox.gather(self._listened)
        return [reading for reading in self._clock if reading], self.RETAIN

    def notify_at(self) -> datetime | None:
        return None if self._clock.tick.last else self._due

    def snapshot(self) -> Any:
        streams = {name: inbox.save() for name, inbox in self._inboxes.items()}
        return freeze({"clock": self._clock.save(), "streams": streams, "rules": self._rules})


class _Inbox(FixedPartitionedSource[Block, None], StatefulSourcePartition[Block, None]):
    """One stream's rows, until the clock asks for them."""

    def __init__(self, app: Application, stream: str, ordered: bool, saved: Any) -> None:
        saved = saved or {"new": (), "ready": (), "messages": None, "sorter": None}
        schema = app.streams[stream].schema(app.settings.times == "dates")
        self._reading = stream, TableSettings(), schema, app.settings.timezone
        self._messages = Messages(*self._reading, saved["messages"])
        spare = micros(max(app.settings.window - app.settings.step, 0) / 2)
        self._sorter = None if ordered and not saved["sorter"] else Sorter(spare, saved["sorter"])
        self._idle, self._heard = app.settings.idle, 0.0
        self.reading = True
        """Whether it is too soon to call the stream silent."""
        self._ready: list[tuple[Any, ...]] = list(saved["ready"])
        self.new: list[Any] = list(saved["new"])
        self.ended = False

    def save(self) -> dict[str, Any]:
        return {
            "new": tuple(self.new),
            "ready": tuple(self._ready),
            "messages": self._messages.state,
            "sorter": self._sorter and self._sorter.save(),
        }

    def gather(self, now: float) -> None:
        rows, self.new = self.new, []
        if self._sorter:
            if rows:
                usable = Messages(*self._reading, None).block(rows).rows
                usable = usable.filter(usable[LINE] <= len(rows))
                times = np.full(len(rows), NEVER)
                if len(usable):
                    times[usable[LINE].to_numpy() - 1] = arrivals(usable)
                self._sorter.add(times, rows, now)
            rows = self._sorter.take(now + 2 * HOLD if self.ended else now)
        self._heard = now if rows else self._heard
        self.reading = now < self._heard + self._idle
        for first in range(0, len(rows), _MOST_GATHERED):
            self._ready.append(tuple(rows[first : first + _MOST_GATHERED]))

    def list_parts(self) -> list[str]:
        return ["rows"]

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_Inbox":
        return self

    def next_batch(self) -> list[Block]:
        if self._ready:
            return [self._messages.block(self._ready.pop(0))]
        if self.ended:
            raise StopIteration
        return []

    def snapshot(self) -> None:
        return None
