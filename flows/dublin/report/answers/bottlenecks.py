"""Where the most time is lost over a whole run: one row for a stretch of road in one direction.

Buses measure a stretch. Where none could, places that are congested together stand for one.
"""

import re
from collections.abc import Iterator, Sequence
from datetime import date, timedelta
from typing import Any

import numpy as np
import polars as pl

from flows.dublin.report.answers.landmarks import Landmarks, compass, in_order
from flows.dublin.report.answers.usual import SLOTS, Calendar, masks, recurrence
from flows.dublin.report.speeds.days import QUARTER, QUARTERS
from flows.dublin.report.speeds.stretches import Stretch, any_of, grouped
from flows.dublin.report.speeds.survey import Survey
from flows.dublin.report.stored.findings import Findings
from liffey.report.spans import LENGTH, union
from operators.columns.rows import SECOND, Array

LEAST_MINUTES = 5
"""A stretch on which buses lost less in all is chance, not a bottleneck."""
_SAME_ROAD, _NEIGHBOURS = 150, 1000
"""Metres from a stretch within which a place is on it, and between places that may jam as one."""
_DAY = (1 << QUARTERS) - 1
COLUMNS = {
    "name": pl.String,
    **dict.fromkeys(("lon", "lat"), pl.Float64),
    "bearing": pl.Int64,
    "direction": pl.String,
    "days": pl.Int64,
    "bus_minutes_lost": pl.Float64,
    "congested_minutes": pl.Int64,
    **dict.fromkeys(("usual_hours", "lines", "recurrence"), pl.String),
    "days_compared": pl.Int64,
    **dict.fromkeys(("first_day", "last_day"), pl.String),
    **dict.fromkeys(("speed_kmh", "uncongested_kmh"), pl.Float64),
    "places": pl.String,
}
_FOR_THE_PAGE = {"path": pl.List(pl.List(pl.Float64)), "at": pl.List(pl.String)}

Row = dict[str, Any]


def bottlenecks(
    whole: Findings, episodes: pl.DataFrame, speeds: Survey, marks: Landmarks, calendar: Calendar
) -> pl.DataFrame:
    """Return `rank` and `COLUMNS`, and for the page each row's `path` and places, `at`."""
    places = pl.concat([whole.places, episodes.select(whole.places.columns)]).drop_nulls()
    places = places.unique("place").sort("place")
    x, y = speeds.plane.metres(places["lon"].to_numpy(), places["lat"].to_numpy())
    points = dict(zip(places["place"], (x + 1j * y).tolist(), strict=True))
    rows = []
    for stretch in speeds.stretches:
        if stretch.lost >= 60 * LEAST_MINUTES:
            distances = np.abs((x + 1j * y)[:, None] - stretch.path).min(axis=1)
            on = np.flatnonzero(distances <= _SAME_ROAD)
            at = places["place"].gather(on[distances[on].argsort(kind="stable")]).to_list()
            rows.append({**_measured(stretch, speeds, marks), "at": at})
    # What the buses saw is in the stretches, if there are any.
    rest = episodes.filter(pl.col("sources").str.contains("sensors")) if rows else episodes
    wanted = set(rest["place"]) & points.keys() - {place for row in rows for place in row["at"]}
    spans = whole.of("congestion").filter(pl.col("entity").is_in(wanted))
    names = dict(places.select("place", "name").iter_rows())
    for group, row in _together(spans, points, calendar):
        name = names[group[0]] + (f", and {len(group) - 1} nearby" if group[1:] else "")
        path = marks.degrees(np.array([points[group[0]]]))
        rows.append({**row, "name": name, "lon": path[0][0], "lat": path[0][1], "path": path})
    table = pl.DataFrame(rows, {**COLUMNS, **_FOR_THE_PAGE})
    table = table.with_columns(places=pl.col("at").list.join("; ").replace("", None))
    order = ["bus_minutes_lost", "congested_minutes", "lon", "lat"]
    return table.sort(order, descending=True, nulls_last=True).with_row_index("rank", 1)


