"""Times the main job beside RTEC and Polars, and its variants beside each other."""

import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from scripts.measuring import NINE, cost, in_turn, liffey, make_city, parser, rtec

_READ = """
import sys, time, polars
began = time.perf_counter()
polars.read_csv(sys.argv[1] + "/buses.csv", has_header=False)
polars.read_csv(sys.argv[1] + "/readings.csv")
print(time.perf_counter() - began)
"""


def polars_seconds(city: Path) -> float:
    """Return how long Polars takes to read the streams on one thread, its import aside."""
    one_thread = {**os.environ, "POLARS_MAX_THREADS": "1"}
    return float(subprocess.check_output([sys.executable, "-c", _READ, city], env=one_thread))


def main() -> None:
    arguments = parser(__doc__).parse_args()
    with tempfile.TemporaryDirectory() as folder:
        short, day, long = (Path(folder) / name for name in ("short", "day", "long"))
        make_city(short, hours=2)
        events = make_city(day, hours=24)
        print(f"24 hours, {events:,} events, one worker")
        costs = in_turn(
            {
                "nine fluents": liffey(day, fluents=NINE),
                "adaptive": liffey(day),
                "static": liffey(day, adaptive=False),
                "field": liffey(day, rules="field"),
            },
            arguments.runs,
        )
        nine, adaptive, static, field = (each.seconds for each in costs.values())
        read = statistics.median(polars_seconds(day) for _ in range(arguments.runs))
        print(f"  Polars, reading alone: {read:.2f} s")
        print(f"nine fluents: {events / nine:,.0f} events a second, {nine / read:.1f} x Polars")
        print(f"all fluents: {adaptive / read:.1f} x Polars")
        print(f"adaptive: {adaptive / static:.2f} x static; field: {field / adaptive:.2f} x paper")
        if peer := rtec(arguments, short):
            whole, reasoning = peer["events_per_s"], peer["events"] / peer["recognition_s"]
            print(f"  RTEC, 2 hours: {whole:,.0f} events a second, {reasoning:,.0f} reasoning")
            print(f"speed: {events / nine / whole:.0f} x RTEC")
            print(f"speed: {events / nine / reasoning:.1f} x RTEC's reasoning alone")

        print(f"50 hours, {make_city(long, hours=50):,} events, all fluents")
        one, two = in_turn(
            {f"{n} workers": liffey(long, n) for n in (1, 2)}, arguments.runs
        ).values()
        print(f"two workers: {one.seconds / two.seconds:.2f} x as fast as one")
    print(f"--help: {cost([sys.executable, '-m', 'flows.cli', '--help']).seconds:.2f} s")


if __name__ == "__main__":
    main()
