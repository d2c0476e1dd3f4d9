import pytest

from tests.flows.dublin.timetable.scenes import (
    EIGHT,
    LOOP,
    LOOP_STOPS,
    STREET,
    gtfs,
    run,
    steadily,
    trip,
)


def service(tmp_path, lates, headway=600, more=(), files=None, **fields):
    """Buses that are each so many seconds late. None is one that does not run."""
    trips = [trip(f"T{n}", 8 * 3600 + n * headway, **fields) for n in range(len(lates))]
    way, length = trips[0]["way"], trips[0]["stops"][-1]
    reports = [
        report
        for n, late in enumerate(lates)
        if late is not None
        for report in steadily(n * headway + late, length, way=way, bus=f"b{n}", trip=f"T{n}")
    ]
    return gtfs(tmp_path, *trips, *more, **files or {}), reports


def uneven(feed, reports, **settings):
    return run(feed, reports, **settings)["intervals"].select("fluent", "entity").rows()


@pytest.mark.parametrize(
    ("lates", "found"),
    [
        ([0, 60, -30, 100], []),
        ([400, 400, 400, 400], []),
        ([0, 0, 540, 0], ["bunching", "headway_gap"]),
        ([0, 0, 660, 0], ["bunching", "headway_gap"]),
        ([0, None, 0, 0], ["headway_gap"]),
        ([500, 0, 0, 0], ["bunching"]),
    ],
)
def test_headways_are_judged_against_the_plan(tmp_path, lates, found):
    assert uneven(*service(tmp_path, lates)) == [(fluent, "46|0") for fluent in found]


def test_bunching_holds_from_the_second_stop_until_five_minutes_after_the_last(tmp_path):
    [span] = run(*service(tmp_path, [540, 0, 0]))["intervals"].to_dicts()
    assert [span[name] / 1e6 - EIGHT for name in ("start", "time")] == [810, 1410]


def test_lines_that_run_seldom_are_not_judged(tmp_path):
    scene = service(tmp_path, [0, None, 0], headway=3600)
    assert uneven(*scene) == []
    assert uneven(*scene, longest_headway=3600) == [("headway_gap", "46|0")]


def test_a_loop_does_not_bunch_with_itself(tmp_path):
    assert uneven(*service(tmp_path, [0, 0, 0], 500, way=LOOP, stops=LOOP_STOPS)) == []


def test_the_plan_is_that_of_the_line_the_direction_and_the_day(tmp_path):
    between = 8 * 3600 + 300
    more = [
        *(trip(f"sunday{n}", between + 600 * n, service="sunday") for n in range(3)),
        *(trip(f"other{n}", between + 600 * n, route="Q") for n in range(3)),
        *(trip(f"back{n}", between + 600 * n, STREET[::-1], direction=1) for n in range(3)),
    ]
    files = {"calendar_dates": "service_id,date,exception_type\nS,20250610,1\nsunday,20250615,1\n"}
    assert uneven(*service(tmp_path, [0, 0, 0], more=more, files=files)) == []


def test_a_bus_on_a_trip_that_the_timetable_lacks_may_fill_a_gap(tmp_path):
    feed, reports = service(tmp_path, [0, None, 0])
    assert uneven(feed, reports + steadily(600, bus="x", trip="new", line="46")) == []


def test_a_bus_that_was_silent_for_a_while_leaves_no_gap(tmp_path):
    feed, reports = service(tmp_path, [0, 0, 0])
    heard = [r for r in reports if r["bus"] != "b1" or not 650 < r["time"] - EIGHT < 1150]
    assert uneven(feed, heard) == []


def test_runs_that_only_keep_a_headway_are_judged_by_it(tmp_path):
    head = "trip_id,start_time,end_time,headway_secs"
    feed = gtfs(tmp_path, frequencies=f"{head}\nT,6:00:00,22:00:00,600\n")

    def leaving(*times):
        return [report for t in times for report in steadily(t, bus=str(t))]

    assert uneven(feed, leaving(200, 830, 1390)) == []
    assert [name for name, _ in uneven(feed, leaving(200, 1400, 1460))] == [
        "bunching",
        "headway_gap",
    ]
