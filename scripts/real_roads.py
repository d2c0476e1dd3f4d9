"""Print how often the default rules are right on real roads.

    python -m scripts.real_roads FOLDER [--only accuracy calibration variants] [--set KEY=VALUE]...

Each case is a folder in FOLDER, with city.toml, its tables, truth.csv, scored.csv, healthy.csv and
faults.csv. docs/accuracy.md says where the data comes from.
"""

import argparse
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from flows.dublin.settings import load_settings
from scripts.evaluate import run, show
from scripts.peers import score_real

BANDS = (0, 0.005, 0.2, 0.4, 0.6, 0.8, 0.95, 1)
SPEEDS = "with-speed.csv.gz"
time = pl.col("time")


class Variant(NamedTuple):
    """A change to a case's stream. `factor` is what it multiplies the period by."""

    stream: str
    change: Callable[[pl.DataFrame, int], pl.DataFrame]
    factor: int = 1
    file: str | None = None


def coarser(rows: pl.DataFrame, period: int) -> pl.DataFrame:
    whole = rows.group_by("sensor", -(-time // (3 * period)) * 3 * period)
    sums = whole.agg(pl.col("count").sum(), pl.col("occupancy").mean(), pl.len())
    return sums.filter(len=3).drop("len")


def every(seconds: int) -> Variant:
    first = (time // (seconds * 1_000_000)).is_first_distinct().over("bus")
    return Variant("buses", lambda rows, _: rows.filter(first))


def from_the_worst(rows: pl.DataFrame, _: int) -> pl.DataFrame:
    """Begin at the most crowded moment of the first half, so that nothing clear has been seen."""
    early = rows.filter(time < time.median(), pl.col("count") > 0)
    crowded = early.group_by("time").agg(pl.col("occupancy").sum()).sort("occupancy", "time")
    return rows.filter(time >= crowded["time"][-1])


def _readings(*changes: pl.Expr) -> Variant:
    return Variant("readings", lambda rows, _: rows.with_columns(*changes))


VARIANTS = {
    "the second half alone": Variant("readings", lambda rows, _: rows.filter(time > time.median())),
    "starting in the worst jam": Variant("readings", from_the_worst),
    "periods three times as long": Variant("readings", coarser, factor=3),
    "occupancy in whole percent": _readings(pl.col("occupancy").round()),
    "loops a third shorter": _readings(pl.col("occupancy") / 1.5),
    "loops half as long again": _readings((pl.col("occupancy") * 1.5).clip(0, 100)),
    "a tenth of rows lost": Variant("readings", lambda rows, _: rows.sample(fraction=0.9, seed=0)),
    "speed, and no occupancy": Variant("readings", lambda r, _: r.drop("occupancy"), file=SPEEDS),
    "a position every 30 s": every(30),
    "a position every 120 s": every(120),
}


class Trial:
    """Runs cases under some settings, once each."""

    def __init__(self, scratch: Path, settings: Sequence[str]) -> None:
        self.scratch, self.settings = scratch, settings
        self._done: dict[tuple[Any, ...], Path] = {}

    def results(self, case: Path, *more: str) -> Path:
        if (key := (case, *more)) not in self._done:
            out = self.scratch / str(len(self._done))
            self._done[key] = run(case, out, *self.settings, *more)
        return self._done[key]

    def score(self, case: Path, *more: str) -> dict[str, Any]:
        return score_real.score(case, score_real.read(self.results(case, *more) / "intervals.csv"))


def accuracy(cases: Sequence[Path], trial: Trial) -> Iterator[Sequence[str]]:
    yield "case", "precision", "recall", "F1", "F1 with `speed`", "sound, blamed", "dead, blamed"
    for case in cases:
        found, timed = trial.score(case), "-"
        if (case / SPEEDS).exists():
            timed = f"{trial.score(case, f'readings.path={case / SPEEDS}')['f1']:.2f}"
        blamed = [
            f"{each['share_of_time_blamed']:.1%}" if each["sources"] else "-"
            for each in (found["healthy"], found["faults"])
        ]
        yield case.name, *(f"{found[n]:.2f}" for n in ("precision", "recall", "f1")), timed, *blamed


def calibration(cases: Sequence[Path], trial: Trial) -> Iterator[Sequence[str]]:
    """For each band of probability: its mean, the share that was congested, and of how many."""
    yield "probability", *(case.name for case in cases)
    forecasts = [_forecasts(case, trial.results(case)) for case in cases]
    for band in range(1, len(BANDS)):
        low, high = BANDS[band - 1 : band + 1]
        groups = [f[np.digitize(f[:, 0], BANDS[1:-1]) == band - 1] for f in forecasts]
        cells = [
            "{:.2f}: {:.2f} of {:,}".format(*g.mean(0), len(g)) if len(g) else "-" for g in groups
        ]
        yield f"{max(low, 0.01):.2f} to {high:.2f}" if low else "none given", *cells
    yield "Brier score", *(f"{np.square(f[:, 0] - f[:, 1]).mean():.3f}" for f in forecasts)
    yield "guessing the mean", *(f"{f[:, 1].var():.3f}" for f in forecasts)


def _forecasts(case: Path, out: Path) -> Any:
    """Return the probability and the truth of each place-minute that is scored."""
    known, actual = (
        _minutes(score_real.read(case / f"{n}.csv"), np.inf) for n in ("scored", "truth")
    )
    horizon = 60 * max(minute for _, minute in known)
    chance: dict[tuple[str, int], float] = {}
    for row in score_real.read(out / "probabilities.csv"):
        chance |= dict.fromkeys(_minutes([row], horizon), float(row["probability"]))
    return np.array([(chance.get(each, 0), each in actual) for each in known], float)


def _minutes(rows: Sequence[dict[str, str]], horizon: float) -> set[tuple[str, int]]:
    return score_real.minutes(rows, "place", horizon)


def variants(cases: Sequence[Path], trial: Trial) -> Iterator[Sequence[str]]:
    yield "F1 with", *(case.name for case in cases)
    for number, (name, variant) in enumerate(VARIANTS.items()):
        yield name, *(_varied(case, variant, trial, number) for case in cases)


def _varied(case: Path, variant: Variant, trial: Trial, number: int) -> str:
    file = case / (variant.file or f"{variant.stream}.csv.gz")
    if not file.exists():
        return "-"
    period = round(load_settings(case / "city.toml").period)
    rows = variant.change(pl.read_csv(file, infer_schema_length=None), period * 1_000_000)
    rows.write_csv(changed := trial.scratch / f"{case.name}-{number}.csv")
    out = trial.results(
        case, f"{variant.stream}.path={changed}", f"period={period * variant.factor}"
    )
    found = [row for row in score_real.read(out / "intervals.csv") if row["fluent"] == "congestion"]
    first, last = (rows.select(end).item() / 6e7 for end in (time.min(), time.max()))
    known, actual = (
        _minutes(score_real.read(case / f"{n}.csv"), np.inf) for n in ("scored", "truth")
    )
    known = {each for each in known if first - period / 60 < each[1] <= last}
    said, actual = known & score_real.minutes(found, "entity", 60 * last), known & actual
    return f"{2 * len(said & actual) / (len(said) + len(actual)):.2f}" if actual else "-"


def main(argv: Sequence[str] | None = None) -> None:
    tables = {"accuracy": accuracy, "calibration": calibration, "variants": variants}
    parser = argparse.ArgumentParser(description="Print how often the default rules are right.")
    parser.add_argument("folder", type=Path, help="a folder of cases, or one case")
    parser.add_argument("--only", nargs="+", choices=list(tables), default=list(tables))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args(argv)
    cases = [file.parent for file in sorted(arguments.folder.resolve().glob("**/scored.csv"))]
    if not cases:
        parser.error(f"{arguments.folder} has no case with a scored.csv")
    with tempfile.TemporaryDirectory() as scratch:
        trial = Trial(Path(scratch), arguments.set)
        for name in arguments.only:
            show(tables[name](cases, trial))


if __name__ == "__main__":
    main()
