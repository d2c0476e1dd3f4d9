"""The settings of a table whose rows may keep coming."""

import re
from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import parse_qsl, urlsplit

from pydantic import ConfigDict, Field, ValidationInfo, field_validator, model_validator

from liffey.formats.tables import TableSettings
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
    url: str | None = Field(
        default=None, description="A URL to poll. `${NAME}` stands for an environment variable."
    )
    updates_url: str | None = Field(
        default=None, description="GTFS-Realtime: the URL of the trip updates, which give delays."
    )
    headers: dict[str, str] = Field(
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

    @field_validator("url", "updates_url")
    @classmethod
    def _web_address(cls, url: str | None) -> str | None:
        if url is None or re.fullmatch(r"\$\{\w+\}", url):
            return url
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ValueError("it must start with http:// or https:// and a host; a file is a path")
        if parts.username is not None:
            raise ValueError('give a login as headers = { Authorization = "Basic ${NAME}" }')
        if not re.fullmatch(r"[!-~]+", url):
            raise ValueError("write spaces and other such characters as %20")
        parts.port  # noqa: B018 - raises ValueError for a port that is not one
        refuse_written_secrets(dict(parse_qsl(parts.query)))
        return url

    @field_validator("headers", "options")
    @classmethod
    def _no_secrets(cls, values: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        refuse_written_secrets(values, own=info.field_name == "options")
        return values

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        given = [name for name in ("path", "url", "kafka", "source") if getattr(self, name)]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} are each a source; keep one")
        needs = {"follow": "path", "updates_url": "url", "headers": "url", "options": "source"}
        for name, needed in needs.items():
            if getattr(self, name) and needed not in given:
                raise ValueError(f"{name} has a meaning only with {needed}; set that, or remove it")
        if not all(re.fullmatch(r"[\w.-]+", name, re.ASCII) for name in self.headers):
            raise ValueError("a name in headers may have only letters, digits and hyphens")
        return self
