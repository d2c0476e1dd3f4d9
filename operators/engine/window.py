"""The window and the step: which rows count, and what is final.

Time moves with the data and never with the wall clock, so a replay gives what the live run gave.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators.columns.rows import NEVER, OPEN, Rows, micros

MOST_QUERIES = 16
"""Of a backlog, so many queries go through the rules together. Each still has its own answer."""


@dataclass(frozen=True)
class Window:
    """In seconds, how far behind its query time a row may be, and how far apart those are."""

    length: float = 600
    step: float = 60

    def query(self, arrival: Any) -> Any:
        """Return the query time at which a row is first seen, for a number or a column."""
        step = micros(self.step)
        return (arrival + (step - 1)) // step * step

    def counts(self, time: Any, query: Any) -> Any:
        """Say whether a row that is first seen at `query` is in time, for numbers or columns."""
        return time > query - micros(self.length)

    def settled(self, query: int) -> int:
        """Return the time up to which no row of a later query can count."""
        return query + micros(self.step) - micros(self.length)


@dataclass(frozen=True, slots=True)
class Tick:
    """One move of the clock. Every operator hears of every tick."""

    until: int = NEVER
    """The latest time of a counted row."""
    settled: int = NEVER
    """No later tick brings a row of this time or earlier."""
    query: int | None = None
    """The query time. A history has none, and gives only answers that are final."""
    reach: int = NEVER
    """The latest `end` of a counted row that gives an interval. The clock must get that far."""

    @property
    def last(self) -> bool:
        return self.settled == OPEN


@dataclass(frozen=True, slots=True)
class Batch:
    """The rows that a tick brings, by the name of their stream, in any order."""

    tick: Tick
    rows: Mapping[str, Rows]
    part: int = 0
    """Which reader it is from, where several each bring a share of every tick."""

    @staticmethod
    def after(tick: Tick, rows: Mapping[str, Rows], window: Window, query: int | None) -> "Batch":
        """Move the clock on. With no `query`, all rows to come must be later than these."""
        until, reach = _latest(tick.until, rows, "time"), _latest(tick.reach, rows, "end")
        if query is not None:
            until = max(until, min(reach, query))
        settled = until if query is None else min(until, window.settled(query))
        return Batch(Tick(until, settled, query, reach), rows)

    @staticmethod
    def last(tick: Tick) -> "Batch":
        """End the input: the clock stops, and all is final."""
        return Batch(Tick(max(tick.until, tick.reach), OPEN, tick.query, tick.reach), {})


def _latest(before: int, rows: Mapping[str, Rows], column: str) -> int:
    found = (part[column] for part in rows.values() if column in part.columns)
    return max([before, *(int(np.fmax.reduce(times, initial=NEVER)) for times in found)])
