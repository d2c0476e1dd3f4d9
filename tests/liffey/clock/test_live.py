"""The clock with live sources, driven by hand on a wall clock that the tests move."""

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
from operators.columns.rows import OPEN, SECOND
from operators.engine.logic import freeze, thaw

START, DAY, MONTH = 1_700_000_400, 86_400, 30 * 86_400
YEAR_1970, YEAR_2106 = -START + 5, 2**32 - START
END = None


@pytest.fixture(autouse=True)
def wall(monkeypatch):
    wall = SimpleNamespace(now=0.0, monotonic=lambda: wall.now, time=time.time)
    monkeypatch.setattr(clock, "time", wall)
    monkeypatch.setattr(partitions, "time", wall)
    return wall


def block(rows):
    """Each row is seconds from the start, or that and an arrival."""
    frame = {LINE: range(1, len(rows) + 1)}
    columns = zip(*rows, strict=True) if isinstance(rows[0], tuple) else [rows]
    for name, values in zip(("time", "arrival"), columns, strict=False):
        frame[name] = [(START + value) * SECOND for value in values]
    texts = [str(row[0] if isinstance(row, tuple) else row) for row in rows]
    return detached("feed", pl.DataFrame(frame), texts)


class Part(StatefulSourcePartition):
    def __init__(self, rows, at, size):
        self.rows, self.at, self.size = rows, at or 0, size

    def next_batch(self):
        rows = self.rows[self.at : self.at + self.size()]
        if rows[:1] == [END]:
            raise StopIteration
        rows = [row for row in rows if row is not END]
        self.at += len(rows)
        return [block(rows)] if rows else []

    def snapshot(self):
        return self.at


