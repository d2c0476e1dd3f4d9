"""Why a fluent held that the input gave outright."""

from collections.abc import Iterator
from dataclasses import replace

from liffey.explain.reasons.story import Event, State, Story, each_of, why
from liffey.explain.words.outline import Reason
from operators.columns.rows import NEVER
from operators.rules.given import Points, Spanning


@why.register
def _(step: Spanning | Points, state: State, story: Story) -> Iterator[Reason]:
    spans = story.replay.spans(state.node, state.entity)
    held = story.spans(state) or story.replay.at(state.node, state.entity, state.time)
    ended = sorted((span for span in spans if span.end < state.time), key=lambda span: -span.end)
    if not (held or ended):
        detail = "" if step.ahead == 1 else ": no row had given it"
        return story.stated(state, detail=detail)
    span = (held or ended)[0]
    event = _giving(step, replace(state, time=min(state.time, span.end)), span.value, story)
    if isinstance(step, Spanning):
        start, end = (story.times.short(int(event.row[c][0])) for c in ("time", "end"))
        given = f"gave it from {start} to {end}"
    else:
        length = story.times.length(step.ahead)
        given = f"gave it for the {length} up to {story.times.short(event.time)}"
    detail = "" if step.ahead == 1 else f": {'a' if held else 'the last'} row {given}"
    return story.stated(state, lambda: story.grounds([step.value], event), detail)


def _giving(step: Spanning | Points, state: State, value: str, story: Story) -> Event:
    """Return the latest event that gave a value at a time when it held."""
    events, time = state.node.inputs[0], state.time
    after, upto = (
        (NEVER, time - 1) if isinstance(step, Spanning) else (time - 1, time + step.ahead - 1)
    )
    for rows in story.replay.events(events, {"entity": state.entity}, after, upto):
        rows = rows.filter(step.value.column(rows).is_in([value]))
        if len(rows := rows.filter(rows["end"] >= time) if isinstance(step, Spanning) else rows):
            return each_of(events, rows.slice(len(rows) - 1))[0]
    raise AssertionError(f"no event gave {state}")
