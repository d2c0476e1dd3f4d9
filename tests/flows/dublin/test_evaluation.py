import json

import pytest

from flows.dublin.simulation.evaluation import Span, Truth, brier

TRUTH = Truth(
    [Span("a", 60, 300), Span("b", 0, 120)],
    {"faulty_bus": [Span("1", 0, 120), Span("2", 0, 120)]},
    ["a", "b"],
    range(1, 11),
)


def at(minute):
    return f"1970-01-01T00:{minute:02}:00Z"


def test_congestion_is_scored_by_minutes_and_faults_by_sources(tmp_path):
    rows = [("congestion", "a", at(3), ""), ("faulty_bus", "1", at(1), at(3))]
    rows += [("faulty_bus", "2", at(2), at(3)), ("faulty_bus", "3", at(0), at(3))]
    lines = ["fluent,entity,start,end", *map(",".join, rows)]
    (tmp_path / "intervals.csv").write_text("\n".join(lines))
    assert TRUTH.congestion(tmp_path) == (2 / 7, 2 / 6, 4 / 13)
    assert TRUTH.faulty(tmp_path, "faulty_bus") == (1 / 3, 1 / 2, 2 / 5)


def test_a_jam_is_detected_when_it_is_published_and_not_when_it_is_dated(tmp_path):
    put = {"op": "put", "fluent": "congestion", "start": at(1), "end": None}
    updates = [put | {"entity": place, "query": at(4)} for place in "ab"]
    (tmp_path / "updates.jsonl").write_text("\n".join(map(json.dumps, updates)))
    assert TRUTH.seconds_to_detect(tmp_path) == [180]


def test_a_minute_with_no_probability_is_a_forecast_of_none(tmp_path):
    (tmp_path / "probabilities.csv").write_text(
        f"place,start,end,probability\na,{at(1)},{at(5)},.5"
    )
    assert brier(TRUTH.forecasts(tmp_path)) == pytest.approx((4 * 0.25 + 2) / 20)
