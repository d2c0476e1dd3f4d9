"""Times each query of a live run at the paper's scale, for windows from 10 to 110 minutes."""

import json
import statistics
import tempfile
import time
from itertools import pairwise
from pathlib import Path
from typing import Any
from unittest.mock import patch

from liffey.runtime import process
from scripts.measuring import NINE, make_city, parser, rtec

_HOURS, _WARM_UP = 4, 120
"""Queries in the first two hours do not count, because the longest window is not yet full."""


def query_seconds(city: Path, **given: Any) -> list[float]:
    """Return the time from each query's results to the next one's. Each goes alone."""
    from flows.dublin_flow import application, load_settings
    from liffey.runtime.dataflow import build
    from liffey.runtime.workers.launch import execute

    moments = []

    overrides = [f"{key}={json.dumps(value)}" for key, value in {"report": False, **given}.items()]
    app = application.configured(load_settings(city / "city.toml", city, overrides))
    app.out, app.shards, app.workers, app.resumable = city / "out", 1, 1, False
    app.queried = lambda folder: moments.append(time.perf_counter())  # type: ignore[method-assign]
    with patch("liffey.clock.clock.MOST_QUERIES", 1):
        execute(build(app), app, None, None, 0)
    return [later - earlier for earlier, later in pairwise(moments[_WARM_UP : 60 * _HOURS])]


def show(label: str, seconds: list[float]) -> float:
    median, high = statistics.median(seconds), statistics.quantiles(seconds, n=100)[-1]
    print(f"  {label}: median {median * 1000:.0f} ms, 99th percentile {high * 1000:.0f} ms")
    return median


def main() -> None:
    arguments = parser(__doc__).parse_args()
    process.prepare(threads=1)
    with tempfile.TemporaryDirectory() as folder:
        city, short = Path(folder) / "late", Path(folder) / "short"
        make_city(city, hours=_HOURS, max_delay=300)
        print("Step 60 s, with a tenth of the rows up to 5 minutes late; RTEC's nine fluents")
        medians = {
            (kind, minutes): show(
                f"{kind}, {minutes} minutes",
                query_seconds(city, fluents=NINE, window=60 * minutes, adaptive=kind == "adaptive"),
            )
            for kind in ("static", "adaptive")
            for minutes in (10, 30, 50, 70, 90, 110)
        }
        for rules in ("paper", "field"):
            show(f"all {rules} fluents, 10 minutes", query_seconds(city, rules=rules))
        for kind in ("static", "adaptive"):
            print(f"{kind}: 110 minutes take {medians[kind, 110] / medians[kind, 10]:.2f} x 10")
        make_city(short, hours=2)
        if peer := rtec(arguments, short, "--window=600", "--step=600"):
            query = peer["recognition_s"] / peer["queries"]
            print(f"  RTEC, 10 minutes, reasoning alone: mean {query * 1000:.0f} ms")
            print(f"adaptive: {query / medians['adaptive', 10]:.1f} x as fast as RTEC's query")


if __name__ == "__main__":
    main()
