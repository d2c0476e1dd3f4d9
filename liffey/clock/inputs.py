"""What the clock reads: recorded files, or a live source."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Protocol

import polars as pl
from bytewax.inputs import FixedPartitionedSource

from liffey.errors import UserError
from liffey.formats.schema import LINE, REJECTED, Block, Schema
from liffey.formats.tables import list_files, read_blocks
from liffey.sources import StreamSettings, adapt, open_live
from operators.engine.window import Window
from operators.graph.nodes import unknown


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
    """A recording. `read` gives all its rows, in any order, using so many threads.

    It is also told which columns are wanted, or None for all, and may leave the others out.
    """

    paths: Sequence[Path]
    read: Callable[[int, Collection[str] | None], Iterator[Block]]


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
            inputs[schema.name] = Files(list_files(section), read)
    return inputs


def part_of(block: Block, mask: Any) -> Block:
    """Return some of a block's rows, and none of those that it rejected."""
    return replace(block, rows=block.rows.filter(mask), rejected=block.rejected.clear())


def detached(source: str, rows: pl.DataFrame, texts: Sequence[str]) -> Block:
    """Return a block of a few rows that holds their text itself, and so can be kept."""
    by_line = dict(zip(rows[LINE], texts, strict=True))
    none = pl.DataFrame(schema=REJECTED)
    return Block(source, rows, none, lambda lines: [by_line[line] for line in lines])
