"""Positions that are not two columns of degrees: well-known text (WKT), and national grids."""

from dataclasses import replace

import polars as pl

from liffey.formats.crs import in_degrees, to_degrees
from liffey.formats.fields.values import Parsed, blank
from liffey.formats.layouts.layout import WKT_START
from liffey.formats.layouts.raw import Raw, rejections
from liffey.formats.schema import LINE, Column

_NUMBER = r"([-+]?[\d.]+(?:e[-+]?\d+)?)"
_START = r"(?i)^\s*(?:srid=\d+;)?\s*"
_POINT = rf"{_START}point\s*z?m?\s*\(\s*{_NUMBER}\s+{_NUMBER}(?:\s[^()]*)?\)\s*$"


def from_wkt(raw: Raw, static: bool, swapped: bool, crs: str | None) -> Raw:
    """Make lon and lat from a column of WKT. A static table may have lines and polygons too."""
    if "wkt" not in raw.frame:
        return raw
    text = raw.frame["wkt"].cast(pl.String)
    x, y = text.str.extract_groups(_POINT).struct.unnest().cast(pl.Float64, strict=False)
    frame = raw.frame.drop("wkt")
    if static and len(rows := (x.is_null() & text.str.contains(WKT_START)).arg_true()):
        import shapely

        given = text.gather(rows).str.replace(_START, "").to_numpy()
        shapes = shapely.force_2d(shapely.from_wkt(given, on_invalid="ignore"))
        points = shapely.point_on_surface(shapes)
        points[shapely.is_empty(points)] = None
        x = x.scatter(rows, pl.Series(shapely.get_x(points), nan_to_null=True))
        y = y.scatter(rows, pl.Series(shapely.get_y(points), nan_to_null=True))
        wkb = shapely.to_wkb(shapely.make_valid(in_degrees(shapes, swapped, crs)))
        by_row = dict(zip(rows, wkb, strict=True))
        geometry = pl.Series([by_row.get(row) for row in range(len(text))], dtype=pl.Binary)
        frame = frame.with_columns(geometry=geometry)
    frame = frame.with_columns(lon=y if swapped else x, lat=x if swapped else y)
    bad = x.is_null() & text.is_not_null()
    lines = frame[LINE].filter(bad).to_list()
    reason = f"{raw.fields['wkt'].header} is not a WKT point, as in POINT (-6.26 53.35)"
    texts = raw.text(lines) if lines else []
    unread = rejections((line, reason, text) for line, text in zip(lines, texts, strict=True))
    rejected = pl.concat([raw.rejected, unread]).sort("line")
    return replace(raw, frame=frame.filter(~bad), rejected=rejected)


def from_grid(parsed: dict[Column, Parsed], crs: str | None) -> dict[Column, Parsed]:
    """Turn the columns lon and lat into degrees. A position of 0,0 stays that."""
    axes = [column for column in parsed if column.name in ("lon", "lat")]
    if not crs or len(axes) < 2:
        return parsed
    x, y = (parsed[axis][0] for axis in axes)
    unset = ((x == 0) & (y == 0)).fill_null(False).to_numpy()
    degrees = to_degrees(x.to_numpy(), y.to_numpy(), crs)
    degrees[:, unset] = 0
    missing = x.is_null() | y.is_null()
    return parsed | {
        axis: (blank(pl.Series(values), missing), parsed[axis][1])
        for axis, values in zip(axes, degrees, strict=True)
    }
