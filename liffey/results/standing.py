"""The part of a live run's answer that is not final yet, worked out from its updates."""

import json
from collections.abc import Iterable
from datetime import date
from pathlib import Path

import polars as pl

from liffey.results.formats import INTERVAL_COLUMNS, UPDATE_COLUMNS, versioned
from liffey.results.tail import Tail
from liffey.storage.days import day_files, day_path
from liffey.storage.partial import write_whole

FORMAT = 1
_IDENTITY = ("fluent", "entity", "value", "start")
_SCHEMA = dict.fromkeys(INTERVAL_COLUMNS, pl.String)


def applied(intervals: pl.DataFrame, updates: pl.DataFrame) -> pl.DataFrame:
    """Put and withdraw, in order."""
    latest = updates.unique(_IDENTITY, keep="last", maintain_order=True)
    put = latest.filter(op="put").select(INTERVAL_COLUMNS)
    return pl.concat([intervals.join(latest, on=_IDENTITY, how="anti"), put])


def standing(updates: Path, files: Iterable[Path], unfinished: pl.Expr) -> pl.DataFrame:
    """Return the intervals that stand after these files of updates, and are `unfinished`."""
    day, intervals = _carried(updates)
    earlier = {path for path in day_files(updates) if path < day_path(updates, day)}
    for path in files:
        for frame in Tail(path, UPDATE_COLUMNS).frames() if path not in earlier else ():
            intervals = applied(intervals, frame).filter(unfinished)
    return intervals.filter(unfinished)


def carry_over(updates: Path, day: date, unfinished: pl.Expr) -> None:
    """Record what stands as `day` begins, so that the days before it can be moved or deleted."""
    if day > _carried(updates)[0]:
        days = [path for path in day_files(updates) if path < day_path(updates, day)]
        rows = standing(updates, [updates, *days], unfinished).rows()
        record = {"format": FORMAT, "day": str(day), "intervals": rows}
        write_whole(carried_path(updates), json.dumps(record).encode())


def carried_path(updates: Path) -> Path:
    return updates.with_name(f".{updates.name}.standing")


def _carried(updates: Path) -> tuple[date, pl.DataFrame]:
    path = carried_path(updates)
    if not path.exists():
        return date.min, pl.DataFrame(schema=_SCHEMA)
    record = versioned(path, {"format": FORMAT})
    intervals = pl.DataFrame(record["intervals"], _SCHEMA, orient="row")
    return date.fromisoformat(record["day"]), intervals
