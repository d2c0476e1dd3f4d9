"""What is kept of a stream's rows, in memory that does not grow with the run.

Evidence is taken from each block alone, on any worker, and adds up in any order: it is counts,
extremes, and samples that are chosen by a hash of the id or by the clock.
"""

from collections import Counter
from dataclasses import dataclass, field
from typing import cast

import numpy as np
import polars as pl

from flows.dublin.city.zones import Position
from liffey.formats.fields.values import distinct_names
from liffey.formats.schema import LINE, Block
from liffey.formats.tables.tally import Tally
from operators.columns.rows import SECOND, Ints

HOUR = 3600 * SECOND
DAY = 24 * HOUR
_MEASURES = ("flow", "count", "occupancy", "speed", "delay", "congestion")
_SAMPLED = {*_MEASURES, LINE, "time", "lon", "lat", "operator"}
_ENTITIES, _ROWS_EACH = 24, 1000
_MOMENT, _MOMENT_ROWS = 120 * SECOND, 10_000
_SMALL_BLOCK, _TRACKED_ROWS = 3000, 25_000
_MOST_NAMES, _MOST_SOURCES, _MOST_NOTES, _MOST_PARTS = 200_000, 1000, 200, 20
_ALWAYS_SAMPLED = 200_000
_STRAYS = 3


@dataclass(frozen=True)
class Range:
    count: int
    low: float
    high: float

    def __add__(self, other: "Range") -> "Range":
        return Range(self.count + other.count, min(self.low, other.low), max(self.high, other.high))


@dataclass
class Evidence:
    stream: str
    tally: Tally = field(default_factory=Tally)
    notes: dict[str, str] = field(default_factory=dict)
    span: tuple[int, int] | None = None
    ranges: dict[str, dict[str, Range]] = field(default_factory=dict)
    """For each measure, its values in each source."""
    sensors: set[str] = field(default_factory=set)
    centre: Position | None = None
    meets: set[str] = field(default_factory=set)
    """The static tables that some position is near, and those as "TABLE swapped"."""
    steps: Counter[str] = field(default_factory=Counter)
    """Where a date is joined to a clock: how often the clock goes `back`, or back a whole `day`,
    and how often that is to `midnight` exactly."""
    hours: set[int] = field(default_factory=set)
    """For the same files, the local hours of the day that have rows."""
    _tracks: list[pl.DataFrame] = field(default_factory=list)
    _moments: list[pl.DataFrame] = field(default_factory=list)

    @classmethod
    def of(cls, stream: str, block: Block, zone: str) -> "Evidence":
        found, rows = cls(stream, notes=dict(block.notes)), block.rows
        found.tally.add(block)
        if not len(rows):
            return found
        times = rows["time"].to_numpy()
        found.span = _span(times)
        for name in _MEASURES:
            if name in rows and (count := rows[name].count()):
                low, high = cast(tuple[float, float], (rows[name].min(), rows[name].max()))
                found.ranges[name] = {block.source: Range(count, low, high)}
        if stream == "buses" and "date" not in block.notes and _passed_over(rows[LINE]):
            return found
        ids = rows["bus" if stream == "buses" else "sensor"]
        rows = pl.DataFrame([ids.alias("id"), *(c for c in rows if c.name in _SAMPLED)])
        if "date" in block.notes:
            found._watch_clock(rows, zone)
        small = len(rows) <= _SMALL_BLOCK
        if stream == "buses":
            found.centre = centre(rows)
            moments = rows.drop(_MEASURES, strict=False)
            if not small:
                moments = moments[np.flatnonzero(times % HOUR < _MOMENT)[-_MOMENT_ROWS:]]
            found._moments = [_plain(moments, block.source)]
            # A stretch of each track is enough here. Sensors' periods must show in any order.
            rows = rows.tail(_TRACKED_ROWS)
        names = distinct_names(rows["id"])
        if stream == "readings":
            found.sensors = set(names.head(_MOST_NAMES).to_list())
        if not small:
            rows = rows[rows["id"].is_in(_chosen(names).implode()).arg_true()]
        rows = _plain(rows, block.source)
        found._tracks = [_latest_of_few(rows) if len(rows) > _ENTITIES * _ROWS_EACH else rows]
        return found

    def _watch_clock(self, rows: pl.DataFrame, zone: str) -> None:
        local = pl.col("time").cast(pl.Datetime("us", "UTC")).dt.convert_time_zone(zone)
        step, hour = pl.col("time").diff().over("id"), local.dt.hour()
        day = step.is_between(-DAY, -20 * HOUR) & (hour < 4)
        back = step.is_between(-20 * HOUR, -HOUR - 600 * SECOND)
        midnight = day & (hour == 0) & (local.dt.minute() == 0)
        counts = rows.select(day=day.sum(), back=back.sum(), midnight=midnight.sum())
        self.steps.update(counts.row(0, named=True))
        self.hours = set(rows.select(hour.unique()).to_series())

    def add(self, more: "Evidence") -> None:
        self.tally.merge(more.tally)
        if len(self.notes) < _MOST_NOTES:
            self.notes = more.notes | self.notes
        if more.span:
            known = self.span or more.span
            self.span = min(known[0], more.span[0]), max(known[1], more.span[1])
        for name, sources in more.ranges.items():
            kept = self.ranges.setdefault(name, {})
            for source, values in sources.items():
                key = source if source in kept or len(kept) < _MOST_SOURCES else "later sources"
                kept[key] = kept[key] + values if key in kept else values
        if len(self.sensors) < _MOST_NAMES:
            self.sensors |= more.sensors
        self.centre = self.centre or more.centre
        self.meets |= more.meets
        self.steps += more.steps
        self.hours |= more.hours
        self._tracks += more._tracks
        self._moments += more._moments
        if len(self._tracks) > _MOST_PARTS:
            self._tracks, self._moments = [self.tracks], [self.moments]

    def range(self, measure: str) -> Range | None:
        parts = list(self.ranges.get(measure, {}).values())
        return sum(parts[1:], parts[0]) if parts else None

    @property
    def tracks(self) -> pl.DataFrame:
        """The latest rows of a few buses or sensors, sorted by `id` and `time`."""
        if len(self._tracks) != 1 or "sorted" not in self._tracks[0]:
            self._tracks = [_latest_of_few(_joined(self._tracks)).with_columns(sorted=True)]
        return self._tracks[0]

    @property
    def moments(self) -> pl.DataFrame:
        """All buses' rows in the first minutes of the latest hours."""
        rows = _joined(self._moments)
        if len(rows) <= _MOMENT_ROWS:
            return rows
        times = rows["time"].to_numpy()
        since = np.partition(times, -_MOMENT_ROWS)[-_MOMENT_ROWS]
        return rows[np.flatnonzero(times >= since)[: 2 * _MOMENT_ROWS]]

    def gaps(self) -> np.ndarray:
        """Return the seconds between one bus's or sensor's distinct times."""
        ids, steps = self.tracks["id"], self.tracks["time"].diff()
        return (steps.filter((steps > 0) & (ids == ids.shift())) / SECOND).to_numpy()

    def header(self, column: str) -> str | None:
        """Return the header that a column was read from, if the source is a table that has one."""
        for pair in self.notes.get("columns", "").split(", "):
            name, _, header = pair.partition(" (times ")[0].partition(" = ")
            if name == column:
                return header or name
        return None

    @property
    def ignored(self) -> list[str]:
        return [header for header in self.notes.get("ignored", "").split(", ") if header]


