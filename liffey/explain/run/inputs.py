"""A run's input, read again: from its files, or from what it kept."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from liffey.clock.clock import Clock
from liffey.clock.inputs import Files, Intake, keys_of
from liffey.clock.queue import SOURCE
from liffey.explain.run.replay import ORIGIN
from liffey.formats.schema import LINE
from liffey.results import kept
from liffey.runtime.application import Application
from operators.columns.rows import NEVER, OPEN, Rows
from operators.engine.dataflow import input_columns
from operators.engine.window import Batch, Tick

Streams = list[tuple[str, Rows]]
Columns = Mapping[str, Mapping[str, type]]

_STRIDE = 100_000
_PART = 1 << 40
"""An origin is the number of a source or a tick, times this, plus the place of a row in it."""


class Citation(NamedTuple):
    source: str
    line: int
    text: str


class Inputs(ABC):
    """`columns` says which streams are needed, and what of each."""

    def __init__(self, job: Application, columns: Columns) -> None:
        self.job, self.columns = job, columns
        self.stride = min(_STRIDE, job.settings.batch_rows)
        self._ticks = self._read()
        self._late: Streams = []
        self._period = (NEVER, NEVER)

    @abstractmethod
    def _read(self) -> Iterator[tuple[int, Streams, Streams]]:
        """Yield each tick's settled time, its counted rows with their origin, and its late rows."""

    @abstractmethod
    def cite(self, origins: Collection[int]) -> dict[int, Citation]: ...

    def close(self) -> None:
        self._ticks.close()  # type: ignore[attr-defined]

    def strides(self, late_in: tuple[int, int]) -> Iterator[Batch]:
        """Yield the rows that counted as a history, which gives the same result with less work.

        Late rows of the times `late_in` are put by for `late`.
        """
        self._period = late_in
        waiting: dict[str, list[Rows]] = {}
        tick, window, new = Tick(), self.job.settings.timing, 0
        for settled, counted, late in chain(self._ticks, [(OPEN, [], [])]):
            self._put_by(late)
            for stream, rows in counted:
                # Other streams only move the clock.
                rows = rows if stream in self.columns else rows.keep(("time", "end"))
                waiting.setdefault(stream, []).append(rows)
                new += len(rows)
            if new >= self.stride or settled == OPEN:
                batch = Batch.after(tick, _due(waiting, settled), window, None)
                if batch.tick.until > tick.until:
                    tick, new = batch.tick, 0
                    yield batch
        yield Batch.last(tick)

    def late(self) -> Streams:
        """Return the rows that were put by. They can come at any tick, so this ends the strides."""
        for _, _, late in self._ticks:
            self._put_by(late)
        return self._late

    def _put_by(self, late: Streams) -> None:
        after, upto = self._period
        for stream, rows in late:
            rows = rows.filter((rows.time > after) & (rows.time <= upto))
            if len(rows) and stream in self.columns:
                self._late.append((stream, rows))


def _due(waiting: dict[str, list[Rows]], upto: int) -> dict[str, Rows]:
    due = {}
    for stream, parts in waiting.items():
        rows = Rows.concat(parts)
        due[stream], parts[:] = rows.filter(rows.time <= upto), [rows.filter(rows.time > upto)]
    return due


class FileInputs(Inputs):
    """Reads the files through the clock, which decides again which rows count.

    It leaves out the rows after `until`, which a run that has not finished is yet to read.
    """

    def __init__(self, job: Application, columns: Columns, until: int) -> None:
        super().__init__(job, columns)
        self.until = until
        self._sources: dict[tuple[str, str], int] = {}

    def _read(self) -> Iterator[tuple[int, Streams, Streams]]:
        # Pacing would only slow this down, but it does make a window apply.
        speed = self.job.settings.speed and 1e12
        changes = {"speed": speed, "batch_rows": self.stride}
        columns = {s: {**kinds, SOURCE: str, LINE: float} for s, kinds in self.columns.items()}
        keys = keys_of(self.job.outputs)
        for stream, kinds in input_columns(self.job.outputs).items():
            kept_too = {*keys[stream], "end"} & kinds.keys()
            columns[stream] = {name: kinds[name] for name in kept_too} | columns.get(stream, {})
        settings = self.job.settings.model_copy(update=changes)
        clock = Clock(Intake(self.job.inputs, columns, settings, keys))
        try:
            for reading in filter(None, clock):
                counted = [
                    (s, self._numbered(s, rows.filter(rows.time <= self.until)))
                    for s, rows in reading.batch.rows.items()
                ]
                yield reading.batch.tick.settled, counted, list(kept.late_rows(reading))
                if reading.batch.tick.settled >= self.until:
                    break
        finally:
            clock.close()

    def _numbered(self, stream: str, rows: Rows) -> Rows:
        if stream not in self.columns:
            return rows
        names, known = rows[SOURCE].names.tolist(), self._sources
        numbers = np.array([known.setdefault((stream, name), len(known)) for name in names])
        origin = numbers.take(rows[SOURCE].codes) * _PART + rows[LINE].astype(np.int64)
        return rows.keep(["time", *self.columns[stream]]).assign(**{ORIGIN: origin})

    def cite(self, origins: Collection[int]) -> dict[int, Citation]:
        sources, found = list(self._sources), {}
        for stream, files in self.job.inputs.items():
            assert isinstance(files, Files)
            left = {
                (sources[origin // _PART][1], origin % _PART): origin
                for origin in origins
                if sources[origin // _PART][0] == stream
            }
            for block in files.read(()) if left else ():
                wanted = [line for source, line in left if source == block.source]
                lines = block.rows.filter(pl.col(LINE).is_in(wanted))[LINE].unique().to_list()
                for line, text in zip(lines, block.text(lines) if lines else (), strict=True):
                    found[left.pop((block.source, line))] = Citation(block.source, line, text)
                if not left:
                    break
        return found


class KeptInputs(Inputs):
    def __init__(self, job: Application, columns: Columns, paths: Sequence[Path]) -> None:
        super().__init__(job, columns)
        self.paths = paths

    def _read(self) -> Iterator[tuple[int, Streams, Streams]]:
        for number, line in enumerate(kept.read_ticks(*self.paths)):
            settled, counted, late = kept.parse_tick(line)
            first, numbered = number * _PART, []
            for stream, rows in counted:
                rows = rows.keep(["time", "end", *self.columns.get(stream, ())])
                numbered.append((stream, rows.assign(**{ORIGIN: first + np.arange(len(rows))})))
                first += len(rows)
            yield settled, numbered, late

    def cite(self, origins: Collection[int]) -> dict[int, Citation]:
        found: dict[int, Citation] = {}
        ticks = {origin // _PART for origin in origins}
        for number, line in enumerate(islice(kept.read_ticks(*self.paths), max([0, *ticks]) + 1)):
            if number in ticks:
                rows = [c for _, part in kept.parse_tick(line)[1] for c in citations(part)]
                found |= {o: rows[o % _PART] for o in origins if o // _PART == number}
        return found


def citations(rows: Rows) -> list[Citation]:
    """Return where rows that have their own text came from."""
    lines = rows[LINE].astype(np.int64).tolist()
    return list(map(Citation, rows[SOURCE].tolist(), lines, rows[kept.TEXT].tolist()))
