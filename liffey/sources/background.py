"""A source partition whose waiting and parsing happen in a thread.

Each block travels with the state that follows it, so a snapshot describes exactly the blocks
that were handed out, however far the thread has read ahead.
"""

import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from liffey.errors import UserError
from liffey.formats.schema import Block

STATE_FORMAT = 1

Steps = Generator[tuple[Block | None, Any], None, None]
"""Blocks, each with the plain, unchanging state from which to resume after it."""


class Control:
    """What a reader and its partition both see."""

    def __init__(self, added: bool = False) -> None:
        self.added = added
        """Whether the job has run before without this partition."""
        self.stop = threading.Event()
        self.caught_up = False
        """Whether the reader has taken all that it can. Only then may its source be silent."""

    def wait(self, seconds: float) -> bool:
        """Wait for more to come. Return whether to go on."""
        self.caught_up = True
        return not self.stop.wait(seconds)


Reader = Callable[[str, Any, Control], Steps]
"""Reads one partition from a state (None at first), and returns once it is told to stop."""


class BackgroundSource(FixedPartitionedSource[Block, Any]):
    """The thread reads at most `ahead` blocks more than have been asked for.

    The partitions of a source that is not to be read `anywhere` belong on the first worker.
    """

    def __init__(
        self, parts: Callable[[], list[str]], reader: Reader, ahead: int = 4, anywhere: bool = False
    ) -> None:
        self._parts, self._reader, self._ahead = parts, reader, ahead
        self.anywhere = anywhere
        self.resumed = False
        """Whether the job has saved state. The job says so before it asks for the parts."""

    def list_parts(self) -> list[str]:
        return self._parts()

    def build_part(self, step_id: str, for_part: str, resume_state: Any) -> "_Partition":
        version, state = resume_state or (STATE_FORMAT, None)
        if version != STATE_FORMAT:
            raise UserError(
                f"{for_part}: another version of Liffey saved this state. Use a new state folder."
            )
        control = Control(added=self.resumed and resume_state is None)
        return _Partition(self._reader, for_part, state, self._ahead, control)


class _Partition(StatefulSourcePartition[Block, Any]):
    def __init__(self, reader: Reader, part: str, state: Any, ahead: int, control: Control) -> None:
        self._state = state
        self._queue: queue.Queue[tuple[Block | None, Any] | BaseException]
        self._queue = queue.Queue(ahead)
        self._control = control
        self._end: BaseException | None = None
        steps = reader(part, state, self._control)
        self._thread = threading.Thread(target=self._read, args=(steps,), name=part, daemon=True)
        self._thread.start()

    def _read(self, steps: Steps) -> None:
        try:
            with closing(steps):
                for step in steps:
                    if not self._put(step):
                        return
        except BaseException as error:  # A panic in Polars is no Exception.
            self._put(error)
        else:
            self._put(StopIteration())

    def _put(self, item: tuple[Block | None, Any] | BaseException) -> bool:
        while not self._control.stop.is_set():
            try:
                self._queue.put(item, timeout=0.1)
            except queue.Full:
                continue
            return True
        return False

    @property
    def reading(self) -> bool:
        return not self._control.caught_up

    def next_batch(self) -> list[Block]:
        while self._end is None:
            try:
                item = self._queue.get_nowait()
            except queue.Empty:
                return []
            if isinstance(item, BaseException):
                self._end = item
                break
            block, self._state = item
            if block is not None and (block.rows.height or block.rejected.height):
                return [block]
        raise self._end

    def snapshot(self) -> Any:
        return STATE_FORMAT, self._state

    def close(self) -> None:
        self._control.stop.set()
        self._thread.join(timeout=1)  # It may be waiting on a server; it dies with the process.