class Drive(FixedPartitionedSource):
    """A clock over lists of rows, which a test may add to. `END` ends one."""

    def __init__(self, *lists, size=lambda: 1000, files=None, **settings):
        self.lists, self.size, self.settings = lists, size, RunSettings(**settings)
        self.inputs = {"live": self} if lists else {}
        if files:
            self.inputs["files"] = Files([], lambda *_: iter([block(files)]))
        self.intake = Intake(self.inputs, {}, self.settings, {"live": ["bus"], "files": ["bus"]})
        self.counted, self.late, self.stray, self.queries = [], [], [], []
        self.clock = Clock(self.intake)

    def list_parts(self):
        return [str(index) for index in range(len(self.lists))]

    def build_part(self, step_id, for_part, resume_state):
        return Part(self.lists[int(for_part)], resume_state, self.size)

    def restart(self):
        saved = thaw(pickle.loads(pickle.dumps(freeze(self.clock.save()))))
        self.clock.close()
        self.clock = Clock(self.intake, saved)

    def step(self):
        reading = next(iter(self.clock), None)
        if reading:
            query = reading.batch.tick.query // SECOND - START
            self.queries += [query] if reading.batch.rows else []
            for rows in reading.batch.rows.values():
                self.counted += [(query, t // SECOND - START) for t in rows.time.tolist()]
            for rows in reading.listed:
                for text, late in zip(rows["text"], rows["late"], strict=True):
                    (self.late if late else self.stray).append(int(text))
        return reading

    def run(self):
        while self.step() or self.step() or self.step():
            pass
        return self

    def wait(self, wall, seconds):
        self.run()
        wall.now += seconds
        return self.run()

    @property
    def times(self):
        return sorted(moment for _, moment in self.counted)


def test_a_row_arrives_at_the_highest_time_of_its_own_partition():
    drive = Drive([1, 2, 3, 4, 700, 130, 120, END], [5, 6, 7, 8, 100, END]).run()
    assert drive.late == [120]
    assert {(720, 130), (720, 700), (120, 100)} < set(drive.counted)


def test_an_arrival_column_is_obeyed():
    drive = Drive([(1, 1), (2, 2), (3, 3), (4, 4), (5, 590), (6, 601), (61, 602), END]).run()
    assert (drive.late, drive.counted[-2:]) == ([6], [(600, 5), (660, 61)])


def test_a_query_waits_until_every_partition_has_passed_it():
    slow = [1, 2, 3, 60]
    drive = Drive(list(range(1, 400, 10)), slow).run()
    assert drive.queries == []
    slow.append(121)
    assert drive.run().queries == [60, 120]


def strides(drive):
    """Return the query times of each stride that has rows, as far as the clock need not wait."""
    found = [drive.clock.stride() for _ in range(20) if not drive.clock.tick.last]
    ticks = [[each.batch.tick for each in stride if each.batch.rows] for stride in found]
    return [[tick.query // SECOND - START for tick in stride] for stride in ticks if stride]


def test_a_backlog_goes_in_strides_of_sixteen_queries():
    rows = [(time, time) for time in range(60, 2401, 60)]
    assert [len(stride) for stride in strides(Drive(files=rows))] == [16, 16, 8]


@pytest.mark.parametrize("recorded", [True, False])
def test_a_stride_of_queries_ends_once_it_has_batch_rows(recorded):
    rows = [(time, time) for time in range(20, 361, 20)]
    drive = Drive(files=rows, batch_rows=5) if recorded else Drive([*rows, END], batch_rows=5)
    assert strides(drive)[:2] == [[60, 120], [180, 240]]


def test_a_query_that_is_due_never_waits_for_a_source_to_be_asked_again():
    drive = Drive([*range(10, 601, 10), END], size=lambda: 20)
    assert strides(drive) == [[60, 120, 180], [240, 300, 360], [420, 480, 540], [600]]


def test_a_paced_replay_gives_each_query_at_its_own_time(wall):
    drive = Drive(files=[(time, time) for time in range(60, 301, 60)], speed=60)
    assert strides(drive) == [[60]]
    wall.now += 2
    assert strides(drive) == [[120, 180]]


def test_a_source_that_runs_ahead_is_not_read_ahead():
    drive = Drive(list(range(100_000)), [1, 2, 3, 200], size=lambda: 50).run()
    assert drive.queries == [0, 60, 120, 180]
    assert drive.clock.partitions[0].source.at <= 300


def test_a_silent_source_is_left_behind_and_returns_at_the_next_query(wall, caplog):
    quiet = [1, 2, 3, 4]
    drive = Drive(list(range(10, 1000, 10)), quiet).wait(wall, 59)
    assert drive.queries == []
    busy = drive.lists[0]
    busy.append(1001)
    assert drive.wait(wall, 1).queries[-1] == 960
    assert "live (1) has been silent for 60 s" in caplog.text
    quiet += [400, 500, END]
    busy.append(END)
    drive.run()
    assert (drive.late, (1020, 500) in drive.counted) == ([400], True)


@pytest.mark.parametrize(("window", "step"), [(600, 60), (600, 300), (300, 300), (3600, 600)])
def test_a_source_slower_than_idle_loses_no_row(wall, window, step):
    rows = []
    drive = Drive(rows, window=window, step=step, idle=5)
    for moment in range(1, 1500, 20):
        rows.append(moment)
        drive.wait(wall, 20)
    rows.append(END)
    assert (drive.run().times, drive.late) == (rows[:-1], [])


def test_a_source_that_is_busy_reading_is_not_silent(wall):
    drive = Drive([1, 2, 3, 400], [])
    drive.clock.partitions[1].source.reading = True
    assert drive.wait(wall, 3600).queries == []


def test_a_lone_source_that_falls_silent_has_its_rows_published(wall):
    rows = [70, 80]
    drive = Drive(rows).wait(wall, 60)
    assert drive.counted == [(120, 70), (120, 80)]
    rows.append(30)
    assert drive.wait(wall, 60).counted[-1] == (180, 30)


def test_after_an_outage_the_first_partition_back_waits_for_the_others(wall):
    first, second = [1, 2, 3, 4], [5, 6, 7, 8]
    drive = Drive(first, second).wait(wall, 3600)
    first += range(100, 3600, 100)
    drive.wait(wall, 10)
    second += range(150, 3600, 100)
    assert (drive.run().queries[-1], drive.late) == (3480, [])


@pytest.mark.parametrize("stray", [YEAR_1970, YEAR_2106])
@pytest.mark.parametrize("place", [0, 2, 6, 8])
def test_a_stray_time_is_rejected_and_moves_no_clock(stray, place):
    rows = list(range(10, 90, 10))
    drive = Drive([*rows[:place], *[stray] * 3, *rows[place:], END]).run()
    assert (drive.times, drive.stray, drive.late) == (rows, [stray] * 3, [])


@pytest.mark.parametrize("stray", [YEAR_1970, YEAR_2106])
def test_a_stray_is_not_believed_for_being_alone(wall, stray):
    assert Drive([stray, END], [1, 2, END]).run().stray == [stray]
    rows = [stray]
    drive = Drive(rows).wait(wall, 60)
    rows += [1, 2, 3, 4, END]
    assert (drive.run().times, drive.stray) == ([1, 2, 3, 4], [stray])


def test_a_run_of_old_rows_does_not_make_the_present_a_jump():
    old = [YEAR_1970] * 4
    drive = Drive([1, 2, 3, 4, *old, 5, YEAR_1970, 6, END]).run()
    assert (drive.times, drive.stray) == ([1, 2, 3, 4, 5, 6], [*old, YEAR_1970])


def test_a_missing_month_is_believed_and_costs_no_ticks():
    before, after = [1, 2, 3, 4], [MONTH + moment for moment in (1, 2, 3, 4)]
    drive = Drive([*before, *after, END], [5, MONTH + 5, END]).run()
    assert (len(drive.times), drive.queries, drive.stray) == (10, [60, MONTH + 60], [])
    drive = Drive([*before, *after[:2], END], [5, *after[2:], END]).run()
    assert (len(drive.times), drive.stray) == (9, [])


def test_an_outage_over_midnight_is_no_jump():
    rows = [1, 2, 3, 4, DAY - 60, DAY]
    assert Drive([*rows, END]).run().times == rows


def naive(lists, window, step):
    counted, late = [], []
    for rows in lists:
        rows = [row for row in rows if row not in (END, YEAR_1970, YEAR_2106)]
        for index, row in enumerate(rows):
            query = -(-max(rows[: index + 1]) // step) * step
            counted += [(query, row)] if row > query - window else []
            late += [] if row > query - window else [row]
    return sorted(counted), sorted(late)


@pytest.mark.parametrize("seed", range(20))
def test_batches_pauses_and_restarts_change_nothing(seed):
    chance, lists = random.Random(seed), []
    for length in (30, 12, chance.randrange(4)):
        rows = [20 * n - chance.choice([0, 0, 0, 50, 200]) for n in range(length)]
        rows += [MONTH + 30 * n for n in range(length // 3 if length > 3 else 0)]
        rows.insert(chance.randrange(min(length, 9) + 1), chance.choice([YEAR_1970, YEAR_2106]))
        lists.append([*rows, END])
    drive = Drive(*lists, size=lambda: chance.choice([0, 1, 1, 3, 50]), window=120)
    while drive.clock.tick.settled != OPEN:
        drive.step()
        if chance.random() < 0.3:
            drive.restart()
    assert (sorted(drive.counted), sorted(drive.late)) == naive(lists, 120, 60)
    assert len(drive.stray) == 3


def test_a_recording_keeps_step_with_a_live_source():
    rows = [1, 2, 3, 130]
    drive = Drive(rows, files=list(range(590, 0, -30))).run()
    assert drive.queries == [60, 120]
    drive.restart()
    rows.append(END)
    assert len(drive.run().times) == 24


def test_speed_paces_a_recording_and_passes_quickly_over_a_gap(wall):
    drive = Drive(files=[10, 70, 130, 131, *range(MONTH + 1, MONTH + 5)], speed=60).run()
    seen = [len(drive.queries)] + [len(drive.wait(wall, s).queries) for s in (0.9, 0.2, 1, 9, 1)]
    assert seen == [1, 1, 2, 3, 3, 4]


def test_the_clock_naps_only_while_nothing_comes(wall):
    rows = [1, 2, 3, 4]
    drive = Drive(rows).wait(wall, 5)
    assert 0 < drive.clock.pause < 0.1
    rows.append(5)
    assert drive.run().clock.pause == 0


def test_a_replay_with_tiny_strides_still_reads_its_rows_back_in_large_pieces(monkeypatch):
    loads, load = [], pickle.load
    monkeypatch.setattr(pickle, "load", lambda file: loads.append(1) or load(file))
    rows = [(time, time + time % 7 * 10) for time in range(1, 9001)]
    drive = Drive(files=rows, batch_rows=1).run()
    assert len(loads) == 3
    # Queries straddle the pieces, and each row still comes at the first after its arrival.
    assert sorted(drive.counted) == sorted((-(-seen // 60) * 60, time) for time, seen in rows)
