"""A whole explanation: the verdict, the rule, the reasons, and what was left out."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from liffey.errors import UserError
from liffey.explain.question import find_entity, find_fluent
from liffey.explain.reasons import chances, discards, given, happenings, inertia, positions, views  # noqa: F401
from liffey.explain.reasons.rules import rule_of
from liffey.explain.reasons.story import PERIOD, State, Story
from liffey.explain.run.inputs import Inputs
from liffey.explain.run.record import KEEP, Record, Reported
from liffey.explain.run.replay import Replay, Span, with_definitions
from liffey.explain.words import wording
from liffey.explain.words.outline import Outline, Reason
from liffey.storage.names import INTERVALS, UPDATES
from operators.columns.rows import NEVER, OPEN, shown
from operators.engine.dataflow import input_columns
from operators.rules.entities import FromOrigin
from operators.rules.events import Events
from operators.rules.fluent_node import TRUE


def explain(folder: Path | str, fluent: str, entity: str, time: str, full: bool = False) -> str:
    """Say why `fluent`, or `fluent=value`, held for an entity at a time in a run, or did not.

    `fluent` may also name derived events. With `full`, the arithmetic of each value is given too.
    This runs the application that the folder names, as the run itself did.
    """
    record = Record(Path(folder))
    node, values = find_fluent(record.job, fluent)
    first, last = record.extent
    moment = record.times.asked(time, first, last)
    if moment > last:
        raise UserError(
            f"TIME {time!r} is after the run's input, which is from {record.times.short(first)} "
            f"to {record.times.full(last)}. Nothing is known of it."
        )
    if record.can_replay(moment):
        lines = _replayed(record, State(node, entity, moment, values), full)
    else:
        lines = _from_results(record, State(node, entity, moment, values))
    return "\n".join(map(wording.printable, lines))


def _from_results(record: Record, asked: State) -> list[str]:
    """Answer without the input: the verdict, the rule, and the reported fluents behind it."""
    node, replay = asked.node, Reported(record, asked.node)
    why = "That day's input is no longer in the folder." if record.replayable else KEEP
    if node.name not in record.job.reported:
        raise UserError(f"{node.name} was not reported, so only a replay can explain it. {why}")
    state = replace(asked, entity=find_entity(record, replay, node.key, asked.entity))
    story, outline = Story(replay, record.times, record.job.names), Outline()
    if not (record.has_day(INTERVALS, state.time) or story.spans(state)):
        raise UserError(
            f"{record.folder} has no files for the day of {record.times.full(state.time)}, so "
            "nothing is known of it. If you moved them away, put them back."
        )
    behind = {each.name for each in replay.nodes if set(each.key) <= set(node.key)} - {node.name}
    parts = [state.of(n, n.key) for name, n in record.job.reported.items() if name in behind]
    outline.add("The rule", map(Reason, rule_of(node.step, node, record.times)))
    outline.add("What it rests on", (reason for part in parts for reason in story.stated(part)))
    outline.remark(f"This is from the results alone. {why.removesuffix('.')}")
    lines = [*_verdict(state, story, record), *_doubts(state, story, record)]
    return [*lines, *outline.lines(story.who(node.key, state.entity), {})]


def _replayed(record: Record, asked: State, full: bool) -> list[str]:
    node, needed = asked.node, with_definitions(asked.node)
    inputs = record.inputs(input_columns(needed))
    strides = inputs.strides(late_in=(asked.time - PERIOD, asked.time))
    with closing(inputs), closing(Replay(needed, strides)) as replay:
        state = replace(asked, entity=find_entity(record, replay, node.key, asked.entity))
        story = Story(replay, record.times, record.job.names)
        if isinstance(node, Events):
            lines, outline = _latest_event(state, story)
        else:
            _settle(state, story)
            lines, outline = [*_verdict(state, story, record)], _reasons(state, story)
        lines += _doubts(state, story, record)
        _add_discards(outline, state, story, record, inputs)
        if not full and outline.shorten():
            outline.remark("Add --full to see how each value was worked out")
        lines += outline.lines(story.who(node.key, state.entity), inputs.cite(outline.origins()))
    return lines


def _settle(state: State, story: Story) -> None:
    """Replay as far as the time asked about, and on to the end of what held then."""
    replay = story.replay
    replay.settle(state.time)

    def unsettled() -> bool:
        # An initial value is dated back to the origin only once its entity is heard of.
        unborn = isinstance(state.node.step, FromOrigin) and not replay.spans(
            state.node.inputs[0], state.entity
        )
        return unborn or any(span.end == OPEN for span in _held(state, story))

    while unsettled() and replay.advance():
        pass


def _held(state: State, story: Story) -> list[Span]:
    return story.replay.at(state.node, state.entity, state.time)


def _verdict(state: State, story: Story, record: Record) -> Iterator[str]:
    times = story.times
    yield f"At {times.full(state.time)}, {story.claim(state)}."
    for span in story.spans(state):
        began = f"It {'held' if span.value == TRUE else f'was {span.value}'} from"
        if span.end == OPEN:
            end = f"the {'end of the input' if record.finished else 'latest row'}"
            yield f"{began} {times.short(span.start)} to {end}, and had not ended."
        else:
            length = times.length(span.end - span.start)
            yield f"{began} {times.short(span.start)} to {times.short(span.end)} ({length})."
    if not story.spans(state):
        later = [
            span.start
            for span in _reported(state, record)
            if span.start >= state.time and span.value in (state.values or [span.value])
        ]
        if state.time in later:
            yield "It began at that very instant, and so held from just after it."
        elif later:
            yield f"It next began at {times.short(min(later))}."


def _reported(state: State, record: Record) -> list[Span]:
    return record.intervals(state.node.name, shown(state.entity))


def _doubts(state: State, story: Story, record: Record) -> Iterator[str]:
    if state.time < record.extent[0]:
        yield f"The input begins only at {story.times.short(record.extent[0])}."
    if record.can_replay(state.time) and not record.can_replay(record.extent[0]):
        yield "Earlier days are no longer in the folder, so this replay lacks what they taught."
    if not record.finished:
        yield "The run has not finished, so rows to come may revise this."
    changes = record.summary.get("changes", ())
    for change in [each for each in changes if each["afresh"] and each["time"] is not None][-1:]:
        when = story.times.stored(change["time"])
        yield (
            f"The job was changed at {story.times.short(when)}. This answer applies today's rules "
            f"to all the input, so {'it' if state.time <= when else 'what they had learnt'} may "
            "differ from what the job said."
        )
    if changed := record.changed_files():
        names = wording.listed(changed[:5])
        yield f"Warning: {names} changed since the run. This is about the input as it is now."
    if state.node.name not in record.job.reported or not record.has_day(INTERVALS, state.time):
        return
    replayed = set(_held(state, story))
    reported = {span for span in _reported(state, record) if span.start < state.time <= span.end}
    # A history that has not finished has published only the intervals that are final.
    if replayed != reported and (reported or record.finished or record.results.has(UPDATES)):
        has = [
            f"{span.value} from {story.times.short(span.start)}"
            + ("" if span.end == OPEN else f" to {story.times.short(span.end)}")
            for span in sorted(reported)
        ]
        answers = INTERVALS if record.finished else UPDATES
        cause = "The input or the rules have changed" if record.finished else "The run has moved on"
        yield (
            f"Warning: {answers} differs from this replay. It has "
            f"{wording.listed(has) or 'no interval then'}. {cause}."
        )


def _latest_event(state: State, story: Story) -> tuple[list[str], Outline]:
    outline, node, times = Outline(), state.node, story.times
    story.replay.settle(state.time)
    events, who = story.latest(node, state.entity, state.time), story.who(node.key, state.entity)
    time = events[0].time if events else NEVER
    what = (
        f"last happened to {who} at {times.short(time)}" if events else f"had not happened to {who}"
    )
    outline.add("The rule", map(Reason, happenings.rule_of_events(node, times)))
    outline.add("Why it happened", (r for event in events[:2] for r in story.whence(event)))
    if time < state.time:
        outline.add(
            "Why not since" if events else "Why not", happenings.why_none(state, time, story)
        )
    return [f"At {times.full(state.time)}, {node.name} {what}."], outline


def _reasons(state: State, story: Story) -> Outline:
    outline, times, node = Outline(), story.times, state.node
    outline.add("The rule", map(Reason, rule_of(node.step, node, times)))
    spans = story.spans(state)
    for span in spans:
        own = replace(state, values=(span.value,))
        it = "it" if len(spans) == 1 else span.value
        outline.add(f"Why {it} began", story.beneath(replace(own, time=span.start + 1)))
        outline.add(
            f"Why {it} held at {times.short(state.time)}", story.beneath(own), only_new=True
        )
        if span.end < OPEN:
            outline.add(f"Why {it} ended", story.beneath(replace(own, time=span.end + 1)))
    if not spans:
        outline.add("Why not", story.beneath(state))
    return outline


def _add_discards(
    outline: Outline, state: State, story: Story, record: Record, inputs: Inputs
) -> None:
    times, about = story.times, discards.subjects(state, story)
    period = f"in the {times.length(PERIOD)} up to {times.short(state.time)}"
    late = inputs.late() if record.summary.get("rows_late", True) else []
    dropped = [*discards.noise(about, state.time, story), *discards.late(about, late, story)]
    outline.add(f"Discarded {period}", dropped, levels=2)
    if not dropped:
        outline.remark(f"Nothing that bears on it was discarded {period}")
    outline.add("Rejected at any time", discards.unusable(about, record, story))
