from datetime import UTC, datetime

import pytest

from tests.liffey.formats.feeds.samples import (
    NOW,
    as_protobuf,
    read,
    static_feed,
    update,
    vehicle,
)

NO_DATA = {"stop_sequence": 10, "schedule_relationship": "NO_DATA"}
SKIPPED = {"stop_sequence": 5, "schedule_relationship": "SKIPPED", "arrival": {"delay": 1}}


def delays(folder, *entities, time=NOW, **settings):
    rows, _ = read(folder, as_protobuf(*entities, time=time), **settings)
    return [row.get("delay") for row in rows]


def at(sequence, time, delay):
    return {"stop_sequence": sequence, "departure": {"time": time, "delay": delay}}


@pytest.mark.parametrize(("stop", "delay"), [(1, 300), (3, 300), (7, 300), (9, 60), (11, None)])
def test_a_delay_holds_until_the_next_listed_stop(tmp_path, stop, delay):
    trip = update((3, 300), SKIPPED, (8, 60), NO_DATA)
    assert delays(tmp_path, vehicle(current_stop_sequence=stop), trip) == [delay]


@pytest.mark.parametrize(
    ("fields", "trip", "delay"),
    [
        ({}, update((1, 5), (9, 70), NO_DATA), 70),
        ({}, update((1, 5), delay=-40), -40),
        ({"current_stop_sequence": 2}, update((3, 5), delay=40), 40),
        ({"current_stop_sequence": 3}, update((3, 0), delay=40), 0),
        ({"stop_id": "b"}, update({**at(2, 0, 9), "stop_id": "b"}, (5, 70)), 9),
        ({}, update(at(1, NOW - 90, 5), at(2, NOW - 9, 6), at(3, NOW + 60, 7)), 6),
        ({}, update(at(1, NOW + 9, 5), at(2, NOW + 60, 7)), 5),
        ({}, update({"arrival": {"time": NOW + 60, "scheduled_time": NOW}}), 60),
        ({}, update({"stop_sequence": 1, "arrival": {"time": NOW}}), None),
        ({}, update((1, 5), trip={"trip_id": "t1", "schedule_relationship": "CANCELED"}), None),
        ({}, update((1, 5), trip={"trip_id": "t0"}, trip_properties={"trip_id": "t1"}), 5),
        ({"trip": {}}, update((1, 5), trip={"direction_id": 0}), None),
    ],
)
def test_which_delay_is_taken(tmp_path, fields, trip, delay):
    assert delays(tmp_path, vehicle(**fields), trip) == [delay]


def test_two_vehicles_on_one_trip_keep_their_own_delays(tmp_path):
    fleet = vehicle("a"), vehicle("b", lat=53.6), vehicle("c", lat=53.7)
    updates = update((1, 10), vehicle={"id": "a"}), update((1, 20), vehicle={"id": "b"})
    assert delays(tmp_path, *fleet, *updates) == [10, 20, None]


@pytest.mark.parametrize("name", [{"trip_id": "t1"}, {"route_id": "r1", "direction_id": 1}])
def test_a_trip_past_midnight_is_matched_to_its_own_day(tmp_path, name):
    def run(day, start):
        return {**name, "start_date": day, "start_time": start}

    updates = [update((1, d), trip=run(f"202311{d}", "25:10:00")) for d in (13, 14)]
    assert delays(tmp_path, vehicle(trip=run("20231115", "1:10:00")), *updates) == [14]


@pytest.mark.parametrize(
    ("day", "leaves"),
    [
        ("20231114", datetime(2023, 11, 15, 1, 10)),
        ("", datetime(2023, 11, 15, 1, 10)),
        ("20230714", datetime(2023, 7, 15, 0, 10)),
        ("20231029", datetime(2023, 10, 30, 1, 10)),  # The clocks went back that day.
    ],
)
def test_the_timetable_shows_where_a_trip_past_midnight_is(tmp_path, day, leaves):
    stop_times = (
        "trip_id,arrival_time,departure_time,stop_id,stop_sequence\n"
        "t1,25:50:00,25:50:00,d,10\nt1,25:10:00,25:10:00,a,1\nt1,,,b,2\nt1,25:20:00,,c,3\n"
    )
    gtfs = static_feed(tmp_path / "gtfs.zip", stop_times=stop_times)
    start = int(leaves.replace(tzinfo=UTC).timestamp())
    trip, now = {"trip_id": "t1", "start_date": day}, start + 900
    stops = (1, 30), {"stop_id": "c", "arrival": {"time": start + 600 + 45}}, (10, 500)
    entities = vehicle(time=now, trip=trip), update(*stops, trip=trip)
    assert delays(tmp_path, *entities, time=now, gtfs=gtfs) == [45]
