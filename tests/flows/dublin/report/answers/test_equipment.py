import polars as pl

from flows.dublin.report.answers.equipment import Faults
from liffey.results.formats import INTERVAL_COLUMNS
from operators.columns.rows import OPEN
from tests.flows.cities import micros, run, table, write_city
from tests.flows.dublin.report.counts import ARMS, DEAD_FROM
from tests.flows.dublin.report.road import MONDAY
from tests.flows.dublin.report.town import LIAR


def test_a_dead_detector_is_ongoing_with_its_street(counts):
    (row,) = table(counts / "equipment.csv")
    shown = [row[name] for name in ("id", "name", "lon", "fault", "status", "cleared", "spells")]
    assert shown == ["1-2", ARMS["1-2"], "-5.99", "silent", "ongoing", "", "1"]
    assert 0 <= micros(row["since"]) / 1e6 - DEAD_FROM <= 3600
    assert "It sent nothing while other sensors did. That has lasted 3 days" in row["evidence"]


def test_rules_that_name_no_fault_still_give_a_list(town):
    (row,) = table(town / "equipment.csv")
    assert [row[name] for name in ("id", "kind", "fault", "since_local", "hours")] == [
        *(LIAR, "bus", "not trusted", "2013-07-01 07:50:00", "1.17")
    ]


def test_the_evidence_has_what_the_sensor_read(tmp_path):
    def read(n, sensor):
        stuck = sensor == "a" and 60 <= n < 100
        values = (0, 100) if stuck else (40 + n * 7 % 11, 8 + n * 3 % 4)
        row = {"time": (MONDAY + 360 * n) * 10**6, "sensor": sensor}
        return row | dict(zip(("count", "occupancy"), values, strict=True))

    readings = [read(n, sensor) for n in range(200) for sensor in "ab"]
    sensors = [{"sensor": sensor, "lon": -6, "lat": 53} for sensor in "ab"]
    places = [{"place": "p", "lon": -6, "lat": 53, "name": "=Quay"}]
    config = write_city(tmp_path, (None, readings, sensors, places), rules="field", report=True)
    (row,) = table(run(config, tmp_path / "out") / "equipment.csv")
    assert (row["id"], row["name"], row["status"]) == ("a", "'=Quay", "cleared")
    assert "it was covered 100% of the time and counted 0 vehicles a reading" in row["evidence"]


def test_a_source_is_listed_once_by_its_ongoing_fault_or_else_its_longest():
    spells = [
        *[("a", "erratic", 0, 50), ("a", "silent", 90, OPEN), ("a", "erratic", 60, 70)],
        *[("b", "silent", 80, 85), ("b", "erratic", 0, 70), ("b", "erratic", 72, 75)],
    ]
    faults = Faults({"faulty_sensor": [], "noisy_scats": []}, until=100)
    for spell in spells:
        rows = [(fluent, *spell) for fluent in ("faulty_sensor", "noisy_scats")]
        faults.add(pl.DataFrame(rows, INTERVAL_COLUMNS, orient="row"))
    shown = "id", "value", "ongoing", "start", "end", "spells", "length", "others"
    assert faults.worst().select(shown).rows() == [
        ("a", "silent", True, 90, 100, 3, 70, ["erratic"]),
        ("b", "erratic", False, 72, 75, 3, 78, ["silent"]),
    ]
