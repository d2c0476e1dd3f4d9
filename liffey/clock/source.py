"""The clock as a Bytewax source."""

from datetime import UTC, datetime, timedelta
from typing import Any

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from liffey.clock.clock import Clock, Reading
from liffey.formats.schema import Block
from liffey.results.kept import ORIGIN
from liffey.runtime import recovery
from liffey.runtime.run import Run
from liffey.storage.partial import locked
from operators.engine.dataflow import input_columns
from operators.engine.logic import freeze, thaw


class ClockSource(FixedPartitionedSource[Reading, Any]):
    """It has one partition, which Bytewax puts on the first worker, as it does the folder's."""

    def __init__(self, run: Run) -> None:
        self.run = run

    def list_parts(self) -> list[str]:
        return ["clock"]

    def build_part(self, step_id: str, for_part: str, resume_state: Any) -> "_Partition":
        return _Partition(self.run, thaw(resume_state))


class _Partition(StatefulSourcePartition[Reading, Any]):
    def __init__(self, run: Run, saved: Any) -> None:
        self.run, job = run, run.job
        if saved:
            recovery.check("The recovery state", saved["basis"], run.basis)
        if run.out:
            run.opened.enter_context(locked(run.out))
            for hooks in job.hooks:
                hooks.begin(run.out, resumed=bool(saved))
        run.opened.enter_context(run.monitor)
        origin = ORIGIN if job.settings.keep_input else {}
        self.clock = Clock(
            job.inputs,
            {stream: {**kinds, **origin} for stream, kinds in input_columns(job.outputs).items()},
            job.settings,
            threads=run.workers or 1,
            seen=self._seen,
            saved=saved and saved["clock"],
        )

    def _seen(self, stream: str, block: Block) -> None:
        self.run.monitor.read(len(block.rows) + len(block.rejected))
        for hooks in self.run.job.hooks:
            hooks.see(stream, block)

    def next_batch(self) -> list[Reading]:
        # The folder stays locked until its sink has caught up.
        if self.run.busy or (self.run.in_flight and (self.run.stopping or self.clock.tick.last)):
            return []
        if self.run.stopping:
            raise StopIteration
        reading = next(iter(self.clock))
        self.run.monitor.log()
        if reading is None:
            return []
        self.run.in_flight += 1
        return [reading]

    def next_awake(self) -> datetime | None:
        pause = self.clock.pause
        return datetime.now(UTC) + timedelta(seconds=pause) if pause else None

    def snapshot(self) -> Any:
        return freeze({"basis": self.run.basis, "clock": self.clock.save()})

    def close(self) -> None:
        self.clock.close()
        self.run.opened.close()
