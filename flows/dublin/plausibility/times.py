"""Are the dates believable, and do the times mean what they are taken to mean?"""

import time
from collections.abc import Iterator
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import numpy as np

from flows.dublin.plausibility.evidence import DAY, Evidence
from flows.dublin.plausibility.finding import Finding, advice
from flows.dublin.settings import Settings
from liffey.formats.layouts.spellings import SERVICE_DATES, key
from liffey.formats.settings import TableSettings
from operators.columns.rows import SECOND

_USUAL_PERIODS = (10, 15, 20, 30, 60, 90, 120, 180, 300, 360, 600, 900, 1200, 1800, 3600)
_YEAR_1985 = 473_385_600 * SECOND


def period_of(seen: Evidence) -> float | None:
    """Return the usual seconds between one sensor's readings, if they show it."""
    if not len(gaps := seen.gaps()):
        return None
    # Lost readings make gaps longer, and nothing but jitter makes them shorter.
    usual = float(np.quantile(gaps, 0.25, method="lower"))
    usual = float(np.median(gaps[gaps < 1.5 * usual]))
    return next((p for p in _USUAL_PERIODS if abs(usual - p) < 0.05 * p), max(round(usual), 1))


def between(span: tuple[int, int]) -> str:
    first, last = (datetime.fromtimestamp(each // SECOND, UTC) for each in span)
    return f"{first:%Y-%m-%d %H:%M:%S} to {last:%Y-%m-%d %H:%M:%S} UTC"


def of_stream(seen: Evidence, section: TableSettings) -> Iterator[Finding]:
    if not seen.span:
        return
    name, future = seen.stream, seen.span[0] > time.time() * SECOND + 2 * DAY
    if (future or seen.span[1] < _YEAR_1985) and not section.time_unit:
        yield Finding(
            "unbelievable_dates",
            name,
            f"The {name} are dated {between(seen.span)}, which is "
            f"{'in the future' if future else 'too long ago'}. If the times count from a midnight, "
            f'name the date\'s column with rename = {{ TheirHeader = "date" }} in [{name}]. '
            "Else set time_format or time_unit there.",
        )
    if "date" not in seen.notes or section.day_starts or "past midnight" in seen.notes:
        return
    header = seen.header("date") or "date"
    service = key(header) in map(key, SERVICE_DATES)
    quiet = next((hour for hour in (4, 3, 5, 2) if hour not in seen.hours), None)
    remedy = {"day_starts": f"{quiet or 4:02}:00"}
    # A day's last period may end at 00:00 of its own date.
    if (
        ends := not service
        and name == "readings"
        and 0 < seen.steps["day"] == seen.steps["midnight"]
    ):
        remedy = {"day_starts": "00:01"}
    mend = f"If a day's service runs past midnight, {advice(name, remedy)}."
    if seen.steps["day"] > seen.steps["back"]:
        yield Finding(
            "service_date",
            name,
            f"The clock of the {name} steps back a day at midnight, since {header} stays the same. "
            f"So rows after midnight are 24 hours early. {mend}",
            (remedy,),
            settled=ends or (quiet is not None and (service or name == "buses")),
        )
    elif service and seen.hours & {0, 1}:
        yield Finding(
            "service_date",
            name,
            f"Times just after midnight are taken to be on {header}, and may belong to the day "
            f'after. {mend} If not, set it to "00:00".',
            (remedy,),
        )


def of_readings(
    seen: Evidence, settings: Settings, section: TableSettings, whole: bool
) -> Iterator[Finding]:
    found, given = period_of(seen), settings.period
    if found and not 0.9 < found / given < 1.1:
        yield Finding(
            "period",
            None,
            f"A sensor's readings are {found:g} s apart, but period is {given:g}. Trends, "
            f"and flows made from counts, depend on it: set period = {found:g}.",
            ({"period": found},),
        )
    if not (whole and found and seen.span and unmarked(seen, section)):
        return
    zone = ZoneInfo(section.timezone or settings.timezone)
    ends = (seen.span[0] / SECOND, seen.span[1] / SECOND + found)
    if all(f"{datetime.fromtimestamp(end, zone):%T}" == "00:00:00" for end in ends):
        remedy = {"time_marks": "start"}
        yield Finding(
            "period_start",
            "readings",
            "A reading's time is taken to end its period, but these run from midnight to one "
            "period before midnight. If each time starts its period, results are one period "
            f'early: {advice("readings", remedy)}. If not, set it to "end".',
            (remedy,),
        )


def unmarked(seen: Evidence, section: TableSettings) -> bool:
    """Say whether nothing tells if the readings' times start or end their periods."""
    said = section.time_marks or seen.notes.keys() & {"time_marks", "quarters"}
    return not said and "end" not in key(seen.header("time") or "")


def of_both(buses: Evidence, readings: Evidence, period: float) -> Iterator[Finding]:
    if not (buses.span and readings.span):
        return
    gap = max(buses.span[0], readings.span[0]) - min(buses.span[1], readings.span[1])
    if gap > period * SECOND:
        zoneless = " and ".join(each.stream for each in (buses, readings) if "zone" in each.notes)
        remedy = "Check that they are of the same days."
        if zoneless and gap < DAY:
            remedy = f"The {zoneless} name no zone, so check timezone."
        yield Finding(
            "other_times",
            None,
            f"The buses ({between(buses.span)}) and the readings ({between(readings.span)}) do "
            f"not overlap in time, so neither can check the other. {remedy}",
        )
