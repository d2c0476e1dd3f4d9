"""Columns of times. Each value is read for what it is, so one column may mix spellings."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import cast
from zoneinfo import ZoneInfo

import polars as pl

from liffey.errors import UserError
from liffey.formats.fields.dates import DAY, SECOND, parse_stamps
from liffey.formats.fields.values import blank, first_of, trim, where
from liffey.formats.settings import TableSettings

EXCEL_1970 = 25_569
EXCEL_DAYS = (32_874, 55_153)  # 1990 to 2050.
_END = 32_503_680_000 * SECOND  # The year 3000.
_MICROS = {"h": 3600 * SECOND, "min": 60 * SECOND, "s": SECOND, "ms": 1000, "us": 1, "ns": 1}
_UNITS = {"s": "seconds", "ms": "milliseconds", "us": "microseconds", "ns": "nanoseconds"}
# Where each unit's numbers end. Any time from 1973 to 5138 falls in the range of only one.
_BELOW = {"s": 10**11, "ms": 10**14, "us": 10**17, "ns": 2**63 - 1}
# Digits that spell a date, 20130124060020, and as milliseconds would be in 1976 or 2607.
_PACKED = {
    "%Y%m%d%H%M%S": (19_900 * 10**9, 21_000 * 10**9),
    "%Y%m%d%H%M": (199 * 10**9, 210 * 10**9),
}
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d:\d\d)?")
_GROUPED = r"^[0-9]{1,3}(?:[,. '][0-9]{3}){3,}$"
_NUMBER = r"^[-+]?[0-9]+(?:[.,][0-9]*)?(?:[eE][-+]?[0-9]+)?$"

_Stamps = tuple[pl.Series | None, pl.Series | None]
"""Microseconds of the values that are instants, and of those that are a wall clock's."""


@dataclass(frozen=True)
class Instants:
    """`first` and `second` differ only in the hour that repeats when clocks go back."""

    first: pl.Series
    second: pl.Series
    problem: pl.Series | None


