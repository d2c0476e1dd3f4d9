"""Kernels that follow entities by their latest positions."""

from abc import ABC
from collections.abc import Sequence

import numpy as np

from operators.columns.ordering import run_starts
from operators.columns.rows import OPEN, Array, Ints, Rows, Spans, Text
from operators.graph.nodes import Kernel, Key, State, Stretch
from operators.kernels.spans import merge
from operators.rules.events import Match
from spatial import sphere
from spatial.pairs import meetings, next_report


def positioned(rows: Rows, at: Sequence[str]) -> Rows:
    """Return the events that have a position. The others say nothing of where their entity is."""
    return rows.filter(sphere.on_earth(rows[at[0]], rows[at[1]]))


class Stays(Kernel):
    """Gives an entity its pairs with fixed sites as values, from a match to its next report."""

    def __init__(self, match: Match, relation: str, max_age: int, at: tuple[str, str]) -> None:
        self.match, self.relation, self.max_age = match, relation, max_age
        self.at, self.reads = at, frozenset(at)

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows = positioned(inputs[0], self.at)
        row, sites = self.match(*(rows[column] for column in self.at))
        who, start = rows.entity.take(row), rows.time[row]
        pair = Text.join([who, sites if isinstance(sites, Text) else Text.of(sites)])
        end = np.full(len(row), OPEN) if self.max_age == OPEN else start + self.max_age
        new = Spans.of(who, pair, start, end)
        spans = Spans.concat([state.get("latest", Spans.empty()), new])
        moved = next_report(spans.entity, spans.start, rows.entity, rows.time)
        spans = spans.assign(time=np.minimum(spans.end, moved))
        return {"latest": spans.filter(spans.end > stretch.stop)}, merge(spans)


class Moving(Kernel, ABC):
    """Compares the entities `key` of its first input with the entities `other` of its second."""

    def __init__(
        self, key: Key, other: str, metres: float, max_age: int, at: tuple[str, str]
    ) -> None:
        self.key, self.other, self.metres, self.at = key, other, metres, at
        self.max_age = self.behind = max_age
        self.reads = frozenset({*key, other, *at})

    def standing(self, rows: Rows, key: Key, more: int = 0) -> Rows:
        """Return each position over the time that it stands for."""
        who = Text.join([rows[column] for column in key])
        end = np.minimum(
            next_report(who, rows.time, who, rows.time), rows.time + self.max_age + more
        )
        lon, lat = (rows[column] for column in self.at)
        return Rows({"entity": who, "start": rows.time, "time": end, "lon": lon, "lat": lat})

    def met(self, left: Rows, right: Rows) -> tuple[Ints, Ints, Array]:
        one, other, apart = meetings(left, right, self.metres)
        if self.key != (self.other,):
            return one, other, apart
        own, theirs = (text.codes for text in Text.unify([left.entity, right.entity]))
        two = own[one] != theirs[other]
        return one[two], other[two], apart[two]


class Nearness(Moving):
    """Gives each pair as a value, while both positions stand and are close."""

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows, others = (positioned(each, self.at) for each in inputs)
        left, right = self.standing(rows, self.key), self.standing(others, (self.other,))
        one, other, _ = self.met(left, right)
        pair = Text.join([left.entity.take(one), right.entity.take(other)])
        start = np.maximum(left["start"][one], right["start"][other])
        end = np.minimum(left.time[one], right.time[other])
        return state, merge(Spans.of(rows.entity.take(one), pair, start, end))


class Encounters(Moving):
    """Gives each event once for each close entity, with the least `distance` to it."""

    passes = True

    def __init__(
        self, key: Key, other: str, metres: float, max_age: int, at: tuple[str, str], column: str
    ) -> None:
        super().__init__(key, other, metres, max_age, at)
        self.column = column

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows, others = (positioned(each, self.at) for each in inputs)
        rows = rows.filter(rows.time > stretch.start)
        left, right = self.standing(rows, self.key), self.standing(others, (self.other,), 1)
        # An event sees the positions of its own instant, and so those that stand just after it.
        one, other, apart = self.met(left.assign(time=rows.time + 1), right)
        who = right.entity.take(other)
        order = np.lexsort((apart, who.codes, one))
        once = order[run_starts(one[order], who.codes[order])]
        return state, rows.take(one[once]).assign(
            **{self.column: who.take(once)}, distance=apart[once]
        )
