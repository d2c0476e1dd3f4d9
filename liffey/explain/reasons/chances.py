"""How a value came to have its probability."""

from collections.abc import Iterator
from functools import partial

from liffey.explain.reasons.story import Event, Story, each_of, whence
from liffey.explain.words import wording
from liffey.explain.words.outline import Reason
from operators.probability import Chances, Smooth

_SHOWN = 3


@whence.register
def _(step: Chances, event: Event, story: Story) -> Iterator[Reason]:
    node, entity, value = event.node, event.entity(()), event.row["value"].tolist()[0]
    causes = [
        each
        for events in step.inputs
        for rows in story.replay.events(events, {"entity": entity}, event.time - 1, event.time)
        for each in each_of(events, step.effects(events, rows, value))
    ]
    causes.sort(key=lambda cause: -max(cause.row["begins"][0], cause.row["ends"][0]))
    for cause in causes[:_SHOWN]:
        begins, ends = cause.row["begins"][0], cause.row["ends"][0]
        if begins or ends:
            terms = [rule.condition for rule in step.rules if rule.events is cause.node]
            yield Reason(
                f'At {story.times.short(event.time)}, an event in "{cause.node.name}" '
                f"{'began' if begins else 'ended'} it with probability {max(begins, ends):.3g}",
                partial(story.grounds, terms, cause),
            )
    about = {"entity": entity, "value": value}
    for rows in story.replay.events(node, about, event.time - step.expiry - 1, event.time - 1):
        before = each_of(node, rows.slice(len(rows) - 1))[0]
        if chance := before.row["probability"][0]:
            text = f"Its probability had been {chance:.3g} from {story.times.short(before.time)}"
            yield Reason(text, partial(story.whence, before))
        break


@whence.register
def _(step: Smooth, event: Event, story: Story) -> Iterator[Reason]:
    earlier = story.before(event)
    assert earlier
    if "mean" in event.columns and (mean := wording.written(event.row["mean"][0])) != "missing":
        span = story.times.length(step.ahead)
        yield Reason(f"The mean probability was {mean} over a span of up to {span} that covers it")
    yield from story.whence(earlier)
