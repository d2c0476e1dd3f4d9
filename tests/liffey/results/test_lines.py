import random

import numpy as np
import pytest

from flows.soccer.tables import seconds
from liffey.results.formats import csv_bytes, jsonl_bytes
from liffey.results.lines import interval_lines, update_lines, value_lines
from liffey.results.published import intervals_frame, updates_frame, utc
from liffey.runtime.application import _TIMES
from operators.columns.rows import OPEN, SEPARATOR, Spans, Text

LETTERS = [*"ab =+-@'\",;%\\/\t\r\n\x01\x08\x0c\x7f\u2028é路🚌", SEPARATOR]


def fluents(rng):
    letters = LETTERS + rng.choice([[], [], ["a\0b"], ["long" * 100]])

    def name():
        return "".join(rng.choices(letters, k=rng.randint(0, 4)))

    unit, origin = (
        rng.choice([1, 1000, 10**6, 10**9]),
        rng.choice([0, -(10**9), 1359007220 * 10**6]),
    )
    shared, found = Text.of([name() for _ in range(40)]), []
    for _ in range(rng.randint(1, 4)):
        size = rng.randint(1, 20)
        own = Text.of([name() for _ in range(size)])
        entity = rng.choice([own, shared.take(np.array(rng.choices(range(40), k=size)))])
        start = np.array([origin + unit * rng.randrange(50) for _ in range(size)])
        end = np.array([rng.choice([OPEN, time + unit * rng.randint(1, 9)]) for time in start])
        put = np.array(rng.choices([False, True], k=size))
        found.append(("f" + name(), Spans.of(entity, own, start, end).assign(put=put)))
    return origin + unit * 60, found


@pytest.mark.parametrize("times", [*_TIMES.values(), seconds])
def test_lines_are_the_bytes_that_polars_writes(times):
    for seed in range(40):
        query, given = fluents(random.Random(seed))
        frame = intervals_frame(given, times)
        assert interval_lines(given, times).text() == csv_bytes(frame)
        assert interval_lines(given, times).text(np.array([0])) == csv_bytes(frame[:1])
        own = intervals_frame(given[:1], times).select("entity", "start", "end", "value")
        assert value_lines(given[0][1], times).text() == csv_bytes(own)
        expected = jsonl_bytes(updates_frame(query, given, times))
        assert update_lines(query, given, times).text() == expected


def test_a_list_of_names_that_comes_again_is_spelt_the_same():
    rng, names = random.Random(0), Text.of(["a", "b,", "=cc", "d" * 30, "e" * 300, "é"])
    for code in rng.sample(range(6), 6) * 2:
        entity, time = names.take(np.array([code, 0])), np.array([0, 10**6])
        given = [("f", Spans.of(entity, Text.repeat("v", 2), time, time + 10**6))]
        assert interval_lines(given, utc).text() == csv_bytes(intervals_frame(given, utc))


def test_plain_seconds_are_written_as_they_were_given():
    start, end = np.array([100_000, 1_100_000]), np.array([300_000, 12_300_000])
    spans = Spans.of(Text.repeat("e", 2), Text.repeat("v", 2), start, end)
    text = interval_lines([("f", spans)], _TIMES["seconds"]).text()
    assert text == b"f,e,v,0.1,0.3\nf,e,v,1.1,12.3\n"
