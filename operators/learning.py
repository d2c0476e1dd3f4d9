"""What an entity's whole past adds up to, in a few numbers. Nothing here looks ahead."""

from collections.abc import Mapping

import numpy as np

from operators.columns.lists import places
from operators.columns.ordering import key_order, least, run_ends, run_starts
from operators.columns.rows import NEVER, Array, Ints, Rows, Text
from operators.graph.nodes import Duration, Learner, Notes, RuleError, State, Stretch, length
from operators.rules.events import Events, expect_events
from operators.rules.expressions import Condition, Expr, Term, Value, as_expr
from operators.rules.unnamed import nameable

__all__ = ["Average", "Run", "Sum", "learnt"]

_FORGOTTEN = 8
"""Memories after which a lesson has a three-thousandth of its weight, and is dropped."""


class Lesson(Term):
    """One number about an entity's past, made of one or two sums. It passes over missing values."""

    sums = 1
    while_: Condition | None = None

    def __init__(self, value: Value) -> None:
        self.value = as_expr(value)
        self.parts = (self.value,)

    def terms(self, rows: Rows) -> list[Array]:
        """Return what each row adds to each of the sums."""
        value = self.value.column(rows)
        return [np.where(np.isfinite(value), value, 0)]

    def answer(self, sums: Array) -> Array:
        return np.asarray(sums[:, 0])

    def check(self, rule: str, kinds: Mapping[str, type]) -> type:
        for part in self.parts:
            if part.check(rule, kinds) is str:
                raise RuleError(f"{rule}: {self} needs numbers, but {part} is text.")
        return float

    def __str__(self) -> str:
        return f"{type(self).__name__.lower()}({self.value})"


class Sum(Lesson):
    """The sum of a value, in which older events count for less."""


class Average(Lesson):
    """The weighted mean of a value, in which older events count for less."""

    sums = 2

    def __init__(self, value: Value, weight: Value = 1) -> None:
        self.value, self.weight = as_expr(value), as_expr(weight)
        self.parts = (self.value, self.weight)

    def terms(self, rows: Rows) -> list[Array]:
        value, weight = self.value.column(rows), self.weight.column(rows)
        given = np.isfinite(value) & np.isfinite(weight) & (weight > 0)
        weight = np.where(given, weight, 0)
        return [np.where(given, value, 0) * weight, weight]

    def answer(self, sums: Array) -> Array:
        return np.asarray(sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan))


class Run(Lesson):
    """The sum of a value since the last step in which a condition was not true. It never fades."""

    def __init__(self, value: Value, while_: Condition) -> None:
        self.value, self.while_ = as_expr(value), while_
        self.parts = (self.value, while_)

    def __str__(self) -> str:
        return f"total({self.value}) while {self.while_}"


@nameable  # type: ignore[arg-type]
def learnt(
    name: str,
    events: Events,
    *,
    every: Duration,
    memory: Duration,
    apart: tuple[Expr, int] | None = None,
    **lessons: Lesson,
) -> Events:
    """The same events, with what their entity's earlier events have taught.

    Time is cut into steps of `every` seconds, and a step teaches once it is over. Its weight then
    falls to 1/e in `memory` seconds. `apart=(value, n)` learns apart for each whole value from 0
    to n - 1, such as a direction. An event with no such value learns and teaches nothing.
    """
    expect_events(name, events)
    step_length, fading = length(name, every, "every"), length(name, memory, "memory")
    if not 0 < step_length <= fading:
        raise RuleError(f"{name}: every must be above 0 seconds, and no longer than memory.")
    for column in lessons.keys() & {"time", "entity", *events.key}:
        raise RuleError(f"{name}: {column} cannot be assigned. Use another name.")
    part, parts = apart or (None, 1)
    if part is not None and (part.check(name, events.kinds) is str or parts < 1):
        raise RuleError(f"{name}: apart takes a number, and how many values it can have.")
    seen = events.seeing(name, [*lessons.values(), *([] if part is None else [part])])
    step = Learnt(lessons, step_length, fading, part, parts)
    kinds = {**events.kinds, **dict.fromkeys(lessons, float)}
    return Events(name, events.key, kinds, step, [seen.by(events.key)])


