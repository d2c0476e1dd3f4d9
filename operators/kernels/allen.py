"""Allen's relations between two lists of intervals that do not overlap within a list."""

from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from operators.columns.ordering import pack
from operators.columns.rows import OPEN, Spans, Text

Relation = Literal["before", "meets", "overlaps", "starts", "during", "finishes", "equal"]
Mode = Literal["source", "target", "union", "intersect", "complement", "complement_inv"]
RELATIONS: tuple[Relation, ...] = get_args(Relation)
MODES: tuple[Mode, ...] = get_args(Mode)
Mask = NDArray[np.bool_]


def combined(mode: str, one: Any, other: Any) -> Any:
    """Return what a mode makes of the related sources and targets, as masks or conditions."""
    return {
        "source": one,
        "target": other,
        "union": one | other,
        "intersect": one & other,
        "complement": one & ~other,
        "complement_inv": other & ~one,
    }[mode]


def related(
    relation: Relation, source: Spans, target: Spans, within: int, tick: int
) -> tuple[Mask, Mask]:
    """Mark the sorted sources that have the relation to some target, and those targets.

    A pair counts once it is certain: when the source ends or, for `before`, the target starts.
    That must be at most `within` after the earlier start. A target's start is compared with the
    source's end less `tick`.
    """
    marks = np.zeros(len(source), bool), np.zeros(len(target), bool)
    if not (len(source) and len(target)):
        return marks
    one, other = (text.codes for text in Text.unify([source.entity, target.entity]))
    start, end, last, target_start, target_end = pack(
        (one, source.start),
        (one, source.end),
        (one, np.where(source.end < OPEN, source.end - tick, OPEN)),
        (other, target.start),
        (other, target.end),
    )
    s = np.arange(len(source))
    if relation == "before":
        # The nearest partner is the one that is soonest certain.
        s = np.concatenate([s, last.searchsorted(target_start) - 1])
        t = np.concatenate([target_start.searchsorted(last, "right"), np.arange(len(target))])
    elif relation == "meets":
        t = target_start.searchsorted(last)
    else:
        t = target_start.searchsorted(end) - 1
    s, t = s.clip(0), t.clip(0, len(target) - 1)
    a, b, c, d = start[s], end[s], target_start[t], target_end[t]
    holds = {
        "before": last[s] < c,
        "meets": (a < c) & (last[s] == c),
        "overlaps": (a < c) & (c < last[s]) & (b < d),
        "starts": (a == c) & (b < d),
        "during": (a > c) & (b < d),
        "finishes": (a > c) & (b == d),
        "equal": (a == c) & (b == d),
    }[relation]
    certain = np.maximum(source.end[s], target.start[t])
    holds &= (one[s] == other[t]) & (certain < OPEN)
    holds &= certain <= np.minimum(source.start[s], target.start[t]) + within
    marks[0][s[holds]], marks[1][t[holds]] = True, True
    return marks
