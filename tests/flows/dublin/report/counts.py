"""Five days of sensors that only count, at a junction with named arms and at others.

Arm 1-2 is dead from the second noon on, and 2-1 counts a third of its usual on Friday morning.
"""

import math
import random

from tests.flows.cities import run, write_city
from tests.flows.dublin.report.road import MONDAY

ARMS = {
    "1-1": "BURKE_RD N of HARP_RD",
    "1-2": "O'CONNELL ST W of BURKE_RD",
    **{f"{n}-1": f"BURKE_RD S of CROSS_{n}" for n in range(2, 13)},
}
DEAD_FROM, QUIET = MONDAY + 36 * 3600, (MONDAY + 104 * 3600, MONDAY + 107 * 3600)


def run_counts(folder):
    rng, readings = random.Random(1), []
    for time in range(MONDAY + 900, MONDAY + 5 * 86400 + 1, 900):
        for sensor in ARMS:
            usual = 200 - 120 * math.cos(time % 86400 / 86400 * math.tau)
            usual /= 3 if sensor == "2-1" and QUIET[0] < time <= QUIET[1] else 1
            if sensor != "1-2" or time <= DEAD_FROM:
                count = round(rng.gauss(usual, 5))
                readings.append({"time": time * 10**6, "sensor": sensor, "count": count})
    readings[100]["count"] = "many"
    arms = [
        (sensor, {"lon": -6 + int(sensor.split("-")[0]) / 100, "lat": 53, "name": name})
        for sensor, name in ARMS.items()
    ]
    sensors = [{"sensor": sensor, **arm} for sensor, arm in arms]
    places = [{"place": sensor.split("-")[0], **arm} for sensor, arm in arms]
    places.append({"place": "lost", "lon": "east", "lat": 53, "name": "Lost"})
    city = None, readings, sensors, places
    return run(write_city(folder, city, rules="field", report=True, period=900), folder / "out")
