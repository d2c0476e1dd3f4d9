import ctypes
import logging
from ctypes import c_char_p, c_int, c_size_t, c_void_p

import pytest

from tests.liffey import rig


@pytest.fixture(scope="session")
def right(tmp_path_factory):
    """The intervals and the updates of `rig.fleet()`."""
    intervals, updates = rig.expected(tmp_path_factory.mktemp("right"), rig.fleet())
    assert len(intervals) > 50
    return intervals, updates


@pytest.fixture
def told(caplog):
    """Gives all that has been logged so far."""
    caplog.set_level(logging.INFO, "liffey")
    return lambda: caplog.text


class Cluster:
    """librdkafka's mock broker, on loopback. Only its C interface can take it down."""

    def __init__(self):
        self._lib = ctypes.CDLL(pytest.importorskip("confluent_kafka.cimpl").__file__)
        error = ctypes.create_string_buffer(512)
        self._client = self._call("new", c_void_p, c_int(0), c_void_p(), error, c_size_t(512))
        self._mock = c_void_p(self._call("mock_cluster_new", c_void_p, c_void_p(self._client), 1))
        self.address = self._call("mock_cluster_bootstraps", c_char_p, self._mock).decode()

    def _call(self, name, result, *arguments):
        function = getattr(self._lib, f"rd_kafka_{name}")
        function.restype = result
        return function(*arguments)

    def create(self, topic, partitions):
        assert not self._call("mock_topic_create", c_int, self._mock, topic.encode(), partitions, 1)

    def set(self, state):
        assert not self._call(f"mock_broker_set_{state}", c_int, self._mock, 1)

    def close(self):
        self._call("mock_cluster_destroy", None, self._mock)
        self._call("destroy", None, c_void_p(self._client))

    def produce(self, topic, messages):
        """Send (partition, value) pairs."""
        from confluent_kafka import Producer

        producer = Producer({"bootstrap.servers": self.address})
        producer.list_topics(topic, 30)
        for partition, value in messages:
            producer.produce(topic, value, partition=partition)
        assert not producer.flush(30)

    def consume(self, topic, partitions):
        """Return every message."""
        from confluent_kafka import Consumer, TopicPartition

        config = {"group.id": "test", "enable.partition.eof": True, "fetch.wait.max.ms": 10}
        consumer = Consumer({"bootstrap.servers": self.address, **config})
        consumer.assign([TopicPartition(topic, index, 0) for index in range(partitions)])
        found = []
        while sum(bool(message.error()) for message in found) < partitions:
            found.append(consumer.poll(30))
        consumer.close()
        return [message for message in found if not message.error()]


@pytest.fixture
def cluster():
    cluster = Cluster()
    yield cluster
    cluster.close()
