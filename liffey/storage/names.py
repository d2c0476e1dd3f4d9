"""The files that every application's results folder may have."""

import re

SUMMARY = "summary.json"
PROGRESS = "progress.partial"
"""The summary so far, in JSON, of a run that has not finished."""
INTERVALS = "intervals.csv"
UPDATES = "updates.jsonl"
REJECTED = "rejected.csv"
CHANGES = "changes.jsonl"
DETAILS = "details/"
"""In front of `INTERVALS` and `UPDATES`, for the fluents that only a report reads."""


def undated(name: str) -> str:
    """Return `intervals.csv` for `intervals-2024-03-01.csv`, and any other name as it is."""
    return re.sub(r"-\d{4}-\d\d-\d\d(?=\.)", "", name)
