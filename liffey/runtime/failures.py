"""Getting an error out of a dataflow as one short message.

Bytewax turns an exception in a callback into a Rust panic, and across processes it loses the
exception altogether. So each callback is watched, and the error is taken before Bytewax sees it.
"""

import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from bytewax.dataflow import Dataflow

from liffey.errors import UserError
from liffey.services.environment import hide
from operators.graph.nodes import RuleError

_BUILDERS = ("builder", "build", "build_part")
_CALLBACKS = (
    *_BUILDERS,
    "mapper",
    "list_parts",
    "next_batch",
    "write_batch",
    "on_batch",
    "snapshot",
)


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
        print(f"liffey: {self.message}", file=sys.stderr, flush=True)
        return self.status

    def exit(self) -> None:
        """End the process from any thread, as abruptly as a crash, which recovery allows for."""
        os._exit(self.say())


def watch(flow: Dataflow, report: Callable[[Failure], None]) -> Dataflow:
    """Have every callback of the flow report what it raises."""

    def watched(call: Callable[..., Any], builds: bool, step: str) -> Callable[..., Any]:
        def wrapper(*arguments: Any) -> Any:
            try:
                result = call(*arguments)
            except StopIteration:
                raise
            except Exception as error:
                report(Failure.of(error, step))
                raise
            return wrap(result, step) if builds else result

        return wrapper

    def wrap(holder: Any, step: str) -> Any:
        for name in _CALLBACKS:
            if callable(call := getattr(holder, name, None)):
                with suppress(AttributeError):
                    object.__setattr__(holder, name, watched(call, name in _BUILDERS, step))
        return holder

    def visit(operator: Any, step: str) -> None:
        for inner in operator.substeps:
            visit(inner, step)
        if not operator.substeps:
            wrap(getattr(operator, "source", None) or getattr(operator, "sink", operator), step)

    for operator in flow.substeps:
        visit(operator, operator.step_name.partition(" #")[0])
    return flow


@contextmanager
def without_panics() -> Iterator[None]:
    """Hide what native code prints on standard error. Python's own output still shows."""
    if os.environ.get("LIFFEY_DEBUG"):
        yield
        return
    sys.stderr.flush()
    python, real = sys.stderr, os.dup(2)
    with (
        os.fdopen(real, "w", buffering=1, errors="backslashreplace") as kept,
        Path(os.devnull).open("w") as null,
    ):
        os.dup2(null.fileno(), 2)
        sys.stderr = kept if python is sys.__stderr__ else python
        try:
            yield
        finally:
            os.dup2(real, 2)
            sys.stderr = python
