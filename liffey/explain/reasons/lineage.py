"""Where an event came from, and how it got the values that a rule read."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from liffey.explain.reasons.story import Event, State, Story, differing, each_of, whence
from liffey.explain.run.replay import ORIGIN
from liffey.explain.words import wording
from liffey.explain.words.conditions import choices, deciding, taken, value_of, vetoes
from liffey.explain.words.outline import Reason
from operators.columns.rows import Rows, micros
from operators.graph.nodes import Node, walk
from operators.graph.roles import Role
from operators.learning import Learnt
from operators.rules.durations import Edges
from operators.rules.events import Assign, Input, Where
from operators.rules.expressions import Col, Holding, Literal, Missing
from operators.rules.joins import ForEach, Together
from operators.rules.sequences import FIRST, Consecutive, InOrder
from operators.seasonal import Usual
from operators.trailing import Aggregate, DatedBack, Highest, Previous, Sample, Trailing
from operators.worlds.keyed import Speculate
from operators.worlds.weighing import Pool

_CLAIMS_SHOWN = 3


@whence.register
def _(step: Input, event: Event, story: Story) -> Iterator[Reason]:
    return _own_row(event)


def _own_row(event: Event) -> Iterator[Reason]:
    if ORIGIN in event.row.columns:
        yield Reason(row=int(event.row[ORIGIN][0]))


def _earlier(event: Event, story: Story, time: int | None = None) -> Event:
    """Return the event as its step got it."""
    found = story.before(event, time)
    assert found, f"{event.node} lost the origin of an event"
    return found


def _without(event: Event, columns: Iterable[str]) -> Event:
    return replace(event, columns=event.columns - set(columns))


@whence.register
def _(step: Where, event: Event, story: Story) -> Iterator[Reason]:
    earlier = _earlier(event, story)
    # That no veto held goes without saying: what was vetoed is listed apart.
    unsaid = [str(veto) for veto in vetoes([step.condition])]
    simple = [each for each in deciding(step.condition, earlier.row) if str(each) not in unsaid]
    simple = [each for each in simple if not isinstance(each, Missing)]
    reads = {column for each in simple for column in each.reads}
    telling = event.node.role is None or [*step.condition.find(Holding)]
    if (
        simple
        and telling
        and event.filters
        and ORIGIN in event.row.columns
        and not event.columns & reads
    ):
        text = f'It was in "{event.node.name}", as {story.facts(simple, earlier)}'
        yield from _own_row(event)
        yield Reason(text, partial(story.grounds, simple, earlier), aside=True)
        # Where values are wanted, they are the point, and one filter is enough.
        earlier = replace(earlier, filters=not event.columns)
    yield from story.whence(earlier)


@whence.register
def _(step: Assign, event: Event, story: Story) -> Iterator[Reason]:
    earlier = _earlier(event, story)
    columns = set(event.columns - step.values.keys())
    yield from _own_row(event)
    for name in sorted(event.columns & step.values.keys()):
        value = step.values[name]
        side, chose = taken(value, earlier.row)[0], choices(value, earlier.row)
        if (
            isinstance(side, Col)
            and not isinstance(side, Holding)
            and (side.name == name or not chose or ORIGIN not in event.row.columns)
        ):
            columns.add(side.name)
            continue
        text = f"{name} was {wording.written(value_of(value, earlier.row))}"
        if not isinstance(side, Literal):
            text += f", from {wording.formula(side, earlier.row)}"
        if chose:
            text += f", as {story.facts(chose, earlier)}"
        yield Reason(text, partial(story.grounds, [value], earlier), column=name)
    if columns or not event.columns:
        yield from story.whence(replace(earlier, columns=frozenset(columns)))


@whence.register
def _(step: DatedBack, event: Event, story: Story) -> Iterator[Reason]:
    earlier = _earlier(event, story, event.time + step.ahead)
    yield from _own_row(event)
    when, by = story.times.short(earlier.time), story.times.length(step.ahead)
    what = "That row is" if ORIGIN in event.row.columns else "This is as"
    yield Reason(f"{what} of {when}, and counts from {by} before", column="time")
    yield from story.whence(earlier)


@whence.register
def _(step: Consecutive, event: Event, story: Story) -> Iterator[Reason]:
    theirs = {c.removeprefix(step.prefix) for c in event.columns if c.startswith(step.prefix)}
    own = _without(_earlier(event, story), {step.prefix + column for column in theirs})
    pair, gap = [own], float(event.row["gap"][0])
    if not np.isnan(gap) and (theirs or "gap" in event.columns or not step.keep_lone):
        time = event.time + (micros(gap) if step.dated_first else -micros(gap))
        for other in story.at(own.node, event.entity(own.node.key), time)[:1]:
            pair.insert(step.dated_first, replace(other, columns=frozenset(theirs)))
    for each in pair:
        yield from story.whence(each)


@whence.register
def _(step: InOrder, event: Event, story: Story) -> Iterator[Reason]:
    first, *middle = event.node.inputs[1 : step.steps]
    entity, time = event.entity(()), event.time - micros(event.row["gap"][0])
    own = Rows({name: event.row[FIRST + name] for name in step.reads})
    found = [min(story.at(first, entity, time), key=lambda each: len(differing(own, each.row)))]
    for node in middle:
        *_, rows = story.replay.events(node, {"entity": entity}, found[-1].time, event.time)
        found.append(each_of(node, rows.slice(0, 1))[0])
    found.append(_without(_earlier(event, story), {"gap", *(FIRST + c for c in step.reads)}))
    names = [f'"{node.name}"' for node in event.node.inputs[step.steps :]]
    steps = ", then ".join(f'"{e.node.name}" at {story.times.short(e.time)}' for e in found)
    without = f", with no {wording.listed(names, 'or')} between" if names else ""
    yield Reason(
        f"There was {steps}{without}",
        lambda: (r for each in found for r in story.whence(replace(each, filters=False))),
    )


@whence.register
def _(step: Together, event: Event, story: Story) -> Iterator[Reason]:
    yield from story.whence(_without(_earlier(event, story), step.reads))
    right, about = event.node.inputs[1], {"entity": event.entity(())}
    parts = story.replay.events(right, about, event.time - step.behind - 1, event.time)
    for other in (each for rows in parts for each in each_of(right, rows, event.columns)[::-1]):
        if not step.reads & {*differing(event.row, other.row)}:
            yield from story.whence(other)
            return


@whence.register
def _(step: ForEach, event: Event, story: Story) -> Iterator[Reason]:
    yield from story.whence(_earlier(event, story))
    among = event.node.inputs[1].inputs[0].inputs[0]
    yield from story.why(State(among, event.entity(among.key), event.time))


@whence.register
def _(step: Trailing, event: Event, story: Story) -> Iterator[Reason]:
    yield from _own_row(event)
    yield from _aggregates(step, event, story)
    if not event.columns or event.columns - step.aggregates.keys():
        yield from story.whence(_without(_earlier(event, story), step.aggregates))


@whence.register
def _(step: Sample, event: Event, story: Story) -> Iterator[Reason]:
    if event.columns & step.aggregates.keys():
        yield from _aggregates(step, event, story)
    else:
        inputs, entity = event.node.inputs, event.entity(())
        latest = (each for node in inputs for each in story.latest(node, entity, event.time))
        yield from story.whence(max(latest, key=lambda each: each.time))


def _aggregates(step: Trailing | Sample, event: Event, story: Story) -> Iterator[Reason]:
    about = {"entity": event.entity(())}
    for name in sorted(event.columns & step.aggregates.keys()):
        aggregate = step.aggregates[name]
        span = step.behind if aggregate.within is None else micros(aggregate.within)
        parts = [
            (node, rows)
            for node in event.node.inputs
            for rows in story.replay.events(node, about, event.time - span, event.time)
        ]
        count = wording.counted(sum(len(rows) for _, rows in parts), "event")
        yield Reason(
            f"{name} was {wording.written(event.row[name][0])}: {wording.aggregate(aggregate)}, "
            f"over {count} in the {story.times.length(span)} up to {story.times.short(event.time)}",
            partial(_most_telling, aggregate, parts, story),
            column=name,
        )


def _most_telling(
    aggregate: Aggregate, parts: list[tuple[Node, Rows]], story: Story
) -> Iterator[Reason]:
    """Account for the latest of the events that added the most."""
    if not parts:
        return
    time = np.concatenate([rows.time for _, rows in parts])
    values = np.concatenate([aggregate.value.column(rows) for _, rows in parts])
    weight = np.nan_to_num(values if isinstance(aggregate, Highest) else abs(values), nan=-np.inf)
    if isinstance(aggregate, Previous):
        weight = (time < time.max()).astype(float)
    index = int(np.lexsort((time, weight))[-1])
    for node, rows in parts:
        if index < len(rows):
            yield from story.grounds([aggregate.value], Event(node, rows.slice(index, index + 1)))
            return
        index -= len(rows)


@whence.register
def _(step: Usual, event: Event, story: Story) -> Iterator[Reason]:
    yield from story.whence(_without(_earlier(event, story), ("usual", "peak")))
    meanings = {"usual": "at this point of the cycle", "peak": "at its highest"}
    for name in sorted(event.columns & meanings.keys()):
        value, what = wording.written(event.row[name][0]), wording.rule(step.value)
        yield Reason(
            f"{name} was {value}: the level of {what} {meanings[name]}, as learnt so far",
            column=name,
        )


@whence.register
def _(step: Learnt, event: Event, story: Story) -> Iterator[Reason]:
    yield from story.whence(_without(_earlier(event, story), step.lessons))
    for name in sorted(event.columns & step.lessons.keys()):
        value, what = wording.written(event.row[name][0]), wording.rule(step.lessons[name])
        yield Reason(f"{name} was {value}: the {what} of the past, as learnt so far", column=name)


@whence.register
def _(step: Edges, event: Event, story: Story) -> Iterator[Reason]:
    fluent, value = event.node.inputs[0], event.row["value"].tolist()[0]
    yield from story.why(State(fluent, event.entity(fluent.key), event.time + 1, (value,)))


def is_weighed(node: Node) -> bool:
    """Say whether events are the answers that `noise.weigh` chose."""
    while node.role is Role.SAME_EVENTS and isinstance(node.step, Assign):
        node = node.inputs[0]
    return node.role is Role.LIKELIEST


def claims_of(node: Node) -> Sequence[Node]:
    """Return the claims from which weighed answers were chosen. Other events have none."""
    pools = (each for each in reversed(walk([node])) if isinstance(each.step, Pool))
    return next((pool.inputs for pool in pools), ()) if is_weighed(node) else ()


@whence.register
def _(step: Speculate, event: Event, story: Story) -> Iterator[Reason]:
    upstream, entity = event.node.inputs[0], event.entity(event.node.key)
    chosen = [f"{name} {wording.written(event.row[name].tolist()[0])}" for name in step.value]
    what = f"had {wording.listed(chosen) or event.row['kind'].tolist()[0]}"
    if is_weighed(event.node):
        what = f"said {'yes' if event.row['answer'][0] else 'no'}"
    later = f" and the next {story.times.length(step.ahead)}" if step.ahead else ""

    def because() -> Iterator[Reason]:
        inputs = story.latest(upstream, entity, event.time)[:2]
        if is_weighed(event.node):
            # Later claims may have outweighed those of the moment.
            parts = story.replay.events(
                upstream, {"entity": entity}, event.time - 1, event.time + step.ahead
            )
            ahead = (each for rows in [*parts][::-1] for each in each_of(upstream, rows))
            side = 1 if event.row["answer"][0] else -1
            inputs = [each for each in ahead if each.row["odds"][0] * side > 0][:1] or inputs
        for each in inputs:
            yield from story.whence(replace(each, columns=step.reads))

    yield Reason(
        f"The likeliest history {what} at {story.times.short(event.time)}, with probability "
        f"{event.row['probability'][0]:.2f} on the evidence until then{later}",
        because,
    )


@whence.register
def _(step: Pool, event: Event, story: Story) -> Iterator[Reason]:
    entity, total = event.entity(event.node.key), event.row["odds"][0]
    claims = [each for node in event.node.inputs for each in story.at(node, entity, event.time)]
    claims = [claim for claim in claims if not np.isnan(claim.row["odds"][0])]
    # The strongest on the side that won, then the strongest of the rest.
    claims.sort(key=lambda claim: -claim.row["odds"][0] * np.sign(total))
    claims[1:] = sorted(claims[1:], key=lambda claim: -abs(claim.row["odds"][0]))
    for claim in claims[:_CLAIMS_SHOWN]:
        odds, others = float(claim.row["odds"][0]), story.others(claim, event.node.key)
        side = "in favour" if odds > 0 else "against"
        says = f"odds of {np.exp(min(abs(odds), 30)):.3g} to 1 {side}" if odds else "even odds"
        yield Reason(
            f'At {story.times.short(event.time)}, "{claim.node.name}"{others} gave {says}',
            partial(story.whence, replace(claim, columns=frozenset({"odds"}))),
        )
    if more := claims[_CLAIMS_SHOWN:]:
        yield Reason(f"{wording.counted(len(more), 'weaker claim')} also counted")
