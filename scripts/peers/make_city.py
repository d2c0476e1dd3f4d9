"""Write a seeded, synthetic workload with the size and file formats of the paper's Dublin.

    python -m scripts.peers.make_city OUT_DIR [--hours 2] [--scale 1] [--seed 0] [--max-delay S]

Scale 1 has 966 sensors, 942 buses, 91 lines and 1,322 places. It is a load and
conformance workload, not a model of traffic.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

Array = NDArray[Any]

START = 1359007200  # 2013-01-24T06:00:00Z
PERIOD = 360
LON0, LAT0 = -6.26, 53.345
METRES_PER_DEGREE = 6371008.8 * np.pi / 180
RADIUS = 100.0

CONFIG = """\
rules = "paper"

[buses]
path = "buses.csv"

[readings]
path = "readings.csv"

[sensors]
path = "sensors.csv"

[places]
path = "places.csv"
"""


def to_degrees(xy: Array) -> Array:
    lon = LON0 + xy[:, 0] / (METRES_PER_DEGREE * np.cos(np.radians(LAT0)))
    return np.round(np.column_stack([lon, LAT0 + xy[:, 1] / METRES_PER_DEGREE]), 6)


def metres(a: Array, b: Array) -> Array:
    """Great-circle distance between rows of (lon, lat)."""
    a, b = np.radians(a), np.radians(b)
    h = np.sin((a[:, 1] - b[:, 1]) / 2) ** 2
    h += np.cos(a[:, 1]) * np.cos(b[:, 1]) * np.sin((a[:, 0] - b[:, 0]) / 2) ** 2
    return np.asarray(2 * 6371008.8 * np.arcsin(np.sqrt(h)))


def pairs_within(points: Array, targets: Array, radius: float) -> tuple[Array, Array, Array]:
    """Return (point row, target row, distance) for every pair at most `radius` apart."""
    cell = 1.1 * radius / METRES_PER_DEGREE / np.array([np.cos(np.radians(60.0)), 1.0])
    home = np.floor(points / cell).astype(np.int64)
    left = pl.DataFrame({"x": home[:, 0], "y": home[:, 1]}).with_row_index("p")
    home = np.floor(targets / cell).astype(np.int64)
    right = pl.concat(
        pl.DataFrame({"x": home[:, 0] + dx, "y": home[:, 1] + dy}).with_row_index("t")
        for dx in (-1, 0, 1)
        for dy in (-1, 0, 1)
    )
    joined = left.join(right, on=["x", "y"]).sort("p", "t")
    p, t = joined["p"].to_numpy(), joined["t"].to_numpy()
    distance = metres(points[p], targets[t])
    keep = distance <= radius
    return p[keep], t[keep], distance[keep]


def make_junctions(rng: np.random.Generator, count: int) -> tuple[Array, int]:
    side = int(np.ceil(np.sqrt(count)))
    grid = np.array([(i % side, i // side) for i in range(count)], dtype=float)
    return (grid - side / 2) * 600 + rng.uniform(-150, 150, (count, 2)), side


def make_jams(rng: np.random.Generator, junctions: int, periods: int) -> Array:
    jammed = np.zeros((periods, junctions), dtype=bool)
    jammed[0] = rng.random(junctions) < 0.12
    for k in range(1, periods):
        jammed[k] = rng.random(junctions) < np.where(jammed[k - 1], 0.75, 0.035)
    return jammed


def make_readings(
    rng: np.random.Generator, jammed: Array, names: Array, max_flow: Array, max_count: Array
) -> pl.DataFrame:
    periods, junctions = jammed.shape
    load = 0.6 + 0.12 * np.sin(np.arange(periods)[:, None] / 4 + rng.uniform(0, 6, junctions))
    load = np.repeat(np.where(jammed, 0.2, load), 3, axis=1)
    load *= rng.normal(1, 0.07, load.shape)
    faulty = (rng.random(len(names)) < 0.08) & (rng.random(load.shape) < 0.5)
    load = np.where(faulty, rng.uniform(0.05, 0.95, load.shape), load)
    offset = np.repeat(rng.integers(1, PERIOD, junctions), 3)
    # Whole thousandths ending in 1, 3, 7 or 9 never sit exactly on a threshold.
    flow = np.floor(load * max_flow * 100) * 10 + rng.choice([1, 3, 7, 9], load.shape)
    return (
        pl.DataFrame(
            {
                "time": (START + np.arange(periods)[:, None] * PERIOD + offset).ravel(),
                "sensor": np.tile(names, periods),
                "flow": flow.ravel() / 1000,
                "count": np.round(load * max_count * rng.normal(1, 0.1, load.shape))
                .astype(int)
                .ravel(),
            }
        )
        .filter(rng.random(load.size) > 0.01)
        .sort("time", "sensor")
    )


def make_route(rng: np.random.Generator, count: int, side: int) -> Array:
    route = [int(rng.integers(count))]
    while len(route) < 16:
        here = route[-1]
        steps = [here + side, here - side]
        steps += [here + d for d in (1, -1) if (here + d) // side == here // side]
        steps = [s for s in steps if 0 <= s < count]
        route.append(int(rng.choice([s for s in steps if s not in route[-2:]] or steps)))
    return np.array(route)


def make_reports(
    rng: np.random.Generator,
    bus: int,
    line: int,
    route: Array,
    junctions: Array,
    jammed: Array,
    seconds: int,
) -> pl.DataFrame:
    t = np.cumsum(rng.integers(20, 31, seconds // 20))
    t = t[t <= seconds]
    legs = len(route) - 1
    travelled = rng.uniform(0, 2 * legs) + np.cumsum(rng.uniform(0, 0.4, len(t)))
    along = legs - np.abs(travelled % (2 * legs) - legs)
    xy = np.column_stack([np.interp(along, np.arange(legs + 1), c) for c in junctions[route].T])
    position = to_degrees(xy + rng.normal(0, 8, xy.shape))
    nearest = route[np.round(along).astype(int)]
    jam = jammed[np.minimum(t // PERIOD, len(jammed) - 1), nearest] & (rng.random(len(t)) < 0.9)
    lie = rng.random(len(t)) < (0.4 if rng.random() < 0.06 else 0.003)
    drift = np.cumsum(rng.normal(0, 20, len(t))) + rng.normal(100, 150)
    return pl.DataFrame(
        {
            "time": START + t,
            "line": line,
            "direction": (travelled // legs % 2).astype(int),
            "pattern": f"{line:04d}0001",
            "frame": "2013-01-24",
            "journey": 1000 + bus,
            "operator": "D1",
            "congestion": (jam | lie).astype(int),
            "lon": position[:, 0],
            "lat": position[:, 1],
            "delay": (np.abs((drift + 300) % 2000 - 1000) - 300).astype(int),
            "block": line * 1000,
            "bus": 33000 + bus,
            "stop": nearest,
            "at_stop": 0,
        }
    )


def write_stream(
    rng: np.random.Generator, table: pl.DataFrame, path: Path, max_delay: int, header: bool
) -> None:
    """Write rows in arrival order; with `max_delay`, a tenth of them arrive late."""
    if max_delay:
        lag = rng.integers(1, max_delay + 1, len(table)) * (rng.random(len(table)) < 0.1)
        table = table.with_columns(arrival=(pl.col("time") + lag) * 1_000_000)
        table = table.sort("arrival", maintain_order=True)
    table = table.with_columns(pl.col("time") * 1_000_000)
    table.write_csv(path, include_header=header or bool(max_delay))


def make_city(
    out: Path, hours: float = 2.0, scale: float = 1.0, seed: int = 0, max_delay: int = 0
) -> int:
    rng = np.random.default_rng(seed)
    out.mkdir(parents=True, exist_ok=True)
    seconds = int(hours * 3600)
    junctions, side = make_junctions(rng, max(4, round(322 * scale)))
    jammed = make_jams(rng, len(junctions), seconds // PERIOD)

    names = np.array([f"s{i:05d}" for i in range(3 * len(junctions))])
    sensors = to_degrees(np.repeat(junctions, 3, axis=0) + rng.uniform(-15, 15, (len(names), 2)))
    max_flow = rng.integers(6, 16, len(names))
    max_count = max_flow * 20 + 1
    pl.DataFrame(
        {
            "sensor": names,
            "lon": sensors[:, 0],
            "lat": sensors[:, 1],
            "max_flow": max_flow,
            "max_count": max_count,
        }
    ).write_csv(out / "sensors.csv")

    extra = rng.uniform(junctions.min(0), junctions.max(0), (round(1000 * scale), 2))
    places = to_degrees(np.vstack([junctions, extra]))
    pl.DataFrame(
        {
            "place": [f"p{i:05d}" for i in range(len(places))],
            "lon": places[:, 0],
            "lat": places[:, 1],
        }
    ).write_csv(out / "places.csv")

    routes = [make_route(rng, len(junctions), side) for _ in range(max(1, round(91 * scale)))]
    buses = pl.concat(
        make_reports(
            rng, b, b % len(routes) + 1, routes[b % len(routes)], junctions, jammed, seconds
        )
        for b in range(max(2, round(942 * scale)))
    ).sort("time", "bus")
    # Drop reports on the rim of `close`, so that any sound distance formula gives one answer.
    position = buses.select("lon", "lat").to_numpy()
    row, _, distance = pairs_within(position, np.vstack([sensors, places]), RADIUS + 0.5)
    clear = np.ones(len(buses), dtype=bool)
    clear[row[distance > RADIUS - 0.5]] = False

    readings = make_readings(rng, jammed, names, max_flow, max_count)
    write_stream(rng, buses.filter(clear), out / "buses.csv", max_delay, header=False)
    write_stream(rng, readings, out / "readings.csv", max_delay, header=True)
    (out / "city.toml").write_text(CONFIG)
    return int(clear.sum()) + len(readings)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("--hours", type=float, default=2)
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--max-delay", type=int, default=0)
    arguments = parser.parse_args()
    if arguments.hours * 3600 < PERIOD:
        parser.error(f"--hours must be at least {PERIOD / 3600:g}, one period of readings")
    print(make_city(**vars(arguments)), "events")
