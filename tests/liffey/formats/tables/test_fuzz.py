"""Seeded damage. LIFFEY_FUZZ sets how many times each file is damaged."""

import csv
import io
import json
import os
import random
from contextlib import suppress

import pytest

from flows.dublin.city.tables import BUSES, PLACES, READINGS
from liffey.errors import UserError
from liffey.formats.opening import text
from liffey.formats.schema import LINE
from tests.liffey.formats.tables.samples import CSV, RECORDS, SIX, read, zipped
from tests.liffey.formats.tables.test_geojson import SHAPES, collection
from tests.liffey.formats.tables.test_scats import HOURLY, wide

ROUNDS = int(os.environ.get("LIFFEY_FUZZ", "16"))
BITS = [
    *(bytes([byte]) for byte in b'\0\r\n",;\t|.-:{}[]\\ e9\xff\xc3'),
    *(b"null", b"NaN", b"1e999", b"9" * 30, b"\\ud800", b"\xef\xbb\xbf", b"25:61", b"_line", b"[]"),
]
SAMPLES = {
    "CSV": (CSV, BUSES),
    "local CSV": (CSV.replace("2013-01-24T06", "27/10/2013 01").replace("Z", ""), BUSES),
    "JSON Lines": ("".join(json.dumps(record) + "\n" for record in RECORDS), BUSES),
    "JSON": (json.dumps(RECORDS), BUSES),
    "GeoJSON": (collection(SHAPES), PLACES),
    "hourly": (HOURLY, READINGS),
    "wide": (wide(range(96)), READINGS),
    "zip": (zipped({"a.csv": CSV, "b.csv": CSV}), BUSES),
}


def damaged(data, chance):
    data = bytearray(data.encode() if isinstance(data, str) else data)
    for _ in range(chance.randint(1, 4)):
        at = chance.randrange(len(data))
        data[at : at + chance.choice([0, 1, 1, 7])] = chance.choice([*BITS, b"", data[at:][:30]])
    return bytes(data)


@pytest.mark.parametrize("form", SAMPLES)
def test_damage_gives_sound_rows_or_a_message(tmp_path, form):
    data, schema = SAMPLES[form]
    for seed in range(ROUNDS):
        with suppress(UserError):
            rows, _ = read(tmp_path, damaged(data, random.Random(seed)), schema, "Europe/Dublin")
            for column in schema.columns if len(rows) else ():
                assert not (column.needed and rows[column.name].has_nulls()), seed
                if column.low is not None and column.name in rows:
                    assert (rows[column.name] >= column.low).all(), seed


CELLS = ["", " ", "null", " 7", "7 ", "+7", "7.0", "1e2", "1_0", "0x1", "nan", "inf", "é", "-", "2"]
CELLS += ["1,5", 'a"b', "1.000"]


def _lines(chance, count):
    for i in range(count):
        cells = [str(SIX + i), f"b{i % 7}", "-6.25", "53.5", "46A", str(i % 50), str(i % 2)]
        if i > 20 and chance.random() < 0.1:
            cells[chance.randrange(7)] = chance.choice(CELLS)
        if i > 20 and chance.random() < 0.03:
            cells = chance.choice([cells[:-1], [*cells, "x"], [" "] * 7, [], [""] * 4 + cells[4:]])
        yield cells


@pytest.mark.parametrize("seed", range(ROUNDS // 16))
def test_rows_do_not_depend_on_blocks_quotes_or_wanted_columns(tmp_path, monkeypatch, seed):
    rows = [CSV.partition("\n")[0].split(","), *_lines(random.Random(seed), 150)]
    quoted = io.StringIO()
    csv.writer(quoted, quoting=csv.QUOTE_ALL).writerows(rows)
    expected, rejected = read(tmp_path, quoted.getvalue())
    filled = [line for line, row in enumerate(rows, 1) if "".join(row).strip()]
    assert sorted([1, *expected[LINE], *(line for line, _, _ in rejected)]) == filled

    monkeypatch.setattr(text, "HEAD", 500)
    monkeypatch.setattr(text, "BLOCK_BYTES", 300)
    plain = io.StringIO()
    csv.writer(plain).writerows(rows)
    for data, wanted in (plain, None), (plain, ()), (quoted, None):
        found, bad = read(tmp_path, data.getvalue(), wanted=wanted)
        assert found.equals(expected if wanted is None else expected.drop("line"))
        assert [line for line, _, _ in bad] == [line for line, _, _ in rejected]
