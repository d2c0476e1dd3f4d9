"""Follows each bus along its trip, report by report, and says how late it is.

It never looks ahead, so the rules that read its delay answer as soon as they would without it.
"""

from collections.abc import Sequence

import numpy as np

from flows.dublin.timetable.network import AT_STOP, Network
from liffey.formats.feeds.timetable import clock_seconds
from operators import col
from operators.columns.ordering import key_order, run_starts
from operators.columns.rows import SECOND, Array, Ints, Rows
from operators.graph.nodes import Separable, State, Stretch
from operators.rules.sequences import instants
from spatial.sphere import METRES_PER_DEGREE

EARLIEST, LATEST = 1200, 3 * 3600
"""A bus that would be more seconds early or late than this is not running the trip it names."""
BACK = 100.0
"""Metres that a bus may seem to go back, or to leap ahead, by the error of its positions."""

_LONGEST_LAYOVER = 3600
_PARKED = 1800
"""A bus that is still at its first stop so many seconds late is taken to be parked."""
_SILENCE = 1800 * SECOND
_UNDER_WAY = 75.0
_PASSES = 4
"""How many places on its path are kept in mind for one position."""
_GPS_ERROR = 25.0
_FRESH_START = 12.0
"""The cost of believing that a bus did not come from where it last was."""
_HYPOTHESES = [f"{what} {n}" for what in ("place", "cost") for n in range(_PASSES)]
_SAID = ("trip_id", "start_time", "lon", "lat")
_TRIP = col("trip").otherwise(col("pattern"))
_RUN = ("start", "day", "timed")
_CARRIED = ("along", "base", "top", "finished", *_RUN, *_HYPOTHESES)


