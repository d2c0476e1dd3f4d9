"""What an application hands over to be run."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from liffey.clock.inputs import Files, Input
from liffey.errors import UserError
from liffey.formats.schema import Block
from liffey.results.published import Times, utc
from liffey.runtime.settings import RunSettings
from liffey.storage.partial import fingerprint
from operators.graph.nodes import Node, unknown

Summary = dict[str, Any]


@dataclass(frozen=True)
class Table:
    """One more CSV file in the results, made of a node's final rows.

    `shape` gets them as a frame, with times in microseconds and an interval's end in `time`.
    """

    node: Node
    columns: Sequence[str]
    shape: Callable[[pl.DataFrame], pl.DataFrame]
    send: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """In a job with no fluents, makes of the same rows the intervals that the sinks get."""


class Hooks:
    """What an application may add to a run. All are called on the worker that reads and writes."""

    def begin(self, folder: Path, resumed: bool) -> None:
        """Prepare, once the folder is this run's. A resumed run reads its files from the start."""

    def see(self, stream: str, block: Block) -> None:
        """Look at rows as they are read."""

    def queried(self, folder: Path) -> None:
        """Act once a query time's updates are in the folder."""

    def notes(self) -> list[str]:
        """Return what the user should know of this run, once the input has ended."""
        return []

    def finish(self, folder: Path, summary: Summary) -> list[str]:
        """Write more files, once the tables are in the folder, and return their names."""
        return []

    def describe(self, summary: Summary) -> list[str]:
        """Return lines on what was found, for the person who started the run."""
        return []


@dataclass(frozen=True)
class Job:
    """An application's rules with their inputs. `application` is the module that made it."""

    application: str
    settings: RunSettings
    inputs: Mapping[str, Input]
    fluents: Sequence[Node]
    """All that can be reported. The `fluents` setting chooses among them."""
    absent: Collection[str] = ()
    """Fluents that other inputs or settings would give. Asking for one is not an error."""
    details: Mapping[str, Node] = field(default_factory=dict)
    """Fluents for a report's own use. They go to the `details` folder, and to no sink."""
    tables: Mapping[str, Table] = field(default_factory=dict)
    ranked: Sequence[str] = ()
    """Fluents for which the summary lists the entities that had them longest."""
    static: Sequence[Block] = ()
    """The static tables, whose unusable rows are listed with the others."""
    static_files: Sequence[Path] = ()
    locations: Mapping[str, str] = field(default_factory=dict)
    names: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    """What people call entities, by key column and entity."""
    locate: Callable[[str, str], Any] = lambda fluent, entity: None
    """Gives an entity's GeoJSON geometry, for the sinks that need one."""
    times: Times = utc
    hooks: Sequence[Hooks] = ()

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
        return {**self.reported, **self.details, **tables}

    @property
    def files(self) -> list[Path]:
        """Every file that is read whole, and so must not change before a run resumes."""
        recorded = [each.paths for each in self.inputs.values() if isinstance(each, Files)]
        return [*self.static_files, *(path for paths in recorded for path in paths)]

    @cached_property
    def record(self) -> Summary:
        """What it takes to make this job again, and to notice that an input has changed."""
        return {
            "application": self.application,
            "settings": self.settings.model_dump(mode="json"),
            "inputs": [fingerprint(path) for path in self.files],
        }
