"""Which of a day's legs were in a jam."""

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import QUARTER, QUARTERS
from flows.dublin.report.speeds.network import Network
from operators.columns.rows import Array, Ints

_SLOWER, _LEAST_LOST = 1.75, 150
"""In a jam, the legs around a slow one take so many times the uncongested time, and lose so many
seconds between them. Two buses at one red light lose less."""
_STOOD, _STAND_PACE = 2.5, 0.5
"""A queue creeps. A leg so many times the usual length is a wait, as for a change of drivers, and
a way where buses always take so many seconds a metre is a stand. Neither shows a jam."""
_SLOTS = QUARTERS + 1
"""A way's quarter-hours, and an empty one that parts them from the next way's."""
_SHOWN = ("clock", "line", "x", "y", "bearing", "metres", "seconds")


def lost_on(legs: dict[str, Array], pace: Array) -> Array:
    """Return whole seconds, which add up to the same in any order. NaN if the pace is unknown."""
    return np.asarray(legs["seconds"] - np.rint(legs["metres"] * pace))


def jammed(legs: dict[str, Array], network: Network) -> pl.DataFrame:
    """Return the legs in and around jams. The slow ones that show a jam are its `core`.

    The legs around one are those of its way's neighbours, in its quarter-hour and the two beside.
    """
    way, seconds = network.find(legs["way"]), legs["seconds"]
    slot, pace = way * _SLOTS + legs["clock"] // QUARTER, network.pace.take(way)
    lost = lost_on(legs, pace)
    usual = np.bincount(seconds).cumsum().searchsorted(len(seconds) / 2)
    moving = (seconds < _STOOD * usual) & (pace < _STAND_PACE)
    # Where this adds up to 0 or more, legs took `_SLOWER` times as long as they might have.
    excess = np.where(moving, _SLOWER * lost - np.float32(_SLOWER - 1) * seconds, 0)
    slow = np.flatnonzero(moving & (excess >= 0))

    def around(some: Ints) -> tuple[Ints, Ints]:
        row, other = network.neighbours(way[some])
        return row.searchsorted(np.arange(len(some))), other * _SLOTS + (slot[some] % _SLOTS)[row]

    def combined(how: np.ufunc, slots: Ints, values: Array, some: Ints) -> Array:
        table = np.zeros(len(network.ways) * _SLOTS, np.float32)
        how.at(table, slots, values.astype(np.float32, copy=False))
        first, near = around(some)
        beside = how(table.take(near - 1), table.take(near + 1))
        return np.asarray(how.reduceat(how(table.take(near), beside), first))

    cores = slow[combined(np.add, slot, excess, slow) >= 0]
    cores = cores[combined(np.add, slot, np.where(moving, lost, 0), cores) >= _LEAST_LOST]
    # Two buses were slow if the highest of their numbers is not also the lowest.
    bus, top = legs["bus"][slow], 1 << 20
    highest, lowest = (combined(np.maximum, slot[slow], it, cores) for it in (bus, top - bus))
    cores = cores[highest != top - lowest]

    marked, near = np.zeros(len(network.ways) * _SLOTS, bool), around(cores)[1]
    marked[np.concatenate([near - 1, near, near + 1])] = True
    inside = np.flatnonzero(marked.take(slot))
    shown = {name: legs[name].take(inside).astype(np.int64) for name in _SHOWN}
    counted = np.nan_to_num(lost[inside]).astype(np.int64)
    return pl.DataFrame(
        {**shown, "way": way[inside], "lost": counted, "core": np.isin(inside, cores)}
    )
