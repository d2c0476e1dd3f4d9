"""Files in the shapes that agencies publish give the rows of a clean one, or a finding."""

import json
import os
import pickle
import random
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

from flows.cli import main
from flows.dublin.onboarding.init import init
from flows.dublin_flow import application, load_settings
from liffey.errors import UserError
from tests.flows.dublin.small_city import SIX, check, write

CITY = Path("city.toml")
SITES = "sensor,lon,lat,max_flow\nK1,-6.26,53.347,25\nK2,-6.2602,53.3471,25\n"


@pytest.fixture(autouse=True)
def _in_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def readings(header, row, steps=20, start=SIX + 300):
    """`row` gets the time, the sensor, and a count and occupancy of five minutes."""
    chance = random.Random(0)
    rows = (
        row(start + 300 * i, name, chance.randint(70, 99), chance.randint(90, 160) / 10)
        for i in range(steps)
        for name in ("K1", "K2")
    )
    return f"{header}\n" + "".join(f"{each}\n" for each in rows)


def buses(header, row, start=SIX):
    """`row` gets the time, a number for the bus, its position and its delay."""
    rows = (
        row(start + 30 * i + 11 * n, n, f"{-6.27 + i / 500:.4f},{53.3 + n / 20}", 20 * i * n)
        for i in range(30)
        for n in (0, 1)
    )
    return f"{header}\n" + "".join(f"{each}\n" for each in rows)


def stamp(time, form):
    return datetime.fromtimestamp(time, UTC).strftime(form)


CLEAN = readings("time,sensor,count,occupancy", lambda t, s, n, o: f"{t},{s},{n},{o}")
FLEET = buses("time,bus,lon,lat,delay", lambda t, n, at, d: f"{t},V{n},{at},{d}")


def after_init(**files):
    for name, text in files.items():
        Path(f"{name}.csv").write_text(text)
    return init([f"{name}.csv" for name in files], CITY, force=True)


def opened(*overrides):
    return application.configured(load_settings(CITY, overrides=overrides))


