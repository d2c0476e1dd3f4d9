"""Why a fluent held that only presents others: some of their values, or under other entities."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from liffey.explain.reasons.story import State, Story, why
from liffey.explain.words import naming, wording
from liffey.explain.words.outline import Reason
from operators.columns.rows import SEPARATOR, Rows, Spans, Text, shown
from operators.cycles import Member
from operators.graph.nodes import Exchange, Map, Node
from operators.graph.roles import Role
from operators.groups import ByValue, Spread
from operators.rules.durations import JustAfter
from operators.rules.entities import FromOrigin, Known, MarkFirst, NotFirst, Overlay
from operators.rules.fluent_node import Among, PerValue, Project, Same, Select, parts_of
from operators.rules.joins import Unshared

_MEMBERS_SHOWN = 3


@why.register
def _(step: Select, state: State, story: Story) -> Iterator[Reason]:
    values = tuple(v for v in step.values if state.values is None or v in state.values)
    return story.why(replace(state, node=state.node.inputs[0], values=values))


@why.register
def _(step: Same | MarkFirst | NotFirst, state: State, story: Story) -> Iterator[Reason]:
    return story.why(replace(state, node=state.node.inputs[0]))


@why.register
def _(step: JustAfter, state: State, story: Story) -> Iterator[Reason]:
    return story.why(replace(state, node=state.node.inputs[0], time=state.time + 1))


@why.register
def _(step: Member, state: State, story: Story) -> Iterator[Reason]:
    return story.why(replace(state, node=step.definition))


@why.register
def _(step: Among, state: State, story: Story) -> Iterator[Reason]:
    parts = parts_of(Text.of([state.entity]), step.key)
    if step.condition.test(Rows({"time": np.zeros(1, np.int64), **parts}))[0]:
        return story.why(replace(state, node=state.node.inputs[0]))
    return story.stated(
        state, detail=f": it is only for those where {wording.rule(step.condition)}"
    )


@why.register
def _(step: FromOrigin, state: State, story: Story) -> Iterator[Reason]:
    # Before it is first heard of, an entity is as it was just before its first event.
    marked, time = state.node.inputs[0], state.time
    if story.replay.at(state.node, state.entity, time):
        time = max(time, story.replay.spans(marked, state.entity)[0].start + 1)
    return story.why(replace(state, node=marked, time=time))


@why.register
def _(step: Overlay, state: State, story: Story) -> Iterator[Reason]:
    parts = [replace(state, node=node) for node in state.node.inputs]
    held = [part for part in parts if story.spans(part)]
    ended = [part for part in parts if story.spans(replace(part, time=state.time - 1))]
    for part in held or ended or parts[::-1]:
        values = getattr(part.node, "values", None)
        if values is None or state.values is None or {*values} & {*state.values}:
            yield from story.why(part)


@why.register
def _(step: Known, state: State, story: Story) -> Iterator[Reason]:
    if not story.spans(state):
        yield Reason(f"Nothing had yet been heard of {story.who(state.node.key, state.entity)}")


@why.register
def _(step: Exchange, state: State, story: Story) -> Iterator[Reason]:
    moved = state.node.inputs[0]
    if isinstance(moved.step, PerValue):
        entity, _, value = state.entity.rpartition(SEPARATOR)
        return story.why(State(moved.inputs[0], entity, state.time, (value,)))
    if isinstance(moved.step, Unshared):
        if moved.inputs[0].role is Role.POSITIONS:
            return why(moved.inputs[0].step, state, story)
        sides = [side.inputs[0].inputs[0] for side in moved.inputs[0].inputs]
        states = [state.of(side, side.key) for side in sides]
        lacking = [each for each in states if not story.spans(each)]
        return story.stated(state, lambda: (r for s in lacking or states for r in story.why(s)))
    return _group(state, story)


def _group(state: State, story: Story) -> Iterator[Reason]:
    group, members = state.node, state.node.inputs[0].inputs[0]
    now, before = (
        _moved_to(group, state.entity, story.replay.all_at(members, time))
        for time in (state.time, state.time - 1)
    )
    changed = sorted({*now} ^ {*before})
    everyone = members_in(group, state.entity, state.time, story)
    # Of members that do not hold, one that once did has the most to tell.
    telling = (
        changed[:1]
        or now[:1]
        or sorted(everyone, key=lambda e: not _has_held(members, e, state.time, story))[
            :_MEMBERS_SHOWN
        ]
    )
    key = naming.member_key(group)
    who, kind = story.who(group.key, state.entity), wording.kind(key)

    def because() -> Iterator[Reason]:
        for member in telling:
            yield from story.why(State(members, member, state.time))

    if not telling:
        test = wording.past(wording.membership(group))
        which = f" for which {test}," if isinstance(group.inputs[0].step, Project) else ""
        yield Reason(f"There was no {kind}{which} for {who}", about=who)
    elif telling == everyone and len(everyone) == 1:
        yield from because()
    else:
        names = [shown(State(members, e, 0).of(members, key).entity) for e in now[:_MEMBERS_SHOWN]]
        names += ["..."] * (len(now) > _MEMBERS_SHOWN)
        total = wording.counted(len(everyone), kind)
        which = f"{len(now)} of {total} ({', '.join(names)})" if now else f"none of {total}"
        moment = f" from {story.times.short(state.time - 1)}" if changed else ""
        test = wording.past(wording.membership(group))
        yield Reason(f"{test} for {which}{moment}, for {who}", because, about=who)


def _has_held(node: Node, entity: str, time: int, story: Story) -> bool:
    return any(span.start < time for span in story.replay.spans(node, entity))


def members_in(group: Node, entity: str, time: int, story: Story) -> list[str]:
    """Return the members of a group at a time, whether or not they were counted."""
    move, members = group.inputs[0].step, group.inputs[0].inputs[0]
    if isinstance(move, ByValue):
        while naming.is_restriction(members) or isinstance(members.step, Select):
            members = members.inputs[0]
        return _moved_to(group, entity, story.replay.all_at(members, time))
    if isinstance(move, Spread):
        return _moved_to(group, entity, _blank(move.names.tolist()))
    # Pairs are listed nowhere, so these are the ones that have had the fluent.
    pairs = _moved_to(group, entity, _blank(sorted(story.replay.entities(members))))
    return [pair for pair in pairs if _has_held(members, pair, time, story)]


def _blank(entities: list[str]) -> Spans:
    never = np.zeros(len(entities), np.int64)
    return Spans.of(Text.of(entities), Text.repeat("", len(entities)), never, never)


def _moved_to(group: Node, entity: str, spans: Spans) -> list[str]:
    move = group.inputs[0].step
    assert isinstance(move, Map)
    moved = move.apply(spans.assign(member=spans.entity))
    return sorted(set(moved.filter(moved.entity.is_in([entity]))["member"].tolist()))
