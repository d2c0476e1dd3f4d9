"""What users stored with a release must open in every later one.

Each archive here has a small city with, for each rule set, a finished result and a run that was
stopped halfway. Never change one. When a format changes, add another:
`python -m tests.released.test_stored NAME.tar.xz`.
"""

import os
import shutil
import signal
import sys
import tarfile
import tempfile
from pathlib import Path
from unittest.mock import patch

import pytest

import liffey
from flows.cli import main
from flows.dublin.application import CityApplication
from tests.flows.cities import answers, delayed, intervals, run, summary, write_city
from tests.flows.random_city import random_city

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))
RULES = ["paper", "field"]


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request, tmp_path, monkeypatch):
    with tarfile.open(request.param) as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_there_is_an_archive():
    assert ARCHIVES


@pytest.mark.parametrize("rules", RULES)
def test_a_stopped_run_resumes_to_the_stored_result(stored, rules):
    whole, half = stored / rules / "whole", stored / rules / "half"
    assert 0 < len(answers(half)) < len(answers(whole))
    run("city.toml", half, "--state", stored / rules / "state", rules=rules)
    assert intervals(half) == intervals(whole)
    assert answers(half) == answers(whole)
    assert summary(half)["rows_late"] == summary(whole)["rows_late"] > 0


@pytest.mark.parametrize("rules", RULES)
def test_a_stored_result_is_read_shown_and_explained(stored, rules, capsys):
    folder = stored / rules / "whole"
    found = liffey.read(folder).intervals
    assert len(found) == summary(folder)["intervals"]
    assert main(["report", str(folder)]) == 0
    assert (folder / "report.html").exists()
    _, sensor, value, _, end = found.filter(fluent="flow").drop_nulls().row(0)
    capsys.readouterr()
    assert main(["explain", str(folder), "flow", sensor, end.isoformat()]) == 0
    said = capsys.readouterr().out
    assert value in said
    assert "readings.csv" in said


def unowned(member):
    member.uname = member.gname = ""
    return member


@patch("liffey.runtime.settings._anchor", lambda *arguments: None)
def store(target):
    """Paths stay relative, so that the archive works wherever it is unpacked."""
    folder = Path(tempfile.mkdtemp())
    os.chdir(folder)
    write_city(
        folder, delayed(random_city(3), 3), window=900, step=420, report=True, keep_input=True
    )
    for rules in RULES:
        run("city.toml", Path(rules, "whole"), rules=rules)
        queries = iter(range(99))

        def stop_halfway(self, out, queries=queries):
            if next(queries) == 8:
                signal.raise_signal(signal.SIGTERM)

        with patch.object(CityApplication, "queried", stop_halfway):
            options = ["--out", f"{rules}/half", "--state", f"{rules}/state"]
            assert main(["run", "city.toml", *options, f"--set=rules={rules}"]) == 143
        Path(rules, "whole", "report.html").unlink()
    with tarfile.open(target, "w:xz") as archive:
        for path in sorted(Path().iterdir()):
            archive.add(path, filter=unowned)
    shutil.rmtree(folder)


if __name__ == "__main__":
    store(Path(sys.argv[1]).absolute())
