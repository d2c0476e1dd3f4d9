"""Turns the inputs into ticks.

Each worker reads its own share of the files, and tells the clock when those rows are due. The clock
orders them sent, tick by tick. Of the live partitions, only those that are behind are asked for
more. So none can run ahead and fill a buffer, and the ticks do not depend on which is the faster.
"""

import logging
import time
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import astuple, replace
from functools import partial
from typing import Any

from liffey.clock.catalogue import Catalogue
from liffey.clock.inputs import Intake, list_parts
from liffey.clock.partitions import Partition, judge_held
from liffey.clock.readers import LONGEST_NAP, LONGEST_TURN, Order, RemotePartition, Report, joined
from liffey.clock.readers import Reading as Reading
from liffey.clock.recordings import Place, Recordings, Strays
from liffey.errors import UserError
from liffey.formats.schema import Block
from operators.columns.rows import NEVER, OPEN, SECOND, Rows, micros
from operators.engine.window import MOST_QUERIES, Batch, Tick

log = logging.getLogger("liffey")
_LONGEST_PAUSE = 10  # steps, so that a paced replay passes quickly over a gap
_REGROUPING = 15  # seconds; Kafka's clients try to reconnect at least every 10
_HOPELESS = 50


class Clock:
    """It is the first of the `readers`. The others get its `orders`, and it must `hear` them."""

    def __init__(self, intake: Intake, saved: Any = None, readers: int = 1) -> None:
        self.intake, self.settings, self.window = intake, intake.settings, intake.settings.timing
        self.tick = Tick(*saved["tick"]) if saved else Tick()
        self.cursor: int | None = saved["cursor"] if saved else None
        """The rows that were due up to here have been sent."""
        self.orders: list[Order] = []
        self.partitions: list[Partition] = []
        self._resumed = bool(saved)
        self._unopened: dict[str, Any] = dict(saved["partitions"]) if saved else {}
        self._others = range(1, readers)
        self._senders = self._others if intake.files else ()
        self._recordings, self._catalogue = (
            Recordings(intake, 0, readers),
            Catalogue(intake, readers),
        )
        self._remote: dict[str, RemotePartition] = {}
        self._listed_parts: dict[int, Mapping[str, Sequence[str]]] = {}
        self._paced: tuple[float, int] | None = None
        self._moved = time.monotonic()
        self._regrouped = 0.0
        """When the others will have had time to return too, after all were idle."""
        self._said_idle: list[str] = []
        self._unusable: Counter[str] = Counter()
        self._rows_sent = 0
        self._readings = self._run()
        if not (self.tick.last or (self._others and intake.divisible)):
            self._open()

    def __iter__(self) -> Iterator[Reading | None]:
        """Yield each tick, and None whenever there is none yet."""
        return self._readings

    def hear(self, report: Report) -> None:
        if report.subject == "parsed":
            self._catalogue.add(report.reader, report.content)
        elif report.subject == "parts":
            self._listed_parts[report.reader] = report.content
        else:
            self._remote[report.subject].deliveries.append(report.content)

    def stride(self) -> list[Reading]:
        """Return the next tick, if there is one yet, and the queries that already wait behind it.

        No source is asked for more in between, so none can delay a query that is due.
        """
        readings, most = [], self._rows_sent + self.settings.batch_rows
        while reading := next(self._readings):
            readings.append(reading)
            query = self._first(self.partitions)
            full = len(readings) == MOST_QUERIES or self._rows_sent >= most
            if full or query == OPEN or self._behind(query):
                break
        return readings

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
        return min(quiet / 10, LONGEST_NAP) if quiet > LONGEST_NAP else 0

    def save(self) -> dict[str, Any]:
        partitions = self._unopened | {p.name: p.save() for p in self.partitions}
        partitions = {} if self.tick.last else partitions
        return {"tick": astuple(self.tick), "cursor": self.cursor, "partitions": partitions}

    def close(self) -> None:
        for partition in self.partitions:
            partition.source.close()
        self._recordings.close()

    def _order(self, readers: Sequence[int], method: str, *arguments: Any) -> None:
        self.orders += [Order(reader, method, arguments) for reader in readers]

    def _open(self) -> None:
        """Give each live partition to the reader with the fewest, of those that list it."""
        loads: Counter[int] = Counter()
        for stream, source in self.intake.live.items():
            listed = {n: each.get(stream, ()) for n, each in sorted(self._listed_parts.items())}
            listed = {0: list_parts(source, self._resumed), **listed}
            every = dict.fromkeys(part for parts in listed.values() for part in parts)
            for part in every:
                able = [reader for reader in listed if part in listed[reader]]
                reader = min(able, key=loads.__getitem__) if len(every) > 1 else able[0]
                loads[reader] += 1
                own = self._unopened.get(name := f"{stream} ({part})")
                arguments = stream, part, own["source"][0] if own else None
                if reader:
                    self._order([reader], "open", name, *arguments)
                    more = partial(self._order, [reader], "more", name)
                    absorb = partial(self.intake.absorb, stream)
                    self._remote[name] = RemotePartition(arguments[2], more, absorb)
                built = self._remote[name] if reader else source.build_part(*arguments)
                self.partitions.append(Partition(name, built, self.intake.queue(stream), own))
        self._unopened = {}

    def _run(self) -> Iterator[Reading | None]:
        if self.tick.last:
            return
        if self._others and self.intake.divisible:
            self._order(self._others, "list_parts", self._resumed)
            while len(self._listed_parts) < len(self._others):
                yield None
            self._open()
        if self.intake.files:
            yield from self._load(None, ())
            places, strays = self._catalogue.to_read_again()
            yield from self._load(places, strays) if places else ()
        if self.cursor is not None:
            self._order(self._senders, "skip", self.cursor)
            self._recordings.take(self.cursor, discard=True)
        if self.intake.is_live or self._catalogue.replayed:
            self.tick = replace(self.tick, query=self._published)
            self._catalogue.begin_queries()
            if self.cursor is not None:
                self._catalogue.take(self.cursor)
            yield from self._queries()
        else:
            size = self.settings.batch_rows * (1 + len(self._others))
            for end, reach in self._catalogue.strides(size):
                if self.cursor is None or end > self.cursor:
                    yield self._send(end, Tick(end, end, None, reach))
        yield self._send(OPEN, Batch.last(self.tick).tick)

    def _load(self, again: Collection[Place] | None, strays: Strays) -> Iterator[None]:
        self._order(self._others, "load", again, strays)
        yield None
        for parsed in self._recordings.load(again, strays):
            self._catalogue.add(0, parsed)
            self._moved = time.monotonic()
            yield None
        self._catalogue.add(0, None)
        while not self._catalogue.loaded:
            yield None

    @property
    def _published(self) -> int:
        return NEVER if self.tick.query is None else self.tick.query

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
            query = self._first(self.partitions)
            if query == NEVER or self._idle != self._said_idle:
                yield self._send(self._published, self.tick)
                continue
            behind = self._behind(query)
            moved = [self._poll(partition) for partition in behind]
            # Rows that do not move an idle partition's time must not put off the query for ever.
            if any(moved) and not self._stuck(behind, query):
                self._moved = time.monotonic()
                if time.monotonic() > turn + LONGEST_TURN:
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
                yield self._send(query, None)

    def _behind(self, query: int) -> list[Partition]:
        return [p for p in self.partitions if not p.ended and p.reached <= query]

    def _stuck(self, behind: list[Partition], query: int) -> bool:
        return all(p.idle for p in behind) and self._first(self.partitions) == query

    def _poll(self, partition: Partition) -> bool:
        """Return whether anything came of asking a partition for more."""
        was_idle = partition.idle
        blocks = partition.poll(self._published + 1, self.settings.idle)
        for block in blocks:
            stream, rows = partition.queue.stream, len(block.rows) + len(block.rejected)
            if partition.name not in self._remote:
                self.intake.absorb(stream, rows, self.intake.digest(stream, block))
            self._refuse_hopeless(stream, block)
        others = [p for p in self.partitions if p is not partition and not p.ended]
        if was_idle and not partition.idle and others and all(p.idle for p in others):
            # After an outage the first to return must not race through its backlog alone.
            self._regrouped = time.monotonic() + min(self.settings.idle, _REGROUPING)
        changed = partition.ended or partition.idle != was_idle
        return changed or any(len(block.rows) or len(block.rejected) for block in blocks)

    def _refuse_hopeless(self, stream: str, block: Block) -> None:
        """A live stream whose first records are all unusable is set up wrongly."""
        own = (p for p in self.partitions if p.queue.stream == stream)
        if not len(block.rejected) or any(p.reached > NEVER or p.jumps.held for p in own):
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
        if not silent or self._first([p for p in self.partitions if p not in silent]) < OPEN:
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

    @property
    def _idle(self) -> list[str]:
        return [partition.name for partition in self.partitions if partition.idle]

    def _first(self, partitions: Sequence[Partition]) -> int:
        """Return the first query time for which the files' or these partitions' rows wait."""
        firsts = [each.first() for p in partitions for each in (p.queue.counted, p.queue.listed)]
        return min([self._catalogue.first(), *(first for first in firsts if first is not None)])

    def _send(self, upto: int, tick: Tick | None) -> Reading:
        """Send the rows that are due. With no `tick`, `upto` is a query time, which makes one."""
        live: dict[str, list[Rows]] = {}
        for queue in (partition.queue for partition in self.partitions):
            live.setdefault(queue.stream, []).extend(queue.counted.take(upto))
        rows, (until, reach, recorded) = joined(live), self._catalogue.take(upto)
        self._rows_sent += recorded + sum(map(len, rows.values()))
        if tick is None:
            until, reach = max(until, self.tick.until), max(reach, self.tick.reach)
            before = replace(self.tick, until=until, reach=reach)
            tick = Batch.after(before, rows, self.window, upto).tick
        self._order(self._senders, "take", upto, tick)
        self.tick, self.cursor, self._moved = tick, upto, time.monotonic()
        counted, listed = self._recordings.take(upto)
        listed += [rows for p in self.partitions for rows in p.queue.listed.take(upto)]
        self._said_idle = self._idle
        heard = {p.queue.stream for p in self.partitions if not (p.idle or p.ended)}
        silent = sorted({p.queue.stream for p in self.partitions if p.idle} - heard)
        return Reading(Batch(tick, joined(counted) | rows), listed, self._said_idle, silent)
