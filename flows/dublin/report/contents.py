"""The page, and all that it shows."""

from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
import polars as pl

from flows.dublin.report.answers.answers import Answers
from flows.dublin.report.answers.bottlenecks import LEAST_MINUTES
from flows.dublin.report.answers.discarded import discarded
from flows.dublin.report.answers.dropped import Dropped
from flows.dublin.report.answers.episodes import GAP, WHOLE
from flows.dublin.report.answers.equipment import FLUENTS, judges
from flows.dublin.report.answers.landmarks import compass
from flows.dublin.report.answers.punctuality import Lines
from flows.dublin.report.answers.sentences import fault_words
from flows.dublin.report.stored.findings import MOST_ROWS, Findings
from flows.dublin.report.stored.folder import COUNTS, Run
from liffey.report.document import document
from liffey.report.packing import packed
from liffey.report.recent import Recent
from liffey.results.spelling import ABBREVIATIONS
from operators.columns.rows import OPEN, SECOND

_MOST_EPISODES = 20_000
_FINDINGS = (*WHOLE, "unusual_flow", "faulty_sensor", "faulty_bus", "bunching", "headway_gap")
_FACTS = ("timezone", "rules", "adaptive", "radius", "report", "early", "late", "gridded")


def page(data: str) -> bytes:
    """Return the page with its `contents`. Given `null`, it asks the server for them."""
    return document(Path(__file__).with_name("page"), data)


class Shown:
    """The latest intervals. Findings are kept apart, so that the rest cannot crowd them out."""

    def __init__(self, most: int) -> None:
        self.findings, self.others = Recent(most), Recent(most)
        self.first = OPEN

    def add(self, intervals: pl.DataFrame) -> None:
        found = intervals["fluent"].is_in(_FINDINGS)
        self.findings.add(intervals.filter(found))
        self.others.add(intervals.filter(~found))
        self._began(intervals)

    def apply(self, updates: pl.DataFrame) -> None:
        found = updates["fluent"].is_in(_FINDINGS)
        self.findings.apply(updates.filter(found))
        self.others.apply(updates.filter(~found))
        self._began(updates)

    def intervals(self) -> pl.DataFrame:
        return pl.concat([self.findings.intervals(), self.others.intervals()])

    def _began(self, intervals: pl.DataFrame) -> None:
        if len(intervals):
            self.first = min(self.first, cast(int, intervals["start"].min()))


class Drawn(NamedTuple):
    """What the page makes of the intervals alone. It needs none of the `Answers`."""

    places: pl.DataFrame
    contents: dict[str, Any]


def drawn(run: Run, shown: Shown, lines: Lines, until: int) -> Drawn:
    # Rules may date an interval back to before the first row.
    city, intervals = run.city, shown.intervals()
    first = min(run.span[0] if run.results.summary["first_time"] else until, shown.first)
    since = max(first, shown.findings.since)
    findings = Findings(city, intervals, max(since, shown.others.since), until)
    # A source is at fault in one sense only: that of equipment.csv.
    repeats = {noisy for faulty, noisy in FLUENTS.values() if faulty in city["fluents"]}
    found = {
        "first": first // SECOND,
        "since": since // SECOND,
        "detailed": findings.since // SECOND,
        "until": until // SECOND,
        "sensors": findings.sensors.rows(),
        "fluents": {
            name: {"key": key, **packed(intervals.filter(fluent=name))}
            for name, key in city["fluents"].items()
            if name not in repeats
        },
        "discarded": discarded(findings),
        "lines": lines.shares(),
        "headways": lines.headways(),
    }
    return Drawn(findings.places, found)


def contents(run: Run, shown: Drawn, answers: Answers, dropped: Dropped) -> dict[str, Any]:
    city, summary = run.city, run.results.summary
    placed = [shown.places, answers.episodes.select(shown.places.columns).drop_nulls()]
    return {
        **{name: city[name] for name in (*_FACTS, "streams", "close", "tracks")},
        "finished": run.results.finished,
        "summary": {name: summary[name] for name in COUNTS},
        "doubts": [finding["message"] for finding in summary.get("findings", ())],
        "blind": summary.get("blind", {}),
        "baseline": {
            "spans": [[time // SECOND for time in each.span] for each in run.baseline],
            "missing": run.missing,
        },
        **shown.contents,
        "places": pl.concat(placed).unique("place").sort("place").rows(),
        "aliases": city.get("aliases", {}),
        "abbreviations": ABBREVIATIONS,
        "bottlenecks": _bottlenecks(answers),
        "episodes": _episodes(answers),
        "equipment": _equipment(answers),
        "visits": answers.measured.visits.shares(),
        "profiles": _profiles(answers),
        "dropped": dropped.files(),
    }


def _bottlenecks(answers: Answers) -> dict[str, Any]:
    table = answers.bottlenecks
    return {
        "count": len(table),
        "minutes": round(table["bus_minutes_lost"].sum()),
        "least": LEAST_MINUTES,
        "measured": bool(answers.measured.speeds.own),
        "rows": table.head(MOST_ROWS).drop("places").to_dicts(),
    }


def _episodes(answers: Answers) -> dict[str, Any]:
    episodes = answers.episodes
    worst = episodes.head(_MOST_EPISODES)
    columns = worst.select(
        *("id", "rank", "place", "open", "probability", "sources", "usual"),
        pl.col("start", "end", "congested") // SECOND,
    )
    return {
        "count": len(episodes),
        "places": episodes["place"].n_unique(),
        "seconds": episodes["congested"].sum() // SECOND,
        "gap": GAP // SECOND,
        "columns": {**columns.to_dict(as_series=False), "brief": answers.briefs(worst)},
    }


def _equipment(answers: Answers) -> dict[str, Any]:
    lists: dict[str, Any] = {}
    for kind, fluent in judges(answers.findings.city["fluents"]).items():
        table = answers.equipment.filter(kind=kind)
        rows = table.head(MOST_ROWS).select(
            *("id", "name", "fault", "other_faults", "ongoing", "spells", "evidence"),
            pl.col("start", "end", "length") // SECOND,
        )
        values = {*table["value"], *table["others"].explode().drop_nulls()}
        lists[kind] = {
            **{"fluent": fluent, "count": len(table), "ongoing": table["ongoing"].sum()},
            "words": {value: fault_words(value) for value in sorted(values)},
            "rows": rows.to_dicts(),
        }
    return lists


def _profiles(answers: Answers) -> list[dict[str, Any]]:
    """Speeds are whole km/h by part and hour, and 0 where no bus passed."""
    speeds, marks, found = answers.measured.speeds, answers.landmarks, []
    for route, by_part in speeds.profiles:
        course, length = route.points[-1] - route.points[0], float(route.along[-1])
        by_part = by_part[: np.flatnonzero(~np.isnan(by_part).all(axis=1)).max(initial=0) + 1]
        middles = route.at((np.arange(len(by_part)) + 0.5) * route.part)
        kmh = np.nan_to_num(np.maximum(3.6 * by_part, 1)).round().astype(np.int64)
        heading = f"{compass(np.degrees(np.arctan2(course.real, course.imag)))}bound"
        found.append(
            {
                "line": speeds.lines[route.line],
                "heading": "loop" if abs(course) < length / 4 else heading,
                "part": round(route.part),
                "names": marks.beside(middles, route.part / 2),
                "speeds": ",".join(map(str, kmh.ravel().tolist())),
            }
        )
    return sorted(found, key=lambda it: (it["line"], it["heading"]))
