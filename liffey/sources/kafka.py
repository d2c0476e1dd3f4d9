"""A Kafka topic as a source.

Bytewax's own KafkaSource stops at the first error and waits for ever on a dead broker, so this
one drives the consumer itself. Offsets live in the recovery state, not in a consumer group.
"""

import logging
from typing import Any

from liffey.formats.schema import Schema
from liffey.services.kafka import Connection, require_kafka
from liffey.sources.background import BackgroundSource, Control, Steps
from liffey.sources.messages import Messages
from liffey.sources.settings import KafkaSourceSettings, StreamSettings

_log = logging.getLogger("liffey")
_DEFAULTS = {"group.id": "liffey", "queued.max.messages.kbytes": 8192}
_FIXED = {"enable.auto.commit": False, "auto.offset.reset": "error", "enable.partition.eof": True}


def kafka_source(
    kafka: KafkaSourceSettings, settings: StreamSettings, schema: Schema, timezone: str
) -> BackgroundSource:
    require_kafka()

    def read(part: str, state: Any, control: Control) -> Steps:
        offset, ours = state or (None, None)
        messages = Messages(part, settings, schema, timezone, ours)
        return _consume(kafka, int(part[len(kafka.topic) + 1 : -1]), offset, messages, control)

    return BackgroundSource(lambda: _partitions(kafka, settings.timeout), read)


def _partitions(kafka: KafkaSourceSettings, timeout: float) -> list[str]:
    from confluent_kafka import Consumer

    connection = Connection(kafka)
    consumer = connection.client(Consumer, _DEFAULTS, _FIXED)
    try:
        return [f"{kafka.topic}[{i}]" for i in range(connection.partitions(consumer, timeout))]
    finally:
        consumer.close()


def _consume(
    kafka: KafkaSourceSettings,
    index: int,
    offset: int | None,
    messages: Messages,
    control: Control,
) -> Steps:
    from confluent_kafka import OFFSET_BEGINNING, OFFSET_END, Consumer, KafkaError, TopicPartition

    connection = Connection(kafka)
    consumer = connection.client(Consumer, _DEFAULTS, _FIXED)
    start = OFFSET_END if kafka.start == "latest" else OFFSET_BEGINNING
    try:
        consumer.assign([TopicPartition(kafka.topic, index, start if offset is None else offset)])
        at_end = False
        while not control.stop.is_set():
            before, values = offset, []
            for message in consumer.consume(2000, 0.1):
                error = message.error()
                if error is None:
                    offset, at_end, control.caught_up = message.offset() + 1, False, False
                    values += [message.value()] if message.value() else []
                elif error.code() == KafkaError._PARTITION_EOF:
                    offset, at_end = message.offset(), True
                elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                    _log.warning(
                        "%s no longer has offset %s. Reading on from the oldest that it has.",
                        messages.source,
                        offset,
                    )
                    consumer.assign([TopicPartition(kafka.topic, index, OFFSET_BEGINNING)])
                else:
                    connection.report(error)
            connection.check()
            if offset != before:
                connection.outage.ended()
                yield messages.block(values), (offset, messages.state)
            control.caught_up = at_end or connection.outage.failures > 0
            if at_end and kafka.stop_at_end:
                return
    finally:
        consumer.close()
