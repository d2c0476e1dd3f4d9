"""Run one job through a month of a small city's life, and check that it stays flat and whole.

The job follows two folders, cuts its files by day and alerts a webhook. In the first third it is
killed three times, loses its bus feed and its webhook, and has its settings changed. The rest is
one process, so that a leak would show. It needs Linux.

    python -m scripts.soak [--days 30] [--folder DIR]
"""

import argparse
import json
import os
import random
import shutil
import socket
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import suppress
from http.client import HTTPConnection, HTTPException
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

import liffey
from flows.dublin.simulation import write_city

DAY = 86_400 * 10**6
STREAMS = ("buses", "readings")
JUNCTIONS, BUSES, PATTERNS = 10, 12, 3
CHANGE, CHANGE_DAY = "thresholds.late=240", 7
CHANGED = ("punctuality", "line_punctuality", "driving_quality")
GROWTH = 1.25
"""How much more a figure may be at the end than in the middle, and still be flat."""


class Day(NamedTuple):
    memory_mb: float
    rules_state_kb: float
    state_folder_mb: float
    query_ms: float
    cpu_s: float


class Webhook(BaseHTTPRequestHandler):
    received: list[dict[str, Any]] = []  # noqa: RUF012
    down, refused = False, 0

    def do_POST(self) -> None:
        alert = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if down := Webhook.down:
            Webhook.refused += 1
        else:
            Webhook.received.append(alert)
        self.send_response(503 if down else 204)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


class SmallCity:
    """The busiest junctions and a few buses of the built-in city. Bus ids are new each day."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.rows = folder, 0
        self._days = []
        for seed in range(PATTERNS):
            made = write_city(folder / "simulated", seed, start=0, hours=24).parent
            if not seed:
                jams = Counter(pl.read_csv(made / "truth.csv")["place"])
                places = [place for place, _ in jams.most_common(JUNCTIONS)]
                ours = pl.col("sensor").str.replace("-[a-z]$", "").is_in(places)
                pl.read_csv(made / "sensors.csv").filter(ours).write_csv(folder / "sensors.csv")
                named = pl.read_csv(made / "places.csv").filter(pl.col("place").is_in(places))
                named.write_csv(folder / "places.csv")
            buses, readings = (pl.read_csv(made / f"{name}.csv") for name in STREAMS)
            some = buses["bus"].unique().sort().gather_every(7).head(BUSES)
            buses = buses.filter(pl.col("bus").is_in(some.implode()))
            self._days.append({"buses": buses, "readings": readings.filter(ours)})
        shutil.rmtree(folder / "simulated")
        self.midnight: int = readings["time"][0] // DAY * DAY
        for name in STREAMS:
            (folder / name).mkdir()

    def deliver(self, day: int, streams: tuple[str, ...] = STREAMS) -> int:
        """Write a day's files, and return when it ends."""
        for name in streams:
            rows = self._days[day % PATTERNS][name].with_columns(pl.col("time") + day * DAY)
            if name == "buses":
                rows = rows.with_columns(bus=pl.format("{}-{}", "bus", pl.lit(day)))
            rows.sort("time").write_csv(growing := self.folder / name / f"{day}.part")
            growing.rename(growing.with_suffix(".csv"))
            self.rows += len(rows)
        return self.midnight + (day + 1) * DAY


