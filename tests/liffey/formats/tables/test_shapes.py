"""Tables whose columns are not one for each of ours."""

import pytest
import shapely

from flows.dublin.city.tables import BUSES, PLACES, READINGS, SENSORS, readings_every
from liffey.errors import UserError
from liffey.formats.tables import TableSettings, read_table
from tests.liffey.formats.tables.samples import HOUR, SECOND, SIX, read, save


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("D1Z,D1B,D2Z,D2B", ["D1", "D2"]),
        ("d1_count,d1_occ,d2_count,d2_occ", ["d1", "d2"]),
        ("volume_1,occupancy_1,volume_2,occupancy_2", ["1", "2"]),
        ("Lane 1 Volume,Lane 1 Occ (%),Lane 2 Volume,Lane 2 Occ (%)", ["Lane 1", "Lane 2"]),
    ],
)
def test_each_detector_may_have_its_own_columns(tmp_path, header, names):
    data = f"time,junction,{header}\n{SIX},J7,10,1,20,2\n{SIX + HOUR},J7,,,x,4\n"
    rows, rejected = read(tmp_path, data, READINGS)
    assert rows.select("sensor", "count", "occupancy").rows() == [
        (f"J7-{names[0]}", 10, 1),
        (f"J7-{names[1]}", 20, 2),
    ]
    assert [(line, reason) for line, reason, _ in rejected] == [(3, 'count "x" is not a number')]


def test_columns_that_are_only_named_after_sensors_need_wide(tmp_path):
    data = "time,north,south\n" + f"{SIX},3,4\n" * 9000
    with pytest.raises(UserError, match='wide = "count"'):
        read(tmp_path, data, READINGS)
    rows, _ = read(tmp_path, data, READINGS, wide="count", wanted=())
    assert rows.select("sensor", "count").rows() == [("north", 3), ("south", 4)] * 9000


def test_an_id_of_several_columns_holds_past_the_first_block(tmp_path):
    data = "time,operator,bus,lon,lat\n" + f"{SIX},A,007,1,2\n" * 9000 + f"{SIX},,007,1,2\n"
    rows, rejected = read(tmp_path, data, id=("operator", "bus"), wanted=())
    assert rows["bus"].to_list() == ["A:007"] * 9000
    assert [reason for _, reason, _ in rejected] == ["no bus"]
    with pytest.raises(UserError, match=r"id in .* names depot"):
        read(tmp_path, data, id=("depot", "bus"))


def test_units_are_undone_before_ranges_are_checked(tmp_path):
    data = f"time,sensor,flow,occupancy,speed\n{SIX},s,1800,250,50\n"
    units = {"flow": "veh/h", "occupancy": "permille", "speed": "mph"}
    rows, _ = read(tmp_path, data, READINGS, units=units)
    assert rows.select("flow", "occupancy", "speed").row(0) == (30, 25, 80.4672)
    with pytest.raises(UserError, match="Use one of: percent, fraction, permille"):
        read(tmp_path, data, READINGS, units={"occupancy": "furlongs"})


def test_a_renamed_header_keeps_its_unit(tmp_path):
    data = f"time,bus,lon,lat,Verspätung (min)\n{SIX},b,1,2,3\n"
    assert read(tmp_path, data, rename={"Verspätung (min)": "delay"})[0]["delay"][0] == 180


def test_an_error_code_for_speed_costs_only_the_speed(tmp_path):
    rows, _ = read(tmp_path, f"time,sensor,count,speed\n{SIX},s,5,-1\n{SIX},t,5,?\n", READINGS)
    assert rows.select("count", "speed").rows() == [(5, None)] * 2


def test_time_marks_overrules_the_header(tmp_path):
    def time(header, **settings):
        data = f"{header},sensor,count\n{SIX},s,1\n"
        return (read(tmp_path, data, readings_every(300), **settings)[0]["time"][0] - SIX) / SECOND

    assert [time("time"), time("time", time_marks="start")] == [0, 300]
    assert [time("Start Time"), time("Start Time", time_marks="end")] == [300, 0]


