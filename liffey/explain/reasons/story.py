"""What all the reasons of one explanation share, and the two questions that each kind of step
answers: why a fluent was as it was, and where an event came from.

`states` and `lineage` give the answers for the library's steps. Any other step gets a general one.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import singledispatch

import numpy as np

from liffey.explain.run.replay import ORIGIN, Replay, Span
from liffey.explain.run.times import Times
from liffey.explain.words import naming, wording
from liffey.explain.words.conditions import is_true, used
from liffey.explain.words.outline import Reason
from operators.columns.rows import SEPARATOR, Rows, micros, shown
from operators.graph.nodes import Key, Node, Step
from operators.graph.roles import Role
from operators.rules.events import Events, Rekey, Relate
from operators.rules.expressions import Col, Condition, Holding, Holds, Term
from operators.rules.fluent_node import TRUE

PERIOD = micros(1800)
"""How far back from the time asked about to look for what did not count."""


@dataclass(frozen=True)
class State:
    """A fluent of one entity at one time. `values` are those asked about, or None for any."""

    node: Node
    entity: str
    time: int
    values: tuple[str, ...] | None = None

    def of(self, node: Node, columns: Key) -> "State":
        """Return another fluent at this time, of the entity in these parts of this one."""
        parts = dict(zip(self.node.key, self.entity.split(SEPARATOR), strict=False))
        whole = columns == self.node.key
        return State(
            node,
            self.entity if whole else SEPARATOR.join(map(parts.__getitem__, columns)),
            self.time,
        )


@dataclass(frozen=True)
class Event:
    """One row of a node. `columns` are those whose values need accounting for."""

    node: Node
    row: Rows
    columns: frozenset[str] = frozenset()
    filters: bool = True
    """Whether to say, on the way, why a filter let it pass."""

    @property
    def time(self) -> int:
        return int(self.row.time[0])

    def entity(self, key: Key) -> str:
        """Return the entity in these columns, or the event's own if it lacks them."""
        names = key if key and all(column in self.row.columns for column in key) else ("entity",)
        return SEPARATOR.join(self.row[column].tolist()[0] for column in names)


