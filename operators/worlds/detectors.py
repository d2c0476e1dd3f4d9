"""What the author of a detector sees: events, alternatives, weights, and no speculation."""

from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple


class DetectorError(ValueError):
    """A detector, or an event given to it, breaks the rules. The message names which."""


class Event(NamedTuple):
    """Something that happened, with this probability.

    `value` is hashable plain data. A detector receives an event only in the worlds where it
    happened, so with probability 1, and what it emits takes the time of what it received.
    """

    kind: str
    value: Any = None
    probability: float = 1.0
    time: float = 0


class OneOf:
    """Events that exclude each other. The probability left over means none of them."""

    __slots__ = ("events",)

    def __init__(self, *events: Event) -> None:
        self.events = events


class Weight(NamedTuple):
    """Domain knowledge: multiply this world's score by `factor`. Zero rules the world out."""

    factor: float


Reaction = tuple[Any, Iterable[Event | OneOf | Weight]]
React = Callable[[Any, Event], Reaction]


@dataclass(frozen=True)
class Detector:
    """A pure function from a state and an event to the next state and what it emits.

    The state is hashable plain data: numbers, strings, tuples and frozensets. Worlds merge
    when their states are equal, so a detector that forgets what it no longer needs is cheap.
    """

    name: str
    react: React
    subscribes: frozenset[str]
    emits: frozenset[str]
    state: Hashable


def detector(
    *, subscribes: Iterable[str], emits: Iterable[str] = (), state: Hashable = None
) -> Callable[[React], Detector]:
    """Make a function a detector of the same name, which starts in `state`."""
    heard, emitted = as_kinds(subscribes), as_kinds(emits)
    return lambda react: Detector(react.__name__, react, heard, emitted, state)


def as_kinds(given: Iterable[str]) -> frozenset[str]:
    return frozenset([given] if isinstance(given, str) else given)
