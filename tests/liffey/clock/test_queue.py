import numpy as np
import polars as pl

from liffey.clock.queue import SOURCE, TEXT, Queue, detached, rows_of
from liffey.formats.schema import LINE
from liffey.results.kept import ORIGIN
from operators.columns.rows import Rows


def test_rows_stored_before_the_input_was_kept_join_those_read_since():
    queue = Queue("buses", {"delay": float, **ORIGIN}, ["bus"], None, None)
    stored = Rows({"time": np.array([1]), "delay": np.array([20.0])})
    block = detached("buses.csv", pl.DataFrame({LINE: [7], "time": [2], "delay": [30]}), ["2,30"])
    both = Rows.concat([queue.fitted(stored), rows_of(block, queue.kinds)])
    assert [both[name].tolist() for name in ("delay", SOURCE, LINE, TEXT)] == [
        [20, 30],
        ["buses", "buses.csv"],
        [0, 7],
        ["(its text was not kept)", "2,30"],
    ]
