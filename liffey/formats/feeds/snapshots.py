"""What feeds that list the whole fleet again and again have in common.

A position is one record, however many snapshots repeat it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from liffey.errors import UserError
from liffey.formats.fields.convert import Converter
from liffey.formats.opening.files import Source, source_names
from liffey.formats.schema import LINE, REJECTED, Block, Schema
from liffey.formats.settings import TableSettings

MAX_RECORDS = 200_000
_SOME_SIZE = 50

_AHEAD = 300_000_000
"""How far a vehicle's clock may run ahead of its snapshot, in microseconds."""

_BEHIND = 86_400_000_000
_OF_OTHER_FEEDS = 4096

_DEGREES_A_SECOND = 0.001
"""Faster than any bus: about 110 m/s."""


@dataclass(frozen=True)
class Snapshot:
    """One document's vehicles, under the column names of `buses`, not yet checked."""

    records: list[dict[str, Any]]
    time: float | None
    """When it was made, in seconds since 1970."""
    faults: dict[int, str] = field(default_factory=dict)
    """Why the format itself finds a record unusable, by index."""
    notes: dict[str, str] = field(default_factory=dict)
    """How it is being read, for `liffey check`."""


class SnapshotConverter:
    """Turns successive snapshots into blocks of new positions, each block in time order."""

    def __init__(self, schema: Schema, timezone: str, given: TableSettings | None = None) -> None:
        self._schema, swap = schema, bool(given and given.swap_lon_lat)
        self._converter = Converter(schema, TableSettings(decimal=".", swap_lon_lat=swap), timezone)
        self._usable = self._unusable = 0
        self._example = ""

    def convert(
        self, snapshot: Snapshot, source: str, seen: bytes, first_line: int = 1
    ) -> tuple[Block, bytes]:
        """Return the block, and what to give as `seen` with the next snapshot."""
        if not any(column.name == "bus" for column in self._schema.columns):
            raise UserError(
                f"{source} holds vehicle positions, not {self._schema.name}. Name it in [buses]."
            )
        block = self._converter.records(snapshot.records, source, first_line)
        block = _reject(block, {first_line + i: why for i, why in snapshot.faults.items()})
        if len(block.rows):
            block = _reject(block, _ahead(block.rows, snapshot.time))
            block = _reject(block, _shared_ids(block.rows))
        zone = {topic: note for topic, note in block.notes.items() if topic == "zone"}
        block = replace(block, notes=snapshot.notes | zone)
        self._usable += len(block.rows)
        self._unusable += len(block.rejected)
        if len(block.rejected) and not self._example:
            self._example = "{}, record {}: {}".format(source, *block.rejected.row(0))
        if block.rows.is_empty():
            return block, seen
        given = [name for name, column in block.rows.to_dict().items() if column.count()]
        rows = block.rows.select(given or pl.all()).sort("time", LINE)
        block, latest = drop_repeats(replace(block, rows=rows), ("bus", "time"), seen)
        # After the repeats, so that a parked bus is rejected once and not in every snapshot.
        block = _reject(block, _long_past(rows, snapshot.time))
        return block, _remembered(latest, seen)

    def refuse_mostly_unusable(self) -> None:
        """Judge all of the snapshots together, since one at night may list few working buses."""
        total = self._usable + self._unusable
        if self._unusable > self._usable and total >= _SOME_SIZE:
            raise UserError(
                f"{self._example}. In all, {self._unusable:,} of {total:,} records are unusable. "
                "Check that this feed gives each vehicle's id, time and position."
            )


def documents(paths: Sequence[Path]) -> list[Source]:
    """Return the files, and the members of those that are zip files."""
    named = zip(source_names(paths), paths, strict=True)
    return [member for name, path in named for member in Source(name, path).members()]


def drop_repeats(block: Block, key: Sequence[str], seen: bytes) -> tuple[Block, bytes]:
    """Drop the rows that the previous document had. Also return the `seen` for the next."""
    if block.rows.is_empty():
        return block, seen
    hashes = block.rows.select(key).hash_rows().to_numpy()
    new = ~np.isin(hashes, np.frombuffer(seen, np.uint64))
    return replace(block, rows=block.rows.filter(new)), hashes.tobytes()


def epoch_seconds(stamp: int) -> float | None:
    """Read a time that ought to be in seconds, though feeds send ms, µs and ns too. 0 is none."""
    seconds = float(stamp)
    while seconds >= 1e11:
        seconds /= 1000
    return seconds if seconds > 0 else None


def refuse_too_many(records: int, source: str) -> None:
    if records > MAX_RECORDS:
        raise UserError(
            f"{source} has over {MAX_RECORDS:,} records, the limit for one snapshot. "
            "Ask the feed for a smaller area."
        )


def _ahead(rows: pl.DataFrame, made: float | None) -> dict[int, str]:
    """Find positions from the future, which would make the rest of a live fleet late."""
    if made is None:
        return {}
    # When most vehicles are ahead, it is the snapshot's own clock that is wrong.
    now = pl.max_horizontal(pl.col("time").quantile(0.5, "lower"), pl.lit(made * 1e6))
    lines = rows.filter(pl.col("time") > now + _AHEAD)[LINE]
    return dict.fromkeys(lines, "time is later than the snapshot that lists it")


def _long_past(rows: pl.DataFrame, made: float | None) -> dict[int, str]:
    """Find the last positions of vehicles that have long been off. They may be most of a fleet."""
    past = rows.filter(pl.col("time") < (made or 0) * 1e6 - _BEHIND)[LINE]
    # When all are behind, it may be the snapshot's own clock that is wrong.
    lines = past if len(past) < len(rows) else ()
    return dict.fromkeys(lines, "stray time: over a day before the snapshot that lists it")


def _remembered(latest: bytes, earlier: bytes) -> bytes:
    """Keep earlier positions too, since the snapshots of several feeds may come in turn."""
    new, old = np.frombuffer(latest, np.uint64), np.frombuffer(earlier, np.uint64)
    return latest + old[~np.isin(old, new)][:_OF_OTHER_FEEDS].tobytes()


def _shared_ids(rows: pl.DataFrame) -> dict[int, str]:
    """Find ids that are in two places at once."""

    def spread(name: str) -> pl.Expr:
        return (pl.col(name).max() - pl.col(name).min()).over("bus")

    reach = (spread("time") / 1e6 + 1) * _DEGREES_A_SECOND
    lines = rows.filter(pl.max_horizontal(spread("lon"), spread("lat")) > reach)[LINE]
    return dict.fromkeys(lines, "several vehicles share this id")


def _reject(block: Block, reasons: Mapping[int, str]) -> Block:
    if not reasons:
        return block
    moving = pl.col(LINE).is_in(list(reasons))
    lines = block.rows.filter(moving)[LINE].to_list()
    moved = {"line": lines, "reason": [None] * len(lines), "text": block.text(lines)}
    reason = pl.col("line").replace_strict(reasons, default=pl.col("reason"))
    rejected = pl.concat([block.rejected, pl.DataFrame(moved, schema=REJECTED)])
    rejected = rejected.with_columns(reason=reason).sort("line")
    return replace(block, rows=block.rows.filter(~moving), rejected=rejected)
