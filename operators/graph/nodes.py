"""Rules as data. Each operator makes a node that records its name, its step and its inputs.

Nothing runs until `operators.engine` builds a dataflow from the nodes that are wanted.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from difflib import get_close_matches
from numbers import Real
from typing import Any, NamedTuple, TypeVar

import numpy as np

from operators.columns.rows import (
    NEVER,
    OPEN,
    SECOND,
    Array,
    Column,
    Ints,
    Rows,
    Spans,
    Text,
    micros,
)
from operators.graph.roles import Part, Role

Key = tuple[str, ...]
"""The columns that name an entity: one, or several for a pair."""

State = Mapping[str, Any]
"""What a kernel remembers: `Rows`, arrays and plain data by name. Empty at first."""

Duration = float | timedelta
"""A number is seconds."""

N = TypeVar("N", bound="Node")


class RuleError(ValueError):
    """A rule that cannot be built or run. The message names the rule and the cause."""

    __module__ = "operators.graph"


def unknown(what: str, name: str, known: Iterable[str]) -> str:
    """Say that a name is unknown, and what might have been meant."""
    known = sorted(known)
    close = get_close_matches(name, known, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"There is {', '.join(known) or 'none'}."
    return f"no {what} {name!r}. {hint}"


def as_key(columns: str | Sequence[str]) -> Key:
    return (columns,) if isinstance(columns, str) else tuple(columns)


def in_seconds(duration: Any) -> Any:
    """Return a `timedelta` as seconds, and anything else as it is."""
    if isinstance(duration, np.timedelta64):
        return float(duration / np.timedelta64(1, "s"))
    return duration.total_seconds() if isinstance(duration, timedelta) else duration


def length(rule: str, duration: Duration, what: str = "") -> int:
    """Return a duration in microseconds. One that is named as `what` must be above 0."""
    given = in_seconds(duration)
    if not (isinstance(given, Real) and 0 <= float(given) < OPEN / SECOND / 8):
        raise RuleError(
            f"{rule}: a duration is a number of seconds or a timedelta, 0 or more, not {given!r}."
        )
    if what and not micros(float(given)):
        raise RuleError(f"{rule}: {what} must be above 0 seconds, not {given}.")
    return micros(float(given))


class Step:
    """What a node does. Columns that no later step reads are dropped on the way."""

    reads: frozenset[str] = frozenset()
    """The columns that it needs of its inputs, besides `time` and `entity`."""
    passes: bool = False
    """Whether its output has the other columns of its first input."""


class Source(Step):
    """Takes the rows of one input stream."""


class Undefined(Step):
    """Stands for rules that are yet to be given."""


@dataclass(frozen=True)
class Exchange(Step):
    """Brings together, and sorts, rows whose `entity` was just changed."""

    moves: tuple[Text, Text] | None = None
    """Every old entity beside its new one, where that is known beforehand."""
    passes = True


class Map(Step, ABC):
    """Treats each row alone. It keeps their order and their times."""

    passes = True

    @abstractmethod
    def apply(self, rows: Any) -> Rows: ...

    def apply_for(self, rows: Any, wanted: Iterable[str]) -> Rows:
        """Return the result with at least the wanted columns. A step may save work on the rest."""
        return self.apply(rows)


@dataclass(slots=True)
class Stretch:
    """The times (start, stop] that a kernel answers for. Its inputs reach as far as `known`."""

    start: int
    stop: int
    known: int
    starts: Callable[[Rows], Ints] | None = None
    """For a `stateless` kernel, it may give each row's entity a later start of its own."""
    memo: dict[Any, Any] = field(default_factory=dict)
    """Where a kernel may keep results from run to run. It is never stored, so it may be empty."""
    settled: int = NEVER
    """No later stretch starts before this."""

    def begun(self, rows: Rows) -> Array:
        """Mark the rows that are after the start."""
        return rows.time > (self.starts(rows) if self.starts else self.start)


class Kernel(Step, ABC):
    """A pure fold over time, which the engine runs again from an older state to revise it.

    The result must not depend on where time is cut into stretches, nor on which other entities
    are present.
    """

    ahead: int = 0
    """How much later, in microseconds, an input can be than the output that it affects."""
    behind: int = 0
    """How much input from before the stretch it is shown again, in microseconds."""
    stateless: bool = False
    """Whether it never keeps state. It is then shown only the entities that have changed."""
    timeless: bool = False
    """Whether its output changes only when its input does, and never as time passes."""
    aligned: bool = True
    """Whether all its inputs are about the same entities."""

    def due(self, state: State) -> int:
        """Return when its output next changes, once its input is past `ahead` and `behind`."""
        return NEVER if state else OPEN

    @abstractmethod
    def advance(self, state: State, inputs: Sequence[Any], stretch: Stretch) -> tuple[State, Rows]:
        """Return the state at `stretch.stop`, and the sorted output for the stretch.

        `state` is that at `stretch.start` and must not be changed. `inputs` are the sorted `Rows`
        or `Spans` for (start - behind, known], where known is at most stop + ahead; an interval
        has its true start. Output outside the stretch is ignored. An interval that holds as the
        stretch begins may be given any start up to then: the engine knows the true one.
        """


class Separable(Kernel, ABC):
    """Its state can be taken apart by entity. Unless it says how, each value in that is `Rows`.

    In a live run the engine goes over old times again for just the entities that have changed.
    It has no `ahead`, and only a `Learner` has a `behind`.
    """

    few = 4000
    """With fewer punctual rows in a tick, the extra calls cost more than going back as a whole."""

    def about(self, state: State, names: Array) -> State:
        """Return what the state has of some entities, whose names are sorted."""
        return {key: rows.about(names) for key, rows in state.items()}

    def replaced(self, state: State, names: Array, new: State) -> State:
        """Return the state with `new` in the place of what it has of these entities.

        It may change `state` to do so. That is never settled, and so never stored.
        """
        own = {key: rows.replaced(names, new.get(key)) for key, rows in state.items()}
        return {**new, **own}


