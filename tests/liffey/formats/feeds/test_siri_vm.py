import json
import re

import pytest

from flows.dublin.city.tables import BUSES
from liffey.errors import UserError
from liffey.formats.feeds.identity import FleetNumbers
from liffey.formats.feeds.siri_vm import duration, positions
from liffey.formats.tables import TableSettings, read_blocks
from tests.liffey.formats.feeds.samples import NOW, activity, as_siri, notes, read

FULL = as_siri(
    activity(
        "Ø7",
        "2023-11-15T00:13:20.0000000+02:00",
        extra="<LineRef>046</LineRef><DirectionRef>out</DirectionRef><OperatorRef>DB</OperatorRef>"
        "<FramedVehicleJourneyRef><DatedVehicleJourneyRef>j</DatedVehicleJourneyRef>"
        "</FramedVehicleJourneyRef><InCongestion>true</InCongestion><Delay>-PT1M5S</Delay>"
        "<PreviousCalls><PreviousCall><VehicleAtStop>true</VehicleAtStop></PreviousCall>"
        "</PreviousCalls><MonitoredCall><VehicleAtStop>false</VehicleAtStop></MonitoredCall>",
    )
)


@pytest.mark.parametrize(
    "data",
    [
        FULL,
        re.sub(rb"<(/?)", rb"<\1ns2:", FULL),
        b'<s:Envelope xmlns:s="x"><s:Body>' + FULL + b"</s:Body></s:Envelope>",
        b'\n<?xml version="1.0" encoding="ISO-8859-1"?>' + FULL.decode().encode("latin-1"),
        FULL.decode().encode("utf-16"),
        FULL.decode().encode("latin-1"),
        FULL.replace(b">", b">\r  "),
    ],
    ids=["plain", "prefixed", "soap", "latin-1", "utf-16", "undeclared latin-1", "spaced"],
)
def test_every_wrapping_gives_the_same_row(tmp_path, data):
    assert read(tmp_path, data)[0] == [
        {"_line": 1, "time": NOW * 10**6, "bus": "Ø7", "lon": -6.25, "lat": 53.5, "line": "046"}
        | {"pattern": "j", "operator": "DB", "direction": "out", "delay": -65}
        | {"congestion": 1, "at_stop": 0}
    ]


def test_durations():
    right = {"PT2M": 120, "PT-274S": -274, "-PT1H0.5S": -3600.5, "P0Y0M1DT1M": 86460, "-30": -30}
    right |= {"PT-1M-5S": -65, "+PT90M": 5400, "PT1.5M2.5S": 92.5, "P0.5DT1H": 46800, "P1DT": 86400}
    assert {text: duration(text) for text in right} == right
    assert [duration(text) for text in ("P", "PT", "P1M", "late", "nan")] == [None] * 5


def test_the_time_is_that_of_the_location_and_may_be_local(tmp_path):
    located = "<LocationRecordedAtTime>2023-11-14T23:13:10</LocationRecordedAtTime>"
    data = as_siri(activity(extra=located), activity("8", time=""))
    rows, _ = read(tmp_path, data, timezone="Europe/Oslo")
    assert [row["time"] / 1e6 - NOW for row in rows] == [-10, 0]


def test_unusable_activities_are_rejected_one_by_one(tmp_path):
    fleet = [
        activity("a", lon=0, lat=0),
        activity(""),
        activity("c", extra="<Delay>late</Delay>"),
        activity("d", "2106-02-07T06:28:15Z"),
        activity("e", extra="<Monitored>false</Monitored><Delay>PT0S</Delay>"),
    ]
    rows, rejected = read(tmp_path, as_siri(*fleet))
    assert [(row["bus"], row.get("delay")) for row in rows] == [("e", None)]
    for reason, word in zip(rejected, ["0,0", "no bus", "late", "later"], strict=True):
        assert word in reason


def test_operators_may_share_a_fleet_number(tmp_path):
    fleet = [activity(lat=n, extra=f"<OperatorRef>O{n}</OperatorRef>") for n in (53, 54)]
    assert [row["bus"] for row in read(tmp_path, as_siri(*fleet))[0]] == ["O53:7", "O54:7"]


