"""The clock and the other workers' readers, as Bytewax steps.

A dataflow has no loops. So the readers' reports go to a sink on the first worker, which leaves them
where the clock, a source on the same worker, finds them.
"""

from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from bytewax.operators import StatefulBatchLogic
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from liffey.clock.clock import Clock
from liffey.clock.inputs import Intake, keys_of
from liffey.clock.readers import Order, Reader, Reading, Report
from liffey.results import earlier
from liffey.results.kept import ORIGIN
from liffey.runtime.process import wake_within
from liffey.storage.partial import locked
from operators.engine.dataflow import input_columns
from operators.engine.exchange import Router
from operators.engine.failures import reporting
from operators.engine.logic import freeze, thaw

if TYPE_CHECKING:
    from liffey.runtime.application import Application


def read(flow: Dataflow, app: "Application") -> tuple[Stream[Reading], int]:
    """Return the rows of each tick, and from how many readers each tick has a `Reading`."""
    intake = intake_of(app)
    readers = (app.workers or 1) if intake.files or intake.divisible else 1
    reports: list[Report] = []
    given = op.input("clock", flow, _ClockSource(app, intake, readers, reports))
    if readers == 1:
        return given, 1
    keys = Router(readers, {}).keys
    from_clock = op.branch("orders", given, lambda item: isinstance(item, Order))
    orders = op.key_on("to reader", from_clock.trues, lambda order: keys[order.reader])
    done: Stream[Any] = op.stateful_batch(
        "reader", orders, lambda saved: _ReaderLogic(intake, readers)
    )
    from_readers = op.branch("reports", done, lambda item: isinstance(item[1], Report))
    op.output("to clock", from_readers.trues, _Mailbox(reports))
    readings = op.merge("readings", from_clock.falses, op.key_rm("rows", from_readers.falses))
    return readings, readers if intake.files else 1


def intake_of(app: "Application") -> Intake:
    def absorb(stream: str, rows: int, digest: Any) -> None:
        app.monitor.read(rows)
        app.absorb(stream, digest)

    origin = ORIGIN if app.keeps_input else {}
    columns = {name: {**kinds, **origin} for name, kinds in input_columns(app.outputs).items()}
    return Intake(app.inputs, columns, app.settings, keys_of(app.outputs), app.digest, absorb)


class _ClockSource(FixedPartitionedSource[Any, Any], StatefulSourcePartition[Any, Any]):
    """It has one partition, which Bytewax puts on the first worker, as it does the folder's."""

    def __init__(
        self, app: "Application", intake: Intake, readers: int, reports: list[Report]
    ) -> None:
        self.app, self.monitor = app, app.monitor
        self.intake, self.readers, self.reports = intake, readers, reports

    def list_parts(self) -> list[str]:
        if not self.app.apart:
            # This is the worker's thread. It has inherited the main thread's leave to wake late.
            wake_within()
        return ["clock"]

    @reporting("clock")
    def build_part(self, step_id: str, for_part: str, resume_state: Any) -> "_ClockSource":
        app, saved = self.app, thaw(resume_state)
        if saved:
            app.recovery.resume(saved["basis"], saved["clock"]["tick"][0])
        if app.out:
            self.monitor.opened.enter_context(locked(app.out))
            if not saved:
                earlier.keep_stopped(app.out)
            app.recovery.record_changes(app.out)
            app.begin(app.out, resumed=bool(saved))
        self.monitor.opened.enter_context(self.monitor)
        self.reports.clear()
        self.clock = Clock(self.intake, saved and saved["clock"], self.readers)
        return self

    @reporting("clock")
    def next_batch(self) -> list[Any]:
        # Bytewax holds a source back only at the end of an epoch, by when it may have read
        # gigabytes. So at most two strides are in flight. At the end the sink must catch up, since
        # the folder stays locked only until then.
        alone = self.monitor.stopping or self.clock.tick.last or self.app.workers == 1
        if (flying := self.monitor.in_flight) and (alone or len(flying) > flying[-1][1]):
            return []
        if self.monitor.stopping:
            raise StopIteration
        while self.reports:
            self.clock.hear(self.reports.pop(0))
        readings = self.clock.stride()
        self.monitor.log()
        orders, self.clock.orders = self.clock.orders, []
        self.monitor.sent(len(readings))
        return [*orders, *readings]

    def next_awake(self) -> datetime | None:
        return _after(self.clock.pause or None)

    @reporting("clock")
    def snapshot(self) -> Any:
        return freeze({"basis": self.app.recovery.save(), "clock": self.clock.save()})

    def close(self) -> None:
        self.clock.close()
        self.monitor.opened.close()


class _ReaderLogic(StatefulBatchLogic[Order, Reading | Report, None]):
    def __init__(self, intake: Intake, readers: int) -> None:
        self._intake, self._readers = intake, readers
        self._reader: Reader | None = None
        self._due: datetime | None = None

    @reporting("reader")
    def on_batch(self, values: list[Order]) -> tuple[list[Reading | Report], bool]:
        reader = self._reader or Reader(self._intake, values[0].reader, self._readers)
        done = [getattr(reader, order.method)(*order.arguments) for order in values]
        self._reader, self._due = reader, _after(reader.pause)
        return [item for item in done if item], self.RETAIN

    @reporting("reader")
    def on_notify(self) -> tuple[list[Report], bool]:
        assert self._reader
        reports = self._reader.work()
        self._due = _after(self._reader.pause)
        return reports, self.RETAIN

    def on_eof(self) -> tuple[list[Report], bool]:
        if self._reader:
            self._reader.close()
        return [], self.DISCARD

    def notify_at(self) -> datetime | None:
        return self._due

    def snapshot(self) -> None:
        return None


class _Mailbox(FixedPartitionedSink[Report, None], StatefulSinkPartition[Report, None]):
    def __init__(self, reports: list[Report]) -> None:
        self._reports = reports

    def list_parts(self) -> list[str]:
        return ["clock"]

    def build_part(self, step_id: str, for_part: str, resume_state: None) -> "_Mailbox":
        return self

    def write_batch(self, values: list[Report]) -> None:
        self._reports += values

    def snapshot(self) -> None:
        return None


def _after(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.now(UTC) + timedelta(seconds=seconds)
