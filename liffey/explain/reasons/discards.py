"""What might have counted and did not: evidence taken for noise, and late or unusable rows.

Noise is not marked as such in a rule. It is a fluent that vetoes: one that must not hold for a
filter to pass an event, or for any of a fluent's rules to apply.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from liffey.explain.reasons.states import counts
from liffey.explain.reasons.story import PERIOD, Event, State, Story, each_of
from liffey.explain.reasons.views import members_in
from liffey.explain.run.inputs import Citation, Streams, citations
from liffey.explain.run.record import Record
from liffey.explain.words import naming, wording
from liffey.explain.words.conditions import is_true, needs, vetoes
from liffey.explain.words.outline import Reason
from liffey.results.kept import REASON
from operators.columns.rows import SEPARATOR, Rows, Text
from operators.cycles import Member
from operators.fluents import Inertia
from operators.graph.nodes import Key, Node, walk
from operators.rules.algebra import HoldsFor
from operators.rules.entities import Known
from operators.rules.events import Events, HoldsAt, Input, Relate, Where
from operators.rules.expressions import Condition, Holds, all_of, any_of
from operators.rules.stepwise import Timed

_SHOWN, _MOST_MEMBERS = 3, 50


class Subject(NamedTuple):
    """A node, and an entity that bears on the question. `via` first gives its events that key."""

    node: Node
    key: Key
    entity: str
    via: Relate | None = None


def subjects(state: State, story: Story) -> list[Subject]:
    """Return the nodes that a fluent is made from, each with the entities that bear on it."""
    waiting = [Subject(state.node, state.node.key, state.entity)]
    found = set(waiting)
    for subject in waiting:
        more = [
            each
            for each in dict.fromkeys(_upstream(subject, state.time, story))
            if each not in found
        ]
        waiting += more
        found.update(more)
    return waiting


def _upstream(subject: Subject, time: int, story: Story) -> list[Subject]:
    node, key, entity, via = subject
    if (members := naming.members_of(node)) is not None:
        names = members_in(node, entity, time, story)[:_MOST_MEMBERS]
        return [Subject(members, members.key, name) for name in names]
    if isinstance(node.step, Member):
        return [subject._replace(node=node.step.definition)]
    if isinstance(step := node.step, Relate) and key == (step.column,) and not via:
        source = node.inputs[0]
        if step.reads != {*source.key} or len(source.key) > 1:
            return [Subject(source, key, entity, step)]
        # A filter on the way may have left nothing of an entity.
        first = next(each for each in walk([source]) if each.key == source.key)
        known = Text.of(sorted(story.replay.entities(first) | story.replay.entities(source)))
        related = step.apply(Rows({"time": known.codes, source.key[0]: known}))
        names = related.filter(related[step.column].is_in([entity]))[source.key[0]].tolist()
        return [Subject(source, source.key, name) for name in names[:_MOST_MEMBERS]]
    needed = via.reads if via else {*key}
    return [
        subject._replace(node=each)
        for each in node.inputs
        if (needed <= each.kinds.keys() if isinstance(each, Events) else each.key == key)
        # What decides only whether an event is let through is not evidence itself.
        if not isinstance(node.step, Known)
        and (isinstance(each, Events) or not isinstance(node.step, HoldsAt))
    ]


def noise(about: Sequence[Subject], time: int, story: Story) -> list[Reason]:
    found: list[Reason] = []
    kept_from: dict[State, list[str]] = {}
    for subject in about:
        node, entity = subject.node, subject.entity
        if isinstance(step := node.step, HoldsFor):
            for vetoing in _vetoing(step, State(node, entity, time), story):
                kept_from.setdefault(vetoing, []).append(naming.name_of(node))
        elif isinstance(step, Where):
            for veto in vetoes([step.condition]):
                found += _vetoed(subject, node.inputs[0], veto, ~veto, time, story)
        elif isinstance(step, Inertia | Timed) and not naming.initial_of(node):
            for events in step.inputs:
                conditions = [rule.condition for rule in step.rules if rule.events is events]
                for veto in vetoes(conditions):
                    found += _vetoed(subject, events, veto, _but_for(veto, conditions), time, story)
    for vetoing, names in kept_from.items():
        end = max(span.end for span in story.spans(vetoing))
        until = f" to {story.times.short(end)}" if end < time else ""
        detail = f"{until}, and so {wording.listed(names)} did not hold"
        named = replace(vetoing, node=naming.beneath_views(vetoing.node))
        if naming.is_unnamed(named.node):
            text = f"{wording.past(wording.holding(named.node))} at {story.times.short(named.time)}"
            found.append(Reason(text + detail.removeprefix(until), partial(story.why, named)))
        else:
            found += story.stated(named, partial(story.beneath, named), detail)
    return _first(found, "more were")


def _vetoing(step: HoldsFor, state: State, story: Story) -> Iterator[State]:
    """Find each veto's last moment in the period, of an interval that alone blocked the fluent."""
    conditions = list(step.conditions.values())
    # A fluent less its noise has one condition besides vetoes. With more, they are just a rule.
    found = [veto for veto in vetoes(conditions) if veto.holding.of == state.node.key]
    known = sum(isinstance(node.step, Known) for node in step.inputs)
    plain = all(len(needs(each)) == len(found) + known + 1 for each in conditions)
    named = not naming.is_unnamed(state.node) or naming.name_of(state.node) != state.node.name
    for veto in found if plain and named else ():
        spans = [s for node in step.inputs for s in story.replay.spans(node, state.entity)]
        edges = {state.time, *(edge for span in spans for edge in (span.start, span.end))}
        for time in sorted((t for t in edges if 0 <= state.time - t < PERIOD), reverse=True):
            if is_true(_but_for(veto, conditions), counts(step, replace(state, time=time), story)):
                end = max(s.end for s in story.replay.at(veto.holding.node, state.entity, time))
                yield State(veto.holding.node, state.entity, min(end, state.time))
                break


