import pickle
import random

import numpy as np
import pytest

from operators.columns.rows import OPEN, Rows, Text
from operators.engine.patch import NOTHING, Changes, Patch
from operators.engine.post import Posted, Route
from operators.engine.window import Tick


def patch(names, codes, changes=None):
    rows = Rows({"entity": Text(np.array(codes, np.intp), names), "time": np.arange(len(codes))})
    return Patch(0, 0, Tick(), 0, 0, rows, changes)


def sent(patches, route):
    """Pickle as Bytewax does, which first asks for the length."""
    posted = Posted(patches, route)
    pickle.dumps(posted)
    return pickle.dumps(posted)


@pytest.mark.parametrize("seed", range(4))
def test_patches_arrive_whole_while_lists_come_and_go(seed):
    rng, sender, receiver, lists = random.Random(seed), Route(), Route(), [None] * 3
    for tick in range(200):
        # A new list often takes the address of the one that it replaces.
        for index in range(3) if not tick else rng.sample(range(3), rng.randrange(2)):
            lists[index] = None
            lists[index] = np.array([f"{tick:03} {index} {number}" for number in range(9)])
        patches = {}
        for node in rng.sample(range(4), rng.randrange(4)):
            changes = rng.choice([None, NOTHING, Changes(rng.choice(lists), np.arange(9), OPEN)])
            patches[node] = patch(rng.choice(lists), rng.choices(range(9), k=5), changes)
        got = pickle.loads(sent(patches, sender)).opened(receiver)
        assert got.keys() == patches.keys()
        for node, own in patches.items():
            assert got[node].rows.records() == own.rows.records()
            if own.changes in (None, NOTHING):
                assert got[node].changes is own.changes
            else:
                assert got[node].changes.names.tolist() == own.changes.names.tolist()


def test_a_list_is_sent_once():
    names, route = np.array([f"bus {number:04}" for number in range(5000)]), Route()
    first, second = (sent({0: patch(names, [code])}, route) for code in (1, 2))
    assert len(first) > names.nbytes > 100 * len(second)
