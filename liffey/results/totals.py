"""A run's running totals, and the summary that is made of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from liffey.errors import printable
from liffey.results.published import Times, as_reported
from liffey.storage.names import INTERVALS, undated
from operators.columns.rows import NEVER, OPEN, SECOND

Summary = dict[str, Any]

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
    counted: dict[str, int] = field(default_factory=dict)

    def add(self, more: "Totals") -> None:
        for stream, rows in more.used.items():
            self.used[stream] = self.used.get(stream, 0) + rows
        self.counted = dict(Counter(self.counted) + Counter(more.counted))
        self.late += more.late
        self.rejected += more.rejected
        self.intervals += more.intervals
        self.first, self.until = min(self.first, more.first), max(self.until, more.until)
        self.idle = sorted({*self.idle, *more.idle})
        for fluent, lengths in more.held.items():
            for entity, length in lengths.items():
                tally = self.held.setdefault(fluent, {})
                tally[entity] = tally.get(entity, 0) + length
                if len(tally) > _MOST_TALLIED:
                    self.held[fluent] = dict(Counter(tally).most_common(_MOST_TALLIED // 2))

    def counts(self, times: Times) -> Summary:
        used = sum(self.used.values())
        first, last = (as_reported(t if used else None, times) for t in (self.first, self.until))
        return {
            "rows_read": used + self.late + self.rejected,
            "rows_used": used,
            "rows_late": self.late,
            "rows_rejected": self.rejected,
            "intervals": self.intervals,
            "rows_used_by_stream": dict(sorted(self.used.items())),
            "first_time": first,
            "last_time": last,
        }

    def summary(self, times: Times, seconds: float) -> Summary:
        return {
            "format": FORMAT,
            **self.counts(times),
            "seconds": round(seconds, 3),
            "longest": {
                fluent: sorted(([e, s / SECOND] for e, s in tally.items()), key=_longest)[:_RANKED]
                for fluent, tally in sorted(self.held.items())
            },
            "notes": [f"{name} fell silent and was not waited for." for name in self.idle],
        }


def _longest(item: list[Any]) -> tuple[float, str]:
    return -item[1], item[0]


def describe(folder: Path, summary: Summary, found: Sequence[str]) -> str:
    """Return a few lines on the run for the person who started it. `found` are the rules' own."""
    used, read = summary["rows_used_by_stream"], summary["rows_read"]
    streams = ", ".join(f"{n:,} {stream}" for stream, n in used.items()) if len(used) > 1 else ""
    lines = [
        f"Read {read:,} row{'' if read == 1 else 's'} in {summary['seconds']:.1f} s: "
        f"{summary['rows_used']:,} used{f' ({streams})' if streams else ''}, "
        f"{summary['rows_late']:,} late, {summary['rows_rejected']:,} rejected."
    ]
    if summary["rows_late"] or summary["rows_rejected"]:
        lines.append(f"Each dropped row is in {folder / 'rejected.csv'}, with the reason.")
    if INTERVALS in map(undated, summary["files"]) and summary["rows_used"]:
        span = f"from {summary['first_time']} to {summary['last_time']}"
        lines.append(f"Found {summary['intervals']:,} intervals {span}.")
    lines += found
    lines += [f"Note: {note}" for note in summary["notes"]]
    names = [name for name in summary["files"] if "/" not in name]
    lines.append(f"Results are in {folder}: {', '.join(names)}, summary.json")
    return "\n".join(map(printable, lines))
