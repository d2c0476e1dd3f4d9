"""The sliding window over uncertain events: speculate, fix the oldest choice, emit."""

import logging
from collections.abc import Callable, Iterable, Sequence
from copy import copy
from math import isnan
from operator import le, lt
from typing import Self

from operators.worlds import lattice
from operators.worlds.detectors import Detector, DetectorError, Event, OneOf
from operators.worlds.hierarchy import Hierarchy
from operators.worlds.lattice import Chances, Edge, Layer, Tip

log = logging.getLogger("liffey")

_VERSION = 2
"""Version 1 lacks the last field, the count of cuts."""
Snapshot = tuple[int, float | None, int, tuple[Layer, ...], tuple[Tip, ...], tuple[Tip, ...], int]


class Worlds:
    """Runs detectors over every combination of the last `window` uncertain events of one entity.

    An input event takes one place in the window if it, or anything that it causes, splits a
    world. Its choices are fixed as the best world has them once the window is full or it is
    `max_lag` old. Between equal worlds, the choice that was listed first wins. At most
    `max_worlds` distinct states are kept, the best ones, and `cuts` says whether any was dropped.
    `outputs` are the kinds to emit; by default, those that no detector subscribes to.
    """

    def __init__(
        self,
        detectors: Sequence[Detector],
        *,
        window: int,
        max_lag: float | None = None,
        max_worlds: int = 256,
        outputs: Iterable[str] | None = None,
    ) -> None:
        if window < 1 or max_worlds < 1 or (max_lag is not None and max_lag < 0):
            raise ValueError("window and max_worlds must be at least 1, and max_lag at least 0.")
        self.window, self.max_lag, self.max_worlds = window, max_lag, max_worlds
        self._hierarchy = Hierarchy(detectors, outputs)
        self._time: float | None = None
        self._cuts = 0
        self._root = 0
        # The first layer is always an uncertain one, and with no layer there is one tip.
        self._layers: tuple[Layer, ...] = ()
        self._tips: tuple[Tip, ...] = (((0, ()), 0, self._hierarchy.initial, 1.0),)
        # The tips as the latest event left them: fixing a choice is no evidence for it.
        self._ends: tuple[Tip, ...] = self._tips

    def push(self, item: Event | OneOf, time: float | None = None) -> list[Event]:
        """Take the next event, at its own time or this one. Return what became certain."""
        time = _time_of(item) if time is None else time
        if isnan(time):
            raise DetectorError("An event has the time NaN. Give it a number.")
        if self._time is not None and time < self._time:
            raise DetectorError(f"An event at {time} follows one at {self._time}. Sort by time.")
        emitted = self._fix_due(lt, time)  # More events may come at `time` itself.
        branches = self._hierarchy.branch([tip[2] for tip in self._tips], item, time)
        layer, self._tips = lattice.grow(
            self._tips, branches, time, self._hierarchy.outputs, self.max_worlds
        )
        self._time, self._ends = time, self._tips
        self._cuts += layer[2] > len(self._tips)
        if self._layers or layer[1]:
            self._layers += (layer,)
            if len(self._tips[0][0][1]) == self.window:
                emitted += self._fix_oldest()
        else:
            self._root = 0
            emitted += [Event(kind, value, 1.0, time) for kind, value in layer[3][0][4]]
        return emitted

    def advance(self, time: float) -> list[Event]:
        """Note that every event up to `time` was pushed, and fix those that are `max_lag` old."""
        return self._fix_due(le, time)

    def finish(self) -> list[Event]:
        """Fix every open choice, and return the rest of the best world's outputs."""
        emitted: list[Event] = []
        # Fixing a choice does not change the chances in later layers.
        layers = self._layers
        chances = lattice.chances(layers, self._ends, len(layers)) if layers else []
        while self._layers:
            emitted += self._fix_oldest(chances[-len(self._layers) :])
        return emitted

    def run(self, items: Iterable[Event | OneOf]) -> list[Event]:
        """Return the outputs for a whole input, leaving this object as it was."""
        worlds = copy(self)
        emitted = [event for item in items for event in worlds.push(item)] + worlds.finish()
        if cuts := worlds.cuts - self.cuts:
            log.warning(approximate(cuts, self.max_worlds))
        return emitted

    def candidates(self) -> list[Event]:
        """Return what any world still held has produced but not emitted, with its probability."""
        if not self._layers:
            return []
        chances = lattice.chances(self._layers, self._ends, len(self._layers))
        held = lattice.held(self._root, self._layers, self._tips)
        found: list[Event] = []
        for layer, edges, chance in zip(self._layers, held, chances, strict=True):
            facts = dict.fromkeys(fact for edge in edges for fact in edge[4])
            found += [Event(*fact, min(chance[fact], 1.0), layer[0]) for fact in facts]
        return found

    @property
    def count(self) -> int:
        """How many distinct worlds are held."""
        return len(self._tips)

    @property
    def cuts(self) -> int:
        """On how many events `max_worlds` has dropped worlds. While it is 0, results are exact."""
        return self._cuts

    @property
    def open_since(self) -> float | None:
        """The time of the oldest event whose choice is not fixed."""
        return open_since(self.snapshot())

    def snapshot(self) -> Snapshot:
        """Return the state as immutable plain data, without copying."""
        return _VERSION, self._time, self._root, self._layers, self._tips, self._ends, self._cuts

    def resume(self, snapshot: Snapshot) -> Self:
        """Return worlds with these detectors and settings, in the state of the snapshot."""
        if snapshot[0] not in (1, _VERSION):
            raise ValueError(f"Cannot resume worlds stored in version {snapshot[0]}. Start afresh.")
        worlds = object.__new__(type(self))  # `copy` takes five times as long.
        vars(worlds).update(vars(self))
        worlds._time, worlds._root, worlds._layers, worlds._tips, worlds._ends = snapshot[1:6]
        worlds._cuts = snapshot[6] if snapshot[0] > 1 else 0
        return worlds

    def _fix_due(self, precedes: Callable[[float, float], bool], time: float) -> list[Event]:
        emitted: list[Event] = []
        if self.max_lag is not None:
            while self._layers and precedes(self._layers[0][0] + self.max_lag, time):
                emitted += self._fix_oldest()
        return emitted

    def _fix_oldest(self, chances: Sequence[Chances] = ()) -> list[Event]:
        """Fix the first layer, and with it the certain layers that follow."""
        layers, tips = self._layers, self._tips
        choice = min(tips)[0][1][0]
        root = self._root
        taken: list[Edge] = []
        for _, uncertain, _, edges, _ in layers:
            if uncertain and taken:
                break
            number = choice if uncertain else 0
            taken.append(next(edge for edge in edges if edge[0] == root and edge[1] == number))
            root = taken[-1][2]
        emitted: list[Event] = []
        if any(edge[4] for edge in taken):
            chances = chances or lattice.chances(layers, self._ends, len(taken))
            for layer, edge, chance in zip(layers, taken, chances, strict=False):
                emitted += [Event(*fact, min(chance[fact], 1.0), layer[0]) for fact in edge[4]]
        self._root, self._layers = root, layers[len(taken) :]
        agreeing = [((c, path[1:]), n, s, m) for (c, path), n, s, m in tips if path[0] == choice]
        if len(agreeing) == len(tips):
            self._tips = tuple(agreeing)
        else:
            self._tips = lattice.reachable(root, self._layers, tips)
        return emitted


def open_since(snapshot: Snapshot) -> float | None:
    """`Worlds.open_since`, for worlds that need not be resumed."""
    return snapshot[3][0][0] if snapshot[3] else None


def approximate(cuts: int, max_worlds: int) -> str:
    return (
        f"max_worlds = {max_worlds} cut the search short on {cuts:,} "
        f"{'event' if cuts == 1 else 'events'}, so the result is approximate. Raise max_worlds, "
        "or use a smaller window."
    )


def _time_of(item: Event | OneOf) -> float:
    if isinstance(item, Event):
        return item.time
    times = {event.time for event in item.events} if isinstance(item, OneOf) else set()
    if len(times) != 1:
        raise DetectorError("An input is an Event, or a OneOf of events that have the same time.")
    return times.pop()
