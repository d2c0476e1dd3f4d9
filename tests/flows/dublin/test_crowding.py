import numpy as np
import pytest

from flows.dublin.city.city import City
from flows.dublin.settings import load_settings
from liffey.errors import UserError
from tests.flows import cities


def city(folder, count, metres, **settings):
    lon, lat = 1 + np.random.default_rng(0).uniform(0, metres / 111_195, (2, count))
    sensors = [{"sensor": n, "lon": lon[n], "lat": lat[n]} for n in range(count)]
    readings = [{"time": 1_700_000_000, "sensor": 0, "count": 1}]
    config = cities.write_city(folder, (None, readings, sensors, None), **settings)
    return City(load_settings(config))


def test_thousands_of_sensors_at_one_spot_are_refused(tmp_path):
    with pytest.raises(UserError, match="`neighbour_radius` of over 200 other sensors"):
        city(tmp_path, 2000, 30)


def test_so_are_thousands_of_places_at_each_sensor(tmp_path):
    with pytest.raises(UserError, match="`radius` of over 200 places"):
        _ = city(tmp_path, 2000, 30, neighbour_radius=0).sensors_at_places


@pytest.mark.parametrize(("count", "metres"), [(300, 30), (5000, 5000)])
def test_one_large_junction_or_a_large_city_is_not(tmp_path, count, metres):
    assert len(city(tmp_path, count, metres).sensors_at_places.links(("sensor",), ("place",))[0])
