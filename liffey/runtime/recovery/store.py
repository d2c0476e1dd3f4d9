"""Bytewax's recovery partitions, as SQLite files, while no dataflow is using them.

The tables are those of Bytewax 0.21.1, which is pinned. A snapshot is a pickle.
"""

import fcntl
import os
import pickle
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from liffey.errors import UserError


class Snapshot(NamedTuple):
    step: str
    key: str
    epoch: int
    partition: sqlite3.Connection

    def read(self) -> Any:
        query = "SELECT ser_change FROM snaps WHERE (step_id, state_key, snap_epoch) = (?, ?, ?)"
        (pickled,) = self.partition.execute(query, self[:3]).fetchone()
        return pickled and pickle.loads(pickled)

    def write(self, value: Any) -> None:
        """Make this the only snapshot of its step and key."""
        self.delete()
        self.partition.execute(
            "INSERT INTO snaps (step_id, state_key, snap_epoch, ser_change) VALUES (?, ?, ?, ?)",
            (*self[:3], pickle.dumps(value)),
        )

    def delete(self) -> None:
        self.partition.execute("DELETE FROM snaps WHERE (step_id, state_key) = (?, ?)", self[:2])


class Store:
    def __init__(self, partitions: list[sqlite3.Connection]) -> None:
        self.partitions = partitions

    @property
    def whole(self) -> bool:
        """Whether every partition is here. A cluster may keep them on several machines."""
        return all(
            count == len(self.partitions) for _, (count,) in self._all("part_count", "parts")
        )

    def snapshots(self) -> dict[str, dict[str, Snapshot]]:
        """Return those that a run would resume from, by step and key."""
        executions = [row for _, row in self._all("ex_num, worker_count, resume_epoch", "exs")]
        if not executions:
            return {}
        latest, workers, began = max(executions)
        reached = dict.fromkeys(range(workers), began)
        fronts = self._all("ex_num, worker_index, worker_frontier", "fronts")
        for _, (execution, worker, epoch) in fronts:
            if execution == latest:
                reached[worker] = max(reached[worker], epoch)
        found: dict[str, dict[str, Snapshot]] = {}
        rows = self._all("step_id, state_key, snap_epoch", "snaps")
        for partition, (step, key, epoch) in sorted(rows, key=lambda row: row[1]):
            if epoch < min(reached.values()):
                found.setdefault(step, {})[key] = Snapshot(step, key, epoch, partition)
        return found

    def commit(self) -> None:
        for partition in self.partitions:
            partition.commit()

    def _all(self, columns: str, table: str) -> list[tuple[sqlite3.Connection, Any]]:
        query = f"SELECT {columns} FROM {table}"
        return [(each, row) for each in self.partitions for row in each.execute(query)]


@contextmanager
def opened(folder: Path) -> Iterator[Store]:
    """Open the partitions in a folder. Other processes that do so wait their turn."""
    with ExitStack() as stack:
        try:
            files = sorted(folder.glob("*.sqlite3"))
            if files:
                turn = os.open(folder, os.O_RDONLY)
                stack.callback(os.close, turn)
                fcntl.flock(turn, fcntl.LOCK_EX)
            yield Store([stack.enter_context(closing(sqlite3.connect(f, 60))) for f in files])
        except (sqlite3.Error, pickle.UnpicklingError) as error:
            raise UserError(f"The snapshots in {folder} cannot be used: {error}.") from None
