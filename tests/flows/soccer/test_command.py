import json
import logging
import re
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from bytewax.testing import TestingSink, TestingSource, run_main

from flows import soccer_flow
from flows.cli import main
from flows.soccer import evaluation
from flows.soccer.scene import simulate
from flows.soccer.settings import Settings
from liffey.errors import UserError

SCENE = simulate(seconds=12)
PLAY = SCENE.positions
X, Y, TIME = pl.col("x"), pl.col("y"), pl.col("time")


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(table, *options):
    table.write_csv("positions.csv")
    assert main(["soccer", "positions.csv", *options]) == 0
    return pl.read_csv("out/passes.csv")


def settings_for(table, *overrides):
    table.write_csv("positions.csv")
    return soccer_flow.load_settings(["positions.csv"], "out", overrides)


def passes(table):
    return table.select("start", "from", "to").rows()


def expected(settings=None):
    settings = settings or Settings()
    found = evaluation.in_worlds(evaluation.measure(PLAY, settings), settings)
    assert len(found) >= len(SCENE.passes) >= 3
    return [(pytest.approx(start, abs=0.001), *players) for start, *players in found]


def test_with_no_file_the_scene_is_run_and_summed_up(capsys, tmp_path):
    assert main(["soccer"]) == 0
    found, truth = pl.read_csv("out/passes.csv"), pl.read_csv("out/scene/passes.csv")
    assert found.columns == ["start", "end", "from", "to", "probability"]
    assert evaluation.score(passes(truth), passes(found)).f1 > 0.9
    assert (found["start"] < found["end"]).all()
    assert found["probability"].is_between(0.01, 1).all()
    assert json.loads((tmp_path / "out/summary.json").read_text())["passes"] == len(found)
    assert f"Found {len(found)} passes" in capsys.readouterr().out


def test_an_untidy_file_in_other_units_gives_the_same_passes(tmp_path):
    table = PLAY.sample(fraction=1, shuffle=True, seed=0).select(
        (TIME * 1000).round().alias("Time (ms)"),
        pl.col("object").alias("Player"),
        ((X - 52.5) * 100).round(1).alias("X (cm)"),
        ((34 - Y) * 100).round(1).alias("Y (cm)"),
    )
    (tmp_path / "a b.csv").write_text(table.write_csv(separator=";") + "40;p9;;3\n")
    assert main(["soccer", "a b.csv"]) == 0
    assert passes(pl.read_csv("out/passes.csv")) == expected()
    assert pl.read_csv("out/rejected.csv")["reason"].to_list() == ["no x"]


def test_window_counts_events_and_makes_no_row_late():
    delays = np.random.default_rng(0).uniform(0, 1.9, len(PLAY))
    delayed = PLAY.with_columns(arrival=TIME + pl.Series(delays))
    assert expected(Settings(window=1)) != expected()
    found = run(delayed, "--set", "window=1", "--set", "step=3")
    assert passes(found) == expected(Settings(window=1))
    assert pl.read_csv("out/rejected.csv").is_empty()


def test_periods_whose_clocks_restart_are_kept_apart_on_any_number_of_workers():
    both = pl.concat([PLAY.with_columns(half=1), PLAY.with_columns(y=Y + 9, half=2)])
    found = run(both)
    assert [passes(found.filter(period=n)) for n in (1, 2)] == [expected()] * 2
    options = "--workers", "2", "--state", "state", "--set", "batch_rows=1000"
    assert run(both, *options).equals(found)


def test_own_sources_and_sinks_get_the_passes():
    got = []
    source = TestingSource(PLAY.to_dicts(), batch_size=500)
    flow = soccer_flow.build_flow(Settings(step=4), {"positions": source}, [TestingSink(got)])
    run_main(flow)
    assert [(each["start"], each["entity"], each["value"]) for each in got] == expected()


def test_bytewax_finds_the_flow_through_the_environment(tmp_path, monkeypatch):
    PLAY.write_csv("play.csv")
    (tmp_path / "match.toml").write_text('[positions]\npath = "play.csv"')
    monkeypatch.setenv("LIFFEY_CONFIG", "match.toml")
    monkeypatch.setenv("LIFFEY_OUT", "there")
    run_main(import_module("flows.soccer_flow").flow)
    assert passes(pl.read_csv("there/passes.csv")) == expected()


