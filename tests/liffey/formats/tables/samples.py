"""Small tables with known values, and ways to save and read them."""

import io
import zipfile
from xml.sax.saxutils import escape

import polars as pl

from flows.dublin.city.tables import BUSES
from liffey.formats.schema import LINE
from liffey.formats.tables import TableSettings, read_blocks

SIX = 1_359_007_200_000_000
"""2013-01-24T06:00:00Z"""
SECOND, HOUR = 10**6, 3600 * 10**6

CSV = """\
time,bus,lon,lat,line,delay,congestion
2013-01-24T06:00:00Z,0042,-6.2603,53.3498,46A,-75,0
2013-01-24T06:00:20Z,Dún 7,-6.25,53.35,,1250,1
2013-01-24T06:00:40Z,0042,-6.2611,53.3502,46A,,1
"""
NAMES = ("time", "bus", "lon", "lat", "line", "delay", "congestion")
ROWS = [
    (SIX, "0042", -6.2603, 53.3498, "46A", -75, 0),
    (SIX + 20 * SECOND, "Dún 7", -6.25, 53.35, None, 1250, 1),
    (SIX + 40 * SECOND, "0042", -6.2611, 53.3502, "46A", None, 1),
]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]


def save(folder, data, name="table"):
    path = folder / name
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return path


def read(folder, data, schema=BUSES, timezone="UTC", wanted=None, **settings):
    """Return the rows as a frame, and the rejected as (line, reason, text)."""
    path = folder if data is None else save(folder, data)
    blocks = list(read_blocks(TableSettings(path=path, **settings), schema, timezone, wanted))
    parts = [b.rows.with_columns(pl.col(pl.Categorical).cast(pl.String)) for b in blocks]
    rows = pl.concat(parts or [pl.DataFrame(schema={LINE: pl.Int64})], how="diagonal")
    return rows, [row for block in blocks for row in block.rejected.rows()]


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def parquet(frame):
    buffer = io.BytesIO()
    frame.write_parquet(buffer)
    return buffer.getvalue()


def workbook(sheets):
    """Return an xlsx file. A sheet is rows of values, or the XML of its rows."""

    def cell(at, value):
        if isinstance(value, str):
            return f'<c r="{at}" t="inlineStr"><is><t>{escape(value)}</t></is></c>'
        return "" if value is None else f'<c r="{at}"><v>{value}</v></c>'

    def cells(n, row):
        return "".join(cell(f"{chr(65 + i)}{n}", value) for i, value in enumerate(row))

    def xml(rows):
        return "".join(f'<row r="{n}">{cells(n, row)}</row>' for n, row in enumerate(rows, 1))

    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    numbered = list(enumerate(sheets, 1))
    listed = "".join(f'<sheet name="{name}" sheetId="{i}" r:id="r{i}"/>' for i, name in numbered)
    links = "".join(
        f'<Relationship Id="r{i}" Type="{kinds}/worksheet" Target="worksheets/{i}.xml"/>'
        for i, _ in numbered
    )
    main = f'<Relationship Id="r" Type="{kinds}/officeDocument" Target="xl/workbook.xml"/>'
    parts = {
        "[Content_Types].xml": "<Types/>",
        "_rels/.rels": f"<Relationships>{main}</Relationships>",
        "xl/workbook.xml": f'<workbook xmlns:r="{kinds}"><sheets>{listed}</sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{links}</Relationships>",
    }
    for i, name in numbered:
        rows = sheets[name] if isinstance(sheets[name], str) else xml(sheets[name])
        parts[f"xl/worksheets/{i}.xml"] = f"<worksheet><sheetData>{rows}</sheetData></worksheet>"
    return zipped(parts)
