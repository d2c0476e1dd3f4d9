"""Score an intervals.csv against a case of real-roads; print one JSON line.

    python -m scripts.peers.score_real CASE_DIR INTERVALS_CSV [--fluent congestion]

A place-minute is congested if an interval holds at its end.
Only place-minutes inside scored.csv (where truth is known) count.
Sensors are scored by time: healthy.csv and faults.csv hold the spans in which a sensor is known
to be sound or broken. `silent` is left out, since it says only that rows are missing.
"""

import argparse
import csv
import json
import math
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Any

Row = dict[str, str]


def read(path: Path) -> list[Row]:
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def minutes(rows: Iterable[Row], column: str, horizon: float) -> set[tuple[str, int]]:
    held: set[tuple[str, int]] = set()
    for row in rows:
        times = (
            datetime.fromisoformat(row[k]).timestamp() if row[k] else math.inf
            for k in ("start", "end")
        )
        start, end = (int(min(t, horizon) // 60) for t in times)
        held.update((row[column], minute) for minute in range(start + 1, end + 1))
    return held


def share(a: int, b: int) -> float:
    return round(a / b, 4) if b else 0.0


def score(case: Path, rows: list[Row], fluent: str = "congestion") -> dict[str, Any]:
    spans = {name: read(case / f"{name}.csv") for name in ("scored", "truth", "healthy", "faults")}
    horizon = max(
        datetime.fromisoformat(r["end"]).timestamp() for table in spans.values() for r in table
    )
    known, actual = (minutes(spans[name], "place", horizon) for name in ("scored", "truth"))
    said = known & minutes(
        (r for r in rows if (r["fluent"], r["value"]) == (fluent, "true")), "entity", horizon
    )
    hits = len(said & actual)
    result: dict[str, Any] = {
        "precision": share(hits, len(said)),
        "recall": share(hits, len(actual)),
        "f1": share(2 * hits, len(said) + len(actual)),
    }
    faults = [
        r for r in rows if r["fluent"] in ("faulty_sensor", "faulty_bus") and r["value"] != "silent"
    ]
    blamed = minutes(faults, "entity", horizon)
    for name in "healthy", "faults":
        span = minutes(spans[name], "entity", horizon)
        both = span & blamed
        result[name] = {
            "sources": len({source for source, _ in span}),
            "blamed": len({source for source, _ in both}),
            "share_of_time_blamed": share(len(both), len(span)),
        }
    return result


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("case", type=Path)
    parser.add_argument("intervals", type=Path)
    parser.add_argument("--fluent", default="congestion")
    args = parser.parse_args()
    print(json.dumps(score(args.case, read(args.intervals), args.fluent)))
