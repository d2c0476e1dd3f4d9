import random

import numpy as np
import pytest

from operators.columns.rows import OPEN, Rows, Text
from operators.engine import log as module
from operators.engine.log import Log
from operators.engine.patch import Changes

NAMES = np.array(list("abcdef"))


def table(rows):
    entities, times = zip(*rows, strict=True) if rows else ((), ())
    return Rows({"entity": Text.of(entities), "time": np.array(times, np.int64)})


def plain(rows):
    return list(zip(rows.entity.tolist(), rows.time.tolist(), strict=True))


def cut(rng, low, now):
    """Return the earliest time, the changes if there are any, and each entity's time."""
    if rng.random() < 0.3:
        since = rng.randint(low, now)
        return since, None, dict.fromkeys(NAMES.tolist(), since)
    times = [
        rng.choice([OPEN, now, rng.randint(max(low, now - rng.choice([9, 99])), now)])
        for _ in NAMES
    ]
    changes = Changes(NAMES, np.array(times), OPEN)
    return min(*times, now), changes, dict(zip(NAMES.tolist(), times, strict=True))


@pytest.mark.parametrize("seed", range(30))
def test_it_holds_what_a_list_would(seed, monkeypatch):
    monkeypatch.setattr(module, "_FEW_ROWS", 8)
    rng, log, rows, floor, savers = random.Random(seed), Log(), [], 0, []
    for now in range(0, 600, 10):
        since, changes, after = cut(rng, floor, now)
        new = [
            (name, time)
            for name, start in after.items()
            for time in range(min(start, 999) + 1, now + 11)
            if rng.random() < 0.3
        ]
        replaced = [row for row in rows if row[1] > after[row[0]]]
        rows = sorted([row for row in rows if row not in replaced] + new)
        if changes and rng.random() < 0.3:
            assert sorted(plain(log.remove(since, changes.after) or table([]))) == replaced
            log.add(table(new))
        else:
            log.replace(since, table(new), changes)
        if rng.random() < 0.7:
            since, changes, after = cut(rng, max(floor, now - rng.choice([20, 20, 200])), now)
            assert plain(log.read(since, changes)) == [r for r in rows if r[1] > after[r[0]]]
        floor = max(floor, now - rng.choice([0, 150, 150, 150]) - seed * 5)
        if seed % 2:
            assert sorted(plain(log.release(floor))) == [row for row in rows if row[1] <= floor]
        log.forget(floor)
        rows = [row for row in rows if row[1] > floor]
        savers.append((log.saver(now), [row for row in rows if row[1] <= now]))
    for saver, stored in savers:
        assert [row for _, chunk in saver() for row in sorted(plain(chunk))] == stored
