"""What the sensors say of the traffic. Readings here are dated at the start of their period."""

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.rules.field.normal import UNKNOWN, count, cover, occupancy, speed
from flows.dublin.rules.field.sensor_checks import BLIND, STEADY
from flows.dublin.rules.field.settings import FieldSettings
from flows.dublin.settings import Thresholds
from operators import (
    Condition,
    Events,
    Expr,
    Fluent,
    apply,
    col,
    inertia,
    initiated_at,
    terminated_at,
    when,
)
from operators.columns.rows import Array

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


def unusual_flow(readings: Events, period: float, at: FieldSettings) -> Fluent:
    """Far less or far more traffic than is usual for the time and the kind of day.

    A reading begins it by a wide margin, and it lasts until one is nearly usual again.
    """
    seen, usual = col("recent_count"), col("expected")
    chance = apply(np.sqrt, usual / max(1, STEADY / period) + 1)
    margin = at.unusual_spreads * apply(np.fmax, col("spread"), chance)
    # A lively night is many times the usual, and still hardly any traffic.
    margin = apply(np.fmax, margin, col("peak") / 6)
    known, lowest, highest = _knows_usual(at), at.starved * usual, usual / at.starved**0.75
    low, high = (
        (seen < lowest) & (seen < usual - margin),
        (seen > highest) & (seen > usual + margin),
    )
    return inertia(
        "unusual",
        initiated_at(readings, known & low, "low"),
        initiated_at(readings, known & high, "high"),
        terminated_at(readings, ~known | (seen >= (lowest + usual) / 2), "low"),
        terminated_at(readings, ~known | (seen <= (highest + usual) / 2), "high"),
    )


def learning(readings: Events, period: float, at: FieldSettings) -> Fluent:
    """A sensor does not yet know its `free_flow`, or else its `usual_flow` for this time."""
    measures = (occupancy > 0) | (speed > 0)
    unfree = col("free_cover").is_missing() & col("free_speed").is_missing()
    young = unfree & (measures | ~col("light_occupancy").is_missing())
    unlearnt = when(young, "free_flow", when(_knows_usual(at), "", "usual_flow"))
    return inertia(
        "learning",
        initiated_at(readings, value=unlearnt),
        terminated_at(readings, unlearnt.is_missing()),
        deadline=STANDS * period,
    )


def _knows_usual(at: FieldSettings) -> Condition:
    # Days fade, so two of them add up to a little less.
    return col("days") >= at.learning_days - 0.75


def claims(readings: Events, city: City, at: FieldSettings) -> Events:
    """Each reading with its log `odds` of a jam each minute, which are missing if it cannot tell.

    A measured speed is the best evidence, and occupancy the next. A count alone is none.
    """
    period, vehicles, occupied = city.settings.period, col("recent_count"), col("recent_occupancy")

    def odds(share_of_free: Expr, scatter: float, sample: Expr) -> Expr:
        return apply(_slow_odds, share_of_free / at.jam_speed, scatter, sample) / (STEADY / 60)

    def capped(value: Expr) -> Expr:
        return apply(np.clip, value, -at.clear_odds, at.sensor_odds)

    timed = col("timed_vehicles")
    mean_speed = when(timed > 0, col("all_speeds") / timed, UNKNOWN)
    served = apply(np.minimum, count / (at.blocked_flow * capacity("count", city, at)), 1)
    readings = readings.assign(
        speed_share=mean_speed / col("free_speed"),
        cover_share=col("free_cover") / cover(occupied, vehicles, period),
        limit=at.blocked_occupancy + served * (at.jam_occupancy - at.blocked_occupancy),
    )
    # Slow vehicles on an empty road are lorries, and not a queue.
    thin = apply(np.maximum, at.dense_occupancy / occupied, 1)
    moving = odds(col("cover_share") * thin, at.cover_scatter, vehicles * max(1, STEADY / period))
    readings = readings.assign(
        by_speed=capped(odds(col("speed_share"), at.speed_scatter, timed)),
        by_cover=capped(moving),
        by_limit=capped((occupied - col("limit")) / at.occupancy_scale),
    )
    by_limit, stop_line = col("by_limit"), col("stop_line")
    blended = stop_line * by_limit + (1 - stop_line) * col("by_cover")
    # Until free flow is known, only a nearly empty or a nearly covered loop can tell.
    plain = (by_limit > 0) | (occupied < at.dense_occupancy) | (stop_line == 1)
    by_occupancy = when(by_limit > 0, apply(np.fmax, blended, by_limit), blended)
    by_occupancy = by_occupancy.otherwise(when(plain, by_limit, UNKNOWN))
    # A covered loop that counts nothing is a standstill only if a queue led up to it.
    hung = BLIND & (col("queued").otherwise(0) < at.blocked_occupancy)
    return readings.assign(odds=when(hung, UNKNOWN, col("by_speed").otherwise(by_occupancy)))


def _slow_odds(share_of_limit: Array, scatter: Array, vehicles: Array) -> Array:
    """The log odds that traffic is below the limit. One vehicle alone may be off by a fifth."""
    return np.asarray(-np.log(share_of_limit) / np.sqrt(scatter**2 + 0.2**2 / vehicles.clip(1)))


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
