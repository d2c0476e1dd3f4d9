"""An error, from any worker, as one short message and an exit status."""

import errno
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from liffey.errors import UserError
from liffey.services.environment import hide
from operators.engine.failures import listeners
from operators.graph.nodes import RuleError


def tell(message: str) -> None:
    """Write a line on standard error. A job outlives the pipe or terminal that read those."""
    try:
        print(f"liffey: {message}", file=sys.stderr, flush=True)
    except OSError as error:
        if error.errno in (errno.EPIPE, errno.EIO):
            # The line is still in the buffer, and would fail again when that is closed.
            with Path(os.devnull).open("w") as null:
                os.dup2(null.fileno(), sys.stderr.fileno())


class Failure(NamedTuple):
    status: int
    message: str

    @staticmethod
    def of(error: BaseException, step: str = "") -> "Failure":
        if os.environ.get("LIFFEY_DEBUG"):
            traceback.print_exception(error)
        if isinstance(error, UserError | RuleError):
            return Failure(2, str(error))
        if "disk is full" in str(error) or "disk I/O error" in str(error):
            return Failure(
                2,
                "The state cannot be saved: its disk is full. Make room, then run the same "
                "command again.",
            )
        if re.match("recovery directory .* does not exist|No recovery partitions", str(error)):
            return Failure(
                2,
                "The folder given with -r is not set up. Make it, and run "
                "`python -m bytewax.recovery DIR 1` once.",
            )
        if isinstance(error, OSError) and error.filename and not step:
            return Failure(2, f"{error.filename}: {error.strerror}. Check the path and its rights.")
        if isinstance(error, KeyboardInterrupt):
            return Failure(130, "Stopped before the input ended.")
        if re.match("(Send|Recv) thread panic|timely communication error", str(error)):
            return Failure(1, "Another process of this run has stopped. Its own output says why.")
        frames = traceback.extract_tb(error.__traceback__)
        place = f" at {Path(frames[-1].filename).name}, line {frames[-1].lineno}" if frames else ""
        what = f"{step or 'The run'} failed{place}: {type(error).__name__}: {hide(str(error))}"
        return Failure(1, f"{what}\nSet LIFFEY_DEBUG=1 to see the traceback.")

    def say(self) -> int:
        tell(self.message)
        return self.status

    def exit(self) -> None:
        """End the process from any thread, as abruptly as a crash, which recovery allows for."""
        os._exit(self.say())


@contextmanager
def listening(report: Callable[[Failure], None]) -> Iterator[None]:
    """Hear of each error in the dataflow's callbacks, before Bytewax turns it into a panic."""
    listeners.append(lambda error, step: report(Failure.of(error, step)))
    try:
        yield
    finally:
        listeners.pop()


@contextmanager
def without_panics() -> Iterator[None]:
    """Hide what native code prints on standard error. Python's own output still shows."""
    if os.environ.get("LIFFEY_DEBUG"):
        yield
        return
    sys.stderr.flush()
    python, real = sys.stderr, os.dup(2)
    with (
        os.fdopen(
            real, "w", buffering=1, encoding=python.encoding, errors="backslashreplace"
        ) as kept,
        Path(os.devnull).open("w") as null,
    ):
        os.dup2(null.fileno(), 2)
        sys.stderr = kept if python is sys.__stderr__ else python
        try:
            yield
        finally:
            os.dup2(real, 2)
            sys.stderr = python
