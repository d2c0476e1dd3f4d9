"""Which times of a live partition to believe, so that one wrong clock moves nobody else's.

A row that jumps ahead of its partition is held. If other entities jump too, the gap was real. If
they go on at the old time, its clock is wrong. Rows are judged one by one, in the order they came,
so how they are batched makes no difference.
"""

import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from liffey.clock.queue import CONFIRMATIONS, DAY
from operators.columns.rows import NEVER, SECOND

AHEAD = "wrong clock: it jumps ahead of the other rows, and they do not follow"
BEHIND = "stray time: over a day before the other rows"
RECENT = 64
"""So many of the latest rows are remembered, to know how many entities report and how often."""
_BUSY, _CROWD, _MOST_HELD, _MOST_SUSPECTS = 12, 6, 2000, 1000
_GOING_ON = 60 * SECOND


@dataclass(eq=False)
class Row:
    time: int
    """Its `arrival`, if it has one."""
    entity: str
    source: Any
    """Where it is: its place in a block, or a block of its own."""
    held_at: int = NEVER
    """How far the partition had got when the row was held."""
    arrival: int | None = None
    """Set once it is believed."""
    reason: str = ""
    """Set once it is rejected."""


class Jumps:
    """A row jumps if it is more than `leeway` ahead. Its verdict is written on the `Row`.

    In a sparse feed, rows may also be out of order by as much as the `window` allows.
    """

    def __init__(self, leeway: int, window: int) -> None:
        self.leeway, self._window = leeway, window
        self.reached = NEVER
        self.held: list[Row] = []
        self.recent: deque[tuple[int, str]] = deque(maxlen=RECENT)
        self.suspects: dict[str, None] = {}
        """Entities whose latest row had a wrong clock."""

    def add(self, row: Row, floor: int) -> None:
        """`floor` is how far the other partitions have brought the clock."""
        now = max(self.reached, floor)
        if row.time < self.reached - max(DAY, self._window):
            row.reason = BEHIND
        elif row.time <= now + self.leeway and (self.reached > NEVER or row.time >= now - DAY):
            self._believe(row, self.held)
            self.believe([each for each in self.held if self._near(each.time, self.reached)])
        elif row.entity in self.suspects and self.busy:
            row.reason = AHEAD
        else:
            row.held_at = self.reached
            self.held.append(row)
            if (level := self._confirmed()) is not None:
                self.believe_up_to(level)
            elif len(self.held) > _MOST_HELD:
                self.reject(self.held[:1])

    @property
    def busy(self) -> bool:
        """Whether rows came so often, from several entities, that a lone jump is not a lull."""
        lately = [entity for moment, entity in self.recent if moment >= self.reached - self.leeway]
        return len(lately) >= _BUSY and len(set(lately)) > 1

    def entities(self) -> set[str]:
        return {entity for _, entity in self.recent} | {row.entity for row in self.held}

    def believe_up_to(self, level: int) -> None:
        if self.reached == NEVER:
            self.reject([row for row in self.held if row.time < level - DAY], BEHIND)
        self.believe([row for row in self.held if row.time <= level + self.leeway])

    def believe(self, rows: Iterable[Row]) -> None:
        for row in rows:
            if not row.reason:
                place = self.held.index(row)
                self._believe(self.held.pop(place), self.held[:place])

    def reject(self, rows: Sequence[Row], reason: str = AHEAD) -> None:
        for row in rows:
            row.reason, self.suspects[row.entity] = reason, None
        self.held = [row for row in self.held if not row.reason]
        while len(self.suspects) > _MOST_SUSPECTS:
            del self.suspects[next(iter(self.suspects))]

    def _near(self, moment: int, level: int) -> bool:
        return level - DAY <= moment <= level + self.leeway

    def _believe(self, row: Row, earlier: Sequence[Row]) -> None:
        """The held rows that came `earlier` are wrong, if this shows that the old time goes on."""
        moves = row.time >= self.reached
        row.arrival = self.reached = max(self.reached, row.time)
        self.recent.append((row.time, row.entity))
        self.suspects.pop(row.entity, None)
        wrong = []
        for each in earlier if moves else ():
            each.held_at = row.time if each.held_at == NEVER else each.held_at
            ahead, gone_on = each.time - row.time, row.time > each.held_at + _GOING_ON
            far = ahead > self.leeway and (ahead > self._window or self.busy)
            if abs(ahead) > max(DAY, self._window) or (far and gone_on):
                wrong.append(each)
        if wrong:
            self.reject(wrong)

    def _confirmed(self) -> int | None:
        """Return the time to which enough entities have jumped, if they have."""
        known, latest = len(self.entities()), {}
        for row in sorted(self.held, key=lambda row: row.time):
            latest[row.entity] = row.time
        quorum = min(known, 2 if known < _CROWD else 3)
        if len(latest) < quorum:
            return None
        level = self.held[-1].time if known == 1 else sorted(latest.values())[-quorum]
        if self.recent and level <= self.reached + DAY:
            return level
        rows = sum(abs(row.time - level) <= DAY for row in self.held)
        return level if rows > CONFIRMATIONS and (known > 1 or is_past(level)) else None


def is_past(moment: int) -> bool:
    """Say whether a time can have been, in any time zone."""
    return moment < time.time() * SECOND + DAY