class Learnt(Learner):
    """Keeps `sums` for each cell, which is a part of one of the `names`, as of its `last` step."""

    def __init__(
        self, lessons: Mapping[str, Lesson], every: int, memory: int, part: Expr | None, parts: int
    ) -> None:
        self.lessons, self.memory, self.part, self.parts = lessons, memory, part, parts
        self.every = self.behind = every
        terms = [*lessons.values(), *([] if part is None else [part])]
        self.reads = frozenset().union(*(term.reads for term in terms))

    def annotate(
        self, state: State, rows: Rows, own: Ints, stretch: Stretch
    ) -> tuple[State, Notes]:
        begun, over = stretch.start // self.every, stretch.stop // self.every
        if begun == over:
            return state, self._recalled(state, rows, own, over + 1)
        names, sums, last = self._including(state, rows.entity)
        cell, step = self._cells(rows, rows.entity.find(names)), -(-rows.time // self.every)
        order = ((cell >= 0) & (step > begun)).nonzero()[0]
        if self.parts > 1:
            order = order[key_order(cell[order])]

        # A group is one cell's rows in one step.
        starts = run_starts(cell[order], step[order])
        leaders = order[starts.nonzero()[0]]
        cells, steps = cell[leaders], step[leaders]
        group = np.full(len(rows), len(leaders))
        group[order] = starts.cumsum() - 1
        added, kept = self._totals(rows, order, starts)
        before = self._before(sums, last, cells, steps, added, kept)
        done = (steps <= over).nonzero()[0]
        done = done[run_ends(run_starts(cells[done]))]
        if sums is state.get("sums"):
            sums, last = sums.copy(), last.copy()
        sums[cells[done]] = before.take(done, 0) * kept.take(done, 0) + added.take(done, 0)
        last[cells[done]] = steps[done]
        return self._remembered(names, sums, last, over), self._notes(before, group[own])

    def about(self, state: State, names: Array) -> State:
        if not state:
            return state
        known = places(names, state["names"])
        cells = self._cells_of(known := known[known >= 0])
        sums, last = state["sums"].take(cells, 0), state["last"][cells]
        return {"names": state["names"][known], "sums": sums, "last": last}

    def replaced(self, state: State, names: Array, new: State) -> State:
        known, sums, last = self._including(state, Text.each(names))
        cells = self._cells_of(places(names, known))
        sums[cells], last[cells] = self._including(new, Text.each(names))[1:]
        return {"names": known, "sums": sums, "last": last}

    def _recalled(self, state: State, rows: Rows, own: Ints, step: int) -> Notes:
        """Answer for rows of the step that follows the state's."""
        rows = rows if len(own) == len(rows) else rows.take(own)
        whose = rows.entity.find(state["names"]) if state else np.full(len(rows), -1)
        cell = self._cells(rows, np.maximum(whose, 0))
        known = ((cell >= 0) & (whose >= 0)).nonzero()[0]
        before = np.zeros((len(known) + 1, self._width))
        if len(known):
            cells = cell[known]
            before[1:] = state["sums"].take(cells, 0) * self._fading(step - state["last"][cells])
        # An entity that has taught nothing has the first sums, which are blank.
        group = np.where(cell >= 0, 0, len(before))
        group[known] = np.arange(1, len(before))
        return self._notes(before, group)

    def _notes(self, before: Array, group: Ints) -> Notes:
        """Give each row the answers from its group's sums. One past the last group has none."""
        columns, first = {}, 0
        for name, lesson in self.lessons.items():
            answers = lesson.answer(before[:, first : first + lesson.sums])
            columns[name], first = np.concatenate([answers, [np.nan]])[group], first + lesson.sums
        return Notes(columns)

    @property
    def _width(self) -> int:
        return sum(lesson.sums for lesson in self.lessons.values())

    def _including(self, state: State, entity: Text) -> tuple[Array, Array, Ints]:
        """Return the state, with blank cells for the entities that are new."""
        known = state.get("names", np.array([], np.str_))
        if state and least(entity.find(known)) >= 0:
            return known, state["sums"], state["last"]
        old = entity.added_to(known)
        names = old.names
        sums = np.zeros((len(names) * self.parts, self._width))
        last = np.full(len(sums), NEVER // 2)
        if state:
            cells = self._cells_of(old.codes)
            sums[cells], last[cells] = state["sums"], state["last"]
        return names, sums, last

    def _cells_of(self, entities: Ints) -> Ints:
        return np.asarray((entities[:, None] * self.parts + np.arange(self.parts)).ravel())

    def _cells(self, rows: Rows, own: Ints) -> Ints:
        """Return each row's cell, or -1, given its entity's place among the names."""
        if self.part is None:
            return own
        part = self.part.column(rows)
        return np.where((part >= 0) & (part < self.parts), own * self.parts + part, -1).astype(int)

    def _totals(self, rows: Rows, order: Ints, starts: Array) -> tuple[Array, Array]:
        """Return what each group adds to each sum, and 0 where it breaks a run, else 1."""
        first, lessons = np.flatnonzero(starts), self.lessons.values()
        terms = [term.take(order) for lesson in lessons for term in lesson.terms(rows)]
        # Rounding depends on the order of a sum, so rows at one instant are put in a fixed order.
        instants = starts | run_starts(rows.time.take(order))
        if len(tied := np.flatnonzero(~(instants & np.append(instants[1:], True)))):
            keys = [*(term.take(tied) for term in terms), np.cumsum(instants).take(tied)]
            fixed = tied[np.lexsort(keys)]
            for term in terms:
                term[tied] = term.take(fixed)
        added = np.column_stack([np.add.reduceat(term, first) for term in terms])
        kept = np.ones_like(added)
        for index, lesson in enumerate(each for each in lessons for _ in range(each.sums)):
            if lesson.while_ is not None:
                kept[:, index] = np.logical_and.reduceat(lesson.while_.test(rows)[order], first)
        return added * kept, kept

    def _before(
        self, sums: Array, last: Ints, cells: Ints, steps: Ints, added: Array, kept: Array
    ) -> Array:
        """Return the sums as each group begins. All cells take their nth step together."""
        leads = run_starts(cells)
        fading = self._fading(steps - np.where(leads, last[cells], np.roll(steps, 1)))
        before, now = np.empty_like(added), np.flatnonzero(leads)
        before[now] = sums[cells[now]] * fading[now]
        followed = np.append(~leads[1:], False)
        while len(now := now[followed[now]]):
            after = before.take(now, 0) * kept.take(now, 0) + added.take(now, 0)
            now += 1
            before[now] = after * fading.take(now, 0)
        return before

    def _fading(self, steps: Ints) -> Array:
        """Return what is left of each sum after so many steps."""
        age = (steps * (self.every / self.memory))[:, None]
        fades = [each.while_ is None for each in self.lessons.values() for _ in range(each.sums)]
        return np.asarray(np.where(fades, np.exp(-age), 1) * (age <= _FORGOTTEN))

    def _remembered(self, names: Array, sums: Array, last: Ints, over: int) -> State:
        latest = last.reshape(-1, self.parts).max(axis=1)
        known = (over - latest) * (self.every / self.memory) <= _FORGOTTEN
        # A cell that is forgotten answers as a blank one does, so they go when they are many.
        if 2 * np.count_nonzero(known) <= len(known):
            cells = known.repeat(self.parts)
            names, sums, last = names[known], sums[cells], last[cells]
        return {"names": names, "sums": sums, "last": last}
