import gzip
import json
import re
import unicodedata

import polars as pl
import pytest

from flows.dublin.city.tables import BUSES, READINGS, SENSORS
from liffey.errors import UserError
from liffey.formats.schema import LINE
from liffey.formats.tables import TableSettings, read_table
from tests.liffey.formats.tables.samples import (
    CSV,
    NAMES,
    RECORDS,
    ROWS,
    SIX,
    parquet,
    read,
    save,
    workbook,
    zipped,
)

HEADER, *LINES = CSV.splitlines(keepends=True)
BODY = "".join(LINES)
JSONL = "".join(json.dumps(record) + "\n" for record in RECORDS)
NESTED = [
    {"timestamp": t, "vehicle": {"id": b}, "position": {"longitude": x, "latitude": y}}
    | dict(zip(NAMES[4:], rest, strict=True))
    for t, b, x, y, *rest in ROWS
]

SAME = {
    "clean": CSV,
    "CRLF": CSV.replace("\n", "\r\n"),
    "CR": CSV.replace("\n", "\r"),
    "no last line end": CSV.rstrip(),
    "BOM": "\ufeff" + CSV,
    "UTF-16": CSV.encode("utf-16"),
    "UTF-16 with no mark": CSV.encode("utf-16-le"),
    "UTF-16 with no mark, high byte first": CSV.encode("utf-16-be"),
    "UTF-32": CSV.encode("utf-32"),
    "Windows-1252": CSV.encode("cp1252"),
    "decomposed accents": unicodedata.normalize("NFD", CSV),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "decimal commas": CSV.replace(",", ";").replace(".", ","),
    "thousands points": CSV.replace(",", ";").replace(".", ",").replace("1250", "1.250"),
    "thousands commas": CSV.replace("1250", '"1,250"'),
    "minus sign": CSV.replace(",-", ",\u2212"),
    "quoted": re.sub(r"[^,\n]+", r'"\g<0>"', CSV),
    "padded": CSV.replace(",", " , "),
    "title and empty rows": f"Buses, January\n\n,,,,,,\n{HEADER}\n{BODY} , ,,,,,\n\n",
    "sep line": "sep=;\n" + CSV.replace(",", ";"),
    "trailing separators": CSV.replace("\n", ",,\n"),
    "index column": "".join(f"{i or ''},{line}" for i, line in enumerate([HEADER, *LINES])),
    "synonyms": "Time Stamp,VehicleID,Long,LATITUDE,route_id,Delay (s),InCongestion\n" + BODY,
    "null words": CSV.replace(",,1250", ",NULL,1250").replace("A,,", "A,null,"),
    "true and false": CSV.replace(",0\n", ",FALSE\n").replace(",1\n", ",true\n"),
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped({"a.csv": HEADER + LINES[0], "b.csv": HEADER + "".join(LINES[1:]), "c.csv": ""}),
    "zip from a Mac": zipped({"a.csv": CSV, "__MACOSX/._a.csv": "\0\5", "README.txt": "Hello"}),
    "JSON Lines": JSONL,
    "nested JSON Lines": "".join(json.dumps(record) + "\n" for record in NESTED),
    "JSON list": json.dumps(RECORDS, indent=1),
    "wrapped JSON list": json.dumps({"count": 3, "results": RECORDS}),
    "Parquet": parquet(pl.DataFrame(RECORDS)),
    "typed Parquet": parquet(
        pl.DataFrame(RECORDS).cast(
            {
                "time": pl.Datetime("us", "Europe/Oslo"),
                "lat": pl.Float32,
                "bus": pl.Categorical,
                "congestion": pl.Boolean,
            }
        )
    ),
    "workbook": workbook({"About": [["Made in 2013"]], "Data": [["Buses"], [], NAMES, *ROWS]}),
}


@pytest.mark.parametrize("form", SAME)
def test_an_untidy_file_gives_the_clean_rows(tmp_path, form):
    rows, rejected = read(tmp_path, SAME[form])
    assert (rows.select(NAMES).rows(), rejected) == (ROWS, [])


def test_empty_files_among_others_are_fine(tmp_path):
    for name, data in ("a.csv", ""), ("b.csv", CSV), ("c.gz", gzip.compress(b"")), ("d", HEADER):
        save(tmp_path, data, name)
    assert read(tmp_path, None)[0].select(NAMES).rows() == ROWS


def test_a_bad_row_costs_only_itself_and_keeps_its_line_and_text(tmp_path):
    bad = [f"{SIX},b,-6.2", f'{SIX},"b,-6.2,53,,0,0', f"{SIX},b,-6.2,53,,soon,0", "1,2,3,4,5,6,7,8"]
    rows, rejected = read(tmp_path, HEADER + LINES[0] + "\n".join(bad) + "\n\n" + LINES[1])
    assert rows[LINE].to_list() == [2, 8]
    assert rejected == [
        (3, "expected 7 fields, found 3", bad[0]),
        (4, "a quote is not closed", bad[1]),
        (5, 'delay "soon" is not a number', bad[2]),
        (6, "expected 7 fields, found 8", bad[3]),
    ]


