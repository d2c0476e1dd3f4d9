"""What the clock reads: recorded files, or a live source."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Protocol

from bytewax.inputs import FixedPartitionedSource

from liffey.clock.queue import Queue
from liffey.errors import UserError
from liffey.formats.schema import Block, Schema
from liffey.formats.tables import list_files, read_blocks
from liffey.formats.tables.feeds import feed_of
from liffey.formats.tables.read import Part, parts_of
from liffey.formats.tables.tally import mostly_usable
from liffey.sources import StreamSettings, adapt, open_live
from liffey.sources.background import BackgroundSource
from operators.engine.window import Window
from operators.graph.nodes import Node, unknown, walk
from operators.rules import events

_LEAST_PIECE = 4096


class ClockSettings(Protocol):
    """The settings of a run that concern its inputs."""

    timezone: str
    folder: Path | None
    idle: float
    speed: float | None
    batch_rows: int

    @property
    def timing(self) -> Window: ...


@dataclass(frozen=True)
class Files:
    """A recording. `read` gives all its rows, in any order.

    It is told which columns are wanted, or None for all, and may leave the others out.
    """

    paths: Sequence[Path]
    read: Callable[[Collection[str] | None], Iterator[Block]]
    parts: Callable[[Collection[str] | None], Sequence[Part]] | None = None
    """Gives the same rows file by file, as tasks that workers can share."""
    check: Callable[[Iterator[Block]], Iterator[Block]] = iter
    """What `read` does with the parts' blocks, from their lengths and rejected rows alone."""


Input = Files | FixedPartitionedSource[Block, Any]


def open_inputs(
    settings: ClockSettings, schemas: Sequence[Schema], own: Mapping[str, Any] | None = None
) -> dict[str, Input]:
    """Return the streams that have a section in the settings, or a Bytewax source in `own`."""
    own, zone = own or {}, settings.timezone
    for name in own.keys() - (names := [schema.name for schema in schemas]):
        raise UserError(f"sources: there is {unknown('stream', name, names)}")
    sections: dict[str, StreamSettings | None] = {n: getattr(settings, n, None) for n in names}
    if len(piped := [f"[{name}]" for name, each in sections.items() if each and each.stdin]) > 1:
        raise UserError(f"Only one of {' and '.join(piped)} can read standard input.")
    inputs: dict[str, Input] = {}
    for schema in schemas:
        section = sections[schema.name]
        if schema.name in own:
            inputs[schema.name] = adapt(own[schema.name], schema, zone, section)
        elif section and section.live:
            inputs[schema.name] = open_live(section, schema, zone, settings.folder)
        elif section:
            read = partial(read_blocks, section, schema, zone)
            # Listed once, before the run: workers must divide the same files among them.
            listed = section.model_copy(update={"path": tuple(paths := list_files(section))})
            parts = None if feed_of(section) else partial(parts_of, listed, schema, zone)
            check = partial(mostly_usable, schema=schema, settings=section)
            inputs[schema.name] = Files(paths, read, parts, check if parts else iter)
    return inputs


def list_parts(source: FixedPartitionedSource[Block, Any], resumed: bool) -> list[str]:
    if isinstance(source, BackgroundSource):
        source.resumed = resumed
    return source.list_parts()


@dataclass(frozen=True)
class Intake:
    """All that a worker needs to read its share of the inputs."""

    inputs: Mapping[str, Input]
    columns: Mapping[str, Mapping[str, type]]
    """What to keep of each stream."""
    settings: ClockSettings
    keys: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """The columns that name each stream's entities."""
    digest: Callable[[str, Block], Any] = lambda stream, block: None
    """Is told of each block, on the worker that parsed it."""
    absorb: Callable[[str, int, Any], None] = lambda stream, rows, digest: None
    """Is told of each block's length and digest, on the clock's worker."""

    @property
    def files(self) -> dict[str, Files]:
        return {name: each for name, each in self.inputs.items() if isinstance(each, Files)}

    @property
    def live(self) -> dict[str, FixedPartitionedSource[Block, Any]]:
        return {name: each for name, each in self.inputs.items() if not isinstance(each, Files)}

    @property
    def divisible(self) -> dict[str, FixedPartitionedSource[Block, Any]]:
        """The live sources whose partitions any worker may read."""
        return {name: each for name, each in self.live.items() if getattr(each, "anywhere", False)}

    @property
    def is_live(self) -> bool:
        return bool(self.live) or self.settings.speed is not None

    def queue(self, stream: str, replayed: bool = True, *, recorded: bool = False) -> Queue:
        window = self.settings.timing if replayed or self.is_live else None
        # Only a history's strides are made of whole pieces.
        least = _LEAST_PIECE if window else 1
        piece = max(self.settings.batch_rows // 4 + 1, least) if recorded else None
        return Queue(stream, self.columns.get(stream, {}), self.keys.get(stream, ()), window, piece)


def keys_of(outputs: Mapping[str, Node]) -> dict[str, Sequence[str]]:
    """Return the columns that name the entities of each stream that the outputs read."""
    steps = (node.step for node in walk(outputs.values()))
    return {step.stream: step.key for step in steps if isinstance(step, events.Input)}
