"""Each worker reads its own share, and the results are those of one worker."""

import json
import os
import subprocess
import sys
from collections import Counter
from threading import get_ident

import pytest
from bytewax.testing import cluster_main

from flows.dublin_flow import application, load_settings
from liffey.clock import recordings
from liffey.formats.opening import text
from liffey.runtime.dataflow import build
from tests.flows.cities import delayed, write_city
from tests.flows.random_city import random_city
from tests.liffey import rig
from tests.liffey.runtime.test_launch import free_ports

ROWS = rig.fleet(minutes=400, buses=6)


def run_on_threads(config, workers):
    """Return the results, and how many rows each worker parsed."""
    app, parsed = application.configured(load_settings(config)), Counter()
    app.out, app.workers, app.shards = config.parent / f"out{workers}", workers, workers
    digest = app.digest
    app.digest = lambda name, block: (
        parsed.update({get_ident(): len(block.rows)}) or digest(name, block)
    )
    cluster_main(build(app), [], 0, worker_count_per_proc=workers)
    summary = json.loads((app.out / "summary.json").read_text()) | {"seconds": 0}
    return (rig.results(app.out), rig.table(app.out / "rejected.csv"), summary), parsed


@pytest.mark.parametrize("arrival", [False, True])
@pytest.mark.parametrize("files", [1, 12])
def test_files_and_parts_of_files_are_shared_out(tmp_path, monkeypatch, arrival, files):
    monkeypatch.setattr(text, "BLOCK_BYTES", 9000)
    monkeypatch.setattr(recordings, "_WORTH_SHARING", 0)
    rows = [dict(row) for row in ROWS]
    for number, row in enumerate(rows if arrival else ()):
        row["arrival"] = row["time"] + (0, 70, 4000)[number % 3 if number % 50 == 0 else 0]
    rows[3000]["time"], rows[4000]["lon"] = 4_000_000_000, "here"
    header = rig.HEADER.replace("\n", ",arrival\n") if arrival else rig.HEADER
    for number in range(files):
        (tmp_path / f"{number}.csv").write_text(header + rig.lines(rows[number::files]))
    config = rig.city(
        tmp_path, 'step = 600\nwindow = 1200\nbatch_rows = 900\n[buses]\npath="*.csv"'
    )
    (right, _), (found, parsed) = run_on_threads(config, 1), run_on_threads(config, 3)
    assert found == right
    assert (right[2]["rows_rejected"], right[2]["rows_late"] > 0) == (2, arrival)
    assert len(parsed) == 3
    assert sum(parsed.values()) == len(rows) - 1


SOURCE = """
import os, time
from pathlib import Path
from bytewax.inputs import FixedPartitionedSource, StatefulSourcePartition
from tests.flows.cities import answers, delayed, intervals, run, summary, table, write_city
from tests.flows.random_city import START, random_city
from tests.liffey import rig

HERE = Path(__file__).parent

class Part(StatefulSourcePartition):
    def __init__(self, bus, at):
        self.rows, self.at = [row for row in rig.fleet() if row["bus"] == bus], at or 0
        (HERE / f"{bus}.pid").write_text(str(os.getpid()))

    def next_batch(self):
        if self.at == len(self.rows):
            raise StopIteration
        if self.at >= 30 and not (HERE / "go").exists():
            return []
        self.at += 1
        return [self.rows[self.at - 1]]

    def snapshot(self):
        return self.at

class Buses(FixedPartitionedSource):
    def list_parts(self):
        return ["b0", "b1", "b2", "b3"]

    def build_part(self, step_id, bus, at):
        return Part(bus, at)
"""


def test_partitions_are_shared_out_and_resume_on_other_workers(tmp_path, right):
    (tmp_path / "by_bus.py").write_text(SOURCE)
    config = rig.city(tmp_path, '[buses]\nsource = "by_bus:Buses"')
    with rig.started(config, "--workers", "2"):
        rig.published(tmp_path, rig.fleet()[100])
        rig.snapshot_taken(tmp_path)
    assert sorted(Counter(p.read_text() for p in tmp_path.glob("*.pid")).values()) == [2, 2]
    (tmp_path / "go").touch()
    assert rig.run(config, "--state", tmp_path / "state") == 0
    assert rig.results(tmp_path / "out") == right


@pytest.mark.parametrize(
    ("line", "named"), [("window = 900", "window"), ("shards = 5\nadaptive = false", "shards")]
)
def test_a_cluster_with_different_settings_refuses_and_names_the_setting(tmp_path, line, named):
    (tmp_path / "a.csv").write_text(rig.HEADER + rig.lines(rig.fleet()))
    addresses = ";".join(f"127.0.0.1:{port}" for port in free_ports(2))
    processes = []
    for number, own in enumerate(["", line]):
        config = rig.city(tmp_path, f'{own}\n[buses]\npath = "a.csv"', f"{number}.toml")
        environment = os.environ | {"LIFFEY_CONFIG": config, "LIFFEY_OUT": tmp_path / "out"}
        command = [sys.executable, "-m", "bytewax.run", "flows.dublin_flow", "-a", addresses]
        command += ["-i", str(number)]
        processes.append(
            subprocess.Popen(command, cwd=rig.ROOT, env=environment, stderr=subprocess.PIPE)
        )
    try:
        said = [process.communicate(timeout=60)[1].decode() for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert all(f"differ in the setting {named}" in each for each in said), said
    assert [process.returncode for process in processes] == [2, 2]
    assert not (tmp_path / "out/summary.json").exists()


def test_a_run_that_uses_no_row_says_so(tmp_path, caplog):
    (tmp_path / "a.csv").write_text(rig.HEADER + "1700000000,b1,here,53.5,0\n")
    assert rig.run(rig.city(tmp_path, '[buses]\npath = "a.csv"')) == 0
    assert "No row was used, so the results say nothing. Every row was late or" in caplog.text


def test_a_replay_between_processes_gives_one_workers_rows(tmp_path):
    config = write_city(tmp_path, delayed(random_city(3), 3), window=900, step=180, report=False)
    for workers in "12":
        command = [sys.executable, "-m", "flows.cli", "run", config, "--workers", workers]
        subprocess.run([*command, "--out", tmp_path / workers], cwd=rig.ROOT, check=True)
    assert rig.results(tmp_path / "2") == rig.results(tmp_path / "1")
