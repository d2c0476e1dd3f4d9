"""How a question may be put, and what is said when it or the folder is wrong."""

import json
import shutil

import pytest

from flows.cli import main
from liffey.errors import UserError
from liffey.explain import explain
from tests.flows import cities

# The clocks of Dublin go back at 01:00 UTC on 27 October 2013.
TIMES = ["26T22:00", "26T22:10", "27T00:20", "27T01:40", "27T08:00"]
BUSES = [
    {
        "time": f"2013-10-{time}:00Z",
        "bus": "=b\x1b[2J",
        "lon": -6.26,
        "lat": 53.35,
        "congestion": 1 - n % 2,
    }
    for n, time in enumerate(TIMES)
]
PLACES = [
    {"place": place, "name": name, "lon": lon, "lat": 53.35}
    for place, name, lon in [
        ("p1", "O'Connell Bridge", -6.26),
        ("p2", "Main St", -6.2),
        ("p3", "Main St", -6.1),
    ]
]


def run(folder):
    config = cities.write_city(folder, (BUSES, None, None, PLACES), timezone="Europe/Dublin")
    return cities.run(config, folder / "out")


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    return run(tmp_path_factory.mktemp("city"))


@pytest.mark.parametrize(
    "time",
    ["23:05", "23:05:00", "2013-10-26 23:05", "2013-10-26T22:05:00Z", "2013-10-27T00:05+02:00"],
)
def test_a_time_is_read_in_the_zone_of_the_run(out, time):
    assert explain(out, "congestion", "p1", time).startswith(
        "At 23:05:00 on 2013-10-26 (Europe/Dublin), congestion held for place p1 (O'Connell Bridge)"
        ".\nIt held from 23:00:00 to 23:10:00 (10 min)."
    )


def test_a_place_may_be_named_in_any_case(out):
    assert explain(out, "congestion", "o'connell  bridge", "7:00") == explain(
        out, "congestion", "p1", "07:00"
    )


def test_a_fluent_that_is_not_reported_can_be_asked_about(out):
    assert "bus_passed held for place p1" in explain(out, "bus_passed", "p1", "23:05")


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (("congestoin", "p1", "23:05"), "Did you mean 'congestion'?"),
        (("xyz", "p1", "23:05"), "There is bus_reported_congestion, congestion"),
        (("noisy_bus", "p1", "23:05"), "inputs and settings gave no noisy_bus"),
        (("punctuality=lat", "p1", "23:05"), "Did you mean 'late'?"),
        (("congestion", "connell", "23:05"), 'Did you mean "O\'Connell Bridge" (p1)?'),
        (("congestion", "P1", "23:05"), "no place 'P1'. Did you mean 'p1'?"),
        (("congestion", "Main St", "23:05"), "2 places are called 'Main St'. Give one of p2, p3"),
        (("congestion", "p1", "soon"), "is not a time. Write it like 2013-10-27T08:00:00Z"),
        (("congestion", "p1", "25:00"), "is not a time"),
        (("congestion", "p1", "2013-10-27"), "is not a time"),
        (("congestion", "p1", "01:30"), "2013-10-27T01:30:00+01:00 or 2013-10-27T01:30:00Z"),
        (("congestion", "p1", "2013-03-31 01:30"), "skipped it"),
        (("congestion", "p1", "2013-10-28 08:00"), "is after the run's input"),
    ],
)
def test_a_wrong_question_gets_a_remedy(out, question, message):
    with pytest.raises(UserError) as error:
        explain(out, *question)
    assert message in str(error.value)


def test_the_command_prints_no_control_character(out, capsys):
    capsys.readouterr()
    assert main(["explain", str(out), "congestion", "p1", "23:05"]) == 0
    printed = capsys.readouterr().out
    assert "bus =b?[2J" in printed and "\x1b" not in printed
    assert main(["explain", str(out), "congestion", "p9", "23:05"]) == 2


def test_changed_input_and_a_different_result_are_pointed_out(tmp_path):
    out, buses = run(tmp_path), tmp_path / "buses.csv"
    buses.write_text(buses.read_text().replace("22:10", "22:08"))
    text = explain(out, "congestion", "p1", "23:05")
    assert "It held from 23:00:00 to 23:08:00" in text
    assert "Warning: buses.csv changed since the run" in text
    assert "intervals.csv differs from this replay. It has true from 23:00:00 to 23:10:00" in text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("summary.json", None, "has no summary.json"),
        ("summary.json", "{", "summary.json: cannot read"),
        ("summary.json", "[]", "summary.json: cannot read"),
        ("summary.json", {"format": 99}, "Upgrade Liffey"),
        ("summary.json", {"application": "gone_away"}, "gone_away"),
        ("summary.json", {"application": "json"}, "json"),
        ("intervals.csv", None, "intervals.csv: cannot read"),
        ("intervals.csv", "a,b\n1,2\n", "intervals.csv: cannot read"),
        (
            "intervals.csv",
            "fluent,entity,value,start,end\ncongestion,p1,true,1/2/13,\n",
            "cannot read",
        ),
    ],
)
def test_a_damaged_folder_is_refused(out, tmp_path, name, content, message):
    path = shutil.copytree(out, tmp_path / "copy") / name
    if isinstance(content, dict):
        content = json.dumps(json.loads(path.read_text()) | content)
    path.unlink() if content is None else path.write_text(content)
    with pytest.raises(UserError, match=message):
        explain(path.parent, "congestion", "p1", "23:05")
