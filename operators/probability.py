"""Fluents from uncertain events: the law of inertia, with probabilities."""

from collections.abc import Sequence
from numbers import Real

import numpy as np

from operators.columns.ordering import pack, run_starts
from operators.columns.rows import OPEN, SECOND, Rows, Text
from operators.fluents import brought_to, inertia, values_of
from operators.graph.nodes import (
    Duration,
    Kernel,
    Key,
    RuleError,
    Separable,
    State,
    Stretch,
    as_key,
    length,
    same_key,
    unknown,
)
from operators.graph.roles import Role
from operators.kernels.sums import to_fixed, to_float
from operators.rules.algebra import holds_for
from operators.rules.effects import Rule, initiated_at, terminated_at
from operators.rules.events import Events
from operators.rules.expressions import Condition, all_of, col
from operators.rules.fluent_node import Fluent, parts_of
from operators.rules.unnamed import nameable

_LONGEST = 90 * 86400 * SECOND
"""Any longer, and a probability in fixed point times its microseconds would overflow."""


class Probable(Fluent):
    probability: Events
    """Each `value` with its `probability`, just after each instant at which a rule applied."""


@nameable
def probable(
    name: str,
    *rules: Rule,
    threshold: float = 0.5,
    probability: str = "probability",
    per: str | Sequence[str] | None = None,
    smooth: Duration = 0,
    expiry: Duration | None = None,
) -> Probable:
    """A fluent that has a value while the probability of that is at least `threshold`.

    The rules are those of `inertia`, but each event happened only with the probability in its
    column `probability`, independently of the others. A stream with no such column is certain.

    With `smooth`, the value also holds from any event to one up to so much later, if its mean
    probability between them reaches the threshold. With `expiry`, all is forgotten of an entity
    so long after the last event to which a rule applied.
    """
    _check(name, rules, threshold, probability)
    key = same_key(name, [rule.events for rule in rules]) if per is None else as_key(per)
    values = values_of(name, rules, [], None)
    if values is None:
        raise RuleError(f"{name}: its values cannot come from a column. Write a rule for each.")
    most, forgets = length(name, smooth), OPEN if expiry is None else length(name, expiry, "expiry")
    if most > min(forgets, _LONGEST):
        raise RuleError(f"{name}: smooth can be no longer than expiry, nor than 90 days.")
    step = Chances(name, key, brought_to(name, key, rules), sorted({*values}), probability, forgets)
    kinds = {**dict.fromkeys(key, str), "value": str, "probability": float}
    if len(kinds) < len(key) + 2:
        raise RuleError(f"{name}: its entity cannot be called value or probability. Rename it.")
    chances = judged = Events(Role.CHANCES.of(name), key, kinds, step, step.inputs)
    likely = col("probability") >= threshold
    if most:
        smoothed = Smooth(most, threshold)
        judged = Events(Role.SMOOTHED.of(name), key, {**kinds, "mean": float}, smoothed, [chances])
        likely |= ~col("mean").is_missing()

    def held(name: str, value: str, own: Condition) -> Fluent:
        begins, ends = (
            initiated_at(judged, own & likely, value),
            terminated_at(judged, own & ~likely),
        )
        return inertia(name, begins, ends, deadline=expiry)

    if len(step.values) == 1:
        made = held(name, step.values[0], all_of([]))
    else:
        each = {v: held(Role.LIKELY.of(name, v), v, col("value") == v) for v in step.values}
        made = holds_for(name, **each)
    fluent = Probable(name, key, made.values, made.step, made.inputs)
    fluent.probability = chances
    return fluent


def _check(name: str, rules: Sequence[Rule], threshold: float, column: str) -> None:
    for rule in rules:
        if not isinstance(rule, Rule):
            raise RuleError(
                f"{name}: its rules are initiated_at(events, ...) and terminated_at(events, ...), "
                f"not {rule!r}. For a deadline, give expiry=seconds."
            )
    if not any(rule.initiates for rule in rules):
        raise RuleError(f"{name}: nothing initiates it. Give it an initiated_at rule.")
    if not (isinstance(threshold, Real) and 0 < float(threshold) <= 1):
        raise RuleError(f"{name}: threshold is above 0 and at most 1, not {threshold!r}.")
    if not isinstance(column, str):
        raise RuleError(f"{name}: probability is a column's name. Make the column with assign.")
    kinds = [rule.events.kinds[column] for rule in rules if column in rule.events.kinds]
    if not kinds:
        raise RuleError(
            f"{name}: its events have {unknown('column', column, rules[0].events.kinds)} "
            'Declare it, or name another with probability="...".'
        )
    if str in kinds:
        raise RuleError(f"{name}: {column} is text. Declare it as float.")


