"""With plain times, rules over an initial value must not wait for the end of a live source."""

import json

import pytest
from bytewax.testing import TestingSink, TestingSource, run_main

from liffey import Application, col, inertia, initiated_at, join, lasting, source
from liffey.explain.run.record import Record

door = inertia(
    "door", initiated_at(source("moves", per="room", to=str), value=col("to")), initially="shut"
)
RULES = [door, lasting("long", door, 30), join("pair", door["shut"].of("a"), door["shut"].of("b"))]
app = Application(RULES, times="integers", window=20, step=10)
MOVES = [
    {"time": time, "room": "hall", "to": "shut" if time % 100 else "open"}
    for time in range(50, 600, 50)
]


def test_results_are_final_while_the_source_goes_on():
    found = []
    moves = TestingSource([*MOVES, TestingSource.ABORT()])
    run_main(app.build_flow(app.Settings(), {"moves": moves}, [TestingSink(found)]))
    first = {(it["fluent"], it["start"]) for it in found if it["end"] == 100}
    assert first == {("door", 0), ("long", 50), ("pair", 50)}


@pytest.mark.parametrize(("live", "start"), [(True, 50), (False, 0)])
def test_the_run_says_so_and_is_explained_as_it_ran(tmp_path, live, start):
    (file := tmp_path / "moves.jsonl").write_text("".join(f"{json.dumps(m)}\n" for m in MOVES))
    settings = app.load_settings([] if live else [file], ["keep_input=true"])
    sources = {"moves": TestingSource(MOVES)} if live else {}
    run_main(app.build_flow(settings, sources, out=(out := tmp_path / "out")))
    assert f"long,hall,shut,{start},100" in (out / "intervals.csv").read_text()
    notes = json.loads((out / "summary.json").read_text())["notes"]
    assert any("for long, pair initial values" in note for note in notes) == live
    assert any("initial values" in note for note in Record(out).job.notes()) == live
