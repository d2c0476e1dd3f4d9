"""Are these values possible in this unit? Naming a column's unit in `units` ends the question."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from flows.dublin.city.city import City
from flows.dublin.plausibility.evidence import Evidence
from flows.dublin.plausibility.finding import Finding, advice, some
from operators.columns.rows import SECOND

_ENOUGH = 10
_LANE = 45
"""Vehicles a minute. No lane carries more for long."""
_ROAD = 300
"""The same for one direction of the widest road."""


def _finding(table: str, column: str, what: str, *units: str, settled: bool = False) -> Finding:
    """The first of `units` is the likeliest, and the last is the one that was assumed."""
    remedies = tuple({"units": {column: unit}} for unit in units)
    assumed = f' If it is right as it is, set the unit to "{units[-1]}".'
    message = f"{what} If so, {advice(table, *remedies[:-1])}.{'' if settled else assumed}"
    return Finding(f"{column}_unit", table, message, remedies, settled)


def _values(seen: Evidence, column: str) -> np.ndarray:
    rows = seen.tracks
    return rows[column].drop_nulls().to_numpy() if column in rows else np.empty(0)


def _unstated(seen: Evidence, column: str, city: City) -> bool:
    """Say whether a table has the column, and neither its header nor a setting gives its unit."""
    section, header = getattr(city.settings, seen.stream), seen.header(column)
    if section and column in section.units:
        return False
    named = ("(", "[", "per", "vph", "vpm", "mph", "kph", "km", "sec", "min")
    known = header is not None or "wide" in seen.notes
    return known and not any(word in (header or "").lower() for word in named)


def of_readings(seen: Evidence, city: City, period: float) -> Iterator[Finding]:
    yield from _occupancy(seen, city, period)
    if _unstated(seen, "flow", city):
        yield from _flow(seen, city, period)
    if _unstated(seen, "count", city):
        yield from _count(seen, city, period)
    speeds = _values(seen, "speed")
    if _unstated(seen, "speed", city) and len(speeds := speeds[speeds > 0]) >= _ENOUGH:
        usual = np.quantile(speeds, 0.9)
        in_miles = city.sensors.filter(
            pl.col("lon").is_between(-125, -66), pl.col("lat").is_between(25, 49)
        )
        if len(in_miles) and usual < 80:
            what = (
                f"Speed is read as km/h, but nine in ten are under {usual:.0f} and the sensors "
                "are in North America. It may be in miles an hour."
            )
            yield _finding("readings", "speed", what, "mph", "km/h")


def _occupancy(seen: Evidence, city: City, period: float) -> Iterator[Finding]:
    section, whole = city.settings.readings, seen.range("occupancy")
    if whole is None or (section and "occupancy" in section.units):
        return

    def busiest(source: str) -> float:
        flow, count = (seen.ranges.get(name, {}).get(source) for name in ("flow", "count"))
        return count.high * 60 / period if count else flow.high if flow else 0

    # Ten vehicles a minute cover a loop for over 2% of the time, however fast they go.
    low = [s for s, r in seen.ranges["occupancy"].items() if 0 < r.high <= 1 and r.count >= _ENOUGH]
    if whole.high <= 1 and low:
        what = "Occupancy is read as percent, but none is above 1. It looks like a fraction."
        settled = max(map(busiest, low)) >= 10
        yield _finding("readings", "occupancy", what, "fraction", "percent", settled=settled)
    elif odd := [source for source in low if busiest(source) >= 10]:
        yield Finding(
            "occupancy_unit",
            "readings",
            f"No occupancy in {some(odd)} is above 1, though traffic is heavy, and other files "
            'have percent. If it is a fraction there, call the column "occupancy (fraction)".',
        )


def _load(seen: Evidence, column: str, most: dict[str, float]) -> float | None:
    """Return the usual ratio of the busier readings to their sensors' stated maxima."""
    rows = seen.tracks
    if not most:
        return None
    limit = rows["id"].replace_strict(most, default=None, return_dtype=pl.Float64)
    return (rows[column] / limit).quantile(0.75)


def _hourly(values: np.ndarray, period: float) -> bool:
    """A rate for the hour that was made from whole counts is always a multiple of one number."""
    step = 3600 / period
    return step >= 2 and len(np.unique(values)) >= _ENOUGH and not (values % step).any()


