"""Anyone's rules as a program: files and live sources in, a results folder out."""

import argparse
import json
import re
import sys
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import polars as pl
from bytewax.dataflow import Dataflow
from pydantic import Field, create_model, model_validator

from liffey.clock.inputs import Files, open_inputs
from liffey.errors import UserError
from liffey.formats import rtec
from liffey.formats.tables import TableSettings, list_files
from liffey.results.published import Times, utc
from liffey.runtime.command import add_run_options, launch_application, run_command
from liffey.runtime.dataflow import build_job
from liffey.runtime.job import Job, Table
from liffey.runtime.settings import RunSettings, load, validate
from liffey.runtime.streams import Watch, streams_of
from liffey.runtime.workers.launch import flow_from_environment
from liffey.sources import StreamSettings
from operators.columns.rows import SECOND
from operators.engine.dataflow import input_columns, step_ids
from operators.graph.nodes import RuleError, walk
from operators.rules.algebra import from_origin
from operators.rules.events import Events
from operators.rules.fluent_node import Fluent

_TIMES: dict[str, Times] = {
    "dates": utc,
    "integers": lambda micros: (micros + SECOND // 2) // SECOND,
    "seconds": lambda micros: micros / SECOND,
}


class ApplicationSettings(RunSettings):
    times: Literal["dates", "integers", "seconds"] = Field(
        "dates",
        description="How times are read and written: as dates, or as plain numbers that are "
        "whole or not. With RTEC's files the default is `integers`.",
    )
    origin: float = Field(
        0, ge=-1e12, le=1e12, description="With plain times, when initial values start to hold."
    )
    rtec: Path | tuple[Path, ...] = Field((), description="Files in RTEC's format.")
    tick: int = Field(1, ge=0, le=10**9, description="RTEC's files: its `clock_tick`.")
    replay: bool | None = Field(
        None,
        description="RTEC's files: whether rows arrive as they say, or are a history. By default "
        "they do if one arrives after its time, or if `window` or `step` is set.",
    )

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_rtec(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and data.get("rtec")):
            return data
        replay = True if data.keys() & {"window", "step"} else None
        return {"times": "integers", "replay": replay, **data}


class Application:
    """Rules, with all that it takes to run them. `defaults` are for any of the settings.

    Fluents are reported in intervals.csv, and events each in a CSV file of their name. Make it at
    the top level of a module or script, where other workers and `liffey explain` can find it.
    """

    def __init__(self, rules: Sequence[Fluent | Events], /, **defaults: Any) -> None:
        self._home = sys._getframe(1).f_globals
        self._rules = _checked(rules)
        fields = ApplicationSettings.model_fields
        self._streams = streams_of(rules, {*fields, *dir(ApplicationSettings)})
        sections: dict[str, Any] = {
            stream.section: (StreamSettings | None, None) for stream in self._streams.values()
        }
        given = validate(ApplicationSettings, defaults, "Application")
        for name in defaults:
            field = copy(fields[name])
            field.default = getattr(given, name)
            sections[name] = (field.annotation, field)
        self.Settings = create_model("Settings", __base__=ApplicationSettings, **sections)

    def main(self, argv: Sequence[str] | None = None) -> None:
        """Run as a command. A failure ends the program with a message and its exit status."""
        parser = argparse.ArgumentParser(description=self._home.get("__doc__"))
        parser.add_argument(
            "files",
            nargs="+",
            metavar="FILE",
            help=f"STREAM=FILE, STREAM.csv, one of RTEC's files, or SETTINGS.toml. "
            f"The streams are {', '.join(self._streams).replace('%', '%%')}",
        )
        add_run_options(parser)
        parser.set_defaults(command=self._launch)
        if status := run_command(parser, argv):
            raise SystemExit(status)

    def flow(self) -> Dataflow:
        """The dataflow for `python -m bytewax.run`, as LIFFEY_CONFIG and LIFFEY_OUT say."""
        return flow_from_environment(
            lambda config, out: self.make_job(self.load_settings([config] if config else []))
        )

    def load_settings(
        self, files: Sequence[Path | str] = (), overrides: Sequence[str] = ()
    ) -> ApplicationSettings:
        """Return the settings for a command's FILE arguments and `KEY=VALUE` overrides."""
        configs = [Path(file) for file in files if str(file).lower().endswith(".toml")]
        if len(configs) > 1:
            raise UserError(f"{configs[0]} and {configs[1]} are both settings files. Give one.")
        paths: dict[str, list[str]] = {}
        for file in files:
            for key, path in self._placed(str(file)) if Path(file) not in configs else ():
                paths.setdefault(key, []).append(path)
        empty = paths.pop("", [])
        given = [
            f"{key}={json.dumps(found, ensure_ascii=False)}"
            for key, found in (paths or ({"rtec": empty} if empty else {})).items()
        ]
        return load(self.Settings, configs[0] if configs else None, [*given, *overrides])

    def build_flow(
        self,
        settings: ApplicationSettings,
        sources: Mapping[str, Any] | None = None,
        sinks: Sequence[Any] = (),
        out: Path | str | None = None,
    ) -> Dataflow:
        """Return the dataflow. `sources` and `sinks` are Bytewax's; `out` is a results folder."""
        return build_job(self.make_job(settings, sources), out, sinks)

    def make_job(self, settings: Any, sources: Mapping[str, Any] | None = None) -> Job:
        dates, times = settings.times == "dates", _TIMES[settings.times]
        schemas = {name: stream.schema(dates) for name, stream in self._streams.items()}
        sections = {name: schema.name for name, schema in schemas.items()}
        own = {sections.get(name, name): source for name, source in (sources or {}).items()}
        opened = open_inputs(settings, list(schemas.values()), own)
        inputs = {name: opened[section] for name, section in sections.items() if section in opened}
        if settings.rtec:
            paths = list_files(TableSettings(path=settings.rtec))
            rest = {name: schema for name, schema in schemas.items() if name not in inputs}
            narrative = rtec.Narrative(paths, rest, settings.tick, settings.replay)
            inputs |= {name: Files(paths, partial(narrative.read, name)) for name in rest}
        if not inputs:
            raise UserError(
                f"There is nothing to read. Give a file, or a section in the settings, for one of "
                f"{', '.join(sections.values())}."
            )
        rules = from_origin(self._rules, None if dates else settings.origin)
        job = Job(
            self._name(),
            settings,
            inputs,
            [rule for rule in rules if isinstance(rule, Fluent)],
            tables={f"{r.name}.csv": _table(r, times) for r in rules if isinstance(r, Events)},
            times=times,
        )
        return replace(job, hooks=[Watch(input_columns(job.outputs), settings.times == "integers")])

    def _launch(self, arguments: Any) -> int:
        given = arguments.files, arguments.set
        return launch_application(
            self._name(), arguments, lambda _: self.load_settings(*given), self
        )

    def _name(self) -> str:
        """Return the name by which `liffey.runtime.finding` finds this application again."""
        attribute = next((name for name, it in self._home.items() if it is self), "application")
        module, file = self._home.get("__name__", "__main__"), self._home.get("__file__")
        if self._home.get("__package__"):
            return f"{self._home['__spec__'].name}:{attribute}"
        return f"{Path(file).resolve() if file else module}:{attribute}"

    def _placed(self, argument: str) -> list[tuple[str, str]]:
        """Return the setting for each file that an argument names. An empty file has none."""
        name, equals, pattern = argument.partition("=")
        if equals and name in self._streams:
            path = pattern if pattern == "-" else str(Path(pattern).absolute())
            return [(f"{self._streams[name].section}.path", path)]
        placed = []
        for file in list_files(TableSettings(path=argument)):
            is_rtec, stem = rtec.looks_like(file, self._streams), file.name.partition(".")[0]
            stream = self._streams.get(
                next(iter(self._streams)) if len(self._streams) < 2 else stem
            )
            if is_rtec is None or is_rtec:
                placed.append(("rtec" if is_rtec else "", str(file.absolute())))
            elif stream:
                placed.append((f"{stream.section}.path", str(file.absolute())))
            else:
                raise UserError(
                    f"{file}: it is not in RTEC's format, name|arrival|time|arguments, and its "
                    f"name is no stream's. For a table, write STREAM={file}, with one of "
                    f"{', '.join(self._streams)}."
                )
        return placed


def _checked(rules: Sequence[Fluent | Events]) -> list[Fluent | Events]:
    if not (isinstance(rules, list | tuple) and rules):
        raise RuleError("Application takes a list of the fluents and events to report.")
    named: dict[str, Fluent | Events] = {}
    for rule in rules:
        if not isinstance(rule, Fluent | Events):
            raise RuleError(f"{rule} cannot be reported. Make a fluent of it with holds_for.")
        if named.setdefault(rule.name, rule) is not rule:
            raise RuleError(f"{rule.name}: two different rules have this name. Rename one.")
        fit = re.fullmatch(r"\w[\w =-]*", rule.name) and rule.name not in ("intervals", "rejected")
        if isinstance(rule, Events) and not fit:
            raise RuleError(f"{rule.name}: these events' file cannot have this name. Rename them.")
    step_ids(walk(rules))
    return list(named.values())


def _table(events: Events, times: Times) -> Table:
    return Table(events, list(events.kinds), lambda rows: rows.with_columns(times(pl.col("time"))))
