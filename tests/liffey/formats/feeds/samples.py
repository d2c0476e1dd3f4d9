"""Small feed documents, made up for tests."""

import json
import zipfile

import polars as pl
from google.protobuf.json_format import ParseDict
from google.transit.gtfs_realtime_pb2 import FeedMessage

from flows.dublin.city.tables import BUSES
from liffey.formats.tables import TableSettings, read_blocks

NOW = 1_700_000_000  # 2023-11-14 22:13:20 UTC


def vehicle(bus="7", time=NOW, lon=-6.25, lat=53.5, trip=None, **fields):
    position = {"longitude": lon, "latitude": lat}
    trip = {"trip_id": "t1", "route_id": "r1"} if trip is None else trip
    known = {"vehicle": {"id": bus}, "timestamp": time, "position": position, "trip": trip}
    return {"vehicle": {**known, **fields}}


def update(*stops, trip=None, **fields):
    """Each stop is (sequence, delay), or its fields."""
    stops = [
        s if isinstance(s, dict) else {"stop_sequence": s[0], "arrival": {"delay": s[1]}}
        for s in stops
    ]
    return {"trip_update": {"trip": trip or {"trip_id": "t1"}, "stop_time_update": stops, **fields}}


def as_json(*entities, time=NOW, **header):
    header |= {"gtfs_realtime_version": "2.0", "timestamp": time}
    numbered = [{"id": str(i), **entity} for i, entity in enumerate(entities)]
    return json.dumps({"header": header, "entity": numbered}).encode()


def as_protobuf(*entities, time=NOW, **header):
    feed = ParseDict(json.loads(as_json(*entities, time=time, **header)), FeedMessage())
    return feed.SerializePartialToString()


def activity(bus="7", time="2023-11-14T22:13:20Z", lon=-6.25, lat=53.5, extra=""):
    return (
        f"<VehicleActivity><RecordedAtTime>{time}</RecordedAtTime><MonitoredVehicleJourney>"
        f"<VehicleLocation><Longitude>{lon}</Longitude><Latitude>{lat}</Latitude>"
        f"</VehicleLocation><VehicleRef>{bus}</VehicleRef>{extra}"
        "</MonitoredVehicleJourney></VehicleActivity>"
    )


def as_siri(*activities, time="2023-11-14T22:13:20Z"):
    return (
        '<Siri xmlns="http://www.siri.org.uk/siri"><ServiceDelivery>'
        f"<ResponseTimestamp>{time}</ResponseTimestamp><VehicleMonitoringDelivery>"
        f"{''.join(activities)}</VehicleMonitoringDelivery></ServiceDelivery></Siri>"
    ).encode()


def static_feed(path, **files):
    usual = {
        "agency": "agency_id,agency_name,agency_timezone\nDB,Bus,Europe/Dublin\n",
        "routes": "route_id,agency_id,route_short_name,route_long_name\nr1,DB,46A,\n",
        "trips": "route_id,service_id,trip_id\nr1,s,t1\n",
        "stops": "stop_id,stop_name,stop_lat,stop_lon\n007,Quay,53.35,-6.26\n",
    }
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in {**usual, **files}.items():
            archive.writestr(f"{name}.txt", text)
    return path


def blocks_of(folder, *documents, timezone="UTC", **settings):
    paths = tuple(folder / f"feed{i}" for i in range(len(documents)))
    for path, data in zip(paths, documents, strict=True):
        path.write_bytes(data)
    return list(read_blocks(TableSettings(path=paths, **settings), BUSES, timezone))


def notes(folder, *documents):
    return blocks_of(folder, *documents)[-1].notes


def read(folder, *documents, **settings):
    """Return the rows of these documents, and the reasons for those that were rejected."""
    blocks = blocks_of(folder, *documents, **settings)
    rows = pl.concat([b.rows for b in blocks], how="diagonal").to_dicts() if blocks else []
    return rows, [reason for block in blocks for reason in block.rejected["reason"]]
