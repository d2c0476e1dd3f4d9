"""What every stateful step shares: the wait for a whole tick, and the form of its snapshots."""

from abc import abstractmethod
from collections import deque
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from bytewax.operators import StatefulBatchLogic

from operators.columns.rows import Rows, Spans, Text
from operators.graph.nodes import RuleError

T = TypeVar("T")
FORMAT = 1
"""The version of what `freeze` makes."""


class Barrier(Generic[T]):
    """Waits for one item from each sender.

    A tick and all that follows from it are in one Bytewax epoch, so nothing waits here when a
    snapshot is taken.
    """

    def __init__(self, senders: int) -> None:
        self.senders = senders
        self.waiting: dict[Hashable, deque[T]] = {}

    def add(self, sender: Hashable, item: T) -> dict[Any, T] | None:
        """Return every sender's oldest item once they all have one."""
        self.waiting.setdefault(sender, deque()).append(item)
        if len(self.waiting) < self.senders:
            return None
        items = {sender: queue.popleft() for sender, queue in self.waiting.items()}
        self.waiting = {sender: queue for sender, queue in self.waiting.items() if queue}
        return items


class TickLogic(StatefulBatchLogic[Any, Any, Any]):
    """Acts once on each tick, when every sender's item is there."""

    def __init__(self, senders: int) -> None:
        self._barrier: Barrier[Any] = Barrier(senders)

    @abstractmethod
    def sender(self, item: Any) -> Hashable: ...

    @abstractmethod
    def on_ticks(self, ticks: Sequence[Mapping[Any, Any]]) -> list[Any]:
        """Return one item for each of these ticks. There are several where a backlog has come."""

    def save(self) -> Any:
        return None

    def on_batch(self, values: list[Any]) -> tuple[list[Any], bool]:
        ticks = [items for item in values if (items := self._barrier.add(self.sender(item), item))]
        return self.on_ticks(ticks) if ticks else [], self.RETAIN

    def snapshot(self) -> Any:
        return freeze(self.save())


def freeze(state: Any) -> dict[str, Any]:
    """Return the state as plain data and arrays, so that a later release can open it."""
    return {"format": FORMAT, "state": _plain(state)}


def thaw(snapshot: Mapping[str, Any] | None) -> Any:
    if snapshot is None:
        return None
    if snapshot["format"] != FORMAT:
        raise RuleError(f"The state has format {snapshot['format']}: it needs a newer Liffey.")
    return _rich(snapshot["state"])


def _plain(value: Any) -> Any:
    if isinstance(value, Rows):
        return {"\0spans" if isinstance(value, Spans) else "\0rows": _plain(value.columns)}
    if isinstance(value, Text):
        return {"\0text": (value.codes, value.names)}
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if type(value) is list else value


def _rich(value: Any) -> Any:
    match value:
        case {"\0rows": columns}:
            return Rows(_rich(columns))
        case {"\0spans": columns}:
            return Spans(_rich(columns))
        case {"\0text": (codes, names)}:
            return Text(codes, names)
        case dict():
            return {key: _rich(item) for key, item in value.items()}
    return [_rich(item) for item in value] if type(value) is list else value
