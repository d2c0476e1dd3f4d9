"""File sinks. Each grows under another name, and gets its own when the input ends.

Updates as lines are for reading while the run goes, and so have their name from the first.
A resumed run cuts the file back to its snapshot, so every row is written exactly once.
"""

from pathlib import Path
from typing import Any

import polars as pl
from bytewax.outputs import FixedPartitionedSink, StatefulSinkPartition

from liffey.errors import UserError
from liffey.results import Published, csv_bytes, jsonl_bytes
from liffey.sinks.attaching import Locate
from liffey.sinks.messages import as_json, messages
from liffey.sinks.settings import Format, Send
from liffey.storage.partial import PartialFile, writing

_State = tuple[int, list[int] | None, bool]
"""The state's format, the partial file's snapshot, and whether the file is finished."""


class FileSink(FixedPartitionedSink[Published, _State]):
    def __init__(self, path: Path, kind: Format, send: Send, locate: Locate) -> None:
        if path.is_dir():
            raise UserError(f"{path} is a folder. Give the sink the path of a file.")
        self._path, self._kind, self._send, self._locate = path, kind, send, locate

    def list_parts(self) -> list[str]:
        return ["file"]

    def build_part(self, step_id: str, for_part: str, resume_state: _State | None) -> "_Partition":
        _, saved, finished = resume_state or (1, None, False)
        if self._kind == "parquet":
            return _Partition(_Parquet(self._path, saved), self._send, finished)
        if self._kind == "geojson":
            return _Partition(_GeoJson(self._path, saved, self._locate), self._send, finished)
        writer = _Csv if self._kind == "csv" else _JsonLines
        return _Partition(writer(self._path, saved), self._send, finished, self._send == "updates")


class _Partition(StatefulSinkPartition[Published, _State]):
    def __init__(
        self, writer: "_JsonLines", send: Send, finished: bool, shown: bool = False
    ) -> None:
        self._writer, self._send, self._finished, self._shown = writer, send, finished, shown

    def write_batch(self, values: list[Published]) -> None:
        for published in values:
            if not self._finished:
                rows = getattr(published, self._send)
                self._writer.write(rows)
                if published.last:
                    self._writer.finish(rows.schema)
                    self._finished = True
                elif self._shown and (rows.height or self._writer.resumed):
                    self._writer.file.publish()

    def snapshot(self) -> _State:
        return 1, self._writer.file.snapshot(), self._finished

    def close(self) -> None:
        self._writer.file.close()


class _JsonLines:
    def __init__(self, path: Path, saved: list[int] | None) -> None:
        self.file = PartialFile(path, saved)
        self.resumed = self.file.size > 0

    def write(self, rows: pl.DataFrame) -> None:
        self.file.append(jsonl_bytes(rows) if rows.height else b"")

    def finish(self, schema: pl.Schema) -> None:
        self.file.snapshot()  # On disk before it has its name.
        self.file.publish()


class _Csv(_JsonLines):
    def write(self, rows: pl.DataFrame) -> None:
        if rows.height or not self.file.size:
            self.file.append(csv_bytes(rows, not self.file.size))


class _GeoJson(_JsonLines):
    _START = b'{"type":"FeatureCollection","features":['

    def __init__(self, path: Path, saved: list[int] | None, locate: Locate) -> None:
        super().__init__(path, saved)
        self._locate = locate

    def write(self, rows: pl.DataFrame) -> None:
        if not self.file.size:
            self.file.append(self._START)
        features = "".join(f",\n{as_json(self._feature(each))}" for each in messages(rows))
        first = self.file.size == len(self._START)
        self.file.append((features[1:] if first else features).encode())

    def finish(self, schema: pl.Schema) -> None:
        self.file.append(b"\n]}\n")
        super().finish(schema)

    def _feature(self, message: dict[str, Any]) -> dict[str, Any]:
        key, geometry = message.pop("key"), self._locate(message["fluent"], message["entity"])
        return {"type": "Feature", "id": key, "geometry": geometry, "properties": message}


class _Parquet(_JsonLines):
    """Parquet cannot be appended to, so the rows wait in a file of JSON Lines until the end."""

    def __init__(self, path: Path, saved: list[int] | None) -> None:
        super().__init__(path.with_name(f"{path.name}.rows"), saved)
        self._path = path

    def write(self, rows: pl.DataFrame) -> None:
        if self.file.size and not self.file.partial.exists() and self._path.exists():
            # The run was killed after it had finished the file, but before its state said so.
            with writing(self._path):
                _plain(pl.scan_parquet(self._path)).sink_ndjson(self.file.partial)
        self.file.append(
            _plain(rows.lazy()).collect().write_ndjson().encode() if rows.height else b""
        )

    def finish(self, schema: pl.Schema) -> None:
        rows = pl.LazyFrame(schema=schema)
        if self.file.size:
            waiting = pl.scan_ndjson(self.file.partial, schema=_plain(rows).collect_schema())
            rows = waiting.cast(schema)
        whole = self._path.with_name(f"{self._path.name}.partial")
        with writing(self._path):
            try:
                rows.sink_parquet(whole, sync_on_close="all")
            except pl.exceptions.PolarsError as error:
                raise OSError(error) from error
            whole.replace(self._path)
            self.file.close()
            self.file.partial.unlink()


def _plain(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(pl.all().to_physical())
