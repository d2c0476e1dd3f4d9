"""Score bottlenecks.csv on route cities: `python -m scripts.report_bottlenecks [--seeds 10]`.

A true bottleneck is found if exactly one of the first five rows is within 400 m of its middle and
45 degrees of its direction, and that row has its number of days.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import polars as pl

from scripts.measuring import peer
from spatial.sphere import METRES_PER_DEGREE


class Score(NamedTuple):
    found: int
    errors: list[float]
    """For each that was found, its loss over the true one, less 1."""
    claimed: float
    """The loss of all rows over the true loss."""


def score(folder: Path, seed: int) -> Score:
    run = ["-m", "flows.cli", "run", str(folder / "city.toml"), f"--out={folder / 'out'}"]
    for command in (peer("make_route_city", folder, f"--seed={seed}"), [sys.executable, *run]):
        subprocess.run(command, check=True, capture_output=True)
    rows = pl.read_csv(folder / "out" / "bottlenecks.csv")
    truth, errors = pl.read_csv(folder / "truth_bottlenecks.csv"), []
    for true in truth.iter_rows(named=True):
        east = (pl.col("lon") - true["lon"]) * pl.col("lat").radians().cos()
        metres = (east**2 + (pl.col("lat") - true["lat"]) ** 2).sqrt() * METRES_PER_DEGREE
        turn = ((pl.col("bearing") - true["bearing"] + 180) % 360 - 180).abs()
        near = rows.head(5).filter(metres <= 400, turn <= 45)
        if near["days"].to_list() == [len(true["days"].split())]:
            errors.append(near["bus_minutes_lost"].item() / true["bus_minutes_lost"] - 1)
    claimed, lost = (float(table["bus_minutes_lost"].sum()) for table in (rows, truth))
    return Score(len(errors), errors, claimed / lost)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    for seed in range(1, parser.parse_args().seeds + 1):
        with tempfile.TemporaryDirectory() as folder:
            found, errors, claimed = score(Path(folder), seed)
        off = " ".join(f"{error:+.0%}" for error in errors)
        print(f"seed {seed}: {found} of 3 found, off by {off}; claims {claimed:.2f}", flush=True)


if __name__ == "__main__":
    main()
