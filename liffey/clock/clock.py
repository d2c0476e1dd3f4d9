"""Turns the inputs into ticks.

All sources are driven from here, and only those that are behind are asked for more. So none can
run ahead and fill a buffer, and the ticks do not depend on which is the faster.
"""

import logging
import time
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import astuple, dataclass, replace
from typing import Any

from liffey.clock.inputs import ClockSettings, Files, Input
from liffey.clock.partitions import Partition, judge_held
from liffey.clock.queue import Queue
from liffey.clock.recordings import Recordings
from liffey.errors import UserError
from liffey.formats.schema import Block
from operators.columns.rows import NEVER, OPEN, SECOND, Rows, micros
from operators.engine.window import Batch, Tick

log = logging.getLogger("liffey")
_BRIEF = 1200 * SECOND
_LONGEST_PAUSE = 10  # steps, so that a paced replay passes quickly over a gap
_REGROUPING = 15  # seconds; Kafka's clients try to reconnect at least every 10
_LONGEST_TURN = 0.2  # seconds without a word to Bytewax, which takes snapshots and signals
_LONGEST_NAP = 0.02
_HOPELESS = 50


@dataclass(frozen=True)
class Reading:
    """A tick's rows, and the rows that it lists as late or unusable."""

    batch: Batch
    listed: list[Rows]
    idle: list[str]
    """The live partitions that no longer hold the others back."""


