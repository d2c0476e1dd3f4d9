"""The page, and all that it shows."""

from pathlib import Path
from typing import Any

import polars as pl

from flows.dublin.report import rankings
from flows.dublin.report.dropped import Dropped
from flows.dublin.report.episodes import GAP
from flows.dublin.report.findings import Findings
from liffey.report.document import document
from liffey.report.packing import packed
from liffey.report.recent import NO_INTERVALS
from liffey.results.totals import Summary
from operators.columns.rows import SECOND

_MOST_EPISODES = 20_000
COUNTS = ("rows_read", "rows_used", "rows_late", "rows_rejected", "rows_used_by_stream", "notes")


def page(data: str) -> bytes:
    """Return the page with its `contents`. Given `null`, it asks the server for them."""
    return document(Path(__file__).with_name("page"), data)


def contents(
    findings: Findings,
    first: int,
    episodes: pl.DataFrame,
    dropped: Dropped,
    summary: Summary | None,
) -> dict[str, Any]:
    """`first` is when the run began. One with no summary is still going."""
    shown = episodes.head(_MOST_EPISODES).select(
        *("id", "rank", "place", "open", "intervals", "probability", "sources", "usual"),
        pl.col("start", "end", "congested") // SECOND,
    )
    placed = pl.concat([findings.places, episodes.select(findings.places.columns).drop_nulls()])
    return {
        **findings.city,
        "live": summary is None,
        "summary": summary and {name: summary[name] for name in COUNTS},
        "first": first // SECOND,
        "since": max(first, findings.since) // SECOND,
        "until": findings.until // SECOND,
        "places": placed.unique("place").sort("place").rows(),
        "fluents": {
            name: {"key": key, **packed(findings.fluents.get(name, NO_INTERVALS))}
            for name, key in findings.city["fluents"].items()
        },
        "episodes": {
            "count": len(episodes),
            "places": episodes["place"].n_unique(),
            "seconds": episodes["congested"].sum() // SECOND,
            "gap": GAP // SECOND,
            "columns": shown.to_dict(as_series=False),
        },
        "faults": {
            "sensor": rankings.faults(findings, "faulty_sensor", "noisy_scats"),
            "bus": rankings.faults(findings, "faulty_bus", "noisy_bus"),
        },
        "discarded": rankings.discarded(findings),
        "lines": rankings.punctuality(findings),
        "dropped": dropped.reasons(),
    }
