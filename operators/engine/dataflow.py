"""Builds the Bytewax operators for a rule graph: one for each node that the outputs need."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Stream

from operators.columns.rows import NEVER, Rows
from operators.engine.broadcast import Broadcast, without_detours
from operators.engine.exchange import Gather, Intake, Router
from operators.engine.fold import Fold
from operators.engine.patch import Patch
from operators.engine.publish import Answer, Publish
from operators.engine.window import Batch
from operators.graph.nodes import Exchange, Kernel, Map, Node, RuleError, walk
from operators.rules.events import Events, Input

SHARDS = 8


def attach(
    batches: Stream[Batch],
    outputs: Mapping[str, Node],
    *,
    revised: Sequence[str] = (),
    shards: int = SHARDS,
    locations: Mapping[str, str] | None = None,
) -> Stream[tuple[str, Answer]]:
    """Run rules on the clock's batches, and give one `Answer` for each shard and tick.

    The fluents named in `revised` also give updates. Entities with the same value in `locations`
    share a shard.
    """
    outputs = without_detours(outputs)
    nodes = walk(outputs.values())
    number = {node: index for index, node in enumerate(nodes)}
    wanted = columns(outputs)
    router = Router(shards, locations or {})
    streams: dict[Node, Stream[Any]] = {}

    for node, step_id in step_ids(nodes).items():
        step, index, keep = node.step, number[node], wanted[node]
        if isinstance(step, Input):
            split = partial(_split, router, index, step, keep)
            parts = op.flat_map(f"{step_id} split", batches, split)
            streams[node] = op.stateful_batch(step_id, parts, Intake)
            continue
        up = _merge(step_id, [streams[each] for each in dict.fromkeys(node.inputs)])
        needs = [wanted[each] and _needs(node, i, keep) for i, each in enumerate(node.inputs)]
        if isinstance(step, Kernel):
            inputs = [number[each] for each in node.inputs]
            fold = partial(Fold, index, node.name, step, inputs, needs)
            streams[node] = op.stateful_batch(step_id, up, fold)
        elif isinstance(step, Exchange) and not router.stays(step.moves):
            send = partial(_send, router, isinstance(step, Broadcast))
            parts = op.flat_map(f"{step_id} split", up, send)
            streams[node] = op.stateful_batch(step_id, parts, partial(Gather, index, shards))
        else:
            change: Callable[[Any], Rows] = Rows.sort
            if isinstance(step, Map):
                change = partial(step.apply_for, wanted=keep) if keep else step.apply
            streams[node] = op.map(step_id, up, partial(_map, index, change, needs[0], keep))

    up = _merge("publish", [streams[node] for node in dict.fromkeys(outputs.values())])
    numbers = {name: number[node] for name, node in outputs.items()}
    return op.stateful_batch("publish", up, partial(Publish, numbers, revised))


def columns(outputs: Mapping[str, Node]) -> dict[Node, list[str] | None]:
    """Return the columns that are read of each stream of events. Intervals keep all of theirs."""
    nodes = walk(outputs.values())
    wanted = {node: {"time", "entity"} for node in nodes}
    for node in outputs.values():
        wanted[node].update(getattr(node, "kinds", ()))
    for node in reversed(nodes):
        for index, upstream in enumerate(node.inputs):
            wanted[upstream].update(_needs(node, index, list(wanted[node])))
    return {node: sorted(wanted[node]) if isinstance(node, Events) else None for node in nodes}


def input_columns(outputs: Mapping[str, Node]) -> dict[str, dict[str, type]]:
    """Return, for each input stream, the kind of each column that the outputs need of it."""
    needed: dict[str, dict[str, type]] = {}
    for node, names in columns(outputs).items():
        if isinstance(step := node.step, Input):
            kinds = {n: kind for n, kind in step.kinds.items() if n in (*step.key, *(names or ()))}
            needed.setdefault(step.stream, {}).update(kinds)
    return needed


def _needs(node: Node, index: int, wanted: Sequence[str] | None) -> list[str]:
    passed = wanted if node.step.passes and index == 0 and wanted else ()
    return sorted({"time", "entity", *node.step.reads, *passed})


def step_ids(nodes: Sequence[Node]) -> dict[Node, str]:
    """Name the steps. Recovery finds each step's state by its name."""
    # A map may present a fluent under the fluent's own name.
    fluents = Counter(
        n.name for n in nodes if not (isinstance(n, Events) or isinstance(n.step, Map))
    )
    for name, count in fluents.items():
        if count > 1:
            raise RuleError(f"{name}: two different fluents have this name. Rename one.")
    seen: Counter[str] = Counter()
    ids = {}
    for node in nodes:
        name = node.name.replace(".", "_")
        seen[name] += 1
        ids[node] = f"{name} #{seen[name]}"
    return ids


def _merge(step_id: str, ups: Sequence[Stream[Any]]) -> Stream[Any]:
    return ups[0] if len(ups) == 1 else op.merge(f"{step_id} inputs", *ups)


def _split(
    router: Router, node: int, step: Input, keep: Sequence[str] | None, batch: Batch
) -> list[tuple[str, tuple[int, Patch]]]:
    rows = step.take(batch.rows.get(step.stream), keep)
    return router.scatter(Patch(node, 0, batch.tick, NEVER, batch.tick.settled, rows, {}))


def _send(router: Router, to_all: bool, item: tuple[str, Patch]) -> list[Any]:
    return router.scatter(item[1], to_all)


def _map(
    node: int,
    change: Callable[[Any], Rows],
    needs: Sequence[str] | None,
    keep: Sequence[str] | None,
    item: tuple[str, Patch],
) -> tuple[str, Patch]:
    key, patch = item
    rows = change(patch.rows.keep(needs) if needs else patch.rows)
    return key, replace(patch, node=node, rows=rows.keep(keep) if keep else rows)
