"""All that one tick adds to the results."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from liffey.clock.clock import Reading
from liffey.results.published import Published, frame_of, intervals_frame, updates_frame
from liffey.runtime.job import Job
from operators.columns.rows import Rows, shown
from operators.engine.publish import Answer


@dataclass(frozen=True)
class Outcome:
    reading: Reading
    published: Published
    details: Published | None
    tables: Mapping[str, pl.DataFrame]
    held: Sequence[tuple[str, str, int]]
    """The microseconds that the final intervals add to each entity of each ranked fluent."""
    state_bytes: int

    @staticmethod
    def of(job: Job, reading: Reading, answers: Sequence[Answer]) -> "Outcome":
        published, tables = _published(job, job.reported, answers), {}
        for name, table in job.tables.items():
            rows = Rows.concat([answer.final[name] for answer in answers])
            if len(rows):
                tables[name] = table.shape(frame_of(rows)).select(table.columns)
            if table.send:
                published = replace(published, intervals=table.send(frame_of(rows)))
        held = [
            (name, shown(entity), int(length))
            for name in job.ranked
            for answer in answers
            if name in job.reported
            for entity, length in _lengths(answer.final[name], answer.tick.until)
        ]
        details = _published(job, job.details, answers) if job.details else None
        kept = sum(answer.kept for answer in answers)
        return Outcome(reading, published, details, tables, held, kept)


def _published(job: Job, names: Collection[str], answers: Sequence[Answer]) -> Published:
    tick = answers[0].tick
    final = [(name, answer.final[name]) for name in names for answer in answers]
    updates = [(name, a.updates[name]) for name in names for a in answers if name in a.updates]
    return Published(
        intervals_frame(final, job.times),
        updates_frame(tick.query or 0, updates, job.times),
        tick.last,
    )


def _lengths(spans: Rows, until: int) -> Iterator[tuple[str, float]]:
    lengths = np.bincount(spans.entity.codes, np.minimum(spans.time, until) - spans["start"])
    (found,) = lengths.nonzero()
    return zip(spans.entity.names[found].tolist(), lengths[found].tolist(), strict=True)
