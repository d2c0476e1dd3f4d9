import zipfile

import pytest

from flows.dublin.city.tables import BUSES, PLACES
from liffey.errors import UserError
from liffey.formats.tables import TableSettings, read_table
from tests.liffey.formats.feeds.samples import as_protobuf, read, static_feed, update, vehicle

STOPS = (
    "\ufeffstop_id,stop_code,stop_name,stop_lat,stop_lon,location_type\r\n"
    '007,1,"Quay, north",53.35,-6.26,\r\n'
    "st,,Station,53.36,-6.27,1\r\nnode,,,,,3\r\n8,2,Lost,0,0,0\r\n"
)


@pytest.mark.parametrize("name", ["gtfs.zip", "unpacked"])
def test_stops_are_places(tmp_path, name):
    with zipfile.ZipFile(static_feed(tmp_path / "gtfs.zip", stops=STOPS)) as archive:
        archive.extractall(tmp_path / "unpacked")
    block = read_table(TableSettings(path=tmp_path / name), PLACES)
    assert block.rows.rows() == [(2, "007", -6.26, 53.35, "Quay, north")]
    assert block.rejected["line"].to_list() == [5]


def test_lines_get_their_public_names(tmp_path):
    routes = (
        "route_id,agency_id,route_short_name,route_long_name\n"
        "r1,DB,046,Park\nr2,DB,,Airport\nr3,DB,1,\nr4,GA,1,\n"
    )
    gtfs = static_feed(tmp_path / "gtfs.zip", routes=routes)
    trips = [{"trip_id": "t1"}, *({"route_id": f"r{n}"} for n in range(2, 6))]
    fleet = [vehicle(str(i), trip=trip) for i, trip in enumerate(trips)]
    rows, _ = read(tmp_path, as_protobuf(*fleet), gtfs=gtfs)
    assert [row["line"] for row in rows] == ["046", "Airport", "1 (DB)", "1 (GA)", "r5"]
    assert [row["operator"] for row in rows] == ["DB", "DB", "DB", "GA", None]


def test_a_wrong_static_feed_is_named(tmp_path):
    gtfs = static_feed(tmp_path / "gtfs.zip")
    with pytest.raises(UserError, match="static GTFS feed, which has no buses"):
        read_table(TableSettings(path=gtfs), BUSES)
    with pytest.raises(UserError, match=r"gtfs\.zip has no stop_times\.txt"):
        read(tmp_path, as_protobuf(vehicle(), update((1, 5))), gtfs=gtfs)
    with pytest.raises(UserError, match=r"gone\.zip"):
        read(tmp_path, as_protobuf(vehicle()), gtfs=tmp_path / "gone.zip")
