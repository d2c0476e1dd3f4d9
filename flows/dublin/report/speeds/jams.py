"""Which of a day's legs were in a jam."""

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import AT_ONCE, QUARTER, QUARTERS, slices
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
_BUSES = 1 << 20
_SHOWN = ("clock", "line", "x", "y", "bearing", "metres", "seconds")


def lost_on(legs: dict[str, Array], pace: Array) -> Array:
    """Return whole seconds, which add up to the same in any order. NaN if the pace is unknown."""
    return np.asarray(legs["seconds"] - np.rint(legs["metres"] * pace))


def jammed(legs: dict[str, Array], network: Network) -> pl.DataFrame:
    """Return the legs in and around jams. The slow ones that show a jam are its `core`.

    The legs around one are those of its way's neighbours, in its quarter-hour and the two beside.
    """
    usual = np.bincount(legs["seconds"]).cumsum().searchsorted(len(legs["way"]) / 2)
    all_excess, all_lost, highest, lowest = np.zeros((4, len(network.ways) * _SLOTS), np.float32)
    slots, are_slow = [], []
    for some in slices(legs):
        way, seconds = network.find(some["way"]), some["seconds"]
        slot, pace = way * _SLOTS + some["clock"] // QUARTER, network.pace.take(way)
        moving = (seconds < _STOOD * usual) & (pace < _STAND_PACE)
        lost = np.where(moving, lost_on(some, pace), 0)
        # Where this adds up to 0 or more, legs took `_SLOWER` times as long as they might have.
        excess = moving * (_SLOWER * lost - np.float32(_SLOWER - 1) * seconds)
        is_slow = moving & (excess >= 0)
        np.add.at(all_excess, slot, excess.astype(np.float32, copy=False))
        np.add.at(all_lost, slot, lost.astype(np.float32, copy=False))
        bus = some["bus"][is_slow].astype(np.float32)
        np.maximum.at(highest, slot[is_slow], bus)
        np.maximum.at(lowest, slot[is_slow], _BUSES - bus)
        slots.append(slot.astype(np.min_scalar_type(len(lowest))))
        are_slow.append(is_slow)

    def around(some: Ints) -> tuple[Ints, Ints]:
        row, other = network.neighbours(some // _SLOTS)
        return row.searchsorted(np.arange(len(some))), other * _SLOTS + (some % _SLOTS)[row]

    def combined(how: np.ufunc, table: Array, some: Ints) -> Array:
        first, near = around(some)
        beside = how(table.take(near - 1), table.take(near + 1))
        return np.asarray(how.reduceat(how(table.take(near), beside), first))

    is_core, marked = np.zeros((2, len(lowest)), bool)
    slow = np.flatnonzero(lowest)
    for some_slow in np.array_split(slow, 1 + 16 * len(slow) // AT_ONCE):
        cores = some_slow[combined(np.add, all_excess, some_slow) >= 0]
        cores = cores[combined(np.add, all_lost, cores) >= _LEAST_LOST]
        # Two buses were slow if the highest of their numbers is not also the lowest.
        ends = combined(np.maximum, highest, cores) + combined(np.maximum, lowest, cores)
        cores = cores[ends != _BUSES]
        near = around(cores)[1]
        is_core[cores] = marked[np.concatenate([near - 1, near, near + 1])] = True

    inside = np.flatnonzero(np.concatenate([marked.take(some) for some in slots]))
    slot = np.concatenate(slots)[inside].astype(np.int64)
    shown = {name: legs[name].take(inside).astype(np.int64) for name in _SHOWN}
    way, core = slot // _SLOTS, np.concatenate(are_slow)[inside] & is_core[slot]
    lost = lost_on({name: legs[name][inside] for name in ("seconds", "metres")}, network.pace[way])
    return pl.DataFrame(
        {**shown, "way": way, "lost": np.nan_to_num(lost).astype(np.int64), "core": core}
    )
