import os
import subprocess
import sys

import pytest

from tests.liffey import rig

PROGRAM = """
from liffey import col, inertia, initiated_at, recognise, source
from operators.mine import LIMIT
from flows.mine import NAME
from operators import Fluent
from spatial import distance
high = inertia(NAME, initiated_at(source("level", per="tank", m=float), col("m") > LIMIT))
print(recognise(high, level=[(1, "a", 9)]))
"""


def python(folder, *arguments):
    environment = {**os.environ, "PYTHONPATH": str(rig.ROOT)}
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.parametrize("init", [None, "", "from liffey import col\n"])
@pytest.mark.parametrize("first", ["", "import operators.mine\n"])
def test_a_users_folders_and_ours_both_work(tmp_path, init, first):
    for name, text in ("operators", "LIMIT = 5"), ("flows", "NAME = 'high'"), ("spatial", ""):
        (tmp_path / name).mkdir()
        (tmp_path / name / "mine.py").write_text(text)
        if init is not None:
            (tmp_path / name / "__init__.py").write_text(init)
    (tmp_path / "program.py").write_text(first + PROGRAM)
    done = python(tmp_path, "program.py")
    assert done.stdout == "[('a', 'true', 1, None)]\n", done.stderr


def test_a_module_that_must_hide_ours_is_named(tmp_path):
    (tmp_path / "operators.py").write_text("")
    said = python(tmp_path, "-c", "import liffey").stderr
    assert f"module named operators, and yours, in {tmp_path}, hides it. Rename" in said


def test_a_citys_own_rules_may_be_in_a_folder_named_flows(tmp_path):
    (tmp_path / "flows").mkdir()
    (tmp_path / "flows/ours.py").write_text("def rules(dublin):\n    return []\n")
    (tmp_path / "a.csv").write_text(rig.HEADER + rig.lines(rig.fleet(2)))
    assert rig.run(rig.city(tmp_path, 'own_rules = "flows.ours:rules"\n[buses]\npath="a.csv"')) == 0