@pytest.mark.parametrize(
    ("x", "y", "pitch"),
    [
        (X, Y, (0, 0, 105, 68)),
        (X - 52.5, Y - 34, (-52.5, -34, 52.5, 34)),
        (X - 40, Y - 34, (-52.5, -34, 52.5, 34)),
        (-X, Y, (-105, 0, 0, 68)),
        (Y, X + 30, (0, 0, 68, 105)),
    ],
)
def test_the_pitch_is_put_where_the_positions_are(x, y, pitch):
    assert settings_for(PLAY.with_columns(x=x, y=y)).pitch == pitch


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (PLAY.with_columns(x=X / 105, y=Y / 68), "not a pitch in metres"),
        (PLAY.with_columns(x=X * 100, y=Y * 100), "not a pitch in metres"),
        (PLAY.with_columns(time=(TIME * 25).round()), "seen every 1 s"),
        (pl.concat([PLAY, PLAY.with_columns(y=Y + 9)]), "in two places at 0 s"),
        (PLAY.with_columns(object=pl.int_range(pl.len())), "over 1,000 objects"),
        (PLAY.drop("y"), "no column for y"),
    ],
)
def test_positions_that_would_mislead_are_refused(table, message):
    with pytest.raises(UserError, match=f"positions.csv.*{message}"):
        settings_for(table)


@pytest.mark.parametrize(
    ("table", "overrides", "message"),
    [
        (PLAY, ["ball=7"], "no object is called '7'"),
        (PLAY, ["pitch=[0, 0, 20, 20]"], "well outside `pitch`"),
        (PLAY.with_columns(x=X + 200), [], "never counts as out"),
        (PLAY.with_columns(team=pl.when(pl.col("object") > "p1").then(1)), [], "'p1' have no team"),
    ],
)
def test_doubtful_positions_get_a_warning(table, overrides, message, caplog):
    with caplog.at_level(logging.WARNING, "liffey"):
        settings_for(PLAY)
        assert not caplog.text
        settings_for(table, *overrides)
    assert message in caplog.text


def test_a_file_with_no_rows_gives_no_passes():
    assert run(PLAY.clear()).is_empty()


def test_a_bad_setting_is_named(capsys):
    assert main(["soccer", "--set", "window=0.5"]) == 2
    assert "window = 0.5" in capsys.readouterr().err


def test_a_search_that_max_worlds_cut_is_in_the_notes():
    def notes():
        return " ".join(json.loads(Path("out/summary.json").read_text())["notes"])

    run(PLAY)
    assert "max_worlds" not in notes()
    assert run(PLAY, "--set=max_worlds=1").columns == ["start", "end", "from", "to", "probability"]
    assert re.search(r"passes: max_worlds = 1 cut the search short on \d+ events", notes())


@pytest.mark.parametrize(
    ("header", "scale"), [("{who}_{axis}", 1), ("{axis}_{who}", 1), ("{who}_{axis}_cm", 100)]
)
def test_a_pair_of_columns_for_each_player_reads_as_a_row_for_each(header, scale):
    names = {"p1": "home_1", "p2": "away_2", "p3": "home_3"}
    long = PLAY.with_columns(pl.col("object").replace(names))
    long = long.filter((pl.col("object") != "away_2") | (TIME > 1))
    wide = long.select("time").unique().with_columns(ball_state=pl.lit("alive"), ball_z=0.1)
    for (who,), own in long.group_by("object"):
        pair = [(pl.col(axis) * scale).alias(header.format(who=who, axis=axis)) for axis in "xy"]
        wide = wide.join(own.select("time", *pair), on="time", how="left")
    teams = pl.col("object").str.extract("^(home|away)")
    right = run(long.with_columns(team=teams))
    assert len(right) >= 2
    assert run(wide).equals(right)
    assert json.loads(Path("out/summary.json").read_text())["rows_rejected"] == 0
