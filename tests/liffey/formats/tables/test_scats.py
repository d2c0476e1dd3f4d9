import pytest

from flows.dublin.city.sites import read_sensors
from flows.dublin.city.tables import READINGS
from liffey.errors import UserError
from liffey.formats.tables import TableSettings
from tests.liffey.formats.tables.samples import HOUR, SIX, read, save

QUARTER, MIDNIGHT = HOUR // 4, SIX - 6 * HOUR
HOURLY = """\
End_Time,Region,Site,Detector,Sum_Volume,Avg_Volume,Weighted_Avg
20130124060000,CCITY,0782,1,120,10,0
20130124060000,CCITY,0782,2,0,0,0
20130124060000,CCITY,9,1,,,
"""


def wide(counts, date="24/01/2013"):
    names = ",".join(f"V{i:02}" for i in range(96))
    return f"SCATS Number,VR Internal Loc,Date,{names}\n0970,3,{date},{','.join(map(str, counts))}"


def test_a_quarter_hour_is_named_for_its_start_and_dated_at_its_end(tmp_path):
    rows, _ = read(tmp_path, wide(range(96)), READINGS, "Australia/Melbourne")
    assert rows.select("sensor", "time", "count").rows() == [
        ("0970-3", MIDNIGHT - 11 * HOUR + (i + 1) * QUARTER, i) for i in range(96)
    ]


def test_error_codes_and_blanks_are_missing_and_never_zero(tmp_path):
    rows, rejected = read(tmp_path, wide(["", -1022, 2047, 0, *[5] * 92]), READINGS)
    assert rows["count"].to_list() == [0, *[5] * 92]
    assert len(rejected) == 3


def test_the_hour_that_the_clocks_skip_has_no_readings(tmp_path):
    rows, _ = read(tmp_path, wide(range(96), "29/10/2006"), READINGS, "Australia/Melbourne")
    assert rows["count"].to_list() == [*range(8), *range(12, 96)]
    assert set(rows["time"].diff().drop_nulls()) == {QUARTER}


def test_a_file_with_almost_no_counts_is_used_only_once_its_codes_are_named(tmp_path):
    data = wide([7, *[-1022] * 50, *[""] * 45])
    with pytest.raises(UserError, match=r"95 of 96 rows are unusable.*missing = \[-1022\]"):
        read(tmp_path, data, READINGS)
    assert read(tmp_path, data, READINGS, missing=(-1022,))[0]["count"].to_list() == [7]


def test_dublins_hourly_form(tmp_path):
    rows, rejected = read(tmp_path, HOURLY, READINGS)
    assert rows.select("time", "sensor", "count").rows() == [
        (SIX, "0782-1", 120),
        (SIX, "0782-2", 0),
    ]
    assert [reason for _, reason, _ in rejected] == ["no flow or count"]


def test_a_site_list_places_each_detector(tmp_path):
    sites = save(tmp_path, "SiteID,Lat,Long\n782,53.3,-6.2\n5,53.4,-6.3\n", "sites.csv")
    table = read_sensors(TableSettings(path=sites), TableSettings(path=save(tmp_path, HOURLY)))
    assert table.rows.select("sensor", "lon").rows() == [("0782-1", -6.2), ("0782-2", -6.2)]
