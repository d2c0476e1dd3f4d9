"""Telling of an error before Bytewax sees it.

Between processes Bytewax loses an exception that a callback raises, and says only that a thread
panicked. So our callbacks run under `reporting`, and whoever starts the dataflow listens.
"""

from collections.abc import Callable
from contextlib import ContextDecorator

listeners: list[Callable[[Exception, str], None]] = []
"""Each hears of every error, with the name of the rule or step that raised it."""


class reporting(ContextDecorator):
    """Passes an error to the listeners, and lets it rise. Use it in `with`, or as a decorator."""

    def __init__(self, step: str) -> None:
        self.step = step

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, frames: object) -> None:
        if isinstance(error, Exception) and not isinstance(error, StopIteration):
            for listener in listeners:
                listener(error, self.step)
