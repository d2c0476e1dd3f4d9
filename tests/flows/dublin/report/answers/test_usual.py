import polars as pl
import pytest

from flows.dublin.report.answers.episodes import episodes
from flows.dublin.report.answers.usual import Calendar, recurrence
from flows.dublin.report.stored.findings import Findings
from liffey.results.formats import INTERVAL_COLUMNS
from operators.columns.rows import NEVER
from tests.flows.dublin.report.road import MONDAY


def found(*spans, zone="UTC", monday=MONDAY):
    """Return the episodes of (fluent, value, first hour, last hour) at one place."""
    rows = [(f, "p", v, *(round((monday + 3600 * h) * 1e6) for h in span)) for f, v, *span in spans]
    city = {"timezone": zone, "gridded": False, "places": [], "close": [["s", "p"]]}
    intervals, calendar = pl.DataFrame(rows, INTERVAL_COLUMNS, orient="row"), Calendar(zone)
    for part in intervals.iter_slices(2):
        calendar.add(part, pl.Series(["p"]))
    return episodes(Findings(city, intervals, NEVER, intervals["end"].max()), calendar).sort(
        "start"
    )


def usual(jams, heard, value="buses", **where):
    spans = [("congestion", "true", *jam) for jam in jams]
    spans += [("report.heard", value, *span) for span in heard]
    return found(*spans, **where)["usual"].to_list()


def daily(first, last, days):
    return [(24 * day + first, 24 * day + last) for day in days]


@pytest.mark.parametrize(
    ("jams", "hours", "expected"),
    [
        ([(8, 9)], 24, ["unknown"]),
        ([(hour, hour + 0.8) for hour in range(20)], 24, ["unknown"] * 20),
        (daily(8, 9, [0, 1]), 48, ["unknown"] * 2),
        ([*daily(8, 9, range(3)), (60, 61)], 72, ["usual at this time"] * 3 + ["worse than usual"]),
        ([(8, 8.4), (32.5, 32.9), (56.2, 56.6)], 72, ["usual at this time"] * 3),
        ([(8, 8.2), (32, 32.2), (55, 60)], 72, ["usual at this time"] * 2 + ["worse than usual"]),
        (daily(8, 9, range(7)), 168, ["usual at this time"] * 5 + ["unknown"] * 2),
        (daily(8, 9, [0, 1, 2, 3, 4, 19]), 504, ["worse than usual"] * 6),
        (daily(2, 22, range(3)), 72, ["always slow"] * 3),
        ([(0, 30)], 30, ["always slow"]),
    ],
)
def test_an_episode_is_compared_with_like_days_and_hours(jams, hours, expected):
    assert usual(jams, [(0, hours)]) == expected


def test_days_on_which_it_could_not_be_seen_do_not_count():
    assert usual([(8, 9)], [(0, 24), *daily(12, 20, range(1, 5))]) == ["unknown"]
    assert usual([(8, 9)], [(0, 120)], "readings") == ["unknown"]


def test_a_place_that_is_heard_only_in_its_jams_is_not_always_or_usually_slow():
    jams = daily(8, 8.5, range(5))
    assert usual(jams, jams, "sensors") == ["unknown"] * 5


def test_hours_are_those_of_the_citys_clock_when_it_changes():
    """The clocks go back on the Sunday between these two Mondays and the third."""
    jams = [(7, 7.4), (175, 175.4), (344, 344.4)]
    heard = [(start - 3, start + 3) for start, _ in jams]
    where = {"zone": "Europe/Dublin", "monday": 1_381_708_800}
    assert usual(jams, heard, **where) == ["usual at this time"] * 3
    assert usual(jams, heard, monday=where["monday"])[-1] == "worse than usual"


def test_an_episodes_probability_is_the_mean_over_its_time():
    chances = [("report.probability", "0.60", 0, 2), ("report.probability", "1.00", 2, 9)]
    assert found(("congestion", "true", 1, 5), *chances)["probability"].item() == 0.9


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ("x", "unknown"),
        ("xx", "unknown"),
        ("x.x", "recurring"),
        ("..x", "new"),
        ("...xx..xx", "new"),
        ("..x......", "occasional"),
        (".....x", "unknown"),
    ],
)
def test_a_bottleneck_is_new_after_two_like_days_without_it(days, expected):
    monday = MONDAY // 86400
    assert recurrence({monday + n: day == "x" for n, day in enumerate(days)})[0] == expected
