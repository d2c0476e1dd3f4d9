import gzip
import json
import re

import pytest

from flows.dublin.city.tables import BUSES, READINGS
from liffey.errors import UserError
from liffey.formats.tables import TableSettings, read_blocks
from tests.liffey.formats.feeds.samples import (
    NOW,
    as_json,
    as_protobuf,
    notes,
    read,
    update,
    vehicle,
)


def recased(first):
    def spell(match):
        head, *rest = match[1].decode().split("_")
        return f'"{first(head)}{"".join(map(str.title, rest))}":'.encode()

    return lambda *entities: re.sub(rb'"(\w+)":', spell, as_json(*entities))


@pytest.mark.parametrize(
    "encode",
    [
        as_protobuf,
        as_json,
        recased(str.lower),
        recased(str.title),
        lambda *entities: gzip.compress(as_protobuf(*entities)),
        lambda *entities: as_json(*entities).decode().encode("utf-8-sig"),
        lambda *entities: as_json(*entities).decode().encode("utf-16"),
        lambda *entities: as_json(*entities).replace(b'"id": "7"', b'"id": 7'),
    ],
)
def test_every_encoding_gives_the_same_row(tmp_path, encode):
    trip = {"trip_id": "t1", "route_id": "r1", "direction_id": 0}
    bus = vehicle(trip=trip, congestion_level="CONGESTION", stop_id="s", current_status=1)
    rows, rejected = read(tmp_path, encode(bus), encode(update((3, 120))))
    assert not rejected
    assert rows == [
        {"_line": 1, "time": NOW * 10**6, "bus": "7", "lon": -6.25, "lat": 53.5, "line": "r1"}
        | {"pattern": "t1", "direction": "0", "delay": 120, "congestion": 1, "at_stop": 1}
    ]


@pytest.mark.parametrize(
    ("settings", "flags"),
    [
        ({}, [None, 0, 0, 1, 1]),
        ({"congestion_levels": [2, 3]}, [None, 0, 1, 1, 0]),
        ({"congestion_levels": []}, [None] * 5),
    ],
)
def test_level_zero_is_missing_and_the_rest_count_as_set(tmp_path, settings, flags):
    fleet = [vehicle(str(level), congestion_level=level) for level in range(5)]
    rows, _ = read(tmp_path, as_protobuf(*fleet), **settings)
    assert [row.get("congestion") for row in rows] == flags


def test_times_may_be_milliseconds_or_unset_but_not_from_the_future(tmp_path):
    times = {
        "s": NOW - 2,
        "ms": (NOW - 1) * 1000,
        "unset": 0,
        "2106": 2**32 - 1,
        "fast": NOW + 3600,
    }
    rows, rejected = read(tmp_path, as_protobuf(*(vehicle(*each) for each in times.items())))
    assert {row["bus"]: row["time"] / 1e6 - NOW for row in rows} == {"s": -2, "ms": -1, "unset": 0}
    assert rejected == ["time is later than the snapshot that lists it"] * 2


def test_a_stale_header_does_not_put_the_fleet_in_the_future(tmp_path):
    rows, _ = read(tmp_path, as_protobuf(vehicle("a"), vehicle("b"), time=NOW - 7200))
    assert len(rows) == 2


def test_unusable_vehicles_are_rejected_one_by_one(tmp_path):
    fleet = [
        vehicle("island", lon=0, lat=0),
        vehicle("nowhere", position={}),
        vehicle("", trip={}),
        vehicle("timeless", time=0),
        vehicle("wordy", lat="north"),
        vehicle("good"),
    ]
    rows, rejected = read(tmp_path, as_json(*fleet, time=0))
    assert [row["bus"] for row in rows] == ["good"]
    for reason, word in zip(rejected, ["0,0", "no lon", "no bus", "no time", "north"], strict=True):
        assert word in reason


def test_a_vehicle_with_no_id_is_named_by_plate_label_or_trip(tmp_path):
    whos = {"license_plate": "D-1", "label": "x"}, {"label": "SG5"}, {}
    rows, _ = read(tmp_path, as_protobuf(*(vehicle(vehicle=who) for who in whos)))
    assert [row["bus"] for row in rows] == ["D-1", "SG5", "trip:t1"]


def test_one_id_in_two_places_is_no_bus(tmp_path):
    rows, rejected = read(tmp_path, as_protobuf(vehicle(), vehicle(lat=53.6), vehicle("8")))
    assert [row["bus"] for row in rows] == ["8"]
    assert rejected == ["several vehicles share this id"] * 2


