"""Score the passes found in labelled tracking, as it is, with noise added, and with parts removed.

    python -m scripts.soccer_accuracy GAME_FOLDER... [--seeds 100] [--noise 0.1 0.25]

A folder holds positions.csv.gz (time,object,team,x,y) and passes.csv (start,from,to).
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

from flows.soccer import evaluation
from flows.soccer.evaluation import with_noise
from flows.soccer.settings import Settings

DEFAULT, PLAIN = Settings.model_validate({}), Settings.model_validate({"window": 1})


def f1s(positions: pl.DataFrame, truth: list[evaluation.Pass]) -> list[float]:
    events = evaluation.measure(positions, DEFAULT)
    return [evaluation.score(truth, evaluation.in_worlds(events, s)).f1 for s in (PLAIN, DEFAULT)]


def versions(
    positions: pl.DataFrame, noises: list[float], seeds: int
) -> Iterator[tuple[str, Iterable[pl.DataFrame]]]:
    """Yield each change to the positions, with its runs. The labels stay as they are."""
    yield "none", [positions]
    for noise in noises:
        yield f"{noise:g} m of noise", (with_noise(positions, noise, n) for n in range(seeds))
    noisy_ball = (with_noise(positions, 0.3, n, only=DEFAULT.ball) for n in range(seeds))
    yield "0.3 m of noise on the ball alone", noisy_ball
    yield "no teams", [positions.drop("team")]
    time, is_player = pl.col("time"), pl.col("object") != DEFAULT.ball
    yield "every other sample", (positions.filter(time.rank("dense") % 2 == n) for n in range(2))
    hidden = (positions.filter(is_player | ((time + n) % 15 > 2)) for n in range(15))
    yield "ball hidden 2 s in 15", hidden


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the passes found in labelled tracking.")
    parser.add_argument("games", nargs="+", type=Path, metavar="GAME_FOLDER")
    parser.add_argument("--seeds", type=int, default=100, help="runs for each level of noise")
    parser.add_argument("--noise", type=float, nargs="*", default=[0.1, 0.25], help="metres")
    arguments = parser.parse_args()
    print(f"| game | passes | change | F1, window 1 | F1, window {DEFAULT.window} | gain |")
    print("|---|---|---|---|---|---|")
    for game in arguments.games:
        positions = pl.read_csv(game / "positions.csv.gz")
        truth = pl.read_csv(game / "passes.csv").select("start", "from", "to").rows()
        for change, tables in versions(positions, arguments.noise, arguments.seeds):
            runs = np.array([f1s(table, truth) for table in tables])
            (plain, best), gain = runs.mean(axis=0), runs[:, 1] - runs[:, 0]
            error = f" ± {gain.std(ddof=1) / len(gain) ** 0.5:.3f}" if len(gain) > 2 else ""
            print(
                f"| {game.name} | {len(truth)} | {change} | {plain:.3f} | {best:.3f} "
                f"| {gain.mean():+.3f}{error} |"
            )


if __name__ == "__main__":
    main()
