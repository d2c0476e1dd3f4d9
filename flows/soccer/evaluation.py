"""Finding passes in a table in memory, the plain detector to compare with, and their score."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from flows.soccer import detectors, moments, rules
from flows.soccer.settings import Settings
from operators.columns.rows import SECOND, Rows, Text
from operators.engine import local
from operators.engine.window import Window
from operators.graph.nodes import Node
from operators.worlds import Event, OneOf, Weight, Worlds

Pass = tuple[float, str, str]
"""Start in seconds, passer and receiver."""


class Score(NamedTuple):
    right: int
    false: int
    missed: int

    @property
    def f1(self) -> float:
        return 2 * self.right / max(2 * self.right + self.false + self.missed, 1)


def score(truth: Sequence[Pass], found: Sequence[Pass]) -> Score:
    """Match each true pass once, to one between the same players that starts within a second."""
    missed = sorted(truth)
    for start, *players in sorted(found):
        for true in missed:
            if list(true[1:]) == players and abs(true[0] - start) <= 1:
                missed.remove(true)
                break
    right = len(truth) - len(missed)
    return Score(right, len(found) - right, len(missed))


def with_noise(
    positions: pl.DataFrame, noise: float, seed: int, only: str | None = None
) -> pl.DataFrame:
    """Add Gaussian noise of this many metres to every coordinate, or to `only` one object's."""
    x, y = np.random.default_rng(seed).normal(0, noise, (2, len(positions))) * (
        only is None or (positions["object"] == only).to_numpy()
    )
    return positions.with_columns(x=positions["x"] + pl.Series(x), y=positions["y"] + pl.Series(y))


def measure(positions: pl.DataFrame, settings: Settings) -> list[Event]:
    """Return what the detectors are given for a table of time, object, x, y and perhaps team."""
    rows = _run(moments.moments(rules.POSITIONS, settings), positions)
    records = zip(*(rows[name].tolist() for name in ("time", *moments.COLUMNS)), strict=True)
    return [
        event._replace(time=time)
        for time, *columns in sorted(records, key=lambda record: record[:2])
        for event in detectors.events_of(*columns)
    ]


def in_worlds(events: Sequence[Event], settings: Settings) -> list[Pass]:
    """Return the passes of the best world."""
    lag = round(settings.max_lag * SECOND)
    worlds = Worlds(
        detectors.hierarchy(settings),
        window=settings.window,
        max_lag=lag,
        max_worlds=settings.max_worlds,
    )
    return [(e.value[0] / SECOND, *e.value[1:]) for e in worlds.run(events)]


def by_thresholds(events: Sequence[Event], settings: Settings) -> list[Pass]:
    """Run the detectors with no middleware: believe what passes its threshold, weigh nothing."""
    hierarchy = detectors.hierarchy(settings)
    states = [each.state for each in hierarchy]
    found = []
    for given in events:
        happened = [given]
        for level, each in enumerate(hierarchy):
            for event in [event for event in happened if event.kind in each.subscribes]:
                states[level], items = each.react(states[level], event._replace(time=given.time))
                for item in items:
                    if isinstance(item, OneOf):
                        happened.append(max(item.events, key=lambda event: event.probability))
                    elif not isinstance(item, Weight) and item.probability >= 0.5:
                        happened.append(item)
        found += [(e.value[0] / SECOND, *e.value[1:]) for e in happened if e.kind == "pass"]
    return found


def _run(node: Node, positions: pl.DataFrame) -> Rows:
    positions = positions.fill_null("")
    columns = {
        column.name: Text.of(column.to_list()) if column.dtype == pl.String else column.to_numpy()
        for column in positions
    }
    time = np.rint(positions["time"].to_numpy() * SECOND).astype(np.int64)
    ticks = local.batches({"positions": Rows({**columns, "time": time})}, Window())
    answers = local.run(ticks, {node.name: node}, shards=1)
    return Rows.concat([answer.final[node.name] for answer in answers])
