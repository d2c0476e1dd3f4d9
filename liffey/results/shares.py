"""What one tick adds to the results. Each worker formats its own share, and one joins them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from liffey.clock.clock import Reading
from liffey.results import kept
from liffey.results.contents import Contents
from liffey.results.formats import csv_bytes, jsonl_bytes
from liffey.results.published import (
    Published,
    Times,
    event_rows,
    frame_of,
    intervals_frame,
    updates_frame,
)
from liffey.results.totals import Totals
from liffey.storage.names import DETAILS, INTERVALS, REJECTED, UPDATES
from operators.columns.rows import Rows, shown
from operators.engine.publish import Answer
from operators.engine.window import Tick

REJECTED_COLUMNS = ("source", "line", "reason", "text")


@dataclass(frozen=True)
class Share:
    """From one shard's answer, or from the rows that were read."""

    sender: tuple[str, int]
    tick: Tick
    texts: Mapping[str, bytes]
    """What to append to each file."""
    totals: Totals
    state_bytes: int = 0
    published: Published | None = None
    kept: Mapping[str, list[object]] = field(default_factory=dict)
    """The rows that were read, where the run keeps its input."""

    @staticmethod
    def of_answer(contents: Contents, answer: Answer, *, sent: Collection[str]) -> "Share":
        """`sent` is what the sinks and alerts ask for, such as `intervals` and `events`."""
        published = publish(answer, contents.reported, contents.times)
        if "events" in sent:
            rules = contents.events.items()
            events = [event_rows(rule, answer.final[name], contents.times) for name, rule in rules]
            published = replace(published, events=events)
        live = answer.tick.query is not None
        texts: dict[str, bytes] = {}
        if contents.reported:
            texts |= _texts("", published, live)
        if contents.details:
            texts |= _texts(DETAILS, publish(answer, contents.details, contents.times), live)
        for name, table in contents.tables.items():
            if len(rows := answer.final[name]):
                texts[name] = csv_bytes(table.shape(frame_of(rows)).select(table.columns))
            if table.send:
                published = replace(published, intervals=table.send(frame_of(rows)))
        ranked = (name for name in contents.ranked if name in contents.reported)
        held = {name: dict(_lengths(answer.final[name], answer.tick.until)) for name in ranked}
        totals = Totals(intervals=len(published.intervals), until=answer.tick.until, held=held)
        given = published if sent else None
        return Share(("shard", answer.shard), answer.tick, texts, totals, answer.kept, given)

    @staticmethod
    def of_reading(reading: Reading, *, keep: bool) -> "Share":
        tick, rows = reading.batch.tick, reading.batch.rows
        late = sum(int(listed["late"].sum()) for listed in reading.listed)
        totals = Totals(
            used={stream: len(each) for stream, each in rows.items()},
            late=late,
            rejected=sum(map(len, reading.listed)) - late,
            first=min([Totals.first, *(int(each.time.min()) for each in rows.values())]),
            idle=reading.idle,
        )
        texts = {REJECTED: b"".join(csv_bytes(rejected_frame(each)) for each in reading.listed)}
        return Share(("reader", 0), tick, texts, totals, kept=kept.plain(reading) if keep else {})


@dataclass(frozen=True)
class Outcome:
    """All the shares of one tick."""

    shares: Sequence[Share]

    @property
    def tick(self) -> Tick:
        return self.shares[0].tick

    @property
    def idle(self) -> list[str]:
        return sorted({name for share in self.shares for name in share.totals.idle})

    def published(self) -> Published:
        parts = [share.published for share in self.shares if share.published]
        intervals = pl.concat(part.intervals for part in parts)
        updates = pl.concat(part.updates for part in parts)
        events = [
            same[0]._replace(rows=pl.concat(each.rows for each in same))
            for same in zip(*(part.events for part in parts), strict=True)
        ]
        heard = {name for share in self.shares for name, n in share.totals.used.items() if n}
        return Published(
            intervals,
            updates,
            self.tick.last,
            self.tick,
            self.idle,
            silent=sorted({name.partition(" (")[0] for name in self.idle}),
            heard=sorted(heard),
            settled=min(part.settled for part in parts),
            events=events,
        )


def publish(answer: Answer, names: Collection[str], times: Times) -> Published:
    updates = [(name, answer.updates[name]) for name in names if name in answer.updates]
    return Published(
        intervals_frame([(name, answer.final[name]) for name in names], times),
        updates_frame(answer.tick.query or 0, updates, times),
        answer.tick.last,
        answer.tick,
        settled=answer.settled,
    )


def rejected_frame(listed: Rows) -> pl.DataFrame:
    return pl.DataFrame({name: listed[name].tolist() for name in REJECTED_COLUMNS})


def _texts(prefix: str, published: Published, live: bool) -> dict[str, bytes]:
    intervals, updates = published.intervals, published.updates
    texts = {prefix + INTERVALS: csv_bytes(intervals) if len(intervals) else b""}
    if live:
        texts[prefix + UPDATES] = jsonl_bytes(updates) if len(updates) else b""
    return texts


def _lengths(spans: Rows, until: int) -> Iterator[tuple[str, int]]:
    """Yield each entity with the microseconds that the intervals give it."""
    lengths = np.bincount(spans.entity.codes, np.minimum(spans.time, until) - spans["start"])
    (found,) = lengths.nonzero()
    names = map(shown, spans.entity.names[found].tolist())
    return zip(names, map(int, lengths[found].tolist()), strict=True)
