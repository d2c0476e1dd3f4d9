"""Running an application: from the `liffey` command, or under `python -m bytewax.run`."""

import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr
from datetime import timedelta
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

from bytewax._bytewax import cli_main
from bytewax.dataflow import Dataflow

from liffey.errors import UserError
from liffey.runtime import recovery
from liffey.runtime.dataflow import build
from liffey.runtime.failures import Failure, listening, tell, without_panics
from liffey.runtime.monitor import Monitor
from liffey.runtime.process import print_any_name, running, wake_within
from liffey.runtime.workers.peers import Peers
from liffey.storage.partial import locked
from operators.engine.exchange import MOST_SHARDS
from operators.engine.failures import listeners
from operators.graph.identity import ChangedRules

if TYPE_CHECKING:
    from liffey.runtime.application import Application

log = logging.getLogger("liffey")
_UNTIL_EXIT = ExitStack()


def launch(application: "Application", settings: Any, arguments: Any, peers: Peers) -> int:
    """Run it with this process as its first worker, and return the exit status."""
    out, state, workers = arguments.out, arguments.state, arguments.workers
    shards = settings.shards or (state and recovery.saved_shards(state)) or workers
    # The peers are told first, so that they make their rules while this process does.
    orders = {"settings": settings.model_dump(mode="json"), "out": str(out), "shards": shards}
    addresses = peers.order({**orders, "state": state and str(state)})
    app = application.configured(settings)
    if shards < workers:
        log.warning(
            "The run has %d shards, so only as many workers will be busy. To leave room for more, "
            "set shards when a run first starts.",
            shards,
        )
    app.out, app.shards, app.workers, app.resumable = out, shards, workers, bool(state)
    app.apart, app.speaks, app.monitor.began = False, True, arguments.began
    app.recovery.folder = state
    app.recovery.accept_changes |= arguments.accept_changes
    failures: list[Failure] = []
    muted, ending = ExitStack(), threading.Lock()

    def end_all(status: int, message: str) -> None:
        # A worker may be waiting for the failed one in native code, where nothing can reach it.
        with ending:
            for process in peers.processes:
                process.kill()
            Failure(status, message).exit()

    def failed(failure: Failure) -> None:
        if peers.processes:
            end_all(*failure)
        failures.append(failure)
        # Once a process has had several workers, Bytewax prints each exception's traceback.
        muted.enter_context(redirect_stderr(io.StringIO()))

    flow = build(app)
    with ExitStack() as stack:
        if state:
            if state.resolve() == out.resolve():
                raise UserError(f"{state} cannot be both --state and --out. Try {out / 'state'}.")
            stack.enter_context(locked(state))
        stack.callback(app.monitor.opened.close)
        stack.enter_context(listening(failed))
        signalled = stack.enter_context(_stopping_on_signals(app.monitor))
        stack.enter_context(without_panics())
        try:
            if state:
                app.recovery.open()
            peers.start(end_all)
            with muted:
                execute(flow, app, state, addresses, 0)
        except BaseException as error:
            # If a peer's failure is the cause, its message comes meanwhile.
            peers.wait(2)
            failure = failures[0] if failures else Failure.of(error.__cause__ or error)
            if peers.processes:
                end_all(*failure)
            return failure.say()
        peers.wait(10)
    if failures:
        return failures[0].say()
    if app.monitor.summary:
        return 0
    if signalled:
        resume = "The same command resumes it." if state else "With --state DIR it could resume."
        log.warning("Stopped before the input ended. %s", resume)
        return 128 + signalled[0]
    if not recovery.has_results(out, app):
        raise UserError(
            f"The run in {state} has finished, but {out} does not have its results. "
            "Use a new state folder to run it again."
        )
    print(f"This run has already finished. Its results are in {out}.")
    return 0


def execute(
    flow: Dataflow, app: "Application", state: Path | None, addresses: list[str] | None, number: int
) -> None:
    # Each epoch ends with a wait for all workers, which only a snapshot is worth.
    epoch = timedelta(seconds=app.settings.snapshot_interval if state else 60)
    with running(), ExitStack() as stack:
        if addresses:
            # This thread only looks for signals, and would take the worker's GIL every millisecond.
            wake_within(0.01)
            stack.callback(wake_within)
        cli_main(  # type: ignore[no-untyped-call]
            flow,
            process_id=number if addresses else None,
            addresses=addresses,
            epoch_interval=epoch,
            recovery_config=recovery.config(state),
        )


@contextmanager
def _stopping_on_signals(monitor: Monitor) -> Iterator[list[int]]:
    """The first Ctrl-C or SIGTERM stops after the ticks in flight, and a second at once."""
    signalled: list[int] = []

    def stop(number: int, frame: object) -> None:
        if signalled:
            os._exit(128 + number)
        signalled.append(number)
        monitor.stopping = True

    numbers = (
        (signal.SIGINT, signal.SIGTERM)
        if threading.current_thread() is threading.main_thread()
        else ()
    )
    before = {number: signal.signal(number, stop) for number in numbers}
    try:
        yield signalled
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        kind = "warning: " if record.levelno >= logging.WARNING else ""
        tell(kind + record.getMessage())


def log_to_stderr() -> None:
    if not log.handlers:
        log.addHandler(_Stderr())
        log.setLevel(logging.INFO)


def flow_from_environment(
    application: "Application", settings_of: Callable[[Path | None, Path], Any]
) -> Dataflow:
    """Return the dataflow that `python -m bytewax.run` asks a flow module for.

    `settings_of` gets LIFFEY_CONFIG and LIFFEY_OUT. An error ends the process with a message.
    """
    log_to_stderr()
    print_any_name()
    config, out = os.environ.get("LIFFEY_CONFIG"), Path(os.environ.get("LIFFEY_OUT") or "out")
    try:
        app = application.configured(settings_of(Path(config) if config else None, out))
        as_bytewax_runs(app)
        app.out, app.speaks = out, True
        flow = build(app)
    except Exception as error:
        raise SystemExit(Failure.of(error).say()) from None
    if _bytewax_main():
        _UNTIL_EXIT.enter_context(listening(Failure.exit))
        _UNTIL_EXIT.enter_context(without_panics())
        sys.excepthook = lambda kind, error, frames: Failure.of(error.__cause__ or error).exit()
    return flow


def exit_on_changed_rules() -> None:
    """Under `bytewax.run`, end with a message where the stored state is that of other rules."""

    def hear(error: Exception, step: str) -> None:
        if isinstance(error, ChangedRules):
            Failure.of(error).exit()

    if _bytewax_main():
        listeners.append(hear)


def _bytewax_main() -> ModuleType | None:
    main = sys.modules["__main__"]
    return main if getattr(main.__spec__, "name", None) == "bytewax.run" else None


def as_bytewax_runs(app: "Application") -> None:
    """Suit the application to the workers and the recovery that `bytewax.run` was asked for."""
    if main := _bytewax_main():
        asked = main._parse_args()
        workers = int(asked.workers_per_process or 1) * len((asked.addresses or "").split(";"))
        app.workers, app.resumable = min(workers, MOST_SHARDS), bool(asked.recovery_directory)
        # With recovery the number of workers may change, and the number of shards cannot.
        app.shards = app.shards if app.resumable or app.settings.shards else app.workers
