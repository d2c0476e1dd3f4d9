import gzip
import json
import os
import shutil
import signal

import pytest

from liffey.errors import UserError
from liffey.sources.following import follow
from tests.liffey import rig
from tests.liffey.formats.feeds import samples
from tests.liffey.rig import HEADER, append, lines, tapped, times, until

ROWS = rig.fleet()


@pytest.fixture(autouse=True)
def quickly(monkeypatch):
    monkeypatch.setattr(follow, "LOOK_SECONDS", 0.01)
    monkeypatch.setattr(follow, "STILL_SECONDS", 0.05)


@pytest.fixture
def log(tmp_path):
    path = tmp_path / "buses.csv"
    path.write_text(HEADER + lines(ROWS[:5]))
    return path


def test_a_half_written_line_waits_for_its_end(log):
    text = lines([ROWS[5] | {"delay": 400}])
    append(log, text[:-2])
    with tapped(path=log, follow=True) as tap:
        assert tap.times(5) == times(ROWS[:5])
        until(lambda: not tap.part.reading)
        append(log, text[-2:])
        assert tap.times(6) == times(ROWS[:6])
    assert (tap.rows[-1]["delay"], tap.rows[-1]["_line"], tap.rejected) == (400, 7, [])


def renamed(log, rest):
    log.rename(f"{log}.1")
    log.write_text(HEADER + rest)


def compressed(log, rest):
    log.with_suffix(".csv.1.gz").write_bytes(gzip.compress(log.read_bytes()))
    log.unlink()
    log.write_text(HEADER + rest)


def copied_and_truncated(log, rest):
    shutil.copy(log, f"{log}.1")
    log.write_text(rest)


def truncated_under_a_writer_that_keeps_its_place(log, rest):
    shutil.copy(log, f"{log}.1")
    log.write_text("\0" * 300_000 + rest)


def replaced_by_a_longer_copy(log, rest):
    log.with_suffix(".tmp").write_text(log.read_text() + rest)
    log.with_suffix(".tmp").replace(log)


ROTATIONS = [
    renamed,
    compressed,
    copied_and_truncated,
    truncated_under_a_writer_that_keeps_its_place,
    replaced_by_a_longer_copy,
]


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_rotation_while_running_loses_and_repeats_nothing(log, rotate):
    with tapped(path=log, follow=True) as tap:
        tap.times(5)
        append(log, lines(ROWS[5:8]))
        rotate(log, lines(ROWS[8:12]))
        append(log, lines(ROWS[12:14]))
        assert sorted(tap.times(14)) == times(ROWS[:14])
    assert not tap.rejected


@pytest.mark.parametrize("rotate", ROTATIONS)
def test_rotation_while_stopped_loses_and_repeats_nothing(log, rotate):
    with tapped(path=log, follow=True) as tap:
        tap.times(5)
        state = tap.part.snapshot()
    append(log, lines(ROWS[5:8]))
    rotate(log, lines(ROWS[8:12]))
    with tapped(state, path=log, follow=True) as tap:
        assert tap.times(7) == times(ROWS[5:12])
    assert not tap.rejected


def test_a_copy_that_has_less_than_was_read_is_not_read_again(log):
    append(log, lines(ROWS[5:60]))
    with tapped(path=log, follow=True) as tap:
        tap.times(60)
        log.with_suffix(".csv.1").write_text(HEADER + lines(ROWS[:50]))
        log.write_text(lines(ROWS[60:62]))
        assert tap.times(62) == times(ROWS[:62])


def test_what_was_rotated_before_the_run_stays_unread_when_it_is_packed(log):
    old = log.with_suffix(".csv.1")
    old.write_text(HEADER + lines(ROWS[90:99]))
    os.utime(old, (1, 1))
    with tapped(path=log, follow=True) as tap:
        tap.times(5)
        state = tap.part.snapshot()
    log.with_suffix(".csv.2.gz").write_bytes(gzip.compress(old.read_bytes()))
    renamed(log, lines(ROWS[5:7]))
    with tapped(state, path=log, follow=True) as tap:
        assert tap.times(2) == times(ROWS[5:7])


def test_a_feed_that_is_never_still_is_read(tmp_path, monkeypatch):
    monkeypatch.setattr(follow, "_is_still", lambda file: False)
    with tapped(path=tmp_path, follow=True) as tap:

        def replaced():
            (tmp_path / "latest.pb").write_bytes(samples.as_protobuf(samples.vehicle()))
            return tap.take().rows

        assert len(until(replaced)) == 1