def test_a_repeated_position_counts_once(tmp_path):
    later = as_siri(activity("a"), activity("b", "2023-11-14T22:13:50Z"))
    rows, _ = read(tmp_path, as_siri(activity("a"), activity("b")), later, later)
    assert [row["bus"] for row in rows] == ["a", "b", "b"]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'<!DOCTYPE Siri [<!ENTITY e "7">]>' + as_siri(activity("&e;")), "DOCTYPE"),
        (as_siri("<a>" * 100_000), "nested over 64"),
        (as_siri("<VehicleActivity/>" * 200_001), "over 200,000 records"),
        (FULL[:-20], "not well-formed"),
        (as_siri().replace(b"VehicleMon", b"StopMon"), "no VehicleMonitoringDelivery"),
        (
            as_siri("<ErrorCondition><X><ErrorText>No key</ErrorText></X></ErrorCondition>"),
            "No key",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_useless_file_is_refused_with_its_cause(tmp_path, data, message):
    with pytest.raises(UserError, match=f"feed0.*{message}"):
        read(tmp_path, data)


def test_the_norwegian_feed(shared):
    path = shared / "data/siri-vm/VehicleMonitoringAnswer.xml"
    [block] = read_blocks(TableSettings(path=path), BUSES)
    assert (len(block.rows), len(block.rejected)) == (177, 23)
    assert -274.0 in block.rows["delay"]


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text,
        lambda text: re.sub(r'"(\w)(\w+)":', lambda m: f'"{m[1].lower()}{m[2]}":', text),
        lambda text: text.replace('"046"', '{"value": "046"}').replace('"DB"', '[{"value": "DB"}]'),
        lambda text: text.replace('"2023-11-14T22:13:20Z"', f"{NOW}000").replace('"-PT65S"', "-65"),
    ],
    ids=["plain", "lower case", "wrapped values", "numbers"],
)
def test_json_gives_the_same_row_as_xml(tmp_path, change):
    journey = {"LineRef": "046", "OperatorRef": "DB", "Delay": "-PT65S", "InCongestion": True}
    journey |= {"VehicleRef": 7, "VehicleLocation": {"Longitude": -6.25, "Latitude": 53.5}}
    one = {"RecordedAtTime": "2023-11-14T22:13:20Z", "MonitoredVehicleJourney": journey}
    delivery = {"VehicleMonitoringDelivery": [{"VehicleActivity": [one]}]}
    data = change(json.dumps({"Siri": {"ServiceDelivery": delivery}})).encode()
    extra = "<LineRef>046</LineRef><OperatorRef>DB</OperatorRef><Delay>-PT65S</Delay>"
    xml = as_siri(activity(extra=f"{extra}<InCongestion>true</InCongestion>"))
    assert read(tmp_path, data, format="siri-vm") == read(tmp_path, xml)


def located(text, system):
    place = f"<VehicleLocation{system and f' srsName={system!r}'}><Coordinates>{text}</Coordinates>"
    return as_siri(re.sub("<VehicleLocation>.*</Latitude>", place, activity()))


@pytest.mark.parametrize(
    ("text", "system"),
    [
        ("53.5 -8", "EPSG:4326"),
        ("53.5,-8", "urn:ogc:def:crs:EPSG::4326"),
        ("-8 53.5 12", "urn:ogc:def:crs:OGC:1.3:CRS84"),
        ("600000 750000", "http://www.opengis.net/def/crs/EPSG/0/2157"),
        ("53.5 -8", ""),
    ],
)
def test_coordinates_are_in_the_order_of_their_system(tmp_path, text, system):
    [row], _ = read(tmp_path, located(text, system))
    assert (row["lon"], row["lat"]) == pytest.approx((-8, 53.5), abs=1e-5)
    assert ("doubt coordinates" in notes(tmp_path, located(text, system))) == (not system)


def test_coordinates_of_an_unknown_system_are_rejected(tmp_path):
    assert "in local" in read(tmp_path, located("1 2", "local"))[1][0]


def test_heartbeats_and_errors_among_deliveries_do_not_stop_the_run(tmp_path):
    def error(kind):
        return as_siri(
            f"<ErrorCondition><{kind}><ErrorText>Oh</ErrorText></{kind}></ErrorCondition>"
        )

    beat = b"<Siri><HeartbeatNotification><Status>true</Status></HeartbeatNotification></Siri>"
    documents = beat, error("NoInfoForTopicError"), error("OtherError"), as_siri(activity())
    rows, rejected = read(tmp_path, *documents)
    assert (len(rows), rejected) == (1, ["an error from the server: Oh"])


def test_a_journey_that_is_over_has_no_delay(tmp_path):
    over = activity(extra="<VehicleStatus>completed</VehicleStatus><Delay>PT9M</Delay>")
    assert "delay" not in read(tmp_path, as_siri(over))[0][0]


def test_a_shared_fleet_number_has_one_name_from_the_first_delivery_on(tmp_path):
    def of(operator, bus="7", lat=53):
        return activity(bus, lat=lat, extra=f"<OperatorRef>{operator}</OperatorRef>")

    documents = as_siri(of("N"), of("N", "8")), as_siri(of("S", lat=54))
    assert [row["bus"] for row in read(tmp_path, *documents)[0]] == ["N:7", "8", "S:7"]
    numbers = FleetNumbers()  # A live run cannot look ahead.
    live = [positions(data, "", "UTC", numbers).records[0]["bus"] for data in documents * 2]
    assert live == ["7", "S:7"] * 2


def test_vehicles_long_switched_off_are_rejected_once_though_they_are_most(tmp_path):
    parked = [activity(f"p{n}", "2023-11-05T10:00:00Z") for n in range(60)]
    rows, rejected = read(tmp_path, *[as_siri(*parked, activity())] * 2)
    assert ([row["bus"] for row in rows], len(rejected)) == (["7"], 60)
