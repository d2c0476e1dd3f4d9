"""Interval algebra on fluents, in RTEC's words."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from operators.columns.ordering import pack
from operators.columns.rows import Rows, Spans, Text
from operators.graph.nodes import (
    Duration,
    Kernel,
    RuleError,
    State,
    Stretch,
    length,
    same_key,
    unknown,
)
from operators.graph.roles import Role
from operators.kernels import spans
from operators.kernels.allen import MODES, RELATIONS, Mode, Relation, combined, related
from operators.rules import entities
from operators.rules.algebra import holds_for
from operators.rules.expressions import Testable, all_of, any_of
from operators.rules.fluent_node import Fluent, expect_fluents
from operators.rules.joins import join
from operators.rules.unnamed import nameable


@nameable
def union_all(name: str, fluents: Sequence[Testable]) -> Fluent:
    """While any of the fluents holds."""
    return holds_for(name, any_of(fluents))


@nameable
def intersect_all(name: str, fluents: Sequence[Testable]) -> Fluent:
    """While all of the fluents hold."""
    return holds_for(name, all_of(fluents))


@nameable
def relative_complement_all(name: str, fluent: Testable, others: Sequence[Testable]) -> Fluent:
    """While `fluent` holds and none of the others does."""
    return holds_for(name, all_of([fluent, ~any_of(others)]))


@nameable
def complement_all(name: str, fluents: Sequence[Testable]) -> Fluent:
    """While none of the fluents holds, which includes the time before any has."""
    return holds_for(name, ~any_of(fluents))


@nameable
def restrict(name: str, fluent: Fluent, to: Testable) -> Fluent:
    """The fluent, with its own values, but only while a condition is true."""
    expect_fluents(name, fluent)
    if fluent.values is not None:
        return holds_for(name, **{value: fluent[value] & to for value in fluent.values})
    mask = holds_for(Role.APPLIES.of(name), fluent & to)
    return Fluent(name, same_key(name, [fluent, mask]), None, Restrict(), [fluent, mask])


@nameable
def allen(
    name: str,
    relation: Relation,
    source: Testable,
    target: Testable,
    mode: Mode,
    within: Duration,
    *,
    tick: Duration = 0,
) -> Fluent:
    """The intervals of `source` that have one of Allen's relations to some of `target`.

    `mode` says what is made of them and of those targets. A relation shows only afterwards, so
    `within` bounds the wait: the seconds from the earlier start to the end of the source or, for
    `before`, to the start of the target. One side may be about a part of the other's entity.

    With RTEC's `tick`, two intervals meet when they share one tick, and those that only touch are
    one before the other.
    """
    for what, given, known in (("relation", relation, RELATIONS), ("mode", mode, MODES)):
        if given not in known:
            raise RuleError(f"{name}: {unknown(what, given, known)}")
    sides = [holds_for(Role.SOURCE.of(name), source), holds_for(Role.TARGET.of(name), target)]
    step = Allen(relation, length(name, within), length(name, tick))
    whole = max(sides, key=lambda side: len(side.key))
    if any(set(side.key) < set(whole.key) for side in sides):
        # A member's intervals stay whole, as far back as they can be related to its pair's.
        pairs = entities.known(Role.PAIRS_KNOWN.of(name), whole.key, [whole], step.within + 1)
        sides = [s if s is whole else join(s.part(Role.IN_PAIRS), pairs, s) for s in sides]
    both = Fluent(Role.RELATED.of(name), same_key(name, sides), ("source", "target"), step, sides)
    return holds_for(name, combined(mode, both["source"], both["target"]))


class Allen(Kernel):
    """Gives the related intervals of its two inputs, with the values `source` and `target`."""

    def __init__(self, relation: Relation, within: int, tick: int) -> None:
        self.relation, self.tick = relation, tick
        self.within = self.ahead = self.behind = within

    def advance(
        self, state: State, inputs: Sequence[Spans], stretch: Stretch
    ) -> tuple[State, Rows]:
        source, target = inputs
        sources, targets = related(self.relation, source, target, self.within, self.tick)
        # A target may last until its partner is long out of sight.
        held = state.get("targets", Spans.empty())
        new, old = (text.codes for text in Text.unify([target.entity, held.entity]))
        now, before = pack((new, target.start), (old, held.start))
        source, target = source.filter(sources), target.filter(targets | np.isin(now, before))
        named = [
            spans.assign(value=Text.repeat(value, len(spans)))
            for value, spans in (("source", source), ("target", target))
        ]
        held = target.filter((target.start <= stretch.stop) & (target.end > stretch.stop))
        return {"targets": held}, Spans.concat(named).regroup()


class Restrict(Kernel):
    stateless = timeless = True

    def advance(self, state: State, inputs: Sequence[Any], stretch: Stretch) -> tuple[State, Rows]:
        return state, spans.during(*inputs)
