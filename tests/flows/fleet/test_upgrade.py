"""The fleet's rules mean what they did in format 1, so a stopped fleet must keep all its state."""

import json
from pathlib import Path

from flows import fleet_flow
from liffey.runtime.recovery import outlines
from operators.engine.exchange import Router
from operators.engine.plan import Plan


def test_every_step_of_the_fleet_is_found_in_the_record_of_format_1(tmp_path):
    job = fleet_flow.make_job(fleet_flow.load_settings(out=tmp_path))
    plan = Plan(job.outputs, Router(1, {}, even=False))
    record = json.loads(Path(outlines.__file__).with_name("format1.json").read_bytes())
    groups = outlines.groups(plan)
    stored = {(name, kind): [name] * len(record[f"{kind} {name}"][0]) for name, kind in groups}
    found = outlines.match(plan, stored, built_in=True, tuned=False)
    assert [t.node.name for tasks in groups.values() for t in tasks if t.number not in found] == []
