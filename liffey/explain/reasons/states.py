"""Why a fluent that is made of other fluents held, or did not."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from liffey.explain.reasons.story import State, Story, why
from liffey.explain.words import naming, wording
from liffey.explain.words.conditions import deciding, is_true
from liffey.explain.words.outline import Reason
from operators.columns.rows import NEVER, OPEN, Rows
from operators.interval_ops import Allen, Restrict
from operators.rules.algebra import HoldsFor
from operators.rules.durations import CloseGaps, Lasting
from operators.rules.entities import Known
from operators.rules.expressions import Condition, Holding, Holds


@why.register
def _(step: HoldsFor, state: State, story: Story) -> Iterator[Reason]:
    def because() -> Iterator[Reason]:
        now, before = counts(step, state, story), counts(step, _just_before(state), story)
        # That an entity has been heard of is no reason for anything.
        known = {n: now[n] for n, h in step.holdings.items() if isinstance(h.node.step, Known)}
        before = before.assign(**known)
        asked = [c for v, c in step.conditions.items() if not state.values or v in state.values]
        true = [condition for condition in asked if is_true(condition, now)]
        ended = [condition for condition in asked if is_true(condition, before)]
        simple = {str(c): c for each in true or ended or asked for c in deciding(each, now, before)}
        # What changed last is the most particular to this moment.
        told = [c for c in simple.values() if not (true and c.reads <= known.keys())]
        ranked = sorted(told, key=lambda c: -_last_change(c, state, story))
        for condition in ranked:
            absent = isinstance(condition, Holds) and not condition.holds
            absent = absent and not any(naming.is_unnamed(h.node) for h in condition.find(Holding))
            plain = true and absent and condition is not ranked[0] and is_true(condition, before)
            yield from _tested(condition, now, state, story, briefly=bool(plain))
        # An ending also needs the other ways of holding to be closed.
        closed = {str(c): c for each in ended if not true for c in deciding(each, now)}
        for name in [name for name in closed if name not in simple]:
            yield from _tested(closed[name], now, state, story, briefly=True)

    yield from story.stated(state, because)


def _last_change(condition: Condition, state: State, story: Story) -> int:
    read = (state.of(holding.node, holding.of) for holding in condition.find(Holding))
    spans = (span for each in read for span in story.replay.spans(each.node, each.entity))
    return max((e for s in spans for e in (s.start, s.end) if e < state.time), default=NEVER)


def counts(step: HoldsFor, state: State, story: Story) -> Rows:
    """Return the row on which the step tested its conditions for that entity and time."""
    columns = {"time": np.array([state.time])}
    for name, holding in step.holdings.items():
        read = state.of(holding.node, holding.of)
        columns[name] = np.array([len(story.replay.at(read.node, read.entity, read.time))])
    return Rows(columns)


def _tested(
    condition: Condition, row: Rows, state: State, story: Story, briefly: bool
) -> Iterator[Reason]:
    read = list(dict.fromkeys(state.of(each.node, each.of) for each in condition.find(Holding)))

    def because() -> Iterator[Reason]:
        for each in read:
            yield from story.why(each)

    if not isinstance(condition, Holds):
        fact, who = wording.fact(condition, row), story.who(state.node.key, state.entity)
        text = f"{wording.capital(wording.past(fact))}, for {who}"
        yield Reason(text, tuple if briefly else because, about=who)
    elif not briefly:
        yield from because()
    elif naming.is_unnamed(read[0].node):
        yield from map(Reason.unargued, because())
    elif not naming.initial_of(read[0].node):
        yield from story.stated(read[0])


@why.register
def _(step: Allen, state: State, story: Story) -> Iterator[Reason]:
    def because() -> Iterator[Reason]:
        for value, node in zip(("source", "target"), state.node.inputs, strict=True):
            if state.values is None or value in state.values:
                yield from story.why(State(node, state.entity, state.time))

    how = "had" if story.spans(state) else "did not have"
    within = story.times.length(step.within)
    detail = f": a source and a target {how} the relation {step.relation!r} within {within}"
    return story.stated(state, because, detail)


@why.register
def _(step: Restrict, state: State, story: Story) -> Iterator[Reason]:
    fluent, mask = state.node.inputs

    def because() -> Iterator[Reason]:
        whole = replace(state, node=fluent)
        if story.spans(whole):
            yield from story.why(State(mask, state.entity, state.time))
        yield from story.why(whole)

    yield from story.stated(state, because)


@why.register
def _(step: Lasting, state: State, story: Story) -> Iterator[Reason]:
    whole, least = replace(state, node=state.node.inputs[0]), story.times.length(step.least)
    name, held, spans = wording.title(whole.node), story.spans(state), story.spans(whole)
    if held and not step.backdate:
        detail = f", when {name} had lasted {least}"
    elif held or not spans:
        yield from story.why(whole)
        return
    elif step.backdate and spans[0].end < OPEN:
        length = story.times.length(spans[0].end - spans[0].start)
        detail = f": {name} lasted only {length}, and must last {least}"
    else:
        detail = f": {name} had not yet lasted {least}"
    yield from story.stated(state, lambda: story.why(whole), detail)


@why.register
def _(step: CloseGaps, state: State, story: Story) -> Iterator[Reason]:
    whole = replace(state, node=state.node.inputs[0])
    if not (bridged := story.spans(state)) or story.spans(whole):
        yield from story.why(whole)
        return
    spans = [s for s in story.replay.spans(whole.node, state.entity) if s.value == bridged[0].value]
    end = max(span.end for span in spans if span.end < state.time)
    start = min(span.start for span in spans if span.start >= end)
    detail = (
        f": {wording.title(whole.node)} had a gap from {story.times.short(end)} to "
        f"{story.times.short(start)}, and gaps of up to {story.times.length(step.most)} are closed"
    )
    yield from story.stated(state, lambda: story.why(replace(whole, time=end)), detail)


def _just_before(state: State) -> State:
    return replace(state, time=state.time - 1)
