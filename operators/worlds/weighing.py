"""The likeliest history of a yes-or-no question, from claims that may contradict each other.

The answer is a two-state chain that seldom changes. Each claim is an uncertain event, and possible
worlds choose among them. An entity costs nothing until some claim makes `yes` the likelier answer.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from operators.columns.ordering import run_starts
from operators.columns.rows import SECOND, Array, Rows, Text, micros
from operators.graph.nodes import Kernel, RuleError, State, Stretch, in_seconds, same_key
from operators.graph.roles import Role
from operators.kernels.sums import to_fixed, to_float
from operators.rules.events import Events, expect_events
from operators.rules.expressions import Mask, col
from operators.trailing import Highest, trailing
from operators.worlds import Event, OneOf, Weight, Worlds, detector
from operators.worlds.keyed import searched

_HUNDREDTHS = np.array([f"{step / 100:.2f}" for step in range(101)])
_SUREST = 30.0
"""Log odds beyond this would round to certainty."""


@dataclass(frozen=True)
class Persistence:
    """What is known of the answer before any claim. Times are in seconds."""

    every: float
    """Claims are made at the multiples of this."""
    yes_lasts: float
    """How long `yes` lasts, on average."""
    no_lasts: float
    lag: float
    """How long a choice stays open to later claims."""
    expiry: float
    """How long an answer stands with no claim."""
    together: int = 1
    """Up to so many claims in a row that lean one way are weighed as one, which costs less. The
    wait for them is part of `lag`."""

    def __post_init__(self) -> None:
        for name, given in vars(self).items():
            object.__setattr__(self, name, in_seconds(given))

    def chance(self, was: bool, seconds: float) -> float:
        """Return the probability of `yes` so long after an answer."""
        if seconds > self.expiry:
            was, seconds = False, self.every
        begins, ends = 1 / self.no_lasts, 1 / self.yes_lasts
        usual = begins / (begins + ends)
        return usual + (was - usual) * math.exp(-(begins + ends) * seconds)


def likeliest(name: str, claims: Sequence[Events], prior: Persistence, more: float = 0) -> Events:
    """For each doubtful instant, the `answer` (1 or 0) and the `probability` that it is right.

    Each claim has `odds`, the logarithm of how much likelier it is under `yes` than under `no`.
    An entity is in doubt for the prior's `expiry` after a claim in favour, and for `more` seconds.
    """
    if min(prior.every, prior.yes_lasts, prior.no_lasts, prior.expiry) <= 0 or prior.lag < 0:
        raise RuleError(f"{name}: the times in {prior} must be above 0 seconds.")
    wait = (prior.together - 1) * prior.every
    if not 0 <= wait <= prior.lag or (wait + prior.every > prior.expiry and wait):
        raise RuleError(f"{name}: {prior.together} claims together outlast the lag or the expiry.")
    expect_events(name, *claims)
    for each in claims:
        if col("odds").check(name, each.kinds) is str:
            raise RuleError(f"{name}: the odds of {each.name} must be a number.")
    key = same_key(name, claims)
    kinds = {**dict.fromkeys(key, str), "odds": float}
    pooled = Events(
        Role.CLAIMS.of(name), key, kinds, Pool(key, micros(prior.every), prior.together), claims
    )
    doubted = prior.expiry + more
    recent = trailing(Role.DOUBT.of(name), pooled, doubted, strongest=Highest(col("odds")))

    @detector(subscribes=["answer"], state=(False, -math.inf))
    def persists(state: tuple[bool, float], event: Event) -> tuple[object, list[Weight]]:
        was, since = state
        yes = prior.chance(was, (event.time - since) / SECOND)
        return (event.value, event.time), [Weight(yes if event.value else 1 - yes)]

    # Two states are all that there can be, so this search is never cut.
    lag = prior.lag - wait
    worlds = Worlds(
        [persists], window=int(lag // prior.every) + 2, max_lag=micros(lag), outputs=["answer"]
    )
    doubtful = recent.where(col("strongest") > 0, Role.IN_DOUBT.of(name))
    return searched(
        Role.LIKELIEST.of(name), doubtful, worlds, _alternatives, ("odds",), {"answer": float}
    )


def _alternatives(odds: float) -> OneOf:
    yes = 1 / (1 + math.exp(-max(-_SUREST, min(odds, _SUREST))))
    return OneOf(Event("answer", False, 1 - yes), Event("answer", True, yes))


class Pool(Kernel):
    """Adds up the odds of each instant, as those of independent witnesses.

    Then it adds up each run of instants that lean one way, within blocks of `together` steps.
    The likeliest history changes only where the claims do, so little is lost.
    """

    stateless = timeless = True

    def __init__(self, key: Sequence[str], every: int, together: int) -> None:
        self.reads, self.every, self.block = frozenset({*key, "odds"}), every, together * every
        self.ahead = self.behind = self.block - every

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows = Rows.concat([each.keep(("entity", "time", *self.reads)) for each in inputs])
        rows = rows.filter(~np.isnan(rows["odds"])).sort()
        rows = _summed(rows, run_starts(rows.entity.codes, rows.time))
        # Only claims a whole number of steps apart join, so that the wait covers them.
        keys = rows.time // self.block, rows.time % self.every, rows["odds"] > 0
        return state, _summed(rows, run_starts(rows.entity.codes, *keys))


def _summed(rows: Rows, starts: Mask) -> Rows:
    first = np.flatnonzero(starts)
    odds = np.add.reduceat(to_fixed(rows["odds"].clip(-_SUREST, _SUREST)), first)
    return rows.take(first).assign(odds=to_float(odds))


def in_hundredths(probability: Array) -> Text:
    return Text(np.rint(probability * 100).astype(np.int64), _HUNDREDTHS)
