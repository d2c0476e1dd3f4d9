"""Finds today's rules among the steps of format 1, which stored no fingerprints.

A step was called `NAME #N`: the Nth node of that name in the graph. A user's rules are still the
graph that made those names. Ours may have changed, so `format1.json` records what they were: for
each name and kind of step, the outlines of its nodes in order, under each choice of settings. That
file is frozen.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any, NamedTuple

from operators.engine.plan import Plan, Task
from operators.engine.stored import kind
from operators.graph.fingerprint import digest
from operators.graph.identity import is_plugged_in
from operators.graph.nodes import Exchange, Node, Source, Step
from operators.rules.expressions import Holding, Literal, Term

Group = tuple[str, str]
"""A name, and a kind of step."""


class Outline(NamedTuple):
    """Less than a fingerprint: it leaves out a city's tables, so that one record serves all."""

    shape: str
    """The kinds of a node and of all before it, with their texts and the columns that they read."""
    numbers: str
    """The shape with their numbers, which settings may change."""


def groups(plan: Plan) -> dict[Group, list[Task]]:
    found: dict[Group, list[Task]] = {}
    for task in plan.tasks:
        if (stateful := kind(task)) and not transparent(task):
            found.setdefault((task.node.name.replace(".", "_"), stateful), []).append(task)
    return found


def transparent(task: Task) -> bool:
    return getattr(task.node.step, "transparent", False)


def outlines(plan: Plan) -> list[Outline]:
    found: list[Outline] = []
    for task in plan.tasks:
        inputs, step = [found[number] for number in task.inputs], task.node.step
        if transparent(task):
            found.append(inputs[0])
            continue
        constants = set() if isinstance(step, Source | Exchange) else set(_constants(step))
        texts = sorted(each for each in constants if isinstance(each, str))
        numbers = sorted(float(each) for each in constants if not isinstance(each, str))
        own = type(step).__name__, getattr(step, "stream", ""), task.node.key, texts
        shape = digest(own, [each.shape for each in inputs])[:8]
        found.append(Outline(shape, digest(shape, numbers, [i.numbers for i in inputs])[:8]))
    return found


def _constants(value: Any) -> Any:
    if isinstance(value, Literal):
        yield from [value.value] if value.value == value.value else []
    elif isinstance(value, Holding | Node):
        return
    elif isinstance(value, Term):
        yield type(value).__name__ + str(getattr(value, "sign", getattr(value, "name", "")))
        yield from _constants([*value.parts, getattr(value, "within", None)])
    elif isinstance(value, Step):
        yield from _constants([v for n, v in vars(value).items() if not n.startswith("_")])
    elif is_dataclass(value) and not isinstance(value, type):
        yield from _constants([getattr(value, each.name) for each in fields(value)])
    elif isinstance(value, list | tuple | dict):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _constants(item)
    elif isinstance(value, int | float) and not isinstance(value, bool):
        yield value


def stored_groups(steps: Mapping[str, str]) -> dict[Group, list[str]]:
    """Group the stored steps, which are given with their kinds."""
    found: dict[Group, list[str]] = {}
    for step in sorted(steps, key=lambda step: int(step.rpartition("#")[2])):
        found.setdefault((re.sub(r" #\d+$", "", step), steps[step]), []).append(step)
    return found


def match(
    plan: Plan, stored: Mapping[Group, list[str]], built_in: bool, tuned: bool
) -> dict[int, str]:
    """Return the stored step of each task that is as it was. `tuned`: settings gave numbers."""
    record = json.loads(Path(__file__).with_name("format1.json").read_bytes()) if built_in else {}
    outline = [each.shape if tuned else each.numbers for each in outlines(plan)]
    theirs: set[int] = set()
    for task in plan.tasks:
        if not built_in or is_plugged_in(task.node) or theirs.intersection(task.inputs):
            theirs.add(task.number)
    found: dict[int, str] = {}
    for (name, stateful), tasks in groups(plan).items():
        steps = stored.get((name, stateful), [])
        orders = [
            [each.split()[not tuned] for each in order]
            for order in record.get(f"{stateful} {name}", ())
        ]
        known = {each for order in orders for each in order}
        same = [t.number in theirs or outline[t.number] in known for t in tasks]
        if len(steps) == len(tasks) and all(same):
            found |= {task.number: step for task, step in zip(tasks, steps, strict=True)}
            continue
        for task in tasks:
            own = outline[task.number]
            places = {o.index(own) for o in orders if len(o) == len(steps) and own in o}
            if len(places) == 1:
                found[task.number] = steps[places.pop()]
    return found
