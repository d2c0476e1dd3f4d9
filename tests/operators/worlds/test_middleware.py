import itertools
import marshal
import random
from dataclasses import replace
from functools import cache

import pytest

from operators.worlds import DetectorError, Event, OneOf, Weight, Worlds, detector
from tests.operators.worlds.oracle import enumerate_worlds, random_events, random_hierarchy


@detector(subscribes=["near", "acceleration"], emits=["hit"], state=())
def ball_hit(near, event):
    if event.kind == "near":
        return (*near, event.value), []
    if len(near) == 1:
        player, distance = near[0]
        return near, [Event("hit", (player, "alone"), 1 - distance)]
    if len(near) == 2:
        first, last = (
            Event("hit", (p, "both"), c) for (p, _), c in zip(near, [0.9, 0.1], strict=True)
        )
        return near, [OneOf(first, last)]
    return near, []


FIGURE_2 = [
    Event("near", ("p1", 0.1), 0.74, 1),
    Event("near", ("p2", 0.9), 0.67, 2),
    Event("acceleration", None, 0.8, 3),
]


def assert_same(found, expected):
    assert [(e.kind, e.value, e.time) for e in found] == [
        (e.kind, e.value, e.time) for e in expected
    ]
    assert [e.probability for e in found] == pytest.approx([e.probability for e in expected])


def cached_hierarchy(seed):
    return [replace(each, react=cache(each.react)) for each in random_hierarchy(seed)]


def test_the_papers_worked_example():
    worlds = Worlds([ball_hit], window=4)
    assert [worlds.push(event) for event in FIGURE_2] == [[], [], []]
    hits = [event.probability for event in worlds.candidates()]
    assert hits == pytest.approx([0.356976, 0.039664, 0.175824, 0.013936], abs=1e-12)
    assert_same(worlds.finish(), [Event("hit", ("p1", "both"), 0.356976, 3)])


def test_fixing_a_choice_invalidates_what_the_dropped_worlds_produced():
    worlds = Worlds([ball_hit], window=3)
    for event in FIGURE_2:
        worlds.push(event)
    assert [e.value for e in worlds.candidates()] == [
        ("p1", "both"),
        ("p2", "both"),
        ("p1", "alone"),
    ]


@pytest.mark.parametrize("seed", range(25))
def test_a_window_over_the_whole_input_finds_the_best_of_all_worlds(seed):
    detectors, items = cached_hierarchy(seed), random_events(seed, 3)
    outputs = ["a", "c", "out"]
    found = Worlds(detectors[::-1], window=99, outputs=outputs).run(items)
    assert_same(found, enumerate_worlds(detectors, items, outputs, 99))


@pytest.mark.parametrize("seed", range(30))
def test_merging_changes_no_result_as_the_window_slides(seed):
    detectors, items = cached_hierarchy(seed)[:2], random_events(seed, 6)
    window, max_lag = 1 + seed % 4, [None, 0, 2][seed % 3]
    found = Worlds(detectors, window=window, max_lag=max_lag, outputs=["c", "d"]).run(items)
    assert_same(found, enumerate_worlds(detectors, items, ["c", "d"], window, max_lag))


@detector(subscribes=["evidence"], emits=["on"], state=False)
def switch(_, event):
    return None, [OneOf(Event("on", False, 1 - event.value), Event("on", True, event.value))]


@detector(subscribes=["on"], state=False)
def sticky(was, event):
    return event.value, [Weight(0.9 if event.value == was else 0.1)]


def test_a_chain_gets_the_posterior_of_all_histories_although_choices_are_fixed():
    rng = random.Random(1)
    evidence = [rng.uniform(0.05, 0.95) for _ in range(10)]
    worlds = Worlds([switch, sticky], window=4, outputs=["on"])
    found = worlds.run(Event("evidence", p, time=t) for t, p in enumerate(evidence))
    for event in found[:-3]:
        mass = {False: 0.0, True: 0.0}
        for history in itertools.product([False, True], repeat=event.time + 4):
            score = 1.0
            for was, now, p in zip((False, *history), history, evidence, strict=False):
                score *= (p if now else 1 - p) * (0.9 if was == now else 0.1)
            mass[history[event.time]] += score
        assert event.probability == pytest.approx(mass[event.value] / sum(mass.values()))
    assert len(found) == 10


def test_a_long_input_neither_underflows_nor_grows():
    worlds = Worlds([switch, sticky], window=20, outputs=["on"])
    for time in range(3000):
        emitted = worlds.push(Event("evidence", 0.99, time=time))
    assert worlds.count == 2
    assert emitted[0].value and 0.99 < emitted[0].probability < 1
    assert len(marshal.dumps(worlds.snapshot())) < 10_000


def test_certain_events_come_out_at_once():
    worlds = Worlds([ball_hit], window=5)
    worlds.push(Event("near", ("p1", 0.0)))
    assert worlds.push(Event("acceleration", time=7)) == [Event("hit", ("p1", "alone"), 1.0, 7)]


