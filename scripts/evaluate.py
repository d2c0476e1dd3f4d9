"""Print how often each rule set is right, on cities whose truth is known.

    python -m scripts.evaluate [CITY_FOLDER...] [--seeds 3] [--only rules calibration inputs faults]

A folder holds city.toml, its tables, truth.csv and faults.csv. With none, the built-in city is
simulated with each seed. The table of faults always uses that one, since it needs more of them.
"""

import argparse
import contextlib
import io
import shutil
import statistics
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from flows import cli
from flows.dublin.city.tables import BUSES, READINGS
from flows.dublin.settings import load_settings
from flows.dublin.simulation import write_city
from flows.dublin.simulation.evaluation import Truth, brier
from liffey.formats.tables import read_blocks

Streams = dict[str, pl.DataFrame]
Change = Callable[[Streams], Streams]

RULES = {
    "paper, static": ("rules=paper", "adaptive=false"),
    "paper, adaptive": ("rules=paper",),
    "paper, `weigh`": ("rules=paper", "policy=weigh"),
    "field, `adaptive = false`": ("adaptive=false",),
    "field, `discard`": ("policy=discard",),
    "field, `prefer_buses`": ("policy=prefer_buses",),
    "field, `prefer_sensors`": ("policy=prefer_sensors",),
    "field, `weigh` (default)": (),
}
FAULT_SHARES = (0.0, 0.1, 0.2, 0.4, 0.6)
BINS = (0.0, 0.005, 0.2, 0.4, 0.6, 0.8, 0.95, 1.0)
FLUENTS = 'fluents=["congestion", "faulty_sensor", "faulty_bus"]'


def without(*columns: str) -> Change:
    return lambda streams: {n: rows.drop(columns, strict=False) for n, rows in streams.items()}


def thinned(streams: Streams) -> Streams:
    rng = np.random.default_rng(0)
    return {name: rows.filter(rng.random(len(rows)) >= 0.1) for name, rows in streams.items()}


def half_the_buses(streams: Streams) -> Streams:
    bus = pl.col("bus").cast(pl.String)
    return streams | {"buses": streams["buses"].filter(bus.rank("dense") % 2 == 0)}


def jittered(streams: Streams) -> Streams:
    buses = streams["buses"]
    east, north = np.random.default_rng(0).normal(0, 10 / 111_195, (2, len(buses)))
    lon = pl.col("lon") + east / np.cos(np.radians(buses["lat"].to_numpy()))
    return streams | {"buses": buses.with_columns(lon, pl.col("lat") + north)}


def as_they_arrive(streams: Streams) -> Streams:
    return {name: rows.sort("time").with_columns(arrival="time") for name, rows in streams.items()}


CHANGES: dict[str, Change] = {
    "everything": without(),
    "no occupancy": without("occupancy"),
    "no congestion flag": without("congestion"),
    "no flag, delay or `at_stop`": without("congestion", "delay", "at_stop"),
    "sensors alone": lambda streams: {"readings": streams["readings"]},
    "buses alone": lambda streams: {"buses": streams["buses"]},
    "a tenth of rows lost": thinned,
    "10 m more GPS error": jittered,
    "half of the buses": half_the_buses,
}


def changed(city: Path, change: Change, folder: Path) -> Path:
    """Write a copy of the city with its streams changed."""
    settings, streams = load_settings(city / "city.toml"), {}
    for table, schema in ((settings.buses, BUSES), (settings.readings, READINGS)):
        assert table is not None, f"{city} needs both streams"
        rows = pl.concat(block.rows for block in read_blocks(table, schema, settings.timezone))
        streams[schema.name] = rows.select(c.name for c in schema.columns if c.name in rows)
    folder.mkdir(exist_ok=True)
    for name, rows in (streams := change(streams)).items():
        rows.write_csv(folder / f"{name}.csv")
    for name in ("sensors", "places"):
        shutil.copyfile(city / f"{name}.csv", folder / f"{name}.csv")
    tables = [f'{name}.path = "{name}.csv"\n' for name in (*streams, "sensors", "places")]
    (folder / "city.toml").write_text("".join([f"period = {settings.period}\n", *tables]))
    return folder


def run(city: Path, out: Path, *settings: str) -> Path:
    overrides = [f"--set={each}" for each in ("report=false", "shards=1", FLUENTS, *settings)]
    with (
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as log,
    ):
        status = cli.main(["run", str(city / "city.toml"), "--out", str(out), *overrides])
    if status:
        raise SystemExit(log.getvalue())
    return out