def test_a_truncated_file_is_read_from_its_start_and_may_have_new_columns(log):
    with tapped(path=log, follow=True) as tap:
        tap.times(5)
        log.write_text("bus,lat,lon,time\n" + f"x,53,-6,{rig.START + 99}\n" * 9)
        assert tap.times(14)[5:] == [rig.START + 99] * 9


def test_a_folder_is_read_in_natural_order_as_files_appear(tmp_path, told):
    with tapped(path=tmp_path, follow=True) as tap:
        until(lambda: "Waiting for its files" in told())
        (tmp_path / "9.csv").write_text(HEADER + lines(ROWS[:4]))
        (tmp_path / "10.jsonl").write_text("".join(json.dumps(row) + "\n" for row in ROWS[4:8]))
        (tmp_path / "11.csv.part").write_text(HEADER + lines(ROWS[8:9]))
        (tmp_path / "12.csv").write_text(HEADER + lines(ROWS[9:11]).rstrip())
        assert tap.times(9) == times(ROWS[:8] + ROWS[9:10])
        (tmp_path / "13.csv").write_text(HEADER)  # So the last line of the one before is whole.
        assert tap.times(10)[-1] == ROWS[10]["time"]


def test_snapshots_in_a_folder_get_their_delays_and_count_once(tmp_path):
    def drop(name, *entities, time):
        (tmp_path / name).write_bytes(samples.as_protobuf(*entities, time=time))

    now, parked = samples.NOW, samples.vehicle("parked", trip={})
    drop("updates.pb", samples.update((1, 120)), time=now)
    drop("latest.pb", samples.vehicle(), parked, time=now)
    with tapped(path=tmp_path, follow=True) as tap:
        tap.times(2)
        state = tap.part.snapshot()
    drop("latest.pb", samples.vehicle(time=now + 30), parked, time=now + 30)
    with tapped(state, path=tmp_path, follow=True) as tap:
        assert tap.times(1) == [now + 30]
    assert tap.rows[0]["delay"] == 120


def test_a_bad_line_costs_only_itself(log):
    with tapped(path=log, follow=True) as tap:
        tap.times(5)
        append(log, "03/04/2013 10:00,b,1,1,0\n" + "x" * 1_100_000 + "\n" + lines(ROWS[5:7]))
        assert tap.times(7) == times(ROWS[:7])
    (date, why, _), (long, limit, _) = tap.rejected
    assert (date, long) == (7, 8)
    assert "day_first" in why
    assert "limit" in limit


def test_a_bad_first_file_is_an_error_even_while_it_grows(tmp_path, monkeypatch):
    monkeypatch.setattr(follow, "STILL_SECONDS", 1e6)
    (tmp_path / "a.csv").write_text("time,bus,east,north\n" + "1,2,3,4\n" * 20)
    with tapped(path=tmp_path, follow=True) as tap, pytest.raises(UserError, match="lon, lat"):
        tap.times(1)


def test_a_bad_later_file_is_reported_and_passed_over(log, told):
    with tapped(path=log.parent, follow=True) as tap:
        tap.times(5)
        (log.parent / "c.csv").write_text("time,bus,east,north,delay\n" + lines(ROWS[20:40]))
        (log.parent / "d.csv").write_text(HEADER + lines(ROWS[5:7]))
        assert tap.times(7) == times(ROWS[:7])
    assert told().count("left unread") == 1


def test_a_missing_folder_is_refused(tmp_path, capsys):
    assert rig.run(rig.city(tmp_path, '[buses]\npath = "no/b.csv"\nfollow = true')) == 2
    assert "no such folder to follow" in capsys.readouterr().err


@pytest.mark.slow
def test_a_run_on_two_workers_resumes_after_a_kill_and_a_rotation(tmp_path, right):
    config, log = rig.city(tmp_path, '[buses]\npath = "b.csv"\nfollow = true'), tmp_path / "b.csv"
    log.write_text(HEADER + lines(ROWS[:60]))
    with rig.started(config, "--workers", "2", start_new_session=True) as process:
        rig.published(tmp_path, ROWS[59])
        rig.snapshot_taken(tmp_path)
        append(log, lines(ROWS[60:100]))
        rig.published(tmp_path, ROWS[70])
        os.killpg(process.pid, signal.SIGKILL)
    renamed(log, lines([*ROWS[100:], ROWS[-1] | {"time": ROWS[-1]["time"] + 60}]))
    with rig.started(config) as process:
        updates = tmp_path / "out/updates.jsonl"
        until(lambda: rig.in_order(rig.objects(updates)) == right[1])
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