def _vetoed(
    subject: Subject, events: Node, veto: Holds, test: Condition, time: int, story: Story
) -> Iterator[Reason]:
    node, key, entity, via = subject
    about = {} if via else dict(zip(key, entity.split(SEPARATOR), strict=False))
    parts = story.replay.events(events, about, time - PERIOD, time)
    vetoed = [rows.filter(test.test(rows)) for rows in parts][::-1]
    if not vetoed:
        return
    rows = Rows.concat(vetoed)
    if via:
        if not via.reads <= rows.columns.keys():
            return
        rows = via.apply(rows)
        rows = rows.filter(rows[via.column].is_in([entity]))
    cause = wording.past(wording.holding(veto.holding.node)).removesuffix(" just after")
    blamed = Text.join([rows[column] for column in veto.holding.of])
    for who in dict.fromkeys(blamed.tolist()[::-1]):
        own = rows.filter(blamed.is_in([who]))
        last = each_of(events, own.slice(len(own) - 1))[0]
        yield Reason(
            f"{wording.counted(len(own), 'event')} of {story.who(veto.holding.of, who)}, "
            f"{'the last ' * (len(own) > 1)}at {story.times.short(last.time)}, did not count in "
            f'"{node.name}", because {cause}',
            partial(_blamed, last, veto, story),
        )


def _blamed(event: Event, veto: Holds, story: Story) -> Iterator[Reason]:
    yield from [reason for reason in story.whence(event) if reason.row is not None][:1]
    yield from story.why(story.state_for(veto.holding, event))


def _but_for(veto: Holds, conditions: list[Condition]) -> Condition:
    """Return the condition that the veto, and nothing else, keeps one of these from being true."""
    rest = [all_of(n for n in needs(each) if str(n) != str(veto)) for each in conditions]
    return ~veto & any_of(rest)


def late(about: Sequence[Subject], streams: Streams, story: Story) -> list[Reason]:
    """List the late rows that are about one of the entities, or that a rule relates to one."""
    found: list[tuple[int, str, Citation]] = []
    for stream, rows in streams:
        views = [rows.assign(_row=np.arange(len(rows)))]
        for node in story.replay.nodes:
            if isinstance(step := node.step, Relate) and stream in _streams(node):
                views += [step.apply(view) for view in views if step.reads <= view.columns.keys()]
        chosen: set[int] = set()
        for key, entities in _entities(about, stream).items():
            for view in (view for view in views if set(key) <= view.columns.keys()):
                chosen.update(view["_row"][Text.join([view[c] for c in key]).is_in(entities)])
        rows = rows.take(np.array(sorted(chosen), np.int64))
        found += zip(rows.time.tolist(), rows[REASON], citations(rows), strict=True)
    listed = [
        _dropped(f"A row of {story.times.short(time)} was {reason}", row)
        for time, reason, row in sorted(found, reverse=True)
    ]
    return _first(listed, "earlier ones were late, and")


def unusable(about: Sequence[Subject], record: Record, story: Story) -> list[Reason]:
    """List the rejected rows that name one of the entities. Nothing else is known of them."""
    names = {
        entity: story.who(key, entity)
        for node, key, entity, _ in about
        if isinstance(node.step, Input) and key == node.key and len(key) == 1
    }
    found = []
    for reason, row in record.rejected(list(names)):
        for name in names:
            if re.search(rf"(?<![\w.:+-]){re.escape(name)}(?![\w.:-])", row.text):
                text = f"A row that may be about {names[name]} was rejected: {reason}"
                found.append(_dropped(text, row))
                break
    return _first(found, "more such rows were")


def _dropped(text: str, row: Citation) -> Reason:
    return Reason(text, shown=[Reason(row=row)])


def _entities(about: Sequence[Subject], stream: str) -> dict[Key, set[str]]:
    found: dict[Key, set[str]] = {}
    for node, key, entity, _ in about:
        if isinstance(node, Events) and stream in _streams(node):
            found.setdefault(key, set()).add(entity)
    return found


def _streams(node: Node) -> set[str]:
    """Return the streams that a node's own events come from."""
    if isinstance(node.step, Input):
        return {node.step.stream}
    return {s for each in node.inputs if isinstance(each, Events) for s in _streams(each)}


def _first(reasons: list[Reason], more: str) -> list[Reason]:
    if len(reasons) <= _SHOWN + 1:
        return reasons
    return [*reasons[:_SHOWN], Reason(f"{len(reasons) - _SHOWN:,} {more} left out too")]
