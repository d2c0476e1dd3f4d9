import pytest

from tests.flows.dublin.timetable.scenes import EIGHT, drive, gtfs, run, steadily, trip


def by_second(feed, reports, column="delay"):
    found = run(feed, reports)["reports"]
    return dict(zip(found["time"] - EIGHT, found[column], strict=True))


def test_the_delay_grows_while_a_bus_stands_between_stops(tmp_path):
    delay = by_second(gtfs(tmp_path), drive((0, 0), (150, 750), (270, 750), (720, 3000)))
    assert [delay[t] for t in (120, 180, 270, 600)] == pytest.approx([0, 30, 120, 120], abs=1)


def test_waiting_for_the_time_to_leave_is_not_being_early(tmp_path):
    feed = gtfs(tmp_path, trip(waits={2: 300}))
    delay = by_second(feed, drive((-600, 0), (60, 0), (240, 1000), (510, 1000), (900, 3000)))
    assert [delay[t] for t in (-600, -30, 60, 300, 480)] == [0, 0, 60, 0, 0]


def test_a_bus_that_never_leaves_is_late_for_half_an_hour_and_then_parked(tmp_path):
    delay = by_second(gtfs(tmp_path), drive((0, 0), (3600, 0)))
    assert (delay[1800], delay[1830]) == (1800, None)


def test_there_is_no_delay_after_the_last_stop(tmp_path):
    delay = by_second(gtfs(tmp_path), drive((0, 0), (600, 3000), (1500, 3000)))
    assert [t for t in delay if delay[t] is not None][-1] == 600


@pytest.mark.parametrize("to", [1200, 300], ids=["parked", "going the other way"])
def test_a_bus_on_the_route_that_makes_no_headway_has_no_delay(tmp_path, to):
    assert set(by_second(gtfs(tmp_path), drive((0, 1200), (900, to))).values()) == {None}


def test_a_delay_that_the_feed_gives_wins(tmp_path):
    reports = steadily(90)
    reports[8]["delay"] = -7.0
    found = run(gtfs(tmp_path), reports)["reports"][7:10]
    assert found["delay"].to_list() == pytest.approx([90, -7, 90], abs=1)


def test_a_pattern_stands_in_for_a_missing_trip(tmp_path):
    assert by_second(gtfs(tmp_path), steadily(90, trip="", pattern="T"))[300] == 90


def test_trains_are_known_by_their_trip_or_else_by_their_line(tmp_path):
    feed = gtfs(tmp_path, trip(), trip("U", route="M"))
    kinds = [("T", "Metro"), ("U", ""), ("?", "Metro"), ("?", "M"), ("?", "46")]
    reports = [steadily(bus=str(n), trip=t, line=line)[0] for n, (t, line) in enumerate(kinds)]
    assert run(feed, reports)["reports"]["off_road"].to_list() == [0, 1, 1, 1, 0]