class Follow(Separable):
    """Adds to each report its `trip_id` and the columns in `ADDS`, and fills in a missing `delay`.

    `along` is the metres along the trip's path. The run is the one of service day `day` that
    leaves at `start`, in seconds since 1970. It is `timed` unless it only keeps a headway. All
    four are missing where the bus is not on its trip. `known` says whether the timetable has the
    trip, `estimated` whether the delay is ours, and `off_road` whether this is a train or a boat.

    The state has each bus's last report that was on its trip.
    """

    ADDS = ("along", "start", "day", "timed", "known", "estimated", "off_road")
    passes = transparent = True
    reads = frozenset({"trip", "pattern", *_SAID[1:], "line", "delay"})

    def __init__(self, network: Network) -> None:
        self.network = network

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        # A `pattern` has always been allowed to be the trip's id.
        given = inputs[0].assign(trip_id=_TRIP.column(inputs[0]))
        trip, path = self.network.find(given["trip_id"])
        reports = given.keep(("entity", "time", *_SAID))
        reports, clear = instants(reports.assign(trip=trip, path=path), _SAID)
        reports = reports.assign(row=np.arange(len(reports)))
        found = {name: np.full(len(reports), np.nan) for name in (*self.ADDS[:4], "delay")}
        last = state.get("last")
        placed = self._placed(reports.filter(clear & (reports["path"] >= 0)))
        if placed is not None:
            track = self._followed(self._joined(last, placed))
            new = track.keep(("time", "row", *found)).filter(track["shown"])
            for name, column in found.items():
                column[new["row"]] = new[name]
            ends = np.roll(run_starts(track.entity.codes), -1)
            last = track.keep(("entity", "time", *_SAID, *_CARRIED)).filter(ends)
        if len(reports) < len(given):
            instant = run_starts(given.entity.codes, given.time).cumsum() - 1
            found = {name: column[instant] for name, column in found.items()}
        ours = np.isnan(given["delay"]) & ~np.isnan(found["delay"])
        found["delay"] = np.where(ours, found["delay"], given["delay"])
        found |= {"known": 1.0 * (trip >= 0), "estimated": 1.0 * ours}
        found["off_road"] = 1.0 * self.network.off_road(trip, given["line"])
        if last is not None:
            state = {"last": last.filter(last.time >= stretch.stop - _SILENCE)}
        return state, given.assign(**found)

    def _placed(self, reports: Rows) -> Rows | None:
        """Return the reports that may be on their trips, each with its likeliest places."""
        if not len(reports):
            return None
        network, trip, path = self.network, reports["trip"], reports["path"]
        seconds, (leaves, arrives) = reports.time / SECOND, network.span(trip)
        day = network.day_of(seconds - (leaves + arrives) / 2)
        origin = network.origin(day)
        row, along, distance = network.candidates(path, reports["lon"], reports["lat"])
        late = (seconds - origin)[row] - network.due(trip[row], path[row], along)[1]
        waiting = along <= network.paths["left"][path[row]]
        possible = (late >= np.where(waiting, -_LONGEST_LAYOVER, -EARLIEST)) & (late <= LATEST)
        # Buses are late more often than early, and a run by frequency has no time to go by.
        surprise = np.where(late > 0, late / 600, np.where(waiting, 0, -late / 200))
        repeats = network.repeats[trip[row]]
        surprise[repeats] = 1 - waiting[repeats]
        kept = np.flatnonzero(possible | repeats)
        if not len(kept):
            return None
        first = run_starts(row[kept])
        slot = first.cumsum() - 1
        rank = np.arange(len(kept)) - np.flatnonzero(first)[slot]
        if rank.max() >= _PASSES:
            kept = kept[np.lexsort((surprise[kept] + distance[kept] / _GPS_ERROR, slot))]
        kept, slot, rank = (each[rank < _PASSES] for each in (kept, slot, rank))
        dense = np.full((3, _PASSES, slot[-1] + 1), np.nan)
        dense[:, rank, slot] = along[kept], distance[kept], surprise[kept]
        reports = reports.assign(day=day, start=origin + leaves).take(row[kept[rank == 0]])
        return reports.assign(
            **dict(zip(_HYPOTHESES, [*dense[0], *dense[1]], strict=True)),
            **{f"surprise {n}": dense[2, n] for n in range(_PASSES)},
        )

    def _joined(self, last: Rows | None, placed: Rows) -> Rows:
        """Put each bus's remembered report, whose `row` is -1, before its new ones."""
        blank = np.zeros(len(placed))
        placed = placed.assign(along=blank, base=blank, top=blank, finished=blank, timed=blank + 1)
        if last is None or not len(last):
            return placed
        trip, path = self.network.find(last["trip_id"])
        none = {f"surprise {n}": np.zeros(len(last)) for n in range(_PASSES)}
        last = last.assign(trip=trip, path=path, row=np.full(len(last), -1), **none)
        both = Rows.concat([last.filter(path >= 0), placed])
        return both.take(key_order(both.entity.codes))

    def _followed(self, rows: Rows) -> Rows:
        network, trip, path = self.network, rows["trip"], rows["path"]
        old, seconds = rows["row"] < 0, rows.time / SECOND
        gap = np.diff(rows.time, prepend=0)
        linked = ~run_starts(rows.entity.codes, rows["trip_id"].codes) & (gap <= _SILENCE)
        furthest = network.top_speed(trip, path) * gap / SECOND + BACK
        along, costs = _likeliest(rows, linked, gap / SECOND, furthest)
        start, left, end = (network.paths[name][path] for name in ("start", "left", "end"))

        # A stretch is unbroken travel. It runs from `base`, and has got as far as `top`.
        step, waiting = np.diff(along, prepend=0), along <= left
        opens = ~linked | (step < -BACK) | (step > furthest) | waiting
        base = np.where(old, rows["base"], along)[_latest(opens)]
        top = _running_max(np.where(old, rows["top"], along), opens)
        moving = ((top - base >= _UNDER_WAY) | (base <= left)) & (along >= top - BACK) & ~waiting

        soonest, latest = network.due(trip, path, along)
        leaves = network.span(trip)[0]
        run = {name: rows[name] for name in _RUN}
        if (repeats := network.repeats[trip]).any():
            begins = ~linked | waiting | np.roll(waiting, 1) | (step < (start - end) / 2)
            begins |= run_starts(rows["start_time"].codes)
            guess = seconds - np.where(waiting, 0, latest - leaves)
            run = self._runs(rows, guess, np.flatnonzero(repeats & begins & ~old))
            run = {name: column[_latest(begins | ~repeats)] for name, column in run.items()}

        # A bus may go on naming a trip that it has finished.
        arrived = moving & (along >= end - AT_STOP) & (base <= (start + end) / 2)
        another = ~linked | run_starts(run["start"])
        finished = _running_max(np.where(old, rows["finished"], arrived), another)
        after = (np.roll(finished, 1) == 1) & ~another
        clock = seconds - run["start"] + leaves
        delay = np.where(waiting, (clock - leaves).clip(0), clock - clock.clip(soonest, latest))
        judged = (moving | waiting & ~repeats & (delay <= _PARKED)) & (run["timed"] == 1)
        return rows.assign(
            **run,
            **dict(zip(_HYPOTHESES[_PASSES:], costs, strict=True)),
            along=along,
            base=base,
            top=top,
            finished=finished,
            delay=np.where(judged, np.rint(delay), np.nan),
            shown=~old & ~after & (clock - latest <= LATEST),
        )

    def _runs(self, rows: Rows, left: Array, asked: Ints) -> dict[str, Array]:
        """Tell which run it is of a trip that repeats: by `start_time`, or by when the bus left."""
        network, trip, run = self.network, rows["trip"], {name: rows[name].copy() for name in _RUN}
        texts, left = rows["start_time"].take(asked).compact(), left.copy()
        said = np.array([clock_seconds(text) for text in texts.names.tolist()], float)[texts.codes]
        named, said = asked[~np.isnan(said)], said[~np.isnan(said)]
        left[named] = network.origin(network.day_of(left[named] - said)) + said
        for number in np.unique(trip[asked]).tolist():
            own, starts = asked[trip[asked] == number], network.timetable.starts[number]
            days = np.unique(network.day_of(left[own])[:, None] + np.arange(-3, 2))
            times = (network.origin(days)[:, None] + starts.times).ravel()
            order = times.argsort(kind="stable")
            times = times[order]
            # The next run is taken only when it is nearly due, since few buses leave early.
            allowed = (np.diff(times) * 0.3).clip(max=EARLIEST)
            slot = (times[1:] - allowed).searchsorted(left[own], "right")
            day, which = np.divmod(order[slot], len(starts.times))
            run["day"][own], run["timed"][own] = days[day], starts.exact[which]
            run["start"][own] = np.where(starts.exact[which], times[slot], np.rint(left[own]))
        return run


