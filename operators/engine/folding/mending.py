"""A late row has only its own entity go over old times again. The others keep what they had."""

from collections.abc import Sequence

import numpy as np

from operators.columns.ordering import key_order
from operators.columns.rows import OPEN, Array, Rows, Text
from operators.engine.folding.checkpoint import Checkpoint, first_after
from operators.engine.log import Log
from operators.engine.patch import NOTHING, Changes, Patch, clip
from operators.graph.nodes import Kernel, Learner, Notes, Separable, State, Stretch


def worth_mending(kernel: Kernel, patches: Sequence[Patch], changes: Changes, latest: int) -> bool:
    """Say whether to correct the checkpoints up to the `latest`, and not to go back as a whole."""
    if not isinstance(kernel, Separable) or changes.rest < latest:
        return False
    given = (patch.rows for patch in patches if patch.changes is not NOTHING)
    spared = (np.count_nonzero(changes.after(rows) >= latest) for rows in given)
    return not kernel.few or bool(sum(spared) >= kernel.few)


def gone_over(
    kernel: Separable,
    logs: Sequence[Log],
    changes: Changes,
    checkpoints: list[Checkpoint],
    first: int,
) -> list[Rows]:
    """Correct the checkpoints from the `first`. Return the late entities' output up to each."""
    start, stop, parts = checkpoints[first - 1].time, checkpoints[-1].time, []
    names, theirs = _late(changes, start, stop)
    inputs = [log.read(start, theirs, stop) for log in logs]
    own = checkpoints[first - 1].about(kernel, names)
    for index, old in enumerate(checkpoints[first:], first):
        shown = [clip(rows, own.time, old.time) for rows in inputs]
        own, rows = own.advanced(kernel, shown, Stretch(own.time, old.time, old.time), False)
        checkpoints[index] = old.replaced(kernel, names, own)
        parts.append(rows)
    return parts


def taught_again(
    kernel: Learner, log: Log, changes: Changes, checkpoints: list[Checkpoint], since: int
) -> list[tuple[int, Notes]]:
    """Correct the checkpoints after `since`. Return the notes up to each step that they end."""
    parts = []
    for index in range(first_after(checkpoints, since), len(checkpoints)):
        before, old = checkpoints[index - 1 : index + 1]
        start, stop = kernel.begun(before.time), kernel.begun(old.time)
        state = before.state if start == stop else old.state
        if max(start, since) < stop:
            stretch = Stretch(start, stop, stop)
            state, notes = _taught(kernel, log, changes, stretch, before.state, state)
            parts.append((stop, notes))
        checkpoints[index] = Checkpoint(old.time, state)
    return parts


def _taught(
    kernel: Learner, log: Log, changes: Changes, stretch: Stretch, before: State, old: State
) -> tuple[State, Notes]:
    """Return the state after some whole steps, and the notes on their rows that have changed.

    `before` is the state as they begin, and `old` what it was at their end.
    """
    names, theirs = _late(changes, stretch.start, stretch.stop)
    rows = log.read(stretch.start, theirs, stretch.stop)
    own = (rows.time > changes.after(rows)).nonzero()[0]
    # The kernel then looks up only these few names.
    place = (theirs.times < OPEN).cumsum() - 1
    rows = rows.assign(entity=Text(place[rows.entity.find(changes.names)], names))
    new, notes = kernel.annotate(kernel.about(before, names), rows, own, stretch)
    return kernel.replaced(old, names, new), notes


def _late(changes: Changes, start: int, stop: int) -> tuple[Array, Changes]:
    """Return the entities that have changed before `stop`, and what reads them from `start`."""
    late = changes.times < stop
    return changes.names[late], Changes(changes.names, np.where(late, start, OPEN), OPEN)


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
