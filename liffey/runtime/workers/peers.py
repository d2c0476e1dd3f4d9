"""The other worker processes of `--workers N`. The process that the user started is the first.

A peer reads its orders on standard input and ends when that closes, so none outlives the first
process, however that ends. This module imports little, so that peers start early.
"""

import json
import os
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any, Self

_START_LIMIT = 120
_MAIN = (
    "from liffey.runtime import process; process.prepare(1); process.starting(); "
    "from liffey.runtime.workers import worker; worker.main()"
)


class Peers:
    def __init__(self, application: str, workers: int) -> None:
        command = [sys.executable, "-P", "-c", _MAIN, application]
        environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
        # In a session of its own, a peer does not get the terminal's Ctrl-C.
        self.processes = [
            subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=environment,
                text=True,
                start_new_session=True,
            )
            for _ in range(workers - 1)
        ]
        self._watchers: list[threading.Thread] = []
        self._closing = False

    def __enter__(self) -> Self:
        return self

    def order(self, orders: dict[str, Any]) -> list[str] | None:
        """Tell the peers what to run, and return every worker's address."""
        if not self.processes:
            return None
        with ExitStack() as stack:
            sockets = [stack.enter_context(socket.socket()) for _ in range(len(self.processes) + 1)]
            for each in sockets:
                each.bind(("127.0.0.1", 0))
            addresses = [f"127.0.0.1:{each.getsockname()[1]}" for each in sockets]
        for number, process in enumerate(self.processes, 1):
            _tell(process, json.dumps({**orders, "addresses": addresses, "number": number}))
        return addresses

    def start(self, failed: Callable[[int, str], None]) -> None:
        """Wait until all are ready, and let them go. `failed` hears of any that then ends badly."""
        limit = threading.Timer(_START_LIMIT, failed, (1, "The workers did not start in time."))
        limit.daemon = True
        limit.start()
        ready = [process.stdout.readline() for process in self.processes if process.stdout]
        limit.cancel()
        for process, line in zip(self.processes, ready, strict=True):
            _tell(process, "go")
            watcher = threading.Thread(
                target=self._watch, args=(process, line, failed), daemon=True
            )
            watcher.start()
            self._watchers.append(watcher)

    def _watch(self, process: Any, said: str, failed: Callable[[int, str], None]) -> None:
        said = (said + process.stdout.read()).removeprefix("ready\n")
        if (status := process.wait()) and not self._closing:
            failed(*json.loads(said) if said else (1, f"A worker ended with status {status}."))

    def wait(self, seconds: float) -> None:
        for watcher in self._watchers:
            watcher.join(seconds)

    def __exit__(self, *error: object) -> None:
        self._closing = True
        for process in self.processes:
            process.kill()
            process.wait()


def _tell(process: Any, line: str) -> None:
    with suppress(BrokenPipeError):
        os.write(process.stdin.fileno(), line.encode() + b"\n")
