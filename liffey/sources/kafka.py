"""A Kafka topic as a source.

Bytewax's own KafkaSource stops at the first error and waits for ever on a dead broker, so this
one drives the consumer itself. Offsets live in the recovery state, not in a consumer group.
"""

import logging
from contextlib import closing, suppress
from typing import Any

from liffey.formats.schema import Schema
from liffey.services.kafka import GROUP, Connection, require_kafka
from liffey.sources.background import BackgroundSource, Control, Steps
from liffey.sources.messages import Messages
from liffey.sources.settings import KafkaSourceSettings, StreamSettings

_log = logging.getLogger("liffey")
_DEFAULTS = {"group.id": GROUP, "queued.max.messages.kbytes": 8192}
_FIXED = {"enable.auto.commit": False, "auto.offset.reset": "error", "enable.partition.eof": True}
_RESUMED_TIMEOUT = 300
"""Brokers that a job has read from before are no wrong setting, and so get longer by default."""


def kafka_source(
    kafka: KafkaSourceSettings, settings: StreamSettings, schema: Schema, timezone: str
) -> BackgroundSource:
    require_kafka()

    def parts() -> list[str]:
        from confluent_kafka import Consumer

        patient = source.resumed and "timeout" not in settings.model_fields_set
        connection = Connection(kafka)
        with closing(connection.client(Consumer, _DEFAULTS, _FIXED)) as client:
            count = connection.partitions(client, _RESUMED_TIMEOUT if patient else settings.timeout)
        return [f"{kafka.topic}[{index}]" for index in range(count)]

    def read(part: str, state: Any, control: Control) -> Steps:
        offset, ours, *stamps = state or (None, None)
        messages = Messages(part, settings, schema, timezone, ours)
        index = int(part[len(kafka.topic) + 1 : -1])
        # All that is in a partition which was added while the job was stopped is new.
        latest = kafka.start == "latest" and not (control.added and offset is None)
        with closing(_Reader(kafka, index, latest, control, offset, *stamps)) as reader:
            yield from reader.steps(messages)

    source = BackgroundSource(parts, read, anywhere=True)
    return source


class _Reader:
    """One partition's consumer. `offset` is the next to read.

    `stamp` is the highest timestamp read so far. While `rereading`, messages up to it are skipped.
    """

    def __init__(
        self,
        kafka: KafkaSourceSettings,
        index: int,
        latest: bool,
        control: Control,
        offset: int | None,
        stamp: int = -1,
        rereading: bool = False,
    ) -> None:
        from confluent_kafka import Consumer

        self._kafka, self._index, self._latest, self._control = kafka, index, latest, control
        self._offset, self._stamp, self._rereading = offset, stamp, rereading
        self._connection = Connection(kafka)
        self._consumer = self._connection.client(Consumer, _DEFAULTS, _FIXED)

    def close(self) -> None:
        self._consumer.close()

    def steps(self, messages: Messages) -> Steps:
        from confluent_kafka import KafkaError

        end, lost, at_end = None, True, False
        while not self._control.stop.is_set():
            before, values = self._offset, []
            if lost and (high := self._seek(messages.source)) is not None:
                self._connection.outage.ended()
                lost, end = False, high if end is None else min(end, high)
            stop = end if self._kafka.stop_at_end else None
            for message in self._consumer.consume(2000, 0.1):
                if (error := message.error()) is None:
                    at_end = stop is not None and message.offset() >= stop
                    if at_end:
                        break
                    self._offset, self._control.caught_up = message.offset() + 1, False
                    values += [message.value()] if self._is_new(message) else []
                elif error.code() == KafkaError._PARTITION_EOF:
                    self._offset, at_end = message.offset(), True
                elif error.code() == KafkaError._AUTO_OFFSET_RESET:
                    lost = True
                else:
                    self._connection.report(error)
            self._connection.check()
            if self._offset != before:
                self._connection.outage.ended()
                block = messages.block(values)
                yield block, (self._offset, messages.state, self._stamp, self._rereading)
            self._control.caught_up = at_end or self._connection.outage.failures > 0
            if stop is not None and not lost and (at_end or (self._offset or 0) >= stop):
                return

    def _is_new(self, message: Any) -> bool:
        stamp = message.timestamp()[1]
        self._rereading = self._rereading and stamp <= self._stamp
        self._stamp = max(stamp, self._stamp)
        return bool(message.value()) and not self._rereading

    def _seek(self, name: str) -> int | None:
        """Go to the next offset, or the best there is. Return the end, or None in an outage."""
        from confluent_kafka import KafkaException, TopicPartition

        ends = None
        with suppress(KafkaException):  # The client reports the cause by itself.
            ends = self._consumer.get_watermark_offsets(
                TopicPartition(self._kafka.topic, self._index), 1
            )
        if ends is None or min(ends) < 0:
            return None
        low, high = ends
        if self._offset is None:
            self._offset = high if self._latest else low
        elif self._offset < low:
            _log.warning(
                "%s has deleted %d messages that were not yet read. Reading on from its oldest.",
                name,
                low - self._offset,
            )
            self._offset = low
        elif self._offset > high:
            self._rereading = not self._latest and self._stamp >= 0
            _log.warning(
                "%s ends at offset %d, but %d was next: it was cut or made anew. Reading on %s.",
                name,
                high,
                self._offset,
                "from its first message that is newer" if self._rereading else "from its end",
            )
            self._offset = low if self._rereading else high
        self._consumer.assign([TopicPartition(self._kafka.topic, self._index, self._offset)])
        return int(high)