def _passed_over(lines: pl.Series) -> bool:
    """Far into a long file, only the blocks that reach another million lines are sampled."""
    first, last = lines[0], lines[-1]
    large = len(lines) > _TRACKED_ROWS and first > _ALWAYS_SAMPLED
    return bool(large and first // 1_000_000 == last // 1_000_000)


def centre(rows: pl.DataFrame) -> Position:
    lon, lat = (float(np.median(rows[name].to_numpy()[:1001])) for name in ("lon", "lat"))
    return lon, lat


def _plain(rows: pl.DataFrame, source: str) -> pl.DataFrame:
    return rows.with_columns(pl.col(pl.Categorical).cast(pl.String), source=pl.lit(source))


def _joined(parts: list[pl.DataFrame]) -> pl.DataFrame:
    empty = pl.DataFrame(
        schema={"id": pl.String, "time": pl.Int64, LINE: pl.Int64, "source": pl.String}
    )
    return pl.concat([empty, *parts], how="diagonal_relaxed")


def _chosen(names: pl.Series) -> pl.Series:
    return names.gather(names.cast(pl.String).hash().arg_sort().head(_ENTITIES))


def _latest_of_few(rows: pl.DataFrame) -> pl.DataFrame:
    rows = rows.filter(pl.col("id").is_in(_chosen(rows["id"].unique()).implode()))
    rows = rows.sort("id", "time", "source", LINE).rechunk()
    if len(rows) <= _ROWS_EACH:
        return rows
    return rows.filter(rows["id"].ne_missing(rows["id"].shift(-_ROWS_EACH)))


def _span(times: Ints) -> tuple[int, int]:
    """Return the first and last times, but for the few strays that a run would reject."""
    first, last = int(times.min()), int(times.max())
    if last - first > DAY and len(times) > _STRAYS:
        ordered = np.sort(times)
        runs = np.split(ordered, np.flatnonzero(np.diff(ordered) > DAY) + 1)
        believed = [run for run in runs if len(run) > _STRAYS] or runs
        first, last = int(believed[0][0]), int(believed[-1][-1])
    return first, last
