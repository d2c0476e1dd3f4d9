"""What the sensors say of the traffic. Readings here are dated at the start of their period."""

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.rules.field.sensor_checks import UNKNOWN, count, occupancy
from flows.dublin.rules.field.settings import FieldSettings
from flows.dublin.settings import Thresholds
from operators import Events, Expr, Fluent, apply, col, inertia, initiated_at, terminated_at, when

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


def claims(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading with its log `odds` of a jam, which are missing where it cannot tell."""
    most = capacity("count", city, at)
    served = apply(np.minimum, count / (at.blocked_flow * most), 1)
    limit = at.blocked_occupancy + served * (at.jam_occupancy - at.blocked_occupancy)
    by_occupancy = apply(
        np.clip, (occupancy - limit) / at.occupancy_scale, -at.clear_odds, at.sensor_odds
    )

    # A holiday is below the usual level too, so the flow must also have fallen suddenly. On the
    # first day, when nothing is usual yet, such a fall is only a hint.
    expected = apply(np.minimum, col("usual").otherwise(col("fell_from")), col("fell_from"))
    starved = (expected >= at.busy * most) & (count < at.starved * expected) & (count > 0)
    strength = when(col("usual").is_missing(), at.hint_odds, at.sensor_odds / 2)
    by_flow = when(starved, strength, UNKNOWN)
    return readings.assign(odds=by_occupancy.otherwise(by_flow))


def shows_jam(name: str, claims: Events, period: float, at: FieldSettings) -> Fluent:
    """A sensor's reading is more than a hint of a jam."""
    return inertia(
        name,
        initiated_at(claims, col("odds") > at.hint_odds),
        terminated_at(claims, col("odds").otherwise(0) <= at.hint_odds),
        deadline=STANDS * period,
    )


def notes(city: City) -> list[str]:
    """Say whose capacities are estimates."""
    unknown = len(city.locations.keys() - city.maximum("count").keys())
    if not unknown:
        return []
    return [
        f"{unknown} of {len(city.locations)} sensors have no max_flow or max_count, so their "
        "capacities were estimated from the busiest half hour so far."
    ]
