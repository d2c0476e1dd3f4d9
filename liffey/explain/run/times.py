"""Times as a person gives them and reads them: local to the run, or plain numbers."""

import re
from datetime import UTC, datetime, time, timedelta
from zoneinfo import ZoneInfo

import polars as pl

from liffey.errors import UserError
from liffey.runtime.application import Application
from operators.columns.rows import SECOND

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MICRO = timedelta(microseconds=1)


def times_of(job: Application) -> "Times":
    sample = pl.select(job.times(pl.lit(1000 * SECOND, pl.Int64))).to_series()
    if sample.dtype.is_temporal():
        return Dates(ZoneInfo(job.settings.timezone))
    return Times(round(1000 * SECOND / sample[0]))


class Times:
    """Plain numbers, each worth `unit` microseconds."""

    def __init__(self, unit: int) -> None:
        self.unit = unit

    def stored(self, value: str | float) -> int:
        """Read a time as the results have it."""
        return round(float(value) * self.unit)

    def asked(self, text: str, first: int, last: int) -> int:
        """Read the time of a question about a run whose input is from `first` to `last`."""
        if not re.fullmatch(r"-?\d{1,12}(\.\d+)?", text.strip(), re.ASCII):
            raise UserError(
                f"TIME {text!r}: this run's times are plain numbers, from {self.short(first)} to "
                f"{self.short(last)}. Give one of those."
            )
        return self.stored(text)

    def short(self, moment: int) -> str:
        return f"{moment / self.unit:.15g}"

    def full(self, moment: int) -> str:
        return self.short(moment)

    def length(self, micros: int) -> str:
        return f"{micros / self.unit:.15g} time unit{'' if micros == self.unit else 's'}"


class Dates(Times):
    """Times on the day that was asked about are written without it."""

    def __init__(self, zone: ZoneInfo) -> None:
        self.zone = zone
        self._asked: datetime | None = None

    def stored(self, value: str | float) -> int:
        return _micros(datetime.fromisoformat(str(value)))

    def asked(self, text: str, first: int, last: int) -> int:
        try:
            moments = self._meanings(text.strip(), first, last)
        except (ValueError, OverflowError):
            raise UserError(
                f"TIME {text!r} is not a time. Write it like {self._iso(last)}, or like "
                f"{self._local(last):%H:%M} in {self.zone.key}."
            ) from None
        if not moments:
            raise UserError(f"TIME {text!r}: the clocks of {self.zone.key} skipped it. Add a zone.")
        inside = [moment for moment in moments if first <= moment <= last]
        if len(inside) > 1:
            raise UserError(
                f"TIME {text!r} comes more than once in this run. Say which, such as "
                f"{self._iso(inside[0])} or {self._iso(inside[-1])}."
            )
        moment = min(moments, key=lambda each: max(first - each, each - last))
        self._asked = self._local(moment)
        return moment

    def _meanings(self, text: str, first: int, last: int) -> list[int]:
        if re.match(r"\d\d?:\d\d", text):
            clock = time.fromisoformat(text if text[2] == ":" else f"0{text}")
            days = range(self._local(first).toordinal() - 1, self._local(last).toordinal() + 2)
            given = [datetime.combine(datetime.fromordinal(day), clock) for day in days]
        elif re.match(r"\d{4}-?\d\d-?\d\d[T ]\d", text):
            given = [datetime.fromisoformat(re.sub(r"([T ])(\d:)", r"\g<1>0\2", text))]
        else:
            raise ValueError(text)
        moments = set()
        for each in given:
            for fold in (0, 1):
                moment = _micros(each.replace(tzinfo=each.tzinfo or self.zone, fold=fold))
                if self._local(moment).replace(tzinfo=None) == each or each.tzinfo:
                    moments.add(moment)
        return sorted(moments)

    def short(self, moment: int) -> str:
        local, asked = self._local(moment), self._asked
        text = local.time().isoformat()
        text = text.rstrip("0") if local.microsecond else text
        if asked and local.utcoffset() != asked.utcoffset():
            text += f" {local.tzname()}"
        return text if asked and local.date() == asked.date() else f"{text} on {local.date()}"

    def full(self, moment: int) -> str:
        day = f" on {self._local(moment).date()}"
        return f"{self.short(moment).removesuffix(day)}{day} ({self.zone.key})"

    def length(self, micros: int) -> str:
        if micros < 120 * SECOND:
            return f"{micros / SECOND:g} s"
        minutes, seconds = divmod(round(micros / SECOND), 60)
        parts = {"h": minutes // 60, "min": minutes % 60, "s": seconds if minutes < 60 else 0}
        return " ".join(f"{count} {unit}" for unit, count in parts.items() if count)

    def _local(self, moment: int) -> datetime:
        return (_EPOCH + moment * _MICRO).astimezone(self.zone)

    def _iso(self, moment: int) -> str:
        return self._local(moment).isoformat().replace("+00:00", "Z")


def _micros(moment: datetime) -> int:
    return (moment - _EPOCH) // _MICRO
