"""Which of a day's legs were in a jam."""

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import AT_ONCE, QUARTER, QUARTERS, slices, tally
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
    slot, is_slow, cores = _slow(legs, network)
    cores = _with_two_buses(cores, slot[is_slow], legs["bus"][is_slow], network)
    is_core, marked = np.zeros((2, len(network.ways) * _SLOTS), bool)
    for some in _few_at_a_time(cores):
        near = _around(some, network)[1]
        is_core[some] = marked[np.concatenate([near - 1, near, near + 1])] = True

    inside = np.flatnonzero(marked[slot])
    slot = slot[inside].astype(np.int64)
    shown = {name: legs[name].take(inside).astype(np.int64) for name in _SHOWN}
    way, core = slot // _SLOTS, is_slow[inside] & is_core[slot]
    lost = lost_on({name: legs[name][inside] for name in ("seconds", "metres")}, network.pace[way])
    return pl.DataFrame(
        {**shown, "way": way, "lost": np.nan_to_num(lost).astype(np.int64), "core": core}
    )


def _slow(legs: dict[str, Array], network: Network) -> tuple[Ints, Array, Ints]:
    """Return each leg's slot and whether it is slow, and the slots around which enough is lost."""
    usual = tally(legs["seconds"]).cumsum().searchsorted(len(legs["way"]) / 2)
    all_excess, all_lost = np.zeros((2, size := len(network.ways) * _SLOTS), np.float32)
    found = {
        "slot": np.empty_like(legs["way"], np.min_scalar_type(size)),
        "is_slow": np.empty_like(legs["way"], bool),
    }
    has_slow = np.zeros(size, bool)
    for some in slices(legs | found):
        way, seconds = network.find(some["way"]), some["seconds"]
        slot, pace = way * _SLOTS + some["clock"] // QUARTER, network.pace.take(way)
        moving = (seconds < _STOOD * usual) & (pace < _STAND_PACE)
        lost = np.where(moving, lost_on(some, pace), 0)
        # Where this adds up to 0 or more, legs took `_SLOWER` times as long as they might have.
        excess = moving * (_SLOWER * lost - np.float32(_SLOWER - 1) * seconds)
        is_slow = moving & (excess >= 0)
        np.add.at(all_excess, slot, excess.astype(np.float32, copy=False))
        np.add.at(all_lost, slot, lost.astype(np.float32, copy=False))
        has_slow[slot[is_slow]] = True
        some["slot"][:], some["is_slow"][:] = slot, is_slow
    cores = np.flatnonzero(has_slow)
    cores = cores[_combined(np.add, all_excess, cores, network) >= 0]
    cores = cores[_combined(np.add, all_lost, cores, network) >= _LEAST_LOST]
    return found["slot"], found["is_slow"], cores


def _with_two_buses(cores: Ints, slot: Ints, bus: Ints, network: Network) -> Ints:
    """Two buses were slow if the highest of their numbers is not also the lowest."""
    ends = np.zeros(len(cores), np.int32)
    for number in (bus, _BUSES - bus):
        highest = np.zeros(len(network.ways) * _SLOTS, np.int32)
        np.maximum.at(highest, slot, number.astype(np.int32, copy=False))
        ends += _combined(np.maximum, highest, cores, network)
    return np.asarray(cores[ends != _BUSES])


def _few_at_a_time(slots: Ints) -> list[Ints]:
    return np.array_split(slots, 1 + 16 * len(slots) // AT_ONCE)


def _around(slots: Ints, network: Network) -> tuple[Ints, Ints]:
    """Return where each slot's neighbours begin, and those neighbours."""
    row, other = network.neighbours(slots // _SLOTS)
    return row.searchsorted(np.arange(len(slots))), other * _SLOTS + (slots % _SLOTS)[row]


def _combined(how: np.ufunc, table: Array, slots: Ints, network: Network) -> Array:
    found = []
    for some in _few_at_a_time(slots):
        first, near = _around(some, network)
        beside = how(table.take(near - 1), table.take(near + 1))
        found.append(how.reduceat(how(table.take(near), beside), first))
    return np.concatenate(found)
