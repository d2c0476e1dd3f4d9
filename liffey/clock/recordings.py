"""One reader's share of the recorded files: parsed, and kept in order of time until it is due."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from liffey.clock.calendar import Period, periods_of
from liffey.clock.inputs import Files, Intake
from liffey.clock.queue import Due, Queue, arrivals, part_of
from liffey.formats.schema import Block
from operators.columns.rows import NEVER, Rows

Place = tuple[int, int, int]
"""A block's stream, its file and its place in that, each by number."""
Strays = Sequence[tuple[int, int, str]]
_WORTH_SHARING = 1 << 20


@dataclass(frozen=True)
class Parsed:
    """All that the clock hears of a block."""

    place: Place
    stream: str
    outline: Block
    """The block with no column in its rows, and no text."""
    replayed: bool
    digest: Any
    periods: Sequence[Period]
    due: Due


class Recordings:
    """Reader `number` of `readers`. Each makes the same division of the files, without a word."""

    def __init__(self, intake: Intake, number: int, readers: int) -> None:
        self.intake, self.number, self.readers = intake, number, readers
        self.queues: dict[str, Queue] = {}

    def load(self, again: Collection[Place] | None = None, strays: Strays = ()) -> Iterator[Parsed]:
        """Read this reader's blocks. Or read some of them `again`, now that strays are known."""
        for queue in self.queues.values():
            queue.forget(again or ())
        files = {place[:2] for place in again or ()}
        for stream, file, tasks, turn in self._own_files():
            for index, task in enumerate(tasks() if again is None or file in files else ()):
                place = (*file, index)
                mine = turn is None or (turn + index) % self.readers == self.number
                if mine and (again is None or place in again):
                    block = task if isinstance(task, Block) else task()
                    yield self._add(stream, place, block, strays)

    def take(self, upto: int, *, discard: bool = False) -> tuple[dict[str, list[Rows]], list[Rows]]:
        """Remove and return the rows that are due: those that count, and those that are listed."""
        queues = self.queues.items()
        counted = {stream: queue.counted.take(upto, discard=discard) for stream, queue in queues}
        return counted, [r for _, queue in queues for r in queue.listed.take(upto, discard=discard)]

    def close(self) -> None:
        for queue in self.queues.values():
            queue.counted.close()
            queue.listed.close()

    def _own_files(self) -> Iterator[tuple[str, tuple[int, int], Callable[[], Any], int | None]]:
        """A file goes whole to the reader with least to do. Of a large one, all take turns."""
        files = [
            (stream, (number, index), size, tasks, bool(each.parts))
            for number, (stream, each) in enumerate(self.intake.files.items())
            for index, (size, tasks) in enumerate(_parts(each, self.intake.columns.get(stream, {})))
        ]
        large = max(_WORTH_SHARING, sum(size for _, _, size, _, _ in files) / (4 * self.readers))
        loads = [0.0] * self.readers
        for stream, file, size, tasks, divisible in files:
            least = loads.index(min(loads))
            if divisible and size > large:
                yield stream, file, tasks, sum(file)
                continue
            loads[least] += size
            if least == self.number:
                yield stream, file, tasks, None

    def _add(self, stream: str, place: Place, block: Block, strays: Strays) -> Parsed:
        replayed, usable = "arrival" in block.rows, block
        periods, due = [], Due()
        if len(block.rows) or len(block.rejected):
            if stream not in self.queues:
                self.queues[stream] = self.intake.queue(stream, replayed, recorded=True)
            queue = self.queues[stream]
            due = queue.begin(place)
            usable = queue.without_misdated(block)
            for first, last, reason in strays:
                times = arrivals(usable.rows)
                stray = (times >= first) & (times <= last)
                queue.reject(part_of(usable, stray), reason, NEVER)
                usable = part_of(usable, ~stray)
            times = arrivals(usable.rows)
            queue.admit(usable, times)
            first = int(times.min()) if len(times) else NEVER
            queue.list_unusable(
                block, queue.window.query(first) if queue.window and len(times) else first
            )
            periods = periods_of(times, usable.rows, queue.key)
        rejected = block.rejected.with_columns(text=pl.lit(""))
        outline = replace(
            block, rows=pl.DataFrame(height=len(block.rows)), rejected=rejected, text=_no_text
        )
        digest = None if strays else self.intake.digest(stream, block)
        return Parsed(place, stream, outline, replayed, digest, periods, due)


def _no_text(lines: Sequence[int]) -> list[str]:
    return []


def _parts(files: Files, wanted: Mapping[str, type]) -> Sequence[tuple[int, Callable[[], Any]]]:
    if files.parts:
        return files.parts(wanted)
    return [(sum(path.stat().st_size for path in files.paths), partial(files.read, wanted))]
