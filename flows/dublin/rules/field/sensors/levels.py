"""How much traffic passes each sensor. Readings here are dated at the start of their period."""

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.field_settings import FieldSettings
from flows.dublin.rules.field.sensors.checks import count, occupancy, speed
from flows.dublin.rules.field.sensors.usual_flow import knows_usual
from flows.dublin.settings import Thresholds
from operators import (
    Events,
    Expr,
    Fluent,
    apply,
    col,
    inertia,
    initiated_at,
    terminated_at,
)

# A reading stands for its own period and then, until the next comes, for one and a half more.
STANDS = 2.5


def capacity(amount: str, city: City, at: FieldSettings) -> Expr:
    """The given maximum, or else that of the busiest half hour so far."""
    minutes = city.settings.period / 60
    estimate = apply(np.fmax, col("peak"), at.least_capacity * minutes)
    given = col("sensor").look_up(city.maximum(amount), f"max_{amount}")
    return given.otherwise(estimate if amount == "count" else estimate / minutes)


def level(name: str, readings: Events, amount: str, city: City) -> Fluent:
    """Each reading is low, average or high for its sensor."""
    at = city.settings.thresholds
    share = col(amount) / capacity(amount, city, city.settings.field)
    return inertia(
        name,
        initiated_at(readings, share < at.low, "low"),
        initiated_at(readings, (share >= at.low) & (share < at.high), "average"),
        initiated_at(readings, share >= at.high, "high"),
        deadline=STANDS * city.settings.period,
    )


def flow_trend(readings: Events, period: float, at: Thresholds) -> Fluent:
    """A period had less traffic than the one before, or more."""
    falls = count < at.decreasing * col("last_count")
    rises = count > at.increasing * col("last_count")
    return inertia(
        "flow_trend",
        initiated_at(readings, falls, "decreasing"),
        initiated_at(readings, rises, "increasing"),
        initiated_at(readings, ~falls & ~rises, "steady"),
        deadline=STANDS * period,
    )


def learning(readings: Events, covers: Events, period: float, at: FieldSettings) -> Fluent:
    """A sensor does not yet know its `free_flow`, or else its `usual_flow` for this time."""
    measures = (occupancy.otherwise(0) > 0) | ~speed.is_missing() | ~col("mean_cover").is_missing()
    young = measures & col("free_cover").is_missing() & col("free_speed").is_missing()
    known, plain = knows_usual(at), col("closer") == 0
    return inertia(
        "learning",
        initiated_at(covers, young, "free_flow"),
        initiated_at(covers, ~young & ~known, "usual_flow"),
        terminated_at(covers, ~young & known),
        initiated_at(readings, plain & ~known, "usual_flow"),
        terminated_at(readings, plain & known),
        deadline=STANDS * period,
    )


def shows_jam(name: str, claims: Events, period: float, at: FieldSettings) -> Fluent:
    """A sensor's reading is more than a hint of a jam."""
    return inertia(
        name,
        initiated_at(claims, col("odds") > at.hint_odds),
        terminated_at(claims, col("odds").otherwise(0) <= at.hint_odds),
        deadline=STANDS * period,
    )


def notes(city: City) -> list[str]:
    """Say how long learning takes, and whose capacities are estimates."""
    at = city.settings.field
    found = [
        f"Each sensor learns its free flow from its first {at.learning_vehicles:g} vehicles in "
        "light traffic, and until then shows only plain jams. It has no unusual_flow until it has "
        f"seen that time of day on {at.learning_days} weekdays, or weekend days. "
        "The fluent `learning` holds meanwhile."
    ]
    if unknown := len(city.locations.keys() - city.maximum("count").keys()):
        found.append(
            f"{unknown} of {len(city.locations)} sensors have no max_flow or max_count, so their "
            "capacities were estimated from the busiest half hour so far."
        )
    return found
