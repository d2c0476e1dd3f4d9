"""Events: where they come from, and events derived from others."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from operators.columns.rows import Column, Ints, Rows, Text
from operators.graph.nodes import (
    Exchange,
    Kernel,
    Key,
    Map,
    Node,
    RuleError,
    Source,
    State,
    Step,
    Stretch,
    as_key,
    same_key,
)
from operators.graph.roles import Role
from operators.kernels.spans import count_at
from operators.rules.expressions import (
    Condition,
    Expr,
    Holding,
    Kinds,
    Term,
    Test,
    Value,
    as_condition,
    as_expr,
    col,
)
from operators.rules.unnamed import nameable

Match = Callable[..., tuple[Ints, Text | Sequence[str]]]
_RESERVED = {"time", "entity"}
_NOT_DECLARED = {*_RESERVED, "end", "arrival"}


class Events(Node):
    """Things that happen at an instant, each to one entity. `kinds` lists their columns."""

    def __init__(
        self, name: str, key: Key, kinds: Kinds, step: Step, inputs: Sequence[Node] = ()
    ) -> None:
        super().__init__(name, key, step, inputs)
        self.kinds = {"time": float, **kinds}

    @property
    def same(self) -> str:
        """The name for these events once they are filtered, added to or moved."""
        return self.part(Role.SAME_EVENTS)

    def where(self, condition: Test, name: str | None = None) -> "Events":
        """The events for which a condition is true."""
        test = as_condition(condition)
        seen = self.seeing(name or self.name, [test])
        chosen = Events(name or self.same, seen.key, self.kinds, Where(test), [seen])
        return chosen.by(self.key)

    def assign(self, **columns: Value) -> "Events":
        """The same events with more columns, or with other values in some."""
        values = {name: as_expr(value) for name, value in columns.items()}
        for name in values.keys() & {*_RESERVED, *self.key}:
            raise RuleError(f"{self.name}: {name} cannot be assigned. Use another name.")
        seen = self.seeing(self.name, values.values())
        kinds = {name: value.check(self.name, self.kinds) for name, value in values.items()}
        more = Events(self.same, seen.key, {**self.kinds, **kinds}, Assign(values), [seen])
        return more.by(self.key)

    def rename(self, **names: str) -> "Events":
        """The same events with columns renamed, as old="new". Their entity may be among them."""
        for old, new in names.items():
            col(old).check(self.name, self.kinds)
            if {old, new} & _RESERVED:
                raise RuleError(f"{self.name}: {old} cannot be renamed to {new}.")
        kinds = {names.get(name, name): kind for name, kind in self.kinds.items()}
        if len(kinds) < len(self.kinds):
            raise RuleError(f"{self.name}: after renaming, two columns have one name.")
        key = tuple(names.get(name, name) for name in self.key)
        step = Assign({new: col(old) for old, new in names.items()})
        return Events(self.same, key, kinds, step, [self])

    def by(self, key: str | Sequence[str]) -> "Events":
        """The same events, about the entity in these columns. Those that lack it are left out."""
        key = as_key(key)
        if key == self.key:
            return self
        for column in key:
            if col(column).check(self.name, self.kinds) is not str:
                raise RuleError(f"{self.name}: {column} is a number. An entity is named by text.")

        def make() -> Events:
            renamed = Events(self.same, key, self.kinds, Rekey(key), [self])
            return Events(self.same, key, self.kinds, Exchange(), [renamed])

        return self.derive(key, make)

    def relate(self, name: str, column: str, match: Match, *reads: str) -> "Events":
        """One event for each thing that an event matches, with that thing in `column`.

        `match` gets the columns named in `reads`. It returns row numbers in rising order, and
        what each matches.
        """
        for read in reads:
            col(read).check(name, self.kinds)
        step = Relate(column, match, reads)
        return Events(name, self.key, {**self.kinds, column: str}, step, [self])

    def seeing(self, rule: str, terms: Iterable[Term]) -> "Events":
        """The same events, with what it takes to evaluate the terms. Their key may differ."""
        terms, events = list(terms), self
        for term in terms:
            term.check(rule, self.kinds)
        wanted: dict[str, Holding] = {}
        for holding in (holding for term in terms for holding in term.find(Holding)):
            if wanted.setdefault(holding.name, holding).node is not holding.node:
                raise RuleError(f"{rule}: two different fluents are named {holding.node.name}.")
        # Those about the present entity come first, since they need no exchange.
        for holding in sorted(wanted.values(), key=lambda h: (h.of != self.key, h.of, h.name)):
            if len(holding.of) != len(holding.node.key) or not set(holding.of) <= set(self.kinds):
                raise RuleError(
                    f"{rule}: {holding.node.name} is per {', '.join(holding.node.key)}, but "
                    f"{self.name} has the columns {', '.join(self.kinds)}. Say which of them "
                    "names that entity, with fluent.of(...), or bring it in with for_each."
                )
            events = events.by(holding.of)._at(holding)
        return events

    def _at(self, holding: Holding) -> "Events":
        step, inputs = HoldsAt(holding), [self, holding.as_events_see_it]
        return self.derive(
            (holding.node, holding.of),
            lambda: Events(self.same, self.key, self.kinds, step, inputs),
        )


def expect_events(rule: str, *given: object) -> None:
    for each in given:
        if not isinstance(each, Events):
            remedy = "For a fluent's, use start_of or end_of."
            if isinstance(each, Term):
                remedy = "For those that meet a condition, use events.where(condition)."
            raise RuleError(f"{rule}: it takes events, not {each}. {remedy}")


def source(stream: str, /, per: str | Sequence[str], **columns: type) -> Events:
    """The events of an input stream, each about the entity in the column or columns `per`.

    The other columns are declared as `float` or `str`. One that the input lacks is missing. For
    files with no header their order counts: first those of `per` that are not declared.
    """
    key = as_key(per)
    for name, kind in columns.items():
        if kind not in (float, str) or (name in key and kind is not str):
            raise RuleError(f"{stream}: declare {name} as str{'' if name in key else ' or float'}.")
    kinds = {**{name: str for name in key if name not in columns}, **columns}
    for name in kinds.keys() & _NOT_DECLARED:
        raise RuleError(f"{stream}: {name} has a meaning of its own. Give the column another name.")
    if not key:
        raise RuleError(f"{stream}: say with `per` which column names the entity.")
    return Events(stream, key, kinds, Input(stream, key, kinds))


@nameable
def merge(name: str, streams: Sequence[Events]) -> Events:
    """The events of all the streams, with the columns that they all have."""
    if isinstance(streams, Node):
        raise RuleError(f"{name}: it takes a list of events.")
    expect_events(name, *streams)
    key = same_key(name, streams)
    kinds = {c: k for c, k in streams[0].kinds.items() if all(s.kinds.get(c) is k for s in streams)}
    return Events(name, key, kinds, Merge(kinds), streams)


def _keyed(rows: Rows, key: Key) -> Rows:
    entity = Text.join([rows[column] for column in key])
    rows = rows.assign(entity=entity)
    return rows.filter(entity.codes > 0) if len(entity.names) and entity.names[0] == "" else rows


@dataclass(frozen=True)
class Input(Source):
    stream: str
    key: Key
    kinds: Kinds

    def take(self, rows: Rows | None, wanted: Sequence[str] | None) -> Rows:
        """Return the wanted columns, filled with missing values where the input has none."""
        rows = rows or Rows({"time": np.empty(0, np.int64)})
        absent = self.kinds.keys() - rows.columns.keys()
        blank: dict[type, Column] = (
            {str: Text.repeat("", len(rows)), float: np.full(len(rows), np.nan)} if absent else {}
        )
        rows = _keyed(rows.assign(**{name: blank[self.kinds[name]] for name in absent}), self.key)
        return rows.keep(wanted) if wanted else rows


class Where(Map):
    def __init__(self, condition: Condition) -> None:
        self.condition, self.reads = condition, condition.reads

    def apply(self, rows: Rows) -> Rows:
        return self.apply_for(rows, rows.columns)

    def apply_for(self, rows: Rows, wanted: Iterable[str]) -> Rows:
        return rows.keep(wanted).filter(self.condition.test(rows))


class Assign(Map):
    def __init__(self, values: Mapping[str, Expr]) -> None:
        self.values = values
        self.reads = frozenset().union(*(value.reads for value in values.values()))

    def apply(self, rows: Rows) -> Rows:
        return rows.assign(**{name: value.column(rows) for name, value in self.values.items()})


class Rekey(Map):
    def __init__(self, key: Key) -> None:
        self.key, self.reads = key, frozenset(key)

    def apply(self, rows: Rows) -> Rows:
        return _keyed(rows, self.key)


class Relate(Map):
    def __init__(self, column: str, match: Match, arguments: Sequence[str]) -> None:
        self.column, self.match, self.arguments = column, match, arguments
        self.reads = frozenset(arguments)

    def apply(self, rows: Rows) -> Rows:
        return self.apply_for(rows, rows.columns)

    def apply_for(self, rows: Rows, wanted: Iterable[str]) -> Rows:
        row, matched = self.match(*(rows[name] for name in self.arguments))
        matched = matched if isinstance(matched, Text) else Text.of(matched)
        return rows.keep(wanted).take(np.asarray(row, np.intp)).assign(**{self.column: matched})


class HoldsAt(Kernel):
    stateless = timeless = True
    passes = True

    def __init__(self, holding: Holding) -> None:
        self.holding = holding

    def advance(self, state: State, inputs: Sequence[Any], stretch: Stretch) -> tuple[State, Rows]:
        events, spans = inputs
        return state, events.assign(**{self.holding.name: count_at(events, spans)})


class Merge(Kernel):
    stateless = timeless = True

    def __init__(self, kinds: Kinds) -> None:
        self.reads = frozenset(kinds)

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        shared = [
            name for name in inputs[0].columns if all(name in rows.columns for rows in inputs)
        ]
        return state, Rows.concat([rows.keep(shared) for rows in inputs]).sort()
