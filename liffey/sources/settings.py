"""The settings of a table whose rows may keep coming."""

from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from liffey.formats.tables import TableSettings
from liffey.services.addresses import Headers, WebAddress
from liffey.services.environment import refuse_written_secrets
from liffey.services.kafka import KafkaSettings
from liffey.services.plugins import ImportString


class KafkaSourceSettings(KafkaSettings):
    """A topic to read."""

    start: Literal["earliest", "latest"] = Field(
        default="earliest", description="Where a run with no saved state begins."
    )
    stop_at_end: bool = Field(
        default=False, description="End at the topic's last message instead of waiting for more."
    )


class StreamSettings(TableSettings):
    """Where a stream comes from: one of `path`, `url`, `kafka` and `source`."""

    model_config = ConfigDict(hide_input_in_errors=True, defer_build=True)

    follow: bool = Field(
        default=False,
        description='Keep reading `path` as it grows and as files appear. `path = "-"` reads '
        "standard input.",
    )
    url: WebAddress | None = Field(
        default=None, description="A URL to poll. `${NAME}` stands for an environment variable."
    )
    updates_url: WebAddress | None = Field(
        default=None, description="GTFS-Realtime: the URL of the trip updates, which give delays."
    )
    headers: Headers = Field(
        default_factory=dict,
        description='Headers to send to both URLs, as { x-api-key = "${NTA_KEY}" }.',
    )
    interval: float = Field(
        default=30, gt=0, le=86_400, description="Seconds between requests to a URL."
    )
    timeout: float = Field(
        default=20,
        gt=0,
        le=86_400,
        description="Seconds to wait for a URL's answer, or for Kafka's first.",
    )
    kafka: KafkaSourceSettings | None = Field(default=None, description="A Kafka topic to read.")
    source: ImportString | None = Field(
        default=None,
        description="Any Bytewax source, or a class or function that makes one, as `module:name`.",
    )
    options: dict[str, Any] = Field(
        default_factory=dict,
        description="Keyword arguments for `source`. `${NAME}` stands for an environment variable.",
    )

    @property
    def stdin(self) -> bool:
        return self.path in ("-", ("-",), Path("-"))

    @property
    def live(self) -> bool:
        """Whether this is anything but finished files."""
        return bool(self.follow or self.stdin or self.url or self.kafka or self.source)

    @field_validator("options")
    @classmethod
    def _no_secrets(cls, options: dict[str, Any]) -> dict[str, Any]:
        refuse_written_secrets(options, own=True)
        return options

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = [name for name in ("path", "url", "kafka", "source") if getattr(self, name)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are each a source; keep one")
        needs = {"follow": "path", "updates_url": "url", "headers": "url", "options": "source"}
        for name, needed in needs.items():
            if getattr(self, name) and needed not in given:
                raise ValueError(f"{name} has a meaning only with {needed}; set that, or remove it")
        return self
