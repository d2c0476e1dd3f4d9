"""Each source is judged against its own normal. The scenes begin at midnight on a Thursday."""

import numpy as np
import pytest

from tests.flows import cities
from tests.flows.dublin.rules.field.scenes import Scene

DAY = 240


def road(scene, periods, count, cover, speed=None):
    """Readings at which each vehicle covers the loop for about so many seconds."""
    counts = scene.rng.poisson(count, periods)
    occupancies = counts * cover / 3.6 * scene.rng.normal(1, 0.04, periods)
    return [(n, round(o, 1), speed) for n, o in zip(counts.tolist(), occupancies, strict=True)]


def day(scene, level=1.0):
    return road(scene, 60, 12 * level, 0.5) + road(scene, 180, 90 * level, 0.5)


@pytest.fixture(scope="module")
def roads(tmp_path_factory):
    scene = Scene()

    def add(name, free, middle):
        spells = road(scene, 10, *free) + road(scene, 10, *middle) + road(scene, 10, *free)
        scene.sensor(name, name, spells, None)

    add("five lanes", (600, 0.05), (500, 0.15))
    add("one lane", (70, 0.45), (80, 1.0))
    add("busy but free", (70, 0.45), (170, 0.47))
    add("lorries at night", (70, 0.45), (8, 1.0))
    add("parked car", (70, 0.45), (2, 6.0))
    add("tractor", (70, 0.45, 90), (2, 2.0, 20))
    add("measured", (70, 0.45, 90), (70, 0.45, 40))
    add("measured free", (70, 0.45, 90), (80, 1.0, 85))
    add("no value", (70, 0.45, 90), (70, 0.45, 255))
    lights = [(30, 8), (32, 25), (28, 12), (31, 22)] * 3
    scene.sensor("lights", "lights", lights + road(scene, 10, 45, 2.8) + road(scene, 8, 40, 6.5))
    scene.sensor("crowded", "crowded", road(scene, 30, 50, 2.3), None)
    scene.sensor("crowded lanes", "crowded lanes", road(scene, 30, 500, 0.25), None)
    scene.sensor("hung", "hung", road(scene, 10, 70, 0.45) + [(0, 100)] * 20, None)
    queue = [*road(scene, 10, 70, 0.45), (40, 55), (0, 100), (0, 99), (35, 60)]
    scene.sensor("standstill", "standstill", queue + road(scene, 16, 70, 0.45), None)
    return scene.run(tmp_path_factory.mktemp("roads"))


@pytest.mark.parametrize("name", ["five lanes", "one lane", "measured"])
def test_a_jam_is_found_at_each_roads_own_level(roads, name):
    assert roads.spans("congestion", name) == [("true", 60, 120)]


@pytest.mark.parametrize(
    "name",
    ["busy but free", "lorries at night", "parked car", "tractor", "measured free", "no value"],
)
def test_traffic_that_keeps_its_speed_is_no_jam(roads, name):
    assert not roads.spans("congestion", name)


def test_a_loop_at_a_stop_line_needs_more_than_a_red_light(roads):
    assert roads.spans("congestion", "lights")[0][1] == 132


def test_a_loop_that_has_seen_no_clear_road_says_so_and_shows_only_a_plain_jam(roads):
    assert roads.spans("learning", "crowded") == [("free_flow", 0, None)]
    assert not roads.spans("congestion", "crowded")
    assert roads.spans("congestion", "crowded lanes") == [("true", 0, None)]
    assert roads.spans("learning", "one lane")[0] == ("free_flow", 0, 12)
    assert "learning" in str(cities.summary(roads.out)["notes"])


def test_a_covered_loop_is_a_standstill_only_after_a_queue(roads):
    assert not roads.spans("congestion", "hung")
    assert roads.spans("faulty_sensor", "hung") == [("stuck_on", 84, None)]
    assert roads.spans("congestion", "standstill") == [("true", 60, 84)]
    assert roads.entities("faulty_sensor") == {"hung"}


def test_the_probability_is_a_half_or_more_just_while_congestion_holds(roads):
    def minutes(spans):
        last = max(row[3] for row in roads.rows)
        return {(p, t) for p, start, end in spans for t in range(start, end or last, 60_000_000)}

    likely = [
        (row["place"], cities.micros(row["start"]), cities.micros(row["end"]))
        for row in cities.table(roads.out / "probabilities.csv")
        if float(row["probability"]) >= 0.5
    ]
    held = [(row[1], *row[3:]) for row in roads.rows if row[0] == "congestion"]
    assert held and {m for m in minutes(likely) if m[0] == "one lane"} <= minutes(held)
    assert minutes(held) <= minutes(likely)


