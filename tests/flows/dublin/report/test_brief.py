import re

import pytest

from flows.cli import main
from flows.dublin.report.answers.sentences import Words, episode_brief
from tests.flows.dublin.report.town import LIAR, contents


@pytest.fixture
def brief(capsys):
    def brief(out, *question):
        capsys.readouterr()
        assert main(["explain", "--brief", str(out), *question]) == 0
        text = capsys.readouterr().out.strip()
        assert len(text.split()) <= 90
        assert not re.search(r"[a-z]_[a-z]|\n", text)
        return text

    return brief


def test_an_episode_is_told_in_km_an_hour_and_minutes_as_on_the_page(brief, road):
    text = brief(road, "congestion", "Middle Quay", "2013-07-02 08:30")
    assert re.fullmatch(
        r"Middle Quay was congested for \d\d minutes, with short breaks, from 08:0\d to 0\d:\d\d "
        r"on Tuesday 2 July 2013\. 9 buses on lines 7 and 15 passed it heading east at 7 km/h, "
        r"against 3\d km/h when it is clear, and lost \d minutes each\. That is usual: it "
        r"happened at that time on 2 of 2 other weekdays\.",
        text,
    )
    assert text in contents(road)["episodes"]["columns"]["brief"]


def test_a_clear_place_is_told_from_one_that_nobody_saw(brief, road, counts):
    clear = brief(road, "congestion", "oconnell street west road", "2013-07-02 07:30")
    assert "was not congested at 07:30" in clear
    assert "at 36 km/h" in clear
    assert brief(road, "congestion", "west", "2013-07-02 14:00").startswith("It is not known")
    assert "could not tell a queue" in brief(counts, "congestion", "1", "2013-07-02 08:00")


def test_faults_flow_and_lateness_are_in_plain_words(brief, town, counts):
    assert brief(counts, "faulty_sensor", "1-2", "2013-07-04 08:00").startswith(
        "Sensor 1-2, at O'CONNELL ST W of BURKE_RD, was at fault: silent. It sent nothing"
    )
    assert "counting unusually low traffic" in brief(
        counts, "unusual_flow", "2-1", "2013-07-05 10:00"
    )
    assert "was at fault: not trusted" in brief(town, "noisy_bus", LIAR, "08:00")
    assert brief(town, "punctuality", "a", "07:10") == (
        "Bus a was running late for 30 minutes, from 07:00 to 07:30 on Monday 1 July 2013."
    )


@pytest.mark.parametrize(
    ("question", "message"),
    [
        (["congestoin", "quay", "07:10"], "Did you mean 'congestion'"),
        (["congestion", "Nowhere", "07:10"], "no place 'Nowhere'"),
        (["congestion", "quay", "2014-01-01 07:10"], "after the run's input"),
    ],
)
def test_a_wrong_question_is_refused(town, capsys, question, message):
    assert main(["explain", "--brief", str(town), *question]) == 2
    assert message in capsys.readouterr().err


def test_every_arms_name_finds_the_junction_under_its_one_name(brief, counts, capsys):
    question = "congestion", "O\u2019Connell Street W of Burke Road", "2013-07-01 08:00"
    assert "BURKE_RD N of HARP_RD" in brief(counts, *question)
    assert main(["explain", str(counts), *question]) == 0
    assert "place 1 (BURKE_RD N of HARP_RD)" in capsys.readouterr().out


def test_the_longest_brief_keeps_to_its_limit():
    episode = {"name": "Long " * 200, "start": 0, "end": 10**12, "congested": 10**11, "open": True}
    episode |= {"intervals": 3, "sources": "buses and sensors", "lines": ["a b c"] * 50, "buses": 9}
    episode |= dict.fromkeys(("metres", "seconds", "bearing", "sensors", "speed", "occupancy"), 900)
    episode |= {"lost": 600, "unknown": 0, "count": 4, "like": 3, "like_slow": 0, "kind": 0}
    text = episode_brief({**episode, "usual": "worse than usual"}, Words("UTC"))
    assert (len(text.split()) <= 90, text[-1], "km/h" in text) == (True, ".", True)
