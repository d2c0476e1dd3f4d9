"""One input event's way up a hierarchy of detectors, in every world at once.

A score is kept as a cost: minus its logarithm, as an integer. Sums of integers are exact, so
the order of two worlds never depends on the order in which their factors were met.
"""

from collections.abc import Hashable, Iterable, Sequence
from graphlib import CycleError, TopologicalSorter
from math import inf, log

from operators.worlds.detectors import Detector, DetectorError, Event, OneOf, Weight, as_kinds

COST_UNIT = float(2**44)
MAX_BRANCHES = 4096
"""The most ways in which one event may split one world."""
_ROUNDING = 1e-9

Facts = tuple[tuple[str, Hashable], ...]
"""Events that happened in some world, as (kind, value)."""
States = tuple[Hashable, ...]
Branch = tuple[int, States, int, Facts]
"""The world that it grew from, its detectors' states, its added cost and its events."""
_Outcomes = tuple[Hashable, list[tuple[int, Facts]]]
"""A detector's next state, and the cost and the events of each of its choices."""
_ITEMS, _CERTAIN = (Event, OneOf, Weight), [(0, ())]
_new = tuple.__new__
"""Makes a named tuple in a third of the time."""


class Hierarchy:
    """Detectors ordered so that each comes after those that it subscribes to."""

    def __init__(self, detectors: Sequence[Detector], outputs: Iterable[str] | None) -> None:
        for each in detectors:
            if not isinstance(each, Detector):
                name = getattr(each, "__name__", repr(each))
                raise DetectorError(f"{name} is not a detector. Put @detector(...) above it.")
        self.detectors = _bottom_up(detectors)
        self.initial: States = tuple(each.state for each in self.detectors)
        for each in self.detectors:
            _check_hashable(each, each.state)
        heard = frozenset(kind for each in detectors for kind in each.subscribes)
        emitted = frozenset(kind for each in detectors for kind in each.emits)
        self.outputs = emitted - heard if outputs is None else as_kinds(outputs)
        self.kinds = heard | emitted
        if unknown := sorted(self.outputs - self.kinds):
            raise DetectorError(f"No detector emits the output {unknown[0]!r}. Check its spelling.")

    def branch(self, worlds: Sequence[States], item: Event | OneOf, time: float) -> list[Branch]:
        """Return every way in which the worlds can go on, by world and then by listed choice."""
        options = _options(item, None, self.kinds)
        branches = [
            (source, states, cost, facts)
            for source, states in enumerate(worlds)
            for cost, facts in options
        ]
        for level, each in enumerate(self.detectors):
            # Worlds that differ only in other detectors share this one's work.
            known: dict[tuple[Hashable, Facts], _Outcomes] = {}
            subscribes = each.subscribes
            grown: list[Branch] = []
            for branch in branches:
                source, states, cost, facts = branch
                heard = facts
                if len(facts) != 1 or facts[0][0] not in subscribes:
                    heard = tuple([fact for fact in facts if fact[0] in subscribes])
                if not heard:
                    grown.append(branch)
                    continue
                key = states[level], heard
                if (outcomes := known.get(key)) is None:
                    outcomes = known[key] = _outcomes(each, states[level], heard, time)
                states = (*states[:level], outcomes[0], *states[level + 1 :])
                for added, emitted in outcomes[1]:
                    grown.append((source, states, cost + added, facts + emitted))
                if len(grown) > MAX_BRANCHES * len(worlds):
                    raise _too_many(each)
            if not grown:
                raise DetectorError(
                    f"Detector {each.name} gave weight 0 to every world left at time {time}. "
                    "Use a small weight instead, or a larger window."
                )
            branches = grown
        return branches


def _bottom_up(detectors: Sequence[Detector]) -> tuple[Detector, ...]:
    below = {
        index: [other for other, source in enumerate(detectors) if source.emits & each.subscribes]
        for index, each in enumerate(detectors)
    }
    try:
        return tuple(detectors[index] for index in TopologicalSorter(below).static_order())
    except CycleError as error:
        cycle = " -> ".join(detectors[index].name for index in error.args[1])
        raise DetectorError(
            f"Detectors subscribe to each other in a cycle: {cycle}. "
            "Keep what is fed back in one detector's state."
        ) from None


def _outcomes(detector: Detector, state: Hashable, heard: Facts, time: float) -> _Outcomes:
    """Give a detector the events in turn. Its own choices reach only the detectors above it."""
    choices: list[tuple[int, Facts]] = [(0, ())]
    for kind, value in heard:
        try:
            state, reaction = detector.react(state, _new(Event, (kind, value, 1.0, time)))
            items = [reaction] if isinstance(reaction, _ITEMS) else list(reaction)
        except Exception as error:
            error.add_note(
                f"Detector {detector.name} was given {kind!r} at time {time}, to return "
                "(state, events)."
            )
            raise
        for item in items:
            options = _options(item, detector, detector.emits)
            if len(choices) * len(options) > MAX_BRANCHES:
                raise _too_many(detector)
            if choices == _CERTAIN:
                choices = options
            else:
                choices = [(a + b, some + more) for a, some in choices for b, more in options]
    _check_hashable(detector, (state, *choices))
    return state, choices


def _options(
    item: object, giver: Detector | None, kinds: frozenset[str]
) -> list[tuple[int, Facts]]:
    """Return the ways in which one item can turn out, with "none of them" last."""
    if isinstance(item, Weight):
        if not 0 <= item.factor < inf:
            raise DetectorError(
                f"{_who(giver)} gave the weight {item.factor}. Use a number from 0 up."
            )
        return [(_cost(item.factor), ())] if item.factor else []
    if isinstance(item, Event):
        events: tuple[Event, ...] = (item,)
    elif isinstance(item, OneOf):
        events = item.events
    else:
        raise DetectorError(f"{_who(giver)} gave {item!r}. Give an Event, a OneOf or a Weight.")
    options: list[tuple[int, Facts]] = []
    rest = 1.0
    for kind, value, probability, _ in events:
        if kind not in kinds:
            raise DetectorError(
                f"{_who(giver)} gave an event of the undeclared kind {kind!r}. "
                f"Declare it, or use one of {sorted(kinds)}."
            )
        if not 0 <= probability <= 1 + _ROUNDING:
            raise DetectorError(
                f"{_who(giver)} gave {kind!r} the probability {probability}. Use 0 to 1."
            )
        if probability:
            options.append((_cost(probability), ((kind, value),)))
            rest -= probability
    if rest < -_ROUNDING:
        raise DetectorError(
            f"{_who(giver)} gave alternatives whose probabilities sum to {1 - rest:.6g}. "
            "They exclude each other, so keep the sum to 1 at most."
        )
    if rest > _ROUNDING:
        options.append((_cost(rest), ()))
    return options


def _who(giver: Detector | None) -> str:
    return f"Detector {giver.name}" if giver else "The input"


def _cost(factor: float) -> int:
    return round(-COST_UNIT * log(factor))


def _check_hashable(detector: Detector, data: object) -> None:
    try:
        hash(data)
    except TypeError as error:
        raise DetectorError(
            f"Detector {detector.name} has a state or value that can be changed ({error}). "
            "Worlds share these, so use tuples and frozensets."
        ) from None


def _too_many(detector: Detector) -> DetectorError:
    return DetectorError(
        f"Detector {detector.name} splits a world in over {MAX_BRANCHES} ways on one event. "
        "Emit fewer uncertain events at once, or join them in a OneOf."
    )
