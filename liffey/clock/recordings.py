"""Reading recorded files, in any order, into queues.

A stray time is one of at most three that lie over a day from all the others. That does not depend
on the order of rows, and so is known only at the end: the first rows of each day are held aside.
"""

from collections.abc import Callable, Collection, Iterator, Mapping

import numpy as np

from liffey.clock.inputs import Files, detached, part_of
from liffey.clock.queue import CONFIRMATIONS, DAY, STRAY, Queue, arrivals
from liffey.errors import UserError
from liffey.formats.schema import LINE, Block
from operators.columns.rows import NEVER, Ints

_EARLY = "stray time: over a day after the row arrived"


class _Calendar:
    """How many times fall on each day, and the first and last of them."""

    def __init__(self) -> None:
        self.days: dict[int, tuple[int, int, int]] = {}

    def add(self, times: Ints) -> np.ndarray:
        """Return which of the times are on a day that still has too few to be believed."""
        doubtful, day = np.zeros(len(times), bool), times // DAY
        if len(times) and day.min() == day.max():
            groups = [times]
        else:
            ordered = np.sort(times)
            groups = np.split(ordered, np.flatnonzero(np.diff(ordered // DAY)) + 1)
        for group in filter(len, groups):
            number, low, high = int(group[0] // DAY), int(group.min()), int(group.max())
            count, first, last = self.days.get(number, (0, low, high))
            self.days[number] = (count + len(group), min(first, low), max(last, high))
            if count + len(group) <= CONFIRMATIONS:
                doubtful |= day == number
        return doubtful

    def stray_days(self) -> list[int]:
        runs: list[list[int]] = []
        for day in sorted(self.days):
            if not runs or self.days[day][1] - self.days[runs[-1][-1]][2] > DAY:
                runs.append([])
            runs[-1].append(day)
        few = [run for run in runs if sum(self.days[day][0] for day in run) <= CONFIRMATIONS]
        return [day for run in few for day in run] if len(few) < len(runs) else []


class Recordings:
    def __init__(self, files: Mapping[str, Files], queue_for: Callable[[str, bool], Queue]) -> None:
        self.files, self.queue_for = files, queue_for
        self.queues: dict[str, Queue] = {}
        self._first: dict[bool, str] = {}
        self._bare: set[bool] = set()
        self._times, self._arrivals = _Calendar(), _Calendar()
        self._doubtful: list[tuple[Queue, Block]] = []

    @property
    def replayed(self) -> bool:
        """Headers with no rows decide this only where there is nothing else."""
        return True in (self._first or self._bare)

    def load(
        self, threads: int, wanted: Mapping[str, Collection[str]]
    ) -> Iterator[tuple[str, Block]]:
        """Read everything, and yield each block on the way."""
        for stream, files in self.files.items():
            for block in files.read(threads, wanted.get(stream, ())):
                self._add(stream, block)
                yield stream, block
        times, arrived = self._times.stray_days(), self._arrivals.stray_days()
        for queue, block in self._doubtful:
            stray = np.isin(block.rows["time"].to_numpy() // DAY, times)
            stray |= np.isin(arrivals(block.rows) // DAY, arrived)
            queue.reject(part_of(block, stray), STRAY, NEVER)
            believed = part_of(block, ~stray)
            queue.admit(believed, arrivals(believed.rows))

    def _add(self, stream: str, block: Block) -> None:
        replayed = "arrival" in block.rows
        if not (len(block.rows) or len(block.rejected)):
            self._bare.add(replayed)
            return
        self._first.setdefault(replayed, block.source)
        if len(self._first) > 1:
            raise UserError(
                f"{self._first[True]} has an arrival column and {self._first[False]} has none, so "
                "the run would be part replay and part history. Give every file one, or ignore "
                'it with rename = { arrival = "" }.'
            )
        if stream not in self.queues:
            self.queues[stream] = self.queue_for(stream, replayed)
        queue, unusable = self.queues[stream], block
        if replayed and (early := block.rows["time"].to_numpy() > arrivals(block.rows) + DAY).any():
            queue.reject(part_of(block, early), _EARLY, NEVER)
            block = part_of(block, ~early)
        doubtful = self._times.add(block.rows["time"].to_numpy())
        if replayed:
            doubtful |= self._arrivals.add(arrivals(block.rows))
        if doubtful.any():
            rows = block.rows.filter(doubtful)
            texts = block.text(rows[LINE].to_list())
            self._doubtful.append((queue, detached(block.source, rows, texts)))
            block = part_of(block, ~doubtful)
        arrival = arrivals(block.rows)
        queue.admit(block, arrival)
        due = queue.window.query(arrival) if queue.window else arrival
        queue.list_unusable(unusable, int(due.min()) if len(due) else NEVER)
