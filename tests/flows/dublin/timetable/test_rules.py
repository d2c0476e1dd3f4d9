"""The answers do not depend on how the engine cuts time, orders rows or shards buses."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

from flows.dublin.timetable.following import Follow
from tests.flows.dublin.timetable.scenes import LOOP, LOOP_STOPS, STREET, drive, gtfs, run, trip

THERE_AND_BACK = [(0, 0), (1500, 0), (0, 0)]
KINDS = {
    "S": {},
    "B": {"way": STREET[::-1], "direction": 1},
    "L": {"way": LOOP, "stops": LOOP_STOPS, "route": "Q"},
    "O": {"way": THERE_AND_BACK, "route": "Q", "direction": 1},
}


def unruly_city(folder, rng):
    """Buses that halt, go back, fall silent, stray, repeat themselves and name wrong trips."""
    trips = [
        trip(f"{k}{n}", 8 * 3600 + 300 * n, **kind) for k, kind in KINDS.items() for n in range(12)
    ]
    trips += [trip(name, 0, **KINDS["L"]) for name in "FH"]
    head = "trip_id,start_time,end_time,headway_secs,exact_times"
    feed = gtfs(
        folder, *trips, frequencies=f"{head}\nF,7:00:00,11:00:00,420,1\nH,7:00:00,11:00:00,420,0\n"
    )
    by_name, reports = {each["name"]: each for each in trips}, []
    for bus in range(8):
        now, kinds = int(rng.integers(600)), rng.choice(["SB", "SB", "LL", "OO", "FF", "HH"])
        for lap in range(3):
            kind = kinds[lap % 2]
            own = by_name.get(kind) or by_name[f"{kind}{min(now // 300, 11)}"]
            knots, length = [(now, 0), (now + int(rng.integers(1, 200)), 0)], own["stops"][-1]
            while knots[-1][1] < length:
                metres = rng.choice([0, -400, 300, 700], p=[0.2, 0.04, 0.4, 0.36])
                knots.append(
                    (
                        knots[-1][0] + int(rng.integers(30, 110)),
                        max(0, min(knots[-1][1] + metres, length)),
                    )
                )
            reports += drive(*knots, way=own["way"], bus=str(bus), trip=own["name"], line="46")
            now = knots[-1][0] + 1
    kept, silent = [], 0
    for report in reports:
        silent = int(rng.integers(4, 26)) if rng.random() < 0.01 else max(silent - 1, 0)
        wild = 40 if rng.random() < 0.03 else 1
        report["lon"] += rng.normal(0, wild * 1e-4)
        report["lat"] += rng.normal(0, wild * 1e-4)
        if rng.random() < 0.02:
            report["trip"] = str(rng.choice(["", "S3", "L2"]))
        kept += [report] * (silent == 0)
        if rng.random() < 0.02:
            kept.append(report | {"lat": report["lat"] + rng.choice([0, 1e-3])})
    return feed, kept


@pytest.mark.parametrize("seed", range(3))
def test_strides_shards_and_late_rows_change_nothing(tmp_path, seed, monkeypatch):
    if seed % 2:  # As in a large city, a late report takes only its own bus back.
        monkeypatch.setattr(Follow, "few", 0)
    rng = np.random.default_rng(seed)
    feed, reports = unruly_city(tmp_path, rng)
    whole = run(feed, reports)
    assert len(whole["visits"]) > 100 and whole["reports"]["delay"].count() > 200
    shuffled = [reports[i] for i in rng.permutation(len(reports))]
    late = [r | {"arrival": r["time"] + rng.choice([0, 0, 0, 400])} for r in shuffled]
    for other in run(feed, shuffled, stride=170), run(feed, reports, 900, 3), run(feed, late):
        for name, frame in whole.items():
            assert_frame_equal(other[name], frame, check_exact=True, check_column_order=False)
