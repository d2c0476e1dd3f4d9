"""The jams of all days, gathered into stretches of road in one direction."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import cos, radians

import numpy as np
import polars as pl

from flows.dublin.report.speeds.days import QUARTER, QUARTERS
from flows.dublin.report.speeds.lookup import Lookup
from flows.dublin.report.speeds.network import Network
from operators.columns.ordering import ranges
from operators.columns.rows import Array

_WIDEST_BEND = cos(radians(70))
_PATH_STEP, _GAP, _ASIDE = 200, 400, 80
_A_DAYS_LOSS, _A_DAYS_SHARE = 300, 0.2
"""A day on which a stretch lost less than both these seconds and this share of its worst day's loss
had a few unlucky buses, and no jam."""
_SUMS = ("lost", "weight", "x", "y", "east", "north", "metres", "seconds")


@dataclass(frozen=True)
class Stretch:
    """`quarters` has a bit for each quarter-hour with a jam, `QUARTERS` of them for each day."""

    quarters: int
    lost: int
    centre: Array
    bearing: float
    path: Array
    speed: float
    uncongested: float
    lines: list[int]


def grouped(
    ranked: Iterable[int],
    quarters: Mapping[int, int],
    neighbours: Callable[[int], Iterable[int]],
    in_line: Callable[[int, int], bool] = lambda worst, other: True,
    share: float = 0.25,
) -> Iterator[list[int]]:
    """Give each part, the worst first, the chain of neighbours that jam when it does.

    This `share` of a neighbour's jams must come within a quarter-hour of that part's.
    """
    free = set(quarters)
    for worst in ranked:
        if worst not in free:
            continue
        free.remove(worst)
        group, times = [worst], quarters[worst] | quarters[worst] << 1 | quarters[worst] >> 1
        for member in group:
            for other in free.intersection(neighbours(member)):
                shared = (quarters[other] & times).bit_count()
                if shared >= share * quarters[other].bit_count() and in_line(worst, other):
                    free.remove(other)
                    group.append(other)
        yield sorted(group)


class Jams:
    """Totals by way. A baseline's days add only to when each way was jammed."""

    def __init__(self, network: Network) -> None:
        self.network = network
        self._quarters: dict[int, int] = {}
        self._days = [
            pl.DataFrame(
                schema={**dict.fromkeys(("way", "lost", "day"), pl.Int64), "own": pl.Boolean}
            )
        ]
        self._totals = pl.DataFrame(schema=dict.fromkeys(("way", "line", *_SUMS), pl.Int64))

    def add(self, nth_day: int, jammed: pl.DataFrame, own: bool) -> None:
        cores = jammed.filter("core").select("way", pl.col("clock") // QUARTER).unique()
        for way, quarter in cores.iter_rows():
            bit = 1 << nth_day * QUARTERS + quarter
            self._quarters[way] = self._quarters.get(way, 0) | bit
        lost = jammed.filter("core").group_by("way").agg(pl.col("lost").sum())
        self._days.append(lost.with_columns(day=pl.lit(nth_day, pl.Int64), own=own))
        if not own:
            return
        core, angle = pl.col("core").cast(pl.Int64), pl.col("bearing").radians()
        weight = pl.col("lost") * core
        sums = jammed.select(
            *("way", "line", "lost"),
            weight=weight,
            x=weight * pl.col("x"),
            y=weight * pl.col("y"),
            east=(100 * weight * angle.sin()).round(),
            north=(100 * weight * angle.cos()).round(),
            metres=core * pl.col("metres"),
            seconds=core * pl.col("seconds"),
        )
        both = pl.concat([self._totals, sums.cast(pl.Int64)])
        self._totals = both.group_by("way", "line").sum()

    def stretches(self) -> Iterator[Stretch]:
        ways = self._totals.drop("line").group_by("way").sum().sort("way")
        way, sums = ways["way"].to_numpy(), {name: ways[name].to_numpy() for name in _SUMS}
        around: list[list[int]] = [[] for _ in way]
        row, other = self.network.neighbours(way)
        place = Lookup(way)(other)
        known = place >= 0
        for one, another in zip(row[known].tolist(), place[known].tolist(), strict=True):
            around[one].append(another)

        # One way holds few legs, so its neighbours help to say how bad it is, when, and which way.
        cores = np.flatnonzero(sums["weight"]).tolist()
        weight, east, north = (
            np.bincount(row[known], sums[name][place[known]], len(way)).tolist()
            for name in ("weight", "east", "north")
        )
        own = [self._quarters.get(each, 0) for each in way.tolist()]
        quarters = {core: any_of(own[it] for it in around[core]) for core in cores}

        def in_line(a: int, b: int) -> bool:
            one, another = complex(east[a], north[a]), complex(east[b], north[b])
            return (one * another.conjugate()).real >= _WIDEST_BEND * abs(one) * abs(another)

        ranked = sorted(cores, key=lambda core: -weight[core])
        chain = _along_the_road(cores, sums, np.array(east) + 1j * np.array(north))
        groups = list(grouped(ranked, quarters, lambda it: around[it] + chain[it], in_line))
        # What is lost beside a jam belongs to the worst stretch that it touches.
        owner = np.full(len(way), len(groups))
        for number, group in reversed(list(enumerate(groups))):
            owner[[other for core in group for other in around[core]]] = number
        for number, group in enumerate(groups):
            owner[group] = number
        lost = np.bincount(owner, sums["lost"], len(groups))
        by_line = self._totals.filter(pl.col("weight") > 0, pl.col("line") > 0)
        lines: list[list[int]] = [[] for _ in groups]
        for number, line in zip(owner[way.searchsorted(by_line["way"])], by_line["line"]):  # noqa: B905
            lines[number].append(line)
        days = self._jam_days(
            {int(way[core]): n for n, group in enumerate(groups) for core in group}
        )
        for number, group in enumerate(groups):
            part = {name: column[group] for name, column in sums.items()}
            times = any_of(own[core] for core in group) & days[number]
            yield _stretch(part, times, int(lost[number]), lines[number])

    def _jam_days(self, owner: Mapping[int, int]) -> dict[int, int]:
        """Return for each stretch the bits of all the quarter-hours of the days that count."""
        stretch = pl.col("way").replace_strict(owner, default=None, return_dtype=pl.Int64)
        days = pl.concat(self._days).group_by(stretch, "day", "own").agg(pl.col("lost").sum())
        worst = pl.col("lost").filter("own").max().over("way")
        days = days.filter(pl.col("lost") >= (_A_DAYS_SHARE * worst).clip(None, _A_DAYS_LOSS))
        return {
            number: any_of((1 << QUARTERS) - 1 << day * QUARTERS for day in own)
            for number, own in days.group_by("way").agg("day").iter_rows()
        }


def _along_the_road(
    cores: list[int], sums: Mapping[str, Array], heading: Array
) -> dict[int, list[int]]:
    """Return the jammed ways just ahead of each and behind it. Legs can miss the cells between."""
    points = (sums["x"] + 1j * sums["y"])[cores] / sums["weight"][cores]
    order = points.real.argsort()
    ways, points = np.array(cores, np.int64)[order], points[order]
    one, other = ranges(*(points.real.searchsorted(points.real + it) for it in (-_GAP, _GAP)))
    offset = (points[other] - points[one]) * np.sign(heading[ways[one]]).conjugate()
    close = (np.abs(offset.real) <= _GAP) & (np.abs(offset.imag) <= _ASIDE)
    found: dict[int, list[int]] = {core: [] for core in cores}
    for a, b in zip(ways[one[close]].tolist(), ways[other[close]].tolist(), strict=True):
        found[a].append(b)
    return found


def any_of(bits: Iterable[int]) -> int:
    found = 0
    for each in bits:
        found |= each
    return found


def _stretch(sums: Mapping[str, Array], quarters: int, lost: int, lines: Sequence[int]) -> Stretch:
    weight, heading = sums["weight"], complex(sums["east"].sum(), sums["north"].sum())
    points = (sums["x"] + 1j * sums["y"]) / weight
    along = (points * heading.conjugate()).real / (abs(heading) or 1)
    # The ends are where all but a twentieth of the loss lies between.
    order = along.argsort()
    share = weight[order].cumsum() / weight.sum()
    main = order[share.searchsorted(0.025) : share.searchsorted(0.975) + 1]
    step = ((along[main] - along[main[0]]) // _PATH_STEP).astype(np.int64)
    x, y, total = (np.bincount(step, sums[name][main]) for name in ("x", "y", "weight"))
    path = (x + 1j * y)[total > 0] / total[total > 0]
    # The middle of a bend is not on the road, so the nearest point of the path is taken.
    middle = np.interp(
        np.average(along, weights=weight), (path * heading.conjugate()).real / abs(heading), path
    )
    metres, seconds = sums["metres"].sum(), sums["seconds"].sum()
    return Stretch(
        quarters,
        lost,
        np.asarray(middle),
        float(np.degrees(np.arctan2(heading.real, heading.imag)) % 360),
        path,
        metres / seconds,
        metres / (seconds - weight.sum()),
        sorted(set(lines)),
    )
