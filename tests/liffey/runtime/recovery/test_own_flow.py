import os
import subprocess
import sys
from pathlib import Path

import pytest
from bytewax.recovery import init_db_dir

FLOW = """
from datetime import timedelta
import bytewax.operators as op
from bytewax.connectors.stdio import StdOutSink
from bytewax.dataflow import Dataflow
from bytewax.testing import TestingSource
from liffey import col, inertia, initiated_at, recognise_stream, source

late = inertia("late", initiated_at(source("buses", per="bus", delay=float), col("delay") >= 360))
rows = [{"time": 1359007200 + 60 * n, "bus": "b", "delay": 400} for n in range(40)]
flow = Dataflow("own")
buses = op.input("buses", flow, TestingSource(ROWS))
op.output("out", recognise_stream("rules", [late], buses=buses).intervals, StdOutSink())
"""


@pytest.mark.parametrize("rows", [1, 20], ids=["before the first tick", "halfway"])
def test_a_changed_rule_in_a_users_flow_exits_2_and_is_named(tmp_path, rows):
    def run(text):
        (tmp_path / "own.py").write_text(text)
        command = [sys.executable, "-B", "-m", "bytewax.run", "own", "-r", ".", "-s0", "-b0"]
        environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[4])}
        return subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )

    init_db_dir(tmp_path, 1)
    pause = f"TestingSource.PAUSE(timedelta(seconds={(rows > 1) * 1.5}))"
    stop = f"[*rows[:{rows}], {pause}, rows[{rows}], TestingSource.ABORT()]"
    assert run(FLOW.replace("ROWS", stop)).returncode == 0
    changed = FLOW.replace("ROWS", "rows").replace("360", "500")
    refused = run(changed)
    assert (refused.returncode, refused.stdout) == (2, "")
    assert refused.stderr.startswith("liffey: The stored state is from other rules: the rule late")
    accepted = run(changed.replace("[late],", "[late], accept_changes=True,"))
    assert accepted.returncode == 0
    if rows > 1:
        assert "start afresh" in accepted.stderr
        assert "'start': '2013-01-24T06:00:00Z', 'end': '2013-01-24T06:1" in accepted.stdout
