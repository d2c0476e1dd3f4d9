"""Whatever is done to a document, it gives checked rows or a UserError."""

import json
import os
import random
import re

import pytest

from liffey.errors import UserError
from tests.liffey.formats.feeds import samples
from tests.liffey.formats.feeds.samples import NOW, update, vehicle

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", 16))
TRIP = {"trip_id": "t1", "route_id": "r1", "start_date": "20231114", "start_time": "22:00:00"}
ENTITIES = (
    vehicle(trip=TRIP, congestion_level=3, current_stop_sequence=2, stop_id="a"),
    vehicle("8", trip={**TRIP, "start_time": "25:10:00"}),
    update((1, 30), {"stop_id": "a", "departure": {"time": NOW}}, trip=TRIP, delay=4),
)
SIRI = samples.as_siri(
    samples.activity(extra="<Delay>PT5S</Delay><InCongestion>1</InCongestion>"),
    samples.activity("8", extra="<OperatorRef>x</OperatorRef>"),
)
ODD = [None, "", [], {}, [[1]], -1, 0, 2**64 - 1, 10**400, 1e308, float("nan"), True, "\ud800"]
ODD += [
    "=1",
    "99999999",
    "00010101",
    "999:00:00",
    "0001-01-01T00:00:00",
    "P9999999999DT1S",
    "1.200",
]


def flipped(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(data))
        data[at : at + rng.choice([0, 1, 1, 1, 1, 9])] = rng.randbytes(1)
    return bytes(data)


def odd_json(rng):
    feed = json.loads(samples.as_json(*ENTITIES))
    node = feed
    while True:
        key = rng.choice(list(node) if isinstance(node, dict) else range(len(node)))
        if not isinstance(node[key], dict | list) or rng.random() < 0.15:
            node[key] = rng.choice(ODD)
            return json.dumps(feed).encode()
        node = node[key]


def odd_xml(rng):
    text = rng.choice(list(re.finditer(rb"(?<=>)[^<]+", SIRI)))
    return SIRI[: text.start()] + str(rng.choice(ODD)).encode(errors="replace") + SIRI[text.end() :]


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        ("gtfs-rt", lambda rng: flipped(samples.as_protobuf(*ENTITIES), rng)),
        ("gtfs-rt", lambda rng: flipped(samples.as_json(*ENTITIES), rng)),
        ("gtfs-rt", odd_json),
        ("siri-vm", lambda rng: flipped(SIRI, rng)),
        ("siri-vm", odd_xml),
    ],
)
def test_damage_gives_rows_or_a_message(tmp_path, kind, damage):
    stop_times = "trip_id,arrival_time,stop_id,stop_sequence\nt1,22:00:00,a,1\n"
    gtfs = samples.static_feed(tmp_path / "gtfs.zip", stop_times=stop_times)
    for seed in range(ROUNDS):
        data = damage(random.Random(seed))
        try:
            rows, _ = samples.read(tmp_path, data, format=kind, gtfs=None if seed % 4 else gtfs)
        except UserError as error:
            assert "feed0" in str(error), data
        else:
            for row in rows:
                assert row["bus"] and row["time"] > 0, data
                assert abs(row["lon"]) <= 180 and abs(row["lat"]) <= 90, data
