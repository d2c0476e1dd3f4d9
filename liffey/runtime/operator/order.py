"""Streams whose rows come in no fixed order, because they are from several partitions or workers.

Bytewax does not say which partition a row is from, and one may run far ahead of another. So such a
stream's rows wait a moment, and are put in order of time.
"""

import time
from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from bytewax.dataflow import Stream
from bytewax.inputs import FixedPartitionedSource

from operators.columns.rows import NEVER, OPEN, Ints

HOLD = 2.0
"""Seconds. A partition that gives nothing for this long is not waited for."""
_MOST_WAITING = 2_000_000
_KEEP_ORDER = ("flat_map_batch", "branch", "inspect_debug")


def has_one_order(stream: Stream[Any]) -> bool:
    """Say whether the stream comes from one partition, by steps that keep its order."""
    makers = {
        getattr(step, port).stream_id: step
        for step in _core_steps(stream.flow().substeps)
        for port in step.dwn_names
    }
    step = makers.get(stream.stream_id)
    while step and type(step).__name__ in _KEEP_ORDER:
        step = makers.get(step.up.stream_id)
    source = getattr(step, "source", None)
    return isinstance(source, FixedPartitionedSource) and len(source.list_parts()) == 1


def _core_steps(steps: Sequence[Any]) -> Iterator[Any]:
    for step in steps:
        yield from _core_steps(step.substeps) if step.substeps else [step]


class Sorter:
    """Lets a row go once every row that came in the last `HOLD` seconds is as late or later."""

    def __init__(self, saved: Any = None) -> None:
        self._given: int = saved["given"] if saved else NEVER
        self._waiting: list[tuple[Ints, list[Any]]] = list(saved["waiting"]) if saved else []
        self._recent = deque([(time.monotonic(), NEVER)] if saved else [])
        """When each batch came, and its earliest time that was not yet passed."""

    def save(self) -> dict[str, Any]:
        return {"given": self._given, "waiting": list(self._waiting)}

    def add(self, times: Ints, rows: list[Any]) -> None:
        order = times.argsort(kind="stable")
        self._waiting.append((times[order], [rows[index] for index in order.tolist()]))
        earliest = int(times[times > self._given].min(initial=OPEN))
        # At first nothing is let go: another partition may not have begun.
        first = self._given == NEVER and len(self._waiting) == 1
        self._recent.append((time.monotonic(), NEVER if first else earliest))

    def take(self, *, everything: bool = False) -> list[Any]:
        while self._recent and self._recent[0][0] < time.monotonic() - HOLD:
            self._recent.popleft()
        upto = OPEN if everything else min((low for _, low in self._recent), default=OPEN)
        if sum(len(rows) for _, rows in self._waiting) > _MOST_WAITING:
            upto = max(upto, int(np.median(np.concatenate([t for t, _ in self._waiting]))))
        cuts = [(*each, int(each[0].searchsorted(upto, "right"))) for each in self._waiting]
        if not any(cut for _, _, cut in cuts):
            return []
        self._waiting = [(times[n:], rows[n:]) for times, rows, n in cuts if n < len(rows)]
        times = np.concatenate([times[:cut] for times, _, cut in cuts])
        taken = [row for _, rows, cut in cuts for row in rows[:cut]]
        # The median, so that one wrong clock does not put all later rows behind this.
        self._given = max(self._given, int(np.sort(times)[(len(times) - 1) // 2]))
        return [taken[index] for index in times.argsort(kind="stable").tolist()]
