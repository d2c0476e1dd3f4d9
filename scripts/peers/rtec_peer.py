"""Run the `paper` rules on RTEC over a city from make_city.py, and time it.

    python -m scripts.peers.rtec_peer RTEC_DIR CITY_DIR [--window S --step S] [--intervals CSV]

RTEC_DIR is a copy of github.com/aartikis/RTEC kept outside the project; `swipl` must be on
PATH. With no window, all of the input is one window, which is the exact result; only then
can --intervals be written. Prints one JSON line. The times leave out the spatial join, the
file conversion and the translation of the rules, all in RTEC's favour.
"""

import argparse
import json
import re
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import polars as pl

from scripts.peers.make_city import RADIUS, START, Array, pairs_within

BUS_COLUMNS = [
    "time",
    "line",
    "direction",
    "pattern",
    "frame",
    "journey",
    "operator",
    "congestion",
    "lon",
    "lat",
    "delay",
    "block",
    "bus",
    "stop",
    "at_stop",
]
RESULT = re.compile(r"recognitions\(predictions,(\w+),\[\[(.*?)\],(\w+)\],\[(.*)\]\)")


def lon_lat(table: pl.DataFrame) -> Array:
    return table.select("lon", "lat").to_numpy()


def as_rows(table: pl.DataFrame, name: str, *arguments: str) -> pl.DataFrame:
    second = pl.col("time") // 1_000_000 - START
    line = pl.concat_str([pl.lit(name), second, second, *arguments], separator="|")
    return table.select(second.alias("second"), line.alias("line"))


def write_inputs(city: Path, work: Path) -> tuple[int, int]:
    buses = pl.read_csv(city / "buses.csv", has_header=False, new_columns=BUS_COLUMNS)
    readings = pl.read_csv(city / "readings.csv")
    sensors, places = pl.read_csv(city / "sensors.csv"), pl.read_csv(city / "places.csv")

    def near(targets: pl.DataFrame, column: str) -> pl.DataFrame:
        row, target, _ = pairs_within(lon_lat(buses), lon_lat(targets), RADIUS)
        return buses[row].with_columns(targets[column][target])

    stream = pl.concat(
        [
            as_rows(readings, "traffic", "sensor", "flow", "count"),
            as_rows(buses, "move", "bus", "delay"),
            as_rows(near(sensors, "sensor"), "by_sensor", "bus", "sensor", "congestion"),
            as_rows(near(places, "place"), "by_place", "place", "bus", "congestion"),
        ]
    ).sort("second")
    stream.select("line").write_csv(work / "stream.csv", include_header=False)

    names = sensors["sensor"].to_list()
    a, b, _ = pairs_within(lon_lat(sensors), lon_lat(sensors), 50.0)
    pairs = [(names[i], names[j]) for i, j in zip(a, b, strict=True) if i < j]
    pairs_of: dict[str, list[str]] = {name: [] for name in names}
    for pair in pairs:
        for name in pair:
            pairs_of[name] += pair
    capacities = sensors.select("sensor", "max_flow", "max_count").iter_rows()
    facts = [f"sensor({s})." for s in names]
    facts += [f"capacity({s},{flow},{count})." for s, flow, count in capacities]
    facts += [f"pair({s1},{s2})." for s1, s2 in pairs]
    facts += [f"pairs_of({s},{','.join(both)})." for s, both in pairs_of.items()]
    facts += [f"place({p})." for p in places["place"]]
    facts += [f"bus({bus})." for bus in buses["bus"].unique().sort()]
    (work / "facts.prolog").write_text("\n".join(facts) + "\n")
    return len(buses) + len(readings), stream["second"][-1]


def write_intervals(results: Path, last_second: int, out: Path) -> None:
    """RTEC's [a, b) in whole seconds is (a - 1, b - 1] in the terms."""

    def stamp(second: str) -> str:
        return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(START + int(second) - 1))

    rows = []
    for fluent, entity, value, spans in RESULT.findall(results.read_text()):
        for a, b in re.findall(r"\((\w+),(\w+)\)", spans):
            end = "" if b == "inf" or int(b) > last_second + 1 else stamp(b)
            rows.append(",".join([fluent, entity.replace(",", "|"), value, stamp(a), end]))
    out.write_text("\n".join(["fluent,entity,value,start,end", *sorted(rows)]) + "\n")


def run(
    rtec: Path, city: Path, window: int | None, step: int | None, intervals: Path | None
) -> dict[str, float]:
    if window and intervals:
        raise SystemExit("--intervals needs the whole input in one window")
    with tempfile.TemporaryDirectory() as folder:
        work, scripts = Path(folder), rtec.resolve() / "execution scripts"
        events, last_second = write_inputs(city, work)
        end = last_second if window else last_second + 10
        shutil.copy(Path(__file__).with_name("paper_rules.prolog"), work / "rules.prolog")

        def prolog(program: str, goal: str) -> str:
            command = ["swipl", "--stack-limit=8g", "-l", program, "-g", f"{goal},halt."]
            done = subprocess.run(
                command,
                cwd=scripts,
                check=True,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
            )
            return done.stdout

        prolog("../src/compiler.prolog", f"compileED('{work}/rules.prolog',withoutOptimisation)")
        options = (
            f"event_description_files=['{work}/facts.prolog','{work}/compiled_rules.prolog'],"
            f"window_size={window or end},step={step or window or end},"
            f"start_time=0,end_time={end},input_providers=['{work}/stream.csv'],"
            f"results_directory='{work}'"
        )
        began = time.perf_counter()
        log = prolog("continuousQueries.prolog", f"continuousQueries(toy,[{options}])")
        wall = time.perf_counter() - began
        queries = [int(ms) / 1000 for ms in re.findall(r"Recognition Time \(ms\)\s*: (\d+)", log)]
        if not queries:
            raise SystemExit(f"RTEC answered no query:\n{log}")
        if intervals:
            write_intervals(next(work.glob("*recognised-intervals.txt")), last_second, intervals)
    return {
        "events": events,
        "wall_s": round(wall, 2),
        "events_per_s": round(events / wall),
        "queries": len(queries),
        "recognition_s": round(sum(queries), 2),
        "last_query_s": queries[-1],
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("rtec", type=Path)
    parser.add_argument("city", type=Path)
    parser.add_argument("--window", type=int)
    parser.add_argument("--step", type=int)
    parser.add_argument("--intervals", type=Path)
    print(json.dumps(run(**vars(parser.parse_args()))))
