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
    any_unit: bool = False
    """Whether a unit that is not known raises a doubt, where it would else be refused."""
    lenient: bool = False
    """Whether a value that cannot be read is only missing, and leaves its row usable."""


@dataclass(frozen=True)
class Schema:
    """One table. `name` is also its section in the settings file."""

    name: str
    columns: tuple[Column, ...]
    one_of: tuple[str, ...] = ()
    """Optional columns of which the table needs at least one."""
    layouts: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    """The column names of well-known files with no header, by their number of columns."""
    period: float = 0
    """The seconds that a row covers, if it covers any. Its time is made that period's end."""
    joiner: str = ":"
    """Stands between the parts of an id that is made of several columns."""
    wide: Callable[[str], tuple[str, Mapping[str, str]] | None] | None = None
    """Reads files with columns for each entity. Given the header `home_7_x`, it returns what
    the column holds and whose it is: `("x", {"object": "home_7", "team": "home"})`."""

    @property
    def entity(self) -> str:
        """The column that says what a row is about."""
        return next((c.name for c in self.columns if c.kind == "id" and c.needed), "")

    @property
    def static(self) -> bool:
        return all(column.kind not in ("time", "seconds") for column in self.columns)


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
    """How the source is being read: each guess so far, by its topic. A topic that starts with
    "doubt " is something that the user must be told."""
