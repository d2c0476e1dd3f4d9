"""The `liffey` command. Each subcommand imports what it needs, so that `--help` answers at once."""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any

from liffey.runtime import process
from liffey.runtime.command import add_overrides, add_run_options, launch_application, run_command


def main(argv: Sequence[str] | None = None) -> int:
    return run_command(_parser(), argv)


def command() -> None:
    """The `liffey` program."""
    if sys.getfilesystemencoding() == "ascii" and os.environ.get("PYTHONUTF8") != "1":
        # Under a C locale, Python could neither open nor print a name such as Brücke.
        os.execve(
            sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | {"PYTHONUTF8": "1"}
        )
    process.leave(main())


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="liffey",
        description="Recognise congestion, punctuality and faulty sources in a city's feeds.",
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND", title="commands")

    def add(name: str, command: Callable[[Any], int | None], text: str) -> argparse.ArgumentParser:
        subparser = commands.add_parser(
            name, help=text, description=f"{text[0].upper()}{text[1:]}."
        )
        subparser.set_defaults(command=command)
        return subparser

    run = add("run", _run, "run the rules on a city, or on the built-in one")
    run.add_argument(
        "config", nargs="?", type=Path, metavar="CITY.toml", help="the city's settings"
    )
    add_run_options(run)

    init = add("init", _init, "look at your files and write ./city.toml for them")
    init.add_argument("files", nargs="+", metavar="FILE", help="files, folders or globs")
    init.add_argument("--force", action="store_true", help="replace an existing city.toml")

    check = add("check", _check, "say how every input will be read, without running")
    check.add_argument("config", type=Path, metavar="CITY.toml", help="the city's settings")
    add_overrides(check)

    report = add("report", _report, "write DIR/report.html and the tables beside it")
    serve = add("serve", _serve, "show the same page, live, on loopback")
    explain = add("explain", _explain, "say why a fluent held at a time, or did not")
    for reader in (report, serve, explain):
        reader.add_argument("folder", type=Path, metavar="DIR", help="a run's results")
    report.add_argument(
        "--baseline",
        action="append",
        default=[],
        type=Path,
        metavar="EARLIER",
        help="an earlier run's results to compare with; may be repeated",
    )
    explain.add_argument("--brief", action="store_true", help="a few sentences for an email")
    serve.add_argument("--host", default="127.0.0.1", help="the address to bind (127.0.0.1)")
    serve.add_argument("--port", type=int, default=8765, help="the port; 0 for any free one (8765)")
    explain.add_argument("fluent", metavar="FLUENT", help="such as congestion")
    explain.add_argument("entity", metavar="ENTITY", help="a place, sensor, bus or line")
    explain.add_argument("time", metavar="TIME", help="such as 2013-01-24T08:15:00Z, or 08:15")
    explain.add_argument("--full", action="store_true", help="also how each value was worked out")

    fleet = add("fleet", _fleet, "run RTEC's city transport rules, or a built-in fleet")
    fleet.add_argument("files", nargs="*", metavar="FILE", help="RTEC's pipe-separated files")
    add_run_options(fleet)

    soccer = add("soccer", _soccer, "find passes in tracked positions, or in a built-in scene")
    soccer.add_argument("files", nargs="*", metavar="POSITIONS", help="time,object,team,x,y")
    add_run_options(soccer)
    return parser


def _run(arguments: Any) -> int:
    return _launch("flows.dublin_flow", arguments.config, arguments)


def _fleet(arguments: Any) -> int:
    return _launch("flows.fleet_flow", arguments.files, arguments)


def _soccer(arguments: Any) -> int:
    return _launch("flows.soccer_flow", arguments.files, arguments)


def _launch(flow: str, files: Any, arguments: Any) -> int:
    given = files, arguments.out, arguments.set
    return launch_application(flow, arguments, lambda: import_module(flow).load_settings(*given))


def _init(arguments: Any) -> None:
    from flows.dublin.onboarding.init import init

    print(init(arguments.files, Path("city.toml"), force=arguments.force))


def _check(arguments: Any) -> None:
    from flows.dublin.onboarding.check import check
    from flows.dublin_flow import application

    print(check(application, arguments.config, arguments.set))


def _report(arguments: Any) -> None:
    from flows.dublin.report import report

    print(report(arguments.folder, arguments.baseline))


def _serve(arguments: Any) -> None:
    from flows.dublin.report import serve

    serve(arguments.folder, arguments.host, arguments.port)


def _explain(arguments: Any) -> None:
    question = arguments.folder, arguments.fluent, arguments.entity, arguments.time
    if arguments.brief:
        from flows.dublin.report.brief import brief

        print(brief(*question))
    else:
        from liffey.explain import explain

        print(explain(*question, arguments.full))


if __name__ == "__main__":
    command()
