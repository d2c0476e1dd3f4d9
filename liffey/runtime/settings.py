"""The settings that every application has, and reading them from a TOML file and `--set`."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args
from zoneinfo import ZoneInfo

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from liffey.alerts import AlertSettings
from liffey.errors import UserError
from liffey.sinks import SinkSettings
from liffey.storage.days import Days
from operators.engine.window import Window
from operators.graph.nodes import in_seconds, unknown

FORMAT = 1
_LARGEST_FILE = 1 << 20
_YEAR = 366 * 86400


class Section(BaseModel):
    """Settings that cannot be changed, and that refuse keys which they do not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @field_validator("*", mode="before")
    @classmethod
    def _as_number(cls, value: Any, info: ValidationInfo) -> Any:
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and any(
            each in (int, float) for each in (kind, *get_args(kind))
        ):
            raise ValueError("it must be a number")
        return in_seconds(value) if float in (kind, *get_args(kind)) else value


class RunSettings(Section):
    format: int = Field(
        default=FORMAT, ge=1, le=FORMAT, description="The version of this file's format."
    )
    window: float = Field(
        default=600,
        ge=1e-6,
        le=_YEAR,
        description="Seconds. A row further behind its query time is late.",
    )
    step: float = Field(default=60, ge=1e-3, le=_YEAR, description="Seconds between query times.")
    timezone: str = Field(
        default="UTC", description="The zone of times that name none, and of the report."
    )
    fluents: tuple[str, ...] | None = Field(
        default=None, min_length=1, description="Report only these, and build only what they need."
    )
    idle: float = Field(
        default=60,
        gt=0,
        description="Seconds for which a silent live source holds the others back.",
    )
    speed: float | None = Field(
        default=None, gt=0, description="Replay files as if live, at this many times real time."
    )
    keep_input: bool | None = Field(
        default=None,
        description="Keep the rows in input.jsonl.gz, for `liffey explain`. By default they are "
        "kept if a source is live.",
    )
    daily: bool = Field(
        default=False, description="Cut the results and the sinks' files by day, in `timezone`."
    )
    keep_days: int | None = Field(
        default=None,
        ge=1,
        le=36_600,
        description="With `daily`, how many finished days to keep. By default nothing is deleted.",
    )
    metrics_port: int | None = Field(
        default=None, ge=1, le=65535, description="Serve Prometheus metrics on this loopback port."
    )
    sinks: tuple[SinkSettings, ...] = Field(
        default=(), description="More places to send the results."
    )
    alerts: tuple[AlertSettings, ...] = Field(
        default=(), description="What to tell people of, in alerts.jsonl and by webhook."
    )
    shards: int | None = Field(
        default=None,
        ge=1,
        le=64,
        description="Into how many parts the entities are divided. By default one for each "
        "worker. A resumed run keeps the number that it began with.",
    )
    batch_rows: int = Field(
        default=200_000,
        ge=1,
        le=10**8,
        description="About how many rows of a history each worker gets in one stride. Queries "
        "that wait go in strides of about so many rows in all.",
    )
    snapshot_interval: float = Field(
        default=2,
        gt=0,
        le=3600,
        description="Seconds between the snapshots of a run with `--state`.",
    )

    folder: Path | None = Field(
        default=None, description="Where your own modules are. By default beside the settings file."
    )

    @property
    def timing(self) -> Window:
        """Which rows are late. An application whose `window` means something else overrides it."""
        return Window(self.window, self.step)

    @property
    def days(self) -> Days | None:
        return Days(self.timezone, self.keep_days) if self.daily else None

    @field_validator("keep_days")
    @classmethod
    def _only_days_are_deleted(cls, days: int | None, info: ValidationInfo) -> int | None:
        if days and not info.data.get("daily"):
            raise ValueError("only files that are cut by day are deleted; set daily = true as well")
        return days

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError("it is not a time zone; use a name such as Europe/Dublin") from None
        return name


class ApplicationSettings(RunSettings):
    times: Literal["dates", "integers", "seconds"] = Field(
        "dates",
        description="How times are read and written: as dates, or as plain numbers that are "
        "whole or not. With RTEC's files the default is `integers`.",
    )
    origin: Annotated[float, Field(ge=-1e12, le=1e12)] | Literal["first"] = Field(
        0.0,
        description="With plain times, when initial values start to hold. "
        '"first" is each entity\'s first event.',
    )
    rtec: Path | tuple[Path, ...] = Field((), description="Files in RTEC's format.")
    tick: int = Field(1, ge=0, le=10**9, description="RTEC's files: its `clock_tick`.")
    replay: bool | None = Field(
        None,
        description="RTEC's files: whether rows arrive as they say, or are a history. By default "
        "they do if one arrives after its time, or if `window` or `step` is set.",
    )

    @model_validator(mode="before")
    @classmethod
    def _defaults_for_rtec(cls, data: Any) -> Any:
        if not (isinstance(data, dict) and data.get("rtec")):
            return data
        replay = True if data.keys() & {"window", "step"} else None
        return {"times": "integers", "replay": replay, **data}


