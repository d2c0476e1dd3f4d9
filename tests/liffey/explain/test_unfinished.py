"""A job that is running or stopped is explained with no setting, and in a folder of any name."""

import os
import shutil
import subprocess
import sys
import time
from datetime import timedelta

import pytest
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.testing import TestingSource, run_main

import liffey
from flows.dublin_flow import build_flow, load_settings
from liffey.errors import UserError
from liffey.explain import explain
from tests.flows import cities

AT = {"lon": -6.26, "lat": 53.35}
PLACES = [{"place": "bridge", **AT}]
BUSES = [
    {
        "time": f"2013-01-24T08:{minute:02}:00Z",
        "bus": "b",
        **AT,
        "congestion": int(2 <= minute < 50),
    }
    for minute in range(59)
]
QUESTION = "congestion", "bridge", "08:03"


def stopped(folder, **settings):
    config = cities.write_city(folder, (None, None, None, PLACES), rules="paper", **settings)
    wait = [TestingSource.PAUSE(timedelta(milliseconds=100))] * 2
    source = TestingSource([*BUSES[:7], *wait, TestingSource.ABORT()])
    flow = build_flow(load_settings(config), {"buses": source}, out=folder / "out")
    init_db_dir(folder, 1)
    run_main(flow, epoch_interval=timedelta(0), recovery_config=RecoveryConfig(folder))
    return folder / "out"


@pytest.mark.parametrize("daily", [False, True])
def test_a_live_source_is_explained_down_to_its_rows(tmp_path, daily):
    text = explain(stopped(tmp_path, daily=daily), *QUESTION)
    assert "It held from 08:02:00 to the latest row" in text and "has not finished" in text
    assert '"2013-01-24T08:02:00Z"' in text and "Warning" not in text


def test_with_no_input_kept_the_results_answer(tmp_path):
    out = stopped(tmp_path, keep_input=False)
    text = explain(out, *QUESTION)
    assert "It held from 08:02:00" in text and "The rule:" in text and "keep_input = true" in text
    assert "- bus_reported_congestion held from 08:02:00." in text
    with pytest.raises(UserError, match="bus_passed was not reported"):
        explain(out, "bus_passed", *QUESTION[1:])


def test_a_stopped_folder_of_the_first_release_has_only_its_kept_input(tmp_path):
    out = stopped(tmp_path)
    (out / "progress.partial").unlink()
    text = explain(out, *QUESTION)
    assert "It held from 08:02:00" in text and "Warning" not in text


def test_files_that_are_still_being_replayed_are_explained_as_far_as_they_were_read(tmp_path):
    config = cities.write_city(tmp_path, (BUSES, None, None, PLACES), rules="paper", speed=120)
    command = [sys.executable, "-m", "flows.cli", "run", config, "--out", tmp_path / "out"]
    with subprocess.Popen(command) as job:
        try:
            while job.poll() is None and not _has_jam(tmp_path / "out"):
                time.sleep(0.1)
        finally:
            job.kill()
    text = explain(tmp_path / "out", *QUESTION)
    assert "It held from 08:02:00 to the latest row" in text and "buses.csv, line 4" in text


def _has_jam(out):
    try:
        return liffey.read(out).summary["last_time"] > "2013-01-24T08:04"
    except (UserError, TypeError):
        return False


def test_a_folder_whose_name_is_not_utf8(tmp_path):
    out = cities.run(cities.write_city(tmp_path, (BUSES, None, None, PLACES)), tmp_path / "out")
    odd = shutil.copytree(out, tmp_path / os.fsdecode(b"r\xe9sultats"))
    assert explain(odd, *QUESTION) == explain(out, *QUESTION)


@pytest.mark.parametrize("keep_input", [True, False])
def test_a_day_that_was_moved_away_is_no_all_clear(tmp_path, keep_input):
    settings = {"rules": "paper", "daily": True, "step": 3600, "window": 7200, "report": False}
    config = cities.write_city(
        tmp_path, (None, None, None, PLACES), keep_input=keep_input, **settings
    )
    rows = [*BUSES, *({**row, "time": row["time"].replace("-24T", "-25T")} for row in BUSES)]
    out, first = tmp_path / "out", ("congestion", "bridge", "2013-01-24 08:03")
    run_main(build_flow(load_settings(config), {"buses": TestingSource(rows)}, out=out))
    if keep_input:
        (out / "input-2013-01-24.jsonl.gz").unlink()
        assert "Earlier days are no" in explain(out, "congestion", "bridge", "2013-01-25 08:03")
    assert "It held from 08:02:00" in explain(out, *first)
    (out / "intervals-2013-01-24.csv").unlink()
    with pytest.raises(UserError, match="has no files for the day of"):
        explain(out, *first)


def test_files_explain_a_day_whose_results_were_moved_away(tmp_path):
    config = cities.write_city(tmp_path, (BUSES, None, None, PLACES), rules="paper", daily=True)
    out = cities.run(config, tmp_path / "out")
    (out / "intervals-2013-01-24.csv").rename(out / "intervals-2013-01-25.csv")
    (out / "intervals-2013-01-25.csv").write_text("fluent,entity,value,start,end\n")
    text = explain(out, *QUESTION)
    assert "It held from 08:02:00" in text and "Warning" not in text
