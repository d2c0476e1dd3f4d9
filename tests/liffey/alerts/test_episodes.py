import random
from itertools import groupby

import pytest

from liffey.alerts.episodes import Episodes, Watch

END = 400


def watching(after=3, clear_after=5, saved=None, values=("high", "jam")):
    return Episodes(
        {"w": Watch("f", values.__contains__, lambda entity: True, after, clear_after)}, saved
    )


def put(start, end=None, value="jam"):
    return "put", "f", "e", value, start, end


def withdraw(start, value="jam"):
    return "withdraw", "f", "e", value, start, None


def told(episodes, now, *updates):
    episodes.update(updates)
    return [(alert.reason, alert.start, alert.end) for alert in episodes.judge(now)]


def random_intervals(chance):
    values = []
    while len(values) < END - 30:
        values += [chance.choice(["high", "jam", "low", None, None])] * chance.randint(1, 9)
    runs = [(value, list(run)) for value, run in groupby(range(len(values)), values.__getitem__)]
    return values, [(value, run[0], run[-1] + 1) for value, run in runs if value]


def oracle(values, after, clear_after):
    """Walk through time, one moment after another."""
    found, held, over, standing = [], 0, 0, None
    for time, value in enumerate([*values, *[None] * 30], 1):
        held, over = (held + 1, 0) if value in ("high", "jam") else (0, over + 1)
        if standing is None and held >= after:
            found.append((None, standing := time - held, None))
        elif standing is not None and over > clear_after:
            found.append(("ended", standing, time - over))
            standing = None
    return found


@pytest.mark.parametrize("seed", range(60))
def test_a_live_run_with_restarts_and_a_history_give_the_alerts_of_the_oracle(seed):
    chance = random.Random(seed)
    values, intervals = random_intervals(chance)
    times, step = (chance.randint(1, 12), chance.randint(0, 12)), chance.randint(1, 15)
    episodes, live = watching(*times), []
    for now in range(0, END + step, step):
        seen = [(v, s, e) for v, s, e in intervals if s <= now and e > now - step]
        episodes.update(put(s, e if e <= now else None, v) for v, s, e in seen)
        live += episodes.judge(now)
        episodes.forget(now - step)
        episodes = watching(*times, episodes.save())
    history = watching(*times)
    history.update(put(start, end, value) for value, start, end in intervals)
    for alerts in (live, whole := history.judge(END, last=True, history=True)):
        assert [(a.reason, a.start, a.end) for a in alerts] == oracle(values, *times)
    assert [alert.id for alert in live] == [alert.id for alert in whole]
    assert [alert.id for alert in live[::2]] == [alert.id for alert in live[1::2]]
    episodes.forget(2 * END)
    assert episodes.save() == ({}, {}, {}, {})


def test_a_revision_does_not_alert_again():
    episodes = watching()
    assert told(episodes, 14, put(10)) == [(None, 10, None)]
    assert told(episodes, 15, withdraw(10), put(8)) == []
    assert told(episodes, 16, withdraw(8), put(15, value="high")) == []
    assert told(episodes, 30, put(15, 20, "high")) == [("ended", 10, 20)]
    assert told(episodes, 31, put(15, 28, "high"), put(1, 7)) == []


def test_a_withdrawn_interval_is_cleared_and_may_alert_anew_under_another_id():
    episodes = watching()
    episodes.update([put(10)])
    [first] = episodes.judge(14)
    assert told(episodes, 15, withdraw(10)) == [("withdrawn", 10, None)]
    assert told(episodes, 16, put(10)) == []
    [second] = episodes.judge(18)
    assert (second.start, second.id == first.id) == (15, False)


def test_an_interval_that_is_open_when_the_input_ends_is_not_cleared():
    episodes = watching()
    episodes.update([put(10)])
    assert [alert.reason for alert in episodes.judge(20, last=True)] == [None]


def test_an_episode_that_never_ends_keeps_no_more_than_its_latest_intervals():
    episodes = watching()
    for now in range(10, 5000, 10):
        assert len(told(episodes, now, put(now - 10, now - 2))) == (now == 10)
        episodes.forget(now - 10)
    assert len(episodes.save()[0]["f", "e"]) <= 2


def test_an_alert_whose_table_is_gone_is_cleared():
    told(episodes := watching(), 14, put(10))
    assert told(Episodes({}, episodes.save()), 15) == [("no longer watched", 10, None)]
