"""Runs rules on tables in memory, through the same dataflow as any other run."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import bytewax.operators as op
import numpy as np
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSink, TestingSource, run_main

from operators.columns.rows import Rows, micros
from operators.engine.dataflow import attach
from operators.engine.publish import Answer
from operators.engine.window import MOST_QUERIES, Batch, Tick, Window
from operators.graph.nodes import Node, RuleError


def batches(
    tables: Mapping[str, Rows], window: Window, stride: float | None = None
) -> Iterator[Batch]:
    """Replay tables by their `arrival` column, or without one as a history in strides (s)."""
    replay = any("arrival" in rows.columns for rows in tables.values())
    if replay:
        seen = {
            name: window.query(rows.columns.get("arrival", rows.time))
            for name, rows in tables.items()
        }
    else:
        seen = {name: rows.time // micros(stride or 1e12) for name, rows in tables.items()}
    tick = Tick()
    for moment in np.unique(np.concatenate([np.empty(0, np.int64), *seen.values()])).tolist():
        parts = {name: rows.filter(seen[name] == moment) for name, rows in tables.items()}
        if replay:
            parts = {name: r.filter(window.counts(r.time, moment)) for name, r in parts.items()}
        batch = Batch.after(tick, parts, window, moment if replay else None)
        tick = batch.tick
        yield batch
    yield Batch.last(tick)


def run(ticks: Iterable[Batch], outputs: Mapping[str, Node], **options: Any) -> list[Answer]:
    """Return every shard's answer to every tick. `options` are those of `attach`."""
    flow = Dataflow("rules")
    answers: list[tuple[str, Answer]] = []
    up = op.input("clock", flow, TestingSource(ticks, MOST_QUERIES))
    op.output("answers", attach(up, outputs, resumable=False, **options), TestingSink(answers))
    try:
        run_main(flow)  # type: ignore[no-untyped-call]
    except Exception as error:
        if isinstance(error.__cause__, RuleError):
            raise error.__cause__ from None
        raise
    return [answer for _, answer in answers]
