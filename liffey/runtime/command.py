"""What every command that runs an application shares. It imports little, for a quick `--help`."""

import argparse
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from liffey.runtime import process

_MOST_WORKERS = 64


def run_command(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    """Call the `command` that the arguments choose, and return the exit status."""
    arguments = parser.parse_args(argv)
    arguments.began = time.monotonic()
    process.prepare(threads=getattr(arguments, "workers", 1))
    try:
        return int(arguments.command(arguments) or 0)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        return 141
    except Exception as error:
        from liffey.runtime.failures import Failure

        return Failure.of(error).say()


def add_overrides(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--set", action="append", default=[], metavar="KEY=VALUE", help="override a setting"
    )


def add_run_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", type=Path, default=Path("out"), metavar="DIR", help="where the results go (out)")
    add_overrides(parser)
    add("--workers", type=_workers, default=1, metavar="N", help="how many processes to use (1)")
    add("--state", type=Path, metavar="DIR", help="keep state here, so that the run can resume")
    add(
        "--accept-changes", action="store_true", help="resume though settings or rules have changed"
    )


def _workers(text: str) -> int:
    if not (text.isdecimal() and 1 <= int(text) <= _MOST_WORKERS):
        raise argparse.ArgumentTypeError(f"give a whole number from 1 to {_MOST_WORKERS}")
    return int(text)


def launch_application(
    name: str, arguments: Any, settings_of: Callable[[], Any], application: Any = None
) -> int:
    """Run the application that `find` knows by this name. The caller may have it already."""
    from liffey.runtime.workers.peers import Peers

    process.starting()
    with Peers(name, arguments.workers) as peers:
        from liffey.runtime.finding import find
        from liffey.runtime.workers.launch import launch, log_to_stderr

        log_to_stderr()
        application = application or find(name)
        return launch(application, settings_of(), arguments, peers)
