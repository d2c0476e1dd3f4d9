import math
import random
from itertools import pairwise

import numpy as np
import pytest

from flows.dublin.report.speeds import packing
from flows.dublin.report.speeds.legs import NUMBERS, Legs
from liffey.results.published import frame_of
from operators.columns.rows import NEVER, SECOND, Rows, Text
from operators.graph.nodes import Stretch
from spatial.sphere import METRES_PER_DEGREE

TEXTS = ("entity", "line", "pattern", "direction")


def report(bus, second, east, north=0, line="1", pattern="a", delay=5):
    position = {"lon": east / METRES_PER_DEGREE, "lat": north / METRES_PER_DEGREE}
    service = {"line": line, "pattern": pattern, "direction": "", "delay": float(delay)}
    return {"entity": bus, "time": second * SECOND, **position, **service}


def rows_of(reports):
    names = report("", 0, 0)
    columns = {name: [each[name] for each in reports] for name in names}
    typed = {
        n: Text.of(c) if n in TEXTS else np.array(c, type(names[n])) for n, c in columns.items()
    }
    return Rows(typed).sort()


def legs_of(reports, cuts=()):
    state, found = {}, []
    for start, stop in pairwise([NEVER, *sorted(cuts), 10**6 * SECOND]):
        rows = rows_of([each for each in reports if start < each["time"] <= stop])
        state, legs = Legs().advance(state, [rows], Stretch(start, stop, stop))
        found += legs.keep(("entity", "time", "line", *NUMBERS)).records()
    return sorted(found, key=lambda leg: (leg["entity"], leg["time"]))


def wandering(rng):
    reports = []
    for bus in "abc":
        second, east, north, heading, pattern = 0, 0, 0, 0, ""
        for _ in range(150):
            second += rng.choice([0, 7, 20, 20, 30, 30, 70, 70, 200, rng.choice([20] * 9 + [2500])])
            heading += rng.gauss(0, 0.6)
            step = rng.choice([0, 0, 10, 30, 45, 200, 400])
            east, north = east + step * math.sin(heading), north + step * math.cos(heading)
            pattern = rng.choice(["", "a", "b"]) if rng.random() < 0.05 else pattern
            reports.append(report(bus, second, east, north, "1", pattern, rng.choice([0, 5, 9])))
    return reports


@pytest.mark.parametrize("seed", range(15))
def test_legs_do_not_depend_on_where_time_is_cut_or_on_the_order_of_ties(seed):
    rng = random.Random(seed)
    reports = wandering(rng)
    whole = legs_of(reports)
    cuts = {rng.randrange(20_000) * SECOND for _ in range(rng.choice([2, 60]))}
    assert legs_of(rng.sample(reports, len(reports)), cuts) == whole != []
    assert legs_of([r for r in reports if r["entity"] == "b"]) == [
        leg for leg in whole if leg["entity"] == "b"
    ]


def measures(reports):
    return [(leg["metres"], leg["seconds"], leg["bearing"]) for leg in legs_of(reports)]


def test_the_time_that_a_bus_stands_or_creeps_goes_to_the_leg_on_which_it_gets_on():
    track = [0, 300, 600, 610, 590, 900, 930, 960]
    found = measures([report("a", 60 * n, east) for n, east in enumerate(track)])
    assert found == [(300, 60, 90), (300, 180, 90), (60, 120, 90)]


@pytest.mark.parametrize("assigned", [3, 4, 6])
def test_a_layover_is_no_leg_whenever_the_next_trip_is_assigned(assigned):
    track = [0, 300, 600, 900, 900, 900, 1200, 1500, 1800, 2100]
    reports = [report("a", 60 * n, it, pattern="ab"[n >= assigned]) for n, it in enumerate(track)]
    assert set(measures(reports)) == {(300, 60, 90)}


def test_turning_back_leaping_and_driving_off_duty_are_no_legs():
    back = [
        report("a", 60 * n, it, pattern="") for n, it in enumerate([0, 300, 600, 600, 300, 0, -300])
    ]
    assert measures(back) == [(300, 60, 90), (300, 60, 270)]
    assert measures([report("a", 60 * n, it) for n, it in enumerate([0, 300, 9000])]) == []
    assert measures([report("a", 60 * n, 300 * n, pattern="a" * (n < 2)) for n in range(9)]) == []


def test_legs_are_read_back_as_they_were_packed(monkeypatch):
    monkeypatch.setattr(packing, "_IN_A_ROW", 7)
    reports = [
        {**r, "line": {"a": "", "b": '=,"é', "c": "7"}[r["entity"]]}
        for r in wandering(random.Random(0))
    ]
    _, legs = Legs().advance({}, [rows_of(reports)], Stretch(NEVER, 10**12, 10**12))
    lines, read = packing.unpacked(packing.packed(frame_of(legs)))
    assert [lines[number] for number in read["line"]] == legs["line"].tolist()
    assert read["time"].tolist() == (legs.time // SECOND - legs["seconds"] // 2).tolist()
    assert all(read[name].tolist() == legs[name].tolist() for name in NUMBERS)
    assert len(set(zip(read["bus"], legs.entity.codes, strict=True))) == len(set(read["bus"])) == 3
