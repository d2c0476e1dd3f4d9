"""What each side says of a place, minute by minute, and the congestion that follows."""

import math

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.rules.field.buses import CREEPING, HELD, LOSING, NEW_JOURNEY, WAITING
from flows.dublin.rules.field.settings import FieldSettings
from flows.dublin.rules.paper import SAYS_CONGESTED
from operators import (
    Condition,
    Events,
    Expr,
    Fluent,
    apply,
    close_gaps,
    col,
    groups,
    holds_for,
    inertia,
    initiated_at,
    lasting,
    noise,
    when,
)
from operators.noise import Opinion
from operators.rules.expressions import Testable
from operators.trailing import Highest, Total, dated_back, sample

MINUTE = 60
odds = col("odds")


def near(name: str, reports: Events, city: City) -> Events:
    return reports.relate(name, "place", city.close_places, "lon", "lat")


def terminus(moves: Events, city: City, at: FieldSettings) -> Fluent:
    """A line's journeys end at a place, or wait there to begin."""
    ends = moves.where(NEW_JOURNEY | WAITING).assign(route=col("previous_line").otherwise("none"))
    ends = dated_back("layovers", near("journey ends", ends, city), at.layover)
    per = ("place", "route")
    return inertia("terminus", initiated_at(ends), per=per, deadline=at.terminus_memory)


def held_up(reports: Events, terminus: Fluent, at: FieldSettings) -> Events:
    """The reports of held buses. The likelier a layover is there, the more creeping it takes."""
    held = reports.where(HELD).assign(route=col("line").otherwise("none"))
    on_its_way = ~terminus & (_crept(at) | ~groups.some(terminus, "place"))
    return held.where(on_its_way | CREEPING & (col("crept") >= 2 * at.creeps), "held up")


def witnesses(held: Events, at: FieldSettings) -> Expr:
    """How many buses have lately been held at a place."""
    # With no delay to go by, only its flag tells a standing bus from a parked one.
    witness = initiated_at(held, _crept(at) | LOSING | SAYS_CONGESTED)
    return groups.count(inertia("held", witness, per=("place", "bus"), deadline=at.expiry), "place")


def buses_claims(reports: Events, held: Events, witnesses: Expr, at: FieldSettings) -> Events:
    """Each minute, the odds of a jam: those of the longest-held bus, less those that pass."""
    full = when(_crept(at) | (witnesses >= 2), at.bus_odds, when(LOSING, at.standing_odds, 0))
    waited = col("held_for") + when(SAYS_CONGESTED, at.flag_worth, 0)
    grown = apply(np.square, apply(np.minimum, waited / at.sure_after, 1))
    jams = held.assign(odds=noise.discounted(full * grown, col("record")))
    passes = reports.where(col("pace") >= at.free_speed, "passing")
    clear = passes.assign(odds=noise.discounted(-at.passing_odds, col("record")))
    span = math.ceil(at.pace_span / MINUTE) * MINUTE
    minutes = sample(
        "buses at a place",
        [jams, clear],
        span,
        MINUTE,
        jam=Highest(apply(np.maximum, odds, 0)),
        against=Total(apply(np.minimum, odds, 0)),
    )
    against = apply(np.maximum, col("against"), -at.most_passing_odds)
    # A pace describes the span that it ends.
    return dated_back("paces", minutes.assign(odds=col("jam") + against), span)


def sensors_claims(readings: Events, city: City) -> Events:
    """Each minute, the odds of a jam at the worst approach.

    The last readings stand in for those that have not come yet.
    """
    period = city.settings.period
    spread = readings.relate("readings at a place", "place", city.places_of_sensors, "sensor")
    minutes = sample(
        "sensors at a place",
        spread.assign(odds=noise.discounted(odds, col("record"))).by("place"),
        2 * period,
        MINUTE,
        current=Highest(odds, within=period),
        fresh=Total(1, within=period),
        earlier=Highest(odds),
    )
    return minutes.assign(odds=when(col("fresh") > 0, col("current"), col("earlier")))


def opinion(side: str, claims: Events, least: float, at: FieldSettings) -> Fluent:
    """`jam` while a side's odds are above `least`, and `clear` while they are against."""
    return inertia(
        f"{side}_opinion",
        initiated_at(claims, odds > least, "jam"),
        initiated_at(claims, odds <= 0, "clear"),
        deadline=at.expiry,
    )


def episodes(name: str, condition: Testable, at: FieldSettings) -> Fluent:
    """A condition as a person would tell it: with no brief gaps, and no brief spells."""
    joined = close_gaps(f"{name} joined", holds_for(f"{name} seen", condition), at.longest_gap)
    return lasting(name, joined, at.shortest_episode)


def decided(sensors: Opinion, buses: Opinion, policy: str) -> Testable:
    """What the sides that speak say. While they disagree, the policy decides."""
    if policy == "discard":
        return sensors.yes & ~buses.no | buses.yes & ~sensors.no
    first, second = (buses, sensors) if policy == "prefer_buses" else (sensors, buses)
    return noise.prefer("preferred", first, second)


def _crept(at: FieldSettings) -> Condition:
    return col("crept") >= at.creeps


def persistence(at: FieldSettings) -> noise.Persistence:
    return noise.Persistence(MINUTE, at.jam_lasts, at.clear_lasts, at.lag, at.expiry, at.together)
