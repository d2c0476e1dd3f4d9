"""Questions about derived events: their rule, and why none came lately."""

from collections.abc import Iterator
from functools import partial

from liffey.explain.reasons.inertia import held_back
from liffey.explain.reasons.rules import rule_of
from liffey.explain.reasons.story import PERIOD, Event, State, Story, each_of
from liffey.explain.run.times import Times
from liffey.explain.words import wording
from liffey.explain.words.outline import Reason
from operators.columns.rows import NEVER, SEPARATOR
from operators.graph.nodes import Node
from operators.graph.roles import Role
from operators.rules.events import Relate, Where
from operators.rules.sequences import InOrder
from spatial.tracking import Encounters


def rule_of_events(node: Node, times: Times) -> Iterator[str]:
    return rule_of(_made(node).step, _made(node), times)


def _made(node: Node) -> Node:
    """Return the rule's own node, from before its events were brought back to their entity."""
    while node.role is Role.SAME_EVENTS and not isinstance(node.step, Where):
        node = node.inputs[0]
    return node


@rule_of.register
def _(step: Where, node: Node, times: Times) -> Iterator[str]:
    yield f'It is each event in "{node.inputs[0].name}" where {wording.rule(step.condition)}'


@rule_of.register
def _(step: Relate | Encounters, node: Node, times: Times) -> Iterator[str]:
    how = f"within {step.metres:g} m" if isinstance(step, Encounters) else "that it matches"
    yield f'It is each event in "{node.inputs[0].name}", once for each {step.column} {how}'


@rule_of.register
def _(step: InOrder, node: Node, times: Times) -> Iterator[str]:
    steps = ", then ".join(f'"{each.name}"' for each in _steps(step, node))
    yield f"It happens after {steps}, all within {times.length(step.behind)}"
    yield from (f'No "{each.name}" may come between' for each in node.inputs[step.steps :])


def _steps(step: InOrder, node: Node) -> list[Node]:
    return [*node.inputs[1 : step.steps], node.inputs[0]]


def why_none(state: State, after: int, story: Story) -> Iterator[Reason]:
    """Say what kept the latest candidate later than `after` from being an event."""
    node = _made(state.node)
    if isinstance(node.step, InOrder):
        yield from _attempt(node.step, node, state, after, story)
    elif reason := held_back([state.node], state, max(after, state.time - PERIOD), story):
        yield reason
    elif isinstance(node.step, Relate | Encounters):
        about = dict(zip(state.node.key, state.entity.split(SEPARATOR), strict=False))
        for rows in story.replay.events(node.inputs[0], about, after, state.time):
            event = each_of(node.inputs[0], rows.slice(len(rows) - 1))[0]
            text = f"Its latest event, at {story.times.short(event.time)}, matched nothing"
            yield Reason(text, partial(story.whence, event))
            break


def _attempt(step: InOrder, node: Node, state: State, after: int, story: Story) -> Iterator[Reason]:
    first, *rest = _steps(step, node)
    begun, short = story.latest(first, state.entity, state.time), story.times.short
    if not begun and after == NEVER:
        yield Reason(f'There had been no "{first.name}"')
    if not begun or begun[0].time < after:
        return

    def following(events: Node, time: int, upto: int) -> list[Event]:
        parts = [*story.replay.events(events, {"entity": state.entity}, time, upto)]
        return each_of(events, parts[-1].slice(0, 1)) if parts else []

    found, limit = begun[:1], begun[0].time + step.behind
    upto, outcome = min(limit, state.time), ""
    for events in rest:
        if not (more := following(events, found[-1].time, upto)):
            when = f"within {story.times.length(step.behind)}" if limit <= state.time else "yet"
            outcome = f'no "{events.name}" had followed {when}'
            break
        found += more
    for veto in node.inputs[step.steps :]:
        for event in following(veto, found[0].time, upto if outcome else found[-1].time - 1):
            outcome, found = (
                f'"{veto.name}" came between, at {short(event.time)}',
                [found[0], event],
            )
    yield Reason(
        f'The latest attempt began with "{first.name}" at {short(found[0].time)}, but {outcome}',
        lambda: (reason for event in found for reason in story.whence(event)),
    )
