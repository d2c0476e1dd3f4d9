from datetime import UTC, datetime

import pytest

from tests.liffey.formats.feeds.samples import (
    NOW,
    as_json,
    as_protobuf,
    notes,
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


TEN = 1_709_287_200  # 2024-03-01 10:00 UTC
STOP_TIMES = (
    "trip_id,arrival_time,departure_time,stop_id,stop_sequence\n"
    "t1,09:50:00,10:00:00,a,1\nt1,,,b,2\nt1,10:20:00,10:20:00,c,3\n"
)
STOPS = "stop_id,stop_lat,stop_lon\na,53.30,-6\nb,53.31,-6\nc,53.34,-6\n"
AT_B = {"stop_sequence": 2, "arrival": {"time": TEN + 330}}
BY_START = {"route_id": "r1", "direction_id": 0, "start_date": "20240301", "start_time": "10:00:00"}
MODIFIED = {"modified_trip": {"modifications_id": "m", "affected_trip_id": "t1"}}


def t1(relation, **fields):
    return {"trip_id": "t1", "schedule_relationship": relation, **fields}


@pytest.mark.parametrize(
    ("trip", "updates", "delay"),
    [
        ({"trip_id": "t1"}, [update(AT_B)], 30),
        (BY_START, [update(AT_B, trip=BY_START)], 30),
        (BY_START, [update(AT_B)], 30),
        ({"trip_id": "t1"}, [update(AT_B, trip=t1(0, start_time="09:50:00"))], 30),
        ({}, [update(AT_B, vehicle={"id": "7"})], 30),
        ({"route_id": "r2"}, [update(AT_B, vehicle={"id": "7"}, trip=t1(0, route_id="r1"))], None),
        (
            {"trip_id": "t2"},
            [update(AT_B, trip_properties={"trip_id": "t2", "start_time": "09:59:00"})],
            90,
        ),
        (MODIFIED, [update((2, 5)), update((2, 7), trip=MODIFIED)], 7),
        ({"trip_id": "t1"}, [update((2, 5)), update((2, 7), trip=MODIFIED)], 5),
        (t1("REPLACEMENT"), [update(AT_B, trip=t1("REPLACEMENT"))], None),
        (t1("NEW"), [update(at(2, TEN + 999, 12), trip=t1("NEW"))], 12),
        (t1("UNSCHEDULED"), [update((2, 5), trip=t1("UNSCHEDULED"))], None),
        ({"trip_id": "t1"}, [update((2, 5), timestamp=TEN - 7200)], None),
    ],
)
def test_the_ways_to_name_a_trip(tmp_path, trip, updates, delay):
    gtfs = static_feed(tmp_path / "gtfs.zip", stop_times=STOP_TIMES, stops=STOPS)
    bus = vehicle(time=TEN + 300, trip=trip, current_stop_sequence=2)
    assert delays(tmp_path, bus, *updates, time=TEN + 300, gtfs=gtfs) == [delay]


@pytest.mark.parametrize(("exact", "delay"), [(1, -570), (0, None)])
def test_only_exact_frequencies_are_a_schedule(tmp_path, exact, delay):
    runs = (
        f"trip_id,start_time,end_time,headway_secs,exact_times\nt1,6:00:00,22:00:00,600,{exact}\n"
    )
    gtfs = static_feed(tmp_path / "g.zip", stop_times=STOP_TIMES, stops=STOPS, frequencies=runs)
    trip = t1(0, start_time="10:10:00")
    entities = vehicle(time=TEN + 300, trip=trip), update(AT_B, trip=trip)
    assert delays(tmp_path, *entities, time=TEN + 300, gtfs=gtfs) == [delay]


def test_a_vehicle_that_still_names_a_trip_long_over_has_no_delay(tmp_path):
    assert delays(tmp_path, vehicle(), update(at(9, NOW - 3 * 3600, 400))) == [None]


@pytest.mark.parametrize(
    ("fields", "delay"),
    [
        ({"current_stop_sequence": 4}, -200),
        ({"current_stop_sequence": 4, "current_status": "STOPPED_AT"}, 0),
        ({"current_stop_sequence": 8}, 0),
    ],
)
def test_a_stop_that_is_reached_gives_the_delay_of_its_departure(tmp_path, fields, delay):
    stop = {"stop_sequence": 4, "arrival": {"delay": -200}, "departure": {"delay": 0}}
    assert delays(tmp_path, vehicle(**fields), update(stop)) == [delay]


def test_stops_may_be_named_by_id_alone(tmp_path):
    stops = [{"stop_id": name, "arrival": {"delay": d}} for name, d in (("a", 20), ("c", 900))]
    assert delays(tmp_path, vehicle(stop_id="a"), update(*stops)) == [20]
    gtfs = static_feed(tmp_path / "gtfs.zip", stop_times=STOP_TIMES, stops=STOPS)
    bus = vehicle(time=TEN, stop_id="b")
    assert delays(tmp_path, bus, update(*stops), time=TEN, gtfs=gtfs) == [20]


def fleet(time=NOW):
    return as_protobuf(*(vehicle(name, time, trip={"trip_id": name}) for name in "ab"), time=time)


def late(name, delay, **fields):
    return {"id": name, **update((1, delay), trip={"trip_id": name}, **fields)}


def delays_of(folder, *documents):
    return [row.get("delay") for row in read(folder, *documents)[0]]


def test_differential_messages_change_single_entities(tmp_path):
    changes = [late("a", 10), late("b", 20), late("a", 30), {"id": "b", "is_deleted": True}]
    sent = zip(changes, (-2, -1, 598, 599), strict=True)
    messages = [as_protobuf(e, time=NOW + s, incrementality="DIFFERENTIAL") for e, s in sent]
    snapshots = fleet(), fleet(NOW + 290), fleet(NOW + 600)
    assert delays_of(tmp_path, *messages, *snapshots) == [10, 20, 10, 20, 30, None]


@pytest.mark.parametrize("offsets", [(0, 0), (-20, -1), (1, 9)])
def test_the_updates_of_two_feeds_are_both_used(tmp_path, offsets):
    messages = [as_protobuf(late(n, 400), time=NOW + s) for n, s in zip("ab", offsets, strict=True)]
    assert delays_of(tmp_path, fleet(), *messages) == [400, 400]


def test_a_whole_dataset_replaces_the_one_before(tmp_path):
    old, new = as_protobuf(late("a", 1), late("b", 2), time=NOW - 30), as_protobuf(late("a", 3))
    assert delays_of(tmp_path, fleet(), old, new) == [3, None]


def test_messages_with_no_time_are_paired_by_their_entities(tmp_path):
    documents = []
    for hour in 2, 0, 1:
        time = NOW + 3600 * hour
        documents.append(as_json(late("t1", hour, timestamp=time), time=0))
        documents.append(as_protobuf(vehicle(time=time), time=0))
    assert delays_of(tmp_path, *documents) == [0, 1, 2]


def test_the_delay_of_a_shared_trip_goes_to_the_vehicle_that_moves(tmp_path):
    snapshots = [
        as_protobuf(
            vehicle("running", NOW + s, lon=-6.25 + s / 10_000),
            vehicle("parked", NOW + s, lat=53.4),
            update((1, 500)),
            time=NOW + s,
        )
        for s in (0, 30, 60)
    ]
    assert delays_of(tmp_path, *snapshots) == [None, None, 500, None, 500, None]
    assert "claim trip t1" in notes(tmp_path, snapshots[0])["doubt shared trip"]
