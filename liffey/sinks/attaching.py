"""Joining a sink to the stream of results. Each kind is imported only when it is used."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

from liffey.errors import UserError
from liffey.services import plugins
from liffey.sinks.settings import Send, SinkSettings

if TYPE_CHECKING:
    from bytewax.dataflow import Stream
    from bytewax.outputs import Sink

    from liffey.results import Published
    from liffey.sinks.spellings import Locate
    from liffey.storage.days import Days


def attach_sink(
    step_id: str,
    stream: "Stream[tuple[str, Published]]",
    sink: "SinkSettings | Sink[Any]",
    locate: "Locate",
    folder: Path | None = None,
    days: "Days | None" = None,
) -> None:
    """Send results to the sink that settings describe, or to any Bytewax sink.

    Such a sink gets final intervals, unless its attribute `send` is "updates" or "events".
    `folder` is that of the settings file, where the module of a user's own sink may lie.
    """
    import bytewax.operators as op

    from liffey.sinks.custom import KINDS, attach_custom
    from liffey.sinks.reported import output

    if not isinstance(sink, SinkSettings):
        attach_custom(step_id, stream, sink, sent_to(sink))
    elif sink.sink:
        own = plugins.load(sink.sink, sink.options, KINDS, folder)
        attach_custom(step_id, stream, own, sink.send)
    elif sink.kafka:
        from liffey.sinks.kafka import KafkaSink

        results = op.key_rm(f"{step_id}_unkey", stream)
        output(step_id, results, KafkaSink(sink.kafka, sink.send, sink.timeout))
    else:
        from liffey.sinks.files import FileSink

        assert sink.path and sink.file_format
        output(step_id, stream, FileSink(sink.path, sink.file_format, sink.send, locate, days))


def sent_to(sink: object) -> Send:
    """A sink of the user's may have a `send` of its own that is a method, and says nothing."""
    send: Any = getattr(sink, "send", None)
    return send if send in get_args(Send) else "intervals"


def check_events(events: Mapping[str, Collection[str]]) -> None:
    """Refuse to send events that there are not, or whose columns a message needs for itself."""
    if not events:
        raise UserError(
            'A sink has send = "events", but this application reports only fluents. '
            "Add the events to the Application's rules, or send intervals or updates."
        )
    for name, columns in events.items():
        for column in {"event", "key"}.intersection(columns):
            raise UserError(f"{name}: a sink needs the name {column!r}. Rename that column.")
