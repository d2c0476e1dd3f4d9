"""A seeded simulation of the worlds paper's scene, as a radio tracker would see it.

p1 and p3 pass to each other. p2 stands between them and stops some passes; the others go by at
under two metres, and those that are lofted bounce on the way, often right beside p2.
"""

import os
import random
from cmath import exp, rect
from dataclasses import dataclass
from math import pi
from pathlib import Path

import numpy as np
import polars as pl

from liffey.storage.partial import writing

RATE = 25
_STEP = 1 / RATE
_HOMES = {"p1": 42 + 34j, "p2": 52 + 34j, "p3": 62 + 34j}
_FOOT = 0.3
_GRASS = 0.8
"""The deceleration of a rolling ball, in m/s²."""


@dataclass(frozen=True)
class Scene:
    positions: pl.DataFrame
    """time, object, x, y. The three play together, so there is no team."""
    passes: list[tuple[float, float, str, str]]
    """What really happened: start, end, from, to."""


def simulate(seed: int = 0, seconds: float = 70.0, noise: float = 0.1) -> Scene:
    """Play for this long, then add Gaussian noise of this many metres to every coordinate."""
    rng = random.Random(seed)
    phases = {name: rng.uniform(0, 2 * pi) for name in _HOMES}

    def player(name: str, frame: int) -> complex:
        return _HOMES[name] + 0.5 * exp(1j * (0.7 * frame * _STEP + phases[name]))

    def foot(name: str, frame: int, side: float) -> complex:
        return player(name, frame) + rect(_FOOT, side)

    ball: list[complex] = []
    passes = []
    owner, side, hold = "p1", 0.0, RATE
    while len(ball) < seconds * RATE:
        ball += [foot(owner, len(ball) + frame, side) for frame in range(hold + 1)]
        start = len(ball) - 1
        far = rng.choice(["p1", "p3"]) if owner == "p2" else {"p1": "p3", "p3": "p1"}[owner]
        receiver = "p2" if owner != "p2" and rng.random() < 0.25 else far
        side = rng.uniform(0, 2 * pi)
        shares = _flight(rng, abs(_HOMES[receiver] - _HOMES[owner]))
        kicked, stopped = ball[-1], foot(receiver, start + len(shares), side)
        ball += [kicked + share * (stopped - kicked) for share in shares]
        passes.append((start * _STEP, (len(ball) - 1) * _STEP, owner, receiver))
        # One pass in five is played on at once.
        owner, hold = receiver, 0 if rng.random() < 0.2 else rng.randrange(RATE // 2, 2 * RATE)
    ball += [foot(owner, len(ball) + frame, side) for frame in range(RATE)]

    frames = range(len(ball))
    places = np.array([ball, *([player(name, frame) for frame in frames] for name in _HOMES)]).T
    jitter = np.random.default_rng(seed).normal(0, noise, (2, places.size))
    positions = {
        "time": np.repeat(np.array(frames) / RATE, places.shape[1]),
        "object": ["ball", *_HOMES] * len(ball),
        "x": (places.real.ravel() + jitter[0]).round(3),
        "y": (places.imag.ravel() + jitter[1]).round(3),
    }
    return Scene(pl.DataFrame(positions), passes)


def write_scene(folder: Path) -> Path:
    """Write positions.csv and the true passes.csv, and return the path of the first."""
    scene = simulate()
    truth = pl.DataFrame(scene.passes, ["start", "end", "from", "to"], orient="row")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        # Several processes may do this at once, so each file is moved into place whole.
        fresh = folder / f".{os.getpid()}"
        for name, table in {"passes.csv": truth, "positions.csv": scene.positions}.items():
            fresh.write_text(table.write_csv(float_precision=3), encoding="utf-8")
            fresh.replace(folder / name)
    return folder / "positions.csv"


def _flight(rng: random.Random, length: float) -> list[float]:
    """Return the share of its way that the ball has covered at each frame."""
    lofted = length > 15 and rng.random() < 0.6
    speed = (
        rng.uniform(11, 17) if lofted else rng.uniform(7, 13) if length > 15 else rng.uniform(5, 9)
    )
    lands = length * rng.uniform(0.42, 0.58) if lofted else 0.0
    covered = [0.0]
    while covered[-1] < length:
        covered.append(covered[-1] + speed * _STEP)
        if covered[-2] < lands <= covered[-1]:
            speed *= rng.uniform(0.6, 0.85)
        elif covered[-1] > lands:
            speed -= _GRASS * _STEP
    return [metres / covered[-1] for metres in covered[1:]]
