"""Results of a run that is still going, or was stopped."""

import shutil

import pytest

import liffey
from liffey.results.formats import csv_bytes
from tests.liffey import rig

ROWS = rig.fleet(minutes=40)
HALF = len(ROWS) // 2
FOLLOW = '[buses]\npath = "buses.csv"\nfollow = true\n'


def standing(updates):
    ends = {}
    for update in updates:
        identity = update["fluent"], update["entity"], update["value"], update["start"]
        if update["op"] == "put":
            ends[identity] = update["end"] or ""
        else:
            del ends[identity]
    return sorted((*identity, end) for identity, end in ends.items())


def intervals(folder):
    text = csv_bytes(liffey.read(folder).intervals).decode()
    return sorted(tuple(line.split(",")) for line in text.splitlines())


def files(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


@pytest.fixture
def stopped(tmp_path):
    """A live job that was killed halfway, and checked while it ran."""
    (tmp_path / "buses.csv").write_text(rig.HEADER + rig.lines(ROWS[:HALF]))
    config, out = rig.city(tmp_path, FOLLOW), tmp_path / "out"
    with rig.started(config):
        rig.published(tmp_path, ROWS[HALF - 1])
        rig.snapshot_taken(tmp_path)
        assert intervals(out) == standing(rig.objects(out / "updates.jsonl"))
    return config


def test_a_stopped_run_has_its_final_intervals_and_its_open_ones(stopped):
    out = stopped.parent / "out"
    results = liffey.read(out)
    assert not results.finished
    assert 0 < results.summary["intervals"] < len(results.intervals)
    assert results.intervals["end"].null_count() == 4
    assert intervals(out) == standing(rig.objects(out / "updates.jsonl"))
    assert results.rejected.is_empty()
    assert results.summary["application"] == "flows.dublin_flow"


def test_a_new_run_keeps_a_stopped_one_which_can_then_resume(stopped):
    folder, out = stopped.parent, stopped.parent / "out"
    before = files(out)
    history = rig.city(folder, '[buses]\npath = "buses.csv"\n', "history.toml")
    for _ in range(2):
        assert rig.run(history) == 0
        assert files(out / "stopped") == before
    assert liffey.read(out).finished
    assert not (out / "stopped-2").exists()

    shutil.move(out / "stopped", folder / "kept")
    shutil.rmtree(out)
    (folder / "kept").rename(out)
    rig.append(folder / "buses.csv", rig.lines(ROWS[HALF:]))
    with rig.started(stopped):
        rig.published(folder, ROWS[-1])
        rig.snapshot_taken(folder)
    updates = rig.objects(out / "updates.jsonl")
    right = rig.expected(folder, ROWS)[1]
    assert rig.in_order(updates) == [u for u in right if u["query"] <= updates[-1]["query"]]


def test_a_run_that_wrote_no_progress_is_kept_too(stopped):
    out = stopped.parent / "out"
    (out / "progress.partial").unlink()
    before = files(out)
    assert rig.run(rig.city(stopped.parent, '[buses]\npath = "buses.csv"\n', "history.toml")) == 0
    assert files(out / "stopped") == before


def test_updates_that_were_moved_away_begin_again(stopped):
    folder, out = stopped.parent, stopped.parent / "out"
    (out / "updates.jsonl").rename(folder / "rotated.jsonl")
    rig.append(folder / "buses.csv", rig.lines(ROWS[HALF:]))
    with rig.started(stopped):
        rig.published(folder, ROWS[-1])
        rig.snapshot_taken(folder)
    updates = rig.objects(folder / "rotated.jsonl") + rig.objects(out / "updates.jsonl")
    right = rig.expected(folder, ROWS)[1]
    assert rig.in_order(updates) == [u for u in right if u["query"] <= updates[-1]["query"]]
