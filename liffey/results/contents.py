"""What a run's results are made of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from liffey.results.published import Times
from operators.graph.nodes import Node


@dataclass(frozen=True)
class Table:
    """One more CSV file in the results, made of a node's final rows.

    `shape` gets one shard's rows as a frame, with times in microseconds and an interval's end in
    `time`.
    """

    node: Node
    columns: Sequence[str]
    shape: Callable[[pl.DataFrame], pl.DataFrame]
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
