"""A results folder that is cut by day."""

import random

import pytest

import liffey
from tests.liffey import rig
from tests.liffey.results.test_so_far import intervals, standing

DAILY = 'daily = true\nstep = 3600\nwindow = 3600\ntimezone = "Asia/Tokyo"\n'
"""The rows begin at 07:14 on 15 November there, when it is still the 14th in UTC."""
DAYS = [f"2023-11-{day}" for day in range(15, 20)]


def rows():
    """Four days and a bit. One bus is late throughout, so its interval is never updated."""
    chance = random.Random(1)
    return [
        {"time": rig.START + 1200 * turn + n, "bus": bus, "lon": -6.25, "lat": 53.5}
        | {"delay": 400 if bus == "late" else chance.choice([0, 0, 400])}
        for turn in range(4 * 72 + 9)
        for n, bus in enumerate(["late", "other"])
    ]


def names(out, stem):
    return sorted(path.name for path in out.glob(f"{stem}*"))


@pytest.mark.parametrize("live", [False, True])
def test_the_days_together_are_the_whole_result(tmp_path, live, capsys):
    given = [row | {"arrival": row["time"]} if live else row for row in rows()]
    (tmp_path / "buses.csv").write_text(",".join(given[0]) + "\n" + rig.lines(given))
    config = rig.city(tmp_path, DAILY + 'batch_rows = 50\n[buses]\npath = "buses.csv"\n')
    assert rig.run(config) == rig.run(config, "--set=daily=false", out="whole") == 0
    out, whole = tmp_path / "out", tmp_path / "whole"
    assert names(out, "intervals") == [f"intervals-{day}.csv" for day in DAYS]
    assert intervals(out) == intervals(whole)
    assert capsys.readouterr().out.count(f"Found {len(intervals(whole))} intervals") == 2
    for day in DAYS[1:-1]:
        ends = liffey.read(out).intervals["end"].dt.convert_time_zone("Asia/Tokyo").dt.date()
        assert len(rig.table(out / f"intervals-{day}.csv")) == (ends.cast(str) == day).sum() > 0
    if live:
        assert liffey.read(out).updates.sort("*").equals(liffey.read(whole).updates.sort("*"))


def test_old_days_go_and_an_interval_that_began_in_them_stays(tmp_path):
    given, out = rows(), tmp_path / "out"
    config = rig.city(
        tmp_path, DAILY + 'keep_days = 1\n[buses]\npath = "buses.csv"\nfollow = true\n'
    )
    (tmp_path / "buses.csv").write_text(rig.HEADER)
    for part, day in ((given[:300], DAYS[2]), (given[300:], DAYS[4])):
        rig.append(tmp_path / "buses.csv", rig.lines(part))
        with rig.started(config):
            rig.until((out / f"updates-{day}.jsonl").exists)
            rig.until(lambda: liffey.read(out).summary["rows_used"] > given.index(part[-1]) - 6)  # noqa: B023
            rig.snapshot_taken(tmp_path)
    assert names(out, "intervals") == [
        f"intervals-{DAYS[3]}.csv",
        f"intervals-{DAYS[4]}.csv.partial",
    ]
    assert names(out, "updates") == [f"updates-{day}.jsonl" for day in DAYS[3:]]

    recorded = [row | {"arrival": row["time"]} for row in given]
    (tmp_path / "recorded.csv").write_text(",".join(recorded[0]) + "\n" + rig.lines(recorded))
    replay = rig.city(tmp_path, DAILY + '[buses]\npath = "recorded.csv"\n', "replay.toml")
    assert rig.run(replay, "--set=daily=false", out="right") == 0
    last = rig.objects(out / f"updates-{DAYS[4]}.jsonl")[-1]["query"]
    right = standing(u for u in rig.objects(tmp_path / "right/updates.jsonl") if u["query"] <= last)
    kept = [row for row in right if not "" < row[4] < "2023-11-17T15:00:00Z"]
    assert intervals(out) == kept
    assert [row[3][:10] for row in kept if row[1] == "late"] == ["2023-11-14"]
