import random

import polars as pl
import pytest

from liffey.errors import UserError
from liffey.report.recent import Recent, timed
from liffey.results.formats import INTERVAL_COLUMNS, UPDATE_COLUMNS, csv_bytes, jsonl_bytes
from liffey.results.tail import Tail
from operators.columns.rows import OPEN

TEXTS = ["plain", 'a "quote"\nand\n\nlines', "=1+1", "'=x", "é,ß", "007"]


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl"])
def test_a_growing_file_gives_each_record_once_wherever_it_is_cut(tmp_path, name):
    rows = pl.DataFrame({"a": TEXTS, "b": TEXTS[::-1]})
    data = csv_bytes(rows, header=True) if name.endswith("csv") else jsonl_bytes(rows)
    tail, found = Tail(tmp_path / name, ["a", "b"]), []
    assert not list(tail.frames())
    for byte in data:
        with tail.path.open("ab") as file:
            file.write(bytes([byte]))
        assert not tail.rewritten
        found += tail.frames()
    assert pl.concat(found).equals(rows)


@pytest.mark.parametrize("later", [b"", b"a\n2\n3\n", None])
def test_a_file_that_went_back_or_away_is_noticed(tmp_path, later):
    tail = Tail(tmp_path / "rows.csv", ["a"])
    tail.path.write_bytes(b"a\n1\n")
    list(tail.frames())
    tail.path.unlink() if later is None else tail.path.write_bytes(later)
    assert tail.rewritten


def test_a_damaged_time_names_the_file(tmp_path):
    (tmp_path / "intervals.csv").write_text("fluent,entity,value,start,end\nf,e,v,24/01/2013,\n")
    with pytest.raises(UserError, match=r"intervals\.csv: cannot read"):
        list(
            timed(
                Tail(tmp_path / "intervals.csv", INTERVAL_COLUMNS).frames(),
                tmp_path / "intervals.csv",
            )
        )


def test_the_latest_intervals_are_kept_in_whatever_order_they_come():
    rows = [("f", str(end), "v", 0, end) for end in [*range(1, 101), OPEN]]
    for seed in range(5):
        random.Random(seed).shuffle(rows)
        recent = Recent(10)
        for first in range(0, len(rows), 7):
            recent.add(pl.DataFrame(rows[first : first + 7], INTERVAL_COLUMNS, orient="row"))
        assert sorted(recent.intervals()["end"]) == [*range(91, 101), OPEN]
        assert recent.since == 90


def test_updates_are_applied_in_order():
    rng, recent, standing = random.Random(1), Recent(100), {}
    for _ in range(20):
        updates = []
        for _ in range(8):
            identity, end = ("f", rng.choice("ab"), "v", rng.randrange(3)), rng.randrange(5, 9)
            op = "withdraw" if identity in standing and rng.random() < 0.5 else "put"
            standing.pop(identity) if op == "withdraw" else standing.update({identity: end})
            updates.append((0, op, *identity, end))
        recent.apply(pl.DataFrame(updates, UPDATE_COLUMNS, orient="row"))
        assert sorted(recent.intervals().rows()) == sorted((*k, v) for k, v in standing.items())
