import numpy as np
import polars as pl
import pytest

from flows.soccer import evaluation, rules
from flows.soccer.scene import simulate
from flows.soccer.settings import Settings
from tests.operators import harness

PLAIN = Settings(window=1)
A_TO_B = [(0, 10, 10), (2.1, 10, 10), (3.7, 30, 10), (6, 30, 10)]
MATES = {"a": ("red", 10, 10.2), "b": ("red", 30, 10.2)}


def play(ball, players, rate=25.0, unseen=(0, 0), noise=0.0):
    """The ball runs straight between its (time, x, y); players stand at (team, x, y)."""
    times = np.arange(0, ball[-1][0], 1 / rate)
    t, x, y = zip(*ball, strict=True)
    rows = [
        (time, "Ball", "", np.interp(time, t, x), np.interp(time, t, y))
        for time in times
        if not unseen[0] < time < unseen[1]
    ]
    rows += [(time, name, *rest) for name, rest in players.items() for time in times]
    schema = {"time": float, "object": str, "team": str, "x": float, "y": float}
    return evaluation.with_noise(pl.DataFrame(rows, schema, orient="row"), noise, 0)


def found(positions, settings=None):
    settings = settings or Settings()
    return evaluation.in_worlds(evaluation.measure(positions, settings), settings)


def pairs(positions, settings=None):
    return [passer + receiver for _, passer, receiver in found(positions, settings)]


@pytest.mark.parametrize("noise", [0, 0.1])
@pytest.mark.parametrize("rate", [2, 25 / 7, 10, 25, 200])
def test_a_pass_starts_at_the_kick_whatever_the_rate(rate, noise):
    positions = play(A_TO_B, MATES, rate, noise=noise)
    assert found(positions) == [(pytest.approx(2.1, abs=0.1 if noise else 0.001), "a", "b")]


def test_a_ball_won_by_the_other_team_is_no_pass():
    assert pairs(play(A_TO_B, MATES | {"b": ("blue", 30, 10.2)})) == []
    assert pairs(play(A_TO_B, {"a": ("", 10, 10.2), "b": ("", 30, 10.2)})) == ["ab"]


def test_a_bounce_beside_a_player_fools_only_the_plain_detector():
    ball = [(0, 10, 10), (2, 10, 10), (2.7, 20, 10), (3.7, 30, 10), (6, 30, 10)]
    positions = play(ball, MATES | {"c": ("red", 20, 10.3)})
    assert pairs(positions, PLAIN) == ["ac", "cb"]
    assert pairs(positions) == ["ab"]


def test_a_turn_just_out_of_reach_goes_to_the_nearest_player():
    ball = [(0, 10, 10), (2, 10, 10), (3, 20, 20), (4, 30, 10), (6, 30, 10)]
    positions = play(ball, MATES | {"c": ("red", 20, 21.3)})
    assert pairs(positions, PLAIN) == []
    assert pairs(positions) == ["ac", "cb"]


def test_a_rebound_from_nobody_is_no_pass():
    ball = [(0, 10, 10), (2, 10, 10), (3, 20, 20), (4, 30, 10), (6, 30, 10)]
    assert pairs(play(ball, MATES)) == []


def test_a_pass_survives_a_short_loss_of_the_ball_but_not_a_long_one():
    assert pairs(play(A_TO_B, MATES, unseen=(2.3, 3.5))) == ["ab"]
    carried = [(0, 10, 10), (2, 10, 10), (12, 30, 10), (15, 30, 10)]
    assert pairs(play(carried, MATES, unseen=(1.9, 12.5))) == []


def test_a_throw_in_is_a_pass_but_the_ball_that_went_out_is_not():
    ball = [(0, 10, 10), (2, 10, 10), (3, 20, -1.5), (5, 20, -1.5), (6.5, 30, 10), (8, 30, 10)]
    positions = play(ball, MATES | {"c": ("red", 20, -1.6)}, noise=0.1)
    assert pairs(positions) == ["cb"]
    assert pairs(positions, Settings(pitch=(0, -5, 105, 68))) == ["ac", "cb"]


@pytest.mark.parametrize("rate", [5, 25])
def test_a_lone_jump_of_the_ball_is_no_touch(rate):
    positions = play(A_TO_B, MATES | {"c": ("red", 21.3, 13)}, rate)
    jump = (pl.col("object") == "Ball") & pl.col("time").is_between(2.99, 3.01)
    assert len(positions.filter(jump)) == 1
    assert pairs(positions.with_columns(y=pl.col("y") + 3 * jump)) == ["ab"]


