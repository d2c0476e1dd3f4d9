"""The operator: streams of rows in, streams of results out."""

import json
from dataclasses import dataclass
from functools import partial
from typing import Any

import bytewax.operators as op
import polars as pl
from bytewax.dataflow import Stream, operator
from bytewax.testing import TestingSource

from liffey.clock.clock import Reading
from liffey.errors import UserError
from liffey.results.formats import jsonl_bytes
from liffey.results.published import frame_of, intervals_frame, updates_frame
from liffey.results.shares import rejected_frame
from liffey.runtime.application import Application
from liffey.runtime.dataflow import answers
from liffey.runtime.operator.intake import ClockLogic
from liffey.runtime.operator.order import has_one_order
from liffey.runtime.workers.launch import as_bytewax_runs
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
    ordered = {name: has_one_order(stream) for name, stream in streams.items()}

    named = [
        op.flat_map_batch(f"stream {name}", stream, partial(_named, name))
        for name, stream in streams.items()
    ]
    ticks = op.stateful_batch("clock", op.merge("rows", *named), partial(ClockLogic, app, ordered))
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
    final = [(name, rows) for name in app.reported if len(rows := answer.final[name])]
    return _dicts(intervals_frame(final, app.times)) if final else []


def _updates(app: Application, answer: Answer) -> list[Row]:
    changed = [(name, rows) for name, rows in answer.updates.items() if len(rows)]
    return _dicts(updates_frame(answer.tick.query or 0, changed, app.times)) if changed else []


def _events(app: Application, answer: Answer) -> list[Row]:
    return [
        {"event": name.removesuffix(".csv"), **row}
        for name, table in app.tables.items()
        if len(rows := answer.final[name])
        for row in _dicts(table.shape(frame_of(rows)).select(table.columns))
    ]


def _rejected(item: Reading | Row) -> list[Row]:
    if not isinstance(item, Reading):
        return [item]
    return [row for listed in item.listed for row in rejected_frame(listed).to_dicts()]


def _dicts(frame: pl.DataFrame) -> list[Row]:
    return [json.loads(line) for line in jsonl_bytes(frame).splitlines()]
