import json
import random

import pytest

from flows.cli import main
from flows.dublin.city.zones import zone_at
from tests.flows.dublin.small_city import SIX, buses, check, readings, sites, write


def notes(folder, top="", **changed):
    tables = {"buses": buses(), "readings": readings(), "sensors": sites()} | changed
    config = write(folder, top, **{name: text for name, text in tables.items() if text})
    return [line for line in check(config).splitlines() if line.startswith("Note:")]


def test_inputs_that_fit_draw_no_note(tmp_path):
    assert notes(tmp_path, places=sites("place")) == []


LOCAL = "time,sensor,count\n2013-01-24 17:00,s1,5\n2013-01-24 17:06,s1,5\n"
FAULTS = {
    "one table swapped": ({"buses": buses(lon=53.345, lat=-6.26)}, "in Dublin", "in [buses]"),
    "the only table swapped": (
        {"buses": buses(lon=53.345, lat=-6.26), "readings": None, "sensors": None},
        "swap_lon_lat",
    ),
    "swapped far from any capital": (
        {"buses": buses(lon=51.9, lat=-8.47), "sensors": sites(lon=-8.47, lat=51.9)},
        "overlap only with lon and lat swapped",
    ),
    "another city": ({"buses": buses(lon=-8.47, lat=51.9)}, "not overlap in place", "219.5 km"),
    "another day": ({"buses": buses(SIX + 9 * 86400)}, "not overlap in time", "2013-02-02"),
    "another day, but for a stray row": (
        {"buses": buses(SIX + 9 * 86400) + "5,b1,-6.26,53.345,0,0\n"},
        "not overlap in time",
    ),
    "local time": ({"readings": LOCAL}, "not overlap in time", "check timezone"),
    "an unlisted sensor": ({"readings": readings(names=("s1", "s9"))}, "1 of the 2", "(s9)"),
    "lost zeros": (
        {"readings": readings(names=("0970",)), "sensors": sites(names=("970",))},
        "It has 970",
        "leading zeros",
    ),
    "no places": ({"places": "place,lon,lat\n"}, "[places] has no rows"),
    "no site list": ({"sensors": None}, "Add [sensors]"),
    "another period": ({"readings": readings(900)}, "set period = 900"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_each_misfit_draws_one_note(tmp_path, fault):
    changed, *words = FAULTS[fault]
    (note,) = notes(tmp_path, **changed)
    assert all(word in note for word in words), note


def test_the_period_shows_through_jitter_losses_repeats_and_shuffling(tmp_path):
    chance = random.Random(0)
    times = [SIX + 300 * i + chance.randint(-9, 9) for i in range(200) if chance.random() < 0.6]
    rows = [f"{time},s1,5\n" for time in times * 2]
    chance.shuffle(rows)
    text = "time,sensor,count\n" + "".join(rows)
    assert notes(tmp_path, "period = 300", readings=text) == []
    assert "set period = 300" in notes(tmp_path, "period = 60", readings=text)[0]


def test_a_bus_on_a_long_road_overlaps_it_far_from_its_middle(tmp_path):
    road = {"type": "LineString", "coordinates": [[-6.26, 53.345], [-6.9, 53.6]]}
    assert notes(tmp_path, places=json.dumps({"type": "Feature", "geometry": road})) == []


def test_a_run_gives_the_notes_too(tmp_path, capsys):
    config = write(tmp_path, "report = false", buses=buses(lon=2, lat=48), places=sites("place"))
    assert main(["run", str(config), "--out", str(tmp_path / "out")]) == 0
    assert "do not overlap in place" in "".join(capsys.readouterr())


def test_a_zone_is_found_near_a_border_but_not_at_sea():
    assert zone_at((-8.47, 51.9)) == "Europe/Dublin"
    assert zone_at((145.06, -37.82)) == "Australia/Melbourne"
    assert zone_at((-6.97, 38.88)) == "Europe/Madrid", "Badajoz is nearer to Lisbon"
    assert zone_at((-30, 40)) is None
