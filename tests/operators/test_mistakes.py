import pytest

from operators import (
    RuleError,
    close_gaps,
    col,
    consecutive,
    end_of,
    for_each,
    from_points,
    groups,
    happens_at,
    holds_after,
    holds_at,
    holds_for,
    inertia,
    initiated_at,
    join,
    lasting,
    merge,
    noise,
    recognise,
    source,
    start_of,
    together,
    trailing,
    union_all,
)
from operators.worlds import DetectorError, Event, Worlds, detector, possible_worlds

calls = source("calls", per="who", length=float, mood=str)
busy = inertia("busy", initiated_at(calls))
length = col("length")


@detector(subscribes=["call"], emits=["echo"])
def echo(state, event):
    return state, [Event("echo")]


@pytest.mark.parametrize("wrong", [calls, busy & ~busy], ids=["events", "condition"])
@pytest.mark.parametrize(
    "build",
    [
        lambda wrong: lasting("r", wrong, 3),
        lambda wrong: close_gaps("r", wrong, 3),
        lambda wrong: join("r", busy, wrong),
        lambda wrong: for_each("r", calls, wrong),
        lambda wrong: noise.discard("r", wrong, during=busy),
        start_of,
        end_of,
        holds_at,
        holds_after,
    ],
)
def test_what_is_no_fluent_is_refused_with_the_way_to_make_one(build, wrong):
    with pytest.raises(RuleError, match=r"^\w+: it takes a fluent, not .*inertia.*holds_for"):
        build(wrong)


@pytest.mark.parametrize(
    "build",
    [
        lambda: initiated_at(busy),
        lambda: happens_at(busy),
        lambda: merge("r", [calls, busy]),
        lambda: together("r", calls, busy),
        lambda: for_each("r", busy, busy),
        lambda: trailing.trailing("r", busy, 5),
        lambda: from_points("r", busy, 1),
        lambda: consecutive("r", busy, gap=(1, 2)),
    ],
)
def test_a_fluent_is_refused_where_events_are_wanted(build):
    with pytest.raises(RuleError, match=r"^\w+: it takes events, not <Fluent busy .*start_of"):
        build()


@pytest.mark.parametrize(
    ("build", "remedy"),
    [
        (lambda: length > 1 & length < 3, "put brackets round each comparison"),
        (lambda: col("mood") == "a" | col("mood") == "b", "put brackets round each comparison"),
        (lambda: initiated_at(calls, busy == "true"), r"tested as fluent\['value'\]"),
        (lambda: col("mood").is_in(["a", "b"]), "one by one"),
        (lambda: inertia("r", [initiated_at(calls)]), "r: give its rules one by one"),
        (lambda: union_all("r", busy), "where a list is wanted"),
        (lambda: merge("r", calls), "r: it takes a list"),
        (lambda: holds_for(col("a") > 1), "holds_for: it reads no event and no fluent"),
        (lambda: groups.count(calls, "who"), "is not a condition"),
        (lambda: noise.discard("r", busy, during=calls), "is not a condition"),
        (lambda: consecutive("r", calls, gap=600), r"r: gap is \(least, most\)"),
        (lambda: consecutive("r", calls, gap=(600, 1)), r"r: gap is \(least, most\)"),
        (lambda: consecutive("r", calls, gap=(1, 2), dated="last"), "r: dated is 'first' or"),
        (lambda: recognise(busy, [(1, "a", 2, "b")]), "busy: give each stream's rows by its name"),
        (lambda: recognise(busy & busy), "recognise: it takes a fluent"),
    ],
)
def test_a_slip_is_refused_with_its_remedy(build, remedy):
    with pytest.raises(RuleError, match=remedy):
        build()


def test_a_plain_function_is_no_detector():
    with pytest.raises(DetectorError, match="echo is not a detector"):
        Worlds([echo.react], window=2)


def test_one_output_kind_needs_no_list():
    assert Worlds([echo], window=2, outputs="echo").run([Event("call")]) == [Event("echo")]


def test_a_failing_read_names_the_rule_and_the_row():
    rule = possible_worlds(
        "r", calls, [echo], lambda length: None, "length", value={}, window=2, max_lag=1
    )
    with pytest.raises(RuleError, match=r"r: read failed on \{'length': 2\.0\}"):
        recognise(rule, calls=[(1, "a", 2, "b")])
