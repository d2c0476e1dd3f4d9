"""The law of inertia, one instant at a time, for fluents whose next change depends on their last.

A value here is (the fluent's number, its text). All tests at an instant see the values from
before it, so the order of simultaneous events does not matter.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import NamedTuple

from operators.columns.rows import OPEN

Value = tuple[int, str]
Guard = Callable[[int, Mapping[int, str]], bool]
"""Decides from an event's facts, as bits, and from each fluent's value."""


class Effect(NamedTuple):
    fluent: int
    initiates: bool
    guard: Guard | None


class Limit(NamedTuple):
    length: int
    then: str | None
    renewable: bool


Firing = tuple[int, Effect, str, int]
"""A time, what may happen then, to which value ("" for any), and the event's facts."""


class Life:
    """One entity's values, when each began, when deadlines are due, and its past intervals."""

    def __init__(self, limit_of: Callable[[Value], Limit | None]) -> None:
        self.limit_of = limit_of
        self.values: dict[int, str] = {}
        self.starts: dict[int, int] = {}
        self.due: dict[Value, int] = {}
        self.past: list[tuple[Value, int, int]] = []

    def live(self, firings: Iterable[Firing], stop: int) -> None:
        """Go through firings that are in time order, and the deadlines up to `stop`."""
        for time, together in groupby(firings, itemgetter(0)):
            self._wait(time - 1)
            begun: list[Value] = []
            ended: list[Value] = []
            for _, (fluent, initiates, guard), value, facts in together:
                if guard is None or guard(facts, self.values):
                    (begun if initiates else ended).append((fluent, value))
            if begun or ended:
                self._change(time, begun, ended)
        self._wait(stop)

    def intervals(self) -> list[tuple[Value, int, int]]:
        return [*self.past, *((v, self.starts[v[0]], OPEN) for v in self.values.items())]

    def _wait(self, stop: int) -> None:
        while self.due and (time := min(self.due.values())) <= stop:
            self._change(time, [], [])

    def _change(self, time: int, begun: list[Value], ended: list[Value]) -> None:
        by_events = tuple(begun)
        for value in [value for value, due in self.due.items() if due == time]:
            del self.due[value]
            limit = self.limit_of(value)
            if limit is None or (limit.renewable and value in by_events):
                continue
            if limit.then is None:
                ended.append(value)
            # An event that changes the value beats the deadline. As in RTEC, a repeat does not.
            elif not _broken(value, by_events, ()):
                begun.append((value[0], limit.then))

        for value in [value for value in self.due if _broken(value, begun, ended)]:
            del self.due[value]
        for value in [value for value in self.values.items() if _broken(value, begun, ended)]:
            self.past.append((value, self.starts.pop(value[0]), time))
            del self.values[value[0]]
        for value in begun:
            holds = not _broken(value, begun, ended)
            if holds and value[0] not in self.values:
                self.values[value[0]], self.starts[value[0]] = value[1], time
            limit = self.limit_of(value)
            # As in RTEC, an initiation that is cancelled at once still has its delayed effect.
            if limit and (holds or limit.then) and (limit.renewable or value not in self.due):
                self.due[value] = time + limit.length


def _broken(value: Value, begun: Sequence[Value], ended: Sequence[Value]) -> bool:
    fluent, text = value
    for other, other_text in begun:
        if other == fluent and other_text != text:
            return True
    return value in ended or (fluent, "") in ended
