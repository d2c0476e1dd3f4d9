import random
from collections import Counter

import numpy as np
import polars as pl
import pytest

from flows.dublin.city.city import City
from flows.dublin.rules.streams import streams_of
from flows.dublin.settings import Settings
from flows.dublin.simulation import write_city
from flows.dublin.simulation.evaluation import Truth, brier
from flows.dublin_flow import field_rules
from operators.graph.nodes import walk
from scripts import evaluate, real_roads
from tests.flows import cities
from tests.flows.dublin.rules.field.scenes import Scene
from tests.operators import harness

MINUTE = 60_000_000
POLICIES = ("discard", "prefer_sensors", "prefer_buses", "weigh")


def results(out):
    """Return the intervals, with the probabilities as one more fluent."""
    chances = {
        ("probability", r["place"], r["probability"], *map(cities.micros, (r["start"], r["end"])))
        for r in cities.table(out / "probabilities.csv")
    }
    return cities.intervals(out) | chances


@pytest.fixture(scope="module")
def peak(tmp_path_factory):
    """A third of the buses in a simulated peak, with many faults, and what the rules find."""
    folder = tmp_path_factory.mktemp("peak")
    write_city(folder, 5, start=7.5, hours=1.5, faulty=0.3)
    few = lambda s: s | {"buses": s["buses"].filter(pl.col("bus").cast(str).cast(int) % 3 == 0)}  # noqa: E731
    city = evaluate.changed(folder, few, folder / "few")
    found = results(cities.run(city / "city.toml", folder / "out", report=False))
    assert {"congestion", "probability", "faulty_bus", "faulty_sensor"} <= {r[0] for r in found}
    return city, found


def rerun(city, change, folder, **settings):
    config = evaluate.changed(city, change, folder / "city") / "city.toml"
    return results(cities.run(config, folder / "out", report=False, **settings))


def test_strides_and_shards_change_nothing(peak, tmp_path):
    assert rerun(peak[0], lambda same: same, tmp_path, batch_rows=2500, shards=3) == peak[1]


@pytest.mark.slow
def test_late_rows_change_nothing(peak, tmp_path):
    rng = np.random.default_rng(1)

    def late(streams):
        return {
            name: rows.with_columns(
                arrival=pl.col("time") + rng.choice([0, 0, 4 * MINUTE, 13 * MINUTE], len(rows))
            ).sort("arrival")
            for name, rows in streams.items()
        }

    assert rerun(peak[0], late, tmp_path, window=1500, step=660, shards=2) == peak[1]


@pytest.mark.parametrize("seed", range(2))
def test_a_cut_changes_nothing_over_15_minutes_before_it(peak, tmp_path, seed):
    city, whole = peak
    cut = min(row[3] for row in whole) + random.Random(seed).randint(40 * MINUTE, 80 * MINUTE)

    def before(rows, time):
        return {(*row[:4], min(row[4] or time, time)) for row in rows if row[3] < time}

    shorter = lambda streams: {n: rows.filter(pl.col("time") <= cut) for n, rows in streams.items()}  # noqa: E731
    found = rerun(city, shorter, tmp_path)
    assert before(found, cut - 15 * MINUTE) == before(whole, cut - 15 * MINUTE)
    assert before(found, cut) != before(whole, cut)


def rules_for(*streams, **settings):
    city = City(Settings.model_validate(settings))
    return field_rules(city, streams_of(city, streams))


@pytest.mark.parametrize("policy", POLICIES)
def test_no_chain_of_operators_looks_over_15_minutes_ahead(policy):
    ahead = {}
    for node in walk(rules_for("buses", "readings", policy=policy).fluents):
        before = max((ahead[each] for each in node.inputs), default=0)
        ahead[node] = before + getattr(node.step, "ahead", 0)
    assert 6 * MINUTE <= max(ahead.values()) <= 15 * MINUTE


def test_state_stays_flat_over_a_week_of_new_buses_and_trips():
    reports = [
        {
            "time": 3600 * hour + 20 * n,
            "bus": f"{hour:03}",
            "line": "1",
            "pattern": f"trip {hour:03}",
            "lon": 1.0,
            "lat": 1 + 6e-5 * n,
            "delay": 18.0 * n,
            "congestion": 1.0,
        }
        for hour in range(7 * 24)
        for n in range(40)
    ]
    answers = harness.answers(rules_for("buses").fluents, {"buses": reports}, stride=86_400)
    kept = [answer.kept for answer in answers[:7]]
    assert Counter(row[0] for row in harness.final(answers))["congestion"] >= 7 * 24
    assert 0 < kept[6] <= 1.01 * kept[4]