class Chances(Separable):
    """A value holds after an instant if it held or was initiated, and nothing then broke it."""

    def __init__(
        self,
        name: str,
        key: Key,
        rules: Sequence[Rule],
        values: list[str],
        column: str,
        expiry: int,
    ) -> None:
        self._name, self.key, self.rules = name, key, rules
        self.values, self.column, self.expiry = values, column, expiry
        self.inputs = list(dict.fromkeys(rule.events for rule in rules))
        terms = [term for r in rules for term in (r.condition, r.value) if term is not None]
        self.reads = frozenset({column}).union(*(term.reads for term in terms))

    def effects(self, events: Events, rows: Rows, value: str) -> Rows:
        """Return the events to which a rule applies, with the chance that each `begins` a value
        or `ends` it."""
        applies, begins, ends = np.zeros((3, len(rows)), bool)
        for rule in (rule for rule in self.rules if rule.events is events):
            fires = same = rule.condition.test(rows)
            if rule.value is not None:
                said = rule.value.column(rows)
                fires, same = fires & ~said.is_missing(), fires & said.is_in([value])
            applies |= fires
            begins |= same & rule.initiates
            ends |= fires & ~same if rule.initiates else same
        chance = rows[self.column] if self.column in events.kinds else np.ones(len(rows))
        for wrong in chance[applies & ((chance < 0) | (chance > 1))][:1]:
            raise RuleError(
                f"{self._name}: an event of {events.name} has the {self.column} {wrong:g}, which "
                "is not from 0 to 1. Scale it with assign, or leave such events out with where."
            )
        rows = rows.assign(begins=chance * (begins & ~ends), ends=chance * ends)
        return rows.filter(applies & ~np.isnan(chance))

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        latest, found = {}, []
        for value in self.values:
            each = (self.effects(e, r, value) for e, r in zip(self.inputs, inputs, strict=True))
            parts = [rows.keep(("entity", "time", "begins", "ends")) for rows in each]
            rows = self._after(Rows.concat([*parts, *([state[value]] if state else [])]))
            # What is remembered is carried on as one initiation, at the time of the last event.
            last = rows.filter(np.roll(run_starts(rows.entity.codes), -1))
            last = last.filter((last["probability"] > 0) & (last.time > stretch.stop - self.expiry))
            latest[value] = last.keep(("entity", "time")).assign(
                begins=last["probability"], ends=np.zeros(len(last))
            )
            found.append(rows.assign(value=Text.repeat(value, len(rows))))
        rows = Rows.concat(found).sort()
        return latest, rows.assign(**parts_of(rows.entity, self.key))

    def _after(self, rows: Rows) -> Rows:
        """Return the probability just after each instant."""
        # Floats must meet in one order, however the rows came: initiations first, the least first.
        rows = rows.take(np.lexsort((rows["begins"], rows["ends"], rows.time, rows.entity.codes)))
        afresh = run_starts(rows.entity.codes)
        afresh[1:] |= np.diff(rows.time) > self.expiry
        chance, after = 0.0, []
        columns = afresh.tolist(), rows["begins"].tolist(), rows["ends"].tolist()
        for new, begins, ends in zip(*columns, strict=True):
            chance = (begins if new else chance + (1 - chance) * begins) * (1 - ends)
            after.append(chance)
        rows = rows.keep(("entity", "time")).assign(probability=np.array(after, float))
        return rows.filter(np.roll(run_starts(rows.entity.codes, rows.time), -1))


class Smooth(Kernel):
    """Gives an event the best `mean` of the spans that cover the time just after it, where that
    reaches the threshold. A span goes from one event to another, at most `most` later."""

    passes = True
    reads = frozenset({"value", "probability"})

    def __init__(self, most: int, threshold: float) -> None:
        self.ahead = self.behind = most
        self.threshold = threshold

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows = inputs[0]
        group = rows.entity.codes * len(rows["value"].names) + rows["value"].codes
        order = group.argsort(kind="stable")
        group, time = group[order], rows.time[order]
        level, least = to_fixed(rows["probability"][order]), to_fixed(np.array([self.threshold]))
        # Differences of these sums are exact, even after an overflow.
        area = np.append(0, np.cumsum((level[:-1] - least) * np.diff(time)))
        keys, limits = pack((group, time), (group, time + self.ahead))
        reach = keys.searchsorted(limits, "right") - 1 - np.arange(len(rows))
        best, onward = np.full((2, len(rows)), np.nan)
        # From the longest spans down, `onward` has the best from each event of at least that many.
        for steps in range(reach.max(initial=0), 0, -1):
            first = np.flatnonzero(reach >= steps)
            excess = area[first + steps] - area[first]
            mean = self.threshold + to_float(excess) / (time[first + steps] - time[first])
            onward[first] = np.fmax(onward[first], np.where(excess >= 0, mean, np.nan))
            best[first + steps - 1] = np.fmax(best[first + steps - 1], onward[first])
        means = np.empty(len(rows))
        means[order] = best
        return state, rows.assign(mean=means)
