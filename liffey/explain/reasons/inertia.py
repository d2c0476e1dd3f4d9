"""Why a fluent under inertia held, or did not: the event, or the deadline, that last decided."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from liffey.explain.reasons.lineage import claims_of, is_weighed
from liffey.explain.reasons.story import PERIOD, Event, State, Story, each_of, why
from liffey.explain.run.replay import Span
from liffey.explain.words import naming, wording
from liffey.explain.words.conditions import deciding, is_true, value_of
from liffey.explain.words.outline import Reason
from operators.columns.rows import NEVER, SEPARATOR, micros
from operators.fluents import Inertia
from operators.graph.nodes import Node
from operators.graph.roles import Role
from operators.rules.effects import Rule
from operators.rules.events import Events, Where
from operators.rules.expressions import Col, Literal, Term
from operators.rules.stepwise import Timed
from operators.trailing import Sample
from operators.worlds.weighing import Pool

Law = Inertia | Timed


class _Firing(NamedTuple):
    rule: Rule
    event: Event

    @property
    def value(self) -> str | None:
        return None if self.rule.value is None else value_of(self.rule.value, self.event.row)

    @property
    def terms(self) -> list[Term]:
        return [self.rule.condition, *([] if self.rule.value is None else [self.rule.value])]


@why.register
def _(step: Inertia | Timed, state: State, story: Story) -> Iterator[Reason]:
    spans = story.replay.spans(state.node, state.entity)
    if held := story.replay.at(state.node, state.entity, state.time):
        if not _goes_without_saying(state, story):
            yield from _holding(step, state, held[0], story)
    elif ended := [span for span in spans if span.end < state.time]:
        yield from _ended(step, state, ended[-1], story)
    elif naming.initial_of(state.node):
        yield from story.stated(state, detail=": no event had changed it")
    elif missed := _missed(step, state, story):
        yield from story.stated(state, lambda: [missed], ": nothing had begun it")
    else:
        names = dict.fromkeys(f'"{name}"' for events in step.inputs for name in _streams(events))
        detail = f": it had had no event in {wording.listed(list(names), 'or')}"
        yield from story.stated(state, detail=detail)


def _goes_without_saying(state: State, story: Story) -> bool:
    """That an initial value is gone does, once events have set another and it is not news."""
    if not (name := naming.initial_of(state.node)) or not story.replay.at(
        state.node, state.entity, state.time - 1
    ):
        return False
    nodes = (n for n in story.replay.nodes if n.role is Role.AS_SET and naming.name_of(n) == name)
    return any(s.start < state.time for n in nodes for s in story.replay.spans(n, state.entity))


def _streams(events: Node) -> list[str]:
    return [each.name for each in claims_of(events)] or [events.name]


def _holding(step: Law, state: State, span: Span, story: Story) -> Iterator[Reason]:
    upto = span.start if naming.initial_of(state.node) else state.time - 1
    if firing := _last_initiation(step, state, span, upto, story):
        time = firing.event.time
        again = f", last confirmed at {story.times.short(time)}" if time > span.start else ""
        detail = again + _when(_happened(firing, state, story))
        return story.stated(state, partial(_grounds, [firing], story), detail)
    for deadline in (each for each in step.deadlines if each.then == span.value):
        time = span.start - micros(deadline.seconds)
        before = [
            s
            for s in story.replay.at(state.node, state.entity, span.start)
            if deadline.value in (None, s.value)
        ]
        begun = [f for f in _firings(step, state.entity, time, story) if f.rule.initiates]
        begun = [firing for firing in begun if deadline.value in (None, firing.value)][:1]
        if begun or before:
            value, length = begun[0].value if begun else before[0].value, span.start - time
            wait = f"{story.times.length(length)} after {story.times.short(time)}"
            detail = f", when {value} gave way to it, {wait}"
            if not begun:
                return story.stated(
                    state, partial(story.why, replace(state, time=span.start, values=None)), detail
                )
            detail += _when(_happened(begun[0], state, story))
            return story.stated(state, partial(_grounds, begun, story), detail)
    return story.stated(state)


def _ended(step: Law, state: State, span: Span, story: Story) -> Iterator[Reason]:
    firings, detail = _against(_firings(step, state.entity, span.end, story), span.value), ""
    limits = {each.value: each for each in step.deadlines}
    if firings:
        detail = _when(_clash(firings, state, story))
    elif deadline := limits.get(span.value) or limits.get(None):
        time, length = (
            span.end - micros(deadline.seconds),
            story.times.length(micros(deadline.seconds)),
        )
        how = "was last renewed" if time > span.start else "began"
        detail = f", when its deadline passed, {length} after it {how} at {story.times.short(time)}"
        if last := _last_initiation(step, state, span, time, story):
            firings = [last]
            detail += _when(_happened(last, state, story))

    def because() -> Iterator[Reason]:
        yield from _grounds(firings, story) if firings else story.why(replace(state, time=span.end))
        if missed := _missed(step, state, story, span.end):
            yield missed

    return story.stated(state, because, detail)


def _when(clause: str) -> str:
    return clause and f", when {clause}"


def _grounds(firings: list[_Firing], story: Story) -> Iterator[Reason]:
    for firing in firings:
        yield from story.grounds(firing.terms, firing.event)


def _missed(step: Law, state: State, story: Story, after: int = NEVER) -> Reason | None:
    """Say why the latest event did not begin the fluent, or did not get as far as its rules."""
    events = [e for node in step.inputs for e in story.latest(node, state.entity, state.time - 1)]
    time = max((event.time for event in events), default=NEVER)
    if stopped := held_back(step.inputs, state, max(time, state.time - PERIOD), story):
        return stopped
    if time <= after:
        return None
    when = f"Most lately, at {story.times.short(time)}"
    fired = _firings(step, state.entity, time, story)
    begun = [firing for firing in fired if firing.rule.initiates]
    if against := begun and _against(fired, begun[0].value):
        return Reason(f"{when}, {_clash(against, state, story)}", partial(_grounds, against, story))
    event = next(event for event in events if event.time == time)
    rules = [rule for rule in step.rules if rule.initiates and rule.events is event.node]
    tried = [_Firing(rule, event) for rule in rules if _gives(rule, state.values)] or fired[:1]
    terms = [term for firing in tried for term in firing.terms]
    if is_weighed(event.node):
        return next(story.grounds(terms, event))
    said = tried and _happened(tried[0], state, story, [firing.rule for firing in tried])
    other = f'there was an event in "{event.node.name}"'
    return Reason(f"{when}, {said or other}", partial(story.grounds, terms, event))


def held_back(nodes: Sequence[Node], state: State, after: int, story: Story) -> Reason | None:
    """Find the nearest filter that stopped an event about the entity, later than `after`."""
    about = dict(zip(state.node.key, state.entity.split(SEPARATOR), strict=False))
    waiting, silent = list(nodes), after == state.time - PERIOD
    for node in waiting:
        # Behind a summary that has lately spoken, one more event is not what is lacking.
        if isinstance(node.step, Sample | Pool) and not silent:
            continue
        inputs = [
            n for n in node.inputs if isinstance(n, Events) and about.keys() <= n.kinds.keys()
        ]
        waiting += [each for each in inputs if each not in waiting]
        if not (isinstance(step := node.step, Where) and inputs):
            continue
        for rows in story.replay.events(inputs[0], about, after, state.time - 1):
            if len(rows := rows.filter(~step.condition.test(rows))):
                event = each_of(inputs[0], rows.slice(len(rows) - 1))[0]
                simple = deciding(step.condition, event.row)
                return Reason(
                    f"Most lately, at {story.times.short(event.time)}, an event"
                    f'{story.others(event, state.node.key)} did not count in "{node.name}", as '
                    f"{story.facts(simple, event)}",
                    partial(story.grounds, simple, event),
                )
    return None


def _gives(rule: Rule, values: tuple[str, ...] | None) -> bool:
    return values is None or not isinstance(rule.value, Literal) or rule.value.value in values


def _firings(step: Law, entity: str, time: int, story: Story) -> list[_Firing]:
    events = {node: story.at(node, entity, time) for node in step.inputs}
    tried = (_Firing(rule, event) for rule in step.rules for event in events[rule.events])
    return [f for f in tried if is_true(f.rule.condition, f.event.row) and f.value != ""]


def _against(firings: list[_Firing], value: str | None) -> list[_Firing]:
    """Return those of one instant's firings that left no value, where there was this one."""
    begun = list({firing.value: firing for firing in firings if firing.rule.initiates}.values())
    if len(begun) > 1:
        return begun[:2]
    value = begun[0].value if begun else value
    ending = [f for f in firings if not f.rule.initiates and f.value in (None, value)]
    return [*ending[:1], *begun] if ending else []


