import gzip
import io
import json
import subprocess
import sys
import zipfile

import polars as pl
import pytest

from liffey.errors import UserError
from liffey.formats.limits import MB
from tests.liffey.formats.tables.samples import (
    CSV,
    NAMES,
    RECORDS,
    ROWS,
    parquet,
    read,
    save,
    workbook,
    zipped,
)

# RLIMIT_DATA would count address space that the allocator reserves and never uses.
READ_ALL = """
import json, os, re, sys, threading, time
os.environ["POLARS_MAX_THREADS"] = "1"
from flows.dublin.city.tables import BUSES
from liffey.formats.tables import TableSettings, read_blocks
from liffey.errors import UserError

def cap():
    while int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) < 500_000:
        time.sleep(0.01)
    os._exit(9)

watcher = threading.Thread(target=cap, daemon=True)
watcher.start()
for path in sys.argv[1:]:
    try:
        print(sum(len(block.rows) for block in read_blocks(TableSettings(path=path), BUSES)))
    except UserError as error:
        print(json.dumps(str(error)), flush=True)
watcher.join(0.05)
"""


def bomb(start, filling, megabytes):
    """A gzip file may be many members, which spares compressing it all."""
    return gzip.compress(start.encode()) + gzip.compress(filling * (MB // len(filling))) * megabytes


@pytest.mark.skipif(sys.platform != "linux", reason="the memory cap reads /proc")
def test_past_a_limit_a_file_is_refused_under_a_memory_cap(tmp_path):
    far_cell = '<row r="1"><c r="A1"><v>1</v></c></row><row><c r="XFD1048576"><v>1</v></c></row>'
    same_row = pl.select(pl.repeat(1, 6_000_000, dtype=pl.Int8).alias("time"))
    cases = [
        (bomb(CSV, b"x", 4000), "line 5: the line is over the limit of 1 MB"),
        (bomb("", b" " * 1023 + b"\n", 4000), "unpacks to over 200 times"),
        (bomb(CSV, b"x\n", 4000), "rows are unusable"),
        (bomb("[{}", b" ", 4000), "unpacks to over 200 times"),
        (bomb("[", b"{},", 30), "limit of 5,000,000 values"),
        ("[" * 100_000, "nested too deeply"),
        (",".join([*NAMES, *(f"c{i}" for i in range(2000))]), "limit of 1000 columns"),
        (workbook({"a": far_cell}), "limit of 20,000,000 cells"),
        (parquet(same_row), "6,000,000 rows"),
    ]
    paths = [str(save(tmp_path, data, str(i))) for i, (data, _) in enumerate(cases)]
    done = subprocess.run([sys.executable, "-c", READ_ALL, *paths], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    for (_, message), line in zip(cases, done.stdout.splitlines(), strict=True):
        assert message in line


WHOLE = {
    "gzip": gzip.compress(CSV.encode()),
    "zip": zipped({"a.csv": CSV}),
    "Parquet": parquet(pl.DataFrame(RECORDS)),
    "workbook": workbook({"a": [NAMES, *ROWS]}),
    "JSON": json.dumps(RECORDS).encode(),
}


@pytest.mark.parametrize("form", WHOLE)
@pytest.mark.parametrize("kept", [0.5, 0.98])
def test_a_truncated_file_is_refused(tmp_path, form, kept):
    with pytest.raises(UserError, match=r"truncated|is whole"):
        read(tmp_path, WHOLE[form][: int(kept * len(WHOLE[form]))])


def test_a_record_nested_too_deep_costs_only_itself(tmp_path):
    deep = [f"""{'{"a":' * depth}1{"}" * depth}""" for depth in (100, 50_000)]
    rows, rejected = read(tmp_path, "\n".join([*map(json.dumps, RECORDS), *deep]))
    assert len(rows) == 3
    assert [reason for _, reason, _ in rejected] == [
        "nested more than 64 deep",
        "nested too deeply",
    ]


def test_a_workbooks_entities_are_not_expanded(tmp_path):
    secret = save(tmp_path, "hidden", "secret.txt")
    data = workbook({"a": [NAMES, *ROWS]})
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet = parts["xl/worksheets/1.xml"].replace("0042", "&inner;&outer;")
    entities = f'<!ENTITY inner "hidden"><!ENTITY outer SYSTEM "{secret.as_uri()}">'
    parts["xl/worksheets/1.xml"] = f"<!DOCTYPE worksheet [{entities}]>{sheet}"
    with pytest.raises(UserError, match="workbook cannot be read"):
        read(tmp_path, zipped(parts))