class Notes(NamedTuple):
    """More `columns` for the events that were asked about, or for those of them that are `kept`."""

    columns: Mapping[str, Column]
    kept: Array | None = None

    def on(self, rows: Rows) -> Rows:
        return (rows if self.kept is None else rows.filter(self.kept)).assign(**self.columns)


class Annotator(Kernel, ABC):
    """Gives events more columns, from the other events of their entity.

    Unless it looks ahead, the engine keeps and shows it only the columns that it `reads`.
    """

    timeless = passes = True

    def needs_past(self, start: int, stop: int) -> bool:
        """Say whether the state, or an answer, depends on other events of this stretch."""
        return True

    @abstractmethod
    def annotate(
        self, state: State, rows: Rows, own: Ints, stretch: Stretch
    ) -> tuple[State, Notes]:
        """Like `advance`, but it answers only for the rows whose numbers are `own`."""

    def advance(self, state: State, inputs: Sequence[Any], stretch: Stretch) -> tuple[State, Rows]:
        begun = stretch.begun(inputs[0])
        state, notes = self.annotate(state, inputs[0], begun.nonzero()[0], stretch)
        return state, notes.on(inputs[0].filter(begun))


class Learner(Annotator, Separable, ABC):
    """Its state changes only as a step ends, and its notes are numbers for every event."""

    few = 0
    every: int
    """The length of a step. One that is not over is shown again, so it is also `behind`."""

    def begun(self, time: int) -> int:
        """Return the end of the last step that is over at a time."""
        return time - time % self.every

    def needs_past(self, start: int, stop: int) -> bool:
        return start < self.begun(stop)


class Holder(Kernel, ABC):
    """Keeps at most one value for each entity. Its state is the initiations that are `holding`.

    In a live run the engine remembers its pieces, and takes each entity up from its own time.
    """

    deadline: int | None
    """With one, each initiation has an `expiry`."""

    @abstractmethod
    def pieces(self, held: Rows | None, inputs: Sequence[Rows]) -> Spans:
        """Return for how long each initiation holds, sorted by (entity, start).

        Each that is `held` is earlier than its entity's inputs, and has its piece's other columns.
        """


class Node:
    """A stream of events or intervals about the entities that `key` names.

    `role` is None if its author gave it its `name`. Otherwise an operator made it, and `rule` is
    the author's name for the rule that it is a part of, or a view of. `whole` is the name
    that its own was made from.
    """

    def __init__(self, name: str, key: Key, step: Step, inputs: Sequence["Node"] = ()) -> None:
        if not isinstance(name, str) or not name:
            raise RuleError(f"A rule takes its name first, as text, but this one has {name!r}.")
        self.name, self.key, self.step, self.inputs = str(name), key, step, tuple(inputs)
        self.role: Role | None = name.role if isinstance(name, Part) else None
        self.rule: str = name.rule if isinstance(name, Part) else name
        self.whole: str = name.whole if isinstance(name, Part) else name
        self.remark = ""
        self._derived: dict[Hashable, Any] = {}

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name} per {', '.join(self.key)}>"

    @property
    def label(self) -> str:
        """Its name, in the form that gives another node its role too."""
        if self.role is None:
            return self.name
        label = Part(self.name, self.role, self.whole)
        label.rule = self.rule
        return label

    def part(self, role: Role, *details: object) -> Part:
        """Return the name for a node that is made from this one."""
        return role.of(self.label, *details)

    def set_apart(self, remark: str) -> None:
        """Add to its name, so that it can stand beside another copy of the same rule."""
        self.name, self.rule = self.name + remark, self.rule + remark
        self.remark += remark

    def derive(self, how: Hashable, make: Callable[[], N]) -> N:
        """Make a node from this one only once, so that rules share the work."""
        if how not in self._derived:
            self._derived[how] = make()
        return self._derived[how]  # type: ignore[no-any-return]

    def views(self) -> list["Node"]:
        """Return the nodes that `derive` has made."""
        return [node for node in self._derived.values() if isinstance(node, Node)]

    def fresh_name(self, name: Part) -> Part:
        """Number a name if another node that comes from the same source was given it."""
        root = self
        while root.inputs:
            root = root.inputs[0]
        number = root._derived[Node, name] = root._derived.get((Node, name), 0) + 1
        return name if number == 1 else Part(f"{name} [{number}]", name.role, name.whole)


def walk(outputs: Iterable[Node], unfinished: bool = False) -> list[Node]:
    """Return all that the outputs need, each node after its inputs."""
    found: dict[Node, None] = {}

    def visit(node: Node) -> None:
        if isinstance(node.step, Undefined) and not unfinished:
            raise RuleError(f"{node.name}: it is declared, but has no rules. Call define on it.")
        if node not in found:
            for upstream in node.inputs:
                visit(upstream)
            found[node] = None

    for output in outputs:
        visit(output)
    return list(found)


def same_key(rule: str, nodes: Sequence[Node]) -> Key:
    """Return the key that the nodes share."""
    if not nodes:
        raise RuleError(f"{rule}: it reads no event and no fluent. Give it at least one.")
    for node in nodes:
        if node.key != nodes[0].key:
            raise RuleError(
                f"{rule}: {nodes[0].name} is per {', '.join(nodes[0].key)} but {node.name} is per "
                f"{', '.join(node.key)}. Bring them to one entity, with `by` or `per`."
            )
    return nodes[0].key
