import pickle
import random
import time
from types import SimpleNamespace

import polars as pl
import pytest
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition

from liffey.clock import clock, partitions
from liffey.clock.clock import Clock
from liffey.clock.inputs import Files, Intake
from liffey.clock.queue import detached
from liffey.formats.schema import LINE
from liffey.runtime.settings import RunSettings
from operators.columns.rows import SECOND
from operators.engine.logic import freeze, thaw

START, HOUR, DAY = 1_700_000_400, 3600, 86_400
OFFSETS = [HOUR, 20 * HOUR, 19 * 365 * DAY]


def feed(buses="abcd", minutes=40, start=0, every=30):
    """Rows of (bus, time, arrival)."""
    moments = range(start, start + 60 * minutes, every)
    return [(bus, t + n, t + n) for t in moments for n, bus in enumerate(buses)]


def block(rows, arrival):
    frame = pl.DataFrame(rows, ["bus", "time", "arrival"], orient="row")
    frame = frame.with_columns((pl.col("time", "arrival") + START) * SECOND).with_row_index(LINE, 1)
    return detached("feed", frame if arrival else frame.drop("arrival"), [r[0] for r in rows])


class Feed(FixedPartitionedSource, StatefulSourcePartition):
    def __init__(self, rows, arrival=False, size=lambda: 100, ends=True):
        self.rows, self.arrival, self.size, self.ends = rows, arrival, size, ends

    def list_parts(self):
        return ["0"]

    def build_part(self, step_id, for_part, at):
        self.at = at or 0
        return self

    def next_batch(self):
        rows = self.rows[self.at : self.at + self.size()]
        if not rows and self.ends:
            raise StopIteration
        self.at += len(rows)
        return [block(rows, self.arrival)] if rows else []

    def snapshot(self):
        return self.at


def intake(source, **settings):
    return Intake(
        {"buses": source}, {"buses": {"bus": str}}, RunSettings(**settings), {"buses": ["bus"]}
    )


def run(source, restart=lambda: False, **settings):
    """Return the counted rows with their query times, the dropped buses, and the last tick."""
    running, counted, dropped = Clock(intake(source, **settings)), [], []
    while not running.tick.last:
        if reading := next(iter(running)):
            for rows in reading.batch.rows.values():
                counted += [(r["bus"], r["time"], running.tick.query) for r in rows.records()]
            dropped += [bus for rows in reading.listed for bus in rows["text"]]
            if restart() and not running.tick.last:
                running = Clock(
                    intake(source), thaw(pickle.loads(pickle.dumps(freeze(running.save()))))
                )
    running.close()
    return sorted(counted), dropped, running.tick


def recorded(rows, arrival):
    return Files([], lambda *_: (block(rows[n : n + 99], arrival) for n in range(0, len(rows), 99)))


def with_wrong(rows, offset, places):
    wrong = []
    for place, row in enumerate(rows):
        wrong += [("x", row[1] + offset, row[2])] * places.count(place) + [row]
    return wrong + [("x", row[1] + offset, row[2])] * places.count(len(rows))


PLACES = {
    "first": [0],
    "once": [150],
    "last": [320],
    "four running": [150] * 4,
    "always": [*range(0, 321, 4)],
}


@pytest.mark.parametrize("offset", OFFSETS)
@pytest.mark.parametrize("when", PLACES)
@pytest.mark.parametrize("arrival", [False, True])
def test_one_wrong_clock_changes_nothing_for_the_others(offset, when, arrival):
    chance, rows = random.Random(offset), with_wrong(feed(), offset, PLACES[when])
    counted, _, tick = run(Feed(feed(), arrival))
    right = counted, ["x"] * len(PLACES[when]), tick
    source = Feed(rows, arrival, lambda: chance.choice([1, 7, 200]))
    assert run(source, lambda: chance.random() < 0.3) == right
    if arrival:
        assert run(recorded(rows, arrival)) == right


@pytest.mark.parametrize("offset", OFFSETS[1:])
def test_a_history_does_not_end_at_a_wrong_clocks_time(offset):
    counted, _, tick = run(recorded(feed(), False))
    rows = with_wrong(feed(), offset, PLACES["always"])
    assert run(recorded(rows, False)) == (counted, ["x"] * 81, tick)


def test_in_a_history_a_sensor_may_have_a_later_week_to_itself():
    assert run(recorded(feed() + feed("e", start=7 * DAY), False))[1] == []


@pytest.mark.parametrize("gap", [HOUR, 20 * HOUR, 400 * DAY])
@pytest.mark.parametrize("buses", ["a", "ab", "abcdefgh"])
def test_a_real_gap_loses_no_row(gap, buses):
    rows = feed(buses, 10) + feed(buses, 10, start=gap)
    counted, dropped, _ = run(Feed(rows))
    assert (len(counted), dropped) == (len(rows), [])
    assert all(0 <= query - moment < 60 * SECOND for _, moment, query in counted)


def test_a_wrong_clock_is_still_wrong_after_a_real_gap():
    clean = feed(minutes=10) + feed(minutes=10, start=5 * HOUR)
    rows = with_wrong(clean, HOUR, [*range(0, 160, 4)])
    assert run(Feed(rows))[0] == run(Feed(clean))[0]


def test_a_lone_night_bus_and_a_sparse_feed_lose_no_row():
    night = feed() + feed("a", start=2 * HOUR) + feed(start=6 * HOUR)
    sparse = [("abcdefg"[n % 7], 1500 * n, 0) for n in range(30)]
    for rows in night, sparse, feed(minutes=120, every=900):
        counted, dropped, _ = run(Feed(rows))
        assert (len(counted), dropped) == (len(rows), [])


@pytest.mark.parametrize("seed", range(10))
def test_a_sparse_feed_may_be_as_far_out_of_order_as_its_window(seed):
    chance = random.Random(seed)
    rows = [(chance.choice("abcdefg"), 1500 * n - chance.randrange(9000), 0) for n in range(80)]
    counted, dropped, _ = run(Feed(rows), window=3 * HOUR)
    assert (len(counted), dropped) == (len(rows), [])


def test_a_feed_whose_time_freezes_is_used_named_and_bounded(monkeypatch, caplog):
    wall = SimpleNamespace(now=0.0, monotonic=lambda: wall.now, time=time.time)
    monkeypatch.setattr(clock, "time", wall)
    monkeypatch.setattr(partitions, "time", wall)
    monkeypatch.setattr(partitions, "MOST_FROZEN", 400)
    rows, used, dropped = [], 0, 0
    running = Clock(intake(Feed(rows, ends=False)))
    for second in range(300):
        rows += [(bus, 10, 10) for bus in "abcd"]
        wall.now = second
        for reading in running.ready():
            used += sum(map(len, reading.batch.rows.values()))
            dropped += sum(map(len, reading.listed))
    assert "buses (0) gives rows, but its time has stopped moving" in caplog.text
    assert (used > 240, dropped) == (True, 1200 - 401)
    rows += feed(minutes=2, start=300)
    assert any(reading.batch.rows for reading in running.ready())
    assert not running.partitions[0].idle
