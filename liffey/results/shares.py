"""What one tick adds to the results. Each worker formats its own share, and one joins them."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

import numpy as np
import polars as pl

from liffey.clock.clock import Reading
from liffey.results import kept
from liffey.results.contents import Contents, Table
from liffey.results.formats import csv_bytes
from liffey.results.lines import interval_lines, update_lines, value_lines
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
from operators.columns.rows import OPEN, Array, Rows, shown
from operators.engine.publish import Answer
from operators.engine.window import Tick

REJECTED_COLUMNS = ("source", "line", "reason", "text")
Texts = Mapping[tuple[str, date | None], bytes]
"""What to append to each file, and for which day. With none, it is the clock's day."""


@dataclass(frozen=True)
class Share:
    """From one shard's answer, or from the rows that were read."""

    sender: tuple[str, int]
    tick: Tick
    texts: Texts
    totals: Totals
    state_bytes: int = 0
    published: Published | None = None
    kept: Mapping[str, list[object]] = field(default_factory=dict)
    """The rows that were read, where the run keeps its input."""
    settled: int = OPEN
    """Up to when every final row has been given."""
    silent: Sequence[str] = ()

    @staticmethod
    def of_answer(contents: Contents, answer: Answer, *, sent: Collection[str]) -> "Share":
        """`sent` is what the sinks and alerts ask for, such as `intervals` and `events`."""
        reported = [*contents.reported, *answer.ended]
        published = publish(answer, reported, contents.times) if sent else None
        intervals = sum(len(answer.final[name]) for name in reported)
        if published and "events" in sent:
            rules = contents.events.items()
            events = [event_rows(rule, answer.final[name], contents.times) for name, rule in rules]
            published = replace(published, events=events)
        texts: dict[tuple[str, date | None], bytes] = {}
        if reported:
            texts |= _texts("", answer, reported, contents)
        if contents.details:
            texts |= _texts(DETAILS, answer, contents.details, contents)
        for name, table in contents.tables.items():
            rows = answer.final[name]
            for day, part in _by_day([rows], contents) if len(rows) else ():
                own = rows if isinstance(part, slice) else rows.take(part)
                texts[name, day] = _table_text(table, own, contents.times)
            if table.send:
                intervals = len(instead := table.send(frame_of(rows)))
                published = published and replace(published, intervals=instead)
        ranked = (name for name in contents.ranked if name in contents.reported)
        held = {name: dict(_lengths(answer.final[name], answer.tick.until)) for name in ranked}
        counted = {name: len(answer.final[name]) for name in contents.counted}
        totals = Totals(intervals=intervals, until=answer.tick.until, held=held, counted=counted)
        sender, settled = ("shard", answer.shard), answer.settled
        return Share(sender, answer.tick, texts, totals, answer.kept, published, settled=settled)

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
        listing = b"".join(csv_bytes(rejected_frame(each)) for each in reading.listed)
        texts: Texts = {(REJECTED, None): listing}
        sender, plain = ("reader", reading.batch.part), kept.plain(reading) if keep else {}
        return Share(sender, tick, texts, totals, kept=plain, silent=reading.silent)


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

    @property
    def settled(self) -> int:
        return min(share.settled for share in self.shares)

    def texts(self) -> Texts:
        """Join the shares, so that a reader of a growing file sees a whole tick at a time."""
        keys = dict.fromkeys(key for share in self.shares for key in share.texts)
        return {key: b"".join(share.texts.get(key, b"") for share in self.shares) for key in keys}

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
            silent=[name for share in self.shares for name in share.silent],
            heard=sorted(heard),
            settled=self.settled,
            events=events,
        )


def publish(answer: Answer, names: Collection[str], times: Times) -> Published:
    updates = [(name, answer.updates[name]) for name in names if name in answer.updates]
    return Published(
        intervals_frame([(name, answer.final[name]) for name in names], times),
        updates_frame(answer.tick.query or 0, updates, times),
        answer.tick.last,
        answer.tick,
    )


def rejected_frame(listed: Rows) -> pl.DataFrame:
    return pl.DataFrame({name: listed[name].tolist() for name in REJECTED_COLUMNS})


def _texts(prefix: str, answer: Answer, names: Collection[str], contents: Contents) -> Texts:
    texts, query = {}, answer.tick.query
    if final := [(name, answer.final[name]) for name in names if len(answer.final[name])]:
        lines = interval_lines(final, contents.times)
        for day, part in _by_day([spans for _, spans in final], contents):
            texts[prefix + INTERVALS, day] = lines.text(part)
    if query is not None:
        updates = [(name, answer.updates[name]) for name in names if answer.updates.get(name)]
        text = update_lines(query, updates, contents.times).text() if updates else b""
        texts[prefix + UPDATES, contents.days.of(query) if contents.days else None] = text
    return texts


def _table_text(table: Table, rows: Rows, times: Times) -> bytes:
    if not table.shape:
        return value_lines(rows, times).text()
    return csv_bytes(table.shape(frame_of(rows))[list(table.columns)])


def _by_day(rows: Sequence[Rows], contents: Contents) -> list[tuple[date | None, Array | slice]]:
    """Return which of all these rows each day has, by their times. An interval's is its end."""
    if not contents.days:
        return [(None, slice(None))]
    times = pl.Series("time", np.concatenate([each.time for each in rows])).replace(OPEN, None)
    parts = contents.days.split(times.to_frame().with_row_index(), times.name)
    return [(day, part["index"].to_numpy()) for day, part in parts]


def _lengths(spans: Rows, until: int) -> Iterator[tuple[str, int]]:
    """Yield each entity with the microseconds that the intervals give it."""
    lengths = np.bincount(spans.entity.codes, np.minimum(spans.time, until) - spans["start"])
    (found,) = lengths.nonzero()
    names = map(shown, spans.entity.names[found].tolist())
    return zip(names, map(int, lengths[found].tolist()), strict=True)
