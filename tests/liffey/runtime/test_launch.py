"""Real processes: workers, crashes, signals and a full disk."""

import json
import os
import random
import resource
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from contextlib import ExitStack, suppress

import pytest

from flows.cli import main
from tests.flows.cities import answers, delayed, intervals, run, summary, write_city
from tests.flows.random_city import random_city

FLUENTS = ["congestion", "noisy_bus", "flow_trend", "line_punctuality"]
TOTALS = ("rows_read", "rows_used", "rows_late", "rows_rejected", "intervals", "longest")


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    city = delayed(random_city(3), 3)
    folder = tmp_path_factory.mktemp("city")
    return write_city(folder, city, fluents=FLUENTS, window=400, step=240, snapshot_interval=0.05)


@pytest.fixture(scope="module")
def expected(config):
    found = results(run(config, config.parent / "out"))
    assert all(found.values())
    return found


def results(out):
    return {
        "intervals": intervals(out),
        "answers": answers(out),
        "rejected": sorted((out / "rejected.csv").read_text().splitlines()),
        "totals": [summary(out)[key] for key in TOTALS],
    }


@pytest.fixture
def start():
    """Starts Python in a process group of its own, and leaves nothing running."""
    started = []

    def start(*arguments, env=None, **options):
        command = [sys.executable, "-m", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        environment = {**os.environ, **{name: str(value) for name, value in (env or {}).items()}}
        started.append(
            subprocess.Popen(command, env=environment, start_new_session=True, **pipes, **options)
        )
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


def finish(process, status=0):
    # The pipes close only when every worker has gone.
    said, error = process.communicate(timeout=120)
    assert process.returncode == status, error
    assert "Traceback" not in error
    assert "panicked" not in error
    return said + error


def wait_for(condition, process):
    limit = time.monotonic() + 120
    while not condition() and process.poll() is None:
        assert time.monotonic() < limit
        time.sleep(0.005)


def size(out):
    with suppress(FileNotFoundError):
        return (out / "updates.jsonl").stat().st_size
    return 0


def free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [each.getsockname()[1] for each in sockets]


def test_worker_processes_give_one_workers_rows(tmp_path, start, config, expected):
    finish(start("flows.cli", "run", config, "--out", tmp_path, "--workers", 2))
    assert results(tmp_path) == expected


@pytest.mark.slow
def test_bytewax_threads_give_one_workers_rows(tmp_path, start, config, expected):
    env = {"LIFFEY_CONFIG": config, "LIFFEY_OUT": tmp_path}
    finish(start("bytewax.run", "flows.dublin_flow", "-w", 2, env=env))
    assert results(tmp_path) == expected


def test_separately_started_processes_give_one_workers_rows(tmp_path, start, config, expected):
    env = {"LIFFEY_CONFIG": config, "LIFFEY_OUT": tmp_path}
    addresses = ";".join(f"127.0.0.1:{port}" for port in free_ports(2))
    command = "bytewax.run", "flows.dublin_flow", "-a", addresses, "-i"
    for process in [start(*command, number, env=env) for number in range(2)]:
        finish(process)
    assert results(tmp_path) == expected


@pytest.mark.parametrize("seed", [0, pytest.param(1, marks=pytest.mark.slow)])
def test_a_run_survives_kills_at_random_moments(tmp_path, start, config, expected, seed):
    rng, out = random.Random(seed), tmp_path / "out"
    command = "flows.cli", "run", config, "--out", out, "--state", tmp_path / "state"
    whole = size(config.parent / "out")
    for attempt, share in enumerate([*sorted(rng.random() for _ in range(2)), 1]):
        process = start(*command, "--workers", (seed + attempt) % 2 + 1)
        wait_for(lambda share=share: size(out) >= share * whole, process)
        time.sleep(rng.random() * 0.05)
        process.kill()
        process.communicate(timeout=60)
        assert share == 1 or size(out) == whole or not (out / "summary.json").exists()
    assert main([*map(str, command[1:])]) == 0
    assert results(out) == expected


@pytest.mark.parametrize(
    ("number", "workers"),
    [(signal.SIGTERM, 1), pytest.param(signal.SIGINT, 2, marks=pytest.mark.slow)],
)
def test_a_signal_stops_a_run_that_can_resume(tmp_path, start, config, expected, number, workers):
    out, state = tmp_path / "out", tmp_path / "state"
    options = "--out", out, "--state", state, "--workers", workers, "--set", "speed=60"
    process = start("flows.cli", "run", config, *options)
    wait_for(lambda: size(out), process)
    assert main(["run", str(config), "--out", str(tmp_path / "other"), "--state", str(state)]) == 2
    assert main(["run", str(config), "--out", str(out)]) == 2
    os.killpg(process.pid, number)
    assert "The same command resumes it" in finish(process, 128 + number)
    assert not (out / "summary.json").exists()
    assert not (out / "intervals.csv").exists()
    assert results(run(config, out, "--state", state)) == expected


def test_a_finished_run_stays_as_it_is_and_refuses_other_input(tmp_path, capsys):
    config, out, state = write_city(tmp_path, random_city(1)), tmp_path / "out", tmp_path / "state"

    def files():
        return {p: (p.read_bytes(), p.stat().st_mtime_ns) for p in out.rglob("*") if p.is_file()}

    def refusal(*options):
        capsys.readouterr()
        assert main(["run", str(config), "--out", str(out), "--state", str(state), *options]) == 2
        return capsys.readouterr().err

    run(config, out, "--state", state)
    before = files()
    run(config, out, "--state", state)
    assert "adaptive was True and is False" in refusal("--set", "adaptive=false")
    other = run(write_city(tmp_path / "other", random_city(2)), tmp_path / "other" / "out")
    assert "does not have its results" in refusal("--out", str(other))
    assert "buses.rename.delay was None" in refusal("--set", 'buses.rename.delay=""')
    record = json.loads((state / "state.json").read_text())
    record["settings"]["thresholds.late"] = "the default of another release"
    (state / "state.json").write_text(json.dumps(record))
    run(config, out, "--state", state, "--set", "window=600", "--set", "idle=5")
    with (tmp_path / "buses.csv").open("a") as file:
        file.write("\n")
    assert "buses.csv has changed" in refusal()
    (state / "state.json").write_text(json.dumps({"format": 99}))
    assert "needs a newer Liffey" in refusal()
    assert files() == before


def test_a_full_disk_is_a_clear_error_that_loses_nothing(tmp_path, start, config, expected):
    out, state = tmp_path / "out", tmp_path / "state"

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    options = "--out", out, "--state", state, "--set", "speed=60"
    process = start("flows.cli", "run", config, *options, preexec_fn=small_disk)
    assert "Make room" in finish(process, 2)
    assert not (out / "summary.json").exists()
    assert results(run(config, out, "--state", state)) == expected


def test_metrics_are_served_on_loopback(tmp_path, start, config):
    (port,) = free_ports(1)
    options = "--set", "speed=60", "--set", f"metrics_port={port}"
    process = start("flows.cli", "run", config, "--out", tmp_path, *options)
    wait_for(lambda: size(tmp_path), process)

    def metrics():
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(f"http://127.0.0.1:{port}/metrics", timeout=30) as response:
            lines = response.read().decode().splitlines()
        return {name: float(n) for name, n in (x.split() for x in lines if x.startswith("liffey_"))}

    wait_for(lambda: metrics()["liffey_rows_used_total"], process)
    found = metrics()
    assert 0 < found["liffey_rows_used_total"] < found["liffey_rows_read_total"]
    assert found["liffey_state_bytes"] > 0
    assert found["liffey_lag_seconds"] > 86400
    assert {"liffey_rows_late_total", "liffey_rows_rejected_total"} <= found.keys()


@pytest.mark.parametrize("victim", ["first", "other"])
def test_an_error_in_any_worker_is_the_same_short_message(tmp_path, start, config, victim):
    (tmp_path / "mine.py").write_text(
        "import sys\n"
        "from operators import apply, col, inertia, initiated_at\n"
        "def check(delay):\n"
        f"    return 1 / 0 if (sys.argv[0] == '-c') == {victim == 'other'} else delay\n"
        "def rules(dublin):\n"
        "    return inertia('mine', initiated_at(dublin.buses, apply(check, col('delay')) > 0))\n"
    )
    own = f"--set=folder={tmp_path}", "--set=own_rules=mine:rules", '--set=fluents=["mine"]'
    said = finish(start("flows.cli", "run", config, "--out", tmp_path, "--workers", 2, *own), 1)
    assert said.splitlines() == [
        "liffey: mine failed at mine.py, line 4: ZeroDivisionError: division by zero",
        "Set LIFFEY_DEBUG=1 to see the traceback.",
    ]


FAILING = """
import sys
from flows.dublin_flow import flow
from liffey.errors import UserError
from operators.fluents import Inertia

def fail(*arguments):
    raise UserError("no such luck")

if sys.argv[-1] == "1":
    Inertia.pieces = fail
"""


def test_an_error_in_one_process_is_a_short_message_and_ends_the_other(tmp_path, start, config):
    (tmp_path / "failing.py").write_text(FAILING)
    env = {"LIFFEY_CONFIG": config, "LIFFEY_OUT": tmp_path}
    addresses = ";".join(f"127.0.0.1:{port}" for port in free_ports(2))
    command = "bytewax.run", "failing", "-a", addresses, "-i"
    first, second = (start(*command, number, env=env, cwd=tmp_path) for number in range(2))
    assert finish(second, 2).endswith("liffey: no such luck\n")
    assert "Another process" in finish(first, 1)
    assert not (tmp_path / "summary.json").exists()


def test_a_job_outlives_the_reader_of_its_log(tmp_path, start, config, expected):
    # With one shard for two workers, it has a warning to write.
    process = start("flows.cli", "run", config, "--out", tmp_path, "--workers=2", "--set=shards=1")
    process.stderr.close()
    assert process.wait(120) == 0
    assert results(tmp_path) == expected


def test_a_refusal_that_nobody_reads_keeps_its_status(tmp_path, start):
    process = start("flows.cli", "run", tmp_path / "absent.toml")
    process.stderr.close()
    assert process.wait(120) == 2
