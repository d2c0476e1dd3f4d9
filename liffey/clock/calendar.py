"""Which times in recorded files are stray. That does not depend on the order of the rows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from liffey.clock.jumps import is_past
from liffey.clock.queue import CONFIRMATIONS, DAY, entities
from operators.columns.rows import Ints

_STRAY = "stray time: over a day from the other rows, and three more rows do not confirm it"
_HALF_DAY = DAY // 2
_SEVERAL, _SAMPLE = 3, 50


@dataclass(frozen=True)
class Period:
    """Rows with no gap of over half a day between them, and a few of their entities."""

    first: int
    last: int
    rows: int
    entities: frozenset[str]


def periods_of(times: Ints, frame: pl.DataFrame, key: Sequence[str]) -> list[Period]:
    def period(times: Ints, frame: pl.DataFrame) -> Period:
        names = set(entities(frame.head(_SAMPLE), key))
        if len(names) < _SEVERAL and (columns := [name for name in key if name in frame]):
            names = set(entities(frame.select(columns).unique().head(_SEVERAL), key))
        return Period(int(times.min()), int(times.max()), len(times), _few(names))

    if not len(times) or np.ptp(times) <= _HALF_DAY:
        return [period(times, frame)] if len(times) else []
    order = times.argsort(kind="stable")
    parts = np.split(order, np.flatnonzero(np.diff(times[order]) > _HALF_DAY) + 1)
    named = frame.select(name for name in ("time", *key) if name in frame)
    return [period(times[part], named[part]) for part in parts]


def strays(periods: Iterable[Period]) -> list[tuple[int, int, str]]:
    """Return the first and last time of each stray period, and the reason."""
    periods = _joined(periods, _HALF_DAY)
    runs, found = _joined(periods, DAY), []
    sound = [run for run in runs if run.rows > CONFIRMATIONS]
    for run in runs if sound else ():
        if run.rows <= CONFIRMATIONS:
            found.append((run.first, run.last, _STRAY))
        elif is_past(sound[0].first) and not is_past(run.first):
            found.append((run.first, run.last, "wrong clock: it is dated in the future"))
    others = [each for each in periods if not any(a <= each.first <= b for a, b, _ in found)]
    if len(others) > 1:
        before, last = others[-2:]
        alone = len(last.entities) == 1 and len(before.entities) == _SEVERAL
        if alone and before.rows >= _SAMPLE and last.last <= before.last + DAY:
            why = "wrong clock: it alone is dated half a day or more after all the others"
            found.append((last.first, last.last, why))
    return found


def _joined(periods: Iterable[Period], gap: int) -> list[Period]:
    joined: list[Period] = []
    for each in sorted(periods, key=lambda each: each.first):
        if joined and each.first - joined[-1].last <= gap:
            old = joined.pop()
            names = _few(old.entities | each.entities)
            joined.append(Period(old.first, max(old.last, each.last), old.rows + each.rows, names))
        else:
            joined.append(each)
    return joined


def _few(names: Iterable[str]) -> frozenset[str]:
    return frozenset(sorted(names)[:_SEVERAL])
