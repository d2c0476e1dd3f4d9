"""The operator: streams of rows in, streams of results out."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import bytewax.operators as op
import polars as pl
from bytewax.dataflow import Stream, operator
from bytewax.testing import TestingSource

from liffey.clock.clock import Reading
from liffey.errors import UserError
from liffey.results.formats import TIME_FORMAT, jsonl_bytes
from liffey.results.published import as_reported, frame_of
from liffey.results.shares import rejected_frame
from liffey.runtime.application import Application
from liffey.runtime.dataflow import answers
from liffey.runtime.operator.intake import ClockLogic
from liffey.runtime.operator.order import has_one_order
from liffey.runtime.workers.launch import as_bytewax_runs, exit_on_changed_rules
from operators.columns.rows import OPEN, Rows, shown
from operators.engine.exchange import FIRST_KEY
from operators.engine.publish import Answer
from operators.graph.nodes import unknown
from operators.rules.events import Events
from operators.rules.fluent_node import Fluent

Row = dict[str, Any]


@dataclass(frozen=True)
class Recognised:
    """Streams of dicts, with the columns and the times of a results folder's files."""

    intervals: Stream[Row]
    """Each interval once, when it is final: fluent, entity, value, start, end."""
    updates: Stream[Row]
    """Each change to the current answer: query, op and the same five."""
    events: Stream[Row]
    """Each event among the rules, when it is final: event (the rule's name) and its columns."""
    rejected: Stream[Row]
    """Each row that is late or unusable: source, line, reason, text."""


@operator
def recognise_stream(
    step_id: str, rules: Any, accept_changes: bool = False, **streams: Stream[Any]
) -> Recognised:
    """Run rules on streams of rows. Each row is a dict with a `time`.

    `rules` is a list of fluents and events. To change a setting, give an `Application` of them,
    such as `Application(rules, window=1200)`. Each stream is given by the name that the rules
    have for it. Stored state of rules that have since changed is refused, unless `accept_changes`
    lets those rules start afresh.
    """
    if not isinstance(rules, Application):
        rules = Application([rules] if isinstance(rules, Fluent | Events) else rules)
    for name in streams.keys() - rules.streams.keys():
        raise UserError(f"{step_id}: the rules read {unknown('stream', name, rules.streams)}")
    app = rules.configured(rules.Settings(), {name: TestingSource([]) for name in streams})
    as_bytewax_runs(app)
    exit_on_changed_rules()
    ordered = {name: has_one_order(stream) for name, stream in streams.items()}

    named = [
        op.flat_map_batch(f"stream {name}", stream, partial(_named, name))
        for name, stream in streams.items()
    ]
    clock = partial(ClockLogic, app, ordered, accept_changes)
    ticks = op.stateful_batch("clock", op.merge("rows", *named), clock)
    given = op.key_rm("given", ticks)
    readings = op.filter("readings", given, lambda item: isinstance(item, Reading))
    found = answers(app, readings, accept_changes=accept_changes)
    return Recognised(
        op.flat_map("intervals", found, partial(_intervals, app)),
        op.flat_map("updates", found, partial(_updates, app)),
        op.flat_map("events", found, partial(_events, app)),
        op.flat_map("rejected", given, _rejected),
    )


def _named(stream: str, rows: list[Any]) -> list[tuple[str, tuple[str, list[Any]]]]:
    # A copy, because a later step of the user's may change a row while it waits here.
    return [(FIRST_KEY, (stream, [dict(row) if type(row) is dict else row for row in rows]))]


def _intervals(app: Application, answer: Answer) -> list[Row]:
    return _spans(app, {name: answer.final[name] for name in (*app.reported, *answer.ended)})


def _updates(app: Application, answer: Answer) -> list[Row]:
    rows = _spans(app, answer.updates)
    query = as_reported(answer.tick.query, app.times) if rows else None
    puts = (put for spans in answer.updates.values() for put in spans["put"].tolist())
    return [
        {"query": query, "op": "put" if put else "withdraw", **row}
        for put, row in zip(puts, rows, strict=True)
    ]


def _spans(app: Application, fluents: Mapping[str, Rows]) -> list[Row]:
    """A tick has few rows, so a frame is made only of their times."""
    rows = [(name, row) for name, spans in fluents.items() if len(spans) for row in spans.records()]
    if not rows:
        return []
    times = list({row[column] for _, row in rows for column in ("start", "time")} - {OPEN})
    reported = pl.DataFrame({"time": times}).select(app.times(pl.col("time"))).to_series()
    reported = reported.dt.to_string(TIME_FORMAT) if reported.dtype.is_temporal() else reported
    text = dict(zip(times, reported.to_list(), strict=True))
    return [
        {"fluent": name, "entity": shown(row["entity"]), "value": row["value"]}
        | {"start": text[row["start"]], "end": text.get(row["time"])}
        for name, row in rows
    ]


def _events(app: Application, answer: Answer) -> list[Row]:
    return [
        {"event": name.removesuffix(".csv"), **row}
        for name, table in app.tables.items()
        if table.shape and len(rows := answer.final[name])
        for row in _dicts(table.shape(frame_of(rows)).select(table.columns))
    ]


def _rejected(item: Reading | Row) -> list[Row]:
    if not isinstance(item, Reading):
        return [item]
    return [row for listed in item.listed for row in rejected_frame(listed).to_dicts()]


def _dicts(frame: pl.DataFrame) -> list[Row]:
    return [json.loads(line) for line in jsonl_bytes(frame).splitlines()]
