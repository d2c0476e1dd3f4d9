"""Settings for a process that does nothing but run one job. They come before the large imports."""

import ctypes
import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import NoReturn

_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8  # glibc's names for them, in malloc.h
_SET_TIMER_SLACK = 29  # Linux's PR_SET_TIMERSLACK, in prctl.h
_YOUNG_OBJECTS = 20_000


def print_any_name() -> None:
    """A name that the terminal's encoding lacks is escaped, where it would end the run."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def prepare(threads: int) -> None:
    print_any_name()
    os.environ.setdefault("POLARS_MAX_THREADS", str(threads))
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Polars would give back, after half a second, memory that the next block needs again.
    # With one arena, what one thread has freed serves another.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:5000,narenas:1")
    # Arrays of a few megabytes come and go at every step. By default each would be mapped afresh.
    with suppress(OSError, AttributeError):
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_MMAP_THRESHOLD, 32 << 20)
        mallopt(_TRIM_THRESHOLD, 128 << 20)
        # Among several processes a worker is a thread, whose own arena would not heed those.
        mallopt(_ARENA_MAX, 1)
    gc.set_threshold(_YOUNG_OBJECTS, 10, 10)


def starting() -> None:
    """Imports and rules make many objects and no garbage, so none is looked for until the run."""
    gc.set_threshold(1_000_000)


@contextmanager
def running() -> Iterator[None]:
    """Look for garbage, but only among the objects that the run makes."""
    gc.freeze()
    gc.set_threshold(_YOUNG_OBJECTS)
    try:
        yield
    finally:
        gc.unfreeze()


def wake_within(seconds: float = 50e-6) -> None:
    """Let Linux wake this thread, and those that it starts, so much later than it asks."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).prctl(_SET_TIMER_SLACK, ctypes.c_ulong(round(seconds * 1e9)), 0, 0, 0)


def give_back_memory() -> None:
    """Polars has an allocator of its own, and cannot use what the rules' arrays have left free."""
    with suppress(OSError, AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def leave(status: int) -> NoReturn:
    """Exit without looking for garbage among the libraries' objects, which takes a while."""
    gc.freeze()
    sys.exit(status)
