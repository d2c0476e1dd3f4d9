"""How long after the last bus of its line each bus reached a stop, and how long was planned."""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.lib.stride_tricks import sliding_window_view

from flows.dublin.timetable.network import DAY, Network, dates
from operators.columns.ordering import key_order, ranges, run_starts
from operators.columns.rows import Array, Ints, Rows, Text, micros
from operators.graph.nodes import Kernel, Map, State, Stretch

_FAR = 1 << 61
_LONGEST_WAIT = 4
"""After this many of the longest headways, the last bus at a stop is forgotten."""


class Lines(Map):
    """Adds the `line` and `direction` that the timetable gives each visit's trip."""

    reads = frozenset({"trip_id"})

    def __init__(self, network: Network) -> None:
        self.network = network

    def apply(self, rows: Rows) -> Rows:
        trip, _ = self.network.find(rows["trip_id"])
        return rows.assign(**{name: text.take(trip) for name, text in self.network.lines.items()})


class Headways(Kernel):
    """Per line and direction, the visits that follow another at their stop.

    `headway` is the seconds since that one. `least` and `most` are the planned headways before
    this bus and after that one, in order of size. They differ when one bus has overtaken another.
    The ends of a trip are left out. The state has the last visit to each stop.
    """

    GIVES = ("headway", "least", "most")
    reads = frozenset({"trip_id", "bus", "start", "day", "call", "arrival"})

    def __init__(self, network: Network, longest_headway: float) -> None:
        self.network, self.memory = network, micros(_LONGEST_WAIT * longest_headway)
        self.plans = _Plans(network)

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        visits, calls = inputs[0], self.network.timetable.calls
        trip, path = self.network.find(visits["trip_id"])
        call = calls.first[trip] + visits["call"].astype(np.int64)
        inner = (path >= 0) & (visits["call"] > 0) & (call < calls.first[trip + 1] - 1)
        visits, trip, call = visits.filter(inner), trip[inner], call[inner]
        rows = visits.keep(("entity", "time", "bus", "trip_id", "start", "arrival"))
        rows = rows.assign(**self.plans.around(trip, call, visits["day"], visits["start"]))
        if "last" in state:
            rows = Rows.concat([state["last"], rows])
        place = rows["stop"].codes + len(rows["stop"].names) * rows.entity.codes
        keys = rows["bus"].codes, rows["arrival"], rows.time, rows["round"], place
        rows = rows.take(np.lexsort(keys))
        first = run_starts(rows.entity.codes, rows["stop"].codes, rows["round"])
        last = rows.filter(np.roll(first, -1) & (rows.time >= stretch.stop - self.memory))

        # Two vehicles on one run, such as a relief bus, are not two departures.
        follows = ~first & run_starts(rows["trip_id"].codes, rows["start"])
        follows &= np.diff(rows.time, prepend=0) <= self.memory
        at = np.flatnonzero(follows)
        planned = rows["before"][at], rows["after"][at - 1]
        found = rows.keep(("entity", "time", "bus")).take(at)
        found = found.assign(
            headway=np.abs(rows["arrival"][at] - rows["arrival"][at - 1]),
            least=np.fmin(*planned),
            most=np.fmax(*planned),
        )
        line, direction = found.entity.split(2)
        return {"last": last}, found.assign(line=line, direction=direction).sort()


