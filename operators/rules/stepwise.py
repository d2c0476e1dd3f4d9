"""The kernel for fluents that must be lived through in order: those with deadlines that are not
simply renewed, and those in a cycle. It runs Python for each event that might change one."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from operators.columns.rows import OPEN, SEPARATOR, Rows, Spans, Text, micros
from operators.graph.nodes import Separable, State, Stretch
from operators.kernels.stepping import Effect, Guard, Life, Limit, Value
from operators.rules.effects import Deadline, Rule
from operators.rules.expressions import Condition


@dataclass(frozen=True, eq=False)
class Guarded:
    """A rule of fluent number `fluent`. If it fires, `guard` has the last word, given `facts`."""

    fluent: int
    rule: Rule
    guard: Guard | None = None
    facts: Sequence[Condition] = ()


class Sequential(Separable):
    """With several fluents, each value that it gives has its fluent's number before it."""

    few = 200

    def __init__(self, rules: Sequence[Guarded], deadlines: Sequence[Sequence[Deadline]]) -> None:
        self.guarded, self.several = rules, len(deadlines) > 1
        self.inputs = list(dict.fromkeys(each.rule.events for each in rules))
        terms = [t for g in rules for t in (g.rule.condition, g.rule.value, *g.facts)]
        self.reads = frozenset().union(*(term.reads for term in terms if term is not None))
        self._effects = [Effect(each.fluent, each.rule.initiates, each.guard) for each in rules]
        self._limits = {
            (fluent, d.value): Limit(micros(d.seconds), d.then, d.renewable)
            for fluent, own in enumerate(deadlines)
            for d in own
        }

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        fired = Rows.concat([self._fired(n, inputs) for n in range(len(self.guarded))]).sort()
        # A deadline is kept as an interval that ends when it is due.
        holding, due = (state.get(name, Spans.empty()) for name in ("holding", "due"))
        codes, counts = np.unique(fired.entity.codes, return_counts=True)
        busy = fired.entity.names[codes]
        names = np.union1d(busy, due.entity.names[due.entity.codes[due.end <= stretch.stop]])
        resting = [spans.entity.find(names) < 0 for spans in (holding, due)]

        lives = {name: Life(self._limit) for name in names.tolist()}
        for entity, (fluent, text), start, _ in self._tuples(holding.filter(~resting[0])):
            lives[entity].values[fluent], lives[entity].starts[fluent] = text, start
        for entity, value, _, time in self._tuples(due.filter(~resting[1])):
            lives[entity].due[value] = time
        effects = map(self._effects.__getitem__, fired["rule"].tolist())
        columns = fired.time.tolist(), effects, fired["value"].tolist(), fired["facts"].tolist()
        firings = zip(*columns, strict=True)
        count_of = dict(zip(busy.tolist(), counts.tolist(), strict=True))
        for name, life in lives.items():
            life.live(islice(firings, count_of.get(name, 0)), stretch.stop)

        found = [(name, *each) for name, life in lives.items() for each in life.intervals()]
        timers = [(name, v, t, t) for name, life in lives.items() for v, t in life.due.items()]
        spans = Spans.concat([holding.filter(resting[0]), self._spans(found)]).sort()
        due = Spans.concat([due.filter(resting[1]), self._spans(timers)])
        return {"holding": spans.filter(spans.end == OPEN), "due": due}, spans

    def due(self, state: State) -> int:
        return int(state["due"].end.min(initial=OPEN)) if state else OPEN

    def _fired(self, number: int, inputs: Sequence[Rows]) -> Rows:
        guarded = self.guarded[number]
        rule = guarded.rule
        rows = inputs[self.inputs.index(rule.events)]
        rows = rows.filter(rule.condition.test(rows))
        facts = np.zeros(len(rows), np.int64)
        for bit, fact in enumerate(guarded.facts):
            facts |= fact.test(rows).astype(np.int64) << bit
        value = Text.repeat("", len(rows)) if rule.value is None else rule.value.column(rows)
        fired = rows.keep(("entity", "time"))
        fired = fired.assign(rule=np.full(len(rows), number), value=value, facts=facts)
        return fired if rule.value is None else fired.filter(~value.is_missing())

    def _limit(self, value: Value) -> Limit | None:
        limit = self._limits.get(value) or self._limits.get((value[0], None))
        return limit if limit and limit.then != value[1] else None

    def _tuples(self, spans: Spans) -> list[tuple[str, Value, int, int]]:
        texts = spans.value.tolist()
        parts = [text.split(SEPARATOR, 1) if self.several else ("0", text) for text in texts]
        values = [(int(number), text) for number, text in parts]
        columns = spans.entity.tolist(), values, spans.start.tolist(), spans.end.tolist()
        return list(zip(*columns, strict=True))

    def _spans(self, rows: Sequence[tuple[str, Value, int, int]]) -> Spans:
        if not rows:
            return Spans.empty()
        entity, values, start, end = zip(*rows, strict=True)
        texts = [f"{n}{SEPARATOR}{text}" if self.several else text for n, text in values]
        return Spans.of(Text.of(entity), Text.of(texts), np.array(start), np.array(end))


class Timed(Sequential):
    """Inertia for one fluent, with any deadlines."""

    def __init__(self, rules: Sequence[Rule], deadlines: Sequence[Deadline]) -> None:
        super().__init__([Guarded(0, rule) for rule in rules], [deadlines])
        self.rules, self.deadlines = rules, deadlines
