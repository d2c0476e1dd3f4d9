"""The rows of one source, sorted into those that count and those that are listed instead."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

from liffey.clock.spool import Spool
from liffey.formats.schema import LINE, REJECTED, Block
from operators.columns.ordering import greatest, run_starts
from operators.columns.rows import NEVER, Column, Ints, Rows, Text, micros
from operators.engine.window import Window

DAY = micros(86400)
CONFIRMATIONS = 3
_LEEWAY = 540, 1800
"""Seconds that a row may be ahead, at least and at most. Between them, what makes none late."""

SOURCE = "_source"
"""The column that names a row's source. With `LINE` it says where the row came from."""
TEXT = "_text"
"""The column that has a row as its source had it."""
_QUERY = "_query"
Asked = tuple[int, int, int, int]
"""A query time, with the latest time, the latest `end` and the number of the rows that count."""


@dataclass
class Due:
    """When the rows of a recorded block are due."""

    queries: list[Asked] = field(default_factory=list)
    pieces: list[tuple[int, int]] = field(default_factory=list)
    """In a history, the last time and the length of each sorted piece."""
    reach: int = NEVER
    """In a history, the latest `end`."""


class Queue:
    """Keeps each row until its query time, or in a history until its own time.

    `key` has the columns that name a row's entity.
    """

    def __init__(
        self,
        stream: str,
        kinds: Mapping[str, type],
        key: Sequence[str],
        window: Window | None,
        piece: int | None,
    ) -> None:
        self.stream, self.kinds, self.key, self.window = stream, kinds, key, window
        harmless = window.length - window.step if window else 0
        self.leeway = micros(min(max(harmless, _LEEWAY[0]), _LEEWAY[1]))
        self.counted = Spool(_QUERY if window else "time", piece)
        self.listed = Spool("time", piece)
        self._due: Due | None = None

    def fitted(self, rows: Rows) -> Rows:
        """Return stored rows with the columns that the rules read now, which may be others."""
        size, kept = len(rows), rows.keep(("time", _QUERY, *self.kinds))
        absent = {name: kind for name, kind in self.kinds.items() if name not in rows.columns}
        blank: dict[type, Column] = {str: Text.repeat("", size), float: np.full(size, np.nan)}
        added = {name: blank.get(kind, blank[float]) for name, kind in absent.items()}
        if TEXT in added:  # They were read before the job kept its input.
            added |= {SOURCE: Text.repeat(self.stream, size), LINE: np.zeros(size)}
            added[TEXT] = np.full(size, "(its text was not kept)", object)
        return kept.assign(**added)

    def begin(self, place: Hashable) -> Due:
        """Start on a recorded block. What is returned is filled in as its rows are added."""
        self.counted.label = self.listed.label = place
        self._due = Due()
        return self._due

    def forget(self, places: Collection[Hashable]) -> None:
        self.counted.forget(places)
        self.listed.forget(places)

    def without_misdated(self, block: Block) -> Block:
        """Reject the rows whose time cannot be right, given their `arrival`."""
        if not (self.window and "arrival" in block.rows):
            return block
        ahead = block.rows["time"].to_numpy() - arrivals(block.rows)
        early, old = ahead > self.leeway, -ahead > max(DAY, micros(self.window.length))
        if not (early.any() or old.any()):
            return block
        why = f"wrong clock: it is dated over {self.leeway // micros(60)} minutes after it arrived"
        self.reject(part_of(block, early), why, NEVER)
        self.reject(part_of(block, old), "stray time: over a day before it arrived", NEVER)
        return part_of(block, ~(early | old))

    def admit(self, block: Block, arrival: Ints | None = None) -> None:
        """Take a block's rows, which arrive as `arrival` says unless this is a history."""
        rows = rows_of(block, self.kinds)
        if self.window and arrival is not None:
            query = self.window.query(arrival)
            counts = self.window.counts(rows.time, query)
            if not counts.all():
                lines, behind = block.rows[LINE].filter(~counts), (query - rows.time)[~counts]
                reasons = [
                    f"late: {seconds:g} s before its query time; the window is "
                    f"{self.window.length:g} s"
                    for seconds in behind / micros(1)
                ]
                texts = block.text(lines.to_list())
                self.list(block.source, lines, reasons, texts, query[~counts], rows.filter(~counts))
            rows = rows.assign(**{_QUERY: query}).filter(counts)
        pieces = self.counted.add(rows)
        if self._due and len(rows):
            ends = rows["end"] if "end" in rows.columns else None
            if self.window:
                self._due.queries += _latest_by_query(rows[_QUERY], rows.time, ends)
            else:
                self._due.pieces += pieces
                self._due.reach = (
                    NEVER if ends is None else int(np.fmax.reduce(ends, initial=NEVER))
                )

    def reject(self, block: Block, reason: str, due: int) -> None:
        if len(lines := block.rows[LINE]):
            self.list(block.source, lines, [reason] * len(lines), block.text(lines.to_list()), due)

    def list_unusable(self, block: Block, due: int) -> None:
        lines, reasons, texts = (block.rejected[name] for name in ("line", "reason", "text"))
        self.list(block.source, lines, reasons.to_list(), texts.to_list(), due)

    def list(
        self,
        source: str,
        lines: pl.Series,
        reasons: Sequence[str],
        texts: Sequence[str],
        due: Ints | int,
        late: Rows | None = None,
    ) -> None:
        """List rows that do not count. Those that are `late` keep their columns, as `row x`."""
        if size := len(lines):
            columns: dict[str, Column] = {
                "time": np.full(size, due),
                "source": np.full(size, source, object),
                "line": lines.cast(pl.Int64).fill_null(0).to_numpy(),
                "reason": np.array(reasons, object),
                "text": np.array(texts, object),
                "late": np.full(size, late is not None),
            }
            if late is not None:
                columns["stream"] = np.full(size, self.stream, object)
                columns |= {f"row {name}": column for name, column in late.columns.items()}
            self.listed.add(Rows(columns))
            if self._due and self.window:
                self._due.queries += [(each, NEVER, NEVER, 0) for each in np.unique(due).tolist()]


