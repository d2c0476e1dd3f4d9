from datetime import date

import numpy as np
import pytest

from tests.flows.dublin.timetable.scenes import (
    EIGHT,
    LOOP,
    LOOP_STOPS,
    STREET,
    degrees,
    delays,
    drive,
    gtfs,
    origin,
    run,
    steadily,
    trip,
)


def about(delay, calls=range(1, 8), within=6):
    return pytest.approx(dict.fromkeys(calls, delay), abs=within)


@pytest.mark.parametrize("late", [-120, 0, 97, 3000])
@pytest.mark.parametrize("shapes", [True, False])
def test_a_bus_at_the_planned_pace_has_one_delay_at_every_stop(tmp_path, late, shapes):
    assert delays(gtfs(tmp_path, shapes=shapes), steadily(late)) == about(late)


def test_a_visit_has_the_columns_of_tides(tmp_path):
    reports = drive((-60, 0), (0, 0), (50, 500), (110, 500), (360, 3000), (400, 3000), every=10)
    first, second, *_, last = run(gtfs(tmp_path), reports)["visits"].to_dicts()
    assert (first["actual_arrival_time"], last["actual_departure_time"]) == (None, None)
    assert second == second | {
        "service_date": date(2025, 6, 10),
        "trip_id_performed": "T",
        "trip_stop_sequence": 2,
        "scheduled_stop_sequence": 20,
        "vehicle_id": "a",
        "stop_id": "500_0",
        "schedule_arrival_time": EIGHT + 100,
        "line": "46",
    }
    times = second["actual_arrival_time"] - EIGHT, second["actual_departure_time"] - EIGHT
    assert (*times, second["dwell"]) == pytest.approx((50, 110, 60), abs=2)


def test_the_date_line_is_no_obstacle(tmp_path):
    assert delays(gtfs(tmp_path, lon=179.99), steadily(30, lon=179.99)) == about(30)


@pytest.mark.parametrize("late", [0, 500])
def test_a_loop_calls_twice_at_a_stop_and_ends_where_it_began(tmp_path, late):
    feed = gtfs(tmp_path, trip(way=LOOP, stops=LOOP_STOPS))
    visits = run(feed, steadily(late, 5400, way=LOOP))["visits"]
    assert visits["delay"].to_list() == pytest.approx([late] * 8, abs=6)
    assert visits["stop_id"].gather([0, 7, 1, 4]).to_list() == ["0_0"] * 2 + ["700_0"] * 2


def test_the_way_out_is_told_from_the_way_back_on_one_street(tmp_path):
    way = [(0, 0), (2000, 0), (0, 0)]
    feed = gtfs(tmp_path, trip(way=way, stops=[0, 600, 1200, 2000, 2800, 3400, 4000]))
    # So late that on its way out it would be punctual for the way back.
    found = delays(feed, steadily(500, 4000, way=way)[5:])
    assert found == about(500, range(3, 8), within=25)


@pytest.mark.parametrize("seed", range(3))
def test_noise_and_wild_positions_cost_only_seconds(tmp_path, seed):
    rng, reports = np.random.default_rng(seed), drive((-900, 0), (0, 0), (600, 3000), (700, 3000))
    for report in reports:
        report["lon"] += rng.normal(0, 12 / 67_000)
        report["lat"] += rng.normal(0, 12 / 111_000)
    reports[40]["lat"] += 0.05
    assert delays(gtfs(tmp_path), reports) == about(0, within=15)


def test_a_leap_along_the_route_makes_no_visit(tmp_path):
    reports = steadily()
    reports[6]["lon"], reports[6]["lat"] = degrees(1500, 1400)
    found = delays(gtfs(tmp_path), reports)
    assert found == about(0, found) and found.keys() >= {1, 3, 4, 5, 6, 7}


def test_stops_passed_in_a_gap_get_no_time(tmp_path):
    reports = [r for r in steadily() if not 150 < r["time"] - EIGHT < 450]
    assert delays(gtfs(tmp_path), reports) == about(0, [1, 2, 6, 7])
    assert delays(gtfs(tmp_path), reports, longest_gap=400) == about(0, within=20)


def test_stops_that_a_detour_leaves_out_get_no_time(tmp_path):
    way = [(0, 0), (800, 0), (800, 300), (1500, 300), (1500, 1500)]
    assert delays(gtfs(tmp_path), steadily(way=way)) == about(0, [1, 2, 5, 6, 7])


def test_a_bus_that_comes_to_its_first_stop_against_the_route_has_not_begun(tmp_path):
    reports = drive((-600, 1800), (-240, 0), (20, 0), (620, 3000), (680, 3000))
    assert delays(gtfs(tmp_path), reports) == about(20)


def test_a_bus_that_passes_some_stops_on_its_way_to_the_first_has_not_begun(tmp_path):
    reports = drive((-600, 300), (-480, 1200), (-300, 0), (20, 0), (620, 3000), (680, 3000))
    assert delays(gtfs(tmp_path), reports) == about(20)


def test_a_bus_that_goes_on_naming_a_finished_trip_makes_no_more_visits(tmp_path):
    reports = drive((-60, 0), (0, 0), (600, 3000), (660, 3000), (900, 0), (1500, 3000))
    assert delays(gtfs(tmp_path), reports) == about(0)


