"""Streams whose rows come in no fixed order, because they are from several partitions or workers.

Bytewax does not say which partition a row is from, and one may run far ahead of another. So such a
stream's rows wait while they are ahead, and go on in order of time.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from bytewax.dataflow import Stream
from bytewax.inputs import FixedPartitionedSource

from operators.columns.rows import NEVER, OPEN, Ints

HOLD, _FIRST_HOLD = 10.0, 2.0
"""Seconds. A partition that gives nothing for `HOLD` is not waited for."""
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
    """Holds a row while it is over `spare` ahead of any that came in the last `HOLD` seconds.

    So rows that come at the pace of real time do not wait. `now` is in seconds, from 0.
    """

    def __init__(self, spare: int, saved: Any = None) -> None:
        self._spare = spare
        self._given: int = saved["given"] if saved else NEVER
        self._waiting: list[tuple[Ints, list[Any]]] = list(saved["waiting"]) if saved else []
        self._recent = deque([(0.0, self._given)] if saved else [])
        """When each batch came, and its earliest time that was not yet passed."""

    def save(self) -> dict[str, Any]:
        return {"given": self._given, "waiting": list(self._waiting)}

    def add(self, times: Ints, rows: list[Any], now: float) -> None:
        order = times.argsort(kind="stable")
        self._waiting.append((times[order], [rows[index] for index in order.tolist()]))
        if len(ahead := times[times > self._given]):
            self._recent.append((now, int(ahead.min())))

    def take(self, now: float) -> list[Any]:
        while self._recent and self._recent[0][0] < now - HOLD:
            self._recent.popleft()
        upto = min((low + self._spare for _, low in self._recent), default=OPEN)
        if self._given == NEVER and self._recent and now < self._recent[0][0] + _FIRST_HOLD:
            upto = NEVER  # Another partition may not have begun.
        if sum(len(rows) for _, rows in self._waiting) > _MOST_WAITING:
            upto = max(upto, int(np.median(np.concatenate([t for t, _ in self._waiting]))))
        cuts = [(*each, int(each[0].searchsorted(upto, "right"))) for each in self._waiting]
        if not any(cut for _, _, cut in cuts):
            return []
        self._waiting = [(times[n:], rows[n:]) for times, rows, n in cuts if n < len(rows)]
        times = np.concatenate([times[:cut] for times, _, cut in cuts])
        taken = [row for _, rows, cut in cuts for row in rows[:cut]]
        # The median, so that one wrong clock does not put all later rows behind this.
        median = int(np.sort(times)[(len(times) - 1) // 2])
        self._given = max(self._given, median - self._spare)
        return [taken[index] for index in times.argsort(kind="stable").tolist()]
