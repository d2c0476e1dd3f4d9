"""The settings of one `[[sinks]]` entry."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from liffey.errors import UserError
from liffey.services.environment import refuse_written_secrets
from liffey.services.kafka import KafkaSettings
from liffey.services.plugins import ImportString
from liffey.storage.names import INTERVALS, REJECTED, SUMMARY, UPDATES

Format = Literal["csv", "jsonl", "parquet", "geojson"]
Send = Literal["intervals", "updates", "events"]

_SUFFIXES: dict[str, Format] = {
    ".csv": "csv",
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".parquet": "parquet",
    ".geojson": "geojson",
}
_RESULTS = (
    *(INTERVALS, UPDATES, REJECTED, SUMMARY, "probabilities.csv"),
    *("episodes.csv", "episodes.geojson", "passes.csv", "alerts.jsonl"),
)


class SinkSettings(BaseModel):
    """Where results go: one of `path`, `kafka` and `sink`."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )

    path: Path | None = Field(default=None, description="A file to write.")
    format: Format | None = Field(
        default=None, description="The file's format. By default its suffix shows it."
    )
    kafka: KafkaSettings | None = Field(default=None, description="A Kafka topic to write to.")
    timeout: float = Field(
        default=300,
        gt=0,
        le=1e7,
        description="Seconds to wait for Kafka in an outage before the run stops with an error.",
    )
    sink: ImportString | None = Field(
        default=None,
        description="Any Bytewax sink, or a class or function that makes one, as `module:name`.",
    )
    options: dict[str, Any] = Field(
        default_factory=dict,
        description="Keyword arguments for `sink`. `${NAME}` stands for an environment variable.",
    )
    send: Send = Field(
        default="intervals",
        description="Final `intervals`, the `updates` that a live run publishes at each query, "
        "or the `events` that the application reports.",
    )

    @property
    def file_format(self) -> Format | None:
        return self.format or (_SUFFIXES.get(self.path.suffix.lower()) if self.path else None)

    @field_validator("options")
    @classmethod
    def _no_secrets(cls, options: dict[str, Any]) -> dict[str, Any]:
        refuse_written_secrets(options, own=True)
        return options

    @model_validator(mode="after")
    def _one_sink(self) -> Self:
        if sum(each is not None for each in (self.path, self.kafka, self.sink)) != 1:
            raise ValueError("a sink needs exactly one of path, kafka and sink")
        if self.path and not self.file_format:
            raise ValueError(f"end the path with one of {', '.join(_SUFFIXES)}, or set format")
        for name, needed in (("format", "path"), ("options", "sink")):
            if getattr(self, name) and not getattr(self, needed):
                raise ValueError(f"{name} has a meaning only with {needed}; set that, or remove it")
        return self


def refuse_clashes(sinks: Iterable[SinkSettings], inputs: Iterable[Path], out: Path | None) -> None:
    """Refuse a file sink that would overwrite an input, a result or another sink's file."""
    paths = [sink.path for sink in sinks if sink.path]
    if not paths:
        return
    taken = {path.resolve(): "an input" for path in inputs}
    taken |= {(out / name).resolve(): "one of the results" for name in _RESULTS} if out else {}
    for path in paths:
        if what := taken.get(path.resolve()):
            raise UserError(f"sinks: {path} is {what}. Give the sink a path of its own.")
        taken[path.resolve()] = "written by two sinks"
