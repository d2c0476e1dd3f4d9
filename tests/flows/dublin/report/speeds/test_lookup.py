import numpy as np
import pytest

from flows.dublin.report.speeds.lookup import Lookup


@pytest.mark.parametrize("size", [0, 1, 2, 50, 20_000])
def test_it_finds_what_a_dict_finds(size):
    rng = np.random.default_rng(size)
    cells = rng.integers(-300, 300, 3 * size + 5) << 22 | rng.integers(0, 2000, 3 * size + 5)
    keys = np.unique(cells[:size])
    place = {key: number for number, key in enumerate(keys.tolist())}
    assert Lookup(keys)(cells).tolist() == [place.get(cell, -1) for cell in cells.tolist()]
