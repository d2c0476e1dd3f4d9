"""All that a run's legs show, in two passes over its days."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import SECTORS, Days, Plane
from flows.dublin.report.speeds.network import Network
from flows.dublin.report.speeds.packing import Batch
from flows.dublin.report.speeds.profiles import Profiles, Route
from flows.dublin.report.speeds.stretches import QUARTER, Jams, Stretch
from flows.dublin.report.speeds.traffic import Traffic
from operators.columns.rows import SECOND, Array

_AROUND, _MARGIN = 75, 30
"""A leg's middle may be so many more metres and seconds from a place that its bus was at."""
_PASSED = {
    "id": pl.String,
    **dict.fromkeys(("buses", "metres", "seconds", "lost", "bearing", "unknown"), pl.Int64),
    "lines": pl.List(pl.String),
}


@dataclass(frozen=True)
class Survey:
    plane: Plane
    lines: list[str]
    days: dict[int, int]
    """Each local day, the baseline's too, with a bit for each quarter-hour in which buses ran."""
    own: frozenset[int]
    stretches: list[Stretch]
    profiles: list[tuple[Route, Array]]
    passed: pl.DataFrame
    """By each spell's `id`, totals for the buses that passed in the direction that lost most."""


def survey(
    legs: Iterable[Batch],
    earlier: Iterable[Batch],
    plane: Plane,
    zone: str,
    spells: pl.DataFrame,
    radius: float,
) -> Survey:
    """`earlier` legs are a baseline's. `spells` have id, lon, lat, start and end."""
    network, profiles, passed = Network(), Profiles(), [pl.DataFrame(schema=_PASSED)]
    jams, running = Jams(network), {}
    spells = spells.drop_nulls(["lon", "lat"])
    x, y = plane.metres(spells["lon"].to_numpy(), spells["lat"].to_numpy())
    start, end = spells["start"] // SECOND - _MARGIN, spells["end"] // SECOND + _MARGIN
    with closing(Days(plane, zone)) as days:
        for piece in legs:
            days.add(piece)
        own = days.known
        for piece in earlier if own else ():
            days.add(piece, but=own)
        lines = list(days.lines)
        for day, today in days:
            network.add(today)
            quarters = np.flatnonzero(np.bincount(today["clock"] // QUARTER)).tolist()
            running[day] = sum(1 << quarter for quarter in quarters)
            if day in own:
                profiles.consider(today)
        for nth, (day, today) in enumerate(days):
            traffic = Traffic(today, network)
            jams.add(nth, traffic.jammed(), day in own)
            if day in own:
                profiles.add(today)
                near = traffic.passing(x, y, start.to_numpy(), end.to_numpy(), radius + _AROUND)
                passed.append(_worst_direction(near, spells["id"], lines))
    totals = pl.concat(passed).group_by("id")
    return Survey(
        plane,
        lines,
        running,
        own,
        list(jams.stretches()) if own else [],
        profiles.speeds(),
        totals.agg(
            pl.exclude("bearing", "lines").sum(),
            pl.col("bearing").first(),
            pl.col("lines").explode().drop_nulls().unique(),
        ),
    )


def _worst_direction(legs: pl.DataFrame, names: pl.Series, lines: list[str]) -> pl.DataFrame:
    width = 360 // SECTORS
    legs = legs.with_columns(heading=(pl.col("bearing") + width // 2) // width % SECTORS * width)
    ranked = legs.group_by("row", "heading").agg(pl.col("lost", "seconds").sum())
    ranked = ranked.sort("lost", "seconds", "heading").unique("row", keep="last")
    legs = legs.join(ranked.select("row", worst="heading"), on="row")
    legs = legs.filter((pl.col("bearing") - pl.col("worst") + 360 + 67) % 360 <= 2 * 67)
    line = pl.lit(pl.Series(lines, dtype=pl.String).replace("", None)).gather(pl.col("line"))
    found = legs.with_columns(id=pl.lit(names).gather(pl.col("row")), line=line).group_by("id")
    return found.agg(
        pl.col("bus").n_unique().alias("buses"),
        pl.col("metres", "seconds", "lost").sum(),
        bearing=pl.col("worst").first(),
        unknown=(~pl.col("known")).sum(),
        lines=pl.col("line").unique(),
    ).cast(pl.Schema(_PASSED))