def rows(stream, *columns):
    blocks = opened().inputs[stream].read(None)
    table = pl.concat([block.rows for block in blocks], how="diagonal")
    if "flow" in table:
        table = table.with_columns(count=(pl.col("flow") * 5).round(6))
    return sorted(table.select(pl.col("time") // 10**6, *columns).rows())


def expected(text, *columns):
    return sorted(pl.read_csv(text.encode()).select("time", *columns).rows())


SAME_READINGS = {
    "flow for the period": ("time,sensor,flow,occ", lambda t, s, n, o: f"{t},{s},{n},{o}"),
    "flow for the hour": ("time,sensor,flow,occ", lambda t, s, n, o: f"{t},{s},{12 * n},{o}"),
    "volume for the hour": ("time,sensor,volume,occ", lambda t, s, n, o: f"{t},{s},{12 * n},{o}"),
    "unit in the header": (
        "time,sensor,Volume (veh/h),occ",
        lambda t, s, n, o: f"{t},{s},{12 * n},{o}",
    ),
    "PeMS's headers": (
        "time,station,Flow (Veh/5 Minutes),Avg Occupancy",
        lambda t, s, n, o: f"{t},{s},{n},{o / 100}",
    ),
    "a row of units": (
        "time,sensor,flow,occ\nUTC,,[veh/h],%",
        lambda t, s, n, o: f"{t},{s},{12 * n},{o}",
    ),
    "an odd name for occupancy": (
        "time,sensor,count,loopOccupancyNow",
        lambda t, s, n, o: f"{t},{s},{n},{o / 100}",
    ),
    "a SAS date and seconds": (
        "opd_date,seconds,sensor,count,occ",
        lambda t, s, n, o: f"{stamp(t, '%d%b%Y')}:00:00:00,{t % 86400},{s},{n},{o}",
    ),
    "seconds that are no time": (
        "date,seconds,sensor,count,occ",
        lambda t, s, n, o: f"{stamp(t, '%F %T')},300,{s},{n},{o}",
    ),
    "occupancy in percent": ("time,sensor,count,Occ_Pct", lambda t, s, n, o: f"{t},{s},{n},{o}"),
    "times that start": (
        "start_time,sensor,count,occ",
        lambda t, s, n, o: f"{t - 300},{s},{n},{o}",
    ),
    "HHMM": ("date,time,sensor,count,occ", lambda t, s, n, o: f"{stamp(t, '%F,%H%M')},{s},{n},{o}"),
    "HMM": ("date,time,sensor,count,occ", lambda t, s, n, o: f"{stamp(t, '%F,%-H%M')},{s},{n},{o}"),
    "HHMMSS": (
        "date,time,sensor,count,occ",
        lambda t, s, n, o: f"{stamp(t, '%Y%m%d,%H%M%S')},{s},{n},{o}",
    ),
    "seconds after midnight": (
        "date,time,sensor,count,occ",
        lambda t, s, n, o: f"{stamp(t, '%F')},{t % 86400},{s},{n},{o}",
    ),
}


@pytest.mark.parametrize("shape", SAME_READINGS)
def test_init_reads_what_the_file_settles(shape):
    after_init(readings=readings(*SAME_READINGS[shape]), sensors=SITES)
    columns = "sensor", "count", "occupancy"
    assert rows("readings", *columns) == expected(CLEAN, *columns)
    assert "Note:" not in check(CITY)


SAME_BUSES = {
    "a row's id": (
        "id,time,vehicle.vehicle.id,lon,lat,delay",
        lambda t, n, at, d: f"{t},{t},V{n},{at},{d}",
    ),
    "a row's id beside an odd header": (
        "id,time,unit,lon,lat,delay",
        lambda t, n, at, d: f"{t},{t},V{n},{at},{d}",
    ),
    "TIDES": (
        "location_ping_id,service_date,event_timestamp,vehicle_id,longitude,latitude,schedule_deviation",
        lambda t, n, at, d: f"{t},{stamp(t, '%F,%FT%TZ')},V{n},{at},{d}",
    ),
    "WKT": (
        "time,bus,Location 1,delay",
        lambda t, n, at, d: f"{t},V{n},POINT ({at.replace(',', ' ')}),{d}",
    ),
}


@pytest.mark.parametrize("shape", SAME_BUSES)
def test_init_reads_the_buses_as_a_clean_file(shape):
    after_init(buses=buses(*SAME_BUSES[shape]))
    columns = "bus", "lon", "lat", "delay"
    assert rows("buses", *columns) == expected(FLEET, *columns)
    assert "Note:" not in check(CITY)


def test_a_service_date_runs_past_midnight():
    start = SIX + 18 * 3600 - 400
    text = buses(
        "service_date,time,bus,lon,lat",
        lambda t, n, at, d: f"2013-01-24,{stamp(t, '%T')},{n},{at}",
        start,
    )
    assert "steps back a day" in check(write(Path(), buses=text))
    after_init(buses=text)
    assert rows("buses")[-1] == (start + 30 * 29 + 11,)


@pytest.mark.parametrize(
    ("header", "row", "names"),
    [
        ("station,lane", lambda s, k: f"{s},{k}", ["K1-1", "K1-2", "K2-1", "K2-2"]),
        ("station,detector", lambda s, k: f"{s},{k}", ["K1-1", "K1-2", "K2-1", "K2-2"]),
    ],
)
def test_lanes_and_repeated_detector_numbers_become_sensors_at_their_station(header, row, names):
    text = readings(
        f"time,{header},count,occ",
        lambda t, s, n, o: f"{t},{row(s, 1)},{n},{o}\n{t},{row(s, 2)},{n // 2},{o}",
    )
    assert "two or more different readings" in check(
        write(Path(), "period = 300", readings=text, sensors=SITES)
    )
    after_init(readings=text, sensors=SITES)
    assert opened().city.sensors["sensor"].to_list() == names
    assert len(set(rows("readings", "sensor"))) == 80


def test_a_days_last_period_may_end_at_its_own_midnight():
    def row(time, sensor, count, _):
        return f"{stamp(time - 1, '%F')},{stamp(time, '%H:%M')},{sensor},{count}"

    start = SIX + 17 * 3600
    after_init(readings=readings("date,end_time,sensor,count", row, start=start))
    assert sorted(set(rows("readings"))) == [(start + 300 * i,) for i in range(20)]


def test_flows_and_maxima_may_both_be_for_the_hour():
    text = readings("time,sensor,flow,occ", lambda t, s, n, o: f"{t},{s},{12 * n + 1},{o}")
    after_init(readings=text, sensors=SITES.replace(",25", ",1500"))
    assert opened().city.maximum("flow") == {"K1": 25, "K2": 25}
    assert max(flow for _, flow in rows("readings", "flow")) < 20


def test_two_operators_may_have_one_fleet_number():
    text = buses("time,agency_id,vehicle_id,lon,lat", lambda t, n, at, d: f"{t},A{n},101,{at}")
    after_init(buses=text)
    assert {bus for _, bus in rows("buses", "bus")} == {"A0:101", "A1:101"}


def test_two_operators_may_have_a_file_each():
    header, *lines = buses("time,bus,lon,lat", lambda t, n, at, d: f"{t},101,{at}").splitlines(True)
    other = header.replace("bus", "vehicle_id")
    after_init(north=header + "".join(lines[::2]), south=other + "".join(lines[1::2]))
    assert {bus for _, bus in rows("buses", "bus")} == {"north:101", "south:101"}


def test_a_bus_that_changes_operator_or_whose_receiver_jumps_is_still_one_bus():
    chance = random.Random(0)

    def row(time, n, at, _):
        lost = f"{chance.uniform(-7, -6)},{chance.uniform(53, 54)}"
        others = "".join(f"\n{time},A,{n}-{k},{at}" for k in range(4))
        return f"{time},A{time > SIX + 400},{n},{lost if n else at}{others}"

    assert "Note:" not in check(write(Path(), buses=buses("time,operator,bus,lon,lat", row)))


ASKED = {
    "delay in minutes": (
        {"buses": buses("time,bus,lon,lat,delay", lambda t, n, at, d: f"{t},{n},{at},{d // 60}")},
        'units = { delay = "min" }',
    ),
    "an ignored delay": (
        {"buses": FLEET.replace("delay", "SchAdherence")},
        'rename = { SchAdherence = "delay" }',
    ),
    "an ignored occupancy": (
        {"readings": CLEAN.replace("occupancy", "Belegung"), "sensors": SITES},
        'rename = { Belegung = "occupancy" }',
    ),
    "whole flows with no maximum": (
        {"readings": CLEAN.replace("count", "flow"), "sensors": SITES.replace("max_flow", "note")},
        'units = { flow = "veh/period" }',
    ),
    "whole days from midnight": (
        {
            "readings": readings(
                "time,sensor,count,occ", lambda t, s, n, o: f"{t},{s},{n},{o}", 288, SIX - 6 * 3600
            ),
            "sensors": SITES,
        },
        'time_marks = "start"',
    ),
}


@pytest.mark.parametrize("doubt", ASKED)
def test_an_open_doubt_is_a_commented_question_whose_answer_ends_it(doubt):
    files, setting = ASKED[doubt]
    assert setting in after_init(**files)
    assert setting in check(CITY)
    CITY.write_text(CITY.read_text().replace(f"# {setting}\n", f"{setting}\n", 1))
    assert "Note:" not in check(CITY)


def test_metres_of_a_grid_need_crs():
    with pytest.raises(UserError, match="national grid: set crs"):
        after_init(readings=CLEAN, sensors="sensor,X,Y\nK1,600000,750000\nK2,600010,750000\n")
    CITY.write_text(CITY.read_text().replace("# crs =", "crs ="))
    assert opened().city.sensors.select("lon", "lat").row(0) == pytest.approx((-8, 53.5))


def test_one_file_in_another_unit_is_named():
    Path("a.csv").write_text(CLEAN)
    Path("b.csv").write_text(
        readings("time,sensor,count,occ", lambda t, s, n, o: f"{t + 6000},{s},{n},{o / 100}")
    )
    CITY.write_text('period = 300\n[readings]\npath = "*.csv"')
    assert "No occupancy in b.csv is above 1" in check(CITY)


def test_times_with_no_date_are_not_believed():
    assert "too long ago" in check(
        write(
            Path(), buses=buses("time,bus,lon,lat", lambda t, n, at, d: f"{t % 3600 + 1},{n},{at}")
        )
    )


BLIND = {
    "neither occupancy nor speed": {"readings": CLEAN.replace("occupancy", "x1"), "sensors": SITES},
    "no sensor is within 100 m of a place": {
        "readings": CLEAN,
        "sensors": SITES,
        "places": "place,lon,lat\np,-6.3,53.3\n",
    },
    "several different readings": {"readings": CLEAN.replace("K2", "K1"), "sensors": SITES},
    "no bus comes near a place": {"buses": FLEET, "places": "place,lon,lat\np,-6.9,53.3\n"},
    "600 s apart": {
        "buses": buses("time,bus,lon,lat", lambda t, n, at, d: f"{SIX + 20 * (t - SIX)},{n},{at}")
    },
    "each bus reports only once": {"buses": "".join(FLEET.splitlines(True)[:3])},
}


@pytest.mark.parametrize("why", BLIND)
def test_inputs_that_cannot_show_congestion_say_why(why):
    said = check(write(Path(), "period = 300", **BLIND[why])).splitlines()
    assert why in next(line for line in said if "cannot show congestion" in line)


def test_a_run_gives_no_all_clear_when_blind_and_records_its_findings(capsys):
    places = "place,lon,lat\np,#N/A,53.347\nq,-6.3,53.3\n"
    write(Path(), "period = 300\nreport = false", readings=CLEAN, sensors=SITES, places=places)
    assert main(["run", "city.toml"]) == 0
    said, summary = capsys.readouterr().out, json.loads(Path("out/summary.json").read_text())
    assert "No congestion" not in said
    assert f"cannot show congestion, because {summary['blind']['congestion']}." in said
    assert summary["findings"][0]["kind"] == "rows_left_out"
    assert summary["findings"][0]["message"] in said
    assert summary["table_rows_rejected"] == 1


def test_evidence_adds_up_in_any_order_and_stays_small(monkeypatch):
    monkeypatch.setattr("liffey.formats.opening.text.BLOCK_BYTES", 150_000)
    lanes = (
        f"{SIX + 300 * i},s{s},{i % 7 + lane},0.{s}\n"
        for i in range(1200)
        for s in range(60)
        for lane in (1, 9)
    )
    write(Path(), readings="time,sensor,count,occupancy\n" + "".join(lanes))
    found, app = [], opened()
    seen = [
        pickle.dumps(app.plausibility.look("readings", b)) for b in app.inputs["readings"].read(())
    ]
    assert len(seen) > 10
    for seed in range(2):
        review = opened().plausibility
        for each in random.Random(seed).sample(seen, len(seen)):
            review.add(pickle.loads(each))
        found.append(review.findings())
        assert len(review.streams["readings"].tracks) == 24_000
    assert found[0] == found[1]
    assert {"several_readings_at_once", "occupancy_unit", "period"} <= {f.kind for f in found[0]}


def test_a_live_run_logs_each_finding_once(monkeypatch):
    monkeypatch.setattr("flows.dublin.plausibility.review._FIRST_REVIEW", 0)
    logged = []
    monkeypatch.setattr("flows.dublin.plausibility.review.log.warning", lambda *a: logged.append(a))
    write(Path(), buses=ASKED["delay in minutes"][0]["buses"])
    app = opened()
    for block in app.inputs["buses"].read(None):
        app.plausibility.see("buses", block)
    app.plausibility.warn()
    app.plausibility.warn()
    assert ["may be minutes" in message for _, message in logged] == [True]


def test_names_outside_ascii_work_under_a_c_locale():
    Path("Brücke.csv").write_text(FLEET.replace("V1", "Brücke"), "utf-8")
    CITY.write_text('[buses]\npath = "Brücke.csv"', "utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    root = {"PYTHONPATH": str(Path(__file__).parents[4])}
    command = [sys.executable, "-m", "flows.cli", "check", "city.toml"]
    done = subprocess.run(command, env=os.environ | locale | root, capture_output=True, check=True)
    assert "such as Brücke, V0" in done.stdout.decode()


def test_a_second_operator_is_noticed_far_into_a_long_file():
    write(Path(), buses=FLEET)
    app = opened()
    (block,) = app.inputs["buses"].read(None)
    n = pl.int_range(60_000)
    shared = pl.select(
        time=(SIX + n // 400 * 30) * 10**6,
        bus=(n % 200).cast(pl.String),
        operator=(n // 200 % 2).cast(pl.String),
        lon=-6.2,
        lat=53.3 + n // 200 % 2 / 10,
    )
    for first, kinds in (500_000, []), (990_000, ["shared_id"]):
        app.plausibility.see("buses", replace(block, rows=shared.with_columns(_line=first + n)))
        assert [finding.kind for finding in app.plausibility.findings()] == kinds