@dataclass(frozen=True)
class Story:
    replay: Replay
    times: Times
    names: Mapping[str, Mapping[str, str]]

    def why(self, state: State) -> Iterator[Reason]:
        yield from why(state.node.step, state, self)

    def whence(self, event: Event) -> Iterator[Reason]:
        yield from whence(event.node.step, event, self)

    def beneath(self, state: State) -> Iterator[Reason]:
        """Give the reasons for a state that has been said, less one that only says it again."""
        for reason in self.why(state):
            yield from reason.because() if reason.restates == state.node.name else [reason]

    def spans(self, state: State) -> list[Span]:
        """Return the intervals that hold then, of the values asked about."""
        found = self.replay.at(state.node, state.entity, state.time)
        return [span for span in found if state.values is None or span.value in state.values]

    def who(self, key: Key, entity: str) -> str:
        name = self.names.get(key[0], {}).get(entity) if len(key) == 1 else None
        label = f"{wording.kind(key)} {shown(entity)}"
        if len(key) > 2:
            label = wording.listed(
                [*map(" ".join, zip(key, entity.split(SEPARATOR), strict=False))]
            )
        return f"{label} ({name})" if name and name != entity else label

    def claim(self, state: State) -> str:
        """Say what a fluent's value was, or that it had none of those asked about."""
        name, who = naming.name_of(state.node), self.who(state.node.key, state.entity)
        held = [span.value for span in self.replay.at(state.node, state.entity, state.time)]
        asked = [span.value for span in self.spans(state)]
        if naming.initial_of(state.node) or naming.happening_of(state.node):
            return f"{wording.past(wording.holding(state.node, bool(held)))} for {who}"
        if state.node.role is Role.AS_SET and not (held or self._ended(state)):
            return f"{name} had not been set for {who}"
        seen = {
            span.value
            for span in self.replay.spans(state.node, state.entity)
            if span.start < state.time
        }
        if {*(getattr(state.node, "values", None) or seen)} == {TRUE}:
            return f"{name} {'held' if held else 'did not hold'} for {who}"
        if not held and state.node.role in (Role.OTHERWISE, Role.LIKELY):
            values = state.values or getattr(state.node, "values", ())
            return f"{name} was not {wording.listed(values, 'or')} for {who}"
        if not held:
            return f"{name} had no value for {who}"
        if asked or state.values is None:
            return f"{name} was {wording.listed(asked)} for {who}"
        wanted = wording.listed(state.values, "or")
        return f"{name} was {wording.listed(held)}, not {wanted}, for {who}"

    def since(self, state: State) -> str:
        """Return `claim`, with the time from which it had been true."""
        if naming.happening_of(state.node):
            return self.claim(state)
        if now := self.spans(state) or self.replay.at(state.node, state.entity, state.time):
            # Before it was first set, it may have had the same value from the start.
            first = state.node.role is Role.AS_SET and not self._ended(state)
            lost = [] if self.spans(state) else self._ended(state)
            start = self.times.short(max([*lost, *(span.start for span in now)]))
            return f"{self.claim(state)}{', as set at' if first else ' from'} {start}"
        if ended := self._ended(state):
            return f"{self.claim(state)} from {self.times.short(max(ended))}"
        return self.claim(state)

    def _ended(self, state: State) -> list[int]:
        spans = self.replay.spans(state.node, state.entity)
        return [span.end for span in spans if span.end < state.time]

    def stated(
        self, state: State, because: Callable[[], Iterable[Reason]] = tuple, detail: str = ""
    ) -> Iterator[Reason]:
        """Say how a fluent was, and why. One with no name of its own gives way to its reasons."""
        if naming.is_unnamed(state.node) and not detail:
            yield from because()
        else:
            who = self.who(state.node.key, state.entity)
            name = "" if detail else naming.name_of(state.node)
            yield Reason(self.since(state) + detail, because, about=who, restates=name)

    def latest(self, node: Node, entity: str, upto: int) -> list[Event]:
        """Return an entity's events of the last instant, up to a time, at which it had any."""
        for rows in self.replay.events(node, {"entity": entity}, upto=upto):
            return each_of(node, rows.filter(rows.time == rows.time[-1]))
        return []

    def at(self, node: Node, entity: str, time: int) -> list[Event]:
        parts = self.replay.events(node, {"entity": entity}, time - 1, time)
        return [event for rows in parts for event in each_of(node, rows)]

    def before(self, event: Event, time: int | None = None) -> Event | None:
        """Return the event as its step got it: of those from the same row, the most like it."""
        row, rekeyed = event.row, isinstance(event.node.step, Rekey)
        nodes = event.node.inputs[:1] if event.node.step.passes else event.node.inputs
        found = [
            replace(event, node=node, row=other.row)
            for node in nodes
            if isinstance(node, Events)
            for other in self.at(
                node,
                event.entity(node.key if rekeyed else ()),
                event.time if time is None else time,
            )
            if ORIGIN not in differing(row, other.row)
        ]
        return min(found, key=lambda other: len(differing(row, other.row)), default=None)

    def others(self, event: Event, key: Key) -> str:
        """Name what an event was about besides the entity in `key`, as in ` of bus 7`."""
        words, node = {}, event.node
        while node.inputs and isinstance(node.inputs[0], Events):
            if isinstance(node.step, Relate):
                words[node.step.column] = "at"
            node = node.inputs[0]
        words = dict.fromkeys(node.key, "of") | words
        columns = [column for column in words if column in event.row.columns and column not in key]
        own = ["", *event.row.entity.tolist()[0].split(SEPARATOR)]
        named = ((column, event.row[column].tolist()[0]) for column in columns)
        return "".join(
            f" {words[c]} {self.who((c,), name)}" for c, name in named if name not in own
        )

    def facts(self, conditions: Iterable[Condition], event: Event) -> str:
        """Say how simple conditions came out for an event."""
        said = [
            self.claim(self.state_for(c.holding, event))
            if isinstance(c, Holds) and not naming.is_unnamed(c.holding.node)
            else wording.past(wording.holding(c.holding.node, is_true(c, event.row) == c.holds))
            if isinstance(c, Holds)
            else wording.fact(c, event.row)
            for c in conditions
        ]
        # Of two bounds on one value, the value need be given only once.
        for index in range(len(said) - 1, 0, -1):
            head, comma, bound = said[index].partition(", ")
            if comma and said[index - 1].startswith(f"{head}, "):
                earlier = said[index - 1]
                inner = earlier[earlier.rfind(" (") :] if earlier.endswith(")") else ""
                said[index - 1 : index + 1] = [f"{earlier.removesuffix(inner)} and {bound}"]
        return ", and ".join(dict.fromkeys(said))

    def grounds(self, terms: Iterable[Term], event: Event) -> Iterator[Reason]:
        """Give the reasons for the columns and fluents that terms read of an event."""
        read = [part for term in terms for part in used(term, event.row) if isinstance(part, Col)]
        columns = [column.name for column in read if not isinstance(column, Holding)]
        order = ["time", *columns, ""]
        yield from sorted(
            self.whence(Event(event.node, event.row, frozenset(columns))),
            key=lambda r: (r.row is None, order.index(r.column if r.column in order else "")),
        )
        for holding in {each.name: each for each in read if isinstance(each, Holding)}.values():
            yield from self.why(self.state_for(holding, event))

    def state_for(self, holding: Holding, event: Event) -> State:
        return State(holding.as_events_see_it, event.entity(holding.of), event.time)


def differing(one: Rows, other: Rows) -> list[str]:
    """Return the columns that two single rows both have, with different values."""
    shared = one.columns.keys() & other.columns.keys()
    # As text, a missing number equals another.
    return [name for name in shared if str(one[name].tolist()) != str(other[name].tolist())]


def each_of(node: Node, rows: Rows, columns: Collection[str] = ()) -> list[Event]:
    return [Event(node, rows.take(np.array([i])), frozenset(columns)) for i in range(len(rows))]


@singledispatch
def why(step: Step, state: State, story: Story) -> Iterator[Reason]:
    """Say why a fluent was as it was. In general: by its inputs as they then were."""
    yield from story.stated(
        state, lambda: _inputs(state.node, state.entity, state.time - 1, state.time, story)
    )


@singledispatch
def whence(step: Step, event: Event, story: Story) -> Iterator[Reason]:
    """Say where an event came from. In general: from itself, or else from its inputs then."""
    node = event.node
    if (step.passes or ORIGIN in event.row.columns) and (same := story.before(event)):
        yield from story.whence(same)
        return
    who, when = story.who(node.key, event.entity(node.key)), story.times.short(event.time)
    yield Reason(
        f"{node.name} gave an event for {who} at {when}",
        lambda: _inputs(node, event.entity(node.key), event.time, event.time, story),
    )


def _inputs(node: Node, entity: str, upto: int, time: int, story: Story) -> Iterator[Reason]:
    for upstream in dict.fromkeys(node.inputs):
        if not isinstance(upstream, Events):
            yield from story.why(State(upstream, entity, time))
            continue
        for event in story.latest(upstream, entity, upto)[:2]:
            yield from story.whence(Event(upstream, event.row, node.step.reads))
