"""What the page needs to know besides the reported fluents, as more fluents and tables.

So they are exact, revised and recovered as the others are.
"""

from collections.abc import Mapping

import polars as pl

from flows.dublin.city.city import City
from flows.dublin.report.speeds import legs, packing
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams
from liffey.results.contents import Table
from operators import Fluent, any_of, groups, holds_at, holds_for, inertia, initiated_at, when
from operators.columns.rows import SECOND

BY_SENSORS, BY_BUSES = "scats_reported_congestion", "bus_reported_congestion"
HEARD, PROBABILITY, ON_LINE = "report.heard", "report.probability", "report.on_line"
DISCARDED_READINGS, DISCARDED_REPORTS = "report.discarded_readings", "report.discarded_reports"

READ = "readings"
"""The value of `HEARD` while a place's sensors give readings, even if those cannot show a jam."""
READINGS = "details/readings.csv"

_STREAMS = {"buses": "buses", "sensors": "readings"}
_REPORT_LASTS = 60
"""Seconds of congestion for which one discarded report stands."""


def details(
    city: City, streams: Streams, rules: Rules, offered: Mapping[str, Fluent]
) -> dict[str, Fluent]:
    """Return those that bear on the fluents which the settings ask for."""
    wanted = offered.keys() & (city.settings.fluents or offered)
    buses, readings = "buses" in streams.present, "readings" in streams.present
    found: dict[str, Fluent] = {}
    if "congestion" in wanted:
        found |= {n: offered[n] for n in (BY_SENSORS, BY_BUSES) if n in offered.keys() - wanted}
        found[HEARD] = _heard(city, streams, rules, offered)
        if rules.probability is not None:
            found[PROBABILITY] = rules.probability
        if readings and rules.discarded_readings is not None:
            found[DISCARDED_READINGS] = rules.discarded_readings
        if buses and rules.discarded_reports is not None:
            said = initiated_at(rules.discarded_reports)
            found[DISCARDED_REPORTS] = inertia(
                DISCARDED_REPORTS, said, per=("place", "bus"), deadline=_REPORT_LASTS
            )
    timed = buses and wanted & {"punctuality", "line_punctuality"}
    # Which bus is on which line is a step of the rules, and is not worked out twice.
    if timed and (on_line := groups.membership(offered["line_punctuality"])) is not None:
        found[ON_LINE] = on_line
    return found


def tables(streams: Streams, shown: Mapping[str, Fluent]) -> dict[str, Table]:
    """Return the buses' legs, and what sensors read while they showed a jam or a fault."""
    found = {}
    if "buses" in streams.present and "congestion" in shown:
        found[packing.FILE] = Table(legs.legs(streams.buses), packing.COLUMNS, packing.packed)
    faulty = shown.get("faulty_sensor", shown.get("noisy_scats"))
    reasons = [holds_at(each) for each in (shown.get(BY_SENSORS), faulty) if each is not None]
    if "readings" in streams.present and reasons:
        telling = streams.readings.where(any_of(reasons), "report.readings")
        telling = telling.assign(faulty=0 if faulty is None else when(reasons[-1], 1, 0))
        columns = ("time", "sensor", "faulty", "count", "occupancy", "speed")
        found[READINGS] = Table(telling, columns, _readings)
    return found


def _readings(rows: pl.DataFrame) -> pl.DataFrame:
    speed = {} if "speed" in rows else {"speed": pl.lit(None, pl.Float64)}
    return rows.with_columns(
        pl.col("time") // SECOND, pl.col("faulty").cast(pl.Int8), sensor="entity", **speed
    )


def _heard(city: City, streams: Streams, rules: Rules, offered: Mapping[str, Fluent]) -> Fluent:
    """While a trusted source has lately spoken of a place. Only then can it be called clear."""
    settings, at = city.settings, city.settings.thresholds
    sides = {side: it for side, it in rules.speaks.items() if _STREAMS[side] in streams.present}
    if "readings" in streams.present:
        read = initiated_at(streams.readings)
        alive = inertia("report.read", read, deadline=at.longest_gap * settings.period)
        sides[READ] = groups.some(alive, "place", city.sensors_at_places)
        if settings.rules == "paper":
            # The paper's rules believe a dead sensor for ever.
            trusted = alive & ~offered["noisy_scats"] if "noisy_scats" in offered else alive
            sides["sensors"] = groups.some(trusted, "place", city.sensors_at_places)
    return holds_for(HEARD, **sides)
