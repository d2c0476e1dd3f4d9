"""File sinks. Each grows under another name, and gets its own when its day or the input ends.

Updates as lines are for reading while the run goes, and so have their name from the first.
A resumed run cuts the file back to its snapshot, so every row is written exactly once.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from liffey.errors import UserError
from liffey.results import Published
from liffey.sinks.messages import tables
from liffey.sinks.settings import Format, Send
from liffey.sinks.spellings import SPELLINGS, GeoJson, JsonLines, Locate, Parquet
from liffey.storage.days import DailyFile, Days, RotatableFile, keep_aside
from liffey.storage.partial import PartialFile, writing
from operators.columns.rows import OPEN

_WHOLE, _DAILY = 1, 2
_State = tuple[int, Any, bool]
"""The state's format, which is one of those two, the file's snapshot, and whether all is over."""
_DATED_BY = {"intervals": "end", "updates": "query", "events": "time"}


@dataclass
class FileSink(FixedPartitionedSink[Published, _State]):
    path: Path
    kind: Format
    send: Send
    locate: Locate
    days: Days | None = None

    def __post_init__(self) -> None:
        if self.path.is_dir():
            raise UserError(f"{self.path} is a folder. Give the sink the path of a file.")

    @property
    def shown(self) -> bool:
        return self.send == "updates" and self.kind in ("csv", "jsonl")

    def list_parts(self) -> list[str]:
        return ["file"]

    def build_part(self, step_id: str, for_part: str, resume_state: _State | None) -> "_Partition":
        return _Partition(self, resume_state or (_DAILY if self.days else _WHOLE, None, False))


class _Partition(StatefulSinkPartition[Published, _State]):
    def __init__(self, sink: FileSink, state: _State) -> None:
        self._sink = sink
        self._layout, self._saved, self._finished = state
        self._writer: _Whole | _Daily | None = None

    def write_batch(self, values: list[Published]) -> None:
        for published in values:
            if not self._finished:
                rows = tables(published, self._sink.send)
                self._writer = self._writer or self._open(rows, published.tick.query is not None)
                self._writer.write(rows, published)
                if published.last:
                    self._writer.finish()
                    self._finished = True

    def snapshot(self) -> _State:
        saved = self._writer.file.snapshot() if self._writer else self._saved
        return self._layout, saved, self._finished

    def close(self) -> None:
        if self._writer:
            self._writer.file.close()

    def _open(self, rows: list[pl.DataFrame], live: bool) -> "_Whole | _Daily":
        spelling = SPELLINGS[self._sink.kind](rows, self._sink.locate)
        if live and self._saved is None and not self._sink.days:
            # A stopped job's rows may be all that there is of them. A history can be run again.
            path = self._sink.path
            for suffix in (".partial", ".rows.partial", *([""] if self._sink.shown else [])):
                keep_aside(path.with_name(path.name + suffix))
        kinds: dict[int, type[_Whole | _Daily]] = {_WHOLE: _Whole, _DAILY: _Daily}
        writer = kinds[self._layout](self._sink, spelling, self._saved)
        if self._layout != (wanted := _DAILY if self._sink.days else _WHOLE):
            writer.finish()  # `daily` has been switched since the snapshot.
            writer.file.close()
            self._layout, writer = wanted, kinds[wanted](self._sink, spelling, None)
        return writer


class _Whole:
    def __init__(self, sink: FileSink, spelling: JsonLines, saved: list[int] | None) -> None:
        self._sink, self._spelling, path = sink, spelling, sink.path
        growing = path.with_name(f"{path.name}.rows") if sink.kind == "parquet" else path
        self.file = (
            RotatableFile(path, saved, spelling.header)
            if sink.shown
            else PartialFile(growing, saved)
        )
        self._resumed = self.file.size > 0
        sealed = self._resumed and not self.file.partial.exists() and path.exists()
        if sealed and isinstance(spelling, GeoJson | Parquet):
            # The run was killed after it had finished the file, but before its state said so.
            with writing(path):
                spelling.reopen(path, self.file.partial)
        self.file.append(b"" if self._resumed or sink.shown else spelling.header)

    def write(self, tables: list[pl.DataFrame], published: Published) -> None:
        data = b"".join(self._spelling.encode(rows) for rows in tables if rows.height)
        self.file.append(data)
        if self._sink.shown and (data or self._resumed):
            self.file.publish()

    def finish(self) -> None:
        self.file.snapshot()  # On disk before it has its name.
        if self._spelling.seal:
            self._spelling.seal(self.file.partial, self._sink.path)
            self.file.close()
            self.file.partial.unlink()
        else:
            self.file.publish()


class _Daily:
    def __init__(self, sink: FileSink, spelling: JsonLines, saved: Any) -> None:
        self._days, self._spelling, self._column = (
            sink.days or Days(),
            spelling,
            _DATED_BY[sink.send],
        )
        self.file = DailyFile(
            sink.path,
            self._days,
            saved,
            header=spelling.header,
            shown=sink.shown,
            seal=spelling.seal,
        )

    def write(self, tables: list[pl.DataFrame], published: Published) -> None:
        self.file.add(b"", None, now := published.tick.until)
        for rows in (rows for rows in tables if rows.height):
            dated = self._column in rows and rows[self._column].dtype.is_temporal()
            for day, part in self._days.split(rows, self._column) if dated else [(None, rows)]:
                self.file.add(self._spelling.encode(part), day, now)
        self.file.settle(published.settled)

    def finish(self) -> None:
        self.file.settle(OPEN, last=True)
