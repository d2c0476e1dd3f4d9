"""What the Kafka source and the Kafka sink share: settings, and what an error means."""

import importlib.util
import logging
import time
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, field_validator

from liffey.errors import UserError
from liffey.services.environment import expand, hide, refuse_written_secrets
from liffey.services.outage import Outage

GROUP = "liffey"
"""A consumer must name a group, though ours never joins it."""
_REFUSALS = ("AUTHENTICATION", "AUTHORIZATION", "SASL")
_INTERRUPTED = ("Broker transport failure", "Timed out", "Disconnected")
"""librdkafka reports a SASL handshake that was cut short with the code for a wrong password."""
_log = logging.getLogger("liffey")


class KafkaSettings(BaseModel):
    """One topic of one cluster."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )

    brokers: tuple[str, ...] = Field(min_length=1, description="Brokers, each as `host:port`.")
    topic: str = Field(pattern=r"^[A-Za-z0-9._-]+$", description="The topic.")
    config: dict[str, str | bool | int | float] = Field(
        default={},
        description="librdkafka properties, such as `security.protocol`. `${NAME}` in a value "
        "stands for an environment variable.",
    )

    @field_validator("brokers", mode="before")
    @classmethod
    def _listed(cls, brokers: object) -> object:
        return [b.strip() for b in brokers.split(",")] if isinstance(brokers, str) else brokers

    @field_validator("config", mode="before")
    @classmethod
    def _dotted(cls, config: object) -> object:
        """TOML reads an unquoted `sasl.username` as a table within a table."""
        if not isinstance(config, dict):
            return config
        while any(isinstance(value, dict) for value in config.values()):
            flat: dict[str, Any] = {}
            for name, value in config.items():
                inner = isinstance(value, dict)
                flat |= {f"{name}.{k}": v for k, v in value.items()} if inner else {name: value}
            config = flat
        refuse_written_secrets(config)
        return config


def require_kafka() -> None:
    if importlib.util.find_spec("confluent_kafka") is None:
        raise UserError(
            "Kafka needs the extra liffey[kafka]. Install it: pip install confluent-kafka"
        )


class Connection:
    """Makes a client, and sorts what librdkafka reports into outages and refusals."""

    def __init__(self, settings: KafkaSettings) -> None:
        require_kafka()
        self.name = f"Kafka topic {settings.topic} at {','.join(settings.brokers)}"
        self.outage = Outage(self.name)
        self._settings = settings
        self._refusal: str | None = None
        self._group_refused = False

    def client(self, kind: Any, defaults: dict[str, Any], fixed: dict[str, Any]) -> Any:
        """Return a Consumer or Producer. The user's properties beat `defaults`, never `fixed`."""
        from confluent_kafka import KafkaException

        own = {
            name: expand(value, self.name) if isinstance(value, str) else value
            for name, value in self._settings.config.items()
        }
        quiet = logging.getLogger("liffey.librdkafka")
        quiet.propagate = False  # It repeats what `report` is told, several times a second.
        quiet.handlers = [logging.NullHandler()]
        brokers = expand(",".join(self._settings.brokers), self.name)
        ours = {"bootstrap.servers": brokers, "error_cb": self.report}
        try:
            return kind({**defaults, **own, **fixed, **ours, "logger": quiet})
        except KafkaException as error:
            cause = self.describe(error.args[0])
            raise UserError(f"{self.name}: {cause}. Correct kafka.config.") from None

    def partitions(self, client: Any, timeout: float) -> int:
        """Return how many partitions the topic has, once the cluster answers."""
        from confluent_kafka import KafkaException

        name, deadline = self._settings.topic, time.monotonic() + timeout
        while (left := deadline - time.monotonic()) > 0:
            try:
                topic = client.list_topics(name, min(left, 3)).topics[name]
            except KafkaException:
                client.poll(0)
                self.check()
                continue
            if topic.error is None:
                self.outage.ended()
                return len(topic.partitions)
            if "LEADER" not in topic.error.name():  # A new topic has none for a moment.
                raise UserError(f"{self.name}: {self.describe(topic.error)}. Check kafka.topic.")
            time.sleep(0.2)
        raise UserError(
            f"{self.name}: no answer within {timeout:g} s. Check kafka.brokers, or raise timeout."
        )

    def describe(self, error: Any) -> str:
        return hide(error.str())

    def report(self, error: Any) -> None:
        """Take note of a KafkaError. librdkafka itself reconnects, with back-off."""
        refused = any(word in error.name() for word in _REFUSALS)
        if error.name() == "GROUP_AUTHORIZATION_FAILED":
            if not self._group_refused:
                _log.warning(
                    "%s: the account has no rights to the consumer group %r. Reading goes on "
                    "without it. To quiet this, set group.id in kafka.config to a permitted one.",
                    self.name,
                    self._settings.config.get("group.id", GROUP),
                )
            self._group_refused = True
        elif error.fatal() or (refused and not any(each in error.str() for each in _INTERRUPTED)):
            self._refusal = self.describe(error)
        else:
            self.outage.failed(self.describe(error))

    def check(self) -> None:
        """Raise if the cluster has refused us, which no waiting will mend."""
        if self._refusal:
            raise UserError(f"{self.name}: {self._refusal}. Check kafka.config and its rights.")
