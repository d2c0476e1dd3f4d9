"""Noise as one more fluent, and what to believe while it holds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from operators.columns.rows import Array
from operators.fluents import inertia
from operators.graph.roles import Part
from operators.interval_ops import restrict
from operators.rules.algebra import holds_for
from operators.rules.effects import initiated_at, terminated_at
from operators.rules.events import Events
from operators.rules.expressions import (
    Condition,
    Expr,
    Testable,
    Value,
    apply,
    as_condition,
    col,
    when,
)
from operators.rules.fluent_node import Fluent
from operators.rules.unnamed import nameable, unnamed
from operators.worlds.weighing import Persistence, in_hundredths, likeliest

__all__ = [
    "Opinion",
    "Persistence",
    "Weighed",
    "disagreement",
    "discard",
    "discounted",
    "prefer",
    "weigh",
]


@dataclass(frozen=True, eq=False)
class Opinion:
    """What one side says of a yes-or-no question. `says` counts only while it `speaks`."""

    speaks: Testable
    says: Testable

    @property
    def yes(self) -> Condition:
        return self.speaks.as_condition() & self.says

    @property
    def no(self) -> Condition:
        return self.speaks.as_condition() & ~self.says.as_condition()


@nameable
def disagreement(name: str, one: Opinion, other: Opinion) -> Fluent:
    """While both sides speak, and differ."""
    return holds_for(name, one.yes & other.no | one.no & other.yes)


@nameable
def discard(name: str, fluent: Fluent, during: Testable) -> Fluent:
    """The fluent, less the times when the noise holds."""
    return restrict(name, fluent, ~as_condition(during))


@nameable
def prefer(name: str, first: Opinion, second: Opinion) -> Fluent:
    """What the first side says, and what the second says while the first is silent."""
    return holds_for(name, first.yes | second.yes & ~first.speaks.as_condition())


@dataclass(frozen=True, eq=False)
class Weighed:
    holds: Fluent
    """While the likeliest history says yes."""
    probability: Fluent
    """The chance of yes, as a value from 0.01 to 1.00. There is none where nothing suggests it."""


def discounted(odds: Value, record: Value) -> Expr:
    """A claim's log odds, from a source that is sound with the probability `record`.

    An unsound source says yes or no at random, so a poor record caps how sure a claim can be.
    """
    return apply(_discounted, odds, record)


def _discounted(odds: Array, record: Array) -> Array:
    lean = np.tanh(odds / 2) * np.clip(record, 0, 1 - 1e-12)
    return np.asarray(2 * np.arctanh(lean))


@nameable
def weigh(name: str, claims: Sequence[Events], prior: Persistence) -> Weighed:
    """Believe each claim as far as its `odds` deserve, and choose the likeliest history.

    `odds` is the logarithm of how much likelier the claim is under yes than under no. It should be
    `discounted` by its source's track record. A missing one is no claim.
    """
    answers, yes = likeliest(name, claims, prior), col("answer") == 1
    chance = when(yes, col("probability"), 1 - col("probability"))
    return Weighed(
        inertia(
            name, initiated_at(answers, yes), terminated_at(answers, ~yes), deadline=prior.expiry
        ),
        inertia(
            unnamed("probability", claims) if isinstance(name, Part) else f"{name}_probability",
            initiated_at(answers, value=apply(in_hundredths, chance, kind=str)),
            terminated_at(answers, chance <= 0.005),
            deadline=prior.expiry,
        ),
    )