class Job:
    def __init__(self, folder: Path, webhook: str, step: int) -> None:
        self.folder, self.step = folder, step
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        tables = "".join(f'[{name}]\npath = "{name}.csv"\n' for name in ("sensors", "places"))
        top = f'timezone = "Europe/Dublin"\nstep = {step}\nwindow = {max(600, 4 * step)}\n'
        files, followed = (
            "".join(f'[{name}]\npath = "{name}"\nfollow = {follow}\n' for name in STREAMS)
            for follow in ("false", "true")
        )
        (folder / "history.toml").write_text(f"report = false\n{top}{tables}{files}")
        (folder / "city.toml").write_text(
            f"{top}daily = true\nidle = 10\nmetrics_port = {self.port}\n{tables}{followed}"
            f'[[sinks]]\npath = "sink/found.parquet"\n[[alerts]]\nwebhook = "{webhook}"\n'
        )
        self.options: list[str] = []
        self.start()

    def command(self, settings: str, out: str, *options: str) -> list[str]:
        run = ["run", str(self.folder / settings), "--out", str(self.folder / out)]
        return [sys.executable, "-m", "flows.cli", *run, *options]

    def start(self, *once: str) -> None:
        state = "--state", str(self.folder / "state")
        with (self.folder / "log").open("a") as log:
            command = self.command("city.toml", "out", *state, *self.options, *once)
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def stop(self, *, kill: bool) -> None:
        self.process.kill() if kill else self.process.terminate()
        self.process.wait()

    def metrics(self) -> dict[str, float]:
        if self.process.poll() is not None:
            sys.exit(f"The job has ended by itself:\n{(self.folder / 'log').read_text()[-2000:]}")
        with suppress(OSError, HTTPException):
            (connection := HTTPConnection("127.0.0.1", self.port, 30)).request("GET", "/metrics")
            lines = connection.getresponse().read().decode().splitlines()
            pairs = (line.split() for line in lines if line.startswith("liffey_"))
            return {name.removeprefix("liffey_"): float(value) for name, value in pairs}
        return {}

    def until(self, micros: float) -> list[dict[str, float]]:
        """Wait until the job's clock is near a time, and return its metrics on the way."""
        seen, deadline = [], time.monotonic() + 1800
        while time.monotonic() < deadline:
            if (now := self.metrics()).get("lag_seconds"):
                seen.append(now)
                if time.time() - now["lag_seconds"] >= micros / 1e6 - max(2 * self.step, 900):
                    return seen
            time.sleep(0.25)
        sys.exit("The job has stalled.")

    def used(self) -> tuple[float, float]:
        """Return the process's resident megabytes and its CPU seconds."""
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        cpu = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
        return int(fields[21]) * os.sysconf("SC_PAGESIZE") / 1e6, cpu


def megabytes(folder: Path, pattern: str = "*") -> float:
    total = 0
    for path in folder.rglob(pattern):
        with suppress(FileNotFoundError):
            total += path.stat().st_size if path.is_file() else 0
    return total / 1e6


def live_through(city: SmallCity, job: Job, days: int) -> Iterator[Day]:
    chance, taken = random.Random(0), city.folder / "taken"
    troubles = {1: "kill", 2: "no buses", 4: "no webhook, kill", 5: "kill", CHANGE_DAY: "change"}
    taken.mkdir()
    for day in range(days):
        trouble = troubles.get(day, "")
        Webhook.down = "no webhook" in trouble
        end = city.deliver(day, ("readings",) if trouble == "no buses" else STREAMS)
        if "kill" in trouble:
            job.until(end - chance.uniform(0.1, 0.6) * DAY)
            job.stop(kill=True)
            for path in (city.folder / "sink").glob("*.parquet"):
                assert not (taken / path.name).exists(), f"{path.name} was written twice"
                path.rename(taken / path.name)
            job.start()
        elif trouble == "change":
            job.until(end - DAY / 2)
            job.stop(kill=False)
            job.options += ["--set", CHANGE]
            job.start("--accept-changes")
        before = job.used()[1]
        seen = job.until(end)
        memory, cpu = job.used()
        figures = Day(
            memory,
            statistics.median(each["state_bytes"] for each in seen) / 1e3,
            megabytes(city.folder / "state"),
            statistics.median(each["query_seconds"] for each in seen) * 1e3,
            cpu - before,
        )
        print(f"{day + 1:3}", *(f"{value:15.1f}" for value in figures), trouble, flush=True)
        yield figures


