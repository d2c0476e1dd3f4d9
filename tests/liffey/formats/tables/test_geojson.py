import json

import pytest
import shapely

from flows.dublin.city.tables import PLACES
from liffey.errors import UserError
from tests.liffey.formats.tables.samples import read

SHAPES = [
    {"type": "Point", "coordinates": [-6, 53, 12]},
    {"type": "LineString", "coordinates": [[-6, 53], [-4, 53]]},
    {"type": "Polygon", "coordinates": [[[-6, 53], [-4, 53], [-4, 55], [-6, 55], [-6, 53]]]},
]


def collection(shapes, **more):
    features = [
        {"type": "Feature", "id": f"p{i}", "properties": {"name": "Quay"}, "geometry": shape}
        for i, shape in enumerate(shapes)
    ]
    return json.dumps({"type": "FeatureCollection", "features": features, **more})


def test_places_keep_their_shapes_and_get_a_point_on_them(tmp_path):
    rows, _ = read(tmp_path, collection(SHAPES), PLACES)
    assert rows.select("place", "lon", "lat", "name").rows() == [
        ("p0", -6, 53, "Quay"),
        ("p1", -5, 53, "Quay"),
        ("p2", -5, 54, "Quay"),
    ]
    assert [shapely.from_wkb(wkb).geom_type for wkb in rows["geometry"]] == [
        shape["type"] for shape in SHAPES
    ]


def test_swapping_turns_the_shape_too(tmp_path):
    rows, _ = read(tmp_path, collection(SHAPES[1:2]), PLACES, swap_lon_lat=True)
    assert rows.select("lon", "lat").row(0) == (53, -5)
    assert shapely.from_wkb(rows["geometry"][0]).bounds == (53, -6, 53, -4)


def test_a_feature_with_no_usable_shape_is_rejected(tmp_path):
    bad = [None, {"type": "Point", "coordinates": [715000, 734000]}, {"type": "Blob"}]
    rows, rejected = read(tmp_path, collection([SHAPES[0], *bad]), PLACES)
    assert (len(rows), [line for line, _, _ in rejected]) == (1, [2, 3, 4])


def test_a_file_that_names_its_grid_is_turned_into_degrees(tmp_path):
    crs = {"type": "name", "properties": {"name": "urn:ogc:def:crs:EPSG::2157"}}
    origin = {"type": "Point", "coordinates": [600_000, 750_000]}
    rows, _ = read(tmp_path, collection([origin], crs=crs), PLACES)
    assert rows.select("lon", "lat").row(0) == pytest.approx((-8, 53.5))
    with pytest.raises(UserError, match="not known"):
        read(tmp_path, collection([origin], crs={"name": "our grid"}), PLACES)
