"""The settings of one input table."""

from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

Format = Literal["csv", "jsonl", "json", "geojson", "parquet", "xlsx", "gtfs-rt", "gtfs", "siri-vm"]


class TableSettings(BaseModel):
    """Where a table is and, where the files do not show it, how to read it."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    path: str | Path | tuple[str | Path, ...] = Field(
        default=(), description="A file, a folder, a glob, or a list of them."
    )
    format: Format | None = Field(
        default=None, description="The files' format. By default their content shows it."
    )
    columns: tuple[str, ...] | None = Field(
        default=None, description="The name of every column, for a file with no header."
    )
    rename: dict[str, str] = Field(
        default_factory=dict,
        description='Headers that are not recognised, as { SiteID = "place" }. "" ignores one.',
    )
    id: tuple[str, ...] = Field(
        default=(),
        description='The headers that together name a bus or sensor, as ["station", "lane"]. '
        '"{file}" stands for the file\'s name.',
    )
    units: dict[str, str] = Field(
        default_factory=dict,
        description='The unit of a column, as { delay = "min", occupancy = "fraction" }. '
        "By default that in its header, else the usual one.",
    )
    wide: str | None = Field(
        default=None,
        description='For a file with a column named after each sensor: what they hold, as "count".',
    )
    crs: str | None = Field(
        default=None,
        description='The grid that positions are in, as "EPSG:2157". By default WGS 84 degrees.',
    )
    timezone: str | None = Field(
        default=None, description="The zone of this table's times, if it is not the run's."
    )
    time_marks: Literal["start", "end"] | None = Field(
        default=None,
        description="Whether a reading's time starts or ends its period. By default it ends it, "
        "unless its header says otherwise.",
    )
    day_starts: str | None = Field(
        default=None,
        pattern=r"^(0?\d|1[0-2]):[0-5]\d$",
        description='Where dates are service days: when one starts, as "04:00". Earlier times of '
        "day are on the next calendar day.",
    )
    day_first: bool | None = Field(
        default=None,
        description="Whether 03/04/2013 is 3 April. By default a day above 12 shows it.",
    )
    time_format: str | None = Field(
        default=None,
        description='A strftime pattern for unusual times, as "%d%m%Y %H%M", or "%H%M" '
        "for a time of day beside a date.",
    )
    time_unit: Literal["s", "ms", "us", "ns", "min", "h", "excel"] | None = Field(
        default=None,
        description="What a time that is a number counts, since 1970 or since the midnight of a "
        "date beside it; or `excel` for a spreadsheet's day numbers. "
        "By default each value's size shows it.",
    )
    decimal: Literal[".", ","] | None = Field(
        default=None, description="The decimal mark. By default the first rows show it."
    )
    swap_lon_lat: bool = Field(
        default=False, description="Whether the files have lon and lat the wrong way round."
    )
    separator: str | None = Field(
        default=None,
        pattern=r"^[\t !#-/:-@|~^]$",
        description="The character between fields. By default a comma, semicolon, tab or bar.",
    )
    encoding: str | None = Field(
        default=None,
        description="The text encoding. By default that of the byte-order mark, else UTF-8, "
        "with Windows-1252 for bytes that are not UTF-8.",
    )
    sheet: str | None = Field(
        default=None, description="A workbook's sheet. By default the one that has the columns."
    )
    members: tuple[str, ...] | None = Field(
        default=None, description='Which files of a zip file, as ["buses*.csv"]. By default all.'
    )
    missing: tuple[float, ...] = Field(
        default=(), description="Error codes that stand for a missing number, as [255, -1]."
    )
    gtfs: Path | None = Field(
        default=None,
        description="The static GTFS feed, zipped or as a folder. With it, stop visits, delays and "
        "headways are worked out from positions and trip ids. It also names GTFS-Realtime's lines.",
    )
    congestion_levels: tuple[Literal[1, 2, 3, 4], ...] = Field(
        default=(3, 4),
        description="GTFS-Realtime: the levels that count as congestion, of 1 (smooth), 2 (stop "
        "and go), 3 (congestion) and 4 (severe). With [], the feed's levels are ignored.",
    )

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, name: str | None) -> str | None:
        try:
            "a".encode(name or "utf-8")
        except (LookupError, ValueError):
            raise ValueError(f"{name!r} is not a text encoding; try cp1252 or utf-16") from None
        return name
