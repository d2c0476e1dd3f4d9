from dataclasses import replace

import pytest

from flows.dublin.city.city import City
from flows.dublin.rules.streams import streams_of
from flows.dublin.settings import Settings
from flows.dublin_flow import field_rules
from operators import recognise
from tests.flows.dublin.rules.field.scenes import Scene

FLAG, NO_PATTERN = {"congestion": 1}, {"pattern": None, "delay": 900}
ARRIVE, LEAVE = (5 / 3, 6, {}), (5, 6, {})
CREEP, STAND = (10, 0.25, FLAG), (10, 0, FLAG)


def street():
    scene = Scene()
    scene.bus("creeping", "creeps", ARRIVE, (8, 0.3, FLAG), LEAVE)
    scene.bus("red light", "waits", ARRIVE, (1.5, 0, {}), LEAVE)
    scene.bus("breakdown", "breaks", ARRIVE, STAND, LEAVE)
    for name in "ab":
        scene.bus("standstill", f"stands-{name}", ARRIVE, STAND, LEAVE)
        scene.bus("terminus", f"ends-{name}", ARRIVE, (5, 0, FLAG), (5, 6, {"pattern": "back"}))
        scene.bus("layover", f"rests-{name}", ARRIVE, (20, 0, FLAG | {"delay": 0}), LEAVE)
        scene.bus("depot", f"parks-{name}", (20, 0.25, FLAG | NO_PATTERN), start=1, metres=-150)
    scene.bus("clear", "liar", (20, 6, FLAG), (20, 6, {}))
    scene.bus("witnessed", "mute", ARRIVE, (8, 0.3, {}), LEAVE)
    scene.bus("witnessed", "witness", ARRIVE, (8, 0.3, FLAG), LEAVE)
    here = scene.at("frozen")
    scene.bus("frozen", "frozen", ARRIVE, (15, 7, here), (15, 6, {}))
    scene.bus("frozen", "frozen long", (40, 6, here | {"delay": None}))
    leaps = lambda row: {"lon": row["lon"] + 0.2 * (row["time"] // 20_000_000 % 3 == 0)}  # noqa: E731
    scene.bus("jumps", "jumper", (10, 6, leaps), (20, 6, {}))
    scene.bus("shift", "signs off", (10, 6, {}), (10, 6, NO_PATTERN))
    return scene


@pytest.fixture(scope="module")
def found(tmp_path_factory):
    return street().run(tmp_path_factory.mktemp("buses"))


def without(folder, *columns):
    scene = street()
    scene.buses = [{k: v for k, v in row.items() if k not in columns} for row in scene.buses]
    return scene.run(folder)


def test_creeping_or_a_second_witness_makes_a_jam_and_nothing_else_does(found):
    assert found.entities("congestion") == {"creeping", "standstill", "witnessed"}
    ((_, start, end),) = found.spans("congestion", "creeping")
    assert 1 <= start <= 5
    assert 8 <= end <= 16


def test_the_flag_is_not_needed(tmp_path):
    found = without(tmp_path, "congestion")
    assert found.entities("congestion") == {"creeping", "standstill", "witnessed"}
    assert found.entities("faulty_bus") == {"frozen", "frozen long", "jumper"}


def test_positions_alone_show_a_creeping_queue(tmp_path):
    found = without(tmp_path, "congestion", "delay", "at_stop", "line")
    assert found.entities("congestion") == {"creeping", "witnessed"}


def test_each_fault_is_named_and_no_other_bus_is_blamed(found):
    assert {bus: found.values("faulty_bus", bus) for bus in found.entities("faulty_bus")} == {
        "liar": {"false_congestion"},
        "mute": {"missed_congestion"},
        "frozen": {"frozen_gps"},
        "frozen long": {"frozen_gps"},
        "jumper": {"jumping"},
    }


@pytest.mark.parametrize(("bus", "by"), [("liar", 30), ("frozen", 17), ("jumper", 21)])
def test_a_bus_that_recovers_is_trusted_again(found, bus, by):
    assert found.spans("noisy_bus", bus)[-1][2] <= by


def test_a_delay_is_unknown_out_of_service(found):
    assert found.spans("punctuality", "signs off") == [("punctual", 0.3, 10.3)]
    assert found.spans("line_punctuality", "signs off") == [("punctual", 0.3, 10.3)]
    assert not found.spans("punctuality", "parks-a")
    assert found.spans("punctuality", "rests-a")[0][2] < 5


def test_a_delay_counts_in_a_feed_that_has_no_patterns(tmp_path):
    assert without(tmp_path, "pattern").values("punctuality", "signs off") == {"punctual", "late"}


@pytest.mark.parametrize("off_road", [0, 1])
def test_a_vehicle_off_the_road_shows_no_congestion(off_road):
    city = City(Settings.model_validate({}))
    streams = streams_of(city, ["buses"])
    streams = replace(streams, buses=streams.buses.assign(off_road=off_road))
    crawl = [{"time": 20 * n, "bus": "a", "lon": 1.0, "lat": 1 + 6e-5 * n} for n in range(40)]
    congestion = field_rules(city, streams).fluents[-1]
    assert bool(recognise(congestion, buses=crawl)) != off_road