class _Plans:
    """The planned headways, worked out for a line and direction when they are first needed."""

    def __init__(self, network: Network) -> None:
        self.network, self.timetable = network, network.timetable
        self._plan = lru_cache(4096)(self._make_plan)
        self._running = lru_cache(4)(self._which_run)
        self._rounds = np.zeros(len(self.timetable.calls.stop), np.int16)
        """How often each call's trip has been at its stop before. Its group's plan fills it in."""

    def __fingerprint__(self) -> None:
        """It follows from the network."""

    def around(self, trip: Ints, call: Ints, day: Array, start: Array) -> dict[str, Array | Text]:
        """Return each call's stop, the round of it, and the planned seconds on either side."""
        network, calls = self.network, self.timetable.calls
        due = start - network.origin(day) + calls.arrival[call] - network.span(trip)[0]
        group = self._groups[0][trip]
        order = np.lexsort((group, day))
        firsts = np.flatnonzero(run_starts(group[order], day[order]))
        days = np.unique(day)
        services = dict(zip(days.tolist(), map(self.timetable.services, dates(days)), strict=True))
        leaders = zip(group[order[firsts]].tolist(), day[order[firsts]].tolist(), strict=True)
        plans = [self._plan(number, services[own]) for number, own in leaders]
        rounds = self._rounds[call]
        wanted, near = _key(calls.stop[call], rounds, due), np.empty((len(call), 4), np.int64)
        edges = pairwise([*firsts.tolist(), len(call)])
        for (keys, neighbours), (first, last) in zip(plans, edges, strict=True):
            own = order[first:last]
            near[own] = neighbours[keys.searchsorted(wanted[own])]
        # A run that only keeps a headway has no time of its own, so take the nearest.
        earlier = (wanted - near[:, 1] < near[:, 2] - wanted)[:, None]
        near = np.where(earlier, near[:, :3], near[:, 1:])
        planned = np.abs(near[:, 1] - wanted) <= np.where(network.repeats[trip], DAY, 0)
        gaps = np.diff(near)
        before, after = np.where(planned[:, None] & (gaps <= DAY), gaps, np.nan).T
        stops, which = np.unique(calls.stop[call], return_inverse=True)
        names = Text.of(self.timetable.stops["stop_id"].gather(stops).to_list())
        return {"stop": names.take(which), "round": 1.0 * rounds, "before": before, "after": after}

    def _make_plan(self, group: int, services: frozenset[str] | None) -> tuple[Array, ...]:
        """Return the keys of a group's calls on a day, and the four around each place in them."""
        calls, starts = self.timetable.calls, self.timetable.starts
        trips = self._groups[1][group]
        row, numbers = ranges(calls.first[trips], calls.first[trips + 1])
        # A loop's second call at a stop follows the last bus's second, and not its own first.
        same = row << 32 | calls.stop[numbers].astype(np.int64) + 1
        order = key_order(same)
        first, rounds = run_starts(same[order]), np.empty(len(row), np.int16)
        rounds[order] = np.arange(len(row)) - np.flatnonzero(first)[first.cumsum() - 1]
        self._rounds[numbers] = rounds

        runs = self._running(services)[trips]
        ends = (numbers == calls.first[trips][row]) | (numbers == calls.first[trips + 1][row] - 1)
        keys = _key(calls.stop[numbers], rounds, calls.arrival[numbers])
        repeats = self.network.repeats[trips]
        parts = [keys[(runs & ~repeats)[row] & ~ends]]
        for each in np.flatnonzero(runs & repeats).tolist():
            shifts = starts[trips[each]].times - calls.departure[calls.first[trips[each]]]
            parts.append((keys[(row == each) & ~ends][:, None] + shifts.astype(np.int64)).ravel())
        keys = np.sort(np.concatenate(parts))
        keys = np.concatenate([[-_FAR] * 2, keys, [_FAR] * 2])
        return keys[2:-2], sliding_window_view(keys, 4)

    def _which_run(self, services: frozenset[str] | None) -> Array:
        ids = self.timetable.trips["service_id"]
        if services is None:
            return np.ones(len(ids), bool)
        return ids.is_in(list(services)).fill_null(False).to_numpy()

    @cached_property
    def _groups(self) -> tuple[Ints, list[Ints]]:
        """Each trip's line and direction as one number, and the trips of each."""
        both = pl.DataFrame({name: text.codes for name, text in self.network.lines.items()})
        group = both.select(pl.struct(pl.all()).rank("dense") - 1).to_series().to_numpy()
        group = group[:-1].astype(np.int64)
        return group, np.split(key_order(group), np.bincount(group).cumsum()[:-1])


def _key(stop: Ints, rounds: Array, seconds: Array) -> Ints:
    return (
        (stop.astype(np.int64) << 34) + (rounds.astype(np.int64) << 24) + seconds.astype(np.int64)
    )
