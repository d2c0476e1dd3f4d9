"""All that a run's legs show, in a few passes over its days."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import QUARTER, Days, Plane, tally
from flows.dublin.report.speeds.jams import jammed
from flows.dublin.report.speeds.network import Network
from flows.dublin.report.speeds.packing import Batch
from flows.dublin.report.speeds.passing import TOTALS, passing, worst_direction
from flows.dublin.report.speeds.profiles import Profiles
from flows.dublin.report.speeds.stretches import Jams
from operators.columns.rows import SECOND

_AROUND, _MARGIN = 75, 30
"""A leg's middle may be so many more metres and seconds from a place that its bus was at."""


class Survey:
    """`earlier` legs are a baseline's. Days are local, and those of the run itself are `own`."""

    def __init__(
        self, legs: Iterable[Batch], earlier: Iterable[Batch], plane: Plane, zone: str
    ) -> None:
        self.plane, self._days, self._network = plane, Days(plane, zone), Network()
        for batch in legs:
            self._days.add(batch)
        self.own = self._days.known
        for batch in earlier if self.own else ():
            self._days.add(batch, but=self.own)
        self.lines = list(self._days.lines)
        self.days: dict[int, int] = {}
        """Each day, with a bit for each quarter-hour in which buses ran."""

        profiles, jams = Profiles(), Jams(self._network)
        for day, today in self._days.read():
            self._network.add(today)
            quarters = set((np.flatnonzero(tally(today["clock"])) // QUARTER).tolist())
            self.days[day] = sum(1 << quarter for quarter in quarters)
            if day in self.own:
                profiles.consider(today)
        for nth, (day, today) in enumerate(self._days.read("time", "journey")):
            jams.add(nth, jammed(today, self._network), day in self.own)
            if day in self.own:
                profiles.add(today)
        self.stretches = list(jams.stretches()) if self.own else []
        self.profiles = profiles.speeds()

    def passed(self, spells: pl.DataFrame, radius: float) -> pl.DataFrame:
        """Return by `id` the totals of the buses that passed each lon and lat from start to end."""
        spells = spells.drop_nulls(["lon", "lat"])
        x, y = self.plane.metres(spells["lon"].to_numpy(), spells["lat"].to_numpy())
        start, end = (spells[edge].to_numpy() // SECOND for edge in ("start", "end"))
        asked = x + 1j * y, start - _MARGIN, end + _MARGIN, radius + _AROUND
        totals = [pl.DataFrame(schema=TOTALS)]
        for day, today in self._days.read("clock", "journey") if len(spells) else ():
            if day in self.own:
                totals.append(worst_direction(passing(today, self._network, *asked)))
        names = dict(enumerate(self.lines))
        lines = pl.col("lines").explode().unique()
        found = (
            pl.concat(totals)
            .group_by("row")
            .agg(
                pl.exclude("bearing", "lines").sum(),
                pl.col("bearing").first(),
                lines.filter(lines > 0),
            )
        )
        return found.with_columns(
            id=spells["id"].gather(found["row"]),
            lines=pl.col("lines").list.eval(
                pl.element().replace_strict(names, return_dtype=pl.String)
            ),
        )
