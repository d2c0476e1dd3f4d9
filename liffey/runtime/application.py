"""Rules as a program: files and live sources in, a results folder and sinks out."""

import argparse
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import polars as pl
from bytewax.dataflow import Dataflow
from pydantic import create_model

from liffey.clock.inputs import Files, Input, open_inputs
from liffey.errors import UserError
from liffey.formats import rtec
from liffey.formats.schema import Block
from liffey.formats.tables import TableSettings, list_files
from liffey.results.contents import Contents, Table
from liffey.results.published import Times, utc
from liffey.results.totals import Summary
from liffey.runtime.arguments import as_settings
from liffey.runtime.command import add_run_options, launch_application, run_command
from liffey.runtime.dataflow import build
from liffey.runtime.finding import name_of
from liffey.runtime.monitor import Monitor
from liffey.runtime.recovery import Recovery
from liffey.runtime.settings import ApplicationSettings, load, validate
from liffey.runtime.streams import Watch, streams_of
from liffey.runtime.workers.launch import as_bytewax_runs, flow_from_environment
from liffey.sources import StreamSettings
from liffey.storage.partial import fingerprint
from operators.columns.rows import SECOND
from operators.engine.dataflow import SHARDS, input_columns
from operators.graph.identity import check_names
from operators.graph.nodes import Node, RuleError, unknown, walk
from operators.rules.algebra import from_origin
from operators.rules.entities import would_wait
from operators.rules.events import Events
from operators.rules.fluent_node import Fluent
from operators.rules.unnamed import expect_named
from operators.worlds.keyed import cuts

