"""What the clock knows of the recorded files: not their rows, but when those are due."""

from collections import deque
from collections.abc import Callable, Iterator
from heapq import heappop, heappush

from liffey.clock.calendar import Period, strays
from liffey.clock.inputs import Intake
from liffey.clock.queue import Asked, Due
from liffey.clock.recordings import Parsed, Place, Strays
from liffey.errors import UserError
from liffey.formats.schema import Block
from operators.columns.rows import NEVER, OPEN, SECOND

_BRIEF = 1200 * SECOND
_END = (OPEN, 0, 0)


class Catalogue:
    """It takes the readers' blocks in the order of the files, however they come."""

    def __init__(self, intake: Intake, readers: int) -> None:
        self.intake = intake
        self._waiting: list[tuple[Place, Parsed]] = []
        self._progress: list[Place] = [(-1, 0, 0)] * readers
        self._checks = {name: _Check(each.check) for name, each in intake.files.items()}
        self._first: dict[bool, str] = {}
        self._bare: set[bool] = set()
        self._periods: dict[Place, list[Period]] = {}
        self._due: dict[Place, Due] = {}
        self._queries: list[Asked] = []
        self._again = False

    @property
    def loaded(self) -> bool:
        return min(self._progress) == _END

    @property
    def replayed(self) -> bool:
        """Headers with no rows decide this only where there is nothing else."""
        return True in (self._first or self._bare)

    def add(self, reader: int, parsed: Parsed | None) -> None:
        """None says that the reader has no more."""
        self._progress[reader] = parsed.place if parsed else _END
        if parsed:
            heappush(self._waiting, (parsed.place, parsed))
        while self._waiting and self._waiting[0][0] <= min(self._progress):
            place, parsed = heappop(self._waiting)
            self._due[place] = parsed.due
            if not self._again:
                self._note(parsed)
        for check in self._checks.values() if self.loaded and not self._again else ():
            check.add(None)

    def _note(self, parsed: Parsed) -> None:
        block = parsed.outline
        self._checks[parsed.stream].add(block)
        if len(block.rows) or len(block.rejected):
            self._first.setdefault(parsed.replayed, block.source)
        else:
            self._bare.add(parsed.replayed)
        if len(self._first) > 1:
            raise UserError(
                f"{self._first[True]} has an arrival column and {self._first[False]} has none, so "
                "the run would be part replay and part history. Give every file one, or ignore "
                'it with rename = { arrival = "" }.'
            )
        self._periods[parsed.place] = list(parsed.periods)
        self.intake.absorb(parsed.stream, len(block.rows) + len(block.rejected), parsed.digest)

    def to_read_again(self) -> tuple[set[Place], Strays]:
        """Return the blocks that have stray times, which only all the blocks together can show."""
        found = strays(period for periods in self._periods.values() for period in periods)
        places = {
            place
            for place, periods in self._periods.items()
            if any(first <= each.first <= last for each in periods for first, last, _ in found)
        }
        if places:
            self._again, self._progress = True, [(-1, 0, 0)] * len(self._progress)
        return places, found

    def strides(self, size: int) -> Iterator[tuple[int, int]]:
        """Yield the end of each stride of a history, and the latest `end` of any interval."""
        ends = sorted(end for due in self._due.values() for end in due.pieces)
        reach = max((due.reach for due in self._due.values()), default=NEVER)
        rows, began = 0, NEVER
        for index, (end, length) in enumerate(ends):
            rows += length
            # Rules go over their recent past again in each stride, so a brief one may be larger.
            if rows >= (size if end - began >= _BRIEF else 1.75 * size) or index == len(ends) - 1:
                rows, began = 0, end
                yield end, reach

    def begin_queries(self) -> None:
        self._queries = sorted(query for due in self._due.values() for query in due.queries)
        self._due, self._periods = {}, {}

    def first(self) -> int:
        """Return the first query time for which rows wait."""
        return self._queries[0][0] if self._queries else OPEN

    def take(self, upto: int) -> tuple[int, int, int]:
        """Return the latest time and `end`, and the number, of the rows that count by a query."""
        until, reach, rows = NEVER, NEVER, 0
        while self._queries and self._queries[0][0] <= upto:
            _, time, end, size = heappop(self._queries)
            until, reach, rows = max(until, time), max(reach, end), rows + size
        return until, reach, rows


class _Check:
    """Gives blocks one at a time to a check that is written as a loop over them all."""

    def __init__(self, check: Callable[[Iterator[Block]], Iterator[Block]]) -> None:
        self._next: deque[Block | None] = deque()
        self._loop = check(iter(self._next.popleft, None))

    def add(self, block: Block | None) -> None:
        self._next.append(block)
        next(self._loop, None)
