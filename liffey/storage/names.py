"""The files that every application's results folder may have."""

SUMMARY = "summary.json"
INTERVALS = "intervals.csv"
UPDATES = "updates.jsonl"
REJECTED = "rejected.csv"
DETAILS = "details/"
"""In front of `INTERVALS` and `UPDATES`, for the fluents that only a report reads."""
