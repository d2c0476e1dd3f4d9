"""Random questions: the verdict is the run's, and every row that is cited is in the input."""

import random
import re
from datetime import UTC, datetime, timedelta

import pytest

from liffey.explain import explain
from tests.flows import cities
from tests.flows.random_city import SECOND, random_city
from tests.liffey.explain import harbour
from tests.liffey.explain.checks import assert_rows_exist, assert_verdict, cited, questions


def iso(micros):
    return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(microseconds=micros)).isoformat()


def ask_city(folder, seed, rules, late, most=None, **settings):
    city = cities.delayed(random_city(seed), seed) if late else random_city(seed)
    out = cities.run(cities.write_city(folder, city, rules=rules, **settings), folder / "out")
    intervals, summary, rng = cities.intervals(out), cities.summary(out), random.Random(seed)
    entities = {"congestion": {place["place"] for place in city[3]}}
    for fluent, entity, *_ in sorted(intervals, key=str):
        entities.setdefault(fluent, set()).add(entity)
    extent = (cities.micros(summary[name]) for name in ("first_time", "last_time"))
    asked = list(questions(rng, intervals, entities, *extent, SECOND))
    for fluent, entity, time, values in asked[:1] + rng.sample(asked[1:], len(asked) - 1)[:most]:
        yield fluent, values, explain(out, fluent, entity, iso(time))


@pytest.mark.parametrize(
    ("seed", "rules", "late", "most"), [(2, "paper", True, None), (3, "field", False, 5)]
)
def test_cities(tmp_path, seed, rules, late, most):
    rows = 0
    for fluent, values, text in ask_city(tmp_path, seed, rules, late, most, step=600):
        assert_verdict(text, fluent, values)
        assert_rows_exist(text, tmp_path)
        dropped = {
            (r["source"], int(r["line"])) for r in cities.table(tmp_path / "out/rejected.csv")
        }
        assert not dropped & {row[:2] for row in cited(text.split("\nDiscarded")[0])}
        assert cited(text) or not values, text
        rows += len(cited(text))
    assert rows > 8


def test_the_words_do_not_depend_on_the_stride(tmp_path):
    whole = list(ask_city(tmp_path / "whole", 4, "paper", False, most=2))
    assert list(ask_city(tmp_path / "cut", 4, "paper", False, most=2, batch_rows=30)) == whole


def ask_harbour(folder, seed, *options, **which):
    out = harbour.run(folder, *options, **which, **harbour.random_rows(seed))
    intervals = [
        (r["fluent"], r["entity"], r["value"], int(r["start"]), int(r["end"]) if r["end"] else None)
        for r in cities.table(out / "intervals.csv")
    ]
    entities = {}
    for fluent, entity, *_ in sorted(intervals, key=str):
        entities.setdefault(fluent, set()).add(entity)
    last = cities.summary(out)["last_time"]
    for fluent, entity, time, values in questions(
        random.Random(seed), intervals, entities, 1, last, 1
    ):
        yield fluent, values, explain(out, fluent, entity, str(time))


@pytest.mark.slow
def test_every_kind_of_rule(tmp_path):
    asked = set()
    for fluent, values, text in ask_harbour(tmp_path, 0, "--set", "batch_rows=100"):
        assert_verdict(text, fluent, values)
        assert_rows_exist(text, tmp_path)
        asked.add(fluent)
    assert asked == {rule.name for rule in harbour.RULES}


@pytest.mark.parametrize("seed", [0])
def test_positions_sequences_probabilities_and_views_of_initial_values(tmp_path, seed):
    options = "--set", "batch_rows=100"
    for fluent, values, text in ask_harbour(tmp_path, seed, *options, application=harbour.later):
        assert_verdict(text, fluent, values)
        assert_rows_exist(text, tmp_path)
        if fluent == "met":
            assert all(int(m) <= 800 for m in re.findall(r"([\d,]+) m from where", text))
    rng = random.Random(seed)
    for events in harbour.EVENTS:
        ship, time = rng.choice(["ann", "bea"]), rng.randrange(20, 280)
        rows = cities.table(tmp_path / "out" / f"{events.name}.csv")
        times = [int(r["time"]) for r in rows if r["ship"] == ship and int(r["time"]) <= time]
        text = explain(tmp_path / "out", events.name, ship, str(time))
        said = f"last happened to ship {ship} at {max(times)}." if times else "had not happened"
        assert said in text.splitlines()[0]
        assert cited(text) or not times
        assert_rows_exist(text, tmp_path)
