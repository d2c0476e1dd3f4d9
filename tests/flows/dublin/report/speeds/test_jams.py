import numpy as np
import pytest

from flows.dublin.report.speeds.days import CELL, SECTORS, ways_at
from flows.dublin.report.speeds.jams import jammed
from flows.dublin.report.speeds.network import Network
from flows.dublin.report.speeds.passing import passing


def random_day(seed, count=700):
    rng = np.random.default_rng(seed)
    time = rng.choice(50_000, count, replace=False)
    slow = rng.random(count) < np.where(time % 25_000 < 4000, 0.7, 0.03)
    legs = {name: rng.integers(1000, 1450, count) for name in ("x", "y")}
    legs |= {"time": time, "clock": time, "line": time, "bus": rng.integers(3, size=count)}
    legs |= {"bearing": rng.choice([0, 40, 180, 350], count), "metres": np.where(slow, 70, 400)}
    legs |= {"seconds": rng.choice([60, 60, 60, 120, 200], count)}
    legs["way"] = ways_at(legs["x"], legs["y"], legs["bearing"])
    network = Network()
    network.add(legs)
    return legs, network


@pytest.mark.parametrize("seed", range(5))
def test_jams_are_those_of_comparing_every_leg_with_every_other(seed):
    legs, network = random_day(seed)
    pace = network.pace[network.find(legs["way"])]
    lost = np.nan_to_num(legs["seconds"] - np.rint(legs["metres"] * pace))
    moving = (legs["seconds"] < 150) & (pace < 0.5)
    slow = moving & (1.75 * lost >= 0.75 * legs["seconds"])

    def apart(values):
        return np.abs(values[:, None] - values)

    near = (apart(legs["x"] // CELL) <= 1) & (apart(legs["y"] // CELL) <= 1)
    near &= np.isin(apart(legs["way"] % SECTORS), [0, 1, 7]) & (apart(legs["clock"] // 900) <= 1)
    all_lost, all_seconds = near @ (moving * lost), near @ (moving * legs["seconds"])
    another = (near & slow & (apart(legs["bus"]) > 0)).any(axis=1)
    core = slow & another & (all_lost >= 150) & (1.75 * all_lost >= 0.75 * all_seconds)

    found = jammed(legs, network)
    assert set(found.filter("core")["clock"]) == set(legs["clock"][core]) != set()
    inside = near[core].any(axis=0)
    assert sorted(found.select("clock", "lost").rows()) == sorted(
        zip(legs["clock"][inside], lost[inside], strict=True)
    )


@pytest.mark.parametrize("radius", [60, 175])
def test_the_legs_that_pass_a_point_are_those_near_it_in_its_time(radius):
    legs, network = random_day(0)
    x, y = np.array([1010.0, 1290, 9000]), np.array([1399.0, 1200, 1200])
    start, end = np.array([-(10**6), 20_000, 0]), np.array([9000, 10**7, 50_000])
    close = np.hypot(legs["x"] - x[:, None], legs["y"] - y[:, None]) <= radius
    row, leg = np.nonzero(close & (start[:, None] <= legs["time"]) & (legs["time"] <= end[:, None]))
    found = passing(legs, network, x + 1j * y, start, end, radius)
    assert sorted(found.select("row", "time").rows()) == sorted(
        zip(row, legs["clock"][leg], strict=True)
    )
    assert set(row) == {0, 1}
