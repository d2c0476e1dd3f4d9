"""How rows are spelt in each format of file, while it grows and once it is whole."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from liffey.results import csv_bytes, jsonl_bytes
from liffey.sinks.messages import as_json, keyed
from liffey.sinks.settings import Format
from liffey.storage.partial import writing

Locate = Callable[[str, str], Mapping[str, Any] | None]
"""Gives the GeoJSON geometry of a fluent's entity, if it has a place."""


class JsonLines:
    """Where there is a `seal`, the growing file is not yet the format, and `seal` makes it so."""

    header = b""
    seal: Callable[[Path, Path], None] | None = None

    def __init__(self, tables: Sequence[pl.DataFrame], locate: Locate) -> None:
        self._empty = pl.concat([each.clear() for each in tables], how="diagonal_relaxed")
        self._locate = locate

    def encode(self, rows: pl.DataFrame) -> bytes:
        return jsonl_bytes(rows)

    def _widened(self, rows: pl.DataFrame) -> pl.DataFrame:
        return pl.concat([self._empty, rows], how="diagonal_relaxed")


class Csv(JsonLines):
    def __init__(self, tables: Sequence[pl.DataFrame], locate: Locate) -> None:
        super().__init__(tables, locate)
        self.header = csv_bytes(self._empty, header=True)

    def encode(self, rows: pl.DataFrame) -> bytes:
        return csv_bytes(self._widened(rows))


class GeoJson(JsonLines):
    """Each feature is written with a comma in front, and the first loses it at the end."""

    header = b'{"type":"FeatureCollection","features":['

    def __init__(self, tables: Sequence[pl.DataFrame], locate: Locate) -> None:
        super().__init__(tables, locate)
        self.seal = self._seal

    def encode(self, rows: pl.DataFrame) -> bytes:
        return "".join(f",\n{as_json(self._feature(each))}" for each in keyed(rows)).encode()

    def reopen(self, path: Path, growing: Path) -> None:
        """Undo `seal`. The end that it added lies beyond any snapshot."""
        growing.write_bytes(path.read_bytes().replace(b"[ \n", b"[,\n", 1))

    def _seal(self, growing: Path, path: Path) -> None:
        whole = path.with_name(f".{path.name}.partial")
        with writing(path):
            with growing.open("rb") as features, whole.open("wb") as file:
                file.write(features.readline().replace(b"[,", b"[ "))
                shutil.copyfileobj(features, file)
                file.write(b"\n]}\n")
                file.flush()
                os.fsync(file.fileno())
            whole.replace(path)

    def _feature(self, row: dict[str, Any]) -> dict[str, Any]:
        if "event" not in row:
            geometry = self._locate(row["fluent"], row["entity"])
        else:
            point = [row.get("lon"), row.get("lat")]
            placed = all(isinstance(each, int | float) for each in point)
            geometry = {"type": "Point", "coordinates": point} if placed else None
        return {"type": "Feature", "id": row.pop("key"), "geometry": geometry, "properties": row}


class Parquet(JsonLines):
    """Parquet cannot be appended to, so the rows wait as JSON Lines."""

    def __init__(self, tables: Sequence[pl.DataFrame], locate: Locate) -> None:
        super().__init__(tables, locate)
        self.seal = self._seal

    def encode(self, rows: pl.DataFrame) -> bytes:
        return _plain(self._widened(rows).lazy()).collect().write_ndjson().encode()

    def reopen(self, path: Path, growing: Path) -> None:
        """Undo `seal`."""
        _plain(pl.scan_parquet(path)).sink_ndjson(growing)

    def _seal(self, growing: Path, path: Path) -> None:
        rows, whole = self._empty.lazy(), path.with_name(f".{path.name}.partial")
        if growing.stat().st_size:
            waiting = pl.scan_ndjson(growing, schema=_plain(rows).collect_schema())
            rows = waiting.cast(self._empty.schema)
        with writing(path):
            try:
                rows.sink_parquet(whole, sync_on_close="all")
            except pl.exceptions.PolarsError as error:
                raise OSError(error) from error
            whole.replace(path)


def _plain(rows: pl.LazyFrame) -> pl.LazyFrame:
    return rows.select(pl.all().to_physical())


SPELLINGS: dict[Format, type[JsonLines]] = {
    "jsonl": JsonLines,
    "csv": Csv,
    "geojson": GeoJson,
    "parquet": Parquet,
}
