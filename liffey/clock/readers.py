"""The readers on the other workers, and the orders and reports between them and the clock.

A reader keeps nothing that a restart needs. Files are read again, and a live partition's state
travels with its blocks, into the clock's snapshot. So the number of readers may change.
"""

import time
from collections import deque
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

import polars as pl
from bytewax.inputs import StatefulSourcePartition

from liffey.clock.inputs import Intake, list_parts
from liffey.clock.recordings import Parsed, Place, Recordings, Strays
from liffey.formats.schema import LINE, Block
from operators.columns.rows import Rows
from operators.engine.window import Batch, Tick

_AHEAD = 3
"""A partition is read so many times more than the clock has asked for."""
LONGEST_TURN = 0.2
"""Seconds without a word to Bytewax, which takes snapshots and signals."""
LONGEST_NAP = 0.02


@dataclass(frozen=True)
class Reading:
    """One reader's rows for a tick, and the rows that it lists as late or unusable."""

    batch: Batch
    listed: list[Rows]
    idle: list[str] = field(default_factory=list)
    """The live partitions that no longer hold the others back."""
    silent: list[str] = field(default_factory=list)
    """The streams whose live partitions are all idle."""


@dataclass(frozen=True)
class Order:
    """A call of one of `Reader`'s methods."""

    reader: int
    method: str
    arguments: tuple[Any, ...] = ()


@dataclass(frozen=True)
class Report:
    reader: int
    subject: str
    """`parsed`, `parts`, or the name of a live partition."""
    content: Any


@dataclass(frozen=True)
class Delivery:
    """What came of asking a partition for more, and its state after that."""

    blocks: Sequence[tuple[Block, Any]]
    """Each with its digest."""
    state: Any
    reading: bool
    ended: bool


def joined(parts: Mapping[str, Sequence[Rows]]) -> dict[str, Rows]:
    return {stream: Rows.concat(rows) for stream, rows in parts.items() if rows}


class Reader:
    def __init__(self, intake: Intake, number: int, readers: int) -> None:
        self.intake, self.number = intake, number
        self._recordings = Recordings(intake, number, readers)
        self._loading: Iterator[Parsed] | None = None
        self._taps: dict[str, _Tap] = {}
        self._moved = time.monotonic()

    def load(self, again: Collection[Place] | None, strays: Strays) -> None:
        self._loading = self._recordings.load(again, strays)

    def skip(self, upto: int) -> None:
        self._recordings.take(upto, discard=True)

    def take(self, upto: int, tick: Tick) -> Reading:
        counted, listed = self._recordings.take(upto)
        return Reading(Batch(tick, joined(counted), self.number), listed)

    def list_parts(self, resumed: bool) -> Report:
        parts = {name: list_parts(each, resumed) for name, each in self.intake.divisible.items()}
        return Report(self.number, "parts", parts)

    def open(self, name: str, stream: str, part: str, state: Any) -> None:
        source = self.intake.live[stream].build_part(stream, part, state)
        self._taps[name] = _Tap(stream, source)

    def more(self, name: str) -> None:
        self._taps[name].wanted += 1
        self._moved = time.monotonic()

    def work(self) -> list[Report]:
        """Read a little more."""
        reports, turn = [], time.monotonic() + LONGEST_TURN / 4
        while self._loading and time.monotonic() < turn:
            reports.append(Report(self.number, "parsed", parsed := next(self._loading, None)))
            self._loading = self._loading if parsed else None
        for name, tap in self._taps.items():
            if delivery := tap.poll(self.intake.digest):
                reports.append(Report(self.number, name, delivery))
        self._moved = time.monotonic() if reports else self._moved
        return reports

    @property
    def pause(self) -> float | None:
        """Seconds until there may be work, or None if that takes an order."""
        if self._loading:
            return 0
        wanted = any(tap.wanted and not tap.ended for tap in self._taps.values())
        return min((time.monotonic() - self._moved) / 10, LONGEST_NAP) if wanted else None

    def close(self) -> None:
        self._recordings.close()
        for tap in self._taps.values():
            tap.source.close()
        self._loading, self._taps = None, {}


class _Tap:
    def __init__(self, stream: str, source: StatefulSourcePartition[Block, Any]) -> None:
        self.stream, self.source = stream, source
        self.wanted, self.ended, self._reading = _AHEAD, False, True
        self._told = 0.0

    def poll(self, digest: Callable[[str, Block], Any]) -> Delivery | None:
        if self.ended or not self.wanted:
            return None
        awake, blocks = self.source.next_awake(), []
        reading = bool(getattr(self.source, "reading", False))
        if awake is None or awake <= datetime.now(UTC):
            try:
                blocks = list(self.source.next_batch())
            except StopIteration:
                self.ended = True
        # Its state may move with no rows, as when it finds where a topic ends.
        due = time.monotonic() > self._told + 5 * LONGEST_TURN
        if not (blocks or self.ended or reading != self._reading or due):
            return None
        self.wanted, self._reading, self._told = (
            self.wanted - 1,
            reading or bool(blocks),
            time.monotonic(),
        )
        sent = [(_portable(block), digest(self.stream, block)) for block in blocks]
        return Delivery(sent, self.source.snapshot(), self._reading, self.ended)


@dataclass(frozen=True)
class _Texts:
    lines: pl.Series
    texts: pl.Series

    def __call__(self, lines: Sequence[int]) -> list[str]:
        found = pl.Series(lines, dtype=self.lines.dtype).replace_strict(self.lines, self.texts)
        return found.to_list() if lines else []


def _portable(block: Block) -> Block:
    lines = block.rows[LINE].unique(maintain_order=True)
    return replace(
        block, text=_Texts(lines, pl.Series(block.text(lines.to_list()), dtype=pl.String))
    )


class RemotePartition(StatefulSourcePartition[Block, Any]):
    """A live partition that another worker reads, as the clock sees it. `ask` orders more."""

    def __init__(
        self, state: Any, ask: Callable[[], None], absorb: Callable[[int, Any], None]
    ) -> None:
        self._state, self._ask, self._absorb = state, ask, absorb
        self.deliveries: deque[Delivery] = deque()
        self._reading, self._ended = True, False

    @property
    def reading(self) -> bool:
        return self._reading or bool(self.deliveries)

    def next_batch(self) -> list[Block]:
        while self.deliveries:
            delivery = self.deliveries.popleft()
            self._state, self._ended = delivery.state, delivery.ended
            self._reading = delivery.reading
            self._ask()
            for block, digest in delivery.blocks:
                self._absorb(len(block.rows) + len(block.rejected), digest)
            if delivery.blocks:
                return [block for block, _ in delivery.blocks]
        if self._ended:
            raise StopIteration
        return []

    def snapshot(self) -> Any:
        return self._state
