import json
import shutil
import signal
from unittest.mock import patch

import pytest

from flows.cli import main
from flows.dublin.application import CityApplication
from tests.flows.cities import answers, delayed, intervals, micros, run, summary, table, write_city
from tests.flows.random_city import random_city

BY_DELAY = {"punctuality", "line_punctuality", "driving_quality"}


def resume(folder, *options):
    places = "--out", folder / "out", "--state", folder / "state"
    return main(["run", *map(str, (folder / "city.toml", *places, *options))])


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """A city with the results of a whole run, and a run of three shards stopped halfway."""
    folder = tmp_path_factory.mktemp("city")
    config = write_city(folder, delayed(random_city(3), 3), window=900, step=420, shards=3)
    run(config, folder / "whole")
    config.write_text(config.read_text() + '\n[[sinks]]\npath = "first.csv"\n')
    queries = iter(range(99))

    def stop_halfway(self, out):
        if next(queries) == 8:
            signal.raise_signal(signal.SIGTERM)

    with patch.object(CityApplication, "queried", stop_halfway):
        assert resume(folder) == 143
    return folder


@pytest.fixture
def city(original, tmp_path):
    return shutil.copytree(original, tmp_path / "moved")


def only(rows, fluents):
    return {row for row in rows if row[0] in fluents}


def test_a_job_that_is_only_moved_resumes_with_no_change(city):
    assert resume(city, "--set=speed=1e6") == 0
    assert intervals(city / "out") == intervals(city / "whole")
    assert "changes" not in summary(city / "out")


def test_a_changed_threshold_is_refused_with_the_rules_that_it_changes(city, capsys):
    assert resume(city, "--set=thresholds.late=100") == 2
    said = capsys.readouterr().err
    assert "thresholds.late was 360.0 and is 100.0. That changes punctuality, " in said
    assert "--accept-changes" in said
    assert resume(city) == 0


def test_an_accepted_threshold_starts_only_its_rules_afresh(city):
    published = answers(city / "out")
    assert resume(city, "--set=thresholds.late=100", "--accept-changes") == 0
    found, whole = intervals(city / "out"), intervals(city / "whole")
    assert found - only(found, BY_DELAY) == whole - only(whole, BY_DELAY)
    assert only(found, BY_DELAY) != only(whole, BY_DELAY)
    assert published.items() <= answers(city / "out").items()

    (change,) = summary(city / "out")["changes"]
    assert change == json.loads((city / "out" / "changes.jsonl").read_text())
    assert change["changed"] == ["thresholds.late was 360.0 and is 100.0"]
    assert set(change["afresh"]) == BY_DELAY
    time = micros(change["time"])
    before = only(published[max(published)], BY_DELAY)
    assert {row for row in only(found, BY_DELAY) if row[3] < time} == {
        (*row[:4], min(row[4] or time, time)) for row in before if row[3] < time
    }


@pytest.mark.parametrize("name", ["places", "sensors"])
def test_one_more_junction_or_sensor_leaves_the_other_rules_their_state(city, name):
    file = city / f"{name}.csv"
    # Beside another, and first by name, so that it renames their group.
    added = {**table(file)[0], name.removesuffix("s"): "0"}
    file.write_text(file.read_text() + ",".join(added.values()) + "\n")
    assert resume(city) == 2
    assert resume(city, "--accept-changes") == 0
    (change,) = summary(city / "out")["changes"]
    assert change["changed"] == [f"the input file {name}.csv has changed"]
    kept = {row[0] for row in intervals(city / "whole")} - set(change["afresh"])
    assert kept >= {*BY_DELAY, "flow_trend"}
    assert "congestion" not in kept
    assert only(intervals(city / "out"), kept) == only(intervals(city / "whole"), kept)


def test_a_sink_that_is_put_before_another_takes_none_of_its_state(city):
    config = city / "city.toml"
    config.write_text(
        config.read_text().replace("[[sinks]]", '[[sinks]]\npath = "new.csv"\n[[sinks]]')
    )
    assert resume(city) == 2
    assert resume(city, "--accept-changes") == 0
    everything, later = table(city / "out" / "intervals.csv"), table(city / "new.csv")
    assert table(city / "first.csv") == everything
    assert 0 < len(later) < len(everything)
    assert later == everything[-len(later) :]
    assert intervals(city / "out") == intervals(city / "whole")


@pytest.mark.parametrize("setting", ["window=901", "step=60", "shards=2"])
def test_some_changes_cannot_be_accepted(city, capsys, setting):
    assert resume(city, f"--set={setting}", "--accept-changes") == 2
    assert "cannot carry on with that change" in capsys.readouterr().err


def test_a_fluent_that_is_no_longer_reported_has_its_intervals_closed(city):
    published = answers(city / "out")
    assert resume(city, '--set=fluents=["flow"]', "--accept-changes") == 0
    found, time = intervals(city / "out"), micros(summary(city / "out")["changes"][0]["time"])
    before = only(published[max(published)], BY_DELAY)
    assert any(row[4] is None for row in before)
    assert only(found, BY_DELAY) == {
        (*row[:4], min(row[4] or time, time)) for row in before if row[3] < time
    }
    assert found == list(answers(city / "out").values())[-1]
    assert only(found, {"flow"}) == only(intervals(city / "whole"), {"flow"})
