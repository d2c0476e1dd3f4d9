"""What is said for each kind of cause, on inputs small enough to check by eye."""

import re
from pathlib import Path

import pytest

from liffey.explain import explain
from tests.flows import cities
from tests.liffey.explain import harbour


@pytest.fixture(scope="module")
def ask(tmp_path_factory):
    out = harbour.run(
        tmp_path_factory.mktemp("harbour"),
        fixes=[
            *("10,ann,5,bay", "20,ann,6,bay", "30,ann,0,bay", "35,ann,7,bay", "60,ann,0,bay"),
            *("10,bea,4,bay", "10,bea,0,bay", "40,bea,3,bay", "45,bea,0,bay"),
            *("10,cleo,60,sound", "20,cleo,9,sound", "100,cleo,0,sound", "15,cleo,fast,sound"),
        ],
        calls=[
            "50,ann,dark",
            "12,bea,help",
            "22,bea,help",
            "70,bea,lit",
            "70,bea,safe",
            "5,cleo,door",
            "9,cleo,door",
        ],
        gales=["15,25,bay"],
    )
    return lambda *question: explain(out, *map(str, question), full=True)


def test_the_whole_answer(ask):
    assert ask("moving", "ann", 25) == (
        """\
At 25, moving held for ship ann.
It held from 10 to 30 (20 time units).

The rule:
- It begins at an event in "believed fixes" where speed is above 1.
- It ends at an event in "believed fixes" where speed is at most 1.

Why it began:
- moving held from 10, when speed was 5, above 1.
  > fixes.csv, line 2: 10,ann,5,bay

Why it held at 25:
- moving held from 10, last confirmed at 20, when speed was 6, above 1.
  > fixes.csv, line 3: 20,ann,6,bay

Why it ended:
- moving did not hold from 30, when speed was 0, at most 1.
  > fixes.csv, line 4: 30,ann,0,bay

Nothing that bears on it was discarded in the 1800 time units up to 25."""
    )


@pytest.mark.parametrize(
    ("question", "said"),
    [
        (("moving", "ann", 10), ["did not hold", "It began at that very instant"]),
        (("moving", "ann", 33), ["It next began at 35", "line 4: 30,ann,0,bay"]),
        (("moving", "bea", 11), ["an ending beats a beginning", "10,bea,4,bay", "10,bea,0,bay"]),
        (("gear", "bea", 71), ["one event said lit and another safe"]),
        (("unreliable", "cleo", 41), ["from 40, when its deadline passed", "10,cleo,60,sound"]),
        (("unreliable", "ann", 41), ["nothing had begun it", "at 35, speed was 7, at most 50"]),
        (("gear", "ann", 41), ['it had had no event in "calls"']),
        (("lights", "ann", 3), ["on from 0 to 50", "lights still had its initial value"]),
        (("lights=on", "ann", 60), ["lights was off, not on,", "line 2: 50,ann,dark"]),
        (("alarm", "bea", 35), ["raised gave way to it, 20 time units after 12", "12,bea,help"]),
        (("door", "cleo", 20), ["from 9, when word was door, and door held", "5,cleo,door"]),
        (("voyage", "ann", 33), ["moving had a gap from 30 to 35", "60,ann,0,bay"]),
        (("voyage", "bea", 42), ["lasted only 5 time units, and must last 25"]),
        (("long moving", "ann", 15), ["moving had not yet lasted 10"]),
        (("busy", "bay", 42), ["moving held for 2 of 2 ships (ann, bea)", "40,bea,3,bay"]),
        (("earning", "x", 32), ["moving held for none of 2 ships", "30,ann,0,bay"]),
        (("exposed", "ann|bay", 20), ["a row gave it from 15 to 25", "gales.csv, line 2"]),
        (("hasty", "cleo", 21), ["average was 34.5: the mean speed, over 2 events"]),
        (("likely", "ann", 25), ["The likeliest history said yes", "7.39 to 1 in favour"]),
        (
            ("likely", "bea", 45),
            ["said no at 40", 'At 60, "claims" gave odds of 7.39 to 1 against'],
        ),
        (("worried", "bea", 35), ["odds was -1: the mean odds, over 2 events", "22,bea,help"]),
        (("others moving", "bea", 42), ["only for those where ship is not bea"]),
        (("echo", "ann", 15), ["by Unchanged", "line 2: 10,ann,5,bay"]),
        (("lit", "cleo", 50), ["unreliable held from 10 to 40, and so lit did not hold"]),
    ],
)
def test_the_cause_is_named(ask, question, said):
    text = ask(*question)
    assert [part for part in said if part not in text] == [], text


