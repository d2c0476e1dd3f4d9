import random

import pytest

from operators.rules.events import source
from operators.rules.expressions import col
from operators.seasonal import usual
from tests.operators.harness import answers, assert_matches
from tests.operators.test_trailing import random_events


@pytest.mark.parametrize("seed", range(4))
def test_the_usual_level_equals_the_oracle(seed):
    rng = random.Random(seed)
    length, slots, memory = rng.randint(1, 3), rng.randint(2, 4), 2
    events = source("e", per="unit", x=float)
    output = usual("u", events, col("x"), cycle=length * slots, slots=slots, memory=memory)

    def oracle(streams):
        for row in streams["e"]:
            now, levels, seen = row["time"] // length, {}, 0
            own = [r for r in streams["e"] if r["unit"] == row["unit"] and r["x"] is not None]
            for slot in range(now + 1):
                if slot - seen > memory * slots:
                    levels = {}
                values = [r["x"] for r in own if r["time"] // length == slot]
                if values and slot < now:
                    mean, seen = sum(values) / len(values), slot
                    old = levels.get(slot % slots, mean)
                    levels[slot % slots] = old + (mean - old) / memory
            peak, x = max(levels.values(), default=None), row["x"]
            columns = peak, row["unit"], levels.get(now % slots), None if x is None else float(x)
            yield "u", row["unit"], float(row["time"]), *columns

    assert_matches([output], {"e": random_events(rng, 50)}, oracle, seed)


def test_entities_that_are_gone_take_no_memory():
    output = usual("u", source("e", per="unit", x=float), col("x"), cycle=4, slots=2, memory=2)
    rows = [{"time": t, "unit": f"u{t:03}", "x": 1} for t in range(200)]
    kept = [answer.kept for answer in answers([output], {"e": rows}, stride=10)]
    assert 0 < kept[-2] <= kept[2]
