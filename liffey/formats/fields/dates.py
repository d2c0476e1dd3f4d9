"""Columns of dates and times, written in any of the usual ways.

Polars reads the day. The time of day is added to it, since a service day runs past 24:00.
"""

import calendar
import re
from collections.abc import Callable

import polars as pl

SECOND = 1_000_000
DAY = 86_400 * SECOND

_STAMP = r"""(?x-u)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<day>(?:\d{1,4}|[a-z]{3,9})[-/.\ ]\ ?(?:\d\d?|[a-z]{3,9})[-/.,\ ]\ ?\d{1,4}|\d{8}
        |\d\d[a-z]{3}\d{4})
    (?:[t\ ,_:]{1,3}(?:(?P<h>\d\d?)[:.](?P<m>[0-5]\d)(?:[:.](?P<s>[0-5]\d|60))?
        |(?P<hms>\d\d[0-5]\d(?:[0-5]\d|60)))(?:[.,](?P<f>\d+))?\ ?(?:(?P<half>[ap])\.?m\.?)?
      \ ?(?P<utc>z|utc|gmt)?\ ?(?:(?P<oh>[-+][012]?\d)(?::?(?P<om>\d\d))?)?(?:\[[\w/+-]+\])?)?$"""
_DAYS = {
    r"^\d{8}$": ["%Y%m%d"],
    r"^\d\d[a-z]": ["%d%b%Y"],
    r"^\d{4}\D": ["%Y %m %d", "%Y %b %d"],
    r"^(?:\d\d?\W+)?[a-z]": ["%d %b %y", "%d %b %Y", "%b %d %y", "%b %d %Y"],
    r"^\d\d?\.": ["%d %m %y", "%d %m %Y"],
}
_TWO_WAYS = r"^\s*(\d\d?)(?:/ ?(\d\d?)[-/. ] ?(?:\d{4}|\d\d)|-(\d\d?)[-/]\d{4})(?:$|\b)"


def _both(text: str) -> tuple[int, int]:
    found = re.match(r"\s*(\d\d?)[-/](\d\d?)[-/]\d\d", text)
    return (int(found[1]), int(found[2])) if found else (0, 0)


def shows_day_first(text: str) -> bool | None:
    """Say which way round a date is, if it can be read in only one."""
    numbers = _both(text)
    return numbers[0] > 12 if 1 <= min(numbers) <= 12 < max(numbers) <= 31 else None


def both_readings(day: str) -> str:
    one, other = _both(day)
    if not (1 <= one <= 12 and 1 <= other <= 12):
        return f"{day} could have the day or the month first"
    months = calendar.month_name
    return f"{day} could be {one} {months[other]} or {other} {months[one]}"


def _midnights(days: pl.Series, day_first: Callable[[str], bool]) -> pl.Series:
    def read(shape: str, *formats: str) -> pl.Series:
        day = pl.first().str.replace(r"([a-z]{3})[a-z]*", "$1").str.replace_all(r"\W+", " ")
        # 12/31/69 is what an unset clock shows in America.
        day = pl.when(pl.first().str.contains(shape)).then(day.str.replace(" 69$", " 1969"))
        found = (day.str.to_date(format, strict=False) for format in formats)
        return distinct.to_frame().select(pl.coalesce(found)).to_series()

    distinct = days.drop_nulls().unique(maintain_order=True)
    dates = read(_TWO_WAYS, "%d %m %y", "%d %m %Y")
    other = read(_TWO_WAYS, "%m %d %y", "%m %d %Y")
    if len(unclear := distinct.filter(dates.ne_missing(other))) and not day_first(unclear[0]):
        dates = other
    for shape, formats in _DAYS.items():
        dates = dates.fill_null(read(shape, *formats))
    return days.replace_strict(distinct, dates.dt.epoch("us"), default=None, return_dtype=pl.Int64)


def parse_stamps(
    text: pl.Series, zone: str, day_first: Callable[[str], bool]
) -> tuple[pl.Series, pl.Series]:
    """Return microseconds of the values that are instants, and of those that are a wall clock's."""
    distinct = text.drop_nulls().unique(maintain_order=True)
    tidy = distinct.str.to_lowercase().str.replace_all(r"\s+", " ").str.replace("\u2212", "-")
    parts = tidy.str.extract_groups(_STAMP).struct.unnest()
    day = pl.lit(_midnights(parts["day"], day_first))
    hour, minute, second = (
        pl.coalesce(name, pl.col("hms").str.slice(2 * at, 2), pl.lit("0")).cast(pl.Int64)
        for at, name in enumerate("hms")
    )
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).when(hour <= 12).then(hour % 12 + 12 * (half == "p"))
    micros = pl.col("f").str.pad_end(6, "0").str.head(6).cast(pl.Int64).fill_null(0)
    since = pl.when(hour < 48).then((3600 * hour + 60 * minute + second) * SECOND + micros)
    ahead = 60 * pl.col("oh").cast(pl.Int64).abs() + pl.col("om").cast(pl.Int64).fill_null(0)
    ahead = pl.when(pl.col("oh").str.starts_with("-")).then(-ahead).otherwise(ahead).fill_null(0)
    zoned = pl.coalesce("utc", "oh").is_not_null()
    # A service day's 25:10:00 counts from twelve hours before noon, as in GTFS.
    noon = (day + DAY // 2).cast(pl.Datetime("us"))
    noon = noon.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null").dt.epoch("us")
    start = pl.when(zoned).then(day - 60 * SECOND * ahead).when(hour >= 24).then(noon - DAY // 2)
    found = parts.select(
        instant=start + since, wall=pl.when(~zoned & (hour < 24)).then(day + since)
    )
    instant, wall = (text.replace_strict(distinct, each, default=None) for each in found)
    return instant, wall
