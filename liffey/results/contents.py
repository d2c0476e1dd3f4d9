"""What a run's results are made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from liffey.results.published import Times
from liffey.storage.days import Days
from operators.graph.nodes import Node
from operators.rules.events import Events


@dataclass(frozen=True)
class Table:
    """One more CSV file in the results, made of a node's final rows.

    `shape` gets one shard's rows as a frame, with times in microseconds and an interval's end in
    `time`. With none, the node is a fluent, and the columns are its entity, start, end and value.
    """

    node: Node
    columns: Sequence[str]
    shape: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    send: Callable[[pl.DataFrame], pl.DataFrame] | None = None
    """Where there are no fluents, makes of the same rows the intervals that the sinks get."""


@dataclass(frozen=True)
class Contents:
    """The names of the outputs that go in each file. `Application` describes each field."""

    reported: Sequence[str]
    details: Sequence[str]
    tables: Mapping[str, Table]
    ranked: Sequence[str]
    times: Times
    counted: Mapping[str, Callable[[int], str]]
    """Events that are only counted, each with the note to make if there are any."""
    days: Days | None = None
    """Where days end, if the files are cut by day."""

    @property
    def events(self) -> dict[str, Events]:
        """The rules of events that are reported, by the name of their file."""
        nodes = {name: table.node for name, table in self.tables.items()}
        return {name: node for name, node in nodes.items() if isinstance(node, Events)}