class Clock:
    """`columns` says what to keep of each stream. `seen` is told of every block that is read."""

    def __init__(
        self,
        inputs: Mapping[str, Input],
        columns: Mapping[str, Mapping[str, type]],
        settings: ClockSettings,
        *,
        threads: int = 1,
        seen: Callable[[str, Block], None] = lambda stream, block: None,
        saved: Any = None,
    ) -> None:
        self.settings, self.columns, self.seen = settings, columns, seen
        self.window = settings.timing
        self.tick = Tick(*saved["tick"]) if saved else Tick()
        self.cursor: int | None = saved["cursor"] if saved else None
        """The rows that were due up to here have been sent."""
        self.partitions: list[Partition] = []
        for stream, source in inputs.items() if not self.tick.last else ():
            if not isinstance(source, Files):
                for part in source.list_parts():
                    name = f"{stream} ({part})"
                    own = saved["partitions"].get(name) if saved else None
                    built = source.build_part(stream, part, own["source"][0] if own else None)
                    queue = Queue(stream, columns.get(stream, {}), self.window, None)
                    self.partitions.append(Partition(name, built, queue, own))
        files = {name: each for name, each in inputs.items() if isinstance(each, Files)}
        self._live = len(files) < len(inputs) or settings.speed is not None
        self._recordings = Recordings(files, self._recorded_queue)
        self._paced: tuple[float, int] | None = None
        self._moved = time.monotonic()
        self._regrouped = 0.0
        """When the others will have had time to return too, after all were idle."""
        self._unusable: Counter[str] = Counter()
        self._readings = self._run(threads)

    def __iter__(self) -> Iterator[Reading | None]:
        """Yield each tick, and None whenever there is none yet."""
        return self._readings

    def ready(self) -> Iterator[Reading]:
        """Yield the ticks that need no wait."""
        moved = self._moved
        for reading in self._readings:
            if reading:
                yield reading
            elif moved == self._moved:
                return
            moved = self._moved

    @property
    def pause(self) -> float:
        """Seconds for which there is no need to ask again: longer, the longer nothing has come."""
        quiet = time.monotonic() - self._moved if self.partitions or self._paced else 0
        return min(quiet / 10, _LONGEST_NAP) if quiet > _LONGEST_NAP else 0

    def save(self) -> dict[str, Any]:
        partitions = {} if self.tick.last else {p.name: p.save() for p in self.partitions}
        return {"tick": astuple(self.tick), "cursor": self.cursor, "partitions": partitions}

    def close(self) -> None:
        for partition in self.partitions:
            partition.source.close()
        for queue in self._recordings.queues.values():
            queue.counted.close()
            queue.listed.close()

    def _recorded_queue(self, stream: str, replayed: bool) -> Queue:
        window = self.window if replayed or self._live else None
        return Queue(
            stream, self.columns.get(stream, {}), window, self.settings.batch_rows // 4 + 1
        )

    def _run(self, threads: int) -> Iterator[Reading | None]:
        if self.tick.last:
            return
        for stream, block in self._recordings.load(threads, self.columns):
            self.seen(stream, block)
            self._moved = time.monotonic()
            yield None
        recorded = list(self._recordings.queues.values())
        self._queues = [*recorded, *(partition.queue for partition in self.partitions)]
        if self.cursor is not None:
            for queue in recorded:
                queue.counted.take(self.cursor, discard=True)
                queue.listed.take(self.cursor, discard=True)
        if self._live or self._recordings.replayed:
            self.tick = replace(self.tick, query=self._published)
            yield from self._queries()
        else:
            yield from self._strides()
        yield self._send(OPEN, Batch.last(self.tick))

    @property
    def _published(self) -> int:
        return NEVER if self.tick.query is None else self.tick.query

    def _strides(self) -> Iterator[Reading]:
        ends = sorted(end for queue in self._queues for end in queue.counted.ends)
        rows, began, size = 0, NEVER, self.settings.batch_rows
        for index, (end, length) in enumerate(ends):
            rows += length
            # Rules go over their recent past again in each stride, so a brief one may be larger.
            full = rows >= (size if end - began >= _BRIEF else 1.75 * size)
            if full or index == len(ends) - 1:
                rows, began = 0, end
                if self.cursor is None or end > self.cursor:
                    yield self._send(end, Batch.after(self.tick, self._due(end), self.window, None))

    def _queries(self) -> Iterator[Reading | None]:
        if self.window.length < self.window.step:
            log.warning(
                "The window (%g s) is shorter than the step (%g s): rows early in each step are "
                "late even when they arrive at once.",
                self.window.length,
                self.window.step,
            )
        turn = time.monotonic()
        while True:
            if any(q.listed.first() == NEVER for q in self._queues):
                yield self._send(self._published, Batch(self.tick, {}))
            query = _first(self._queues)
            behind = [p for p in self.partitions if not p.ended and p.reached <= query]
            moved = [self._poll(partition) for partition in behind]
            if any(moved):
                self._moved = time.monotonic()
                if time.monotonic() > turn + _LONGEST_TURN:
                    yield None
                    turn = time.monotonic()
            elif behind and not (
                all(p.idle for p in behind) and self._regrouped < time.monotonic()
            ):
                yield None
            elif judge_held(self.partitions, query, self._published):
                continue
            elif query == OPEN and not behind:
                return
            elif query == OPEN or self._too_far(query, behind) or self._too_soon(query):
                yield None
            else:
                yield self._send(
                    query, Batch.after(self.tick, self._due(query), self.window, query)
                )

    def _poll(self, partition: Partition) -> bool:
        """Return whether anything came of asking a partition for more."""
        was_idle = partition.idle
        blocks = partition.poll(self._published + 1, self.settings.idle)
        for block in blocks:
            self.seen(partition.queue.stream, block)
            self._refuse_hopeless(partition.queue.stream, block)
        others = [p for p in self.partitions if p is not partition and not p.ended]
        if was_idle and not partition.idle and others and all(p.idle for p in others):
            # After an outage the first to return must not race through its backlog alone.
            self._regrouped = time.monotonic() + min(self.settings.idle, _REGROUPING)
        changed = partition.ended or partition.idle != was_idle
        return changed or any(len(block.rows) or len(block.rejected) for block in blocks)

    def _refuse_hopeless(self, stream: str, block: Block) -> None:
        """A live stream whose first records are all unusable is set up wrongly."""
        own = (p for p in self.partitions if p.queue.stream == stream)
        if not len(block.rejected) or any(p.believed or p.held for p in own):
            return
        self._unusable[stream] += len(block.rejected)
        if self._unusable[stream] >= _HOPELESS:
            line, reason, text = block.rejected.row(0)
            raise UserError(
                f"{block.source}: none of the first {self._unusable[stream]:,} records is usable "
                f"(line {line}: {reason}: {text[:200]!r}). Check the source, and the settings in "
                f"[{stream}], such as rename."
            )

    def _too_far(self, query: int, silent: list[Partition]) -> bool:
        """Say whether a query that only silent sources' rows wait for would outrun them.

        Each one that is published pushes their next rows a step on. Unchecked, a slow source's
        rows would all end up late.
        """
        theirs = [partition.queue for partition in silent]
        if not silent or _first([q for q in self._queues if q not in theirs]) < OPEN:
            return False
        length, step = micros(self.window.length), micros(self.window.step)
        spare = max(length // 2 - step, min(step, length - step))
        return query - max(self.tick.until, *(p.reached for p in self.partitions)) >= spare

    def _too_soon(self, query: int) -> bool:
        if self.settings.speed is None:
            return False
        now = time.monotonic()
        then, previous = self._paced or (now, query)
        pause = min((query - previous) / SECOND, _LONGEST_PAUSE * self.window.step)
        if now < then + pause / self.settings.speed:
            return True
        self._paced = (then + pause / self.settings.speed, query)
        return False

    def _due(self, upto: int) -> dict[str, Rows]:
        parts: dict[str, list[Rows]] = {}
        for queue in self._queues:
            for rows in queue.counted.take(upto):
                parts.setdefault(queue.stream, []).append(rows)
        return {stream: Rows.concat(rows) for stream, rows in parts.items()}

    def _send(self, upto: int, batch: Batch) -> Reading:
        self.tick, self.cursor, self._moved = batch.tick, upto, time.monotonic()
        listed = [rows for queue in self._queues for rows in queue.listed.take(upto)]
        return Reading(batch, listed, [p.name for p in self.partitions if p.idle])


def _first(queues: list[Queue]) -> int:
    """Return the first query time for which rows wait."""
    firsts = [spool.first() for queue in queues for spool in (queue.counted, queue.listed)]
    return min((first for first in firsts if first is not None), default=OPEN)
