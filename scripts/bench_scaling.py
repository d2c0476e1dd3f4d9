"""Shows how time and memory grow with the hours and with the city, under both rule sets."""

import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from scripts.measuring import cost, in_turn, liffey, make_city, parser

_DAY = 86_400_000_000


def repeat_day(city: Path, days: int) -> None:
    """Turn a city of 24 hours into a folder of as many days, each a shifted copy."""
    import polars as pl

    for stream, header in (("buses", False), ("readings", True)):
        table = pl.read_csv(city / f"{stream}.csv", has_header=header, infer_schema=False)
        (city / stream).mkdir()
        for day in range(days):
            shifted = table.with_columns(pl.nth(0).cast(pl.Int64) + day * _DAY)
            shifted.write_csv(city / stream / f"{day:03}.csv", include_header=header)


def main() -> None:
    options = parser(__doc__)
    options.add_argument(
        "--days", type=int, help="run only so many days; each needs 0.5 GB of disk"
    )
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        if arguments.days:
            events = make_city(folder, hours=24) * arguments.days
            # A child's peak memory starts from its parent's, so this process must stay small.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(repeat_day, folder, arguments.days).result()
            took = cost([*liffey(folder), "--set=buses.path=buses", "--set=readings.path=readings"])
            print(f"{events:,} events: {took.cpu:.0f} s of CPU, {took.megabytes:.0f} MB")
            return
        sizes = {"base": (5, 1), "ten times the hours": (50, 1), "ten times the city": (5, 10)}
        for size, (hours, scale) in sizes.items():
            make_city(folder / size, hours=hours, scale=scale)
        for rules in ("paper", "field"):
            print(f"{rules} rules, all fluents; the base is 5 hours of the paper's Dublin")
            costs = in_turn({s: liffey(folder / s, rules=rules) for s in sizes}, arguments.runs)
            base = costs.pop("base")
            for size, (seconds, megabytes, *_) in costs.items():
                time, memory = seconds / base.seconds, megabytes / base.megabytes
                print(f"{size}: {time:.1f} x the time, {memory:.2f} x the memory")


if __name__ == "__main__":
    main()