def _latest_by_query(queries: Ints, times: Ints, ends: Any) -> list[Asked]:
    order = queries.argsort(kind="stable")
    firsts = np.flatnonzero(run_starts(queries[order]))
    reach = np.full(len(firsts), NEVER)
    if ends is not None:
        reach = np.fmax(np.fmax.reduceat(ends[order], firsts), NEVER).astype(np.int64)
    latest, sizes = np.maximum.reduceat(times[order], firsts), np.diff(firsts, append=len(order))
    columns = queries[order[firsts]], latest, reach, sizes
    return list(zip(*(column.tolist() for column in columns), strict=True))


def rows_of(block: Block, kinds: Mapping[str, type]) -> Rows:
    """Return the block's times and the columns in `kinds`, with missing values for any it lacks."""
    frame, size = block.rows, len(block.rows)
    columns: dict[str, Column] = {"time": frame["time"].to_numpy()}
    for name, kind in kinds.items():
        if name == SOURCE:
            columns[name] = Text.repeat(block.source, size)
        elif name == TEXT:
            columns[name] = np.array(block.text(frame[LINE].to_list()), object)
        elif name not in frame.columns:
            columns[name] = Text.repeat("", size) if kind is str else np.full(size, np.nan)
        elif kind is str:
            columns[name] = _text(frame[name])
        else:
            columns[name] = frame[name].cast(pl.Float64).to_numpy()
    return Rows(columns)


def _text(series: pl.Series) -> Text:
    coded = series.dtype == pl.Categorical
    series = series if coded else series.cast(pl.String)
    series = series.fill_null("") if series.has_nulls() else series
    if coded:
        physical = series.to_physical().to_numpy().astype(np.intp)
        used = np.bincount(physical).nonzero()[0]
        names = pl.Series(used, dtype=pl.UInt32).cat.to(series.dtype).sort()
        place = np.empty(greatest(used, 0) + 1, np.intp)
        place[names.to_physical().to_numpy()] = np.arange(len(names))
        codes = place.take(physical, mode="clip")
    else:
        names = series.unique().sort()
        codes = series.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.intp)
    return Text(codes, np.array(names.to_list(), np.str_))


def arrivals(frame: pl.DataFrame) -> Ints:
    """Return when each row arrived. One that does not say arrived at its own time."""
    column = frame["arrival"].fill_null(frame["time"]) if "arrival" in frame else frame["time"]
    return column.to_numpy()


def entities(frame: pl.DataFrame, key: Sequence[str]) -> list[str]:
    columns = [frame[name].to_list() for name in key if name in frame]
    return ["|".join(map(str, row)) for row in zip(*columns, strict=True)] or [""] * len(frame)


def part_of(block: Block, mask: Any) -> Block:
    """Return some of a block's rows, and none of those that it rejected."""
    return replace(block, rows=block.rows.filter(mask), rejected=block.rejected.clear())


def detached(source: str, rows: pl.DataFrame, texts: Sequence[str]) -> Block:
    """Return a block of a few rows that holds their text itself, and so can be kept."""
    by_line = dict(zip(rows[LINE], texts, strict=True))
    none = pl.DataFrame(schema=REJECTED)
    return Block(source, rows, none, lambda lines: [by_line[line] for line in lines])