_TIMES: dict[str, Times] = {
    "dates": utc,
    "integers": lambda micros: (micros + SECOND // 2) // SECOND,
    # Polars multiplies by the reciprocal, which makes 0.09999999999999999 of a tenth.
    "seconds": lambda micros: (micros / SECOND).round(6),
}


class Application:
    """Rules, with all that it takes to run them. `defaults` are for any of the settings.

    Fluents are reported in intervals.csv, and events each in a CSV file of their name. Make it at
    the top level of a module or script, where other workers and `liffey explain` can find it.

    Where the rules depend on the settings, as a city's do, a subclass sets `Settings` and overrides
    `wire`. It may also override the methods from `begin` to `describe`, which a run calls.
    """

    Settings: Any

    # What `configured` and `wire` set.
    settings: Any
    inputs: Mapping[str, Input]
    fluents: Sequence[Node] = ()
    """All that can be reported. The `fluents` setting chooses among them."""
    absent: Collection[str] = ()
    """Fluents that other inputs or settings would give. Asking for one is not an error."""
    details: Mapping[str, Node] = {}
    """Fluents for a report's own use. They go to the `details` folder, and to no sink."""
    tables: Mapping[str, Table] = {}
    ranked: Sequence[str] = ()
    """Fluents for which the summary lists the entities that had them longest."""
    static: Sequence[Block] = ()
    """The static tables, whose unusable rows are listed with the others."""
    static_files: Sequence[Path] = ()
    locations: Mapping[str, str] = {}
    names: Mapping[str, Mapping[str, str]] = {}
    """What people call entities, by key column and entity."""
    aliases: Mapping[str, Mapping[str, Sequence[str]]] = {}
    """All the names by which an entity can be asked for, if it has several."""
    times: Times
    _watch: Watch
    _from_first_events: Sequence[str] = ()

    # How it is run.
    out: Path | None = None
    shards = SHARDS
    workers: int | None = None
    """None where a program starts Bytewax itself."""
    apart = True
    """Whether other processes may have been started apart, and so with other settings."""
    resumable = True
    speaks = False
    """Whether to print the summary for a person."""

    def __init__(self, rules: Sequence[Fluent | Events], /, **defaults: Any) -> None:
        self._rules = _checked(rules)
        fields = ApplicationSettings.model_fields
        self.streams = streams_of(rules, {*fields, *dir(ApplicationSettings)})
        sections: dict[str, Any] = {
            stream.section: (StreamSettings | None, None) for stream in self.streams.values()
        }
        given = validate(ApplicationSettings, defaults, "Application")
        for name in defaults:
            field = copy(fields[name])
            field.default = getattr(given, name)
            sections[name] = (field.annotation, field)
        self.Settings = create_model("Settings", __base__=ApplicationSettings, **sections)

    def main(self, argv: Sequence[str] | None = None) -> None:
        """Run as a command. A failure ends the program with a message and its exit status."""
        parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
        parser.add_argument(
            "files",
            nargs="+",
            metavar="FILE",
            help=f"STREAM=FILE, STREAM.csv, one of RTEC's files, or SETTINGS.toml. "
            f"The streams are {', '.join(self.streams).replace('%', '%%')}",
        )
        add_run_options(parser)
        parser.set_defaults(
            command=lambda given: launch_application(
                self.name, given, lambda: self.load_settings(given.files, given.set), self
            )
        )
        if status := run_command(parser, argv):
            raise SystemExit(status)

    def flow(self) -> Dataflow:
        """The dataflow for `python -m bytewax.run`, as LIFFEY_CONFIG and LIFFEY_OUT say."""
        return flow_from_environment(
            self, lambda file, _: self.load_settings([file] if file else [])
        )

    def load_settings(self, files: Sequence[Path | str] = (), overrides: Sequence[str] = ()) -> Any:
        """Return the settings for a command's FILE arguments and `KEY=VALUE` overrides."""
        config, given = as_settings(files, self.streams)
        return load(self.Settings, config, [*given, *overrides])

    def build_flow(
        self,
        settings: Any,
        sources: Mapping[str, Any] | None = None,
        sinks: Sequence[Any] = (),
        out: Path | str | None = None,
    ) -> Dataflow:
        """Return the dataflow. `sources` and `sinks` are Bytewax's; `out` is a results folder."""
        app = self.configured(settings, sources)
        app.out = None if out is None else Path(out)
        as_bytewax_runs(app)
        return build(app, sinks)

    def configured(self, settings: Any, sources: Mapping[str, Any] | None = None) -> Self:
        """Return a copy that has these settings, with its inputs and rules, for one run."""
        app = copy(self)
        app.name, app.settings, app.shards = self.name, settings, settings.shards or SHARDS
        app.times, app._watch = utc, Watch({}, whole_times=False)
        app.wire(sources or {})
        return app

    make_job = configured

    def wire(self, sources: Mapping[str, Any]) -> None:
        """Set the inputs and the rules, as the settings say. `sources` stand in for sections."""
        settings = self.settings
        dates, self.times = settings.times == "dates", _TIMES[settings.times]
        schemas = {name: stream.schema(dates) for name, stream in self.streams.items()}
        sections = {name: schema.name for name, schema in schemas.items()}
        own = {sections.get(name, name): source for name, source in sources.items()}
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
        origin = None if dates or settings.origin == "first" else settings.origin
        endless = any(_endless(settings, sections[name], each) for name, each in inputs.items())
        rules = from_origin(self._rules, origin, endless)
        if endless and origin is not None:
            self._from_first_events = [rule.name for rule in rules if would_wait(rule)]
        self.inputs, self.fluents = inputs, [rule for rule in rules if isinstance(rule, Fluent)]
        self.tables = {
            f"{rule.name}.csv": _table(rule, self.times)
            for rule in rules
            if isinstance(rule, Events)
        }
        self._watch = Watch(input_columns(self.outputs), settings.times == "integers")

    def locate(self, fluent: str, entity: str) -> Any:
        """Return an entity's GeoJSON geometry, for the sinks that need one."""

    def begin(self, folder: Path, resumed: bool) -> None:
        """Prepare, once the folder is this run's. A resumed run reads its files from the start."""

    def digest(self, stream: str, block: Block) -> Any:
        """Return what `absorb` needs to know of some rows: little, and fit to be pickled.

        It is called on the worker that parsed them. All the others are called on the first.
        """
        return self._watch.digest(stream, block)

    def absorb(self, stream: str, digest: Any) -> None:
        """Take note of some rows, in the order of their files."""
        self._watch.absorb(stream, digest)

    def queried(self, folder: Path) -> None:
        """Act once a query time's updates are in the folder."""

    def notes(self) -> list[str]:
        """Return what the user should know of this run, once the input has ended."""
        notes = self._watch.notes()
        if self._from_first_events:
            notes.append(
                f"The source is live, so for {', '.join(self._from_first_events)} initial values "
                "count from each entity's first event, and not from the origin."
            )
        return notes

    def summarise(self, summary: Summary) -> None:
        """Add to the summary, before any file is made from it."""

    def finish(self, folder: Path, summary: Summary) -> list[str]:
        """Write more files, once the tables are in the folder, and return their names."""
        return []

    def describe(self, summary: Summary) -> list[str]:
        """Return lines on what was found, for the person who started the run."""
        return [] if summary["rows_used"] else ["No row was used, so no rule could find anything."]

    @cached_property
    def name(self) -> str:
        """What other workers and `liffey explain` find this application by."""
        return name_of(self)

    @cached_property
    def reported(self) -> dict[str, Node]:
        offered = {fluent.name: fluent for fluent in self.fluents}
        wanted = self.settings.fluents or list(offered)
        for name in wanted:
            if name not in offered and name not in self.absent:
                raise UserError(f"fluents: there is {unknown('fluent', name, offered)}")
        if offered and not offered.keys() & wanted:
            raise UserError(
                f"fluents: these inputs and settings give none of {', '.join(wanted)}. "
                f"They give {', '.join(offered)}."
            )
        return {name: offered[name] for name in wanted if name in offered}

    @property
    def outputs(self) -> dict[str, Node]:
        tables = {name: table.node for name, table in self.tables.items()}
        written = {**self.reported, **self.details, **tables}
        return written | {events.name: events for events, _ in cuts(written.values())}

    @cached_property
    def contents(self) -> Contents:
        counted = {events.name: note for events, note in cuts(self.outputs.values())}
        files = [*self.reported], [*self.details], self.tables
        return Contents(*files, self.ranked, self.times, counted, self.settings.days)

    @property
    def keeps_input(self) -> bool:
        """A live source cannot be read again, so by default `liffey explain` needs its rows."""
        live = not all(isinstance(each, Files) for each in self.inputs.values())
        return self.out is not None and (
            live if self.settings.keep_input is None else self.settings.keep_input
        )

    @property
    def files(self) -> list[Path]:
        """Every file that is read whole, and so must not change before a run resumes."""
        recorded = [each.paths for each in self.inputs.values() if isinstance(each, Files)]
        return [*self.static_files, *(path for paths in recorded for path in paths)]

    @cached_property
    def record(self) -> Summary:
        """What it takes to configure this application again, and to notice a changed input."""
        return {
            "application": self.name,
            "settings": self.settings.model_dump(mode="json"),
            "inputs": [fingerprint(path) for path in self.files],
        }

    @cached_property
    def recovery(self) -> Recovery:
        return Recovery(self)

    @cached_property
    def monitor(self) -> Monitor:
        return Monitor(self.settings.metrics_port, self.times)


def _endless(settings: Any, section: str, given: Input) -> bool:
    """Say whether an input may never end. `liffey explain` gives sources in place of files too."""
    stream = getattr(settings, section)
    recorded = bool(stream.path and not stream.live if stream else settings.rtec)
    return not (recorded or isinstance(given, Files))


def _checked(rules: Sequence[Fluent | Events]) -> list[Fluent | Events]:
    if not (isinstance(rules, list | tuple) and rules):
        raise RuleError("Application takes a list of the fluents and events to report.")
    named: dict[str, Fluent | Events] = {}
    for rule in rules:
        if not isinstance(rule, Fluent | Events):
            raise RuleError(f"{rule} cannot be reported. Make a fluent of it with holds_for.")
        expect_named([rule])
        if named.setdefault(rule.name, rule) is not rule:
            raise RuleError(f"{rule.name}: two different rules have this name. Rename one.")
        fit = re.fullmatch(r"\w[\w =-]*", rule.name) and rule.name not in ("intervals", "rejected")
        if isinstance(rule, Events) and not fit:
            raise RuleError(f"{rule.name}: these events' file cannot have this name. Rename them.")
    check_names(walk(rules))
    return list(named.values())


def _table(events: Events, times: Times) -> Table:
    return Table(events, list(events.kinds), lambda rows: rows.with_columns(times(pl.col("time"))))
