import pytest

from tests.flows import cities
from tests.flows.dublin.rules.field.scenes import Scene

# What goes wrong from minute 60 to minute 120.
FAULTS = {
    "stuck_zero": [(0, 0)] * 10,
    "stuck_value": [(41, 77.7)] * 10,
    "erratic": [(10, 85), (150, 12), (25, 70), (140, 75), (5, 90)] * 2,
    "silent": [None] * 10,
    "impossible": [(600 + 7 * n, 20) for n in range(10)],
}


@pytest.fixture(scope="module")
def scene():
    scene = Scene()
    traffic = scene.traffic
    for place, spell in {**FAULTS, "jam": traffic(10, 40, 80), "empty": traffic(10, 3, 1)}.items():
        scene.sensor(place, place, traffic(10) + spell + traffic(15))
        for side in "ab":
            beside = traffic(10, 3, 1) if place == "empty" else traffic(10)
            scene.sensor(place, f"{place}-{side}", traffic(10) + beside + traffic(15))
    scene.sensor("dead", "dead", [(0, 0)] * 35)
    scene.sensor("dead", "dead-a", traffic(35))
    scene.sensor("gone", "gone", traffic(10, 40, 80))
    scene.sensor("unknown", "unknown", traffic(10, 4, 1) + traffic(15, 150) + traffic(10, 25), None)
    return scene


@pytest.fixture(scope="module")
def found(scene, tmp_path_factory):
    return scene.run(tmp_path_factory.mktemp("sensors"))


def test_a_jam_is_dated_over_the_periods_that_measured_it(found):
    assert found.spans("congestion", "jam") == [("true", 60, 120)]
    assert found.spans("scats_reported_congestion", "jam") == [("true", 60, 120)]


def test_an_empty_road_is_low_and_not_congested(found):
    assert ("low", 60, 120) in found.spans("flow", "empty")
    assert "empty" not in found.entities("congestion")


@pytest.mark.parametrize("kind", FAULTS)
def test_a_fault_is_named_and_then_forgiven(found, kind):
    ((value, start, end),) = found.spans("faulty_sensor", kind)
    assert value == kind
    assert 60 <= start <= 90
    assert 120 <= end <= 156


def test_only_the_odd_one_out_is_blamed(found):
    assert found.entities("faulty_sensor") == {*FAULTS, "dead", "gone"}
    assert found.values("sensor_flow_noise", "erratic|erratic-a")
    assert not found.values("sensor_flow_noise", "erratic-a|erratic-b")


def test_silence_is_not_zero_and_ends_every_state(found):
    assert "silent" not in found.entities("noisy_scats")
    assert "low" not in found.values("flow", "silent")
    for fluent in ("flow", "flow_trend", "scats_reported_congestion", "congestion"):
        assert 60 <= found.spans(fluent, "gone")[-1][2] <= 75


def test_a_faulty_sensor_is_not_heard_unless_the_rules_are_static(scene, found, tmp_path):
    static = scene.run(tmp_path, adaptive=False)
    assert static.spans("congestion", "stuck_value") == [("true", 60, 120)]
    assert found.spans("congestion", "stuck_value")[0][2] <= 85
    assert not static.entities("faulty_sensor") | static.entities("noisy_scats")


def test_a_capacity_that_is_not_given_is_estimated_from_the_past(found):
    levels = found.spans("flow", "unknown")
    assert [levels[0], levels[-1]] == [("low", 0, 60), ("low", 150, None)]
    assert "estimated" in str(cities.summary(found.out))


def test_a_silent_sensor_is_not_cleared_by_time_or_by_a_feed_that_stops(tmp_path):
    scene = Scene()
    scene.sensor("a", "gone", scene.traffic(5))
    scene.sensor("b", "live", scene.traffic(20) + [None] * 30 + scene.traffic(600))
    ((value, start, end),) = scene.run(tmp_path).spans("faulty_sensor", "gone")
    assert (value, end) == ("silent", None)
    assert start < 60


def test_a_feed_that_stops_blames_no_sensor(tmp_path):
    scene = Scene()
    for name in "abc":
        scene.sensor(name, name, scene.traffic(5) + [None] * 20 + scene.traffic(5))
    assert not scene.run(tmp_path).entities("faulty_sensor")
