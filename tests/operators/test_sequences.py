import random
from datetime import timedelta

import pytest

from operators import RuleError, col, recognise, sequence, source
from tests.operators.harness import assert_matches

log = source("log", per="user", kind=str, n=float)
a, b, c, d = (log.where(col("kind") == kind) for kind in "abcd")


def naive(rows, steps, within, without):
    for first in (row for row in rows if row["kind"] == steps[0]):
        own, time = [row for row in rows if row["user"] == first["user"]], first["time"]
        for kind in steps[1:]:
            time = min(
                (r["time"] for r in own if r["kind"] == kind and r["time"] > time), default=999
            )
        vetoed = any(r["kind"] in without and first["time"] < r["time"] < time for r in own)
        if time - first["time"] <= within and not vetoed:
            yield from ((first, r) for r in own if (r["kind"], r["time"]) == (steps[-1], time))


@pytest.mark.parametrize("seed", range(4))
def test_sequences_equal_the_oracle(seed):
    rng = random.Random(seed)
    patterns = [("ab", 8, ""), ("ab", 12, "c"), ("abc", 20, "d"), ("aa", 9, "bd"), ("ab", 15, "a")]
    named = dict(zip("abcd", (a, b, c, d), strict=True))
    outputs = [
        sequence(str(n), *map(named.get, steps), within=within, without=[*map(named.get, without)])
        for n, (steps, within, without) in enumerate(patterns)
    ]

    def oracle(streams):
        for n, pattern in enumerate(patterns):
            for first, last in naive(streams["log"], *pattern):
                gap, user = float(last["time"] - first["time"]), last["user"]
                columns = first["kind"], first["n"], gap, last["kind"], last["n"], user
                yield str(n), user, float(last["time"]), *columns

    rows = [
        {
            "time": rng.randrange(60),
            "user": rng.choice("xyz"),
            "kind": rng.choice("aabbcd"),
            "n": n / 1,
        }
        for n in range(90)
    ]
    assert {row[0] for row in oracle({"log": rows})} == set("01234")
    assert_matches(outputs, {"log": rows}, oracle, seed)


def test_steps_may_be_about_other_entities_and_be_compared_afterwards():
    orders = source("orders", per="order", item=str, price=float)
    refunds = source("refunds", per="refund", item=str, price=float)
    both = sequence(orders, refunds, within=timedelta(minutes=1), per="item")
    more = both.where(col("price") > col("first_price"))
    given = [(1, "o1", "hat", 5), (2, "o2", "bag", 9)], [(61, "r1", "hat", 6), (9, "r2", "bag", 9)]
    assert recognise(more, orders=given[0], refunds=given[1]) == [(61, "r1", "hat", 6, "o1", 5, 60)]
    with pytest.raises(RuleError, match="s: refunds is per refund but orders is per order"):
        sequence("s", orders, refunds, within=5)
    with pytest.raises(RuleError, match="s: give it two or more streams of events, one by one"):
        sequence("s", [orders, refunds], within=5)
