"""The law of inertia on columns."""

from collections.abc import Sequence

import numpy as np

from operators.columns.ordering import pack, run_starts
from operators.columns.rows import OPEN, Rows, Spans, Text

_FEW = 256


def pieces(initiations: Rows, terminations: Sequence[Rows]) -> Spans:
    """Return how long each initiation keeps its value, sorted by (entity, start).

    `initiations` are sorted and have a `value`, and may have an `expiry` time. A termination
    ends its `value`, or any if it has no such column. At one instant termination beats
    initiation, and two different values initiated together leave none.
    """
    first = run_starts(initiations.entity.codes, initiations.time)
    clash = None
    if np.count_nonzero(first) < len(first):
        instants, codes = first.nonzero()[0], initiations["value"].codes
        clash = np.minimum.reduceat(codes, instants) != np.maximum.reduceat(codes, instants)
        if "expiry" in initiations.columns:
            expiry = np.maximum.reduceat(initiations["expiry"], instants)
            initiations = initiations.take(instants).assign(expiry=expiry)
        else:
            initiations = initiations.take(instants)

    start, entity = initiations.time, initiations.entity.codes
    end = np.full(len(start), OPEN)
    np.copyto(end[:-1], start[1:], where=entity[:-1] == entity[1:])
    if "expiry" in initiations.columns:
        np.minimum(end, initiations["expiry"], out=end)
    for ending in terminations:
        if len(ending) and len(start):
            np.minimum(end, _next(initiations, ending), out=end)
    spans = Spans({**initiations.columns, "start": start, "time": end})
    return spans.filter(end > start if clash is None else (end > start) & ~clash)


def without_repeats(initiations: Rows, terminations: Sequence[Rows], deadline: int | None) -> Rows:
    """Drop sorted initiations of the value that surely holds already, and add their `expiry`.

    The first of a run of them expires when the last would have.
    """
    time = last = initiations.time
    if len(time) > max(1, _FEW + sum(map(len, terminations))):
        keep = run_starts(initiations.entity.codes, initiations["value"].codes)
        keep = np.concatenate([keep, [True, True]])
        gap = time[1:] - time[:-1]
        keep[:-3] |= (tied := gap == 0)
        keep[2:-1] |= tied
        if deadline is not None:
            keep[1:-2] |= gap > deadline
        for ending in filter(len, terminations):
            own, ended = (text.codes for text in Text.unify([initiations.entity, ending.entity]))
            at, ends = pack((own, time), (ended, ending.time))
            # It may cancel an initiation at its own instant, and then the next begins anew.
            place = at.searchsorted(ends)
            keep[place] = keep[place + 1] = True
        kept = keep[:-1].nonzero()[0]
        initiations, last = initiations.take(kept[:-1]), time[kept[1:] - 1]
    return initiations if deadline is None else initiations.assign(expiry=last + deadline)


def _next(initiations: Rows, endings: Rows) -> np.ndarray:
    """Return the time of the first ending that applies, at or after each initiation."""
    group, ended = (text.codes for text in Text.unify([initiations.entity, endings.entity]))
    if "value" in endings.columns:
        value, ended_value = Text.unify([initiations["value"], endings["value"]])
        group = group * len(value.names) + value.codes
        ended = ended * len(value.names) + ended_value.codes
    at, ending = pack((group, initiations.time), (ended, endings.time))
    order = ending.argsort(kind="stable") if "value" in endings.columns else None
    place = (ending if order is None else ending[order]).searchsorted(at)
    found = place < len(ending)
    place = np.minimum(place, len(ending) - 1) if order is None else order.take(place, mode="clip")
    return np.where(found & (ended[place] == group), endings.time[place], OPEN)