def _flow(seen: Evidence, city: City, period: float) -> Iterator[Finding]:
    flows, minutes = _values(seen, "flow"), period / 60
    if len(flows) < _ENOUGH:
        return
    busy, rows = np.quantile(flows, 0.9), seen.tracks
    what = f"Flow is read as vehicles a minute, but it reaches {flows.max():,.0f}"

    def found(why: str, *units: str, settled: bool) -> Finding:
        like = {"veh/period": "a count for each period", "veh/h": "vehicles an hour"}
        looks = f"{what}{why}. It looks like {' or '.join(like[unit] for unit in units)}."
        return _finding("readings", "flow", looks, *units, "veh/min", settled=settled)

    if "count" in rows and (ratio := (rows["flow"] / rows["count"]).fill_nan(None).median()):
        for unit, expected in ("veh/h", 60 / minutes), ("veh/period", 1):
            if minutes != 1 and 0.9 < float(ratio) / expected < 1.1:  # type: ignore[arg-type]
                yield found(", which does not agree with the counts", unit, settled=True)
                return
        return
    load = _load(seen, "flow", city.maximum("flow")) or 0
    whole = minutes > 1 and not (flows % 1).any()
    # Even at 130 km/h, a lane that is 1% covered passes only three vehicles a minute.
    sparse = "occupancy" in rows and (rows["occupancy"] > 1).any()
    sparse = sparse and (rows["flow"] > 4 * rows["occupancy"]).sum() > len(rows) / 2
    if busy > _LANE and (_hourly(flows, period) or busy / max(minutes, 1) > _ROAD):
        yield found("", "veh/h", settled=_hourly(flows, period) or busy > _ROAD)
    elif load > 1.5:
        units = ["veh/period"] * (minutes > 1 and load / minutes < 1.3) or ["veh/h"]
        fits = 0.1 < load / (minutes if units == ["veh/period"] else 60) < 1.3
        yield found(", far above the sensors' max_flow", *units, settled=fits and load > 2)
    elif not load and whole and (busy > _LANE or sparse):
        units = ["veh/period", "veh/h"][:: -1 if busy / minutes > 2 * _LANE else 1]
        yield found(" and is always whole", *units, settled=False)
    elif not load and busy > _ROAD:
        yield found("", "veh/h", settled=False)


def _count(seen: Evidence, city: City, period: float) -> Iterator[Finding]:
    counts = _values(seen, "count")
    if len(counts) < _ENOUGH or period >= 3600:
        return
    what = f"Counts are read as vehicles in {period:g} s, but "
    hourly = " They look like vehicles an hour."
    if _hourly(counts, period) and period <= 1200:
        what += f"all are multiples of {3600 / period:g}.{hourly}"
        yield _finding("readings", "count", what, "veh/h", "veh/period", settled=True)
    elif (
        np.median(counts) * 60 / period > _ROAD
        or (_load(seen, "count", city.maximum("count")) or 0) > 2
    ):
        what += f"half are above {np.median(counts):,.0f}, more than the road can carry.{hourly}"
        yield _finding("readings", "count", what, "veh/h", "veh/period")


def of_sensors(city: City) -> Iterator[Finding]:
    most, section = city.sensors["max_flow"].drop_nulls().to_numpy(), city.settings.sensors
    if len(most) and np.median(most) > _ROAD and section and "max_flow" not in section.units:
        what = (
            f"max_flow is read as vehicles a minute, but it is about {np.median(most):,.0f}. "
            "It looks like vehicles an hour."
        )
        yield _finding("sensors", "max_flow", what, "veh/h", "veh/min", settled=True)


def of_buses(seen: Evidence, city: City) -> Iterator[Finding]:
    delays, whole = _values(seen, "delay"), seen.range("delay")
    if not (whole and seen.span and len(delays) >= _ENOUGH and _unstated(seen, "delay", city)):
        return
    sizes, long_enough = np.abs(delays), seen.span[1] - seen.span[0] >= 180 * SECOND
    if long_enough and len(np.unique(delays)) > 2 and np.quantile(sizes, 0.95) < 30:
        what = (
            f"Delay is read as seconds, but nearly all delays are from "
            f"{np.quantile(delays, 0.02):.0f} to {np.quantile(delays, 0.98):.0f}, so hardly any "
            "bus is late. They may be minutes."
        )
        yield _finding("buses", "delay", what, "min", "s")
    elif sizes.any() and np.median(sizes[sizes > 0]) > 3 * 3600:
        what = "Delay is read as seconds, but most buses are then hours late. It may be in ms."
        yield _finding("buses", "delay", what, "ms", "s")
