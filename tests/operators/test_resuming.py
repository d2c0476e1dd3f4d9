"""Positions, sequences, probabilities and initial values, stopped and resumed, and on processes."""

import random
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import bytewax.operators as op
import pytest
import shapely
from bytewax import testing
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir

from liffey import close, initiated_at, inside, probable, sequence
from operators.engine import local
from operators.engine.dataflow import attach
from operators.engine.window import Window
from operators.graph.identity import fingerprint
from operators.rules.algebra import from_origin
from tests.liffey.explain import harbour
from tests.operators import harness

HEADERS = {"fixes": ["time", "ship", "speed", "area"], "calls": ["time", "ship", "word"]}


def late_rows():
    rng, given = random.Random(0), harbour.random_rows(0)
    for stream, names in HEADERS.items():
        rows = [dict(zip(names, line.split(","), strict=True)) for line in given[stream]]
        for row in rows:
            row["time"] = int(row["time"])
            row["arrival"] = row["time"] + rng.choice([0, 0, 30])
            row |= {"speed": float(row["speed"] or "nan")} if "speed" in row else {}
        yield stream, rows


def test_a_run_that_stops_halfway_gives_the_same_rows(tmp_path):
    rules, streams = from_origin([*harbour.LATER_RULES, *harbour.EVENTS], 0), dict(late_rows())
    ticks = list(local.batches({n: harness.table(r) for n, r in streams.items()}, Window(60, 30)))
    ticks.insert(6, testing.TestingSource.ABORT())
    flow, answers = Dataflow("rules"), []
    up = op.input("clock", flow, testing.TestingSource(ticks))
    found = attach(up, {rule.name: rule for rule in rules}, shards=2)
    op.output("answers", found, testing.TestingSink(answers))
    init_db_dir(tmp_path, 1)
    for _ in range(2):
        before = len(answers)
        testing.run_main(
            flow, epoch_interval=timedelta(0), recovery_config=RecoveryConfig(tmp_path)
        )
        assert len(answers) > before
    expected = harness.run(rules, streams, window=Window(60, 30))
    assert {row[0] for row in expected} == {rule.name for rule in rules}
    assert harness.final(answer for _, answer in answers) == expected


def test_two_processes_give_the_same_rows_as_one(tmp_path):
    for stream, names in HEADERS.items():
        lines = [",".join(names), *harbour.random_rows(1)[stream]]
        (tmp_path / f"{stream}.csv").write_text("\n".join(lines))
    script = f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
    script += "from tests.liffey.explain.harbour import later\n"
    (tmp_path / "app.py").write_text(script + "if __name__ == '__main__':\n    later.main()\n")
    for workers in "12":
        options = ["--out", workers, "--workers", workers, "--set", "batch_rows=60"]
        command = [sys.executable, "app.py", "fixes.csv", "calls.csv", *options]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, timeout=120)
    for name in ("intervals.csv", "rescues.csv", "meetings.csv"):
        one, two = (sorted((tmp_path / out / name).read_text().splitlines()) for out in "12")
        assert one == two and len(one) > 1


@pytest.mark.parametrize(
    "build",
    [
        lambda n: close("r", harbour.placed, {"a": (0, 0)}, metres=n).fluent("f"),
        lambda n: close("r", harbour.placed, shapely.box(0, 0, 1, n), metres=9),
        lambda n: close("r", harbour.placed, harbour.placed, metres=n, max_age=9),
        lambda n: harbour.placed.where(inside(shapely.box(0, 0, 1, n)), "r"),
        lambda n: sequence("r", harbour.helps, harbour.safes, within=n),
        lambda n: probable("r", initiated_at(harbour.doubtful), threshold=1 / n),
    ],
)
def test_a_changed_distance_shape_or_threshold_changes_the_fingerprint(build):
    assert fingerprint(build(2)) == fingerprint(build(2)) != fingerprint(build(3))
