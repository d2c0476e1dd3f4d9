"""What the tests of live sources and sinks share: a small fleet, and ways to run it."""

import csv
import json
import random
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

from flows.cli import main
from flows.dublin.city.tables import BUSES
from liffey.sources import StreamSettings, open_live

ROOT = Path(__file__).parents[2]
START = 1_700_000_040  # A whole minute.
HEADER = "time,bus,lon,lat,delay\n"
SETTINGS = 'rules = "paper"\nfluents = ["punctuality"]\nreport = false\nsnapshot_interval = 0.15\n'


def fleet(minutes=24, buses=4, seed=0):
    """Return reports in order of time, two a minute from each bus."""
    chance = random.Random(seed)
    return [
        {"time": START + 30 * turn + bus + 1, "bus": f"b{bus}", "lon": -6.25, "lat": 53.5}
        | {"delay": chance.choice([-100, 0, 0, 400])}
        for turn in range(2 * minutes)
        for bus in range(buses)
    ]


def lines(rows):
    return "".join(",".join(map(str, row.values())) + "\n" for row in rows)


def append(path, text):
    with path.open("a") as file:
        file.write(text)


def until(condition, seconds=60):
    began = time.monotonic()
    while not (found := condition()):
        assert time.monotonic() < began + seconds, "it did not happen"
        time.sleep(min(0.005 + (time.monotonic() - began) / 10, 0.2))
    return found


class Tap:
    """Takes what one partition of a live source gives."""

    def __init__(self, part):
        self.part, self.rows, self.rejected, self.ended = part, [], [], False

    def take(self):
        try:
            for block in self.part.next_batch():
                self.rows += block.rows.to_dicts()
                self.rejected += block.rejected.rows()
        except StopIteration:
            self.ended = True
        return self

    def times(self, count):
        until(lambda: len(self.take().rows) >= count)
        return [row["time"] // 10**6 for row in self.rows]

    def rest(self):
        until(lambda: self.take().ended)
        return self.times(0)


@contextmanager
def tapped(state=None, **settings):
    source = open_live(StreamSettings(**settings), BUSES)
    part = source.build_part("buses", source.list_parts()[0], state)
    try:
        yield Tap(part)
    finally:
        part.close()


def times(rows):
    return [row["time"] for row in rows]


def city(folder, text, name="city.toml"):
    (folder / name).write_text(SETTINGS + text)
    return folder / name


def run(config, *options, out="out"):
    """Run in this process, and return the exit status."""
    return main(["run", str(config), "--out", str(config.parent / out), *map(str, options)])


@contextmanager
def started(config, *options, **popen):
    """Start a resumable run in a process of its own, and kill it at the end."""
    folder = config.parent
    command = [sys.executable, "-m", "flows.cli", "run", config, "--out", folder / "out"]
    with (folder / "log").open("a") as log:
        command += ["--state", folder / "state", *options]
        process = subprocess.Popen(command, cwd=ROOT, stdout=log, stderr=log, **popen)
    with process:
        try:
            yield process
        finally:
            process.kill()


def objects(path):
    text = path.read_text() if path.exists() else ""
    return [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]


def published(folder, row):
    """Wait until the run in `folder` has published the query before that of `row`."""
    wanted = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(row["time"] // 60 * 60))
    until(lambda: any(each["query"] >= wanted for each in objects(folder / "out/updates.jsonl")))


def snapshot_taken(folder):
    """Wait until Bytewax's store covers all that has been read so far."""
    [store] = (folder / "state").rglob("*.sqlite3")
    with closing(sqlite3.connect(f"file:{store}?mode=ro", uri=True)) as database:

        def epoch():
            latest = "select min(worker_frontier) from fronts group by ex_num order by ex_num desc"
            return next(iter(database.execute(latest).fetchall()), [0])[0]

        before = epoch()
        until(lambda: epoch() > before + 2)


def table(path):
    with path.open(newline="") as file:
        return sorted(map(tuple, list(csv.reader(file))[1:]))


def in_order(updates):
    return sorted(updates, key=json.dumps)


def expected(folder, rows):
    """Return the intervals and the updates that a replay of these rows from a file gives."""
    recorded = [row | {"arrival": row["time"]} for row in rows]
    (folder / "recorded.csv").write_text(HEADER.replace("\n", ",arrival\n") + lines(recorded))
    assert run(city(folder, '[buses]\npath = "recorded.csv"', "recorded.toml"), out="right") == 0
    return results(folder / "right")


def results(out):
    return table(out / "intervals.csv"), in_order(objects(out / "updates.jsonl"))
