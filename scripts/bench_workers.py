"""Estimates what 8 and 32 workers would give, on a machine with only two cores.

One worker runs as many shards as there would be workers. That costs what they would spend between
them, with each shard's fixed costs and the splitting of rows. Start-up and the report are not
shared out. What sending and waiting add is taken from a real run on two workers.
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

from liffey.runtime.settings import RunSettings
from scripts.measuring import Command, in_turn, liffey, make_city, parser

_WORKERS = (2, 8, 32)


def estimate(city: Path, runs: int, report: bool, **options: float) -> None:
    make_city(city, **options)
    # Each reader brings this many rows to a stride of a history. Queries have so many in all.
    rows = RunSettings.model_fields["batch_rows"].default
    settings: dict[str, Any] = {"rules": "field", "report": report}
    live = "max_delay" in options
    commands: dict[str, Command] = {
        f"{n} shard(s)": liffey(city, shards=n, batch_rows=rows if live else n * rows, **settings)
        for n in (1, *_WORKERS)
    }
    commands["two workers"] = liffey(city, 2, **settings)
    if report:
        # This command starts up too.
        commands["not shared out"] = [sys.executable, "-m", "flows.cli", "report", city / "out"]
    else:
        make_city(brief := city.with_name("brief"), hours=0.1, scale=options.get("scale", 1))
        commands["not shared out"] = liffey(brief, rules="field")
    seconds = {name: each.seconds for name, each in in_turn(commands, runs).items()}
    alone = seconds["not shared out"]
    shared = {n: (seconds[f"{n} shard(s)"] - alone) / n for n in _WORKERS}
    dearer = (seconds["two workers"] - alone) / shared[2]
    print(f"sending and waiting make the rest {dearer:.2f} x as dear")
    for workers, own in shared.items():
        real, free = (seconds["1 shard(s)"] / (alone + each * own) for each in (dearer, 1))
        print(f"{workers} workers: {real:.2f} x, or {free:.2f} x if sending and waiting were free")


def main() -> None:
    runs = parser(__doc__).parse_args().runs
    with tempfile.TemporaryDirectory() as folder:
        print("48 hours, default rules with the report")
        estimate(Path(folder) / "long", runs, True, hours=48)
        print("0.6 hours of ten times the city, with late rows")
        estimate(Path(folder) / "large", runs, False, hours=0.6, scale=10, max_delay=300)


if __name__ == "__main__":
    main()
