"""What is usual: a place against the same hours of other days of the same kind."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import DAY, on_the_clock
from flows.dublin.report.stored.details import HEARD, READ
from liffey.report.spans import END, START, sliced
from operators.columns.rows import SECOND

SLOTS = 48
"""The bits of a mask."""
FEWEST_DAYS = 2
"""One other day is no baseline."""
KINDS = ("weekday", "Saturday", "Sunday")
_HALF_HOUR, _FEWEST_HOURS, _AT_ONCE = 1800, 8, 2000
_MASKS = {"entity": pl.String, **dict.fromkeys(("day", "heard", "slow"), pl.Int64)}
_AROUND_JAMS = pl.col("slow") | pl.col("slow") * 2 | pl.col("slow") // 2
"""A daily jam comes a little earlier or later each day."""


def kind_of(day: int) -> int:
    """Return the place in `KINDS` of a day, counted from Thursday 1 January 1970."""
    return max((day + 3) % 7 - 4, 0)


def masks(spans: pl.DataFrame, zone: str, slot: int) -> pl.DataFrame:
    """Cut spans into local periods of `SLOTS` slots. `mask` has a bit for each slot touched."""
    start, end = (on_the_clock((spans[it] // SECOND).to_numpy(), zone) for it in ("start", "end"))
    local = spans.with_columns(start=start, end=np.maximum(end, start + 1))
    first, last = START // slot % SLOTS, (END - 1) // slot % SLOTS
    two = pl.lit(2, pl.Int64)
    return sliced(local, SLOTS * slot).with_columns(mask=two.pow(last + 1) - two.pow(first))


class Calendar:
    """The half hours of each day in which a place could be judged, and in which it was slow."""

    def __init__(self, zone: str) -> None:
        self.zone = zone
        self._days = pl.DataFrame(schema=_MASKS)

    def add(self, intervals: pl.DataFrame, places: pl.Series) -> None:
        """Take what any intervals with known ends say of these places."""
        spans = intervals.filter(pl.col("fluent").is_in(["congestion", HEARD]))
        spans = spans.filter(pl.col("value") != READ, pl.col("entity").is_in(places.implode()))
        if len(spans):
            slow = pl.col("mask") * (pl.col("fluent") != HEARD)
            new = masks(spans, self.zone, _HALF_HOUR).select(
                "entity", day="slot", heard="mask", slow=slow
            )
            days = pl.concat([self._days, new]).group_by("entity", "day")
            self._days = days.agg(pl.all().bitwise_or())

    def jam_days(self, places: list[str]) -> dict[int, bool]:
        """Say of each day on which some place was judged at its jams' hours whether it had one."""
        days = self._fair(self._days.filter(pl.col("entity").is_in(places)))
        days = days.filter(pl.col("heard") & pl.col("slow").bitwise_or() > 0)
        return dict(days.group_by("day").agg((pl.col("slow") > 0).any()).iter_rows())

    def compare(self, spans: pl.DataFrame) -> pl.DataFrame:
        """Return for each `chain` its `usual`, its `kind` of day, and the `like` days' tally."""
        own = masks(spans.select("chain", "entity", "start", "end"), self.zone, _HALF_HOUR)
        own = own.sort(END - START, "slot").unique("chain", keep="last")
        own = own.select("chain", "entity", "mask", today="slot").sort("entity")
        days, parts = self._fair(self._days), [own.clear(), *own.iter_slices(_AT_ONCE)]
        tallies = pl.concat(self._tally(part, days) for part in parts)
        like, recurs = pl.col("like"), 2 * pl.col("like_slow") >= pl.col("like")
        constant = (pl.col("long") >= FEWEST_DAYS) & (2 * pl.col("long_slow") > pl.col("long"))
        usual = (
            pl.when(constant | (END - START >= DAY * SECOND))
            .then(pl.lit("always slow"))
            .when(like >= FEWEST_DAYS)
            .then(
                pl.when(recurs)
                .then(pl.lit("usual at this time"))
                .otherwise(pl.lit("worse than usual"))
            )
            .otherwise(pl.lit("unknown"))
        )
        found = spans.join(own, on="chain").join(tallies, on="chain", how="left")
        return found.select(
            "chain", pl.col("like", "like_slow").fill_null(0), usual=usual, kind=_kind("today")
        )

    @staticmethod
    def _fair(days: pl.DataFrame) -> pl.DataFrame:
        """Leave out places that are heard only in their jams: every day would seem to have one."""
        heard = pl.col("heard")
        fair = (heard & ~_AROUND_JAMS > 0) | (heard.bitwise_count_ones() >= 2 * _FEWEST_HOURS)
        return days.filter(fair.any().over("entity"))

    @staticmethod
    def _tally(own: pl.DataFrame, days: pl.DataFrame) -> pl.DataFrame:
        heard, slow, mask = pl.col("heard"), pl.col("slow"), pl.col("mask")

        def covers(bits: pl.Expr) -> pl.Expr:
            return 2 * (bits & mask).bitwise_count_ones() >= mask.bitwise_count_ones()

        recurs = covers(_AROUND_JAMS)
        like = (_kind("day") == _kind("today")) & (covers(heard) | recurs)
        long = heard.bitwise_count_ones() >= 2 * _FEWEST_HOURS
        mostly = 3 * slow.bitwise_count_ones() >= 2 * heard.bitwise_count_ones()
        others = own.join(days, on="entity").filter(pl.col("day") != pl.col("today"))
        return others.group_by("chain").agg(
            like=like.sum(),
            like_slow=(like & recurs).sum(),
            long=long.sum(),
            long_slow=(long & mostly).sum(),
        )


def _kind(day: str) -> pl.Expr:
    return ((pl.col(day) + 3) % 7 - 4).clip(0)


def recurrence(jam_days: Mapping[int, bool]) -> tuple[str, int]:
    """Say if a jam is new, from the days that could have shown it. Return how many those were."""
    kinds = {kind_of(day) for day, jammed in jam_days.items() if jammed}
    like = [jammed for day, jammed in sorted(jam_days.items()) if kind_of(day) in kinds]
    if len(like) <= FEWEST_DAYS:
        return "unknown", len(like)
    clear = like.index(True)
    if clear >= FEWEST_DAYS and 2 * sum(like) > len(like) - clear:
        return "new", len(like)
    return "recurring" if 2 * sum(like) >= len(like) else "occasional", len(like)
