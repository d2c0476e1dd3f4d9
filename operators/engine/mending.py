"""A late row teaches its own entity again. The other entities keep what they had learnt."""

from collections.abc import Sequence

import numpy as np

from operators.columns.ordering import key_order
from operators.columns.rows import OPEN, Rows, Text
from operators.engine.log import Log
from operators.engine.patch import Changes
from operators.graph.nodes import Learner, Notes, State, Stretch


def mended(
    kernel: Learner, log: Log, changes: Changes, stretch: Stretch, before: State, old: State
) -> tuple[State, Notes]:
    """Return the state after some whole steps, and the notes on their rows that have changed.

    `before` is the state as they begin, and `old` what it was at their end.
    """
    late = changes.times < stretch.stop
    names = changes.names[late]
    theirs = Changes(changes.names, np.where(late, stretch.start, OPEN), OPEN)
    rows = log.read(stretch.start, theirs, stretch.stop)
    own = (rows.time > changes.after(rows)).nonzero()[0]
    # The kernel then looks up only these few names.
    rows = rows.assign(entity=Text((late.cumsum() - 1)[rows.entity.find(changes.names)], names))
    new, notes = kernel.annotate(kernel.about(before, names), rows, own, stretch)
    return kernel.replaced(old, names, new), notes


def interleaved(rows: Rows, parts: Sequence[tuple[int, Notes]]) -> Notes:
    """Return the notes on all the rows. Each part has those up to its time, after the last part."""
    if len(parts) == 1:
        return parts[0][1]
    part = np.array([time for time, _ in parts]).searchsorted(rows.time)
    order = key_order(part)
    columns = {name: np.empty(len(rows)) for name in parts[0][1].columns}
    for name, column in columns.items():
        column[order] = np.concatenate([notes.columns[name] for _, notes in parts])
    return Notes(columns)
