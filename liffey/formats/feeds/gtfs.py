"""A static GTFS feed, zipped or as a folder. Its stops serve as `places`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

import polars as pl

from liffey.errors import UserError
from liffey.formats.fields.convert import Converter
from liffey.formats.fields.lines import LineParser
from liffey.formats.layouts.delimited import whole_records
from liffey.formats.opening.files import Source
from liffey.formats.opening.text import chunks
from liffey.formats.schema import LINE, Block, Column, Schema
from liffey.formats.settings import TableSettings

TABLE = "places"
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


def _files(feed: Path) -> dict[str, Source]:
    if feed.is_dir():
        return {path.name: Source(path.name, path) for path in feed.iterdir()}
    return {PurePosixPath(s.member).name: s for s in Source(feed.name, feed).members() if s.member}


def _blocks(
    feed: Path, name: str, needed: tuple[str, ...], optional: tuple[str, ...]
) -> Iterator[Block]:
    source, parser = _files(feed).get(name), None
    names = (*needed, *optional)
    schema = Schema("gtfs", tuple(Column(each, "id", each in needed) for each in names))
    for chunk in chunks(source, None, whole_records) if source else ():
        assert source
        parser = parser or LineParser(chunk.data, source.name, schema, TableSettings(format="csv"))
        block = parser.parse(chunk.data, chunk.first)
        columns = (
            pl.col(n) if n in block.rows else pl.lit(None, pl.String).alias(n) for n in names
        )
        yield replace(block, rows=block.rows.select(LINE, *columns))
    if parser is None:
        raise UserError(f"{feed} has no {name}. Give a whole GTFS feed, zipped or as a folder.")
