"""The test kit: give a rule a few events as literals, and get its intervals back."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from operators.columns.rows import OPEN, SECOND, Column, Rows, Text, micros, shown
from operators.engine import local
from operators.engine.window import Window
from operators.graph.nodes import RuleError, unknown, walk
from operators.rules.algebra import from_origin
from operators.rules.events import Events, Input
from operators.rules.fluent_node import Fluent, expect_fluents
from operators.rules.given import IntervalInput

Row = Sequence[Any] | Mapping[str, Any]
_CLOCK = "\0clock"


def recognise(
    rule: Fluent | Events, until: float | None = None, /, **streams: Sequence[Row]
) -> list[tuple[Any, ...]]:
    """Run a rule on each stream's rows, up to the time `until` or else the last row's.

    A row is a dict, or a tuple of the time and then the columns as they were declared; an input
    interval starts with start, end and value. Times are seconds from 0. A fluent gives (entity,
    value, start, end), with None for an open end, and events give (time, columns...). Both are in
    time order.
    """
    if not isinstance(rule, Events):
        expect_fluents("recognise", rule)
    if not (until is None or isinstance(until, Real)):
        raise RuleError(f"{rule.name}: give each stream's rows by its name, as stream=[...].")
    steps = [node.step for node in walk([rule]) if isinstance(node.step, Input)]
    sources = {step.stream: step for step in steps}
    for name in streams.keys() - sources.keys():
        raise RuleError(f"{rule.name}: it reads {unknown('stream', name, sources)}")
    tables = {name: _table(sources[name], rows) for name, rows in streams.items()}
    if until is not None:
        tables = {name: rows.filter(rows.time <= micros(until)) for name, rows in tables.items()}
        tables[_CLOCK] = Rows({"time": np.array([micros(until)])})
    outputs = {rule.name: from_origin([rule], 0)[0]}
    answers = local.run(local.batches(tables, Window()), outputs, shards=1)
    found = [row for answer in answers for row in answer.final[rule.name].records()]
    if isinstance(rule, Events):
        found.sort(key=lambda row: (row["time"], row["entity"]))
        columns = [name for name in rule.kinds if name != "time"]
        return [(_seconds(r["time"]), *(_given(r[name]) for name in columns)) for r in found]
    found.sort(key=lambda row: (row["start"], row["entity"], row["value"]))
    return [
        (shown(r["entity"]), r["value"], _seconds(r["start"]), _seconds(r["time"])) for r in found
    ]


def _table(source: Input, rows: Sequence[Row]) -> Rows:
    kinds = {"time": float, **source.kinds}
    times = ("time", "end") if isinstance(source, IntervalInput) else ("time",)
    records = [_record(source, list(kinds), row, times) for row in rows]
    columns: dict[str, Column] = {}
    for name, kind in kinds.items():
        values: list[Any] = [record.get(name) for record in records]
        if name in times:
            columns[name] = np.array([micros(value) for value in values], np.int64)
        elif kind is str:
            columns[name] = Text.of(["" if value is None else str(value) for value in values])
        elif all(value is None or isinstance(value, Real) for value in values):
            columns[name] = np.array(values, np.float64)
        else:
            raise RuleError(f"{source.stream}: {name} is a number, but the rows have {values}.")
    return Rows(columns)


def _record(source: Input, names: list[str], row: Row, times: Sequence[str]) -> dict[str, Any]:
    record = {}
    if isinstance(row, Mapping):
        record = {"time" if n == "start" and "end" in times else n: v for n, v in row.items()}
    elif isinstance(row, tuple | list) and len(row) == len(names):
        record = dict(zip(names, row, strict=True))
    for name in record.keys() - names:
        raise RuleError(f"{source.stream}: {unknown('column', name, names)}")
    named = all(record.get(column) not in (None, "") for column in source.key)
    if not (named and all(isinstance(record.get(name), Real) for name in times)):
        raise RuleError(f"{source.stream}: a row is ({', '.join(names)}), not {row!r}.")
    return record


def _seconds(time: int) -> float | None:
    return None if time == OPEN else time / SECOND if time % SECOND else time // SECOND


def _given(value: Any) -> Any:
    return None if value == "" or value != value else value