def test_a_table_may_have_its_own_timezone(tmp_path):
    data = "time,bus,lon,lat\n2013-01-24 07:00,b,1,2\n"
    settings = TableSettings(path=save(tmp_path, data), timezone="Europe/Berlin")
    assert read_table(settings, BUSES, "Asia/Tokyo").rows["time"][0] == SIX


@pytest.mark.parametrize(
    ("settings", "seconds"),
    [
        ({"time_format": "%H%M"}, [3 * 3600, 6 * 3600]),
        ({"time_format": "%Y-%m-%d %H%M"}, [3 * 3600, 6 * 3600]),
        ({"time_unit": "s"}, [300, 600]),
        ({"time_unit": "min"}, [5 * 3600, 10 * 3600]),
    ],
)
def test_a_number_beside_a_date_that_reads_two_ways_needs_a_setting(tmp_path, settings, seconds):
    data = "date,time,sensor,count\n2013-01-24,300,s,1\n2013-01-24,600,s,1\n"
    with pytest.raises(UserError, match=r"time_format .* time_unit"):
        read(tmp_path, data, READINGS)
    times = read(tmp_path, data, READINGS, **settings)[0]["time"]
    assert ((times - SIX + 6 * HOUR) // SECOND).to_list() == seconds


def test_later_rows_show_that_early_numbers_are_seconds(tmp_path):
    lines = (f"2013-01-24,{300 * i},s{s},1\n" for i in range(1, 30) for s in range(1000))
    rows, _ = read(tmp_path, "date,time,sensor,count\n" + "".join(lines), READINGS)
    assert rows["time"][0] == SIX - 6 * HOUR + 300 * SECOND


def test_tides_says_when_a_bus_is_at_a_stop_and_on_which_trip(tmp_path):
    header = "event_timestamp,vehicle_id,longitude,latitude,"
    header += "trip_id_performed,trip_id_scheduled,current_status"
    lines = (f"{SIX},b,1,2,p,s,{status}\n" for status in ("Stopped at", "In transit to", "2"))
    rows, _ = read(tmp_path, f"{header}\n{''.join(lines)}")
    assert rows.select("trip", "at_stop").rows() == [("s", 1), ("s", 0), ("s", None)]


def test_places_may_be_any_shape_in_wkt(tmp_path):
    data = "place;wkt\na;SRID=4326;POINT Z (-6 53 9)\nb;LINESTRING (-6 53, -5 53)\nc;Main Street\n"
    data = data.replace("SRID=4326;POINT Z (-6 53 9)", '"SRID=4326;POINT Z (-6 53 9)"')
    rows, rejected = read(tmp_path, data + "d;POINT EMPTY\n", PLACES)
    assert rows.select("lon", "lat").row(0) == (-6, 53)
    assert shapely.from_wkb(rows["geometry"][1]).bounds == (-6, 53, -5, 53)
    assert [line for line, _, _ in rejected] == [4, 5]


def test_crs_applies_to_columns_and_to_wkt(tmp_path):
    for data in "sensor,easting,northing\na,600000,750000\n", "id,geom\na,POINT(600000 750000)\n":
        rows, _ = read(tmp_path, data, SENSORS, crs="EPSG:2157")
        assert rows.select("lon", "lat").row(0) == pytest.approx((-8, 53.5))


@pytest.mark.parametrize("wanted", [None, ()])
def test_a_name_past_the_limit_costs_its_row(tmp_path, wanted):
    lines = [f"{SIX},{name},1,2\n" for name in ["b"] * 9000 + ["é" * 256, "x" * 900_000]]
    rows, rejected = read(tmp_path, "time,bus,lon,lat\n" + "".join(lines), wanted=wanted)
    assert len(rows) == 9001
    assert "over the limit of 256 characters" in rejected[0][1]


def test_a_static_tables_rejected_rows_keep_their_files(tmp_path):
    for name in "ab":
        save(tmp_path, f"sensor,lon,lat\n{name},1,2\nx,,2\n", f"{name}.csv")
    table = read_table(TableSettings(path=tmp_path), SENSORS)
    assert table.rejected.select("source", "line").rows() == [("a.csv", 3), ("b.csv", 3)]