def metres_between(lon: Array, lat: Array, other_lon: Array, other_lat: Array) -> Array:
    east = (lon - other_lon + 180) % 360 - 180
    return np.asarray(np.hypot(east * np.cos(np.radians(lat)), lat - other_lat) * METRES_PER_DEGREE)


def _likeliest(rows: Rows, linked: Array, gap: Array, furthest: Array) -> tuple[Array, Array]:
    """Choose each report's place by the forward pass of Viterbi's algorithm. Also give the costs.

    A move is the likelier, the closer its length along the path is to that in a straight line.
    Most reports have one place. The rest are taken in rounds, one from each chain at a time.
    """
    places = [rows[name] for name in _HYPOTHESES[:_PASSES]]
    costs = np.array([rows[name] for name in _HYPOTHESES[_PASSES:]])
    old, unsure = rows["row"] < 0, ~np.isnan(places[1])
    costs[0, ~unsure] = 0
    along = np.where(old, rows["along"], places[0])
    if not len(at := np.flatnonzero(unsure & ~old)):
        return along, costs
    before, follows = at - 1, linked[at]
    here, there = (np.column_stack([place[i] for place in places]) for i in (at, before))
    lon, lat = rows["lon"], rows["lat"]
    straight = metres_between(lon[at], lat[at], lon[before], lat[before])
    step = here[:, :, None] - there[:, None, :]
    move = np.abs(step - straight[:, None, None]) / (20 + np.abs(gap[at]))[:, None, None]
    move[(step > furthest[at, None, None]) | ~(move < _FRESH_START)] = _FRESH_START
    move[~follows] = 0
    # A bus that stands repeats one piece of evidence, and so does the timetable.
    weight = np.where(follows, (straight / 50).clip(0.05, 1), 1)[:, None]
    surprise = np.column_stack([rows[f"surprise {n}"][at] for n in range(_PASSES)])
    own = weight * np.minimum((costs[:, at].T / _GPS_ERROR) ** 2 / 2, costs[:, at].T / _GPS_ERROR)
    own += np.where(follows[:, None], 0.05 * weight, 1) * surprise
    move += np.nan_to_num(own, nan=np.inf)[:, :, None]

    total = np.nan_to_num(costs.T, nan=np.inf, posinf=np.inf)
    total = np.vstack([total[at], total[before] * np.where(follows, 1, np.nan)[:, None]])
    total[np.isnan(total)] = 0
    chained = follows & (np.diff(at, prepend=-2) == 1)
    index = np.arange(len(at))
    previous, depth = np.where(chained, index - 1, index + len(at)), index - _latest(~chained)
    order = key_order(depth)
    for each in np.split(order, np.bincount(depth).cumsum()[:-1]):
        cost = (move[each] + total[previous[each], None, :]).min(axis=2)
        total[each] = cost - cost.min(axis=1, keepdims=True)
    along[at], costs[:, at] = here[index, total[index].argmin(axis=1)], total[index].T
    return along, costs


def _latest(marked: Array) -> Ints:
    """Return for each row the last marked one up to it. The first row must be marked."""
    return np.asarray(np.flatnonzero(marked)[marked.cumsum() - 1])


def _running_max(whole: Array, restarts: Array) -> Array:
    lift = restarts.cumsum() * 2.0**26
    return np.asarray(np.maximum.accumulate(whole + lift) - lift)
