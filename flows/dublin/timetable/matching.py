"""How well a timetable fits the buses' reports, in words."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from liffey.formats.feeds.runs import CHANGED
from liffey.formats.feeds.timetable import Timetable
from liffey.formats.layouts.delimited import whole_records
from liffey.formats.opening.files import Source
from liffey.formats.opening.text import chunks
from liffey.results.formats import unescaped
from operators.columns.rows import SECOND

_MOST_UNKNOWN = 50_000
"""Unknown trip ids are counted up to here, so that a run of months does not collect them all."""
_PERIOD = 600 * SECOND
_ENOUGH = 5
_GOOD = 0.9
_log = logging.getLogger("liffey")


class Seen(NamedTuple):
    """What some reports show."""

    trips: list[str]
    reports: int
    without_delay: int
    latest: int

    @staticmethod
    def of(rows: pl.DataFrame) -> "Seen":
        names = [pl.col(name).cast(pl.String) for name in ("trip", "pattern") if name in rows]
        trips = []
        if names:
            ids = rows.select(name for name in ("trip", "pattern") if name in rows).unique()
            trips = ids.select(pl.coalesce(names)).to_series().drop_nulls().unique().to_list()
        given = rows["delay"].count() if "delay" in rows else 0
        return Seen(trips, len(rows), len(rows) - given, int(rows["time"].to_numpy().max()))


class Matching:
    """Counts the trips that the reports name. A `live` run is warned as soon as most are lost."""

    def __init__(self, timetable: Timetable, live: bool) -> None:
        self._timetable, self._live = timetable, live
        self._known = np.zeros(len(timetable.trips), bool)
        self._unknown: set[str] = set()
        self._reports = self._without_delay = 0
        self._lately: dict[str, bool] = {}
        self._judged, self._warned = 0, False

    def add(self, seen: Seen) -> None:
        trips = [trip for trip in seen.trips if not trip.endswith(CHANGED)]
        numbers = self._timetable.numbers(trips)
        self._known[numbers[numbers >= 0]] = True
        found = dict(zip(trips, (numbers >= 0).tolist(), strict=True))
        if len(self._unknown) < _MOST_UNKNOWN:
            self._unknown.update(trip for trip, known in found.items() if not known)
        self._reports += seen.reports
        self._without_delay += seen.without_delay
        if self._live:
            self._lately |= found
            self._watch(seen.latest)

    def _watch(self, now: int) -> None:
        if len(self._lately) < _ENOUGH or abs(now - self._judged) < _PERIOD:
            return
        matched, all_ = sum(self._lately.values()), len(self._lately)
        if 2 * matched < all_ and not self._warned:
            _log.warning(
                "Only %s of %s trips now on the road matched %s, so the rest get no stop visits "
                "and no worked-out delay. The GTFS may be outdated: fetch it again, and restart.",
                *(f"{matched:,}", f"{all_:,}", self._timetable.path.name),
            )
        self._lately, self._judged, self._warned = {}, now, 2 * matched < all_

    def result(self, visits: Sequence[Path]) -> "Result":
        """Say how it went, given the finished files of stop visits."""
        timetable, name = self._timetable, self._timetable.path.name
        followed, days = np.zeros(len(self._known), bool), Counter[str]()
        for runs in _runs(visits):
            numbers = timetable.numbers(runs["trip"])
            followed[numbers[numbers >= 0]] = True
            runs = runs.with_columns(service=timetable.trips["service_id"].gather(numbers.clip(0)))
            for (day,), own in runs.group_by("day"):
                if (services := timetable.services(date.fromisoformat(day))) is not None:
                    days[day] += len(own) - 2 * int(own["service"].is_in(list(services)).sum())
        matched, with_visits = int(self._known.sum()), int(followed.sum())
        trips = matched + len(self._unknown)
        counts = {"trips": trips, "trips_matched": matched, "trips_with_visits": with_visits}
        result = Result(counts, [], [], "")
        if not self._reports:
            return result

        over = "over " if len(self._unknown) >= _MOST_UNKNOWN else ""
        text = f"{matched:,} of {over}{trips:,} trips matched {name}."
        doubt = self._doubt(trips, matched, with_visits)
        (result.doubts if doubt else result.notes).append(f"{text} {doubt}".strip())
        if unplanned := sorted(day for day, excess in days.items() if excess > 0):
            more = f" and {len(unplanned) - 1} more days" if unplanned[1:] else ""
            result.doubts.append(
                f"By the calendar in {name}, most of the matched trips do not run on "
                f"{unplanned[0]}{more}. The GTFS may be outdated, and then so are the delays. "
                "Give the one for these days."
            )
        if with_visits and self._without_delay:
            which = "The feed gives no delay, so it"
            if self._without_delay < self._reports:
                share = f"{self._without_delay:,} of {self._reports:,}"
                which = f"For the {share} reports that have no delay in the feed, it"
            result.notes.append(f"{which} is worked out from positions and the GTFS timetable.")
        elif self._without_delay == self._reports:
            why = f"the bus reports have no delay, and no bus was seen to run a trip of {name}"
            return result._replace(blind=why)
        return result

    def _doubt(self, trips: int, matched: int, followed: int) -> str:
        if not trips:
            return (
                "No report names a scheduled trip, so no stop visit or delay was worked out. If a "
                'column has the trip ids of the GTFS, rename it to "trip" in [buses].'
            )
        if matched < _GOOD * trips:
            return (
                f"It lacks the others, such as {min(self._unknown)[:60]!r} (one of its own is "
                f"{self._timetable.trips['trip_id'][0][:60]!r}), and they get no stop visits and "
                "no worked-out delay. The GTFS may be outdated, or another agency's."
            )
        if 4 * followed < matched and self._reports >= _ENOUGH * trips:
            return (
                f"But only {followed:,} of them were seen to pass their stops at about their "
                "times. Check that the GTFS is the one for these days, and check timezone."
            )
        return ""


class Result(NamedTuple):
    counts: dict[str, int]
    notes: list[str]
    doubts: list[str]
    blind: str
    """Why nothing is known of punctuality, if that is so."""


def _runs(visits: Sequence[Path]) -> Iterator[pl.DataFrame]:
    """Yield the days and trips of stop visits, a piece at a time, since there may be months."""
    for path in visits:
        for chunk in chunks(Source(path.name, path), "utf-8", whole_records):
            rows = pl.read_csv(
                chunk.data, has_header=False, columns=[0, 1], infer_schema=False
            ).unique()
            day, trip = map(pl.col, rows.columns)
            yield rows.filter(day != "service_date").select(day=day, trip=unescaped(trip))
