from datetime import date

import pytest

from liffey.errors import UserError
from liffey.formats.feeds.timetable import Timetable, open_timetable
from tests.liffey.formats.feeds.samples import static_feed

HEAD = "trip_id,arrival_time,departure_time,stop_id,stop_sequence\n"
TIDY = HEAD + "t1,08:00:00,08:01:00,a,1\nt1,,,b,2\nt1,,,c,9\nt1,08:11:00,,d,10\n"
STOPS = "stop_id,stop_lat,stop_lon\na,53.30,-6\nb,53.31,-6\nc,53.33,-6\nd,53.40,-6\n"


@pytest.mark.parametrize(
    "text",
    [
        TIDY,
        "\ufeff" + TIDY.replace("\n", "\r\n"),
        TIDY.replace(",", ", "),
        TIDY.replace("t1", '"t1"').replace("08:", "8:"),
        TIDY.replace(":00,", ","),
        HEAD + "".join(TIDY.splitlines(keepends=True)[:0:-1]),
        TIDY + "gone,09:00:00,09:00:00,a,1\nt1,,,e,11\n",
    ],
    ids=["tidy", "windows", "spaces", "quotes", "no seconds", "reversed", "strays"],
)
def test_calls_are_ordered_and_blank_times_go_by_distance(tmp_path, text):
    timetable = Timetable(static_feed(tmp_path / "g.zip", stop_times=text, stops=STOPS))
    calls = timetable.calls
    assert timetable.stops["stop_id"].gather(calls.stop).to_list() == list("abcd")
    assert (calls.arrival - 8 * 3600).tolist() == [0, 120, 240, 660]
    assert (calls.departure - 8 * 3600).tolist() == [60, 120, 240, 660]


@pytest.mark.parametrize("odd", ["", "\n", 't1,9:00:00,9:00:00,a,99999,5" wide\n', "t1\n"])
@pytest.mark.parametrize("form", ["{}", '"{}"', " {}"])
def test_a_large_file_reads_as_a_small_one_does(tmp_path, odd, form):
    def line(n):
        return ",".join(map(form.format, ("t1", "8:00:00", "", "abcd"[n % 4], n, "x"))) + "\n"

    lines = [line(n) for n in range(6000)]
    lines.insert(5000, odd)
    text = HEAD.replace("\n", ",stop_headsign\n") + "".join(lines)
    calls = Timetable(static_feed(tmp_path / "g.zip", stop_times=text, stops=STOPS)).calls
    assert calls.sequence.tolist() == [*range(6000), *[99999] * ("wide" in odd)]
    assert set(calls.departure[:6000]) == {8 * 3600}
    assert calls.stop[-4 - ("wide" in odd) :][:4].tolist() == [1, 2, 3, 4]


def test_a_clock_that_starts_again_at_midnight_runs_on(tmp_path):
    text = HEAD + "t1,23:50:00,23:50:00,a,1\nt1,23:59:00,00:01:00,b,2\nt1,00:10:00,,c,3\n"
    calls = Timetable(static_feed(tmp_path / "g.zip", stop_times=text)).calls
    assert (calls.departure - 86_400).tolist() == [-600, 60, 600]


def test_the_calendar_has_exceptions(tmp_path):
    days = "monday,tuesday,wednesday,thursday,friday,saturday,sunday"
    files = {
        "calendar": f"service_id,{days},start_date,end_date\nw,1,1,1,1,1,0,0,20250601,20250630\n",
        "calendar_dates": "service_id,date,exception_type\nw,20250602,2\nx,20250602,1\n",
    }
    timetable = Timetable(static_feed(tmp_path / "g.zip", **files))
    found = [timetable.services(date(2025, *day)) for day in ((6, 2), (6, 7), (6, 30), (7, 1))]
    assert found == [{"x"}, set(), {"w"}, set()]
    assert Timetable(static_feed(tmp_path / "h.zip", calendar="")).services(date.min) is None


def test_a_feed_is_shared_until_it_changes(tmp_path):
    first = open_timetable(path := static_feed(tmp_path / "g.zip"))
    assert open_timetable(path) is first
    assert open_timetable(static_feed(path, stops=STOPS)) is not first
    with pytest.raises(UserError, match=r"gone\.zip.*Check gtfs"):
        open_timetable(tmp_path / "gone.zip")
