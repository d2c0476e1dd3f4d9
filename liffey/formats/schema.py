"""What an application expects of an input table, and the form in which it gets the rows."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

import polars as pl

LINE = "_line"
"""The column that holds each row's line, or record number, in its source. It counts from 1."""

REJECTED = {"line": pl.Int64, "reason": pl.String, "text": pl.String}

Kind = Literal["time", "seconds", "id", "text", "number", "flag"]
"""How a column is read, and what it becomes.

time     an instant in any usual spelling; Int64 microseconds since 1970, UTC
seconds  an instant on a clock of the file's own, as plain seconds; Int64 microseconds
id       a name, kept as written; String
text     free text; String
number   Float64
flag     true or false in any usual spelling; Float64, 1 or 0
"""


@dataclass(frozen=True)
class Column:
    """One column. A row is unusable if it lacks a needed value or has one outside its range."""

    name: str
    kind: Kind
    needed: bool = False
    synonyms: tuple[str, ...] = ()
    """Other headers for it, the likeliest first. Case, spaces and punctuation do not count."""
    low: float | None = None
    high: float | None = None
    whole: bool = False
    """Whether its numbers are usually whole, so that the point of 1.013 may mark thousands."""
    units: tuple[tuple[str, float], ...] = ()
    """Units that a header may name, as in `delay (min)`, each with the factor that undoes it."""


@dataclass(frozen=True)
class Schema:
    """One table. `name` is also its section in the settings file."""

    name: str
    columns: tuple[Column, ...]
    one_of: tuple[str, ...] = ()
    """Optional columns of which the table needs at least one."""
    layouts: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """The column names of well-known files with no header, by their number of columns."""


@dataclass(frozen=True)
class Block:
    """Consecutive rows of one source, typed and checked.

    `rows` has `LINE` and those of the schema's columns that the source has, with null for a
    missing value. Every record of the source is in `rows` or in `rejected`, never in both.
    """

    source: str
    rows: pl.DataFrame
    rejected: pl.DataFrame
    text: Callable[[Sequence[int]], list[str]]
    """Gives lines of `rows` as the source had them, for those that turn out to be late."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """How the source is being read: each guess so far, by its topic."""
