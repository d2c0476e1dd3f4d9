"""Builds the Bytewax steps for a rule graph."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import bytewax.operators as op
from bytewax.dataflow import Stream

from operators.engine.exchange import Router
from operators.engine.plan import Plan
from operators.engine.plan import columns as columns
from operators.engine.plan import input_columns as input_columns
from operators.engine.publish import Answer, Publish
from operators.engine.rounds import FirstRound, Round, send, split
from operators.engine.stored import Labels
from operators.engine.window import Batch
from operators.graph.identity import manifest
from operators.graph.nodes import Node

SHARDS = 8
FIRST_STEP, STATE_STEP = "rules", "publish"
"""Bytewax finds the stored state by these names."""


def attach(
    batches: Stream[Batch],
    outputs: Mapping[str, Node],
    *,
    revised: Sequence[str] = (),
    reported: Sequence[str] = (),
    shards: int = SHARDS,
    locations: Mapping[str, str] | None = None,
    even: bool = True,
    parts: int = 1,
    resumable: bool = True,
    accept_changes: bool = False,
) -> Stream[tuple[str, Answer]]:
    """Run rules on the clock's batches, and give one `Answer` for each shard and tick.

    The fluents named in `revised` also give updates. Entities with the same value in `locations`
    share a shard. Each tick has one batch from each of `parts` readers. Stored state of other
    rules is refused, or with `accept_changes` kept for those that have not changed. A fluent
    that was `reported`, and is then gone, has its intervals closed.
    """
    plan = Plan(outputs, Router(shards, locations or {}, even))
    labels = Labels(plan, manifest(outputs) if resumable else None, reported)
    loaded: dict[int, Any] = {}

    parcels = op.flat_map("split", batches, partial(split, plan))
    work: Stream[Any] = op.stateful_batch(
        FIRST_STEP, parcels, partial(FirstRound, labels, parts, loaded, accept_changes)
    )
    for index in range(1, len(plan.rounds)):
        parcels = op.flat_map(f"exchange {index}", work, partial(send, plan, index))
        work = op.stateful_batch(f"round {index}", parcels, partial(_round, plan, index))
    publish = partial(Publish, labels, revised, loaded)
    return op.stateful_batch(STATE_STEP, work, publish)


def _round(plan: Plan, index: int, snapshot: Any) -> Round:
    return Round(plan, index, len(plan.router.keys))