@pytest.mark.parametrize("dropped", [(), ("occupancy",)])
def test_a_healthy_quiet_night_has_no_congestion_and_no_fault(tmp_path, dropped):
    write_city(tmp_path, 3, start=1, hours=4, faulty=0)

    def night(streams):
        return evaluate.without(*dropped)(streams | {"buses": streams["buses"].head(3000)})

    fluents = {row[0] for row in rerun(tmp_path, night, tmp_path)}
    assert "flow" in fluents
    assert not [name for name in fluents if any(w in name for w in ("congest", "fault", "nois"))]


def test_the_policy_decides_a_disagreement(tmp_path):
    scene = Scene()
    scene.sensor("sensors say so", "a", scene.traffic(5, 40, 80))
    scene.sensor("buses say so", "b", scene.traffic(5, 80, 12))
    scene.bus("buses say so", "held", (20, 0.22, {}), metres=-160)
    for n in range(15):
        scene.bus("sensors say so", f"free {n}", (5, 6, {}), start=2 * n - 3, metres=-1100)
    found = {policy: scene.run(tmp_path / policy, policy=policy) for policy in POLICIES}

    def jammed(run):
        spans = ((p, span) for p in scene.places for span in run.spans("congestion", p))
        return {place for place, (_, start, end) in spans if start < 12 < (end or 99)}

    assert found["weigh"].entities("source_disagreement") == {*scene.places}
    assert {policy: jammed(run) for policy, run in found.items()} == {
        "discard": set(),
        "prefer_sensors": {"sensors say so"},
        "prefer_buses": {"buses say so"},
        "weigh": {*scene.places},
    }


def test_under_the_papers_rules_weigh_decides_only_disagreements(peak, tmp_path):
    last = max(row[3] for row in peak[1])

    def minutes(policy):
        settings = {"rules": "paper", "policy": policy, "fluents": ["congestion"], "report": False}
        out = cities.run(peak[0] / "city.toml", tmp_path / policy, **settings)
        return {
            (place, minute)
            for _, place, _, start, end in cities.intervals(out)
            for minute in range(start // MINUTE, (end or last) // MINUTE)
        }

    found = {policy: minutes(policy) for policy in POLICIES}
    assert found["discard"] < found["weigh"] < found["prefer_sensors"] | found["prefer_buses"]
    assert cities.table(tmp_path / "weigh" / "probabilities.csv")


def test_the_built_in_city_is_recognised(tmp_path):
    truth = Truth.read(write_city(tmp_path, 7).parent)
    out = evaluate.run(tmp_path, tmp_path / "out")
    assert min(evaluate.scores(truth, out)[2:]) >= 0.85
    assert brier(truth.forecasts(out)) < 0.03


def test_the_ground_truth_case_is_recognised(shared, tmp_path):
    case = shared / "cases" / "ground-truth"
    truth = Truth.read(case)
    *_, congestion, sensors, buses = evaluate.scores(truth, evaluate.run(case, tmp_path / "all"))
    assert congestion >= 0.78
    assert min(sensors, buses) >= 0.85
    bare = evaluate.changed(case, evaluate.without("occupancy"), tmp_path / "bare")
    assert truth.congestion(evaluate.run(bare, tmp_path / "out")).f1 >= 0.5


@pytest.mark.parametrize(
    ("case", "least"), [("i405", 0.82), ("i880-loops", 0.85), ("i880-probes", 0.75)]
)
def test_real_roads_are_recognised(shared, tmp_path, case, least):
    found = real_roads.Trial(tmp_path, ()).score(shared / "cases" / "real-roads" / case)
    assert found["f1"] >= least
    assert found["healthy"]["share_of_time_blamed"] <= 0.01


@pytest.mark.slow
def test_budapests_jams_and_dead_loops_are_recognised(shared, tmp_path):
    found = real_roads.Trial(tmp_path, ()).score(shared / "cases" / "real-roads" / "budapest")
    assert found["f1"] >= 0.75
    assert found["healthy"]["share_of_time_blamed"] <= 0.01
    assert found["faults"]["share_of_time_blamed"] >= 0.6
