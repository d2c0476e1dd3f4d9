"""The settings of one `[[alerts]]` table."""

from pydantic import BaseModel, ConfigDict, Field, field_validator

from liffey.services.addresses import Headers, WebAddress

_YEAR = 366 * 86400


class AlertSettings(BaseModel):
    """When to alert, and whom."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", hide_input_in_errors=True, defer_build=True
    )

    fluent: str = Field(default="congestion", description="The fluent to watch.")
    values: tuple[str, ...] | None = Field(
        default=None, min_length=1, description="Only these values. By default all but `false`."
    )
    entities: tuple[str, ...] | None = Field(
        default=None, min_length=1, description="Only these entities, by id or name."
    )
    after: float = Field(
        default=30,
        ge=0,
        le=_YEAR,
        strict=True,
        description="Seconds of the feed's time for which it must have held without a break.",
    )
    clear_after: float = Field(
        default=300,
        ge=0,
        le=_YEAR,
        strict=True,
        description="Seconds of the feed's time for which it must have been over.",
    )
    silence: bool = Field(
        default=True, description="Also alert when a live feed has been silent for `idle` seconds."
    )
    webhook: WebAddress | None = Field(
        default=None,
        description="A URL to POST each alert to. `${NAME}` stands for an environment variable.",
    )
    headers: Headers = Field(
        default_factory=dict,
        description='Headers to send to it, as { Authorization = "Bearer ${TOKEN}" }.',
    )
    timeout: float = Field(
        default=10, gt=0, le=600, description="Seconds to wait for the webhook's answer."
    )

    @field_validator("values", "entities", mode="before")
    @classmethod
    def _as_texts(cls, given: object) -> object:
        """People write `values = [true]`, `entities = [1204]` and `values = "late"`."""

        def text(item: object) -> object:
            return str(item).lower() if isinstance(item, int) else item

        if given is None:
            return None
        return [text(item) for item in (given if isinstance(given, list | tuple) else [given])]
