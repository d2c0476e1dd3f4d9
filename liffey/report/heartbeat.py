"""A file whose age says whether a job still runs, even while it has nothing new to say."""

import threading
import time
import weakref
from contextlib import suppress
from pathlib import Path

SECONDS = 1.0


class Heartbeat:
    """Touches the file each second, until it is stopped or nobody holds it."""

    def __init__(self, path: Path) -> None:
        stopped = threading.Event()
        self._thread = threading.Thread(target=_beat, args=(path, stopped), daemon=True)
        self._stop = weakref.finalize(self, stopped.set)
        self._thread.start()

    def stop(self) -> None:
        self._stop()
        self._thread.join()


def _beat(path: Path, stopped: threading.Event) -> None:
    while not stopped.is_set():
        # A full or missing disk is for the job's own writing to report.
        with suppress(OSError):
            path.touch()
        stopped.wait(SECONDS)


def silence(path: Path) -> float | None:
    """Return the seconds since the last beat, if there was one."""
    try:
        return max(time.time() - path.stat().st_mtime, 0)
    except OSError:
        return None
