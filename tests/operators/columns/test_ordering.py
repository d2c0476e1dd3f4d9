import numpy as np
import pytest

from operators.columns.ordering import OPEN, key_order, time_order


@pytest.mark.parametrize("highest", [3, 2**16 - 1, 2**16, 2**32 - 1, 2**32, 2**50, 2**62])
def test_keys_of_any_width_are_put_in_stable_order(highest):
    rng = np.random.default_rng(0)
    keys = rng.choice([highest, *rng.integers(0, highest, 300)], 2000)
    assert np.array_equal(key_order(keys), keys.argsort(kind="stable"))


@pytest.mark.parametrize("groups", [5, 2**16 + 1])
@pytest.mark.parametrize("unit", [1, 10**6, 10**9])
@pytest.mark.parametrize("ends", [[], [OPEN]])
def test_rows_are_put_in_stable_order_of_group_and_time(groups, unit, ends):
    rng = np.random.default_rng(0)
    group = rng.choice([0, 1, groups - 1], 2000)
    time = rng.choice([*ends, *(7 + unit * rng.integers(-200, 200, 300))], 2000)
    assert np.array_equal(time_order(group, time), np.lexsort((time, group)))