class TimeReader:
    """Reads times under one table's settings, and notes what it finds in `notes`."""

    def __init__(self, settings: TableSettings, timezone: str, notes: dict[str, str]) -> None:
        self._settings, self._timezone, self._notes = settings, timezone, notes
        try:
            ZoneInfo(timezone)
        except (KeyError, ValueError, OSError):
            raise UserError(
                f'timezone "{timezone}" is not known. Use one like "Europe/Dublin".'
            ) from None

    def read(
        self, raw: pl.Series, day_first: Callable[[str], bool], utc: bool, ends_period: bool
    ) -> Instants:
        if (plain := self._plain(raw)) is not None:
            return Instants(plain, plain, None)
        instant, wall = self._stamps(raw, day_first)
        if wall is not None and (starts := self._settings.day_starts):
            hour, minute = map(int, starts.split(":"))
            wall = wall + (wall % DAY < (60 * hour + minute) * 60 * SECOND).cast(pl.Int64) * DAY
        first = second = _merge(instant, wall)
        problem = None
        if wall is not None and not utc and (wall > 0).any():
            self._notes["zone"] = f"times have no zone and are taken as {self._timezone}"
            if self._timezone != "UTC":
                # A period that ends as the clocks change belongs to the time before.
                early, late = self._localise(wall, SECOND if ends_period else 0)
                first, second = _merge(instant, early), _merge(instant, late)
                skipped = wall.is_not_null() & first.is_null()
                problem = where(skipped, f"is in the hour that clocks skip in {self._timezone}")
        if first.null_count() > raw.null_count():
            given = trim(raw) if raw.dtype == pl.String else raw
            given = given.fill_nan(None) if given.dtype.is_float() else given
            unread = where(first.is_null() & given.is_not_null(), "is not a date and time")
            problem = first_of(problem, unread)
        outside = (first <= 0) | (first >= _END)
        problem = first_of(
            problem, where(outside, "is not a real time; a clock was probably unset")
        )
        return Instants(first, second, problem)

    def _plain(self, raw: pl.Series) -> pl.Series | None:
        """Read at once whole numbers that are all of one unit, and from 1973 to 2286."""
        if raw.dtype != pl.Int64 or self._settings.time_unit or self._settings.time_format:
            return None
        low, high = cast(int, raw.min() or 0), cast(int, raw.max() or 0)
        for unit in "s", "us":
            if low * _MICROS[unit] >= 10**14 and high * _MICROS[unit] < 10**16:
                self._notes[f"time in {unit}"] = f"{_UNITS[unit]} since 1970"
                return raw * SECOND if unit == "s" else raw
        return None

    def _localise(self, wall: pl.Series, before: int) -> list[pl.Series]:
        clock = (wall.clip(-DAY, _END + DAY) - before).cast(pl.Datetime("us"))
        return [
            clock.dt.replace_time_zone(self._timezone, ambiguous=which, non_existent="null").cast(
                pl.Int64
            )
            + before
            for which in ("earliest", "latest")
        ]

    def _stamps(self, raw: pl.Series, day_first: Callable[[str], bool]) -> _Stamps:
        if raw.dtype == pl.Date:
            raw = raw.cast(pl.Datetime("us"))
        if isinstance(raw.dtype, pl.Datetime):
            micros = raw.dt.epoch("us")
            return (micros, None) if raw.dtype.time_zone else (None, micros)
        if (pattern := self._settings.time_format) and dated(pattern):
            try:
                stamps = trim(raw.cast(pl.String)).str.to_datetime(
                    pattern, time_unit="us", strict=False
                )
            except pl.exceptions.PolarsError as error:
                reason = str(error).splitlines()[0]
                raise UserError(f'time_format "{pattern}" cannot be used: {reason}') from None
            return self._stamps(stamps, day_first)
        if raw.dtype.is_integer():
            return self._numbers(raw.cast(pl.Int64, strict=False))
        if raw.dtype.is_float():
            return self._numbers(raw.cast(pl.Float64))
        return self._texts(raw.cast(pl.String), day_first)

    def _numbers(self, raw: pl.Series) -> _Stamps:
        unit = self._settings.time_unit
        if unit == "excel":
            # A day number has too few digits for anything finer than a millisecond.
            return None, _scaled(_scaled(raw.cast(pl.Float64) - EXCEL_1970, DAY // 1000), 1000)
        if unit:
            return _scaled(raw // 1000 if unit == "ns" else raw, _MICROS[unit]), None
        low, high = cast(float | None, raw.min()), cast(float | None, raw.max())
        if low is None or high is None:
            return raw.cast(pl.Int64), None
        wall = None
        for pattern, (start, end) in _PACKED.items():
            if low < end and high >= start and (packed := raw.is_between(start, end)).any():
                digits = blank(raw, ~packed).cast(pl.Int64).cast(pl.String)
                stamps = digits.str.to_datetime(pattern, time_unit="us", strict=False)
                wall, raw = _merge(wall, stamps.cast(pl.Int64)), blank(raw, packed)
        instant, start = None, -(2**63)
        for name, end in _BELOW.items():
            if low < end and high >= start:
                part = blank(raw, (raw < start) | (raw >= end))
                if part.null_count() < len(part):
                    self._notes[f"time in {name}"] = f"{_UNITS[name]} since 1970"
                instant = _merge(
                    instant, _scaled(part // 1000 if name == "ns" else part, _MICROS[name])
                )
            start = end
        return (blank(raw, raw.is_not_null()).cast(pl.Int64) if instant is None else instant), wall

    def _texts(self, raw: pl.Series, day_first: Callable[[str], bool]) -> _Stamps:
        """Read at once all that are spelt like the first, and then the rest."""
        instant = wall = None
        if shape := _ISO.fullmatch(raw.first(ignore_nulls=True) or ""):  # type: ignore[arg-type]
            fraction = "%.f" if shape[2] else ""
            zone = "" if not shape[3] else "Z" if shape[3] == "Z" else "%:z"
            pattern = f"%Y-%m-%d{shape[1]}%H:%M:%S{fraction}{zone}"
            micros = raw.str.to_datetime(pattern, time_unit="us", strict=False).cast(pl.Int64)
            micros = blank(micros, micros < 0)
            instant, wall = (micros, None) if zone else (None, micros)
        else:
            micros = raw.cast(pl.Int64, strict=False)
            instant, wall = self._numbers(micros)
        if micros.null_count() == raw.null_count():
            return instant, wall
        rest = trim(blank(raw, micros.is_not_null()).str.normalize("NFKC"))
        if (grouped := rest.str.contains(_GROUPED)).any():
            rest = rest.str.replace_all(r"\D", "").zip_with(grouped.fill_null(False), rest)
        numeric = rest.str.contains(_NUMBER)
        if numeric.any():
            digits = blank(rest, ~numeric).str.replace(",", ".", literal=True)
            # 1.35901E+15 is what a spreadsheet leaves of a time: it is hours out.
            digits = blank(digits, digits.str.contains(r"^\d(?:\.\d{0,5})?[eE]"))
            whole = digits.cast(pl.Int64, strict=False)
            for part in whole, blank(digits, whole.is_not_null()).cast(pl.Float64, strict=False):
                more = self._numbers(part)
                instant, wall = _merge(instant, more[0]), _merge(wall, more[1])
            rest = blank(rest, numeric)
        if rest.count():
            more = parse_stamps(rest, self._timezone, day_first)
            instant, wall = _merge(instant, more[0]), _merge(wall, more[1])
        return instant, wall


def dated(pattern: str) -> bool:
    """Say whether a strftime pattern is of more than a time of day."""
    return bool(re.search(r"%[-_0]?[^-_0HMSIpPTRklf.369]", pattern))


def _scaled(values: pl.Series, factor: int) -> pl.Series:
    """Multiply without overflow: what would be out of range stays out of range."""
    values = values.clip(-1, _END // factor + 1)
    if values.dtype.is_float():
        return (values * factor).round().cast(pl.Int64, strict=False)
    return values * factor


def _merge(one: pl.Series | None, other: pl.Series | None) -> pl.Series:
    if one is None or other is None:
        return cast(pl.Series, other if one is None else one)
    return one.fill_null(other)
