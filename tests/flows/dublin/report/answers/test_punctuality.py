import random
from collections import Counter
from itertools import pairwise

import polars as pl
import pytest

from flows.dublin.report.answers.punctuality import Lines
from flows.dublin.report.stored.findings import Findings
from liffey.results.formats import INTERVAL_COLUMNS
from operators.columns.rows import NEVER, OPEN, SECOND

MINUTE, END = 60 * SECOND, 3000
STATES = ("early", "punctual", "late")


def spells(rng, fluent, values):
    for bus in "abc":
        edges = [*sorted(rng.sample(range(END), 25)), OPEN // MINUTE + 1]
        for start, end in pairwise(edges):
            if rng.random() < 0.8:
                yield fluent, bus, rng.choice(values), start * MINUTE, min(end * MINUTE, OPEN)


@pytest.mark.parametrize("seed", range(4))
def test_a_lines_hours_are_those_of_counting_minutes_in_whatever_pieces(seed):
    rng = random.Random(seed)
    stints, states = [*spells(rng, "report.on_line", "12")], [*spells(rng, "punctuality", STATES)]
    expected = Counter()
    for _, bus, line, *on in stints:
        for _, other, state, *held in states:
            first, last = max(on[0], held[0]), min(on[1], held[1], END * MINUTE)
            for minute in range(first // MINUTE, last // MINUTE) if bus == other else ():
                expected[line, (minute + 330) // 60 % 24, state] += 60

    city = {"timezone": "Asia/Kolkata", "fluents": {"report.on_line": [], "punctuality": []}}
    lines = Lines(
        Findings(city, pl.DataFrame(stints, INTERVAL_COLUMNS, orient="row"), NEVER, END * MINUTE)
    )
    for piece in pl.DataFrame(
        rng.sample(states, len(states)), INTERVAL_COLUMNS, orient="row"
    ).iter_slices(20):
        lines.add(piece)
    assert expected == Counter(
        {
            (row["line"], hour, state): seconds
            for row in lines.shares()["rows"]
            for hour, *times, _ in row["hours"]
            for state, seconds in zip(STATES, times, strict=True)
        }
    )
