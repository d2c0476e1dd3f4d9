"""The main program of a worker process other than the first. `peers` starts it."""

import json
import os
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from liffey.runtime.dataflow import build
from liffey.runtime.failures import Failure, listening, without_panics
from liffey.runtime.finding import find
from liffey.runtime.workers.launch import execute


def main() -> None:
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    def fail(failure: Failure) -> None:
        with suppress(BrokenPipeError):
            channel.write(json.dumps(failure) + "\n")
        os._exit(failure.status)

    def follow_first() -> None:
        while os.read(0, 1024):
            pass
        os._exit(1)

    try:
        application = find(sys.argv[1])
        orders = json.loads(sys.stdin.readline() or sys.exit(1))
        app = application.configured(application.Settings.model_validate(orders["settings"]))
        state = orders["state"] and Path(orders["state"])
        app.out, app.shards = Path(orders["out"]), orders["shards"]
        app.workers, app.resumable = len(orders["addresses"]), bool(state)
        app.apart, app.recovery.folder = False, state
        flow = build(app)
        channel.write("ready\n")
        if not sys.stdin.readline():
            sys.exit(1)
        threading.Thread(target=follow_first, daemon=True).start()
        for address in orders["addresses"][: orders["number"]]:
            _await_listener(address)
        with without_panics(), listening(fail):
            execute(flow, app, state, orders["addresses"], orders["number"])
    except Exception as error:
        fail(Failure.of(error))
    except BaseException:
        # Another worker has gone, and the first will say why.
        os._exit(0)
    os._exit(0)


def _await_listener(address: str) -> None:
    """A worker connects to those before it, and waits a whole second if one is not listening.

    A trial connection would be taken for a worker. A trial bind fails once there is a listener.
    """
    host, _, port = address.rpartition(":")
    for _ in range(500 if sys.platform == "linux" else 0):
        with socket.socket() as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            try:
                probe.bind((host, int(port)))
            except OSError:
                return
        time.sleep(0.004)
