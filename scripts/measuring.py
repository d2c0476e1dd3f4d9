"""What the benchmarks share: generated load, and whole processes timed in turn."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

NINE = (
    *("flow", "aggregate_count", "flow_trend", "sensor_flow_noise", "noisy_scats"),
    *("scats_reported_congestion", "noisy_bus", "bus_reported_congestion", "punctuality"),
)
"""The fluents that RTEC computes."""

_TOGETHER = """
import json, subprocess, sys
sys.exit(any([each.wait() for each in [*map(subprocess.Popen, json.loads(sys.argv[1]))]]))
"""

Command = Sequence[str | Path]


class Process(NamedTuple):
    command: Command
    cores: int | None = None
    """How many cores it may use. Only Linux can limit them."""
    folder: Path | None = None
    """The copy of the project to run, if it is not this one."""


class Cost(NamedTuple):
    seconds: float
    megabytes: float
    cpu: float
    each: Sequence[float] = ()
    """The seconds of each run, where these are medians."""

    def against(self, other: "Cost") -> str:
        """Say how many times as fast this is. Runs are compared in pairs, since speed drifts."""
        ratios = [theirs / own for own, theirs in zip(self.each, other.each, strict=True)]
        return f"{statistics.median(ratios):.2f} x ({min(ratios):.2f} to {max(ratios):.2f})"


def parser(description: str | None) -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(description=description)
    made.add_argument("--rtec", type=Path, help="a copy of github.com/aartikis/RTEC")
    made.add_argument("--runs", type=int, default=3, help="how often each command is timed")
    return made


def peer(name: str, *arguments: str | Path) -> Command:
    return [sys.executable, "-m", f"scripts.peers.{name}", *arguments]


def make_city(folder: Path, **options: float) -> int:
    """Write a city, and return how many events it has."""
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    command: Command = peer("make_city", folder, *flags)
    return int(subprocess.run(command, check=True, capture_output=True).stdout.split()[0])


def rtec(arguments: argparse.Namespace, city: Path, *flags: str) -> dict[str, float] | None:
    """Return what rtec_peer.py measures, or say why it cannot run."""
    if not (arguments.rtec and shutil.which("swipl")):
        print("RTEC is left out: it needs swipl on PATH, and --rtec with a copy of RTEC.")
        return None
    command = peer("rtec_peer", arguments.rtec, city, *flags)
    return dict(json.loads(subprocess.run(command, check=True, capture_output=True).stdout))


def liffey(city: Path, workers: int = 1, **settings: Any) -> Command:
    overrides = [f"--set={k}={json.dumps(v)}" for k, v in {"report": False, **settings}.items()]
    run: Command = ["run", city / "city.toml", "--out", city / "out", f"--workers={workers}"]
    return [sys.executable, "-m", "flows.cli", *run, *overrides]


def together(*commands: Command) -> Command:
    """Return a command that runs these at once."""
    lists = json.dumps([[*map(str, command)] for command in commands])
    return [sys.executable, "-c", _TOGETHER, lists]


def cost(timed: Command | Process, **environment: str) -> Cost:
    """Return a command's wall time, the peak memory of its largest process, and its CPU time."""
    command, cores, folder = timed if isinstance(timed, Process) else Process(timed)
    options: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    if cores and sys.platform == "linux":
        allowed = sorted(os.sched_getaffinity(0))[:cores]
        options["preexec_fn"] = lambda: os.sched_setaffinity(0, allowed)
    if folder:
        options["cwd"], environment["PYTHONPATH"] = folder, str(folder)
    began = time.perf_counter()
    process = subprocess.Popen(command, env={**os.environ, **environment}, **options)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    megabytes = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return Cost(time.perf_counter() - began, megabytes, usage.ru_utime + usage.ru_stime)


def cpu_cost(*arguments: str) -> tuple[float, float]:
    """Return the CPU seconds and the peak megabytes of `liffey` with these arguments."""
    used = cost([sys.executable, "-m", "flows.cli", *arguments])
    return used.cpu, used.megabytes


def in_turn(commands: Mapping[str, Command | Process], runs: int) -> dict[str, Cost]:
    """Return median costs. The commands take turns, so that a drift in speed touches them all."""
    rounds = [{name: cost(command) for name, command in commands.items()} for _ in range(runs)]
    medians = {}
    for name in commands:
        seconds, megabytes, cpu, _ = zip(*(each[name] for each in rounds), strict=True)
        own = medians[name] = Cost(
            statistics.median(seconds),
            statistics.median(megabytes),
            statistics.median(cpu),
            seconds,
        )
        each = ", ".join(f"{run:.1f}" for run in seconds)
        used = f"CPU {own.cpu:.2f} s, {own.megabytes:.0f} MB"
        print(f"  {name}: {own.seconds:.2f} s ({each}), {used}", flush=True)
    return medians
