"""Which moving things are close to each other. A position stands until the next, or until old."""

from itertools import product

import numpy as np

from operators.columns.ordering import pack
from operators.columns.rows import OPEN, Array, Ints, Rows, Spans, Text
from operators.kernels.spans import overlapping
from spatial import sphere

_LEAST_CELL = 10.0
"""Metres. A cell's three coordinates then fit in one integer."""


def next_report(who: Text, time: Ints, reports: Text, times: Ints) -> Ints:
    """Return the first time after each one at which its entity reports, or `OPEN`."""
    own, other = (text.codes for text in Text.unify([who, reports]))
    at, keys = pack((own, time), (other, times))
    order = keys.argsort(kind="stable")
    place = np.append(order, -1)[keys[order].searchsorted(at, "right")]
    return np.where(np.append(other, -1)[place] == own, np.append(times, OPEN)[place], OPEN)


def meetings(left: Rows, right: Rows, metres: float) -> tuple[Ints, Ints, Array]:
    """Return (left row, right row, distance) for those that are close at some time.

    A row stands at `lon` and `lat` over (`start`, `time`]. Space is cut into cubes. A left row is
    in its own, and a right row in each that is within reach.
    """
    size = max(3 * metres, _LEAST_CELL)
    here, there = (
        (sphere.unit_vectors(rows["lon"], rows["lat"]) + 1) * sphere.EARTH_RADIUS / size + 1
        for rows in (left, right)
    )
    reach = (metres + 1e-3) / size
    low, high = np.floor(there - reach).astype(np.int64), np.floor(there + reach).astype(np.int64)
    corners = np.array(list(product((0, 1), repeat=3)))
    copied, corner = np.nonzero((corners <= (high - low)[:, None]).all(axis=2))
    cubes = np.concatenate([here.astype(np.int64), low[copied] + corners[corner]])
    names, codes = np.unique(cubes @ (1 << np.array([0, 21, 42])), return_inverse=True)
    cube = Text(codes, names)
    one, other = overlapping(
        Spans(
            {"entity": cube.take(np.arange(len(left))), "start": left["start"], "time": left.time}
        ),
        Spans(
            {
                "entity": cube.take(len(left) + np.arange(len(copied))),
                "start": right["start"][copied],
                "time": right.time[copied],
            }
        ),
    )
    other = copied[other]
    apart = sphere.distance(
        left["lon"][one], left["lat"][one], right["lon"][other], right["lat"][other]
    )
    near = apart <= metres
    return one[near], other[near], apart[near]
