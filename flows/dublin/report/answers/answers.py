"""From a run's folder to its answers. Each file is read once, a piece at a time."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from flows.dublin.report.answers import episodes, readings
from flows.dublin.report.answers.bottlenecks import bottlenecks
from flows.dublin.report.answers.equipment import Faults, judges, work_list
from flows.dublin.report.answers.landmarks import Landmarks
from flows.dublin.report.answers.punctuality import VISITS, Visits
from flows.dublin.report.answers.sentences import Words, episode_brief
from flows.dublin.report.answers.usual import Calendar
from flows.dublin.report.speeds.survey import Survey
from flows.dublin.report.stored.details import HEARD, PROBABILITY
from flows.dublin.report.stored.findings import Findings
from flows.dublin.report.stored.folder import Run
from liffey.report.recent import NO_INTERVALS
from liffey.report.spans import END, START, overlap
from operators.columns.rows import NEVER

_NEAR = 300
"""Metres within which a stop names a cell of a grid."""
_FLUENT = pl.col("fluent")


@dataclass(frozen=True)
class Measured:
    """What takes a pass over the run's tables. A live page has this made again less often."""

    speeds: Survey
    passed: pl.DataFrame
    """`Survey.passed` for the episodes."""
    visits: Visits
    read: pl.DataFrame
    """`readings.during` the episodes and, with the id `fault`, each sensor's listed fault."""


@dataclass(frozen=True)
class Answers:
    findings: Findings
    """The intervals that episodes are made of, for the whole run."""
    episodes: pl.DataFrame
    bottlenecks: pl.DataFrame
    equipment: pl.DataFrame
    measured: Measured
    landmarks: Landmarks

    def briefs(self, episodes: pl.DataFrame) -> list[str]:
        """Return the sentences on some of the episodes."""
        worst = self.measured.read.sort(
            "speed", -pl.col("occupancy"), "count", "sensor", nulls_last=True
        )
        sensed = worst.group_by("id").agg(pl.col(readings.MEASURES).first(), sensors=pl.len())
        for more in (self.measured.passed, sensed):
            episodes = episodes.join(more, on="id", how="left", maintain_order="left")
        if self.findings.city["gridded"]:
            x, y = self.landmarks.plane.metres(
                episodes["lon"].to_numpy(), episodes["lat"].to_numpy()
            )
            near = pl.Series(self.landmarks.beside(x + 1j * y, _NEAR), dtype=pl.String)
            episodes = episodes.with_columns(
                name=pl.coalesce("The road near " + pl.lit(near), "The road at " + pl.col("name"))
            )
        words = Words(self.findings.city["timezone"])
        return [episode_brief(episode, words) for episode in episodes.iter_rows(named=True)]


class Gathered:
    """Totals of a run's intervals. Those of `congestion` must come no later than the details."""

    def __init__(self, run: Run, until: int) -> None:
        self.run, self.until = run, until
        self.faults = Faults(run.city["fluents"], until)
        self.calendar = Calendar(run.city["timezone"])
        self.reads = (*judges(run.city["fluents"]).values(), *episodes.WHOLE, PROBABILITY, HEARD)
        self._whole = self._jams = NO_INTERVALS

    def add(self, intervals: pl.DataFrame) -> None:
        self.faults.add(intervals)
        kept = intervals.filter(_FLUENT.is_in(episodes.WHOLE))
        known = END.clip(None, self.until)
        self._jams = pl.concat([self._jams, kept.filter(fluent="congestion").with_columns(known)])
        chances = intervals.filter(fluent=PROBABILITY)
        if len(chances):
            chances = chances.filter(
                overlap(chances.with_columns(known), self._jams, ["entity"]) > 0
            )
        self._whole = pl.concat([self._whole, kept, chances])
        self.calendar.add(intervals.with_columns(known), self._jams["entity"].unique())

    def add_baseline(self, intervals: Iterable[pl.DataFrame], until: int) -> None:
        places = self._jams["entity"].unique()
        for piece in intervals if len(places) else ():
            self.calendar.add(piece.with_columns(END.clip(None, until)), places)

    def answers(self, known: Survey | Measured) -> Answers:
        whole = Findings(self.run.city, self._whole, NEVER, self.until)
        found, faults = episodes.episodes(whole, self.calendar), self.faults.worst()
        measured = (
            self._measure(known, whole, found, faults) if isinstance(known, Survey) else known
        )
        marks = Landmarks(
            measured.speeds.plane, [whole.landmarks, whole.sensors, measured.visits.stops]
        )
        return Answers(
            whole,
            found,
            bottlenecks(whole, found, measured.speeds, marks, self.calendar),
            work_list(faults, measured.read.filter(id="fault"), whole, marks),
            measured,
            marks,
        )

    def _measure(
        self, speeds: Survey, whole: Findings, found: pl.DataFrame, faults: pl.DataFrame
    ) -> Measured:
        run = self.run
        at_places = found.join(whole.close, on="place")
        at_places = at_places.select("id", "sensor", START, END, about="place")
        at_fault = faults.filter(kind="sensor").select(
            pl.lit("fault").alias("id"), pl.col("id").alias("sensor"), START, END, about=pl.lit("")
        )
        read = readings.during(pl.concat([at_places, at_fault]), run.readings())
        return Measured(
            speeds,
            speeds.passed(found, run.city["radius"]),
            Visits(run.pieces(VISITS), run.city),
            read,
        )
