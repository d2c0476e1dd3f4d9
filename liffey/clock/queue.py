"""The rows of one source, sorted into those that count and those that are listed instead."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from liffey.clock.spool import Spool
from liffey.formats.schema import LINE, Block
from operators.columns.rows import Column, Ints, Rows, Text, micros
from operators.engine.window import Window

DAY = micros(86400)
CONFIRMATIONS = 3
STRAY = "stray time: over a day from the other rows, and three more rows do not confirm it"

SOURCE = "_source"
"""The column that names a row's source. With `LINE` it says where the row came from."""
TEXT = "_text"
"""The column that has a row as its source had it."""
_QUERY = "_query"


class Queue:
    """Keeps each row until its query time, or in a history until its own time."""

    def __init__(
        self, stream: str, kinds: Mapping[str, type], window: Window | None, piece: int | None
    ) -> None:
        self.stream, self.kinds, self.window = stream, kinds, window
        self.counted = Spool(_QUERY if window else "time", piece)
        self.listed = Spool("time", piece)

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
        self.counted.add(rows)

    def reject(self, block: Block, reason: str, due: int) -> None:
        lines = block.rows[LINE]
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
    series = (series if coded else series.cast(pl.String)).fill_null("")
    names = series.unique().sort()
    if coded:
        known = names.to_physical().to_numpy()
        rank = np.zeros(known.max(initial=0) + 1, np.intp)
        rank[known] = np.arange(len(known))
        codes = rank[series.to_physical().to_numpy()]
    else:
        codes = series.cast(pl.Enum(names)).to_physical().to_numpy().astype(np.intp)
    return Text(codes, np.array(names.to_list(), np.str_))


def arrivals(frame: pl.DataFrame) -> Ints:
    """Return when each row arrived. One that does not say arrived at its own time."""
    column = frame["arrival"].fill_null(frame["time"]) if "arrival" in frame else frame["time"]
    return column.to_numpy()
