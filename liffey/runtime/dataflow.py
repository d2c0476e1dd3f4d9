"""The dataflow of an application: the clock, the rules, and the sinks."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import bytewax.operators as op
from bytewax.dataflow import Dataflow, Stream

from liffey.alerts import Subjects, attach_alerts
from liffey.clock.clock import Reading
from liffey.results.published import as_reported
from liffey.results.shares import Outcome, Share
from liffey.runtime import agreement
from liffey.runtime.reading import read
from liffey.runtime.sink import FolderSink
from liffey.sinks import attach_sink, check_events, refuse_clashes, sent_to
from liffey.sinks.reported import output
from operators.engine.dataflow import attach
from operators.engine.exchange import FIRST_KEY
from operators.engine.failures import reporting
from operators.engine.logic import TickLogic
from operators.engine.publish import Answer

if TYPE_CHECKING:
    from liffey.runtime.application import Application


def build(app: "Application", sinks: Sequence[Any] = ()) -> Dataflow:
    """`sinks` are Bytewax sinks, besides the folder and those in the settings."""
    refuse_clashes(app.settings.sinks, app.files, app.out)
    sinks = [*app.settings.sinks, *sinks]
    sent = {*map(sent_to, sinks), *(["updates"] if app.settings.alerts else [])}
    if "events" in sent:
        check_events({rule.name: rule.kinds for rule in app.contents.events.values()})
    sink_steps = app.recovery.lay_out(sinks)
    flow = Dataflow("liffey")
    if app.apart:
        agreement.compare(flow, app.record)
    readings, parts = read(flow, app)
    of_reading = partial(Share.of_reading, keep=app.keeps_input)
    of_answer = partial(Share.of_answer, app.contents, sent=sent)
    # The clock's source has already compared the rules, together with the settings.
    answered = answers(app, readings, parts=parts, accept_changes=True)
    shares = op.merge(
        "shares",
        op.map("format input", readings, reporting("results")(of_reading)),
        op.map("format answers", answered, reporting("results")(of_answer)),
    )
    together = op.key_on("together", shares, lambda share: FIRST_KEY)
    outcomes = op.stateful_batch("collect", together, lambda saved: _Collect(app.shards + parts))
    output("folder", outcomes, FolderSink(app))
    if sent:
        published = op.map("published", outcomes, lambda item: ("results", item[1].published()))
        for step, sink in zip(sink_steps, sinks, strict=True):
            attach_sink(
                step,
                published,
                sink,
                app.locate,
                app.settings.folder,
                app.settings.days,
            )
        if app.settings.alerts:
            attach_alerts("alerts", published, app.settings.alerts, _subjects(app), app.out)
    return flow


def answers(
    app: "Application", readings: Stream[Reading], *, parts: int = 1, accept_changes: bool = False
) -> Stream[Answer]:
    """Run the rules. Each shard's answer to each tick stays on the shard's worker."""
    keyed = attach(
        op.map("batches", readings, lambda reading: reading.batch),
        app.outputs,
        revised=[*app.reported, *app.details],
        reported=list(app.reported),
        resumable=app.resumable,
        shards=app.shards,
        locations=app.recovery.layout.locations,
        even=app.recovery.layout.even,
        parts=parts,
        accept_changes=accept_changes,
    )
    return op.key_rm("answers", keyed)


def _subjects(app: "Application") -> Subjects:
    names = {name: app.names.get("|".join(node.key), {}) for name, node in app.reported.items()}
    dates = isinstance(as_reported(0, app.times), str)
    return Subjects(names, app.locate, app.settings.timezone if dates else None)


class _Collect(TickLogic):
    def sender(self, item: Share) -> Hashable:
        return item.sender

    def on_ticks(self, ticks: Sequence[Mapping[Any, Share]]) -> list[Outcome]:
        return [Outcome([items[sender] for sender in sorted(items)]) for items in ticks]
