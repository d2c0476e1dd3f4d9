"""One partition of a live source: how far it has got, and which of its times to believe."""

import logging
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl
from bytewax.inputs import StatefulSourcePartition

from liffey.clock.inputs import detached, part_of
from liffey.clock.queue import CONFIRMATIONS, DAY, STRAY, Queue, arrivals
from liffey.formats.schema import LINE, Block
from operators.columns.rows import NEVER, OPEN, SECOND

log = logging.getLogger("liffey")
_MOST_HELD = 16
_YEAR = 365 * DAY


class Partition:
    """Rows arrive at the highest time seen so far, or the highest `arrival` where they have one."""

    def __init__(
        self, name: str, source: StatefulSourcePartition[Block, Any], queue: Queue, saved: Any
    ) -> None:
        self.name, self.source, self.queue = name, source, queue
        self.reached: int = saved["reached"] if saved else NEVER
        self.believed: list[int] | None = saved["believed"] if saved else None
        """The time and arrival of the latest row that was believed."""
        self.held = [_thawed(*row) for row in saved["held"]] if saved else []
        """Single rows whose jump is not yet confirmed."""
        queue.counted.ready = saved["counted"] if saved else []
        queue.listed.ready = saved["listed"] if saved else []
        self.ended = self.idle = False
        self._silent_since: float | None = None

    def save(self) -> dict[str, Any]:
        return {
            "source": (self.source.snapshot(),),
            "reached": self.reached,
            "believed": self.believed,
            "held": [
                (b.source, b.rows.row(0, named=True), b.text(b.rows[LINE].to_list()))
                for b in self.held
            ],
            "counted": list(self.queue.counted.ready),
            "listed": list(self.queue.listed.ready),
        }

    def poll(self, floor: int, idle: float) -> list[Block]:
        """Take what has come. No row arrives before `floor`, the first unpublished moment."""
        awake, blocks = self.source.next_awake(), []
        # A source that is busy with a backlog is not silent, however slow the machine.
        waiting = not getattr(self.source, "reading", False)
        if awake is None or awake <= datetime.now(UTC):
            try:
                blocks = list(self.source.next_batch())
            except StopIteration:
                self.ended = True
        for block in blocks:
            self.queue.list_unusable(block, NEVER)
            if len(block.rows):
                self._sift(block, floor)
        if any(len(block.rows) for block in blocks):
            if self.idle:
                log.info("%s is back.", self.name)
            self.idle, self._silent_since = False, None
        elif self._silent_since is None:
            self._silent_since = time.monotonic()
        elif waiting and not (self.idle or self.ended) and self._silent_for() >= idle:
            log.warning(
                "%s has been silent for %g s and is now idle: going on without it.", self.name, idle
            )
            self.idle = True
        return blocks

    def _silent_for(self) -> float:
        return 0 if self._silent_since is None else time.monotonic() - self._silent_since

    def _sift(self, block: Block, floor: int) -> None:
        times = np.column_stack([block.rows["time"].to_numpy(), arrivals(block.rows)])
        jumps = np.flatnonzero((np.abs(np.diff(times, axis=0)) > DAY).any(axis=1)) + 1
        index, first = np.arange(len(times)), 0
        while first < len(times):
            here = times[first].tolist()
            if self._plausible(here, floor):
                last = int(jumps[jumps > first].min(initial=len(times)))
                self._settle([], floor)
                self.admit(part_of(block, (index >= first) & (index < last)), floor)
                first = last
                continue
            row = block.rows[first]
            self.held.append(detached(block.source, row, block.text(row[LINE].to_list())))
            if len(confirming := self._near(here)) > CONFIRMATIONS:
                self._settle(confirming, floor)
            elif len(self.held) > _MOST_HELD:
                self.queue.reject(self.held.pop(0), STRAY, NEVER)
            first += 1

    def _plausible(self, times: list[int], floor: int) -> bool:
        """Say whether times are near the latest row, or where the clock has got to."""
        now = max(self.reached, floor)
        return bool(self.believed and _close(self.believed, times)) or _close([now, now], times)

    def _near(self, times: list[int]) -> list[Block]:
        return [row for row in self.held if _close(_times(row), times)]

    def _settle(self, believed: list[Block], floor: int) -> None:
        for row in self.held:
            if any(row is other for other in believed):
                self.admit(row, floor)
            else:
                self.queue.reject(row, STRAY, NEVER)
        self.held = []

    def admit(self, block: Block, floor: int) -> None:
        arrival = np.maximum.accumulate(np.maximum(arrivals(block.rows), self.reached))
        self.reached, self.believed = int(arrival[-1]), _times(block)
        self.queue.admit(block, np.maximum(arrival, floor))


def judge_held(partitions: Sequence[Partition], query: int, published: int) -> bool:
    """Decide on the held rows of partitions that will say no more before `query`.

    Other partitions confirm them by coming to their day, which does not depend on how far ahead
    those have been read. Return whether any row was decided.
    """
    pool = [
        (partition, row, _times(row))
        for partition in partitions
        if partition.held and (partition.ended or partition.idle) and partition.reached <= query
        for row in partition.held
    ]
    if not pool:
        return False

    def support(times: list[int]) -> int:
        return sum(_close(times, other) for _, _, other in pool)

    over = query == OPEN and all(partition.ended for partition in partitions)
    days = [[moment, moment] for moment in (query, published) if NEVER < moment < OPEN]
    if not days:
        # The few rows are all there is to go by. While more may come, they must be credible.
        latest = time.time() * SECOND + DAY
        credible = [times for _, _, times in pool if over or _YEAR < times[0] < latest]
        days = [max(sorted(credible), key=support)] if credible else []
    believed = [
        (partition, row)
        for partition, row, times in pool
        if support(times) > CONFIRMATIONS or any(_close(times, day) for day in days)
    ]
    for partition, row in believed:
        partition.held = [other for other in partition.held if other is not row]
        partition.admit(row, published + 1)
    if over and not believed:
        for partition, row, _ in pool:
            partition.queue.reject(row, STRAY, NEVER)
            partition.held = []
    return over or bool(believed)


def _times(block: Block) -> list[int]:
    return [block.rows["time"][-1], int(arrivals(block.rows[-1])[0])]


def _close(one: list[int], other: list[int]) -> bool:
    return all(abs(a - b) <= DAY for a, b in zip(one, other, strict=True))


def _thawed(source: str, row: dict[str, Any], texts: list[str]) -> Block:
    return detached(source, pl.DataFrame([row]), texts)