def _clash(firings: list[_Firing], state: State, story: Story) -> str:
    first, *others = (_happened(firing, state, story) for firing in firings)
    if not others:
        return first
    if firings[0].rule.initiates:
        return (
            f"one event said {firings[0].value} and another {firings[1].value}, and two values "
            "at one instant leave none"
        )
    return f"{first}. At the same instant {others[0]}, but an ending beats a beginning"


def _last_initiation(
    step: Law, state: State, span: Span, upto: int, story: Story
) -> _Firing | None:
    found = []
    for rule in (rule for rule in step.rules if rule.initiates and _gives(rule, (span.value,))):
        for rows in story.replay.events(
            rule.events, {"entity": state.entity}, span.start - 1, upto
        ):
            assert rule.value is not None
            rows = rows.filter(
                rule.condition.test(rows) & rule.value.column(rows).is_in([span.value])
            )
            if len(rows):
                found.append(_Firing(rule, each_of(rule.events, rows.slice(len(rows) - 1))[0]))
                break
    return max(found, key=lambda firing: firing.event.time, default=None)


def _happened(firing: _Firing, state: State, story: Story, rules: list[Rule] | None = None) -> str:
    """Say what made a rule fire, unless the reason beneath will say all of it."""
    if is_weighed(firing.event.node) and isinstance(firing.rule.value, Literal | None):
        return ""
    event, others = firing.event, story.others(firing.event, state.node.key)
    simple = [c for rule in rules or [firing.rule] for c in deciding(rule.condition, event.row)]
    # The rules that find a change of the initial value also test their own literal values.
    simple = [condition for condition in simple if condition.reads]
    facts = [story.facts(simple, event)] if simple else []
    value, read = firing.rule.value, {name for condition in simple for name in condition.reads}
    if not isinstance(value, Literal | None) and not (
        isinstance(value, Col) and value.name in read
    ):
        facts.append(wording.amount(value, event.row))
    where = f'{others} in "{event.node.name}"'
    if not facts:
        return f"there was an event{where}"
    several = len({events.name for events in state.node.inputs}) > 1
    which = where if several else others
    return (which and f"an event{which} showed that ") + ", and ".join(facts)
