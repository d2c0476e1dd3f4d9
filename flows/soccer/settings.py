"""The settings of `liffey soccer`."""

from typing import Literal

from pydantic import Field, field_validator

from liffey.runtime.settings import RunSettings
from liffey.sources import StreamSettings
from operators.engine.window import Window

Pitch = tuple[float, float, float, float]
"""Least x, least y, greatest x, greatest y."""
Part = Literal["match", "period"]


class Settings(RunSettings):
    """Lengths are in metres and times in seconds. `window` is the worlds', and counts events."""

    window: int = Field(
        20, ge=1, le=1000, description="Uncertain events that stay open. 1 decides each at once."
    )
    max_lag: float = Field(
        4, ge=0, le=60, description="Seconds for which they stay open: enough for a pass to arrive."
    )
    max_worlds: int = Field(
        256, ge=1, le=100_000, description="Distinct worlds kept. The notes say if any is dropped."
    )
    reach: float = Field(
        1, gt=0, le=10, description="Metres at which a player is as likely as not at the ball."
    )
    acceleration: float = Field(
        5, gt=0, le=1e6, description="m/s². More than drag and grass do to a passed ball."
    )
    noise: float | None = Field(
        None,
        ge=0,
        le=100,
        description="The standard deviation of a coordinate. By default estimated each second.",
    )
    ball: str = Field(
        "ball",
        min_length=1,
        coerce_numbers_to_str=True,
        description="The ball's name in the `object` column, in any case.",
    )
    pitch: Pitch = Field(
        (0, 0, 105, 68), description="The lines: least x, least y, greatest x, greatest y."
    )
    per: tuple[Part, ...] = Field((), description="The columns that passes.csv adds to each pass.")
    positions: StreamSettings | None = Field(None, description="Where the positions come from.")
    step: float = Field(1, ge=1e-3, le=3600, description="Seconds between query times.")
    lateness: float = Field(
        5, ge=1e-6, le=86_400, description="Seconds. A row further behind its query time is late."
    )

    @property
    def timing(self) -> Window:
        return Window(self.lateness, self.step)

    @field_validator("pitch")
    @classmethod
    def _has_an_area(cls, pitch: Pitch) -> Pitch:
        if pitch[0] >= pitch[2] or pitch[1] >= pitch[3]:
            raise ValueError("write it as [least x, least y, greatest x, greatest y]")
        return pitch
