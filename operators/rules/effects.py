"""The rules of a fluent under inertia: what events do to it, and what time does."""

from dataclasses import dataclass

from operators.graph.nodes import Duration, RuleError, in_seconds
from operators.rules.events import Events, expect_events
from operators.rules.expressions import Condition, Expr, Test, Value, all_of, as_expr
from operators.rules.fluent_node import TRUE


@dataclass(frozen=True, eq=False)
class Rule:
    """One `initiated_at` or `terminated_at`. A termination with no value ends any."""

    initiates: bool
    events: Events
    condition: Condition
    value: Expr | None


@dataclass(frozen=True)
class Deadline:
    """One `expires`. With no `value` it is for each one that has no deadline of its own."""

    seconds: float
    value: str | None = None
    then: str | None = None
    renewable: bool = True


def initiated_at(events: Events, when: Test | None = None, value: Value = TRUE) -> Rule:
    """Such an event gives the fluent this value, and so ends its others."""
    return _rule(True, events, when, value)


def terminated_at(events: Events, when: Test | None = None, value: Value | None = None) -> Rule:
    """Such an event ends this value of the fluent, or whichever it has."""
    return _rule(False, events, when, value)


def expires(
    seconds: Duration, value: str | None = None, *, then: str | None = None, renewable: bool = True
) -> Deadline:
    """So long after it is initiated, a value ends, or gives way to the value `then`.

    Initiating it again starts the time anew only if the deadline is `renewable`.
    """
    return Deadline(in_seconds(seconds), value, then, renewable)


def _rule(initiates: bool, events: Events, when: Test | None, value: Value | None) -> Rule:
    expect_events("initiated_at" if initiates else "terminated_at", events)
    if isinstance(value, str) and not value:
        raise RuleError(f"{events.name}: a value cannot be empty. To end one, use terminated_at.")
    condition = all_of([] if when is None else [when])
    return Rule(initiates, events, condition, None if value is None else as_expr(value))
