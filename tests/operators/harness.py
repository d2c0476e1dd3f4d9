"""Runs rules on small tables, in every way that must give one answer. Times are whole seconds."""

import random

import numpy as np

from operators.columns.rows import OPEN, SECOND, Rows, Spans, Text, shown
from operators.engine import local
from operators.engine.window import Window


def table(records):
    """Make columns of dicts. None is a missing value."""
    columns = {"time": np.empty(0, np.int64)}
    for name in dict.fromkeys(name for record in records for name in record):
        values = [record.get(name) for record in records]
        if name in ("time", "end", "arrival"):
            columns[name] = np.array([round(value * SECOND) for value in values], np.int64)
        elif any(isinstance(value, str) for value in values):
            columns[name] = Text.of([value or "" for value in values])
        elif any(value is not None for value in values):
            columns[name] = np.array(values, float)
    return Rows(columns)


def _tuples(name, rows):
    """(fluent, entity, value, start, end or None), or (name, entity, time, other columns...)."""
    for row in rows.records():
        entity, time = shown(row.pop("entity")), row.pop("time")
        time = None if time == OPEN else time / SECOND
        if isinstance(rows, Spans):
            yield name, entity, row["value"], row["start"] / SECOND, time
        else:
            yield name, entity, time, *(None if v != v else v for _, v in sorted(row.items()))


def answers(outputs, streams, *, stride=None, window=None, shards=1, **options):
    nodes = {node.name: node for node in outputs}
    ticks = local.batches({n: table(r) for n, r in streams.items()}, window or Window(), stride)
    revised = [name for name, node in nodes.items() if not hasattr(node, "kinds")]
    return local.run(ticks, nodes, revised=revised, shards=shards, **options)


def final(all_answers):
    """The sorted final rows."""
    rows = [t for a in all_answers for name, r in a.final.items() for t in _tuples(name, r)]
    return sorted(rows, key=repr)


def published(all_answers):
    """The intervals that stand after each query time, by applying the updates."""
    standing, after = {}, {}
    for answer in sorted(all_answers, key=lambda answer: answer.tick.query):
        for name, spans in answer.updates.items():
            for row, put in zip(_tuples(name, spans), spans["put"], strict=True):
                if put:
                    assert standing.get(row[:4]) != row, "an update that changes nothing"
                    standing[row[:4]] = row
                else:
                    del standing[row[:4]]
        after[answer.tick.query / SECOND] = sorted(standing.values(), key=repr)
    return after


def run(outputs, streams, **options):
    return final(answers(outputs, streams, **options))


def assert_matches(outputs, streams, oracle, seed, *, span=60, each_query=True):
    """Check against `oracle(streams)`: whole, in strides and shards, and live with late rows.

    `span` is roughly how many seconds the input lasts.
    """
    rng = random.Random(seed)
    expected = sorted(oracle(streams), key=repr)
    assert run(outputs, streams) == expected
    shuffled = {name: rng.sample(rows, len(rows)) for name, rows in streams.items()}
    stride = max(1, rng.randint(span // 20, span // 3))
    assert run(outputs, shuffled, stride=stride, shards=rng.choice([2, 3])) == expected

    window = Window(rng.randint(span // 15, span // 2), rng.randint(span // 15, span // 5))
    late = {
        name: [
            {**r, "arrival": r["time"] + rng.choice([0, 0, rng.randint(0, span // 2)])}
            for r in rows
        ]
        for name, rows in shuffled.items()
    }

    def counted_by(query):
        def counts(row):
            seen = -(-row["arrival"] // window.step) * window.step
            return seen <= query and row["time"] > seen - window.length

        return {name: [row for row in rows if counts(row)] for name, rows in late.items()}

    live = answers(outputs, late, window=window, shards=rng.choice([1, 2]))
    assert final(live) == sorted(oracle(counted_by(float("inf"))), key=repr)
    if each_query and any(streams.values()):
        fluents = {name for answer in live for name in answer.updates}
        for query, standing in published(live).items():
            due = [row for row in oracle(counted_by(query)) if row[0] in fluents]
            assert standing == sorted(due, key=repr), f"at query {query}"


def latest(streams):
    return max((row["time"] for rows in streams.values() for row in rows), default=0)


def intervals(name, entities, until, values_after):
    """Build maximal intervals from `values_after(entity, t)`, the values just after second t."""
    found = []
    for entity in entities:
        since = {}
        for time in range(-1, until + 1):
            now = set(values_after(entity, time))
            for value in set(since) - now:
                found.append((name, entity, value, float(since.pop(value)), float(time)))
            since |= dict.fromkeys(now - set(since), time)
        found += [(name, entity, value, float(start), None) for value, start in since.items()]
    return found
