"""A city's settings."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from flows.dublin.field_settings import FieldSettings
from flows.dublin.timetable_settings import TimetableSettings
from liffey.errors import UserError
from liffey.formats.tables import TableSettings
from liffey.runtime.settings import RunSettings, Section, load
from liffey.services.plugins import ImportString
from liffey.sources import StreamSettings
from liffey.storage.partial import writing

_OWN_STREAM = re.compile(r"\s*(buses|readings)\s*[.=]")
_SIMULATED = "truth.csv"
"""A file that only the built-in city has. It is written first, to mark the folder as ours."""


class Thresholds(Section):
    """The numbers in the paper's rules."""

    low: float = Field(0.3, ge=0, description="A level is `low` below this share of the maximum.")
    high: float = Field(0.7, ge=0, description="A level is `high` from this share of the maximum.")
    decreasing: float = Field(0.9, ge=0, description="Flow decreases below this ratio to the last.")
    increasing: float = Field(1.1, ge=0, description="Flow increases above this ratio to the last.")
    shortest_gap: float = Field(0.5, ge=0, description="Periods. Closer readings show no trend.")
    longest_gap: float = Field(1.5, gt=0, le=1e3, description="Periods. Further ones show none.")
    early: float = Field(-60, description="Seconds of delay below which a bus is `early`.")
    late: float = Field(360, description="Seconds of delay from which a bus is `late`.")
    line_deadline: float = Field(
        600, gt=0, le=1e8, description="Seconds that a report keeps a bus on its line."
    )
    line_share: float = Field(
        0.8, ge=0, le=1, description="The share of punctual buses on a punctual line."
    )
    shortest_leg: float = Field(15, gt=0, description="Seconds. A shorter leg shows no speed.")
    longest_leg: float = Field(
        45, gt=0, le=1e5, description="Seconds. A longer leg shows no speed."
    )
    top_speed: float = Field(31, gt=0, description="m/s. A faster leg is a fault of the GPS.")
    unsafe_speed: float = Field(
        25, gt=0, description="m/s. Two legs running above it are `unsafe`."
    )
    speed_change: float = Field(14, gt=0, description="m/s. A greater change is `uncomfortable`.")
    style_deadline: float = Field(
        120, gt=0, le=1e8, description="Seconds that a driving style lasts at most."
    )
    opinion_deadline: float = Field(
        600, gt=0, le=1e8, description="Seconds that a report gives the buses an opinion."
    )

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        for low, high in (
            ("low", "high"),
            ("decreasing", "increasing"),
            ("shortest_gap", "longest_gap"),
            ("early", "late"),
            ("shortest_leg", "longest_leg"),
        ):
            if getattr(self, low) > getattr(self, high):
                raise ValueError(f"{low} is above {high}; swap them")
        return self


class Settings(RunSettings):
    rules: Literal["field", "paper"] = Field("field", description="The rule set.")
    adaptive: bool = Field(True, description="Whether noisy sources are found and left out.")
    policy: Literal["discard", "prefer_sensors", "prefer_buses", "weigh"] | None = Field(
        None,
        description="Who decides when sensors and buses differ. By default `weigh`, "
        "and `prefer_sensors` under the paper's rules.",
    )
    radius: float = Field(100, gt=0, le=10_000, description="Metres within which things are close.")
    neighbour_radius: float = Field(
        50, ge=0, le=10_000, description="Metres within which two sensors are neighbours."
    )
    period: float = Field(360, ge=1, le=86_400, description="Seconds that one reading covers.")
    report: bool = Field(True, description="Whether to write report.html.")
    baseline: Path | tuple[Path, ...] = Field(
        (), description="The results folders of earlier runs, which the report compares with."
    )
    buses: StreamSettings | None = Field(None, description="The buses' reports.")
    readings: StreamSettings | None = Field(None, description="The sensors' readings.")
    sensors: TableSettings | None = Field(None, description="Where the sensors are.")
    places: TableSettings | None = Field(None, description="The places of interest.")
    own_noise: ImportString | None = Field(
        None,
        description="Your function that gives fluents per bus or sensor, as `module:name`. "
        "A source's rows are discarded while one holds.",
    )
    own_rules: ImportString | None = Field(
        None, description="Your function that gives more fluents to report, as `module:name`."
    )
    thresholds: Thresholds = Field(
        default_factory=lambda: Thresholds.model_validate({}),
        description="The numbers in the paper's rules.",
    )
    field: FieldSettings = Field(
        default_factory=lambda: FieldSettings.model_validate({}),
        description="The numbers in the field rules.",
    )
    timetable: TimetableSettings = Field(
        default_factory=TimetableSettings,
        description="How buses are followed along their trips, where `[buses]` has `gtfs`.",
    )

    @property
    def baselines(self) -> tuple[Path, ...]:
        return (self.baseline,) if isinstance(self.baseline, Path) else self.baseline


def load_settings(
    file: Path | str | None = None, out: Path | str = "out", overrides: Sequence[str] = ()
) -> Settings:
    """Read a city's TOML file. With none, the built-in city is written to `out`/city and used."""
    if file is None and not any(map(_OWN_STREAM.match, overrides)):
        return load(Settings, _built_in(Path(out) / "city"), overrides, ours=True)
    return load(Settings, None if file is None else Path(file), overrides)


def _built_in(folder: Path) -> Path:
    from flows.dublin.simulation import write_city

    # Several processes may do this at once, so each file is moved into place whole.
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if any(folder.glob("[!.]*")) and not (folder / _SIMULATED).exists():
            raise UserError(
                f"{folder} has other files, and the built-in city would be written there. "
                "Give another --out, or name your own city.toml."
            )
        fresh = write_city(Path(tempfile.mkdtemp(dir=folder, prefix=".")))
        for path in sorted(fresh.parent.iterdir(), key=lambda path: path.name != _SIMULATED):
            path.replace(folder / path.name)
        shutil.rmtree(fresh.parent)
    return folder / fresh.name
