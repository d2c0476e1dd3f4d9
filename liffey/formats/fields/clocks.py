"""Times that come as two columns: a date, and a time of day."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import chain
from typing import Any

import polars as pl

from liffey.errors import UserError
from liffey.formats.fields.times import EXCEL_1970, EXCEL_DAYS, dated
from liffey.formats.layouts.raw import Raw
from liffey.formats.schema import LINE
from liffey.formats.settings import TableSettings

_MIDNIGHT = r"[T :]0?0:00(?::00(?:\.0+)?)?(?: ?[aA][mM])?$"
_CLOCK = r"^\s*\d\d?:\d\d"
_BARE = r"^\d{1,6}$"
_SECONDS = {"s": 1.0, "ms": 0.001, "min": 60.0, "h": 3600.0}
_SPELLINGS = {"%H%M": "HHMM", "%H%M%S": "HHMMSS", "s": "seconds after midnight"}
_ENOUGH = 200


class Clocks:
    """Joins one source's dates and times of day. `reread` gives all its rows, if it is a file."""

    def __init__(
        self, settings: TableSettings, table: str, reread: Callable[[], Iterable[Raw]]
    ) -> None:
        self._settings, self._table, self._reread = settings, table, reread
        self._spelling: str | None = settings.time_format or settings.time_unit

    def join(self, raw: Raw, source: str) -> Raw:
        frame = raw.frame
        if "date" not in frame or "time" not in frame or frame["time"].dtype == pl.Datetime:
            return raw
        text = _text(frame["time"])
        day = pl.col("date").cast(pl.String).str.strip_chars().str.replace(_MIDNIGHT, "")
        if not self._spelling and 2 * text.str.contains(_BARE).sum() > text.count():
            if frame.select(day.str.contains(r"\d:\d\d").any()).item():
                # The date has its own time of day, so the numbers are something else.
                return replace(raw, frame=frame.with_columns(time="date"))
            where = f"{source}, line {frame[LINE][0]}"
            in_seconds = "sec" in raw.fields["time"].header.lower()
            self._spelling = "s" if in_seconds else self._find_spelling(text, where)
        clock = self._clock(pl.lit(text))
        if not pl.select(clock.is_not_null().any()).item():
            return raw
        serial = day.str.strip_suffix(".0").cast(pl.Int32, strict=False)
        day = (
            pl.when(serial.is_between(*EXCEL_DAYS))
            .then((serial.clip(*EXCEL_DAYS) - EXCEL_1970).cast(pl.Date).cast(pl.String))
            .otherwise(day)
        )
        joined = pl.when(clock.is_not_null()).then(day + " " + clock).otherwise(text)
        spelling = _SPELLINGS.get(self._spelling or "", "a time of day")
        note = {"date": f"{raw.fields['date'].header} is joined to {spelling}"}
        if pl.select(clock.str.contains(r"^(?:2[4-9]|[34]\d):").any()).item():
            note["past midnight"] = "a time such as 25:10 is on the day after its date"
        return replace(raw, frame=frame.with_columns(time=joined), notes={**raw.notes, **note})

    def _clock(self, text: pl.Expr) -> pl.Expr:
        """Return the times of day as H:MM:SS, and null for the values that are something else."""
        spelling = self._spelling or ""
        clock: Any = pl.when(text.str.contains(_CLOCK)).then(text)
        if dated(spelling):
            digits = 6 if "%S" in spelling else 4
            clock = clock.when(text.str.contains(_BARE)).then(text.str.zfill(digits))
        elif spelling in ("%H%M", "%H%M%S"):
            packed = text.str.zfill(4) + "00" if spelling == "%H%M" else text.str.zfill(6)
            spelt = packed.str.replace(r"^(\d\d)(\d\d)(\d\d)$", "$1:$2:$3")
            clock = clock.when(text.str.contains(_BARE)).then(spelt)
        elif spelling in _SECONDS:
            number = (text.cast(pl.Float64, strict=False) * _SECONDS[spelling]).round()
            seconds = pl.when(number.is_between(0, 172_799)).then(number).cast(pl.Int64)
            parts = (seconds // 3600, seconds // 60 % 60, seconds % 60)
            spelt = pl.concat_str([p.cast(pl.String).str.zfill(2) for p in parts], separator=":")
            clock = clock.otherwise(spelt)
        elif "%" in spelling:
            clock = text.str.to_time(spelling, strict=False).dt.to_string("%H:%M:%S%.f")
        return pl.coalesce(clock)

    def _find_spelling(self, text: pl.Series, where: str) -> str:
        """Look on through the file while its values are few: 300, 600, 900 could be anything."""
        seen = text.clear()
        for more in chain(
            [text], (_text(r.frame["time"]) for r in self._reread() if "time" in r.frame)
        ):
            seen = pl.concat([seen, more.filter(more.str.contains(_BARE))]).unique().sort()
            if len(seen) >= _ENOUGH and _spelling_of(seen):
                break
        if spelling := _spelling_of(seen):
            return spelling
        raise UserError(
            f"{where}: the time {text.drop_nulls()[0]} beside a date could be hours and minutes, "
            f'or a count since midnight. In [{self._table}], set time_format = "%H%M" or '
            '"%H%M%S", or time_unit = "s", "min" or "h".'
        )


def _text(times: pl.Series) -> pl.Series:
    # A workbook keeps a time of day as a time on its day zero.
    text = times.cast(pl.String).str.strip_chars().str.replace(r"^1899-12-3[01] ", "")
    return text.str.replace(r"^(\d+)\.0$", "$1")


def _spelling_of(distinct: pl.Series) -> str | None:
    """Return the one way in which all these numbers are times of day, if there is only one."""
    values, widths = distinct.cast(pl.Int64).to_numpy(), set(distinct.str.len_bytes())
    top, padded = values.max(), distinct.str.contains(r"^0\d").any() and len(widths) == 1
    sixties = (values % 100 < 60).all()
    if sixties and top < 4800:
        varied = len(values) > 4 and top >= 100 and (values % 300).any()
        if (padded and widths == {4}) or (varied and not padded):
            return "%H%M"
    if sixties and (values // 100 % 100 < 60).all():
        crosses_hour = len(values) > 20 and top // 10_000 > values.min() // 10_000
        return "%H%M%S" if (padded and widths == {6}) or top >= 172_800 or crosses_hour else None
    return "s" if 2880 < top < 172_800 else None
