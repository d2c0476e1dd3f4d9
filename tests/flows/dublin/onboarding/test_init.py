import json
import tomllib
from pathlib import Path

import pytest

from flows.cli import main
from flows.dublin.onboarding.init import init
from liffey.errors import UserError
from tests.flows.dublin.small_city import SIX, buses, check, readings, sites
from tests.liffey.formats.feeds.samples import as_protobuf, vehicle
from tests.liffey.formats.tables.samples import save, workbook, zipped
from tests.liffey.formats.tables.test_scats import HOURLY

CITY = Path("city.toml")
ALL = {"a": buses(), "b": readings(900), "c": sites(), "d": sites("place", ("p1",))}


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(files, given=None):
    for name, data in files.items():
        Path(name).parent.mkdir(exist_ok=True)
        save(Path(), data, name)
    said = init(given or list(files), CITY)
    return tomllib.loads(CITY.read_text("utf-8")), said


def paths(city):
    return {name: section["path"] for name, section in city.items() if isinstance(section, dict)}


def test_files_are_told_apart_by_content_and_then_run():
    city, _ = written(ALL, ["."])
    assert paths(city) == {"buses": "a", "readings": "b", "sensors": "c", "places": "d"}
    assert (city["period"], city["timezone"]) == (900, "Europe/Dublin")
    assert main(["run", "city.toml", "--set", "report=false"]) == 0
    assert json.loads(Path("out/summary.json").read_text())["rows_used"] == 80


def test_a_list_of_ids_is_the_sensors_only_if_the_readings_name_them():
    city, _ = written({"r": readings(), "x": sites("id", ("j1", "j2")), "y": sites("id")})
    assert paths(city) == {"readings": "r", "sensors": "y", "places": "x"}


def test_scats_is_in_local_time_and_its_site_list_gives_sensors_and_places():
    city, said = written({"scats.csv": HOURLY, "sites.csv": sites("SiteID", ("782",))})
    assert paths(city) == {"readings": "scats.csv", "sensors": "sites.csv", "places": "sites.csv"}
    assert city["timezone"] == "Europe/Dublin"
    assert "Note" not in said


def test_other_times_with_no_zone_stay_utc_and_the_likely_zone_is_offered():
    city, said = written({"b": "time,bus,lon,lat\n2013-07-01 06:00,1,151.2,-33.9\n"})
    assert "timezone" not in city
    assert 'timezone = "Australia/Sydney"' in said


def test_readings_with_positions_are_their_own_site_list():
    city, _ = written({"r": f"time,id,lon,lat,volume\n{SIX},7,-6.2,53.3,4\n"})
    assert paths(city) == {"readings": "r", "sensors": "r"}


def test_readings_alone_run_and_say_what_is_missing():
    _, said = written({"r": readings()})
    assert "Add [sensors]" in said
    assert main(["run", "city.toml", "--set", "report=false"]) == 0
    assert "flow_trend,s1," in Path("out/intervals.csv").read_text()


def test_many_files_become_a_pattern_that_takes_in_no_other():
    hours = {f"in/siri.{hour:02}.csv": buses() if hour else "" for hour in range(8, -1, -1)}
    assert paths(written(hours)[0]) == {"buses": "in/siri.*.csv"}
    CITY.unlink()
    city, _ = written(hours | {"in/siri.stops.csv": sites("place")})
    assert len(city["buses"]["path"]) == 8


@pytest.mark.parametrize(
    "data",
    [
        zipped(ALL),
        workbook({n: [line.split(",") for line in text.split()] for n, text in ALL.items()}),
    ],
    ids=["zip", "workbook"],
)
def test_one_file_may_hold_every_table(data):
    assert len(paths(written({"all": data})[0])) == 4
    assert check(CITY).endswith("No conflict found.")


def test_a_static_feed_gives_places_and_line_names():
    stops = "stop_id,stop_lon,stop_lat\n1,-6.26,53.35\n"
    routes, trips = "route_id,route_short_name\nr,46A\n", "route_id,trip_id\nr,t\n"
    static = {"gtfs/stops.txt": stops, "gtfs/routes.txt": routes, "gtfs/trips.txt": trips}
    city, _ = written({"now.pb": as_protobuf(vehicle()), **static}, ["."])
    assert (city["buses"], city["places"]) == ({"path": "now.pb", "gtfs": "gtfs"}, {"path": "gtfs"})


def test_ten_columns_are_named_only_if_they_look_like_dublins():
    cut = "".join(f"2013-01-06 00:00:0{i},15,,0,-6.25,53.34,-20,3300{i},226,1\n" for i in range(9))
    assert written({"cut": cut})[0]["buses"]["columns"][7] == "bus"
    CITY.unlink()
    with pytest.raises(UserError, match="10 columns must be named"):
        written({"other": cut.replace("-6.25,53.34", "53.34,-6.25")})
    assert not CITY.exists()


def test_a_stream_with_an_unknown_header_is_not_taken_for_places():
    _, said = written({"r": readings(), "b": buses(header="time,stop_id,lon,lat,wagen,x1")})
    assert "Left out b, line 1: no column for bus" in said
    assert "places" not in CITY.read_text()


def test_what_only_the_user_knows_is_asked_for_once_the_rest_is_written():
    with pytest.raises(UserError, match=r"Set day_first in \[buses\]"):
        written({"b": "time,bus,lon,lat\n03/04/2013 06:00,1,2,3\n"})
    assert "2013-04-03" in check(CITY, ["buses.day_first=true"])


@pytest.mark.parametrize("name", ['a "b"\\c.csv', "[1] é.csv", "~x.csv", "new\nline.csv"])
def test_any_file_name_is_written_so_that_it_reads_back(name):
    written({name: buses()})
    assert "60 usable" in check(CITY)


def test_existing_settings_are_kept_unless_forced():
    CITY.write_text("mine")
    with pytest.raises(UserError, match="--force"):
        written({"b": buses()})
    assert CITY.read_text() == "mine"
    init(["b"], CITY, force=True)
    assert "[buses]" in CITY.read_text()


@pytest.mark.parametrize(
    ("data", "message"),
    [("", "empty"), (sites(), "no times"), ("time,bus,lon,lat\n", "no row is usable")],
)
def test_files_with_nothing_to_run_are_refused(data, message):
    with pytest.raises(UserError, match=message):
        written({"only": data})


@pytest.mark.parametrize(
    ("sample", "used"),
    [
        ("dublin/siri.20130130-small-test.csv", 2000),
        ("gtfs-rt/nta-pb", 51),
        ("siri-vm/exv_vehicleMonitoring_response.xml", 2),
    ],
)
def test_a_real_sample_runs_with_nothing_edited(shared, sample, used):
    assert main(["init", str(shared / "data" / sample)]) == 0
    assert main(["run", "city.toml", "--set", "report=false"]) == 0
    assert json.loads(Path("out/summary.json").read_text())["rows_used"] == used
