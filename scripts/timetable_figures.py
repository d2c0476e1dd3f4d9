"""Print the figures of docs/timetable.md: accuracy, cost, memory, and a country's GTFS."""

import argparse
import io
import json
import multiprocessing
import shutil
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import polars as pl

from scripts.measuring import Command, cost, in_turn, liffey, peer

Tables = dict[str, pl.DataFrame]
_IDS = ("bus", "trip", "line", "trip_id", "route_id", "route_short_name", "stop_id", "shape_id")
_METRES_A_DEGREE = 111_195


def read_city(city: Path) -> Tables:
    with zipfile.ZipFile(city / "gtfs.zip") as feed:
        tables = {n: pl.read_csv(feed.read(n), infer_schema=False) for n in feed.namelist()}
    return tables | {"buses": pl.read_csv(city / "buses.csv.gz", infer_schema=False)}


def write_city(city: Path, like: Path, tables: Mapping[str, Iterable[pl.DataFrame]]) -> Path:
    city.mkdir(exist_ok=True)
    settings = (like / "city.toml").read_text().replace("buses.csv.gz", "buses.csv")
    (city / "city.toml").write_text(settings)
    with zipfile.ZipFile(city / "gtfs.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as feed:
        for name, parts in tables.items():
            table = city / "buses.csv"
            with (
                table.open("wb")
                if name == "buses"
                else feed.open(name, "w", force_zip64=True) as file
            ):
                for number, part in enumerate(parts):
                    part.write_csv(text := io.BytesIO(), include_header=not number)
                    file.write(text.getvalue())
    return city


def spoilt(tables: Tables) -> dict[str, Tables]:
    """The same city, with worse data."""
    buses, rng = tables["buses"], np.random.default_rng(0)
    lon, lat = (buses[name].cast(pl.Float64).to_numpy() for name in ("lon", "lat"))
    east, north = rng.normal(0, 25 / _METRES_A_DEGREE, (2, len(buses)))
    noisy = buses.with_columns(lon=lon + east / np.cos(np.radians(lat)), lat=lat + north)
    number = pl.int_range(pl.len()).over("bus")
    return {
        "no shapes": {name: table for name, table in tables.items() if name != "shapes.txt"},
        "25 m more noise": tables | {"buses": noisy},
        "every second report": tables | {"buses": buses.filter(number % 2 == 0)},
        "every fourth report": tables | {"buses": buses.filter(number % 4 == 0)},
    }


def score(name: str, case: Path, city: Path, work: Path) -> None:
    out = work / "out"
    cost([sys.executable, "-m", "flows.cli", "run", city / "city.toml", "--out", out])
    command = peer("score_stops", case, out / "stop_visits.csv")
    found = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    figures = "{coverage:.1%} of {wanted:,}, median {median_s:.0f} s, 90th percentile {p90_s:.0f} s"
    print(f"  {name}: {figures.format(**found)}", flush=True)


def accuracy(name: str, case: Path, work: Path) -> None:
    score(name, case, case, work)
    for how, tables in spoilt(read_city(case)).items():
        city = write_city(work / "spoilt", case, {n: [table] for n, table in tables.items()})
        score(f"{name}, {how}", case, city, work)


def copies(table: pl.DataFrame, count: int) -> Iterable[pl.DataFrame]:
    """Yield the table for each of so many towns, side by side and with ids of their own."""
    for town in range(count):
        changes = [pl.col(name) + f"-{town}" for name in _IDS if name in table]
        for name in table.columns:
            if name.endswith(("lon", "lat")):
                shift = (town % 80 if name.endswith("lon") else town // 80 / 8) / 8
                changes.append((pl.col(name).cast(pl.Float64) + shift).round(6))
        if not changes and town:
            return
        yield table.with_columns(changes)


def larger(city: Path, like: Path, fleets: int, towns: int, days: int) -> Path:
    """Write it in another process, since a command's peak memory starts at its parent's."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(_larger, city, like, fleets, towns, days).result()


def _larger(city: Path, like: Path, fleets: int, towns: int, days: int) -> Path:
    """So many fleets repeat the first day so many times, under the GTFS of so many towns."""
    tables = read_city(like)
    time = pl.col("time").str.to_datetime(time_zone="UTC").dt.epoch("s")
    buses = tables.pop("buses").with_columns(time)
    day = buses.filter(pl.col("time") < pl.col("time").min() + 22 * 3600)
    fleet = pl.concat(copies(day, fleets)).sort("time")
    rows = (fleet.with_columns(pl.col("time") + 86_400 * n) for n in range(days))
    parts = {name: copies(table, towns) for name, table in tables.items()}
    print(
        f"{fleet['bus'].n_unique():,} buses, {days * len(fleet):,} reports, "
        f"{towns * len(tables['stop_times.txt']):,} stop times:",
        flush=True,
    )
    return write_city(city, like, parts | {"buses": rows})


def with_and_without(city: Path, runs: int, rules: str = "field") -> None:
    (bare := city / "bare").mkdir(exist_ok=True)
    settings = (city / "city.toml").read_text().replace('gtfs = "gtfs.zip"', "")
    (bare / "city.toml").write_text(settings.replace("buses.csv", "../buses.csv"))
    commands: dict[str, Command] = {
        f"{rules} rules without gtfs": liffey(bare, report=True, rules=rules),
        f"{rules} rules with gtfs": liffey(city, report=True, rules=rules),
    }
    without, with_ = (each.cpu for each in in_turn(commands, runs).values())
    print(f"  CPU: {without:.1f} s and {with_:.1f} s, {with_ / without:.2f} times", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="accuracy, cost, memory or country; else all")
    parser.add_argument("--real", type=Path, help="a folder with a real case and its true stops")
    parser.add_argument("--runs", type=int, default=3, help="how often each command is timed")
    parser.add_argument("--keep", type=Path, help="a folder to copy the last large city to")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        small, large = work / "small", work / "large"
        subprocess.run(peer("make_route_city", small), check=True)

        def scores() -> None:
            print("Visits found, and their error:")
            accuracy("route city", small, work)
            for seed in 2, 3:
                subprocess.run(
                    peer("make_route_city", other := work / "other", f"--seed={seed}"), check=True
                )
                score(f"route city, seed {seed}", other, other, work)
            if given.real:
                accuracy(given.real.name, given.real, work)

        def costs() -> None:
            larger(large, small, 52, 52, 1)
            for rules in "field", "paper":
                with_and_without(large, given.runs, rules)

        def memory() -> None:
            for days in 4, 16:
                with_and_without(larger(large, small, 6, 6, days), 1)

        parts: dict[str, Callable[[], object]] = {
            "accuracy": scores,
            "cost": costs,
            "memory": memory,
            "country": lambda: with_and_without(larger(large, small, 1, 2000, 1), given.runs),
        }
        for name in given.parts or parts:
            parts[name]()
        if given.keep:
            shutil.copytree(large, given.keep, dirs_exist_ok=True)


if __name__ == "__main__":
    main()
