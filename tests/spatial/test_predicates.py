import json
import random
from itertools import product

import polars as pl
import pytest
import shapely

from liffey import RuleError, close, distance, initiated_at, inside, recognise, source
from tests.operators.harness import assert_matches, intervals, latest

fixes = source("fixes", per="ship", lon=float, lat=float)
tugs = source("tugs", per="tug", lon=float, lat=float)
AREAS = {
    "west": shapely.box(-6.002, 53, -5.999, 53.003),
    "ring": shapely.Point(-6, 53.001).buffer(0.002) - shapely.Point(-6, 53.001).buffer(0.0007),
}
BUOYS = {"n": (-6.0, 53.002), "s": (-6.001, 53.0)}


def wander(rng, key, names, lon=-6.0, lat=53.001):
    return [
        {
            "time": rng.randrange(60),
            key: rng.choice(names),
            "lon": (lon + rng.uniform(-0.003, 0.003) + 180) % 360 - 180,
            "lat": lat + rng.uniform(-0.002, 0.002) if number == 0 or rng.random() < 0.9 else None,
        }
        for number in range(45)
    ]


def standing(rows, key, name, time, age):
    """The positions of the latest instant up to `time`, unless they are older than `age`."""
    own = [
        r for r in rows if r[key] == name and r["lat"] is not None and 0 <= time - r["time"] <= age
    ]
    return [row for row in own if row["time"] == max(each["time"] for each in own)]


def apart(one, other):
    return float(distance(one["lon"], one["lat"], other["lon"], other["lat"]))


@pytest.mark.parametrize("seed", range(2))
def test_fixed_sites_equal_the_oracle(seed):
    within, near = inside("in", fixes, AREAS), close("near", fixes, BUOYS, metres=120, max_age=7)
    outputs = [
        within,
        near,
        within.fluent("stays"),
        near.fluent("lingers"),
        fixes.where(~inside(AREAS), "out"),
    ]

    def areas(row):
        return [
            name
            for name, area in AREAS.items()
            if shapely.intersects_xy(area, row["lon"], row["lat"])
        ]

    def buoys(row):
        return [name for name, at in BUOYS.items() if distance(*at, row["lon"], row["lat"]) <= 120]

    def oracle(streams):
        for row in (row for row in streams["fixes"] if row["lat"] is not None):
            event, at = (row["ship"], float(row["time"])), (row["lat"], row["lon"], row["ship"])
            yield from (("in", *event, area, *at) for area in areas(row))
            yield from (("near", *event, *at, buoy) for buoy in buoys(row))
            yield from [("out", *event, *at)] * (not areas(row))
        for name, find, sites, age in (("stays", areas, AREAS, 99), ("lingers", buoys, BUOYS, 6)):

            def holds(pair, time, find=find, age=age):
                ship, site = pair.split("|")
                rows = standing(streams["fixes"], "ship", ship, time, age)
                return ["true"] * any(site in find(row) for row in rows)

            yield from intervals(name, map("|".join, product("abc", sites)), latest(streams), holds)

    assert_matches(outputs, {"fixes": wander(random.Random(seed), "ship", "abc")}, oracle, seed)


@pytest.mark.parametrize(("seed", "where"), [(0, (-6, 53)), (1, (180, -17)), (2, (0, 89.997))])
def test_moving_entities_equal_the_oracle(seed, where):
    rng = random.Random(seed)
    ships = close("ships", fixes, fixes, metres=150, max_age=9)
    towed = close(fixes, tugs, metres=150, max_age=9, column="tug")
    outputs = [ships, ships.fluent("pairs"), towed.fluent("towed")]

    def oracle(streams):
        rows = streams["fixes"]
        for row, other in product(rows, "abcd"):
            if row["lat"] is not None and other != row["ship"]:
                theirs = standing(rows, "ship", other, row["time"], 9)
                if (least := min((apart(row, each) for each in theirs), default=999)) <= 150:
                    columns = least, row["lat"], row["lon"], other, row["ship"]
                    yield "ships", row["ship"], float(row["time"]), *columns
        for name, stream, key in (("pairs", "fixes", "ship"), ("towed", "tugs", "tug")):

            def holds(pair, time, stream=stream, key=key):
                one, other = pair.split("|")
                own, theirs = (
                    standing(rows, "ship", one, time, 8),
                    standing(streams[stream], key, other, time, 8),
                )
                return ["true"] * any(apart(*two) <= 150 for two in product(own, theirs))

            pairs = [f"{a}|{b}" for a in "abcd" for b in "abcd" if a != b or key == "tug"]
            yield from intervals(name, pairs, latest(streams), holds)

    streams = {
        "fixes": wander(rng, "ship", "abcd", *where),
        "tugs": wander(rng, "tug", "ab", *where),
    }
    assert_matches(outputs, streams, oracle, seed, each_query=seed == 0)


def feature(geometry, **properties):
    return {"type": "Feature", "properties": properties, "geometry": geometry.__geo_interface__}


def test_sites_come_in_the_forms_that_people_have(tmp_path):
    quay = shapely.LineString([(-7, 53), (-5, 53)])
    collection = {"type": "FeatureCollection", "features": [feature(quay, NAME="Quay", id=3)]}
    (tmp_path / "quay.geojson").write_text(json.dumps(collection), "utf-8-sig")
    forms = {
        "Quay": [collection, json.dumps(collection), tmp_path / "quay.geojson", {"Quay": quay}],
        "0": [quay, [quay], quay.__geo_interface__, (-6, 53), shapely.Point(-6, 53)],
        "7": [feature(quay, site=7, name="Quay"), pl.DataFrame({"id": [7], "lon": -6, "lat": 53})],
    }
    # A great circle between the quay's ends would pass 460 m north of its middle.
    rows = [(1, "a", -6, 53.0004), (2, "a", -6, 53.004), (3, "a", None, None)]
    for name, given in forms.items():
        for sites in given:
            assert recognise(close(fixes, sites, 50), fixes=rows) == [(*rows[0], name)]
            assert recognise(fixes.where(~close(sites, metres=50)), fixes=rows) == [rows[1]]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: close("r", fixes, BUOYS), "r: say how close, as metres=100"),
        (lambda: close("r", fixes, BUOYS, within=5), "no option within. Write close"),
        (lambda: close("r", fixes, tugs, metres=5), "r: .* how long a position stands"),
        (lambda: close("r", fixes, [], metres=5), "r: there are no sites"),
        (lambda: close("r", fixes, {"a": 3}, metres=5), "r: site a is 3, and not a shapely"),
        (lambda: close("r", fixes, (715000, 734000), metres=5), "not a longitude and latitude"),
        (lambda: close("r", fixes, BUOYS, 5, column="ship"), "already have a column 'ship'"),
        (lambda: inside("r", fixes, BUOYS), "r: n is a Point, which has no inside"),
        (lambda: inside("r", fixes, "absent.geojson"), "r: absent.geojson cannot be read"),
        (lambda: inside("r", source("e", per="a", x=float), AREAS), "r: .* no number 'lon'"),
        (lambda: initiated_at(fixes, inside(fixes, AREAS)), "is not a condition"),
    ],
)
def test_mistakes_are_refused(build, message):
    with pytest.raises(RuleError, match=message):
        build()
