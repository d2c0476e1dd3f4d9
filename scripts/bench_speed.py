"""Prints every headline ratio of speed and memory, from whole processes that are timed in turn.

It compares the main job with hand-written DuckDB, with Polars merely reading the files, with an
earlier release, and with Flink and RTEC where they are installed. Run it on an idle machine.
"""

import argparse
import compileall
import shutil
import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

from scripts.measuring import (
    NINE,
    Command,
    Cost,
    Process,
    in_turn,
    liffey,
    make_city,
    parser,
    peer,
    rtec,
    together,
)

_READ = """
import sys, polars
polars.read_csv(sys.argv[1] + "/buses.csv", has_header=False)
polars.read_csv(sys.argv[1] + "/readings.csv")
"""
_FIRST_RELEASE = "1cb4441"
_ROOT = Path(__file__).parent.parent


def compile_code(root: Path) -> None:
    """As pip does. Under PYTHONDONTWRITEBYTECODE, every run would otherwise compile it again."""
    for package in ("operators", "spatial", "liffey", "flows", "scripts"):
        compileall.compile_dir(root / package, quiet=1)


def released(command: Command, arguments: argparse.Namespace, folder: Path) -> Process:
    """Return the same command on the earlier release's code, which is taken from git."""
    source = folder / "release"
    if not source.exists():
        archive = folder / "release.tar"
        subprocess.run(["git", "archive", "-o", archive, arguments.release], cwd=_ROOT, check=True)
        shutil.unpack_archive(archive, source)
        compile_code(source)
    # Its results get a folder of their own, since it may not know a later format.
    return Process([*command, "--out", folder / "released"], folder=source)


def halves(city: Path, report: bool, scale: float = 1, **options: float) -> Command:
    """Return two jobs at once, each with half of a city. Two workers can hardly do better."""
    parts = [city.with_name(f"{city.name}-{seed}") for seed in range(2)]
    for seed, part in enumerate(parts):
        make_city(part, scale=scale / 2, seed=seed, **options)
    return together(*(liffey(part, rules="field", report=report) for part in parts))


def print_gain(one: Cost, two: Cost, apart: Cost) -> None:
    print(f"two workers: {two.against(one)} as fast as one")
    print(f"two halves that share nothing: {apart.against(one)}")


def peers(arguments: argparse.Namespace, folder: Path) -> None:
    city = folder / "day"
    events = make_city(city, hours=24)
    for cores in (1, 2):
        print(f"24 hours, {events:,} events, the nine fluents, no report, on {cores} core(s)")
        commands: dict[str, Command] = {
            "Liffey": liffey(city, cores, fluents=NINE),
            "DuckDB": peer("duckdb_peer", city, city / "duckdb.csv", f"--threads={cores}"),
            "Polars, only reading": [sys.executable, "-c", _READ, city],
        }
        if shutil.which("javac") and find_spec("pyflink"):
            commands["Flink"] = peer("flink_peer", city, city / "flink", f"--parallelism={cores}")
        costs = in_turn({n: Process(c, cores) for n, c in commands.items()}, arguments.runs)
        own = costs.pop("Liffey")
        for name, other in costs.items():
            print(f"{own.against(other)} as fast as {name}")
        if cores == 1 and arguments.rtec:
            make_city(folder / "short", hours=2)
            if found := rtec(arguments, folder / "short"):
                rate, reasoning = events / own.seconds, found["events"] / found["recognition_s"]
                print(f"{rate / found['events_per_s']:.0f} x RTEC's events a second")
                print(f"{rate / reasoning:.1f} x those of RTEC's reasoning alone")
    if "Flink" not in costs:
        print("Flink is left out: scripts/peers/flink_peer.py says how to install it.")


def history(arguments: argparse.Namespace, folder: Path) -> None:
    long, short = folder / "long", folder / "tenth"
    print(f"48 hours, {make_city(long, hours=48):,} events, default rules with the report")
    make_city(short, hours=4.8)
    one = liffey(long, rules="field", report=True)
    commands: dict[str, Command | Process] = {
        "the release": released(one, arguments, folder),
        "one worker": one,
        "two workers": liffey(long, 2, rules="field", report=True),
        "two halves": halves(long, True, hours=48),
        "a tenth of the hours": liffey(short, rules="field", report=True),
    }
    release, own, two, apart, tenth = in_turn(commands, arguments.runs).values()
    print(f"{own.against(release)} as fast as the release")
    print_gain(own, two, apart)
    print(f"ten times the hours: {own.megabytes / tenth.megabytes:.2f} x the memory")


def live(arguments: argparse.Namespace, folder: Path) -> None:
    city, large = folder / "late", folder / "large"
    print(f"2 hours with late rows, {make_city(city, hours=2, max_delay=300):,} events")
    one = liffey(city, rules="field")
    commands = {"the release": released(one, arguments, folder), "one worker": Process(one)}
    release, own = in_turn(commands, arguments.runs).values()
    print(f"{own.against(release)} as fast as the release")
    print(f"Ten times the city, {make_city(large, hours=0.6, scale=10, max_delay=300):,} events")
    both = {f"{n} worker(s)": liffey(large, n, rules="field") for n in (1, 2)}
    both["two halves"] = halves(large, False, scale=10, hours=0.6, max_delay=300)
    print_gain(*in_turn(both, arguments.runs).values())


def main() -> None:
    parts = {part.__name__: part for part in (peers, history, live)}
    options = parser(__doc__)
    options.add_argument("--release", default=_FIRST_RELEASE, help="the commit to compare with")
    options.add_argument("--only", choices=parts, nargs="+", default=list(parts))
    arguments = options.parse_args()
    compile_code(_ROOT)
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.only:
            parts[name](arguments, Path(folder))


if __name__ == "__main__":
    main()
