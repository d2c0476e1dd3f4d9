import re
from graphlib import TopologicalSorter
from pathlib import Path

import flows.dublin.report

PAGE = Path(flows.dublin.report.__file__).with_name("page")


def test_the_pages_modules_import_each_other_without_a_cycle():
    imports = {
        path.relative_to(PAGE).as_posix(): re.findall(r'"page/(.+?)";', path.read_text())
        for path in PAGE.rglob("*.js")
    }
    order = list(TopologicalSorter(imports).static_order())
    assert (set(order), order[-1]) == (set(imports), "main.js")
