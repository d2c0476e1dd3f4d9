"""The dataflow of a job: the clock, the rules, and the sinks."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow

from liffey.clock.clock import Reading
from liffey.clock.source import ClockSource
from liffey.results.folder import FolderSink
from liffey.results.outcome import Outcome
from liffey.runtime.job import Job
from liffey.runtime.run import Run
from liffey.sinks import attach_sink, refuse_clashes
from operators.engine.dataflow import SHARDS, attach
from operators.engine.exchange import FIRST_KEY
from operators.engine.logic import TickLogic
from operators.engine.publish import Answer


def build(run: Run, sinks: Sequence[Any] = ()) -> Dataflow:
    """`sinks` are Bytewax sinks, besides the folder and those in the settings."""
    job = run.job
    refuse_clashes(job.settings.sinks, job.files, run.out)
    flow = Dataflow("liffey")
    readings = op.input("clock", flow, ClockSource(run))
    batches = op.map("batches", readings, lambda reading: reading.batch)
    answers = attach(
        batches,
        job.outputs,
        revised=[*job.reported, *job.details],
        shards=run.shards,
        locations=job.locations,
    )
    both = op.merge("both", readings, op.key_rm("answers", answers))
    together = op.key_on("together", both, lambda item: FIRST_KEY)
    outcomes = op.stateful_batch("collect", together, lambda saved: _Collect(job, run.shards))
    op.output("folder", outcomes, FolderSink(run))
    if others := [*job.settings.sinks, *sinks]:
        published = op.map("published", outcomes, lambda item: ("results", item[1].published))
        for number, sink in enumerate(others, 1):
            attach_sink(f"sink {number}", published, sink, job.locate, job.settings.folder)
    return flow


def build_job(job: Job, out: Path | str | None, sinks: Sequence[Any] = ()) -> Dataflow:
    """Return the dataflow for a program that starts Bytewax itself. It may have no folder."""
    return build(Run(job, None if out is None else Path(out), job.settings.shards or SHARDS), sinks)


class _Collect(TickLogic):
    def __init__(self, job: Job, shards: int) -> None:
        super().__init__(shards + 1)
        self.job = job

    def sender(self, item: Answer | Reading) -> Hashable:
        return item.shard if isinstance(item, Answer) else "clock"

    def on_tick(self, items: Mapping[Any, Any]) -> Outcome:
        answers = [items[shard] for shard in range(len(items) - 1)]
        return Outcome.of(self.job, items["clock"], answers)