def scores(truth: Truth, out: Path) -> list[float]:
    return [*truth.congestion(out), *(truth.faulty(out, fluent).f1 for fluent in truth.faults)]


def means(runs: Sequence[Sequence[float]]) -> list[str]:
    return [f"{mean:.2f}" if mean else "-" for mean in np.mean(runs, axis=0)]


def rules(cities: Sequence[Path], scratch: Path) -> Iterator[Sequence[str]]:
    yield "rules", "precision", "recall", "F1", "sensors F1", "buses F1", "seen live", "to detect"
    live = [changed(city, as_they_arrive, scratch / f"live{n}") for n, city in enumerate(cities)]
    truths = [Truth.read(city) for city in cities]
    for name, settings in RULES.items():
        runs, waits = [], []
        for city, truth in zip(live, truths, strict=True):
            out = run(city, scratch / "out", *settings)
            runs.append(scores(truth, out))
            waits += truth.seconds_to_detect(out)
        seen = len(waits) / sum(len(truth.jams) for truth in truths)
        wait = f"{statistics.median(waits) / 60:.0f} min" if waits else "-"
        yield name, *means(runs), f"{seen:.0%}", wait


def calibration(cities: Sequence[Path], scratch: Path) -> Iterator[Sequence[str]]:
    yield "probability", "place-minutes", "mean probability", "congested", "Brier score"
    forecasts = [
        f for city in cities for f in Truth.read(city).forecasts(run(city, scratch / "out"))
    ]
    rate = statistics.fmean(happened for _, happened in forecasts)
    groups: dict[str, list[tuple[float, bool]]] = {}
    for forecast in sorted(forecasts):
        top = int(np.searchsorted(BINS, forecast[0]))
        name = f"{BINS[top - 1]:.2f} to {BINS[top]:.2f}" if top else "none given"
        groups.setdefault(name, []).append(forecast)
    groups["all"] = forecasts
    groups["all, guessing the mean"] = [(rate, happened) for _, happened in forecasts]
    for name, group in groups.items():
        chance, share = np.mean(group, axis=0)
        yield name, f"{len(group):,}", f"{chance:.2f}", f"{share:.2f}", f"{brier(group):.3f}"


def inputs(cities: Sequence[Path], scratch: Path) -> Iterator[Sequence[str]]:
    yield "input", "precision", "recall", "F1", "sensors F1", "buses F1"
    for name, change in CHANGES.items():
        runs = [
            scores(Truth.read(city), run(changed(city, change, scratch / "copy"), scratch / "out"))
            for city in cities
        ]
        yield name, *means(runs)


def faults(seeds: int, scratch: Path) -> Iterator[Sequence[str]]:
    chosen = [name for name in RULES if name not in ("paper, `weigh`", "field, `discard`")]
    yield "faulty", *chosen, "sensors F1", "buses F1"
    for share in FAULT_SHARES:
        runs = []
        for seed in range(seeds):
            city = write_city(scratch / "faulty", seed, faulty=share).parent
            truth = Truth.read(city)
            found = [scores(truth, run(city, scratch / "out", *RULES[name])) for name in chosen]
            runs.append([*(each[2] for each in found), *found[-1][3:]])
        yield f"{share:.0%}", *means(runs)


def show(table: Iterable[Sequence[str]]) -> None:
    for number, row in enumerate(table):
        print(f"| {' | '.join(row)} |", flush=True)
        if not number:
            print("|---" * len(row) + "|")
    print()


def main(argv: Sequence[str] | None = None) -> None:
    tables = {"rules": rules, "calibration": calibration, "inputs": inputs}
    names = [*tables, "faults"]
    parser = argparse.ArgumentParser(description="Print how often each rule set is right.")
    parser.add_argument("cities", nargs="*", type=Path, metavar="CITY_FOLDER")
    parser.add_argument("--seeds", type=int, default=3, help="how many cities to simulate (3)")
    parser.add_argument("--only", nargs="+", choices=names, default=names, help="tables to print")
    arguments = parser.parse_args(argv)
    if arguments.seeds < 1:
        parser.error("--seeds must be at least 1")
    for city in arguments.cities:
        for name in ("city.toml", "truth.csv", "faults.csv"):
            if not (city / name).is_file():
                parser.error(f"{city} has no {name}")
    with tempfile.TemporaryDirectory() as folder:
        scratch, seeds = Path(folder), range(arguments.seeds)
        cities = arguments.cities or [write_city(scratch / str(n), n).parent for n in seeds]
        for name in arguments.only:
            show(tables[name](cities, scratch) if name in tables else faults(len(seeds), scratch))


if __name__ == "__main__":
    main()
