import itertools
import math
import random
from dataclasses import replace

import numpy as np
import pytest

from operators import noise
from operators.columns.rows import Rows
from operators.rules.events import source
from operators.rules.expressions import col
from tests.operators.harness import assert_matches, intervals, latest, run

PRIOR = noise.Persistence(every=2, yes_lasts=12, no_lasts=30, lag=5, expiry=7)


def weighed(prior=PRIOR):
    sides = [source(side, per="unit", odds=float) for side in ("one", "other")]
    result = noise.weigh("w", sides, prior)
    return [result.holds, result.probability]


def score(history, claims):
    total, was, since = 1.0, False, -math.inf
    for answer, (time, odds) in zip(history, claims, strict=True):
        yes = PRIOR.chance(was, time - since)
        total *= yes * math.exp(odds) if answer else 1 - yes
        was, since = answer, time
    return total


def by_enumeration(rows):
    """Return each doubtful time's choice and chance, trying every history."""
    pooled = {}
    for row in rows:
        pooled[row["time"]] = pooled.get(row["time"], 0) + row["odds"]
    claims = [
        (time, odds)
        for time, odds in sorted(pooled.items())
        if any(o > 0 for t, o in pooled.items() if time - PRIOR.expiry < t <= time)
    ]
    found, fixed, certain = {}, (), ()
    for index, (time, _) in enumerate(claims):
        if index and time - claims[index - 1][0] > PRIOR.lag:
            certain = fixed  # The window ran empty, so no other world is left.
        seen = [claim for claim in claims if claim[0] <= time + PRIOR.lag]
        scores = {h: score(h, seen) for h in itertools.product([False, True], repeat=len(seen))}
        fixed = max((h for h in scores if h[:index] == fixed), key=scores.get)[: index + 1]
        scores = {h: s for h, s in scores.items() if h[: len(certain)] == certain}
        chance = sum(s for h, s in scores.items() if h[index]) / sum(scores.values())
        found[time] = fixed[-1], chance
    return found


def oracle(streams):
    rows = [row for side in streams.values() for row in side]
    found = {unit: by_enumeration([r for r in rows if r["unit"] == unit]) for unit in "ab"}

    def standing(unit, now):
        return [found[unit][t] for t in found[unit] if now - PRIOR.expiry < t <= now][-1:]

    def holds(unit, now):
        return ["true" for answer, _ in standing(unit, now) if answer]

    def chance(unit, now):
        return [f"{p:.2f}" for _, p in standing(unit, now) if p > 0.005]

    yield from intervals("w", "ab", latest(streams), holds)
    yield from intervals("w_probability", "ab", latest(streams), chance)


@pytest.mark.parametrize("seed", range(4))
def test_weighing_equals_trying_every_history(seed):
    rng = random.Random(seed)
    moments = {unit: rng.sample(range(0, 32, 2), 8) for unit in "ab"}
    streams = {
        side: [
            {"time": time, "unit": unit, "odds": rng.randint(-24, 32) / 8}
            for unit in "ab"
            for time in rng.sample(moments[unit], 6)
        ]
        for side in ("one", "other")
    }
    assert_matches(weighed(), streams, oracle, seed, span=32)


def claims(*odds):
    return [{"time": 2 * step, "unit": "a", "odds": each} for step, each in enumerate(odds)]


def holding(one, other=()):
    return [row[3:] for row in run(weighed()[:1], {"one": one, "other": list(other)})]


def test_the_surer_side_wins():
    assert holding(claims(*[3] * 6), claims(*[-1] * 6)) == [(0, None)]
    assert holding(claims(*[1] * 6), claims(*[-3] * 6)) == []


def test_one_odd_claim_neither_begins_nor_ends_an_episode():
    assert holding(claims(-2, -2, 2, -2, -2)) == []
    assert holding(claims(3, 3, 3, -2, 3, 3)) == [(0, None)]


@pytest.mark.parametrize("seed", range(2))
def test_claims_weighed_together_equal_their_sums_weighed_alone(seed):
    rng = random.Random(seed)
    together, alone = replace(PRIOR, together=3, lag=8), replace(PRIOR, lag=4)

    def by_sums(streams):
        rows = sorted(streams["one"], key=lambda row: row["time"])
        runs = itertools.groupby(rows, lambda row: (row["time"] // 6, row["odds"] > 0))
        runs = [list(rows) for _, rows in runs]
        sums = [rows[0] | {"odds": sum(row["odds"] for row in rows)} for rows in runs]
        clock = [{"time": latest(streams), "unit": "b", "odds": -1}]
        return run(weighed(alone), {"one": sums, "other": clock})

    rows = claims(*(rng.randint(-16, 28) / 8 for _ in range(16)))
    assert_matches(weighed(together), {"one": rows}, by_sums, seed, span=32)


def test_a_poor_record_caps_how_sure_a_claim_is():
    rows = Rows({"time": np.zeros(4), "record": np.array([1, 0.8, 0.5, 0])})
    odds = noise.discounted(-20, col("record")).column(rows)
    assert 1 / (1 + np.exp(odds)) == pytest.approx([1, 0.9, 0.75, 0.5])