def flat(days: list[Day]) -> Iterator[tuple[bool, str]]:
    """Compare the last days with as many of the middle, all of one process."""
    span = max((len(days) - 8) // 3, 1)
    for name in Day._fields:
        middle, last = (
            statistics.median(getattr(day, name) for day in part)
            for part in (days[-2 * span - span // 2 :][:span], days[-span:])
        )
        yield last <= GROWTH * middle, f"{name}: {middle:.1f}, then {last:.1f}"


def whole(city: SmallCity, job: Job, days: int) -> Iterator[tuple[bool, str]]:
    """Compare what the job gave with one run over the same files, and with what it was fed."""
    folder, found = city.folder, liffey.read(city.folder / "out").intervals
    start, end = ((pl.col(name).to_physical() - city.midnight) // DAY for name in ("start", "end"))
    over, changed = end < days - 1, pl.col("fluent").is_in(CHANGED)
    for name, options in (("old", ()), ("new", ("--set", CHANGE))):
        subprocess.run(job.command("history.toml", name, *options), check=True, capture_output=True)
    files = [*folder.glob("taken/*.parquet"), *folder.glob("sink/*.parquet")]
    old, new = (liffey.read(folder / name).intervals for name in ("old", "new"))
    for what, right, chosen in (
        ("of unchanged rules are those of one run", old, over & ~changed),
        ("of changed rules, before, are the old settings'", old, changed & (end < CHANGE_DAY)),
        (
            "of changed rules, after, are the new settings'",
            new,
            changed & over & (start > CHANGE_DAY + 1),
        ),
        (f"are in the {len(files)} finished Parquet days, each once", pl.read_parquet(files), over),
    ):
        ours, theirs = (
            Counter(each.filter(chosen).select("fluent", "entity", "value", "start", "end").rows())
            for each in (found, right)
        )
        wrong = Counter(row[0] for row in ((ours - theirs) + (theirs - ours)).elements())
        detail = f", but for {dict(wrong)}" if wrong else ""
        yield bool(theirs) and not wrong, f"{theirs.total():,} intervals {what}{detail}"

    given = [json.loads(line) for line in (folder / "out/alerts.jsonl").read_bytes().splitlines()]
    states = defaultdict(list)
    for alert in given:
        states[alert["id"]].append(alert["state"])
    in_turn = all(each in (["started"], ["started", "cleared"]) for each in states.values())
    yield in_turn and bool(states), f"{len(states):,} alerts start once and clear at most once"
    once = list({(each["id"], each["state"]): each for each in Webhook.received}.values())
    yield (
        once == given and Webhook.refused > 0,
        f"the webhook got all {len(given):,} messages in order, "
        f"with {len(Webhook.received) - len(once)} repeats, after {Webhook.refused} refusals",
    )
    silent = [a["state"] for a in given if (a["fluent"], a["entity"]) == ("silent_feed", "buses")]
    yield silent[:2] == ["started", "cleared"], "the silent bus feed was alerted, and cleared"


def soak(folder: Path, days: int, step: int) -> bool:
    server = HTTPServer(("127.0.0.1", 0), Webhook)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    city = SmallCity(folder)
    job = Job(folder, f"http://127.0.0.1:{server.server_port}/", step)
    try:
        print("day", *(f"{name:>15}" for name in Day._fields))
        figures, fed = list(live_through(city, job, days)), city.rows
        # Another day's rows move the clock past all of those.
        final = job.until(city.deliver(days) - DAY / 2)[-1]
        job.stop(kill=False)
    finally:
        job.stop(kill=True)
    lost = final["rows_late_total"] + final["rows_rejected_total"]
    counted = not lost and fed <= final["rows_used_total"] <= city.rows
    checks = [(counted, f"{fed:,} rows, {lost:.0f} late or rejected")]
    for passed, what in (checks := [*checks, *flat(figures), *whole(city, job, days)]):
        print("ok    " if passed else "FAILED", what)
    print(f"The results grew by {megabytes(folder / 'out') / (days + 0.5):.2f} MB a day.")
    return all(passed for passed, _ in checks)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--days", type=int, default=30, choices=range(12, 367), metavar="N")
    parser.add_argument("--step", type=int, default=900, help="seconds between query times")
    parser.add_argument("--folder", type=Path, help="a new folder in which to leave everything")
    given = parser.parse_args()
    os.environ["no_proxy"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as temporary:
        folder = given.folder or Path(temporary, "soak")
        folder.mkdir(parents=True)
        sys.exit(not soak(folder.absolute(), given.days, given.step))


if __name__ == "__main__":
    main()
