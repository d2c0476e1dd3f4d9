"""Joining a sink to the stream of results. Each kind is imported only when it is used."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liffey.services import plugins
from liffey.sinks.settings import SinkSettings

if TYPE_CHECKING:
    from bytewax.dataflow import Stream
    from bytewax.outputs import Sink

    from liffey.results import Published

Locate = Callable[[str, str], Mapping[str, Any] | None]
"""Gives the GeoJSON geometry of a fluent's entity, if it has a place."""


def attach_sink(
    step_id: str,
    stream: "Stream[tuple[str, Published]]",
    sink: "SinkSettings | Sink[Any]",
    locate: Locate,
    folder: Path | None = None,
) -> None:
    """Send results to the sink that settings describe, or to any Bytewax sink.

    Such a sink gets final intervals, or updates if it has an attribute `send = "updates"`.
    `folder` is that of the settings file, where the module of a user's own sink may lie.
    """
    import bytewax.operators as op

    from liffey.sinks.custom import KINDS, attach_custom
    from liffey.sinks.reported import output

    if not isinstance(sink, SinkSettings):
        updates = getattr(sink, "send", None) == "updates"
        attach_custom(step_id, stream, sink, "updates" if updates else "intervals")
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
        output(step_id, stream, FileSink(sink.path, sink.file_format, sink.send, locate))
