import os
import threading
from pathlib import Path

import pytest
from bytewax.recovery import RecoveryConfig
from bytewax.testing import run_main

from flows.cli import main
from flows.dublin.report import live
from flows.dublin.report.stored.names import FINISHED, LIVE
from flows.dublin.settings import load_settings
from flows.dublin_flow import build_flow
from liffey.errors import UserError
from liffey.runtime.failures import Failure
from tests.flows.cities import run, summary, write_city
from tests.flows.random_city import random_city


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_paths_set_for_the_built_in_city_are_relative_to_the_current_folder(tmp_path):
    settings = load_settings(None, "out", ["places.path=mine.csv"])
    assert (Path(settings.places.path), settings.folder) == (tmp_path / "mine.csv", tmp_path)
    assert Path(settings.buses.path) == tmp_path / "out/city/buses.csv"


@pytest.mark.parametrize("override", ["buses.path=b.csv", 'buses={path="b.csv"}', "buses .path=b"])
def test_a_stream_of_ones_own_replaces_the_built_in_city(override):
    assert load_settings(None, "out", [override]).readings is None
    assert not Path("out").exists()


def test_the_built_in_city_does_not_overwrite_a_users_files(capsys):
    config = write_city(Path("city"), random_city(0))
    before = {path: path.read_bytes() for path in config.parent.iterdir()}
    assert main(["run", "--out", "."]) == 2
    assert "city has other files" in capsys.readouterr().err
    assert {path: path.read_bytes() for path in config.parent.iterdir()} == before


def test_a_bad_setting_is_put_down_to_where_it_was_written():
    Path("city.toml").write_text("window = -1")
    with pytest.raises(UserError) as refusal:
        load_settings("city.toml", "out", ["fluents=[flow]"])
    in_file, in_call = str(refusal.value).splitlines()
    assert in_file.startswith("city.toml: window = -1")
    assert in_call.startswith("--set: fluents = '[flow]': it must be a list")


def test_the_server_waits_for_a_run_that_is_starting(monkeypatch):
    threading.Timer(0.1, os.mkdir, ["out"]).start()
    with live.open_server(Path("out"), "127.0.0.1", 0) as server:
        assert b'/out"' in server.data()[0]
    monkeypatch.setattr(live, "_STARTING", 0)
    assert main(["serve", "mistyped"]) == 2


@pytest.mark.parametrize("call", [["report"], ["serve"], ["explain", "flow", "s1", "08:00"]])
def test_a_path_that_the_system_refuses_is_a_wrong_call(capsys, call):
    assert main([call[0], "x" * 300, *call[1:]]) == 2
    assert "x" * 300 in capsys.readouterr().err


def test_a_file_in_the_way_of_the_results_is_named(capsys):
    Path("out").touch()
    assert main(["run"]) == 2
    assert "a file is where a folder must be" in capsys.readouterr().err


def folder_city(**files):
    Path("data").mkdir()
    for name, text in files.items():
        Path("data", f"{name}.csv").write_text(text)
    Path("city.toml").write_text('buses.path = "data"\nfluents = ["punctuality"]\nreport = false')
    return "city.toml"


HEADER, ROW = "time,bus,lon,lat,delay", "2013-01-24T07:00:00Z,b,-6.2,53.3,5"
HISTORY, REPLAY = f"{HEADER}\n{ROW}\n", f"{HEADER},arrival\n{ROW},2013-01-24T07:00:09Z\n"


@pytest.mark.parametrize(("full", "bare"), [(HISTORY, f"{HEADER},arrival\n"), (REPLAY, HEADER)])
def test_a_header_with_no_rows_is_neither_history_nor_replay(full, bare):
    config = folder_city(a=bare, b=full)
    assert main(["check", config]) == 0
    out = run(config, Path("out"))
    assert (summary(out)["rows_used"], (out / "updates.jsonl").exists()) == (1, full == REPLAY)


def test_a_run_that_used_no_row_does_not_call_the_roads_clear(capsys):
    out = run(folder_city(a=f"{HEADER},arrival\n"), Path("out"), fluents=["congestion"])
    assert "No row was used" in capsys.readouterr().out
    assert (out / "updates.jsonl").read_text() == ""


def test_results_among_the_data_are_not_read_as_data():
    config = folder_city(a=HISTORY)
    assert [summary(run(config, Path("data/out")))["rows_read"] for _ in range(2)] == [1, 1]


def test_an_empty_path_is_not_the_current_folder(capsys):
    assert main(["run", folder_city(), "--set", "buses.path="]) == 2
    assert "Set its path" in capsys.readouterr().err


@pytest.mark.parametrize("call", [["report"], ["serve"], ["explain", "flow", "s1", "08:00"]])
def test_a_summary_with_parts_missing_is_called_damaged(capsys, call):
    text = '{"format": 1, "application": "flows.dublin_flow", "settings": {}, "files": 3}'
    Path("summary.json").write_text(text)
    assert main([call[0], ".", *call[1:]]) == 2
    assert "summary.json" in capsys.readouterr().err


def test_capacities_of_unlisted_sensors_are_said_to_be_estimates():
    readings = [{"time": "2013-01-24T07:00:00Z", "sensor": "s", "count": 9}]
    config = write_city(Path(), (None, readings, None, None), rules="field", fluents=["flow"])
    assert "capacities are estimates" in " ".join(summary(run(config, Path("out")))["notes"])


def test_the_live_page_keeps_its_last_answer_while_the_run_finishes():
    out = run(folder_city(a=REPLAY), Path("out"))
    (out / "summary.json").unlink()
    (out / FINISHED).rename(out / LIVE)
    watcher = live.Watcher(out)
    shown = watcher.data()
    (out / LIVE).unlink()
    assert b"punctuality" in shown
    assert watcher.data() == shown


@pytest.mark.parametrize("folder", ["missing", "."])
def test_a_recovery_folder_that_is_not_set_up_is_a_wrong_call(folder):
    flow = build_flow(load_settings(folder_city(a=HISTORY)))
    with pytest.raises(Exception, match="recovery") as raised:
        run_main(flow, recovery_config=RecoveryConfig(Path(folder)))
    status, message = Failure.of(raised.value.__cause__ or raised.value)
    assert (status, "python -m bytewax.recovery" in message) == (2, True)
