"""One partition of a live source: how far it has got, and whether it is still going."""

import logging
import time
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl
from bytewax.inputs import StatefulSourcePartition

from liffey.clock.jumps import RECENT, Jumps, Row, is_past
from liffey.clock.queue import CONFIRMATIONS, DAY, Queue, arrivals, detached, entities, part_of
from liffey.formats.schema import LINE, Block
from operators.columns.rows import NEVER, OPEN, SECOND, Ints, micros

log = logging.getLogger("liffey")
_YEAR = 365 * DAY
MOST_FROZEN = 500_000
_FROZEN = f"frozen time: over {MOST_FROZEN:,} rows have come since the feed's time last moved"


class Partition:
    """Rows arrive at the highest time, or `arrival`, that has been believed so far."""

    def __init__(
        self, name: str, source: StatefulSourcePartition[Block, Any], queue: Queue, saved: Any
    ) -> None:
        self.name, self.source, self.queue = name, source, queue
        saved = saved or {}
        self.jumps = jumps = Jumps(queue.leeway, micros(queue.window.length) if queue.window else 0)
        jumps.reached = saved.get("reached", NEVER)
        jumps.recent.extend(saved.get("recent", ()))
        jumps.suspects = dict.fromkeys(saved.get("suspects", ()))
        for origin, values, texts, *held_at in saved.get("held", ()):
            block = detached(origin, pl.DataFrame([values]), texts)
            entity = entities(block.rows, queue.key)[0]
            jumps.held.append(Row(int(arrivals(block.rows)[0]), entity, block, *held_at))
        queue.counted.ready = [queue.fitted(rows) for rows in saved.get("counted", [])]
        queue.listed.ready = saved.get("listed", [])
        self._unmoved: int = saved.get("unmoved", 0)
        """How many rows have been believed since `reached` last moved."""
        self.ended = self.idle = False
        self._still_since: float | None = None
        self._heard = 0.0
        self._frozen = False

    @property
    def reached(self) -> int:
        return self.jumps.reached

    def save(self) -> dict[str, Any]:
        held = [(row.source, row.source.rows.row(0, named=True), row) for row in self.jumps.held]
        return {
            "source": (self.source.snapshot(),),
            "reached": self.reached,
            "recent": tuple(self.jumps.recent),
            "suspects": tuple(self.jumps.suspects),
            "held": [(b.source, v, b.text([v[LINE]]), row.held_at) for b, v, row in held],
            "unmoved": self._unmoved,
            "counted": list(self.queue.counted.ready),
            "listed": list(self.queue.listed.ready),
        }

    def poll(self, floor: int, idle: float) -> list[Block]:
        """Take what has come. No row arrives before `floor`, the first unpublished moment."""
        awake, blocks, before = self.source.next_awake(), [], self.reached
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
                self._heard = time.monotonic()
                self._sift(self.queue.without_misdated(block), floor)
        if self.reached > before:
            if self.idle:
                log.info("%s is back.", self.name)
            self.idle, self._frozen, self._still_since = False, False, None
        elif self._still_since is None:
            self._still_since = time.monotonic()
        elif not self.ended:
            self._watch(self._still_since, idle, waiting)
        return blocks

    def _watch(self, since: float, idle: float, waiting: bool) -> None:
        """Stop waiting for a partition whose time has stood still, whether or not rows come."""
        if self._heard >= since + idle or self._unmoved > MOST_FROZEN:
            if not self._frozen:
                log.warning(
                    "%s gives rows, but its time has stopped moving: going on without it. "
                    "Check the feed's clock.",
                    self.name,
                )
            self.idle = self._frozen = True
        elif waiting and not self.idle and time.monotonic() >= max(since, self._heard) + idle:
            log.warning(
                "%s has been silent for %g s and is now idle: going on without it.", self.name, idle
            )
            self.idle = True

    def _sift(self, block: Block, floor: int) -> None:
        jumps, times, key = self.jumps, arrivals(block.rows), self.queue.key
        before, highest = self.reached, np.maximum.accumulate(np.append(self.reached, times))
        usual = (times <= highest[:-1] + jumps.leeway) & (times >= highest[:-1] - DAY)
        if usual.all() and not jumps.held:
            jumps.reached, latest = int(highest[-1]), block.rows.tail(RECENT)
            jumps.recent.extend(zip(times[-RECENT:].tolist(), entities(latest, key), strict=True))
            for entity in (
                jumps.suspects.keys() & entities(block.rows, key) if jumps.suspects else ()
            ):
                del jumps.suspects[entity]
            self._admit(block, highest[1:], before, floor)
            return
        earlier = list(jumps.held)
        rows = list(map(Row, times.tolist(), entities(block.rows, key), range(len(times))))
        for row in rows:
            jumps.add(row, floor)
        self.carry_out(earlier, floor)
        believed = np.array([row.arrival is not None for row in rows], bool)
        arrival = np.array([row.arrival for row in rows if row.arrival is not None], np.int64)
        self._admit(part_of(block, believed), arrival, before, floor)
        for reason in sorted({row.reason for row in rows} - {""}):
            wrong = part_of(block, np.array([row.reason == reason for row in rows]))
            self.queue.reject(wrong, reason, NEVER)
        if new := [row for row in jumps.held if isinstance(row.source, int)]:
            frame = block.rows[[row.source for row in new]]
            for index, text in enumerate(block.text(frame[LINE].to_list())):
                new[index].source = detached(block.source, frame[index], [text])

    def _admit(self, block: Block, arrival: Ints, before: int, floor: int) -> None:
        """Queue rows, but not without end while their time stands still."""
        place = np.arange(len(arrival))
        moves = arrival > np.append(before, np.maximum.accumulate(arrival))[:-1]
        unmoved = place - np.maximum.accumulate(np.where(moves, place, -1 - self._unmoved))
        self._unmoved = int(unmoved[-1]) if len(unmoved) else self._unmoved
        if (frozen := unmoved > MOST_FROZEN).any():
            self.queue.reject(part_of(block, frozen), _FROZEN, NEVER)
            block, arrival = part_of(block, ~frozen), arrival[~frozen]
        self.queue.admit(block, np.maximum(arrival, floor))

    def carry_out(self, held: Iterable[Row], floor: int) -> None:
        """Queue or list those of the rows, each with its own block, that now have a verdict."""
        for row in held:
            if row.reason:
                self.queue.reject(row.source, row.reason, NEVER)
            elif row.arrival is not None:
                self.queue.admit(row.source, np.array([max(row.arrival, floor)]))


