"""A JSON list of records, and GeoJSON features."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from liffey.errors import UserError
from liffey.formats import crs
from liffey.formats.layouts.headers import Headers
from liffey.formats.layouts.layout import TOP_ROWS
from liffey.formats.layouts.raw import Job, Raw, ready, rejections
from liffey.formats.layouts.records import from_records, require_keys
from liffey.formats.limits import MAX_VALUES
from liffey.formats.opening.files import Source
from liffey.formats.opening.text import count_byte, decode
from liffey.formats.schema import LINE
from liffey.formats.settings import TableSettings

_RECORDS = 50_000


def _load(source: Source, settings: TableSettings) -> Any:
    data = source.whole()
    if sum(count_byte(data, mark) for mark in ",[{") > MAX_VALUES:
        raise UserError(
            f"{source.name}: it is over the limit of {MAX_VALUES:,} values for one JSON document. "
            "Split it, or save it as CSV or JSON Lines."
        )
    try:
        return json.loads(decode(data, settings.encoding))
    except json.JSONDecodeError as error:
        what = f", line {error.lineno}: not valid JSON ({error.msg}). Check that it is whole."
    except RecursionError:
        what = ": the JSON is nested too deeply to be a table."
    except ValueError:
        what = ": a number in the JSON is too long."
    raise UserError(source.name + what)


def json_jobs(source: Source, headers: Headers, settings: TableSettings) -> Iterator[Job]:
    records = _load(source, settings)
    if isinstance(records, dict):
        lists = [
            v for v in records.values() if isinstance(v, list) and v and isinstance(v[0], dict)
        ]
        records = lists[0] if len(lists) == 1 else [records]
    if not isinstance(records, list):
        raise UserError(f"{source.name}: the JSON is not a list of records.")
    require_keys(records[:TOP_ROWS], headers, source.name)
    for start in range(0, len(records), _RECORDS):
        numbered = list(enumerate(records[start : start + _RECORDS], start + 1))
        raw = from_records(numbered, headers, source.name)
        yield ready(replace(raw, notes={"format": "a JSON list", **raw.notes}))


def geojson_jobs(source: Source, headers: Headers, settings: TableSettings) -> Iterator[Job]:
    """Yield the features' properties, with lon and lat at a point on each shape."""
    document = _load(source, settings)
    kind = document.get("type") if isinstance(document, dict) else None
    features = [document] if kind == "Feature" else document.get("features") if kind else None
    if not isinstance(features, list):
        raise UserError(f"{source.name}: this is not a GeoJSON Feature or FeatureCollection.")
    grid = settings.crs or _stated_crs(document)
    static, entity = headers.schema.static, headers.schema.entity
    if grid:
        crs.transformer(grid)
    records: list[tuple[int, object]] = []
    shapes, bad = {}, []
    for number, feature in enumerate(features, 1):
        try:
            shapes[number], lon, lat = _shape(feature, settings.swap_lon_lat, grid)
        except UserError as error:
            named = feature.get("properties") if isinstance(feature, dict) else None
            bad.append((number, str(error), ascii(named)[:1000]))
            continue
        given = feature.get("properties")
        given = given if isinstance(given, dict) else {}
        fields = headers.match(list(given), f"{source.name}, feature {number}")
        placed = {fields[name].header for name in ("lon", "lat") if name in fields}
        record = {k: v for k, v in given.items() if k not in placed} | {"lon": lon, "lat": lat}
        if entity not in fields and "detector" not in fields and (static or "id" in feature):
            record[entity] = feature.get("id", number)
        elif entity in fields and fields[entity].header.lower() == "name" and "id" in feature:
            record.setdefault("id", feature["id"])
        records.append((number, record))
    require_keys([record for _, record in records[:TOP_ROWS]], headers, source.name)
    raw = from_records(records, headers, source.name)
    frame = raw.frame
    if static:
        geometry = pl.Series("geometry", [shapes[line] for line in frame[LINE]], pl.Binary)
        frame = frame.with_columns(geometry)
    rejected = pl.concat([raw.rejected, rejections(bad)]).sort("line")
    notes = {"format": "GeoJSON", **raw.notes}
    yield ready(Raw(frame, raw.fields, raw.text, rejected, notes, in_degrees=True))


def _stated_crs(document: dict[str, Any]) -> str | None:
    """Return the grid that an older GeoJSON file names, unless it is in degrees."""
    stated = str(document.get("crs") or "CRS84")
    if any(name in stated for name in ("CRS84", "4326", "4258", "4269", "4283", "7844")):
        return None
    code = re.search(r"(?i)EPSG\W+(?:[\d.]+:)?(\d+)", stated)
    return f"EPSG:{code[1]}" if code else stated


def _shape(feature: Any, swapped: bool, grid: str | None) -> tuple[bytes, float, float]:
    """Return the shape, and a point on it with its numbers in the order of the file."""
    import shapely
    from shapely.geometry import shape

    if not isinstance(feature, dict) or not feature.get("geometry"):
        raise UserError("no geometry")
    try:
        geometry = crs.in_degrees(shapely.force_2d(shape(feature["geometry"])), swapped, grid)
        points = abs(shapely.get_coordinates(geometry))
        if not len(points):
            raise UserError("no geometry")
        if points.min() > 1000 and not grid:
            raise UserError(f"a position is not in degrees; {crs.HINT}")
        if not (points <= (180, 90)).all():
            raise UserError("a position is out of range; lon and lat must be degrees, lon first")
        geometry = shapely.make_valid(geometry)
        point = geometry.representative_point()
        if isinstance(geometry, shapely.LineString | shapely.MultiLineString):
            point = geometry.interpolate(0.5, normalized=True)
        return (geometry.wkb, point.y, point.x) if swapped else (geometry.wkb, point.x, point.y)
    except (
        shapely.errors.ShapelyError,
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        RecursionError,
    ):
        raise UserError("the geometry is not valid GeoJSON") from None
