"""Why an entity was close to something, or inside it: by its latest position."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from liffey.explain.reasons.rules import rule_of
from liffey.explain.reasons.story import Event, State, Story, each_of, whence, why
from liffey.explain.run.times import Times
from liffey.explain.words import wording
from liffey.explain.words.outline import Reason
from operators.columns.rows import OPEN, SEPARATOR, Text
from operators.graph.nodes import Key, Node
from spatial import distance
from spatial.tracking import Encounters, Moving, Nearness, Stays, positioned


@rule_of.register
def _(step: Stays | Nearness, node: Node, times: Times) -> Iterator[str]:
    streams = [f'"{each.name}"' for each in _events(node)]
    relation = step.relation if isinstance(step, Stays) else f"within {step.metres:g} m of"
    other = f"'s in {streams[1]}" if streams[1:] else ""
    yield (
        f"It holds while the {wording.kind(node.key[:-1])}'s latest position in {streams[0]} is "
        f"{relation} the {node.key[-1]}{other}"
    )
    if step.max_age < OPEN:
        yield f"A position stands for {times.length(step.max_age)}"


def _events(pairs: Node) -> tuple[Node, ...]:
    return pairs.inputs[0].inputs[0].inputs


@why.register
def _(step: Stays | Nearness, state: State, story: Story) -> Iterator[Reason]:
    own, _, other = state.entity.rpartition(SEPARATOR)
    keys = [state.node.key[:-1], *([(step.other,)] if isinstance(step, Nearness) else [])]
    latest = []
    for events, key, entity in zip(_events(state.node), keys, (own, other), strict=False):
        who = story.who(key, entity)
        latest.append(_latest(step, events, key, entity, state.time - 1, story))
        if not latest[-1]:
            return story.stated(state, detail=f": {who} had given no position")
        if (last := latest[-1][0]).time + step.max_age < state.time:
            when, age = story.times.short(last.time), story.times.length(step.max_age)
            detail = f": the last position of {who}, at {when}, was more than {age} old"
            return story.stated(state, partial(story.whence, last), detail)
    when = story.times.short(max(each[0].time for each in latest))
    found: Sequence[Event]
    if isinstance(step, Stays):
        found = [max(latest[0], key=lambda event: other in _sites(step, event))]
        outcome = f"{'not ' * (not story.spans(state))}{step.relation}"
        detail = f": its position at {when} was {outcome} it"
    else:
        found = min(product(*latest), key=lambda pair: _apart(step, *pair))
        detail = f": at {when} they were {_apart(step, *found):,.0f} m apart"
    return story.stated(state, lambda: (r for e in found for r in story.whence(e)), detail)


@whence.register
def _(step: Encounters, event: Event, story: Story) -> Iterator[Reason]:
    own, name = story.before(event), event.row[step.column].tolist()[0]
    assert own
    others = _latest(step, event.node.inputs[1], (step.other,), name, event.time, story)
    other = min(others, key=partial(_apart, step, own))
    yield from story.whence(replace(own, columns=event.columns - {step.column, "distance"}))
    who, when = story.who((step.other,), name), story.times.short(other.time)
    text = f"It was {_apart(step, own, other):,.0f} m from where {who} was at {when}"
    yield Reason(text, partial(story.whence, other))


def _latest(
    step: Stays | Moving, events: Node, key: Key, entity: str, upto: int, story: Story
) -> list[Event]:
    """Return an entity's positions of the last instant at which it gave any."""
    about = dict(zip(key, entity.split(SEPARATOR), strict=True))
    for rows in story.replay.events(events, about, upto=upto):
        if len(rows := positioned(rows, step.at)):
            return each_of(events, rows.filter(rows.time == rows.time[-1]))
    return []


def _sites(step: Stays, event: Event) -> Sequence[str]:
    sites = step.match(*(event.row[column] for column in step.at))[1]
    return sites.tolist() if isinstance(sites, Text) else sites


def _apart(step: Moving, one: Event, other: Event) -> float:
    return float(distance(*(event.row[column][0] for event in (one, other) for column in step.at)))
