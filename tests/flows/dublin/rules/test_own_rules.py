import sys

import pytest

from flows.cli import main
from tests.flows.cities import intervals, run, write_city

START = 1_359_007_200
HERE = {"lon": -6.26, "lat": 53.35}
MINE = """
from operators import *

def noise(dublin):
    absurd = col("delay") > 7200
    return [
        inertia("absurd", initiated_at(dublin.buses, absurd), terminated_at(dublin.buses, ~absurd)),
        lasting("dead", dublin["flow"]["low"], 500, backdate=False),
    ]

def rules(dublin):
    return holds_for("sane", ~dublin["absurd"])

def by_place(dublin):
    return dublin["congestion"]

def taken(dublin):
    return holds_for("flow", dublin["congestion"])

def misspelt(dublin):
    return dublin["congestoin"]

def nothing(dublin):
    pass
"""


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    monkeypatch.delitem(sys.modules, "mine", raising=False)
    (tmp_path / "mine.py").write_text(MINE)
    reports = [(0, 0, 0), (100, 9000, 1), (200, 9000, 1), (300, 0, 0), (1200, 0, 0)]
    buses = [
        {"time": START + time, "bus": "b", "lon": -6.3, "lat": 53.3, "delay": d, "congestion": c}
        for time, d, c in reports
    ]
    readings = [{"time": START + time, "sensor": "s", "flow": 1} for time in (0, 360, 720)]
    sensors = [{"sensor": "s", **HERE, "max_flow": 30}]
    places = [{"place": "p", **HERE}, {"place": "q", "lon": -6.3, "lat": 53.3}]
    return write_city(tmp_path, (buses, readings, sensors, places))


def spans(out):
    return {
        (fluent, entity, *(time and time // 10**6 - START for time in times))
        for fluent, entity, _, *times in intervals(out)
        if fluent in ("congestion", "absurd", "dead", "sane")
    }


def test_own_noise_discards_evidence_and_own_fluents_are_reported(config, tmp_path):
    assert spans(run(config, tmp_path / "before")) == {
        ("congestion", "p", 0, None),
        ("congestion", "q", 100, 300),
    }
    out = run(config, tmp_path / "after", own_noise="mine:noise", own_rules="mine:rules")
    assert spans(out) == {
        ("congestion", "p", 0, 500),
        ("dead", "s", 500, None),
        ("absurd", "b", 100, 300),
        ("sane", "b", 0, 100),
        ("sane", "b", 300, None),
    }


def test_they_join_the_field_rules_and_the_report_too(config, tmp_path):
    own = {"own_noise": "mine:noise", "own_rules": "mine:rules"}
    out = run(config, tmp_path / "out", rules="field", report=True, **own)
    assert ("absurd", "b", 100, 300) in spans(out)
    assert not any(row[2] == "late" for row in intervals(out))


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ("own_noise=mine:by_place", "noise is per bus or per sensor, but this is per place"),
        ("own_rules=mine:taken", "flow: there is already a fluent of this name"),
        ("own_rules=mine:misspelt", "Did you mean 'congestion'"),
        ("own_rules=mine:nothing", "must return a fluent or a list of fluents"),
        ("own_rules=mine:absent", "mine:absent could not be loaded"),
    ],
)
def test_a_wrong_function_is_refused(config, tmp_path, capfd, setting, message):
    assert main(["run", str(config), "--out", str(tmp_path / "out"), "--set", setting]) == 2
    assert message in capfd.readouterr().err