def test_a_short_row_and_a_long_one_do_not_cancel_out(tmp_path):
    rows, rejected = read(tmp_path, CSV + f"{SIX},b,-6.2,53,7,0\n{SIX},b,-6.2,53,7,0,0,1\n")
    assert (len(rows), [line for line, _, _ in rejected]) == (3, [5, 6])


def test_a_quoted_separator_does_not_make_up_for_a_missing_field(tmp_path):
    rows, rejected = read(tmp_path, CSV + f'{SIX},b,-6.2,53,"7,5",1\n')
    assert (len(rows), rejected[0][1]) == (3, "expected 7 fields, found 6")


def test_a_quoted_value_may_span_lines(tmp_path):
    rows, _ = read(tmp_path, CSV.replace("Dún 7", '"Dún\n""7"", east"'))
    assert rows.select(LINE, "bus").rows() == [(2, "0042"), (3, 'Dún\n"7", east'), (5, "0042")]


def test_ids_that_became_floats_are_whole_again(tmp_path):
    rows, _ = read(tmp_path, f"time,bus,lon,lat,line\n{SIX},1,2,3,46.0\n{SIX},2,2,3,\n")
    assert rows["line"].to_list() == ["46", None]


def test_a_unit_in_a_header_is_undone(tmp_path):
    assert read(tmp_path, f"time,bus,lon,lat,delay (min)\n{SIX},1,2,3,1.5\n")[0]["delay"][0] == 90


def test_dublins_export_needs_no_header(tmp_path):
    line = f"{SIX},15,0,null,2013-01-24,7,RD,1,-6.25,53.34,-30,9,33001,226,0\n"
    assert read(tmp_path, line)[0].drop(LINE).to_dicts() == [
        {"time": SIX, "bus": "33001", "lon": -6.25, "lat": 53.34, "line": "15", "pattern": None}
        | {"operator": "RD", "direction": "0", "delay": -30, "congestion": 1, "at_stop": 0}
    ]


def _counts(last):
    return "time,sensor,count\n" + f"{SIX},s,17\n" * 4000 + f"{SIX},s,{last}\n"


UNCLEAR = {
    "no header": (BODY, BUSES, "columns = ", {"columns": NAMES}, ("bus", "0042")),
    "unknown header": (
        CSV.replace("bus", "wagen"),
        BUSES,
        "rename = ",
        {"rename": {"Wagen": "bus"}},
        ("bus", "0042"),
    ),
    "unknown unit": (
        CSV.replace("delay", "delay (ticks)").replace("A,,", "A,5,"),
        BUSES,
        "unit of delay",
        {"rename": {"delay (ticks)": "delay"}},
        ("delay", 5),
    ),
    "1,013": (_counts('"1,013"'), READINGS, "4002.*decimal", {"decimal": "."}, ("count", 1013)),
    "1.013": (_counts("1.013"), READINGS, "4002.*decimal", {"decimal": ","}, ("count", 1013)),
    "1.000": (_counts("1.000"), READINGS, "4002.*decimal", {"decimal": "."}, ("count", 1)),
    "two sheets": (
        workbook({"a": [NAMES, ROWS[0]], "b": [NAMES, ROWS[1]]}),
        BUSES,
        "Set sheet",
        {"sheet": "b"},
        ("bus", "Dún 7"),
    ),
    "swapped": (
        "time,bus,lon,lat\n" + f"{SIX},1,-33.8,151.2\n" * 60,
        BUSES,
        "swap_lon_lat",
        {"swap_lon_lat": True},
        ("lat", -33.8),
    ),
}


@pytest.mark.parametrize("case", UNCLEAR)
def test_what_is_unclear_names_the_setting_that_settles_it(tmp_path, case):
    data, schema, message, settings, (column, last) = UNCLEAR[case]
    with pytest.raises(UserError, match=message):
        read(tmp_path, data, schema)
    assert read(tmp_path, data, schema, **settings)[0][column][-1] == last


def test_members_chooses_among_a_zip_files_tables(tmp_path):
    data = zipped({"buses 1.csv": CSV, "sites.csv": "place,lon,lat\n"})
    assert len(read(tmp_path, data, members=("buses*",))[0]) == 3
    with pytest.raises(UserError, match=r"buses 1\.csv, sites\.csv"):
        read(tmp_path, data, members=("bus.csv",))


def test_a_static_table_with_no_usable_row_is_refused_however_small(tmp_path):
    path = save(tmp_path, "SiteID,X,Y\n1,715830,734697\n")
    with pytest.raises(UserError, match=r"line 2: lon .* national grid: set crs"):
        read_table(TableSettings(path=path), SENSORS)


def test_a_static_table_drops_exact_repeats_only(tmp_path):
    path = save(tmp_path, "sensor,lon,lat\na,1,2\na,1,2\na,1,3\n")
    table = read_table(TableSettings(path=path), SENSORS)
    assert table.rows.rows() == [(2, "a", 1, 2), (4, "a", 1, 3)]
    assert table.text([4]) == ["a,1,3"]