@pytest.mark.parametrize("layover", [0, 120])
def test_the_terminus_is_timed_though_no_report_of_the_trip_is_there(tmp_path, layover):
    back = STREET[::-1]
    feed = gtfs(tmp_path, trip(), trip("U", 8 * 3600 + 600 + layover, back))
    reports = drive((-45, 0), (0, 0), (600, 3000))
    reports += drive(
        (615, 0 if layover else 75), (615 + layover, 75), (1200 + layover, 3000), way=back, trip="U"
    )
    visits = run(feed, reports)["visits"]
    assert visits["trip_stop_sequence"].to_list()[5:9] == [6, 7, 1, 2]
    assert visits["delay"][6] == pytest.approx(0, abs=15)


@pytest.mark.parametrize(
    ("day", "leaves"),
    [
        (date(2025, 6, 10), 23.95),
        (date(2025, 6, 10), 25.5),
        (date(2025, 3, 29), 24.95),  # The clocks go forward during the trip.
        (date(2025, 3, 30), 0.5),  # This service day begins at 23:00 the day before.
        (date(2025, 10, 25), 25.95),
        (date(2025, 10, 26), 9),
    ],
)
def test_trips_past_midnight_and_clock_changes_keep_their_service_day(tmp_path, day, leaves):
    feed = gtfs(tmp_path, trip(leaves=round(leaves * 3600)))
    visits = run(feed, steadily(40, start=origin(day) + round(leaves * 3600)))["visits"]
    assert visits["delay"].to_list() == pytest.approx([40] * 7, abs=6)
    assert set(visits["service_date"]) == {day}


def by_frequency(exact, headway=600):
    head = "trip_id,start_time,end_time,headway_secs,exact_times"
    return {"frequencies": f"{head}\nT,06:00:00,25:00:00,{headway},{exact}\n"}


def test_a_run_by_frequency_is_told_by_when_it_left_or_by_its_start_time(tmp_path):
    feed = gtfs(tmp_path, trip(leaves=0), **by_frequency(1))
    reports = steadily(70) + steadily(1200 - 30, bus="b") + steadily(59_400, bus="c")
    reports += steadily(560, bus="d", start_time="08:00:00")
    visits = run(feed, reports)["visits"]
    assert visits["delay"].to_list() == pytest.approx(np.repeat([70, -30, 0, 560], 7), abs=6)
    assert set(visits["service_date"]) == {date(2025, 6, 10)}


def test_each_lap_of_a_loop_that_only_keeps_a_headway_has_visits_and_no_delay(tmp_path):
    feed = gtfs(tmp_path, trip(way=LOOP, stops=LOOP_STOPS), **by_frequency(0))
    found = run(feed, steadily(0, 5400, way=LOOP) + steadily(1230, 5400, way=LOOP))
    visits = found["visits"]
    assert visits["trip_stop_sequence"].to_list() == [*range(1, 9)] * 2
    assert visits["trip_start_time"].unique().sort().to_list() == pytest.approx(
        [EIGHT, EIGHT + 1230], abs=10
    )
    assert visits["schedule_arrival_time"].count() == found["reports"]["delay"].count() == 0


@pytest.mark.parametrize(
    "reports",
    [steadily(trip="unknown"), steadily(trip=""), steadily(6 * 3600), steadily(lon=-6.0)],
    ids=["unknown trip", "no trip", "another time", "another place"],
)
def test_a_bus_that_is_not_on_a_known_trip_gets_nothing(tmp_path, reports):
    found = run(gtfs(tmp_path), reports)
    assert (len(found["visits"]), found["reports"]["delay"].count()) == (0, 0)


def test_a_shape_that_does_not_fit_the_stops_is_passed_over(tmp_path):
    feed = gtfs(tmp_path)
    head, *points = (feed / "shapes.txt").read_text().splitlines()
    backwards = [f"T,{9 - n},{line.split(',', 2)[2]}" for n, line in enumerate(points)]
    (feed / "shapes.txt").write_text("\n".join([head, *backwards]))
    assert delays(feed, steadily(50)) == about(50)


def test_a_shape_that_only_joins_the_stops_allows_for_bends(tmp_path):
    corners = [(600 * n, 0) for n in range(4)]
    feed = gtfs(tmp_path, trip(way=corners, stops=[0, 600, 1200, 1800]))
    road = [(0, 0), (600, 0), (600, 150), (1200, 150), (1200, 0), (1800, 0)]
    assert delays(feed, steadily(0, 2100, way=road)).keys() == {1, 2, 3, 4}


def test_a_stop_that_is_far_from_the_shape_or_nowhere_gets_no_time(tmp_path):
    feed = gtfs(tmp_path)
    lines = (feed / "stops.txt").read_text().splitlines()
    lines[3], lines[5] = "1000_0,0,0", "1500_500,{},{}".format(*degrees(3000, 500))
    (feed / "stops.txt").write_text("\n".join(lines))
    assert delays(feed, steadily()) == about(0, [1, 2, 4, 6, 7])