@pytest.mark.parametrize("seed", range(3))
def test_a_ball_that_is_noisier_than_the_players_is_not_touched_by_those_it_passes(seed):
    ball = [(0, 10, 10), (4, 10, 10), (7, 40, 10), (10, 40, 10)]
    others = {f"c{x}": ("red", x, 10.7) for x in range(15, 36, 4)}
    positions = play(ball, {"a": ("red", 10, 10.2), "b": ("red", 40, 10.2), **others})
    assert pairs(evaluation.with_noise(positions, 0.3, seed, only="Ball")) == ["ab"]


def test_a_restart_is_taken_by_the_player_who_does_not_keep_the_ball():
    ball = [(0, 10, 10), (2, 10, 10), (3.1, 10, 10), (4.7, 30, 10), (6, 30, 10)]
    positions = play(ball, MATES | {"c": ("red", 10, 9.78)}, unseen=(-1, 1.9))
    gone = (pl.col("object") == "c") & (pl.col("time") > 2.6)
    positions = positions.with_columns(y=pl.col("y") - gone * 3 * (pl.col("time") - 2.6))
    assert pairs(positions, PLAIN) == ["ab"]
    assert pairs(positions) == ["ca", "ab"]


def test_a_ball_or_players_alone_give_no_pass():
    assert pairs(play(A_TO_B, {})) == []
    assert pairs(play(A_TO_B, MATES, unseen=(-1, 9))) == []


def test_a_player_who_is_no_longer_seen_receives_nothing():
    positions = play(A_TO_B, MATES)
    assert pairs(positions.filter((pl.col("object") != "b") | (pl.col("time") < 1))) == []


@pytest.mark.parametrize("seed", range(2))
def test_in_the_scene_window_one_is_the_baseline_and_worlds_beat_it(seed):
    scene = simulate(seed)
    truth = [(start, passer, receiver) for start, _, passer, receiver in scene.passes]
    events = evaluation.measure(scene.positions, Settings())
    plain = evaluation.by_thresholds(events, PLAIN)
    assert evaluation.in_worlds(events, PLAIN) == plain
    best = evaluation.score(truth, evaluation.in_worlds(events, Settings()))
    assert evaluation.score(truth, plain).f1 < 0.9 < best.f1


@pytest.mark.parametrize("every", [3, 4])
def test_cuts_late_rows_and_other_matches_change_no_pass(every):
    seed = 1

    def match(name, seed):
        table = simulate(seed, seconds=40).positions.with_columns(match=pl.lit(name))
        jump = (pl.col("object") == "ball") & ((pl.col("time") * 25).round() % 68 == 0)
        table = table.with_columns(y=pl.col("y") + 3 * jump)
        kept = ((pl.col("time") * 25).round() % every == 0) & (
            (pl.col("object") != "ball") | ~pl.col("time").is_between(10, 12 + 2 * every)
        )
        return table.filter(kept).to_dicts()

    def each_match_whole(streams):
        for name in "mn":
            own = [row for row in streams["positions"] if row["match"] == name]
            own = [{k: v for k, v in row.items() if k != "arrival"} for row in own]
            yield from harness.run([node], {"positions": own})

    node = rules.passes(Settings())
    streams = {"positions": match("m", seed) + match("n", seed + 5)}
    assert len(list(each_match_whole(streams))) > 10
    harness.assert_matches([node], streams, each_match_whole, seed)


def test_the_score_matches_each_true_pass_once():
    truth = [(1.0, "a", "b"), (5.0, "b", "a"), (9.0, "a", "c")]
    score = evaluation.score(truth, [(0.5, "a", "b"), (1.5, "a", "b"), (6.1, "b", "a")])
    assert (score, score.f1) == ((1, 2, 2), pytest.approx(1 / 3))


@pytest.mark.parametrize(("game", "least"), [("game3", 0.95), ("game2", 0.90)])
def test_real_passes_are_found(shared, game, least):
    folder = shared / "data" / "soccer" / game
    truth = pl.read_csv(folder / "passes.csv").select("start", "from", "to").rows()
    assert evaluation.score(truth, found(pl.read_csv(folder / "positions.csv.gz"))).f1 >= least


def test_worlds_beat_window_one_on_noisy_tracking(shared):
    folder = shared / "data" / "soccer" / "game3"
    truth = pl.read_csv(folder / "passes.csv").select("start", "from", "to").rows()
    positions, scores = pl.read_csv(folder / "positions.csv.gz"), []
    for seed in range(3):
        events = evaluation.measure(evaluation.with_noise(positions, 0.1, seed), Settings())
        answers = [evaluation.in_worlds(events, each) for each in (PLAIN, Settings())]
        scores.append([evaluation.score(truth, each).f1 for each in answers])
    plain, best = np.mean(scores, axis=0)
    assert best > max(plain, 0.9)