def judge_held(partitions: Sequence[Partition], query: int, published: int) -> bool:
    """Decide on the held rows of partitions that will say no more before `query`.

    Other partitions confirm them by coming to their time, which does not depend on how far ahead
    those have been read. Return whether any row was decided.
    """
    quiet = [p for p in partitions if (p.ended or p.idle) and p.reached <= query]
    pool = [(p, row) for p in quiet for row in p.jumps.held]
    if not pool:
        return False
    over = query == OPEN and all(partition.ended for partition in partitions)
    now = query if query < OPEN else published
    levels = [now] if now > NEVER else []
    if query == OPEN:
        levels += _next_level(pool, published, over)
    decided = False
    for partition in quiet:
        jumps, held = partition.jumps, list(partition.jumps.held)
        for level in levels:
            jumps.believe([row for row in jumps.held if -DAY <= row.time - level <= jumps.leeway])
        partition.carry_out(held, published + 1)
        decided |= len(jumps.held) < len(held)
    for partition in quiet if over and not decided else ():
        held = list(partition.jumps.held)
        partition.jumps.reject(held)
        partition.carry_out(held, published + 1)
    return over or decided


def _next_level(pool: Sequence[tuple[Partition, Row]], published: int, over: bool) -> list[int]:
    """Return the earliest held time to believe, when no other row is there to judge it by."""
    times = np.sort([row.time for _, row in pool])
    support = times.searchsorted(times + DAY, "right") - times.searchsorted(times - DAY)
    if published == NEVER:
        # The few rows are all there is to go by. While more may come, they must be credible.
        credible = [
            (not usual, -rows, moment)
            for moment, rows in zip(times.tolist(), support.tolist(), strict=True)
            if (usual := moment > _YEAR and is_past(moment)) or over
        ]
        return [min(credible)[2]] if credible else []
    several = len({(partition.queue.stream, row.entity) for partition, row in pool}) > 1
    for partition, row in sorted(pool, key=lambda each: each[1].time):
        jumps = partition.jumps
        if abs(row.time - published) <= DAY:
            real = several or not jumps.busy
        else:
            rows = support[times.searchsorted(row.time)]
            lone = len(jumps.entities()) == 1 and is_past(row.time)
            real = rows > CONFIRMATIONS and (several or lone)
        if real or abs(row.time - time.time() * SECOND) <= jumps.leeway:
            return [row.time]
    return []
