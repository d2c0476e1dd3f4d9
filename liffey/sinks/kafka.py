"""A Kafka topic as a sink. A batch is done only once the brokers have it: at least once."""

import time
import zlib
from collections.abc import Callable
from typing import Any

from bytewax.outputs import DynamicSink, StatelessSinkPartition

from liffey.errors import UserError
from liffey.results import Published
from liffey.services.kafka import Connection, KafkaSettings, require_kafka
from liffey.sinks.messages import as_json, messages
from liffey.sinks.settings import Send

_DEFAULTS = {"enable.idempotence": True, "message.timeout.ms": 0}


class KafkaSink(DynamicSink[Published]):
    def __init__(self, kafka: KafkaSettings, send: Send, timeout: float) -> None:
        require_kafka()
        self._settings = kafka, send, timeout

    def build(self, step_id: str, worker_index: int, worker_count: int) -> "_Partition":
        return _Partition(*self._settings)


class _Partition(StatelessSinkPartition[Published]):
    def __init__(self, kafka: KafkaSettings, send: Send, timeout: float) -> None:
        self._topic, self._send, self._timeout = kafka.topic, send, timeout
        self._connection = Connection(kafka)
        self._producer: Any = None
        self._partitions = 0
        self._lost: Any = None

    def write_batch(self, items: list[Published]) -> None:
        from confluent_kafka import Producer

        if self._producer is None:  # Only one worker is ever given results.
            self._producer = self._connection.client(Producer, _DEFAULTS, {})
            self._partitions = self._connection.partitions(self._producer, self._timeout)
        for published in items:
            for entity, message in messages(published, self._send):
                self._produce(entity, message)
        self._wait(lambda: not self._producer.flush(0.2))

    def _produce(self, entity: str, message: dict[str, Any]) -> None:
        from confluent_kafka import KafkaException

        # An entity keeps to one partition, so that its updates are read in order.
        partition = zlib.crc32(entity.encode()) % self._partitions

        def queued() -> bool:
            try:
                self._producer.produce(
                    self._topic, as_json(message), message["key"], partition, self._delivered
                )
            except BufferError:
                self._producer.poll(0.2)
                return False
            except KafkaException as error:
                self._lost = error.args[0]
            return True

        self._wait(queued)

    def _delivered(self, error: Any, message: Any) -> None:
        if error is None:
            self._connection.outage.ended()
        else:
            self._lost = error

    def _wait(self, done: Callable[[], bool]) -> None:
        deadline, name = time.monotonic() + self._timeout, self._connection.name
        while not done():
            self._connection.check()
            if time.monotonic() > deadline:
                raise UserError(
                    f"{name}: no answer within {self._timeout:g} s. Run the same command again "
                    "when it is back, or raise the sink's timeout."
                )
        if self._lost is not None:
            cause = self._connection.describe(self._lost)
            raise UserError(f"{name} refused a message: {cause}. Check kafka.config and the topic.")