BREAKS = {
    "stuck_zero": lambda count, occupancy, noise: (0, 0),
    "stuck_on": lambda count, occupancy, noise: (0, 66 + noise),
    "stuck_occupancy": lambda count, occupancy, noise: (count, 80 + noise),
    "no_occupancy": lambda count, occupancy, noise: (count, 0),
    "overcounting": lambda count, occupancy, noise: (3 * count, occupancy),
    "undercounting": lambda count, occupancy, noise: (round(0.3 * count), occupancy),
}


@pytest.fixture(scope="module")
def loops(tmp_path_factory):
    """Lone loops that are broken for all of the second day."""
    scene = Scene()
    for kind, broken in BREAKS.items():
        second = [broken(n, o, round(scene.rng.normal(0, 2), 1)) for n, o, _ in day(scene)]
        scene.sensor(kind, kind, day(scene) + second + day(scene), None)
    scene.sensor("holiday", "holiday", day(scene) + day(scene, 0.3) + day(scene), None)
    scene.sensor("dead", "dead", [(0, None)] * 3 * DAY, None)
    return scene.run(tmp_path_factory.mktemp("loops"))


@pytest.mark.parametrize("kind", BREAKS)
def test_a_lone_loop_is_faulty_until_it_works(loops, kind):
    value, start, end = loops.spans("faulty_sensor", kind)[-1]
    assert value == kind
    assert 24 <= start / 60 <= 32
    assert 48 <= end / 60 <= 51


def test_a_loop_that_never_counted_is_dead_after_twelve_hours_and_a_quiet_one_is_not(loops):
    assert loops.spans("faulty_sensor", "dead") == [("stuck_zero", 714, None)]
    assert loops.entities("faulty_sensor") == {*BREAKS, "dead"}
    assert loops.entities("congestion") <= {"stuck_occupancy"}


@pytest.mark.parametrize("weekend", [("sat", "sun"), ("fri", "sat")])
def test_a_flow_is_unusual_against_its_own_kind_of_day_and_is_no_jam(tmp_path, weekend):
    scene, names = Scene(), ["thu", "fri", "sat", "sun", "mon", "tue", "wed", "thu", "fri", "sat"]
    counts = np.array([[n for n, *_ in day(scene, 0.4 if d in weekend else 1)] for d in names])
    counts[6, 100:120] //= 3
    counts[9, 150:160] = scene.rng.poisson(110, 10)
    scene.sensor("a", "a", [(n, None) for n in counts.ravel().tolist()], None)
    found = scene.run(tmp_path, **{"field.weekend": list(weekend)})
    (low, *first), (high, *second) = found.spans("unusual_flow", "a")
    assert (low, first) == ("low", [6 * 1440 + 600, 6 * 1440 + 720])
    assert (high, second) == ("high", [9 * 1440 + 900, 9 * 1440 + 960])
    assert not found.entities("congestion")
    assert found.spans("learning", "a")[-1][2] == 4 * 1440


def test_a_pace_is_judged_against_its_place_and_direction(tmp_path):
    scene, bare = Scene(), {"delay": None}
    for n in range(60):
        slow = 30 <= n < 45
        for place, speed in {"freeway": 9 if slow else 28, "town": 9}.items():
            scene.bus(place, f"{place}{n}", (6, speed, bare), start=n, metres=-180 * speed - 9 * n)
        scene.bus("two ways", f"north{n}", (6, 28, bare), start=n, metres=-5040 - 9 * n)
        scene.bus("two ways", f"south{n}", (6, -9, bare), start=n, metres=1620)
    found = scene.run(tmp_path)
    assert found.entities("congestion") == {"freeway"}
    ((_, start, end),) = found.spans("congestion", "freeway")
    assert 30 <= start <= 35
    assert 46 <= end <= 53


@pytest.mark.parametrize("seconds", [60, 120, 240])
def test_sparse_reports_still_show_a_crawl(tmp_path, seconds):
    scene = Scene()
    scene.bus("crawl", "a", (40, 0.3, {"delay": None}), metres=-400)
    scene.buses = scene.buses[:: seconds // 20]
    assert scene.run(tmp_path).entities("congestion") == {"crawl"}


def test_a_vehicle_that_is_not_really_running_is_not_late_and_shows_no_jam(tmp_path):
    scene = Scene()
    for name in "ab":
        scene.bus("depot", f"parks {name}", (2, 6, {}), (90, 0, {}), metres=-720)
    scene.bus("yard", "old trip", (10, 0, {"delay": 7200}))
    scene.bus("street", "very late", (10, 6, {"delay": 7200}))
    found = scene.run(tmp_path)
    assert found.spans("punctuality", "parks a")[-1][2] <= 25
    assert found.spans("congestion", "depot")[-1][2] <= 30
    assert not found.spans("punctuality", "old trip")
    assert found.values("punctuality", "very late") == {"late"}
