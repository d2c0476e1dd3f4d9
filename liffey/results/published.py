"""The shards' answers as data frames."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from liffey.results.formats import TIME_FORMAT
from operators.columns.ordering import greatest
from operators.columns.rows import NEVER, OPEN, Rows, Spans, Text, shown
from operators.engine.window import Tick
from operators.rules.events import Events

Times = Callable[[pl.Expr], pl.Expr]
"""Turns microseconds into the times that an application reports."""


class EventRows(NamedTuple):
    """One rule's newly final events: `event`, then its own columns. `key` names its entity's."""

    rows: pl.DataFrame
    key: Sequence[str]


@dataclass(frozen=True)
class Published:
    """What one tick gives the sinks."""

    intervals: pl.DataFrame
    """Newly final intervals: fluent, entity, value, start, end. An open end is null."""
    updates: pl.DataFrame
    """Changes to the current answer: query, op and the same five. A history has none."""
    last: bool
    """Whether the input has ended, so that the result is whole."""
    tick: Tick = field(default_factory=Tick)
    idle: Sequence[str] = ()
    """The live partitions that are silent, and no longer waited for."""
    silent: Sequence[str] = ()
    """The streams of which every live partition is."""
    heard: Sequence[str] = ()
    """The streams that gave this tick a counted row."""
    settled: int = NEVER
    """Up to when every final interval and event has been given."""
    events: Sequence[EventRows] = ()
    """One for each rule of events that is reported, with or without rows."""


def utc(micros: pl.Expr) -> pl.Expr:
    return micros.cast(pl.Datetime("us", "UTC"))


@lru_cache(maxsize=8)
def as_reported(micros: int | None, times: Times) -> Any:
    """Return one time as the files have it: text for a date, and else a number."""
    time = pl.select(times(pl.lit(micros, pl.Int64))).to_series()
    return (time.dt.to_string(TIME_FORMAT) if time.dtype.is_temporal() else time).item()


def strings(texts: Sequence[Text]) -> pl.Series:
    """Return the texts one after another, with entities as they are shown."""
    texts = [text.compact() for text in texts]
    firsts = np.cumsum([0, *(len(text.names) for text in texts)])
    names = [shown(name) for text in texts for name in text.names.tolist()]
    codes = np.concatenate([text.codes + first for text, first in zip(texts, firsts, strict=False)])
    return pl.Series(names, dtype=pl.String).gather(codes)


def event_rows(rule: Events, rows: Rows, times: Times) -> EventRows:
    """The columns and their types are the same at every tick, so that a file can hold them all."""
    kinds = {"time": pl.Int64, **{n: kind for n, kind in rule.kinds.items() if n != "time"}}
    frame = frame_of(rows).select(list(kinds)) if len(rows) else pl.DataFrame(schema=kinds)
    frame = frame.cast(kinds).with_columns(times(pl.col("time")))  # type: ignore[arg-type]
    return EventRows(frame.select(pl.lit(rule.name).alias("event"), pl.all()), rule.key)


def frame_of(rows: Rows) -> pl.DataFrame:
    """Return rows as a frame. Times stay microseconds, and an open end is null."""
    columns = {n: strings([c]) if isinstance(c, Text) else c for n, c in rows.columns.items()}
    frame = pl.DataFrame(columns, nan_to_null=True)
    return frame.with_columns(_known(pl.col("time"))) if greatest(rows.time) >= OPEN else frame


def intervals_frame(fluents: Iterable[tuple[str, Rows]], times: Times) -> pl.DataFrame:
    return pl.DataFrame(_columns(fluents)).with_columns(**_span(times))


def updates_frame(query: int, fluents: Sequence[tuple[str, Rows]], times: Times) -> pl.DataFrame:
    put = np.concatenate([np.empty(0, np.intp), *(spans["put"] for _, spans in fluents)])
    first = {"query": np.full(len(put), query), "op": pl.Series(["withdraw", "put"]).gather(put)}
    frame = pl.DataFrame({**first, **_columns(fluents)})
    return frame.with_columns(query=times(pl.col("query")), **_span(times))


def _columns(fluents: Iterable[tuple[str, Rows]]) -> dict[str, Any]:
    named = [(name, spans) for name, spans in fluents if len(spans)] or [("", Spans.empty())]
    which = np.arange(len(named)).repeat([len(spans) for _, spans in named])
    return {
        "fluent": pl.Series([name for name, _ in named]).gather(which),
        "entity": strings([spans.entity for _, spans in named]),
        "value": strings([spans["value"] for _, spans in named]),
        "start": np.concatenate([spans["start"] for _, spans in named]),
        "end": np.concatenate([spans.time for _, spans in named]),
    }


def _span(times: Times) -> dict[str, pl.Expr]:
    return {"start": times(pl.col("start")), "end": times(_known(pl.col("end")))}


def _known(end: pl.Expr) -> pl.Expr:
    return pl.when(end < OPEN).then(end)
