import numpy as np
import pytest

from operators.columns.ordering import NEVER, OPEN, key_order, pack, time_order
from operators.columns.rows import Rows, Text


@pytest.mark.parametrize("size", [2047, 2048, 70_000])
def test_keys_of_any_width_are_put_in_stable_order(size):
    rng = np.random.default_rng(0)
    for highest in [2**16, 2**32, 2**50, 2**62, *(2**bits - 1 for bits in range(1, 64))]:
        keys = rng.choice([highest, *rng.integers(0, highest, 300)], size)
        assert np.array_equal(key_order(keys), keys.argsort(kind="stable")), highest


@pytest.mark.parametrize("groups", [5, 2**16 + 1])
@pytest.mark.parametrize("unit", [1, 10**6, 10**9])
@pytest.mark.parametrize("others", [[], [7], [OPEN], [NEVER, OPEN]])
@pytest.mark.parametrize("runs", [1, 2, 4, 2000])
@pytest.mark.parametrize("offset", [0, 7])
def test_rows_are_put_in_stable_order_of_group_and_time(groups, unit, others, runs, offset):
    rng = np.random.default_rng(0)
    group = rng.choice([0, 1, groups - 1], 2000)
    time = rng.choice([*others, *(offset + unit * rng.integers(-200, 200, 300))], 2000)
    time = np.sort(time.reshape(runs, -1)).ravel()
    assert np.array_equal(time_order(group, time), np.lexsort((time, group)))


@pytest.mark.parametrize("times", [[5, 6, 9], [5, OPEN], [OPEN], [NEVER, 5, 6], [NEVER, 5, OPEN]])
def test_keys_order_as_their_pairs_do_across_parts(times):
    rng = np.random.default_rng(0)
    parts = [(rng.integers(0, 4, size), rng.choice(times, size)) for size in (0, 1, 30, 30)]
    pairs = np.column_stack([np.concatenate(column) for column in zip(*parts, strict=True)])
    ranks = np.unique(np.concatenate(pack(*parts)), return_inverse=True)[1]
    assert np.array_equal(ranks, np.unique(pairs, axis=0, return_inverse=True)[1])


@pytest.mark.parametrize("size", [10, 2000, 70_000])
def test_a_table_of_any_length_keeps_its_rows_whole_when_sorted(size):
    entity, time = np.random.default_rng(0).integers(0, 50, (2, size))
    rows = Rows({"time": time, "entity": Text.of(entity.astype(str)), "number": np.arange(size)})
    expected = sorted(rows.records(), key=lambda row: (row["entity"], row["time"]))
    assert rows.sort().records() == expected
