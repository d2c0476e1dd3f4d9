"""One run of a job: what its source and its sink, which are on one worker, both know."""

import time
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from liffey.runtime import recovery
from liffey.runtime.job import Job, Summary
from liffey.runtime.monitor import Monitor

# Bytewax holds a source back only at the end of an epoch, by when it may have read gigabytes.
_MOST_IN_FLIGHT = 2


@dataclass
class Run:
    job: Job
    out: Path | None
    shards: int
    workers: int | None = None
    """None where Bytewax is started by someone else."""
    resumable: bool = True
    began: float = field(default_factory=time.monotonic)
    stopping: bool = False
    """Set to stop at the next tick, in such a way that the run can be resumed."""
    in_flight: int = 0
    summary: Summary | None = None
    """There once the results are whole."""
    tell: bool = False
    """Whether to print the summary for a person."""
    opened: ExitStack = field(default_factory=ExitStack)

    @property
    def busy(self) -> bool:
        return self.in_flight >= (1 if self.workers == 1 else _MOST_IN_FLIGHT)

    @cached_property
    def monitor(self) -> Monitor:
        return Monitor(self.job.settings.metrics_port, self.job.times)

    @cached_property
    def basis(self) -> dict[str, Any] | None:
        return recovery.basis(self.job, self.shards) if self.resumable else None
