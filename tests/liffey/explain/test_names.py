"""A name means nothing: renaming a fluent changes only that name in an explanation."""

import subprocess
import sys

import pytest

from liffey.explain import explain

NAMES = [
    *("outside depot", "door as set", "oil changed", "(old) pairs", "a=b", "cycle of rain"),
    *("tank is full", "x otherwise", "all y presumed", "rain happens"),
]
RULES = f"""
from liffey import Application, col, holds_for, inertia, initiated_at, source, terminated_at

moves = source("moves", per="van", out=float)
rules = []
for number, name in enumerate(["PLAIN", *{NAMES}]):
    away = inertia(name, initiated_at(moves, col("out") == 1), terminated_at(moves, col("out") < 1))
    rules += [away, holds_for(f"busy{{number}}", away)]
rules += [inertia("far", initiated_at(moves.where(col("out") > 0), col("out") < 9))]
app = Application(rules, times="integers")
if __name__ == "__main__":
    app.main()
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("names")
    (folder / "vans.py").write_text(RULES)
    (folder / "moves.csv").write_text("time,van,out\n1,v,1\n5,v,0\n9,v,0\n")
    command = [sys.executable, "vans.py", "moves.csv", "--out", "out"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return folder / "out"


@pytest.mark.parametrize(("number", "name"), list(enumerate(NAMES, 1)))
def test_a_name_that_looks_generated_is_only_a_name(out, number, name):
    for time in ("3", "7"):
        plain = explain(out, "busy0", "v", time).replace("busy0", f"busy{number}")
        assert "while PLAIN holds" in plain
        assert explain(out, f"busy{number}", "v", time) == plain.replace("PLAIN", name)
    assert explain(out, name, "v", "3") == explain(out, "PLAIN", "v", "3").replace("PLAIN", name)


def test_a_filter_with_no_name_is_part_of_the_rule(out):
    rule = 'It begins at an event in "moves" where out is above 0 and out is below 9.'
    assert rule in explain(out, "far", "v", "3")
