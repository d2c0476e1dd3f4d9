"""Any Bytewax sink, as a sink of plain dicts."""

from collections.abc import Callable, Iterator
from typing import Any

import bytewax.operators as op
from bytewax.connectors import files
from bytewax.dataflow import Stream
from bytewax.outputs import DynamicSink, FixedPartitionedSink, Sink

from liffey.errors import UserError
from liffey.results import Published
from liffey.sinks.messages import as_json, messages
from liffey.sinks.reported import output
from liffey.sinks.settings import Send

KINDS = FixedPartitionedSink, DynamicSink


def attach_custom(
    step_id: str, stream: Stream[tuple[str, Published]], sink: Sink[Any], send: Send
) -> None:
    if not isinstance(sink, KINDS):
        raise UserError(
            f"A sink is a {type(sink).__name__}. "
            "It must be a Bytewax FixedPartitionedSink or DynamicSink."
        )
    shape, keyed = _shape(sink), isinstance(sink, FixedPartitionedSink)

    def items(result: tuple[str, Published]) -> Iterator[Any]:
        for entity, message in messages(result[1], send):
            yield (entity, shape(message)) if keyed else shape(message)

    output(step_id, op.flat_map(f"{step_id}_messages", stream, items), sink)


def _shape(sink: Sink[Any]) -> Callable[[dict[str, Any]], Any]:
    """Bytewax's own file and Kafka sinks cannot take dicts."""
    if isinstance(sink, files.FileSink | files.DirSink):
        return as_json
    if any(kind.__module__ == "bytewax.connectors.kafka" for kind in type(sink).__mro__):
        from bytewax.connectors.kafka import KafkaSinkMessage

        return lambda message: KafkaSinkMessage(message["key"], as_json(message))
    return lambda message: message
