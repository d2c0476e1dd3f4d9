import json
import threading

import pytest

from liffey.errors import UserError
from liffey.services.kafka import Connection, KafkaSettings
from liffey.sinks.kafka import KafkaSink
from tests.liffey import rig
from tests.liffey.sinks.test_files import tick


def part(cluster, timeout):
    cluster.create("found", 1)
    config = {"reconnect.backoff.ms": 10, "reconnect.backoff.max.ms": 50}
    settings = KafkaSettings(brokers=cluster.address, topic="found", config=config)
    return KafkaSink(settings, "intervals", timeout).build("sink", 0, 1)


def test_a_write_waits_out_an_outage(cluster, told):
    sink = part(cluster, 60)
    sink.write_batch([tick("a")])
    cluster.set("down")
    writer = threading.Thread(target=sink.write_batch, args=([tick("b/c")],))
    writer.start()
    rig.until(lambda: "Trying again" in told())
    assert writer.is_alive()
    cluster.set("up")
    writer.join()
    messages = cluster.consume("found", 1)
    keys = [f"f/true/2024-01-01T00:00:00Z/{entity}" for entity in ("a", "b/c")]
    assert [message.key().decode() for message in messages] == keys
    assert [json.loads(message.value())["key"] for message in messages] == keys


def test_the_first_contact_waits_for_as_long_as_the_timeout_says(cluster, monkeypatch):
    waits = []
    monkeypatch.setattr(
        Connection, "partitions", lambda self, client, wait: waits.append(wait) or 1
    )
    part(cluster, 77).write_batch([tick("a")])
    assert waits == [77]


def test_an_outage_longer_than_the_timeout_is_an_error(cluster):
    sink = part(cluster, 60)
    sink.write_batch([tick("a")])
    cluster.set("down")
    sink._timeout = 0.1
    with pytest.raises(UserError, match="Run the same command again"):
        sink.write_batch([tick("b")])
