"""`recognise`: give a rule its events as literals or data frames, and get its results back."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta, tzinfo
from numbers import Real
from typing import Any

import numpy as np

from operators.columns.rows import OPEN, SECOND, Column, Ints, Rows, Text, shown
from operators.engine import local
from operators.engine.dataflow import input_columns
from operators.engine.window import Window
from operators.graph.nodes import Duration, RuleError, in_seconds, unknown, walk
from operators.rules.algebra import with_origin
from operators.rules.events import Events, Input
from operators.rules.fluent_node import Fluent, expect_fluents
from operators.rules.given import IntervalInput

_CLOCK = "\0clock"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICRO = timedelta(microseconds=1)


def recognise(
    rule: Fluent | Events, until: Duration | datetime | None = None, /, **streams: Any
) -> Any:
    """Run a rule on each stream's rows, up to the time `until` or else the last row's.

    A stream is a Polars or pandas frame, or a list of rows. A row is a dict, or a tuple of the
    time and then the columns as they were declared; an input interval starts with start, end and
    value. Times are seconds from 0, or dates. A fluent gives (entity, value, start, end), with
    None for an open end, and events give (time, columns...). Both are in time order, and are a
    frame if a stream was.
    """
    if not isinstance(rule, Events):
        expect_fluents("recognise", rule)
    sources = {n.step.stream: n.step for n in walk([rule]) if isinstance(n.step, Input)}
    until = streams.pop("until", until) if "until" not in sources else until
    if not (until is None or isinstance(in_seconds(until), Real | date)):
        raise RuleError(f"{rule.name}: give each stream's rows by its name, as stream=[...].")
    for name in streams.keys() - sources.keys():
        raise RuleError(f"{rule.name}: it reads {unknown('stream', name, sources)}")
    times, needed = _Times(), input_columns({rule.name: rule})
    streams = {
        n: rows.collect() if hasattr(rows, "collect") else rows for n, rows in streams.items()
    }
    tables = {n: _table(sources[n], rows, needed[n], times) for n, rows in streams.items()}
    if until is not None:
        last = times.read("until", [until])
        tables = {name: rows.filter(rows.time <= last[0]) for name, rows in tables.items()}
        tables[_CLOCK] = Rows({"time": last})
    outputs = {rule.name: with_origin([rule], None if times.dates else 0)[0]}
    answers = local.run(local.batches(tables, Window()), outputs, shards=1)
    found = _results(rule, Rows.concat([answer.final[rule.name] for answer in answers]))
    for rows in streams.values():
        if _is_frame(rows):
            return _frame(rows, found, times)
    lists = (times.write(c) if _is_time(c) else _cells(c) for c in found.values())
    return list(zip(*lists, strict=True))


class _Times:
    """Reads one call's times as microseconds, and writes results in the same way."""

    def __init__(self) -> None:
        self.dates: bool | None = None
        self.zone: tzinfo | None = None

    def read(self, what: str, values: Sequence[Any]) -> Ints:
        return np.array([self._micros(what, value) for value in values], np.int64)

    def _micros(self, what: str, given: Any) -> int:
        value = given if type(given) in (int, float, datetime) else _plain_time(given)
        dated = isinstance(value, datetime)
        if value != value or not (dated or (isinstance(value, Real) and abs(float(value)) < 1e12)):
            raise RuleError(f"{what} must be seconds or a date, but one is {given!r}.")
        zone = value.tzinfo if dated else None
        if self.dates is None:
            self.dates, self.zone = dated, zone
        if (dated, zone is None) != (self.dates, self.zone is None):
            raise RuleError(
                f"{what} has {given}. Times must be all numbers, all dates with a zone, or all "
                "dates without one."
            )
        if dated:
            return int(((value if zone else value.replace(tzinfo=UTC)) - _EPOCH) // _MICRO)
        return value * SECOND if type(value) is int else round(float(value) * SECOND)

    def write(self, column: Any) -> list[Any]:
        return [None if time == OPEN else self._written(time) for time in column.tolist()]

    def _written(self, time: int) -> Any:
        if not self.dates:
            return time / SECOND if time % SECOND else time // SECOND
        moment = _EPOCH + time * _MICRO
        return moment.astimezone(self.zone) if self.zone else moment.replace(tzinfo=None)


def _plain_time(value: Any) -> Any:
    if isinstance(value, str) or type(value) is date:
        try:
            return datetime.fromisoformat(str(value))
        except ValueError:
            return None
    return in_seconds(value)


def _is_frame(rows: Any) -> bool:
    return hasattr(rows, "columns")


def _table(source: Input, rows: Any, needed: Mapping[str, type], times: _Times) -> Rows:
    kinds, spans = {"time": float, **source.kinds}, isinstance(source, IntervalInput)
    if _is_frame(rows):
        given = _frame_columns(source, rows, needed)
    elif isinstance(rows, str | Mapping) or not isinstance(rows, Iterable):
        raise RuleError(f"{source.stream}: give a list of rows, or a Polars or pandas frame.")
    else:
        records = [_record(source, list(kinds), row) for row in rows]
        given = {name: [record.get(name) for record in records] for name in kinds}
    columns: dict[str, Column] = {}
    for name, values in given.items():
        if name == "time" or (name == "end" and spans):
            columns[name] = times.read(f"{source.stream}: {name}", values)
        elif kinds[name] is str:
            texts = [value if type(value) is str else _text(value) for value in values]
            if name in source.key and "" in texts:
                raise RuleError(f"{source.stream}: row {texts.index('')} has no {name}.")
            columns[name] = Text.of(texts)
        else:
            for text in (value for value in values if not isinstance(value, float | int | None)):
                if isinstance(text, str) or not hasattr(text, "__float__"):
                    raise RuleError(f"{source.stream}: {name} is a number, but a row has {text!r}.")
            columns[name] = np.array(values, np.float64)
    return Rows(columns)


def _frame_columns(source: Input, frame: Any, needed: Mapping[str, type]) -> dict[str, list[Any]]:
    """Return the columns that the rule reads, with None for a missing value."""
    spans = isinstance(source, IntervalInput)
    names = {"time": "start" if spans else "time", **{name: name for name in needed}}
    polars = hasattr(frame, "get_column")
    if not polars and set(frame.index.names) - {None, *frame.columns}:
        frame = frame.reset_index()
    found = {}
    for name, given in names.items():
        if given in frame.columns:
            column = frame[given]
            found[name] = (
                column if polars else column.astype(object).where(column.notna(), None)
            ).to_list()
        elif not (spans and name == "value"):
            known = map(str, frame.columns)
            raise RuleError(f"{source.stream}: the frame has {unknown('column', given, known)}")
    return found


def _record(source: Input, names: list[str], row: Any) -> dict[str, Any]:
    record, spans = {}, isinstance(source, IntervalInput)
    if isinstance(row, Mapping):
        record = {"time" if name == "start" and spans else name: v for name, v in row.items()}
    elif isinstance(row, tuple | list) and len(row) == len(names):
        record = dict(zip(names, row, strict=True))
    for name in record.keys() - names:
        raise RuleError(f"{source.stream}: {unknown('column', name, names)}")
    if any(record.get(name) in (None, "") for name in ("time", *source.key)):
        raise RuleError(f"{source.stream}: a row is ({', '.join(names)}), not {row!r}.")
    return record


def _text(value: Any) -> str:
    if value is None or value != value:
        return ""
    # pandas makes floats of a column of whole numbers that has a gap.
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _results(rule: Fluent | Events, rows: Rows) -> dict[str, Column]:
    """Return the columns of the result, in time order. Times alone are whole numbers."""
    if isinstance(rule, Events):
        rows = rows.take(np.lexsort((rows.entity.codes, rows.time)))
        own = {name: rows[name] for name in rule.kinds if name != "time"}
        own = {n: c if isinstance(c, Text) else c.astype(float) for n, c in own.items()}
        return {"time": rows.time, **own}
    rows = rows.take(np.lexsort((rows["value"].codes, rows.entity.codes, rows["start"])))
    entity = Text.of([*map(shown, rows.entity.names.tolist())]).take(rows.entity.codes)
    return {"entity": entity, "value": rows["value"], "start": rows["start"], "end": rows.time}


def _is_time(column: Column) -> bool:
    return not isinstance(column, Text) and column.dtype.kind == "i"


def _cells(column: Column) -> list[Any]:
    return [None if value == "" or value != value else value for value in column.tolist()]


def _frame(model: Any, columns: Mapping[str, Column], times: _Times) -> Any:
    """Return a frame of the same library as `model`. Its types do not depend on its rows."""
    polars = hasattr(model, "get_column")
    library, made = sys.modules["polars" if polars else "pandas"], {}
    for name, column in columns.items():
        if isinstance(column, Text):
            made[name] = library.Series(_cells(column), dtype=str if polars else object)
        elif not _is_time(column):
            made[name] = library.Series(column).fill_nan(None) if polars else column
        elif not times.dates:
            seconds = np.where(column == OPEN, np.nan, column / SECOND)
            made[name] = library.Series(seconds).fill_nan(None) if polars else seconds
        else:
            moments = np.where(column == OPEN, np.iinfo(np.int64).min, column).view("M8[us]")
            made[name] = _zoned(library.Series(moments), times.zone, polars)
    return library.DataFrame(made)


def _zoned(series: Any, zone: tzinfo | None, polars: bool) -> Any:
    if zone is None:
        return series
    if polars:
        return series.dt.replace_time_zone("UTC").dt.convert_time_zone(getattr(zone, "key", "UTC"))
    return series.dt.tz_localize("UTC").dt.tz_convert(zone)
