import re
import subprocess
import sys
from pathlib import Path
from types import ModuleType

import liffey
import operators
from liffey.runtime.application import ApplicationSettings
from liffey.runtime.settings import RunSettings

DOCS = Path(__file__).parents[2] / "docs"


def test_the_reference_lists_exactly_the_public_names():
    page = (DOCS / "reference.md").read_text()
    tables = re.findall(r"^\| (?:Name|Setting) \|.*?\n\n", page + "\n", re.MULTILINE | re.DOTALL)
    cells = re.findall(r"^\| (`.*?) \| ", "".join(tables), re.MULTILINE)
    listed = {name for cell in cells for name in re.findall(r"(?:^|, )`(\w[\w.]*)", cell)}
    listed |= set(re.findall(r"`(\w+\.[A-Z]\w+)`", page))
    public = {*liffey.__all__} - {*operators.__all__}
    public |= ApplicationSettings.model_fields.keys() - RunSettings.model_fields.keys()
    public -= {"rtec", "tick", "replay"}
    for name in operators.__all__:
        found = getattr(operators, name)
        whole = isinstance(found, ModuleType) and name != "worlds"
        public |= {f"{name}.{each}" for each in found.__all__} if whole else {name}
    assert listed == public


def test_the_tutorials_application_is_under_fifty_lines():
    page = (DOCS / "writing-rules.md").read_text()
    assert page.partition('title="cold.py"')[2].partition("```")[0].count("\n") < 50


def test_importing_the_packages_loads_no_large_library():
    code = "import sys, liffey, operators; sys.exit(bool({'numpy', 'polars'} & set(sys.modules)))"
    subprocess.run([sys.executable, "-c", code], check=True, cwd=DOCS.parent)


def test_liffey_gives_the_whole_language():
    names = {}
    exec("from liffey import *", names)
    assert {"Application", "col", "noise"} <= names.keys()
    assert all(names[name] is getattr(operators, name) for name in operators.__all__)
    assert operators.graph.RuleError is liffey.RuleError
    assert not hasattr(liffey, "colum")