S = TypeVar("S", bound=RunSettings)


def load(
    model: type[S], file: Path | None = None, overrides: Sequence[str] = (), *, ours: bool = False
) -> S:
    """Read a settings file, with `KEY=VALUE` overrides. Paths in both are relative to the file.

    If the file is `ours` and not the user's, their paths are relative to the current folder.
    """
    data = _read(file) if file else {}
    beside = file.absolute().parent if file else Path.cwd()
    _anchor(model, data, beside)
    overridden = [_set(data, override) for override in overrides]
    data.setdefault("folder", ".")
    _anchor(model, data, Path.cwd() if ours else beside)
    return validate(model, data, str(file if file and not ours else "settings"), overridden)


def validate(
    model: type[S], data: Mapping[str, Any], where: str, overridden: Sequence[tuple[str, ...]] = ()
) -> S:
    """A problem is put down to `where`, unless it concerns one of the `overridden` keys."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lines: dict[str, str] = {}
        for each in error.errors():
            key, problem = _problem(model, each)
            in_call = any(_nested(each["loc"], keys) for keys in overridden)
            lines.setdefault(key, f"{'--set' if in_call else where}: {problem}")
        raise UserError("\n".join([*lines.values()][:5])) from None


def _nested(one: Sequence[object], other: Sequence[object]) -> bool:
    return bool(one) and all(a == b for a, b in zip(one, other, strict=False))


def _read(file: Path) -> dict[str, Any]:
    try:
        with file.open("rb") as stream:
            raw = stream.read(_LARGEST_FILE + 1)
        if len(raw) > _LARGEST_FILE or file.suffix.lower() in (".csv", ".gz", ".xlsx", ".parquet"):
            raise UserError(f"{file} is not a settings file. `liffey init {file}` writes one.")
        return tomllib.loads(raw.decode("utf-16" if raw[:2] == b"\xff\xfe" else "utf-8-sig"))
    except OSError as error:
        raise UserError(f"{file}: {error.strerror}. Give the path of a TOML file.") from None
    except UnicodeDecodeError:
        raise UserError(f"{file}: the text is not UTF-8. Save it as UTF-8.") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UserError(f"{file}: this is not valid TOML: {error}.") from None


def _set(data: dict[str, Any], override: str) -> tuple[str, ...]:
    """Apply an override, and return its key's parts."""
    key, equals, text = override.partition("=")
    *sections, name = (part.strip() for part in key.split("."))
    if not (equals and name):
        raise UserError(f"--set {override}: write it as KEY=VALUE, such as window=1200.")
    for section in sections:
        data = data.setdefault(section, {})
        if not isinstance(data, dict):
            raise UserError(f"--set {override}: {section} is a value, not a section.")
    try:
        data[name] = tomllib.loads(f"value = {text}")["value"]
    except (tomllib.TOMLDecodeError, RecursionError):
        data[name] = text.strip()
    return *sections, name


def _model_in(annotation: Any) -> type[BaseModel] | None:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(_model_in, get_args(annotation))), None)


def _takes_path(annotation: Any) -> bool:
    return annotation is Path or any(map(_takes_path, get_args(annotation)))


def _anchor(model: type[BaseModel], data: Any, folder: Path) -> None:
    """Make absolute every setting whose type admits a `Path`."""

    def absolute(value: Any) -> Any:
        if isinstance(value, list):
            return [absolute(each) for each in value]
        is_path = isinstance(value, str) and value not in ("", "-") and "://" not in value
        return str(folder / _at_home(value)) if is_path else value

    for table in data if isinstance(data, list) else [data]:
        for name, field in model.model_fields.items() if isinstance(table, dict) else ():
            if inner := _model_in(field.annotation):
                _anchor(inner, table.get(name), folder)
            elif _takes_path(field.annotation) and name in table:
                table[name] = absolute(table[name])


def _at_home(path: str) -> Path:
    """Only `~/` means the home folder: a file may be named `~x.csv`."""
    return Path(path).expanduser() if path.startswith("~/") else Path(path)


def _problem(model: type[BaseModel], error: Any) -> tuple[str, str]:
    """Return the key that a validation error is about, and a sentence on it."""
    keys: list[str] = []
    within: type[BaseModel] | None = model
    for part in error["loc"]:
        if isinstance(part, str) and within:
            if part not in within.model_fields:
                section = f"[{'.'.join(keys)}] has " if keys else "there is "
                return part, section + unknown("setting", part, within.model_fields)
            keys.append(part)
            within = _model_in(within.model_fields[part].annotation)
    key, message = ".".join(keys), error["msg"].removeprefix("Value error, ").rstrip(".")
    if error["type"] == "model_type":
        message = f"it must be a section, [{key}], with its own keys"
    if error["type"] == "tuple_type":
        message = 'it must be a list, in [brackets]. A shell needs --set \'KEY=["a", "b"]\''
    # What is given for a connector may be a secret.
    quoted = len(keys) == 1 and not isinstance(error["input"], dict | list)
    given = f" = {error['input']!r}" if quoted else ""
    return key, f"{key}{given}: {message}." if key else f"{message}."
