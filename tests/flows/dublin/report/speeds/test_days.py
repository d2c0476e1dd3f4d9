import numpy as np
import pytest

from flows.dublin.report.speeds.days import AT_ONCE, DAY, Days, Plane, tally
from flows.dublin.report.speeds.packing import Batch


@pytest.mark.parametrize("size", [1, 500, 2 * AT_ONCE + 7])
def test_a_tally_is_what_bincount_gives(size):
    column = np.random.default_rng(size).integers(0, 3000, size).astype(np.int16)
    assert tally(column).tolist() == np.bincount(column).tolist()


def test_a_short_day_has_none_of_the_legs_of_a_longer_one():
    times = {0: [5, 6], 1: [DAY + 1, DAY + 2, DAY + 3], 2: [2 * DAY + 9]}
    days = Days(Plane(53), "UTC")
    for time in ([6, DAY + 1, 2 * DAY + 9], [DAY + 2, 5, DAY + 3]):
        nothing = dict.fromkeys(("lon", "lat", "bearing", "line"), np.zeros(3, np.int32))
        days.add(Batch([""], {"time": np.array(time), **nothing}))
    assert {day: sorted(legs["time"].tolist()) for day, legs in days.read("x", "y")} == times
