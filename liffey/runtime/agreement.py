"""Refusing a cluster whose processes were given different settings or files."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow
from bytewax.inputs import DynamicSource, StatelessSourcePartition

from liffey.errors import UserError
from operators.engine.exchange import MOST_SHARDS, Router
from operators.engine.failures import reporting

_LOCAL = ("folder", "metrics_port")
_PARTING = 1
"""Seconds for the others to hear from a process before it ends, so that each can say why."""


def compare(flow: Dataflow, record: dict[str, Any]) -> None:
    """Have each worker check every other's `record` against its own.

    These must be the flow's first steps: other settings may give a process other steps after them.
    """
    own = dict(_flat({k: v for k, v in record["settings"].items() if k not in _LOCAL}, ""))
    own = {f"the setting {key}": value for key, value in own.items()}
    for name, *content in record["inputs"]:
        own.setdefault(f"the file {name}", []).append(content)

    @reporting("settings")
    def check(heard: list[Any] | None, item: tuple[int, Any]) -> tuple[list[Any] | None, None]:
        workers, heard = item[0], [*(heard or ()), item[1]]
        if len(heard) < workers:
            return heard, None
        different = {k: None for its in heard for k in own | its if own.get(k) != its.get(k)}
        if different:
            time.sleep(_PARTING)
            raise UserError(
                f"The processes of this cluster differ in {', '.join([*different][:3])}. "
                "Give them all the same settings and files."
            )
        return None, None

    op.stateful_map("compare settings", op.input("settings", flow, _Once(own)), check)


def _flat(value: Any, key: str) -> Iterator[tuple[str, Any]]:
    """A path counts by its last part, since machines may keep files in different places."""
    if isinstance(value, dict | list):
        for name, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _flat(item, f"{key}.{name}" if key else str(name))
    else:
        yield key, Path(value).name if isinstance(value, str) and value.startswith("/") else value


class _Once(DynamicSource[Any]):
    def __init__(self, item: Any) -> None:
        self._item = item

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Items":
        keys = Router(min(worker_count, MOST_SHARDS), {}).keys
        return _Items([(key, (worker_count, self._item)) for key in keys])


class _Items(StatelessSourcePartition[Any]):
    def __init__(self, items: list[Any]) -> None:
        self._batches = iter([items])

    def next_batch(self) -> list[Any]:
        return next(self._batches)
