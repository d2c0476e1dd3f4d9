"""From a bus's places along its trip to the times at which it reached and left each stop."""

from collections.abc import Sequence

import numpy as np

from flows.dublin.timetable.following import BACK, LATEST, metres_between
from flows.dublin.timetable.network import AT_STOP, Network
from operators.columns.ordering import pack, ranges, run_starts
from operators.columns.rows import OPEN, SECOND, Array, Ints, Rows, micros
from operators.graph.nodes import Kernel, State, Stretch
from operators.rules.sequences import instants

_WAIT = 600 * SECOND
"""How long a visit waits to see the bus depart, or come back to the start of its trip."""
_BRIEF = 75
"""Seconds. One report off the route within so short a time is an error, and not a detour."""
_SAME_TERMINUS = 250.0

# How a leg's time is shared out. See `_Track.passing`.
_CRUISE_FACTOR = 1.1
_ROAD_PER_STOP = 800.0
_BRAKING = 0.2


class Visits(Kernel):
    """One event for each call that a bus makes on a run, at the report that shows it there.

    `call` counts a trip's calls from 0. `arrival` and `departure` are seconds since 1970, and are
    missing where they cannot be told. The first call has only a departure, and the last none.

    The state has the calls that each bus has made on its latest run, so that none is made twice.
    """

    GIVES = ("start", "day", "timed", "call", "arrival", "departure")
    reads = frozenset({"trip_id", "lon", "lat", "along", "start", "day", "timed"})

    def __init__(self, network: Network, longest_gap: float) -> None:
        self.network, self.longest_gap = network, longest_gap
        self.ahead = _WAIT + 2 * micros(longest_gap)
        self.behind = _WAIT + 2 * micros(longest_gap)

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        reports, clear = instants(inputs[0], ("trip_id", "lon", "lat"))
        trip, path = self.network.find(reports["trip_id"])
        reports = reports.assign(trip=trip, path=path).filter(clear)
        visits = _Track(reports, self.network, self.longest_gap).visits()
        visits = visits.filter((visits.time > stretch.start) & (visits.time <= stretch.stop))
        return _once(state, visits.assign(bus=visits.entity), stretch.stop)


