import random

import pytest

from operators.rules.durations import close_gaps, end_of, lasting, start_of
from tests.operators.harness import assert_matches, intervals, latest
from tests.operators.test_fluents import ENTITIES, naive, random_switches, switched


@pytest.mark.parametrize("seed", range(4))
def test_durations_gaps_and_edges_equal_the_oracle(seed):
    rng = random.Random(seed)
    f, least, most = switched("f", 9), rng.randint(2, 9), rng.randint(2, 9)
    outputs = [
        lasting("long", f, least),
        lasting("confirmed", f, least, backdate=False),
        close_gaps("closed", f, most),
        start_of(f),
        end_of(f),
    ]

    def oracle(streams):
        until = latest(streams)
        plain = intervals("f", ENTITIES, until, naive(streams["f"], 9))
        for _, unit, value, start, end in plain:
            yield "start of f", unit, start, unit, value
            if end is not None:
                yield "end of f", unit, end, end - start, unit, value
            if (until if end is None else end) - start >= least:
                yield "long", unit, value, start, end
                if end != start + least:
                    yield "confirmed", unit, value, start + least, end

        def bridged(unit, time):
            own = [row[2:] for row in plain if row[1] == unit]
            return {
                value
                for value, start, end in own
                for other, again, _ in own
                if start <= time
                and (end is None or time < end or (other == value and time < again <= end + most))
            }

        yield from intervals("closed", ENTITIES, until, bridged)

    assert_matches(outputs, {"f": random_switches(rng, 60)}, oracle, seed)
