import operator
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pandas as pd
import polars as pl
import pytest

from liffey import Application
from operators import (
    RuleError,
    allen,
    close_gaps,
    col,
    consecutive,
    expires,
    from_points,
    holds_for,
    inertia,
    initiated_at,
    lasting,
    per_event,
    recognise,
    source,
    trailing,
)
from operators.rules.algebra import from_origin

readings = source("readings", per="room", degrees=float, note=str)


def test_rows_are_tuples_or_dicts_and_the_clock_runs_on_until_asked():
    hot = inertia("hot", initiated_at(readings, col("degrees") > 30), deadline=2.5)
    rows = [(1, "a", 35, None), {"time": 2, "room": 7, "degrees": 31}, (50, "a", 40, "")]
    assert recognise(hot, 3, readings=rows) == [("a", "true", 1, None), ("7", "true", 2, None)]
    assert recognise(hot, until=9, readings=rows) == [("a", "true", 1, 3.5), ("7", "true", 2, 4.5)]


def test_a_python_function_gets_the_columns_that_it_names_unless_one_is_missing():
    rows = [(1, "a", 35, "sun"), (2, "a", None, "sun"), (3, "a", 20, None), (4, "a", 40, None)]

    def times(events):
        return [row[0] for row in recognise(events, readings=rows)]

    assert times(readings.where(lambda degrees: degrees > 30)) == [1, 4]
    assert times(readings.where(lambda degrees, note: degrees > 30)) == [1]
    assert times(readings.where(lambda note="none": note == "none")) == [3, 4]
    loud = readings.assign(note=per_event(lambda note: note.upper(), str))
    assert recognise(loud, 1, readings=rows) == [(1, "a", 35, "SUN")]


def test_a_function_that_fails_is_reported_with_its_rule_and_its_event():
    odd = inertia("odd", initiated_at(readings, lambda degrees: 1 / degrees))
    with pytest.raises(RuleError, match=r"odd: .*\{'degrees': 0.0\}: ZeroDivisionError"):
        recognise(odd, readings=[(1, "a", 0, "")])
    with pytest.raises(RuleError, match=r"odd: no column 'degree'\. Did you mean 'degrees'"):
        inertia("odd", initiated_at(readings, lambda degree: True))


@pytest.mark.parametrize(
    ("streams", "message"),
    [
        (
            {"readings": "readings.csv"},
            "readings: give a list of rows, or a Polars or pandas frame",
        ),
        ({"reading": []}, "no stream 'reading'. Did you mean 'readings'"),
        ({"readings": [(1, "a")]}, r"a row is \(time, room, degrees, note\)"),
        ({"readings": [{"time": 1, "room": "a", "degree": 3}]}, "no column 'degree'"),
        ({"readings": [(1, "a", "hot", "")]}, "degrees is a number"),
    ],
)
def test_wrong_rows_are_refused(streams, message):
    with pytest.raises(RuleError, match=message):
        recognise(readings, **streams)


HOT = inertia("hot", initiated_at(readings, col("degrees") > 30), deadline=timedelta(seconds=90))


@pytest.mark.parametrize("library", [pl, pd])
def test_a_frame_gives_a_frame_of_its_own_kind(library):
    rows = {"time": [1, 100, 120], "room": [7, 7, 8], "degrees": [35, None, 31], "extra": [0, 0, 0]}
    found = recognise(HOT, readings=library.DataFrame(rows))
    assert isinstance(found, library.DataFrame)
    assert list(found.columns) == ["entity", "value", "start", "end"]
    assert found["entity"].to_list() == ["7", "8"]
    assert (found["start"].to_list(), found["end"][0]) == ([1, 120], 91)
    assert pd.isna(found["end"][1])
    none = recognise(HOT, readings=library.DataFrame(rows).head(0))
    assert (len(none), list(none.dtypes)) == (0, list(found.dtypes))
    with pytest.raises(RuleError, match=r"no column 'degrees'\. Did you mean 'Degrees'"):
        recognise(HOT, readings=library.DataFrame({"time": [1], "room": ["a"], "Degrees": [1]}))


@pytest.mark.parametrize("zone", [None, ZoneInfo("Europe/Dublin")])
@pytest.mark.parametrize("library", [pl, pd])
def test_dates_come_back_as_they_were_given(library, zone):
    at = datetime(2024, 7, 1, 9, 0, 0, 250, zone)
    frame = library.DataFrame({"time": [at], "room": ["a"], "degrees": [35.0], "note": [None]})
    found = recognise(HOT, at + timedelta(hours=1), readings=frame)
    assert [found[name][0] for name in ("start", "end")] == [at, at + timedelta(seconds=90)]
    assert found["start"][0].utcoffset() == at.utcoffset()
    assert pd.isna(recognise(HOT, readings=frame)["end"][0])
    events = recognise(readings, readings=frame)
    assert (list(events.columns), events["time"][0]) == (list(frame.columns), at)
    with pytest.raises(RuleError, match="Times must be all numbers, all dates"):
        recognise(HOT, 5, readings=frame)


@pytest.mark.parametrize("work", [operator.mod, operator.floordiv, operator.pow])
def test_arithmetic_is_pythons_and_keeps_a_missing_value_missing(work):
    rows = [(time, "a", value, None) for time, value in enumerate([-7, 2.5, 3, None])]
    worked = readings.assign(left=work(col("degrees"), 2), right=work(1, col("degrees")))
    expected = [(work(row[2], 2), work(1, row[2])) for row in rows[:3]]
    assert [row[-2:] for row in recognise(worked, readings=rows)] == [*expected, (None, None)]


def test_every_duration_may_be_a_timedelta_and_no_rule_needs_a_name():
    def rules(length, *name):
        degrees, two = col("degrees"), length(2)
        hot = inertia(*name, initiated_at(readings, degrees > 30), expires(length(3)))
        mean = trailing.Mean(degrees, within=two)
        steps = consecutive(readings, "degrees", gap=(length(1), length(4)))
        yield from (hot, lasting(hot, two), close_gaps(hot, two), from_points(readings, two))
        yield holds_for(hot & ~lasting(hot, length(4)) | ~hot & close_gaps(hot, length(9)))
        yield allen("before", hot, hot, "source", length(20), tick=length(0))
        yield allen(relation="before", source=hot, target=hot, mode="target", within=length(20))
        yield steps.where(col("gap") > two)
        yield trailing.trailing(readings, length(5), mean=mean)
        yield trailing.sample(trailing.dated_back(readings, two), length(5), two, mean=mean)

    rows = [
        (time, "a", degrees, None)
        for time, degrees in [(3, 35), (4, 9), (8, 40), (11, 33), (20, 0)]
    ]
    for one, other in zip(rules(float, "hot"), rules(lambda s: timedelta(seconds=s)), strict=True):
        assert recognise(one, readings=rows) == recognise(other, readings=rows) != []


def test_two_unnamed_rules_of_one_kind_are_told_apart_and_cannot_be_reported():
    warm, hot = (inertia(initiated_at(readings, col("degrees") > limit)) for limit in (20, 30))
    rows = [(1, "a", 25, None), (4, "a", 35, None)]
    assert recognise(holds_for("mild", warm & ~hot), readings=rows) == [("a", "true", 1, 4)]
    with pytest.raises(RuleError, match=r'reported needs a name: inertia\("name", \.\.\.\)'):
        from_origin([warm], 0)


def test_a_setting_may_be_a_timedelta():
    assert Application([HOT], window=timedelta(minutes=20)).Settings().window == 1200