class _Track:
    """The buses' places in order. Leg i is the move from place i - 1 to place i."""

    def __init__(self, reports: Rows, network: Network, longest_gap: float) -> None:
        self.reports, self.network = reports, network
        on = ~np.isnan(reports["along"]) & (reports["path"] >= 0)
        # `report` is where each place was seen, and `owner` a report of the run that it is on.
        self.report, self.owner, self.along = self._places(on, micros(longest_gap))
        self.time = reports.time[self.report]
        self.trip, self.path = reports["trip"][self.owner], reports["path"][self.owner]
        runs = run_starts(reports.entity.codes[self.owner], self.trip, reports["start"][self.owner])
        self.gap = np.diff(self.time, prepend=0) / SECOND
        self.run = (runs | (self.gap > _WAIT / SECOND)).cumsum()
        step = np.diff(self.along, prepend=0)
        furthest = network.top_speed(self.trip, self.path) * self.gap + BACK
        self.sound = ~run_starts(self.run) & (step <= furthest) & (self.gap > 0)
        strayed = np.diff(self.report, prepend=0) - 1
        direct = (strayed == 0) | (strayed == 1) & (self.gap <= _BRIEF)
        self.clear = self.sound & direct & (self.gap <= longest_gap)
        speed = np.where(self.clear, step / self.gap.clip(1e-6), 0)
        # The legs on either side show how fast the bus goes when it is not stopping.
        around = np.maximum(np.append(0, speed[:-1]), np.append(speed[1:], 0))[: len(speed)]
        self.cruise = np.maximum(speed, (_CRUISE_FACTOR * around).clip(max=20)).clip(0.1)

    def _places(self, on: Array, longest_gap: int) -> tuple[Ints, Ints, Array]:
        """A feed changes a bus's trip near the terminus, so each run borrows a report each side."""
        reports, paths = self.reports, self.network.paths
        trip, path, along = reports["trip"], reports["path"], reports["along"]
        changed = (
            run_starts(trip)
            | run_starts(reports["start"]) & np.append(self.network.repeats, False)[trip]
        )
        near = ~run_starts(reports.entity.codes) & (np.diff(reports.time, prepend=0) <= longest_gap)
        after = np.flatnonzero(changed & near)
        own = np.flatnonzero(on)
        parts = [(own, own, along[own], 3 * own)]
        for owner, other, side in (after - 1, after, 1), (after, after - 1, -1):
            owner, other = owner[on[owner]], other[on[owner]]
            if side == 1:
                begun = along[owner] > paths["left"][path[owner]]
                owner, other = owner[begun], other[begun]
            place = self._borrowed(owner, other, on[other], side)
            owner, other, place = (each[~np.isnan(place)] for each in (owner, other, place))
            parts.append((other, owner, place, 3 * owner + side))
        report, owner, place, key = map(np.concatenate, zip(*parts, strict=True))
        order = key.argsort(kind="stable")
        return report[order], owner[order], place[order]

    def _borrowed(self, owner: Ints, other: Ints, on: Array, side: int) -> Array:
        """Return where `other` is on the path of `owner`, which it follows (1) or precedes (-1)."""
        network, reports, place = self.network, self.reports, np.full(len(owner), np.nan)
        if not len(owner):
            return place
        lon, lat, along, path = (reports[name] for name in ("lon", "lat", "along", "path"))
        straight = metres_between(lon[owner], lat[owner], lon[other], lat[other])
        row, found, _ = network.candidates(path[owner], lon[other], lat[other])
        order = np.lexsort((np.abs(found - (along[owner] + side * straight)[row]), row))
        best = order[run_starts(row[order])]
        place[row[best]] = found[best]

        # Where one trip begins as the other ends, the two paths are one.
        at = np.flatnonzero(on)
        ends, begins = (owner[at], other[at])[::side]
        calls, paths = network.timetable.calls, network.paths
        last = network.positions[calls.stop[calls.first[reports["trip"][ends] + 1] - 1]]
        first = network.positions[calls.stop[calls.first[reports["trip"][begins]]]]
        end, start = paths["end"][path[ends]], paths["start"][path[begins]]
        beyond = along[begins] - start if side == 1 else end - along[ends]
        joined = metres_between(*last.T, *first.T) <= _SAME_TERMINUS
        joined &= (
            beyond
            <= network.top_speed(reports["trip"][ends], path[ends])
            * (reports.time[begins] - reports.time[ends])
            / SECOND
        )
        joined &= (beyond > AT_STOP) | (side == 1) & ~(place[at] >= end - AT_STOP)
        place[at[joined]] = (end + beyond.clip(0) if side == 1 else start - beyond)[joined]
        return place

    def visits(self) -> Rows:
        network, paths, path = self.network, self.network.paths, self.path
        first, left = paths["first_stop"][path], paths["left"][path]
        leg, stop = self._crossings(network.stops_up_to(path, self.along + AT_STOP))
        leg, stop = leg[stop > first[leg]], stop[stop > first[leg]]
        arrival = self.passing(leg, stop, _BRAKING)
        departure = self._departures(leg, stop)
        departure = np.where(departure < arrival, arrival, departure)
        departure[stop == (first + paths["stops"][path] - 1)[leg]] = np.nan

        waiting = self.along <= left
        off = np.flatnonzero(self.sound & np.roll(waiting, 1) & ~waiting)
        # The last report near the first stop may show a bus that has just pulled away.
        pulling = self.clear[off - 1] & (self.along[off - 1] - self.along[off - 2] > AT_STOP)
        pulling &= self.along[off - 1] > paths["start"][path[off]] + AT_STOP
        leaving = self.passing(off - pulling, first[off], 1 - _BRAKING)
        leg, stop = np.append(off, leg), np.append(first[off], stop)
        visits = self.reports.keep(("time", "entity", "trip_id", "start", "day", "timed"))
        leaves, arrives = network.span(self.trip[leg])
        visits = visits.take(self.owner[leg])
        visits = visits.assign(
            time=self.time[leg],
            call=1.0 * (stop - first[leg]),
            arrival=np.append(np.full(len(off), np.nan), arrival).round(),
            departure=np.append(leaving, departure).round(),
            ends=visits["start"] + arrives - leaves + LATEST,
        )
        kept = ~self._false_start(leg, waiting) & network.stops["placed"][stop]
        kept &= visits.time <= visits["ends"] * SECOND
        order = np.flatnonzero(kept)
        return visits.take(order[leg[order].argsort(kind="stable")]).sort()

    def _crossings(self, passed: Ints) -> tuple[Ints, Ints]:
        """Return each leg with each stop that it adds to those `passed`."""
        legs = np.flatnonzero(self.sound & (passed > np.roll(passed, 1)))
        row, stop = ranges(passed[legs - 1], passed[legs])
        return legs[row], stop

    def _departures(self, arrived: Ints, stop: Ints) -> Array:
        leg, left = self._crossings(self.network.stops_up_to(self.path, self.along - AT_STOP))
        if not len(leg):
            return np.full(len(arrived), np.nan)
        keys, wanted = pack((left, leg), (stop, arrived))
        order = keys.argsort()
        found = order[keys[order].searchsorted(wanted).clip(max=len(leg) - 1)]
        leg = leg[found]
        own = (left[found] == stop) & (leg >= arrived) & (self.run[leg] == self.run[arrived])
        own &= self.time[leg] - self.time[arrived] <= _WAIT
        return np.where(own, self.passing(leg, left[found], 1 - _BRAKING), np.nan)

    def passing(self, leg: Ints, stop: Ints, share: float) -> Array:
        """Return when a leg has spent `share` of its time at a stop.

        A leg takes the time to cruise its length, and some more. That is shared equally among its
        stops, with a part for the signals and queues of the road.
        """
        network, path = self.network, self.path[leg]
        low, high, gap = self.along[leg - 1], self.along[leg], self.gap[leg]
        first = network.stops_up_to(path, low - AT_STOP).clip(max=stop)
        last = network.stops_up_to(path, high + AT_STOP)
        there = network.stops["along"][stop].clip(low, high) - low
        cruise = self.cruise[leg]
        spare = (gap - (high - low) / cruise).clip(0)
        before = stop - first + share + there / _ROAD_PER_STOP
        whole = last - first + (high - low) / _ROAD_PER_STOP
        seconds = (there / cruise + spare * before / whole).clip(0, gap)
        return np.where(self.clear[leg], self.time[leg - 1] / SECOND + seconds, np.nan)

    def _false_start(self, leg: Ints, waiting: Array) -> Array:
        """Find the legs after which a bus comes back to the first stop, and so had not yet begun.

        One that gets past halfway, after the time to leave, is on its trip whatever follows.
        """
        paths, start = self.network.paths, self.reports["start"][self.owner]
        halfway = (paths["start"][self.path] + paths["end"][self.path]) / 2
        begun = (self.along > halfway) & (self.time > start * SECOND)
        # A run's last place may be borrowed from the way back, so it shows no return.
        back = waiting & (self.report == self.owner)
        telling = np.append(np.flatnonzero(back | begun), len(waiting))
        then = telling[telling.searchsorted(leg)]
        soon = np.append(self.time, OPEN)[then] - self.time[leg] <= _WAIT
        then = then.clip(max=len(waiting) - 1)
        return np.asarray(soon & back[then] & (self.run[then] == self.run[leg]))


def _once(state: State, visits: Rows, now: int) -> tuple[State, Rows]:
    """Leave out the calls that a bus has already made on the run that it is on."""
    names = ("entity", "time", "trip_id", "start", "call", "ends")
    both = visits.keep(names).assign(row=np.arange(len(visits)))
    if "made" in state:
        made = state["made"].assign(row=np.full(len(state["made"]), -1))
        both = Rows.concat([made, both]).regroup()
    run = run_starts(both.entity.codes, both["trip_id"].codes, both["start"]).cumsum()
    first = np.zeros(len(both), bool)
    first[np.unique(run << 20 | both["call"].astype(np.int64), return_index=True)[1]] = True
    latest = run[np.roll(run_starts(both.entity.codes), -1)]
    made = both.keep(names).filter(first & np.isin(run, latest) & (both["ends"] * SECOND >= now))
    return {"made": made}, visits.take(both["row"][first & (both["row"] >= 0)])
