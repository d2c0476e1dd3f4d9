"""A run's running totals, and the summary that is made of them."""

from collections import Counter
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from liffey.results.outcome import Outcome
from liffey.results.published import as_reported
from liffey.runtime.job import Job, Summary
from operators.columns.rows import NEVER, OPEN, SECOND

FORMAT = 1
_RANKED, _MOST_TALLIED = 10, 20_000


@dataclass
class Totals:
    used: dict[str, int] = field(default_factory=dict)
    late: int = 0
    rejected: int = 0
    intervals: int = 0
    first: int = OPEN
    until: int = NEVER
    idle: list[str] = field(default_factory=list)
    held: dict[str, dict[str, int]] = field(default_factory=dict)
    """For how many microseconds each entity has had each ranked fluent."""

    def save(self) -> dict[str, Any]:
        return asdict(self)

    def add(self, job: Job, outcome: Outcome) -> None:
        reading, intervals = outcome.reading, outcome.published.intervals
        for stream, rows in reading.batch.rows.items():
            self.used[stream] = self.used.get(stream, 0) + len(rows)
            self.first = min(self.first, int(rows.time.min()))
        late = sum(int(rows["late"].sum()) for rows in reading.listed)
        self.late += late
        self.rejected += sum(map(len, reading.listed)) - late
        self.intervals += len(intervals)
        self.until = reading.batch.tick.until
        self.idle = sorted({*self.idle, *reading.idle})
        for fluent, entity, length in outcome.held:
            tally = self.held.setdefault(fluent, {})
            tally[entity] = tally.get(entity, 0) + length
            if len(tally) > _MOST_TALLIED:
                self.held[fluent] = dict(Counter(tally).most_common(_MOST_TALLIED // 2))

    def summary(self, job: Job, seconds: float) -> Summary:
        used = sum(self.used.values())
        first, last = (
            as_reported(t if used else None, job.times) for t in (self.first, self.until)
        )
        notes = [f"{name} fell silent and was not waited for." for name in self.idle]
        if absent := [name for name in job.settings.fluents or () if name in job.absent]:
            notes.append(f"These inputs and settings give no {', '.join(absent)}.")
        return {
            "format": FORMAT,
            "rows_read": used + self.late + self.rejected,
            "rows_used": used,
            "rows_late": self.late,
            "rows_rejected": self.rejected,
            "intervals": self.intervals,
            "seconds": round(seconds, 3),
            "rows_used_by_stream": dict(sorted(self.used.items())),
            "first_time": first,
            "last_time": last,
            "longest": {
                fluent: sorted(([e, s / SECOND] for e, s in tally.items()), key=_longest)[:_RANKED]
                for fluent, tally in sorted(self.held.items())
            },
            "notes": [*notes, *(note for hooks in job.hooks for note in hooks.notes())],
            **job.record,
        }


def _longest(item: list[Any]) -> tuple[float, str]:
    return -item[1], item[0]


def describe(job: Job, folder: Path, summary: Summary) -> str:
    """Return a few lines on the run for the person who started it."""
    used, read = summary["rows_used_by_stream"], summary["rows_read"]
    streams = ", ".join(f"{n:,} {stream}" for stream, n in used.items()) if len(used) > 1 else ""
    lines = [
        f"Read {read:,} row{'' if read == 1 else 's'} in {summary['seconds']:.1f} s: "
        f"{summary['rows_used']:,} used{f' ({streams})' if streams else ''}, "
        f"{summary['rows_late']:,} late, {summary['rows_rejected']:,} rejected."
    ]
    if summary["rows_late"] or summary["rows_rejected"]:
        lines.append(f"Each dropped row is in {folder / 'rejected.csv'}, with the reason.")
    if job.fluents and summary["rows_used"]:
        span = f"from {summary['first_time']} to {summary['last_time']}"
        lines.append(f"Found {summary['intervals']:,} intervals {span}.")
    lines += [line for hooks in job.hooks for line in hooks.describe(summary)]
    lines += [f"Note: {note}" for note in summary["notes"]]
    names = [name for name in summary["files"] if "/" not in name]
    lines.append(f"Results are in {folder}: {', '.join(names)}, summary.json")
    # Names come from the user's files, and must not steer the terminal.
    return "\n".join("".join(c if c.isprintable() else "?" for c in line) for line in lines)
