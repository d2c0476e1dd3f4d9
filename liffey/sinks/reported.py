"""An output step whose errors reach the user from any worker."""

from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Stream
from bytewax.outputs import DynamicSink, FixedPartitionedSink, Sink, StatefulSinkPartition
from bytewax.outputs import StatelessSinkPartition as Stateless

from operators.engine.failures import reporting


def output(step_id: str, stream: Stream[Any], sink: Sink[Any]) -> None:
    """Do as `op.output` does, with each of the sink's callbacks under `reporting`."""
    kind = _Partitioned if isinstance(sink, FixedPartitionedSink) else _Dynamic
    op.output(step_id, stream, kind(sink, step_id))


class _Delegate:
    def __init__(self, inner: Any, step: str) -> None:
        self._inner, self._step = inner, step

    def _call(self, method: str, *arguments: Any) -> Any:
        with reporting(self._step):
            return getattr(self._inner, method)(*arguments)


class _Partition(_Delegate, StatefulSinkPartition[Any, Any], Stateless[Any]):
    def write_batch(self, values: list[Any]) -> None:
        self._call("write_batch", values)

    def snapshot(self) -> Any:
        return self._call("snapshot")

    def close(self) -> None:
        self._call("close")


class _Partitioned(_Delegate, FixedPartitionedSink[Any, Any]):
    def list_parts(self) -> list[str]:
        return list(self._call("list_parts"))

    def part_fn(self, item_key: str) -> int:
        return int(self._call("part_fn", item_key))

    def build_part(self, step_id: str, for_part: str, resume_state: Any) -> _Partition:
        return _Partition(self._call("build_part", step_id, for_part, resume_state), self._step)


class _Dynamic(_Delegate, DynamicSink[Any]):
    def build(self, step_id: str, worker_index: int, worker_count: int) -> _Partition:
        return _Partition(self._call("build", step_id, worker_index, worker_count), self._step)