def test_a_choice_is_fixed_when_it_is_max_lag_old():
    worlds = Worlds([switch], window=9, max_lag=10)
    worlds.push(Event("evidence", 0.75, time=5))
    assert worlds.advance(14) == []
    assert_same(worlds.advance(15), [Event("on", True, 0.75, 5)])


def test_times_may_be_fractions():
    worlds = Worlds([switch], window=9, max_lag=0.5)
    assert worlds.push(Event("evidence", 0.75, time=0.25)) == []
    assert worlds.push(Event("evidence", 0.75, time=0.75)) == []
    assert [event.time for event in worlds.push(Event("evidence", 0.75, time=0.8))] == [0.25]


@pytest.mark.parametrize("seed", range(10))
def test_the_unit_of_time_changes_nothing(seed):
    whole = random_events(seed, 30)
    eighths = [
        OneOf(*(e._replace(time=e.time / 8) for e in item.events))
        if isinstance(item, OneOf)
        else item._replace(time=item.time / 8)
        for item in whole
    ]
    found = Worlds(cached_hierarchy(seed), window=9, max_lag=3 / 8).run(eighths)
    expected = Worlds(cached_hierarchy(seed), window=9, max_lag=3).run(whole)
    assert [event._replace(time=event.time * 8) for event in found] == expected


def test_the_first_listed_choice_wins_a_tie():
    found = Worlds([switch], window=3).run([Event("evidence", 0.5)] * 5)
    assert [event.value for event in found] == [False] * 5


def test_the_cap_keeps_the_best_worlds_and_counts_its_cuts(caplog):
    @detector(subscribes=["bit"], state=())
    def diary(seen, event):
        return (*seen, event.value), []

    worlds = Worlds([diary], window=50, max_worlds=8, outputs=["bit"])
    for index in range(40):
        worlds.push(Event("bit", index, 0.8 if index % 3 else 0.3))
    assert (worlds.count, worlds.cuts) == (8, 37)
    assert worlds.resume(worlds.snapshot()).cuts == 37
    worlds.run([Event("bit", 40, 0.8)])
    assert "max_worlds = 8 cut the search short on 1 event," in caplog.text
    assert [event.value for event in worlds.finish()] == [i for i in range(40) if i % 3]


def test_a_snapshot_of_version_1_resumes():
    worlds = Worlds([switch, sticky], window=9, outputs=["on"])
    worlds.push(Event("evidence", 0.75, time=5))
    resumed = worlds.resume((1, *worlds.snapshot()[1:6]))
    assert (resumed.cuts, resumed.finish()) == (0, worlds.finish())


def test_worlds_share_the_work_of_a_detector_whose_state_they_share():
    calls = []

    @detector(subscribes=["acceleration"])
    def spy(state, event):
        calls.append(event)
        return state, []

    Worlds([ball_hit, spy], window=9).run(FIGURE_2)
    assert calls == [Event("acceleration", None, 1.0, 3)]


@pytest.mark.parametrize("seed", range(5))
def test_a_snapshot_is_plain_data_that_later_events_leave_alone(seed):
    start = Worlds(cached_hierarchy(seed), window=5, max_lag=6, max_worlds=6)
    items = random_events(seed, 30)
    worlds = start.resume(start.snapshot())
    early = [event for item in items[:15] for event in worlds.push(item)]
    snapshot = worlds.snapshot()
    worlds.push(items[15])
    resumed = start.resume(marshal.loads(marshal.dumps(snapshot)))
    assert early + resumed.run(items[15:]) == start.run(items)


@pytest.mark.parametrize(
    ("state", "item", "message"),
    [
        (0, OneOf(Event("b", 0, 0.7), Event("b", 1, 0.4)), "sum to 1.1"),
        (0, Event("b", 0, float("nan")), "probability nan"),
        (0, Event("c"), "undeclared kind 'c'"),
        (0, Weight(0), "weight 0 to every world"),
        (0, Weight(-1), "weight -1"),
        (0, "b", "Give an Event"),
        ([], Event("b"), "can be changed"),
        (0, Event("b", {}), "can be changed"),
    ],
)
def test_wrong_use_names_the_detector(state, item, message):
    @detector(subscribes=["a"], emits=["b"])
    def culprit(_, event):
        return state, [item]

    with pytest.raises(DetectorError, match=f"Detector culprit .*{message}"):
        Worlds([culprit], window=3).run([Event("a")])


def test_an_explosion_on_one_event_is_refused():
    @detector(subscribes=["a"], emits=["b"])
    def culprit(state, event):
        return state, [Event("b", index, 0.5) for index in range(60)]

    with pytest.raises(DetectorError, match="culprit splits a world"):
        Worlds([culprit], window=3).run([Event("a")])


def test_a_cycle_names_its_detectors():
    with pytest.raises(DetectorError, match="switch -> sticky -> switch"):
        Worlds([switch, replace(sticky, emits=frozenset(["evidence"]))], window=2)


def test_events_out_of_order_or_of_no_known_kind_are_refused():
    worlds = Worlds([ball_hit], window=2)
    with pytest.raises(DetectorError, match="Sort by time"):
        worlds.run(FIGURE_2[::-1])
    with pytest.raises(DetectorError, match="undeclared kind 'naer'"):
        worlds.run([Event("naer")])
