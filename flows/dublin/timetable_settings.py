"""The `[timetable]` section."""

from pydantic import Field

from liffey.runtime.settings import Section


class TimetableSettings(Section):
    off_route: float = Field(
        default=80, ge=10, le=500, description="Metres from its shape at which a bus is off route."
    )
    longest_gap: float = Field(
        default=240,
        gt=0,
        le=600,
        description="Seconds. A stop that is passed between reports further apart gets no time.",
    )
    bunching: float = Field(
        default=0.25,
        ge=0,
        le=1,
        description="Buses are bunched below this share of the planned headway.",
    )
    headway_gap: float = Field(
        default=1.5, ge=1, description="A headway above this multiple of the planned one is a gap."
    )
    longest_headway: float = Field(
        default=1800,
        gt=0,
        le=86_400,
        description="Seconds. Where the planned headway is longer, headways are not judged.",
    )
