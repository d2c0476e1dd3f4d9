import os
import subprocess
import sys
from pathlib import Path

import pytest

from operators import col, holds_for, inertia, initiated_at, source
from operators.graph.identity import (
    affected,
    changed_by_user,
    fingerprint,
    identity,
    manifest,
    plug_in,
)
from operators.graph.nodes import walk
from operators.rules.algebra import from_origin

PROGRAM = '''
import functools, re, threading
from dataclasses import dataclass
from pathlib import Path
import numpy as np
from operators import apply, col, inertia, initiated_at, source

LIMIT, NAMES, PATTERN, LOCK = 360, {"a", "b", "c"}, re.compile("x+"), threading.Lock()
TABLE, HOME = np.array([1.0, 2.0]), Path(__file__).parent / "limits.csv"

@dataclass
class Limits:
    late: float = 7
    unused: float = 8

    def over(self, delay):
        return delay > self.late

limits = Limits()

def helper(delay):
    return delay * 2 if delay < 9 else helper(delay - 9)

def make(margin):
    def test(delay, bus, slack=3):
        """Says whether it is late."""
        with LOCK:
            known = bus in NAMES or bus in {"p", "q", "r"} or PATTERN.match(bus) or HOME.exists()
        return known and helper(delay) >= LIMIT + margin + TABLE[0] and limits.over(delay)
    return test

buses = source("buses", per="bus", delay=float, slack=float)
scaled = apply(functools.partial(np.multiply, 11), col("delay"))
rule = inertia("late", initiated_at(buses, make(5)), initiated_at(buses, scaled > 12), deadline=600)
'''


def fingerprint_of(program):
    module = type(sys)("users_rules")
    module.__file__, sys.modules["users_rules"] = "/somewhere/rules.py", module
    try:
        exec(program, vars(module))
        return fingerprint(module.rule)
    finally:
        del sys.modules["users_rules"]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("= 360", "= 500"),
        ('"c"}', '"d"}'),
        ('"r"}', '"s"}'),
        ('"x+"', '"x*"'),
        ("2.0]", "3.0]"),
        ("float = 7", "float = 6"),
        ("> self.late", "< self.late"),
        ("delay * 2", "delay * 3"),
        (">= LIMIT", "> LIMIT"),
        ("slack=3", "slack=4"),
        ("make(5)", "make(6)"),
        ("multiply, 11", "multiply, 10"),
        ("np.multiply", "np.add"),
        ("> 12", "> 12.000001"),
        ("600", "601"),
        ('"buses"', '"trams"'),
    ],
)
def test_a_change_of_meaning_changes_the_fingerprint(old, new):
    assert fingerprint_of(PROGRAM.replace(old, new)) != fingerprint_of(PROGRAM)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("\nLIMIT", "\n# A comment\n\nOTHER = 1\nLIMIT"),
        ('"""Says whether it is late."""', ""),
        ("known", "listed"),
        ("float = 8", "float = 9"),
        ("slack=float", "slack=float, line=str"),
        ("600", "600.0"),
    ],
)
def test_a_change_that_means_nothing_to_the_rule_does_not(old, new):
    assert old in PROGRAM
    assert fingerprint_of(PROGRAM.replace(old, new)) == fingerprint_of(PROGRAM)


def test_the_fingerprint_is_the_same_in_any_process_and_folder(tmp_path):
    found = set()
    for seed in "12":
        (tmp_path / seed).mkdir()
        script = tmp_path / seed / "rules.py"
        script.write_text(
            f"{PROGRAM}\nfrom {fingerprint.__module__} import *\nprint(fingerprint(rule))"
        )
        root = str(Path(__file__).parents[3])
        environment = {**os.environ, "PYTHONHASHSEED": seed, "PYTHONPATH": root}
        found.add(subprocess.check_output([sys.executable, script], env=environment, text=True))
    assert found == {fingerprint_of(PROGRAM) + "\n"}


def graph(limit=360, first=False):
    buses = source("buses", per="bus", delay=float, line=str)
    rules = []
    if first:
        trams = source("trams", per="bus", line=str)
        on = inertia("on", initiated_at(trams, value=col("line")))
        rules.append(inertia("early", initiated_at(buses.where(on.where(col("bus") != "x")))))
    late = inertia("late", initiated_at(buses.where(col("delay") >= limit)), initially="no")
    line = inertia("line", initiated_at(buses, late["true"], value=col("line")))
    rules += [late, line, holds_for("both", late["true"] & line.where(col("bus") != "x"))]
    return {rule.name: rule for rule in from_origin(rules, None)}


def test_adding_a_rule_changes_no_identity_and_no_fingerprint():
    def labels(outputs):
        return {(identity(node), fingerprint(node)) for node in walk(outputs.values())}

    assert labels(graph()) < labels(graph(first=True))
    old, new = manifest(graph()), manifest(graph(first=True))
    assert changed_by_user(old, new) == []
    assert set(affected(old, new)) == {"trams", "on", "early"}
    assert "the rule early is gone" in changed_by_user(new, old)


def test_a_change_is_blamed_on_the_rule_in_which_it_was_written():
    old, new = manifest(graph()), manifest(graph(limit=500))
    assert changed_by_user(old, new) == ["the rule late has changed"]
    assert set(affected(old, new)) == {"late", "line", "both"}


def test_a_change_to_a_built_in_rule_is_not_the_users():
    def extended(ours, theirs):
        given = graph(ours)
        mine = holds_for("mine", given["line"][theirs] & given["both"])
        plug_in([mine], given.values())
        return manifest({**given, "mine": mine}, built_in=True)

    assert changed_by_user(extended(360, "a"), extended(500, "a")) == []
    assert "mine" in affected(extended(360, "a"), extended(500, "a"))
    assert changed_by_user(extended(360, "a"), extended(500, "b")) == ["the rule mine has changed"]
