import pickle
import random

import numpy as np
import pytest

from operators.columns.names import SharedNames
from operators.columns.rows import Rows, Text


def table(names):
    return Rows({"entity": Text.of(names), "time": np.arange(len(names))})


@pytest.mark.parametrize("seed", range(4))
def test_shared_names_change_no_text(seed):
    rng, shared = random.Random(seed), SharedNames()
    for tick in range(300):
        known = ["", *(f"n{number}" for number in range(tick // 3, tick // 3 + 50))]
        parts = [rng.choices(known, k=rng.choice([0, 1, 40])) for _ in range(3)]
        joined = shared.joined([table(names) for names in parts])
        assert joined.entity.tolist() == [name for names in parts for name in names]
        assert joined.entity.names.tolist() == sorted(set(joined.entity.names.tolist()))


@pytest.mark.parametrize("seed", range(4))
def test_a_column_finds_its_names_in_any_list_and_adds_the_rest(seed):
    rng, every = random.Random(seed), ["", "é", *("n" * (n % 5) + str(n) for n in range(40))]
    for _ in range(200):
        own, other = (sorted(rng.sample(every, rng.choice([0, 1, 5, 5, 30]))) for _ in range(2))
        text = Text.of(own).take(np.array(rng.choices(range(len(own)), k=len(own)), int))
        rows, names = text.tolist(), np.array(other, str)
        assert text.find(names).tolist() == [other.index(r) if r in other else -1 for r in rows]
        added = text.added_to(names)
        assert (added.tolist(), added.names.tolist()) == (other, sorted({*other, *rows}))


def test_lists_that_meet_again_give_the_same_list():
    one, other = Text.of(["a", "c"]), Text.of(["b"])
    assert Text.unify([one, other])[0].names is Text.unify([one, other])[1].names


def test_what_is_remembered_of_a_list_goes_with_it():
    among = np.array([f"{number:03}" for number in range(600)])
    # Each new list is likely to be given the address of the last.
    for number, name in enumerate(among.tolist()):
        assert Text.of([name]).find(among).tolist() == [number]


def test_a_column_keeps_its_list_while_no_name_is_new():
    shared = SharedNames()
    first = shared.joined([table(["a", "c"]), table(["b"])]).entity.names
    assert shared.joined([table(["c"]), table(["b", "a"])]).entity.names is first


@pytest.mark.parametrize("size", [0, 1, 255, 256, 257, 70_000])
def test_text_comes_back_whole_from_another_process(size):
    text = Text.of([f"{number:05}" for number in reversed(range(size))])
    back = pickle.loads(pickle.dumps(text))
    assert back.tolist() == text.tolist()
    assert back.codes.dtype == np.intp


def test_only_equal_lists_come_back_as_one():
    names = [f"{number:03}0" for number in range(500)]
    one, same, other = (
        pickle.loads(pickle.dumps(Text.of(each)))
        for each in (names, names, [names[0], "0011", *names[2:]])
    )
    assert one.names is same.names
    assert other.tolist()[1] == "0011"


@pytest.mark.parametrize(
    "parts", [[[], []], [[""], [""]], [["a", "é|", ""], ["b", " ", ""], ["cc", "d", ""]]]
)
def test_split_undoes_join(parts):
    joined = Text.join([Text.of(part) for part in parts])
    assert [part.tolist() for part in joined.split(len(parts))] == parts
