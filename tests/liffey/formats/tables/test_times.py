from datetime import UTC, datetime

import pytest

from flows.dublin.city.tables import READINGS
from liffey.errors import UserError
from tests.liffey.formats.tables.samples import HOUR, SECOND, SIX, read, save


def at(*parts):
    return int(datetime(*parts, tzinfo=UTC).timestamp()) * SECOND


def table(stamps):
    return "time;sensor;count\n" + "".join(f"{stamp};s;1\n" for stamp in stamps)


def times(folder, stamps, **settings):
    rows, rejected = read(folder, table(stamps), READINGS, **settings)
    return rows["time"].to_list(), [reason for _, reason, _ in rejected]


SPELLINGS = [
    *("1359007200", "1359007200.0", "1359007200000", "1359007200000000", "1359007200000000000"),
    *("2013-01-24T06:00:00Z", "2013-01-24 06:00:00.000", "2013-01-24T07:00:00+01:00"),
    *("2013-01-24 01:00 -0500", "2013-01-24T06:00:00.0000000 UTC", "20130124060000"),
    *("20130124T060000Z", "24/01/2013 06:00", "24.1.2013 6:00:00", "2013/01/24 6:00 AM"),
    *("24-Jan-13 06:00", "Jan 24, 2013 6:00 am", "Thu, 24 Jan 2013 06:00:00 GMT"),
]


@pytest.mark.parametrize("first", [0, 5, 7, 12])
def test_one_column_may_mix_every_spelling(tmp_path, first):
    stamps = SPELLINGS[first:] + SPELLINGS[:first]
    assert times(tmp_path, stamps) == ([SIX] * len(stamps), [])


def test_seconds_and_milliseconds_may_be_mixed_far_into_a_file(tmp_path):
    stamps = [1359007200] * 6000 + [1359007200500, 1359007201]
    assert times(tmp_path, stamps)[0][-3:] == [SIX, SIX + SECOND // 2, SIX + SECOND]


def test_only_a_time_with_no_zone_is_in_the_timezone(tmp_path):
    stamps = ["2013-01-24 17:00:00", "2013-01-24T06:00:00Z", "1359007200"]
    assert times(tmp_path, stamps, timezone="Australia/Sydney") == ([SIX] * 3, [])


def test_a_date_that_reads_both_ways_is_refused(tmp_path):
    message = r"line 2: 03/04/2013 could be 3 April or 4 March. Set day_first in \[readings\]"
    with pytest.raises(UserError, match=message):
        times(tmp_path, ["03/04/2013 06:00"])
    assert times(tmp_path, ["03/04/2013 06:00"], day_first=False)[0] == [at(2013, 3, 4, 6)]


def test_a_later_file_may_show_the_order_of_day_and_month(tmp_path):
    save(tmp_path, table(["03/04/2013 06:00"]), "a.csv")
    save(tmp_path, table(["13/04/2013 06:00"]), "b.csv")
    assert read(tmp_path, None, READINGS)[0]["time"][0] == at(2013, 4, 3, 6)


def test_a_spreadsheets_day_numbers_need_time_unit(tmp_path):
    with pytest.raises(UserError, match="time_unit"):
        times(tmp_path, ["41298.25"])
    assert times(tmp_path, ["41298.25"], time_unit="excel")[0] == [SIX]


def test_time_format_reads_an_unusual_spelling(tmp_path):
    assert times(tmp_path, ["24012013 0600"], time_format="%d%m%Y %H%M")[0] == [SIX]


def test_the_order_of_rows_tells_the_repeated_hours_apart(tmp_path):
    clocks = ["00:30", "01:00", "01:30", "01:00", "01:30", "02:00"]
    found = times(tmp_path, [f"2013-10-27 {c}" for c in clocks], timezone="Europe/Dublin")
    assert found == ([at(2013, 10, 26, 23, 30) + i * HOUR // 2 for i in range(6)], [])


def test_hourly_readings_give_the_repeated_hour_twice(tmp_path):
    stamps = [f"2013-10-27 {hour:02}:00" for hour in (0, 1, 1, 2)]
    found = times(tmp_path, stamps, timezone="Europe/Dublin")
    assert found == ([at(2013, 10, 26, 23) + i * HOUR for i in range(4)], [])


def test_a_time_that_the_clocks_leave_open_or_skip_is_rejected(tmp_path):
    stamps = ["2013-10-27 01:30", "2013-03-31 01:30", "2013-03-31 02:30"]
    found, (twice, never) = times(tmp_path, stamps, timezone="Europe/Dublin")
    assert found == [at(2013, 3, 31, 1, 30)]
    assert "clocks go back" in twice
    assert "clocks skip" in never


@pytest.mark.parametrize("day", ["2013-07-24", "20130724", "24/07/2013", "41479"])
def test_a_trip_may_run_past_midnight(tmp_path, day):
    data = f"service_date,time,bus,lon,lat\n{day},23:50:00,b,1,2\n{day},25:10:00,b,1,2\n"
    rows, _ = read(tmp_path, data, timezone="Europe/Dublin")
    assert rows["time"].to_list() == [at(2013, 7, 24, 22, 50), at(2013, 7, 25, 0, 10)]


@pytest.mark.parametrize(
    "stamp",
    ["0", "-1", "1970-01-01 00:00:00", "9999-12-31 00:00", "1.35901E+15", "2013-02-30 06:00"],
)
def test_what_is_no_real_time_is_rejected(tmp_path, stamp):
    found, reasons = times(tmp_path, [SIX, stamp])
    assert (found, len(reasons)) == ([SIX], 1)
