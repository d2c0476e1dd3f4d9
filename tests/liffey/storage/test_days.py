import random
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from liffey.storage.days import DailyFile, Days, day_files

HOUR = 3600 * 10**6
START = int(datetime(2024, 3, 29, 12, tzinfo=UTC).timestamp()) * 10**6  # Clocks change on the 31st.
ZONE = "Europe/Dublin"
TICKS = [START + 7 * HOUR * turn for turn in range(14)]


def opened(folder, saved=None, keep=None, **options):
    return DailyFile(folder / "a.csv", Days(ZONE, keep), saved, header=b"time\n", **options)


def play(file, ticks):
    for now in ticks:
        rows = pl.DataFrame({"time": range(now - 9 * HOUR, now - 2 * HOUR, HOUR)})
        for day, part in Days(ZONE).split(rows, "time"):
            file.add(part.write_csv(include_header=False).encode(), day, now)
        file.settle(now - 2 * HOUR, last=now == TICKS[-1])


def expected():
    files = {}
    for time in range(TICKS[0] - 9 * HOUR, TICKS[-1] - 2 * HOUR, HOUR):
        name = f"a-{datetime.fromtimestamp(time / 1e6, ZoneInfo(ZONE)).date()}.csv"
        files[name] = files.get(name, "time\n") + f"{time}\n"
    return files


def found(folder):
    return {path.name: path.read_text() for path in folder.glob("[!.]*")}


def copied(partial, path):
    path.write_bytes(partial.read_bytes())


@pytest.mark.parametrize("options", [{}, {"seal": copied}])
@pytest.mark.parametrize("seed", range(20))
def test_each_day_is_whole_and_given_once_though_taken_away_between_crashes(
    tmp_path, seed, options
):
    chance, taken, done, saved = random.Random(seed), {}, 0, None
    while done < len(TICKS):
        file, upto = opened(tmp_path, saved, **options), done + chance.randint(1, 3)
        play(file, TICKS[done:upto])
        done, saved = upto, file.snapshot()
        play(file, TICKS[done : done + chance.randint(0, 8)])
        file.close()
        for path in tmp_path.glob("*.csv"):
            assert path.name not in taken
            taken[path.name] = path.read_text()
            path.unlink()
    assert (taken, found(tmp_path)) == (expected(), {})
    assert taken["a-2024-03-31.csv"].count("\n") == 1 + 23


def test_only_this_jobs_old_days_are_deleted(tmp_path):
    (tmp_path / "a-2020-01-01.csv").write_text("mine")
    play(opened(tmp_path, keep=1), TICKS)
    days = [path.name[2:-4] for path in day_files(tmp_path / "a.csv")]
    assert days == ["2020-01-01", "2024-04-01", "2024-04-02"]


def test_a_new_job_keeps_an_earlier_jobs_days(tmp_path):
    play(opened(tmp_path), TICKS)
    play(opened(tmp_path), TICKS)
    assert found(tmp_path) == expected() | {f"{name}.1": text for name, text in expected().items()}


@pytest.mark.parametrize("restart", [False, True])
def test_a_growing_file_that_is_moved_carries_on_in_a_new_one(tmp_path, told, restart):
    play(file := opened(tmp_path, shown=True), TICKS[:1])
    moved = (tmp_path / "a-2024-03-29.csv").rename(tmp_path / "moved")
    if restart:
        file.close()
        file = opened(tmp_path, file.snapshot(), shown=True)
    play(file, TICKS[1:])
    rest = found(tmp_path)["a-2024-03-29.csv"]
    assert moved.read_text() + rest.removeprefix("time\n") == expected()["a-2024-03-29.csv"]
    assert "was moved" in told()


def test_a_row_for_a_finished_day_goes_to_the_first_that_is_not(tmp_path):
    play(file := opened(tmp_path), TICKS[:4])
    file.add(b"5\n", date(2020, 1, 1), TICKS[3])
    file.settle(TICKS[3], last=True)
    assert found(tmp_path)["a-2024-03-30.csv"].endswith("\n5\n")
