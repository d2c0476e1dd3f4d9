"""The clock as a Bytewax source."""

import time
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from liffey.clock.clock import Clock, Reading
from liffey.formats.schema import Block
from liffey.results import earlier
from liffey.results.kept import ORIGIN
from liffey.runtime import recovery
from liffey.storage.partial import locked
from operators.engine.dataflow import input_columns
from operators.engine.failures import reporting
from operators.engine.logic import freeze, thaw

if TYPE_CHECKING:
    from liffey.runtime.application import Application

# Bytewax holds a source back only at the end of an epoch, by when it may have read gigabytes.
_MOST_IN_FLIGHT = 2


class ClockSource(FixedPartitionedSource[Reading, Any]):
    """It has one partition, which Bytewax puts on the first worker, as it does the folder's."""

    def __init__(self, app: "Application") -> None:
        self.app = app

    def list_parts(self) -> list[str]:
        return ["clock"]

    @reporting("clock")
    def build_part(self, step_id: str, for_part: str, resume_state: Any) -> "_Partition":
        return _Partition(self.app, thaw(resume_state))


class _Partition(StatefulSourcePartition[Reading, Any]):
    def __init__(self, app: "Application", saved: Any) -> None:
        self.app, self.monitor = app, app.monitor
        if saved:
            recovery.check("The recovery state", saved["basis"], app.basis)
        if app.out:
            self.monitor.opened.enter_context(locked(app.out))
            if not saved:
                earlier.keep_stopped(app.out)
            app.begin(app.out, resumed=bool(saved))
        self.monitor.opened.enter_context(self.monitor)
        origin = ORIGIN if app.keeps_input else {}
        self.clock = Clock(
            app.inputs,
            {stream: {**kinds, **origin} for stream, kinds in input_columns(app.outputs).items()},
            app.settings,
            threads=app.workers or 1,
            seen=self._seen,
            saved=saved and saved["clock"],
        )

    def _seen(self, stream: str, block: Block) -> None:
        self.monitor.read(len(block.rows) + len(block.rejected))
        self.app.absorb(stream, self.app.digest(stream, block))

    @reporting("clock")
    def next_batch(self) -> list[Reading]:
        # The folder stays locked until its sink has caught up.
        ending = self.monitor.stopping or self.clock.tick.last
        most = 1 if ending or self.app.workers == 1 else _MOST_IN_FLIGHT
        if len(self.monitor.in_flight) >= most:
            return []
        if self.monitor.stopping:
            raise StopIteration
        reading = next(iter(self.clock))
        self.monitor.log()
        if reading is None:
            return []
        self.monitor.in_flight.append(time.monotonic())
        return [reading]

    def next_awake(self) -> datetime | None:
        pause = self.clock.pause
        return datetime.now(UTC) + timedelta(seconds=pause) if pause else None

    @reporting("clock")
    def snapshot(self) -> Any:
        return freeze({"basis": self.app.basis, "clock": self.clock.save()})

    def close(self) -> None:
        self.clock.close()
        self.monitor.opened.close()
