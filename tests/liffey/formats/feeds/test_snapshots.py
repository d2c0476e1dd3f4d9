import zipfile

import pytest

from flows.dublin.city.tables import BUSES
from liffey.errors import UserError
from liffey.formats.feeds import gtfs_message
from liffey.formats.tables import TableSettings, read_blocks
from tests.liffey.formats.feeds.samples import (
    NOW,
    activity,
    as_json,
    as_protobuf,
    as_siri,
    read,
    update,
    vehicle,
)


def test_a_zip_file_may_hold_many_snapshots(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "day.zip", "w") as archive:
        archive.writestr("a.pb", as_protobuf(vehicle(time=NOW + 30), time=NOW + 30))
        archive.writestr("b.pb", as_protobuf(vehicle()))
        archive.writestr("c.pb", as_protobuf(update((1, 60))))
    blocks = list(read_blocks(TableSettings(path=path), BUSES))
    assert [(b.source, *b.rows["delay"]) for b in blocks] == [
        ("day.zip/b.pb", 60),
        ("day.zip/a.pb", 60),
    ]
    assert "latest listed stop" in blocks[0].notes["delay"]


def test_a_feed_that_is_mostly_unusable_is_refused(tmp_path):
    lost = as_siri(*(activity(bus, lon=0, lat=0) for bus in range(50)))
    with pytest.raises(UserError, match=r"feed0, record 1: position 0,0.* 50 of 51 records"):
        read(tmp_path, lost, as_siri(activity()))
    working = as_siri(*map(activity, range(30)))
    assert len(read(tmp_path, lost, working, working)[0]) == 30


def test_offsets_tell_the_two_passes_of_the_repeated_hour_apart(tmp_path):
    stamps = [f"2023-10-29T01:30:00{zone}" for zone in ("+01:00", "+00:00", "")]
    deliveries = (as_siri(activity(time=stamp), time=stamp) for stamp in stamps)
    (first, second), [reason] = read(tmp_path, *deliveries, timezone="Europe/Dublin")
    assert second["time"] - first["time"] == 3600 * 10**6
    assert "hour that repeats" in reason


@pytest.mark.parametrize(
    "make",
    [
        lambda: as_protobuf(vehicle()) + b"\x12\x00" * 30_000_000,
        lambda: as_json(vehicle())[:-2] + b",{}" * 4_000_000 + b"]}",
    ],
    ids=["protobuf", "json"],
)
def test_too_many_records_are_refused_before_they_are_parsed(make, monkeypatch):
    data = make()
    monkeypatch.setattr("google.transit.gtfs_realtime_pb2.FeedMessage", None)
    monkeypatch.setattr(gtfs_message, "json", None)
    with pytest.raises(UserError, match="the limit for one snapshot"):
        gtfs_message.parse(data, "feed")