def test_noise_and_unusable_rows_are_listed_for_their_own_entity(ask):
    text = ask("moving", "cleo", 25)
    assert '1 event of ship cleo, at 20, did not count in "believed fixes", because unr' in text
    assert "about ship cleo was rejected" in text and "line 14: 15,cleo,fast,sound" in text
    assert "cleo" not in ask("moving", "ann", 25)


def test_late_rows_are_listed_for_the_place_that_they_were_near(tmp_path):
    def report(bus, minute, lon, arrival):
        at = {
            "time": f"2013-01-24T08:{minute:02}:00Z",
            "arrival": f"2013-01-24T08:{arrival:02}:00Z",
        }
        return {**at, "bus": bus, "lon": lon, "lat": 53.35, "congestion": 1}

    buses = [report("a", 1, -6.26, 30), report("b", 2, -6.2, 30), report("c", 20, -6.26, 20)]
    places = [
        {"place": "near", "lon": -6.26, "lat": 53.35},
        {"place": "far", "lon": -6.2, "lat": 53.35},
    ]
    out = cities.run(cities.write_city(tmp_path, (buses, None, None, places)), tmp_path / "out")
    text = explain(out, "congestion", "near", "08:10")
    assert "congestion did not hold" in text
    assert "A row of 08:01:00 was late: 1740 s before its query time" in text
    assert "buses.csv, line 2: " in text and "line 3" not in text


def test_the_manual_shows_what_is_printed(tmp_path):
    page = (Path(__file__).parents[3] / "docs" / "explain.md").read_text()
    for name, text in re.findall(r'title="(.+)"\n([^`]*)', page):
        (tmp_path / name).write_text(text)
    out = cities.run(tmp_path / "city.toml", tmp_path / "out", report=False)
    assert explain(out, "bus_reported_congestion", "O'Connell Bridge", "08:15") in page


def test_a_noise_rule_added_to_the_city_shows_what_it_took(tmp_path):
    (tmp_path / "explained_noise.py").write_text(
        "from operators import col, inertia, initiated_at\n"
        "def noise(dublin):\n"
        "    return inertia('absurd', initiated_at(dublin.buses, col('delay') > 7200))\n"
    )
    at = {"lon": -6.26, "lat": 53.35}
    buses = [
        {"time": f"2013-01-24T08:0{minute}:00Z", "bus": "b", **at, "congestion": 1, "delay": 9000}
        for minute in (1, 2, 9)
    ]
    config = cities.write_city(tmp_path, (buses, None, None, [{"place": "p", **at}]))
    out = cities.run(config, tmp_path / "out", own_noise="explained_noise:noise")
    text = explain(out, "congestion", "p", "08:05").split("Discarded")[1]
    assert "2 events of bus b, the last at 08:02:00" in text and "because absurd held." in text
    assert "delay was 9000, above 7200" in text and "buses.csv, line 3" in text


def test_a_faulty_sensor_is_blamed_at_its_place(tmp_path):
    at = {"lon": -6.26, "lat": 53.35}
    readings = [
        {"time": f"2013-01-24T08:{minute:02}:00Z", "sensor": sensor, "flow": flow, "occupancy": 10}
        for minute in range(0, 60, 6)
        for sensor, flow in (("mad", 500 + minute), ("far", 500 + minute))
    ]
    sensors = [
        {"sensor": "mad", **at, "max_flow": 20},
        {"sensor": "far", **at, "lon": -6, "max_flow": 20},
    ]
    config = cities.write_city(tmp_path, (None, readings, sensors, [{"place": "p", **at}]))
    out = cities.run(config, tmp_path / "out", rules="field", fluents=["congestion"])
    text = explain(out, "congestion", "p", "08:40").split("Discarded")[1]
    assert "events of sensor mad" in text and "impossible" in text and "far" not in text


def test_the_short_answer_keeps_the_rows_but_not_the_arithmetic(tmp_path):
    out = harbour.run(tmp_path, fixes=["10,ann,5,bay", "20,ann,6,bay", "30,ann,0,bay"])
    short, full = (explain(out, "likely", "ann", "25", full) for full in (False, True))
    assert "odds was" in full and "odds was" not in short
    assert "> fixes.csv, line" in short and short.endswith("how each value was worked out.")
    assert {line.strip() for line in short.splitlines()[:-1]} < {*map(str.strip, full.splitlines())}


def test_a_sequence_says_what_stopped_its_latest_attempt(tmp_path):
    calls = ["10,ann,help", "15,ann,door", "20,ann,safe", "10,bea,help", "200,bea,safe"]
    fixes = ["12,ann,0,bay", "12,bea,0,bay"]
    out = harbour.run(tmp_path, calls=calls, fixes=fixes, application=harbour.later)
    assert 'at 10, but "doors" came between, at 15' in explain(out, "rescues", "ann", "25")
    assert 'no "safes" had followed within 90' in explain(out, "rescues", "bea", "200")
