"""One date and time, written in any of the usual ways."""

import re
import unicodedata
from collections.abc import Callable
from datetime import UTC, datetime, timedelta, timezone, tzinfo

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATE = r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+)?
    (?:(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/.\ ])\ ?(?P<b>\d\d?|[a-z]{3,9})[-/.,\ ]\ ?(?P<c>\d{1,4})
      |(?P<packed>\d{8}))"""
_CLOCK = r"""(?:(?P<h>\d\d?)[:.](?P<m>\d\d)(?:[:.](?P<s>\d\d))?|(?P<hms>\d{6}))(?:[.,](?P<f>\d+))?
    \ ?(?:(?P<half>[ap])\.?m\.?)?
    \ ?(?P<utc>z|utc|gmt)?\ ?(?:(?P<sign>[-+])(?P<oh>\d\d?)(?::?(?P<om>\d\d))?)?(?:\[[\w/+-]+\])?"""
_STAMP = re.compile(rf"{_DATE}(?:[t\ ,_:]{{1,3}}{_CLOCK})?", re.VERBOSE | re.ASCII)
_TWO_WAYS = re.compile(r"\s*(\d\d?)[-/](\d\d?)[-/](\d{4}|\d\d)(?!\d)")


def shows_day_first(text: str) -> bool | None:
    """Say which way round a date is, if it can be read in only one."""
    if found := _TWO_WAYS.match(text):
        first, second = int(found[1]), int(found[2])
        if 1 <= min(first, second) <= 12 < max(first, second) <= 31:
            return first > 12
    return None


def both_readings(text: str) -> str:
    found = _TWO_WAYS.match(text)
    if not found or not 1 <= int(found[1]) <= 12 or not 1 <= int(found[2]) <= 12:
        return f"{text} could have the day or the month first"
    one, other = int(found[1]), int(found[2])
    names = [f"{datetime(2000, month, 1):%B}" for month in (other, one)]
    return f"{found[0].strip()} could be {one} {names[0]} or {other} {names[1]}"


def parse_stamp(text: str, zone: tzinfo, day_first: Callable[[str], bool]) -> datetime | None:
    """Return the time, with no zone if it is a wall clock's, or None if the text is not one."""
    tidy = " ".join(unicodedata.normalize("NFKC", text[:100]).lower().split())
    found = _STAMP.fullmatch(tidy.replace("\u2212", "-"))
    if not found:
        return None
    try:
        return _at_clock(_day(found, lambda: day_first(tidy)), found, zone)
    except (ValueError, OverflowError):
        return None


def _day(found: re.Match[str], day_first: Callable[[], bool]) -> datetime:
    if packed := found["packed"]:
        return datetime(int(packed[:4]), int(packed[4:6]), int(packed[6:]))
    a, b, c, mark = found.group("a", "b", "c", "mark")
    if a.isalpha():
        year, month, day = c, a, b
    elif len(a) == 4:
        year, month, day = a, b, c
    elif b.isalpha():
        year, month, day = c, b, a
    elif mark == " " or (mark == "-" and len(c) != 4):
        raise ValueError("the year could be at either end")
    elif not 1 <= min(int(a), int(b)) <= 12 or max(int(a), int(b)) > 31 or len(c) not in (2, 4):
        raise ValueError("not a date either way round")
    elif mark == "." or int(a) == int(b) or day_first():
        year, month, day = c, b, a
    else:
        year, month, day = c, a, b
    if len(year) not in (2, 4):
        raise ValueError("not a year")
    number = _MONTHS.index(month[:3]) + 1 if month.isalpha() else int(month)
    century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000
    return datetime(century + int(year), number, int(day))


def _at_clock(day: datetime, found: re.Match[str], zone: tzinfo) -> datetime:
    packed = found["hms"]
    parts = (packed[:2], packed[2:4], packed[4:]) if packed else found.group("h", "m", "s")
    hour, minute, second = (int(part or 0) for part in parts)
    if hour > (12 if found["half"] else 47) or minute > 59 or second > 60:
        raise ValueError("not a time of day")
    if found["half"]:
        hour = hour % 12 + (12 if found["half"] == "p" else 0)
    micros = int((found["f"] or "").ljust(6, "0")[:6])
    since = timedelta(hours=hour, minutes=minute, seconds=second, microseconds=micros)
    if found["sign"] or found["utc"]:
        offset = timedelta(hours=int(found["oh"] or 0), minutes=int(found["om"] or 0))
        return day.replace(tzinfo=timezone(-offset if found["sign"] == "-" else offset)) + since
    if hour >= 24:
        # A service day's 25:10:00 counts from twelve hours before noon, as in GTFS.
        return day.replace(hour=12, tzinfo=zone).astimezone(UTC) + since - timedelta(hours=12)
    return day + since