def _measured(stretch: Stretch, speeds: Survey, marks: Landmarks) -> Row:
    days = {day: stretch.quarters >> nth * QUARTERS & _DAY for nth, day in enumerate(speeds.days)}
    own = {day: bits for day, bits in days.items() if bits and day in speeds.own}
    hours = any_of(own.values())
    watched = {day: bits > 0 for day, bits in days.items() if speeds.days[day] & hours}
    ((lon, lat),), heading = marks.degrees(stretch.centre[None]), compass(stretch.bearing)
    return {
        "name": f"{marks.along(stretch.path, stretch.centre)}, {heading}bound",
        **{"lon": lon, "lat": lat, "bearing": round(stretch.bearing) % 360, "direction": heading},
        "bus_minutes_lost": round(stretch.lost / 60, 1),
        "congested_minutes": sum(map(int.bit_count, own.values())) * QUARTER // 60,
        "lines": ", ".join(in_order(speeds.lines[line] for line in stretch.lines)) or None,
        "speed_kmh": round(3.6 * stretch.speed, 1),
        "uncongested_kmh": round(3.6 * stretch.uncongested, 1),
        "path": marks.degrees(stretch.path),
        **_when(own, watched),
    }


def _together(
    spans: pl.DataFrame, points: dict[str, complex], calendar: Calendar
) -> Iterator[tuple[list[str], Row]]:
    """Yield each group of places that are congested together, its worst first, with its times."""
    totals = spans.group_by("entity").agg(length=LENGTH.sum())
    names = totals.sort("length", "entity", descending=[True, False])["entity"].to_list()
    if not names:
        return
    halves = masks(spans, calendar.zone, QUARTER).group_by("entity", "slot")
    halves_of = halves.agg(pl.col("mask").bitwise_or())
    first = min(halves_of["slot"]) // 2
    number, quarters = (
        {name: n for n, name in enumerate(names)},
        dict.fromkeys(range(len(names)), 0),
    )
    for name, half, mask in halves_of.iter_rows():
        quarters[number[name]] |= mask << (half - 2 * first) * SLOTS
    where: Array = np.array([points[name] for name in names])

    def neighbours(place: int) -> list[int]:
        return list(np.flatnonzero(np.abs(where - where[place]) <= _NEIGHBOURS).tolist())

    groups = list(grouped(range(len(names)), quarters, neighbours, share=2 / 3))
    owner = {names[place]: n for n, group in enumerate(groups) for place in group}
    joined = union(spans.with_columns(group=pl.col("entity").replace_strict(owner)), ["group"])
    lengths = dict(joined.group_by("group").agg(LENGTH.sum()).iter_rows())
    for n, group in enumerate(groups):
        at, bits = [names[place] for place in group], any_of(quarters[place] for place in group)
        days = range(bits.bit_length() // QUARTERS + 1)
        own = {first + nth: it for nth in days if (it := bits >> nth * QUARTERS & _DAY)}
        minutes = round(lengths[n] / (60 * SECOND))
        yield at, {"at": at, "congested_minutes": minutes, **_when(own, calendar.jam_days(at))}


def _when(days: dict[int, int], watched: dict[int, bool]) -> Row:
    verdict, compared = recurrence(watched)
    first, last = (date(1970, 1, 1) + timedelta(pick(days)) for pick in (min, max))
    return {
        **{"days": len(days), "first_day": first.isoformat(), "last_day": last.isoformat()},
        **{"recurrence": verdict, "days_compared": compared},
        "usual_hours": usual_hours(list(days.values())),
    }


def usual_hours(days: Sequence[int]) -> str:
    """Return the times that were jammed at least half as often as the worst, across short gaps."""
    texts = "".join(f"{bits:0{QUARTERS}b}"[::-1] for bits in days)
    counts = (np.frombuffer(texts.encode(), np.uint8) - ord("0")).reshape(-1, QUARTERS).sum(axis=0)
    often = "".join(".x"[count] for count in (2 * counts >= counts.max()).tolist())
    spans = (found.span() for found in re.finditer(r"x(\.{0,2}x)*", often))
    return ", ".join("-".join(f"{q // 4:02}:{q % 4 * 15:02}" for q in span) for span in spans)