def test_a_bus_listed_under_its_next_trip_counts_once_across_midnight_too(tmp_path):
    def on(name, day, start, **fields):
        return vehicle(
            name, trip={"trip_id": name, "start_date": day, "start_time": start}, **fields
        )

    fleet = [
        on("next", "20231114", "25:10:00"),
        on("present", "20231115", "0:40:00"),
        on("beside it", "20231115", "02:00:00", time=NOW - 1),
    ]
    rows, rejected = read(tmp_path, as_protobuf(*fleet))
    assert [row["bus"] for row in rows] == ["beside it", "present"]
    assert rejected == ["repeats a bus under its next trip"]


def test_a_position_counts_once_however_often_and_in_whatever_order_it_is_listed(tmp_path):
    first = as_protobuf(vehicle("a"), vehicle("b"), update((1, 10)))
    second = as_protobuf(vehicle("a"), vehicle("b", NOW + 30), update((1, 999)), time=NOW + 30)
    rows, _ = read(tmp_path, second, first, first)
    assert [(row["bus"], row["delay"]) for row in rows] == [("a", 10), ("b", 10), ("b", 999)]


def test_each_snapshot_takes_the_nearest_updates_unless_they_are_old(tmp_path, caplog):
    snapshots = [as_protobuf(vehicle(time=NOW + s), time=NOW + s) for s in (0, 30, 900)]
    updates = [as_protobuf(update((1, s)), time=NOW + s) for s in (2, 32)]
    rows, _ = read(tmp_path, *snapshots, *updates)
    assert [row["delay"] for row in rows] == [2, 32, None]
    assert "delays are unknown" in caplog.text


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (as_protobuf(update((1, 5))), "trip updates but no vehicle positions"),
        (as_protobuf(vehicle())[:-3], "cut short"),
        (as_json(vehicle())[:-3], "cannot be read as JSON"),
        (gzip.compress(as_protobuf(vehicle()))[:-9], "truncated"),
        (b'{"entity": [' + b"[" * 100_000, "nested too deep"),
        (json.dumps({"entity": [{}] * 200_001}).encode(), "over 200,000 records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_useless_file_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(UserError, match=f"feed0.*{message}"):
        read(tmp_path, data)


def test_positions_are_refused_as_readings(tmp_path):
    (tmp_path / "feed.pb").write_bytes(as_protobuf(vehicle()))
    with pytest.raises(UserError, match=r"\[buses\]"):
        list(read_blocks(TableSettings(path=tmp_path / "feed.pb"), READINGS))


def test_the_irish_and_sydney_feeds(shared):
    def first(name):
        return next(read_blocks(TableSettings(path=shared / "data/gtfs-rt" / name), BUSES))

    irish, sydney = first("nta-json"), first("tfnsw")
    assert (len(irish.rows), len(irish.rejected), irish.rows["delay"].count()) == (677, 2, 642)
    assert len(sydney.rows) + len(sydney.rejected) == 4980
    assert sydney.rows.select("time", "lon", "lat").is_unique().all()
    assert "delay" not in first("nta-pb").rows


def test_json_may_have_numbers_for_ids_at_any_depth(tmp_path):
    stop = {"stop_id": 12, "arrival": {"delay": 400}}
    entities = vehicle(trip={"trip_id": 7}, stop_id=12), update(stop, trip={"trip_id": 7})
    assert read(tmp_path, as_json(*entities))[0][0]["delay"] == 400


def test_a_trip_update_that_cannot_be_read_is_a_doubt(tmp_path):
    found = notes(tmp_path, as_json(vehicle(), update((1, "soon"))))
    assert "soon" in found["doubt trip updates"]


def test_labels_that_are_destinations_do_not_name_vehicles(tmp_path):
    def bus(trip, label, time):
        return vehicle(
            time=time, lat=53 + trip, vehicle={"label": label}, trip={"trip_id": str(trip)}
        )

    first = as_protobuf(bus(0, "Zoo", NOW), bus(1, "Quay", NOW))
    second = as_protobuf(bus(0, "Zoo", NOW + 30), bus(2, "Zoo", NOW + 30), time=NOW + 30)
    rows, rejected = read(tmp_path, first, second)
    assert ([row["bus"] for row in rows], rejected) == (
        ["trip:0", "trip:1", "trip:0", "trip:2"],
        [],
    )


def test_feeds_that_come_in_turn_repeat_no_position(tmp_path):
    turns = [as_protobuf(vehicle("ab"[n % 2]), time=NOW + n) for n in range(4)]
    assert [row["bus"] for row in read(tmp_path, *turns)[0]] == ["a", "b"]


def test_two_feeds_that_use_one_id_are_a_doubt(tmp_path):
    turns = [as_protobuf(vehicle(time=NOW + n, lat=53 + n % 2), time=NOW + n) for n in range(6)]
    assert "vehicle 7" in notes(tmp_path, *turns)["doubt shared id"]
    assert "doubt shared id" not in notes(tmp_path, *turns[:3])
