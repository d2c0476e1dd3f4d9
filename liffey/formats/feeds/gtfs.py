"""A static GTFS feed, zipped or as a folder. Its stops serve as `places`."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from liffey.errors import UserError
from liffey.formats.fields.convert import Converter
from liffey.formats.fields.lines import LineParser
from liffey.formats.layouts.delimited import whole_records
from liffey.formats.opening.files import Source
from liffey.formats.opening.text import Chunk, chunks
from liffey.formats.schema import LINE, Block, Column, Schema
from liffey.formats.settings import TableSettings
from operators.columns.rows import Array

TABLE = "places"
_CSV = TableSettings(format="csv")
_STOPS = {"stop_id": "place", "stop_name": "name", "stop_lon": "lon", "stop_lat": "lat"}


def sniff(path: Path, head: bytes) -> bool:
    return "stops.txt" in _files(path)


def read(
    paths: Sequence[Path], settings: TableSettings, schema: Schema, timezone: str
) -> Iterator[Block]:
    """Yield the stops and platforms. Stations, entrances and nodes are not on a bus's way."""
    if schema.name != TABLE:
        raise UserError(
            f"{paths[0].name} is a static GTFS feed, which has no {schema.name}. Name it in "
            "[places] for its stops, or as gtfs in [buses] for line names."
        )
    feeds = [p.parent if p.name == "stops.txt" else p for p in paths]
    for feed in [feed for feed in feeds if feed.suffix not in (".txt", ".geojson")] or feeds[:1]:
        converter = Converter(schema, TableSettings())
        optional = ("stop_name", "stop_lon", "stop_lat", "location_type")
        for block in _blocks(feed, "stops.txt", ("stop_id",), optional):
            stops = block.rows.filter(pl.col("location_type").fill_null("0") == "0")
            places = converter.frame(stops.select(LINE, *_STOPS).rename(_STOPS), block.source)
            yield replace(places, rejected=pl.concat([block.rejected, places.rejected]))


def read_columns(
    feed: Path, name: str, needed: tuple[str, ...], optional: tuple[str, ...] = ()
) -> Iterator[pl.DataFrame]:
    """Yield these columns of one of the feed's files, as text, in at least one piece."""
    return (block.rows.drop(LINE) for block in _blocks(feed, name, needed, optional))


class Coded(NamedTuple):
    """A column as its distinct `values`, and for each row the place of its own among them."""

    codes: Array
    values: pl.Series

    def mapped(self, values: pl.Series) -> Array:
        """Return a column that has these in place of its values, one for one."""
        return np.asarray(values.to_numpy()[self.codes])


def read_large(
    feed: Path,
    name: str,
    needed: tuple[str, ...],
    optional: tuple[str, ...] = (),
    numbers: tuple[str, ...] = (),
) -> tuple[dict[str, Coded], pl.DataFrame]:
    """Return the text columns and the `numbers` of a file of millions of rows.

    Its texts repeat, so each distinct one is tidied only once.
    """
    source = _source(feed, name)
    names = (*needed, *optional)
    kinds: dict[str, Any] = {each: pl.Categorical(pl.Categories.random()) for each in names}
    kinds |= dict.fromkeys(numbers, pl.Float64)
    parts, parser, header = [], None, list[str]()
    for chunk in _ahead(chunks(source, None, whole_records)):
        rows = _regular(chunk, header, kinds) if set(header) >= {*needed, *numbers} else None
        if rows is None:
            schema = _schema((*needed, *numbers), optional)
            parser = parser or LineParser(chunk.data, source.name, schema, _CSV)
            rows = parser.parse(chunk.data, chunk.first).rows
            first = chunk.data.partition(b"\n")[0].decode()
            header = header or [each.strip(' "') for each in first.split(",")]
        columns = (pl.col(n) if n in rows else pl.lit(None, pl.String).alias(n) for n in kinds)
        parts.append(rows.select(columns).cast(pl.Schema(kinds), strict=False))
    if not parts:
        raise _lacking(feed, name)
    rows, coded = pl.concat(parts), {}
    parts.clear()
    for each in names:
        column = rows.drop_in_place(each)  # Its categories live only as long as it does.
        codes = column.to_physical()
        every = pl.int_range(codes.to_frame().select(pl.all().max() + 1).item() or 0, eager=True)
        values = every.cast(pl.UInt32).cat.to(column.dtype).cast(pl.String)
        texts = values.alias(each).extend_constant(None, 1).to_frame()
        texts = texts.with_row_index(LINE).cast({LINE: pl.Int64}).with_columns(row=pl.lit("row"))
        tidy = Converter(_schema(("row",), (each,)), _CSV).frame(texts, name).rows[each]
        coded[each] = Coded(codes.fill_null(len(values)).to_numpy(), tidy)
    return coded, rows


def _ahead(pieces: Iterator[Chunk]) -> Iterator[Chunk]:
    """Unpack the next chunk while this one is parsed."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, pieces, None)
        while chunk := coming.result():
            coming = pool.submit(next, pieces, None)
            yield chunk


def _regular(chunk: Chunk, header: list[str], kinds: dict[str, Any]) -> pl.DataFrame | None:
    """Parse a chunk in one call, if each of its lines is one row."""
    schema = {each: pl.Float64 if kinds.get(each) is pl.Float64 else pl.String for each in header}
    wanted = [place for place, each in enumerate(header) if each in kinds]
    if len(schema) < len(header) or b', "' in chunk.data[:4096]:
        return None
    with suppress(pl.exceptions.PolarsError):
        rows = pl.read_csv(chunk.data, has_header=False, schema=schema, columns=wanted)
        return rows if len(rows) == chunk.count else None
    return None


def file_names(feed: Path) -> set[str]:
    """Return the names of the feed's files, less those that are empty."""
    return {name for name, source in _files(feed).items() if source.head().strip()}


def _files(feed: Path) -> dict[str, Source]:
    if feed.is_dir():
        return {path.name: Source(path.name, path) for path in feed.iterdir()}
    return {PurePosixPath(s.member).name: s for s in Source(feed.name, feed).members() if s.member}


def _blocks(
    feed: Path, name: str, needed: tuple[str, ...], optional: tuple[str, ...]
) -> Iterator[Block]:
    source, parser, names = _source(feed, name), None, (*needed, *optional)
    for chunk in chunks(source, None, whole_records):
        parser = parser or LineParser(chunk.data, source.name, _schema(needed, optional), _CSV)
        block = parser.parse(chunk.data, chunk.first)
        columns = (
            pl.col(n) if n in block.rows else pl.lit(None, pl.String).alias(n) for n in names
        )
        yield replace(block, rows=block.rows.select(LINE, *columns))
    if parser is None:
        raise _lacking(feed, name)


def _schema(needed: tuple[str, ...], optional: tuple[str, ...]) -> Schema:
    return Schema("gtfs", tuple(Column(n, "id", n in needed) for n in (*needed, *optional)))


def _source(feed: Path, name: str) -> Source:
    if source := _files(feed).get(name):
        return source
    raise _lacking(feed, name)


def _lacking(feed: Path, name: str) -> UserError:
    return UserError(f"{feed} has no {name}. Give a whole GTFS feed, zipped or as a folder.")
