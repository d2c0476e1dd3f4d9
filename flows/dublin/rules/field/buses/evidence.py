"""What the vehicles that pass a place say of it: that they are held, slowed or free."""

import math

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.field_settings import DAY, MINUTE, FieldSettings
from flows.dublin.rules.field.buses.movement import CREEPING, LOSING, NEW_JOURNEY, WAITING
from flows.dublin.rules.paper import SAYS_CONGESTED
from operators import (
    Condition,
    Events,
    Expr,
    Fluent,
    apply,
    col,
    groups,
    inertia,
    initiated_at,
    noise,
    when,
)
from operators.learning import Average, learnt
from operators.trailing import Highest, Total, dated_back, sample
from spatial import close

odds, _USUAL = col("odds"), col("usual_pace")


def near(name: str, reports: Events, city: City) -> Events:
    return close(name, reports, city.close_places, column="place")


def terminus(slow: Events, city: City, at: FieldSettings) -> Fluent:
    """A line's journeys end at a place, or wait there to begin."""
    ends = slow.where(NEW_JOURNEY | WAITING).assign(route=col("previous_line").otherwise("none"))
    ends = dated_back("layovers", near("journey ends", ends, city), at.layover)
    per = ("place", "route")
    return inertia("terminus", initiated_at(ends), per=per, deadline=at.terminus_memory)


def against_usual(reports: Events, at: FieldSettings) -> Events:
    """Each report with the `usual_pace` of a clear road at its place, in its direction."""
    # One leg alone may be a position that catches up in a leap.
    rough = when(col("seconds") > col("gap"), col("rough_pace"), col("pace"))
    # A slow vehicle is seen more often at one place, so each sighting counts by its pace.
    reports = learnt(
        "usual pace",
        reports,
        every=at.expiry,
        memory=max(at.usual_days * DAY, at.expiry),
        apart=(col("heading"), 4),
        mean_pace=Average(rough, rough),
        fast_pace=Average(rough, rough * rough * rough),
    )
    # Hours of jam pull the first down, and a few wild positions push the second up.
    return reports.assign(usual_pace=apply(np.minimum, 1.5 * col("mean_pace"), col("fast_pace")))


def slowed(reports: Events, at: FieldSettings) -> Events:
    """The reports of vehicles that move, but far below the usual pace.

    A stop or a red light lowers the pace too, but the vehicle gets up to speed between them. So
    one that is `crawling` never does. Where nothing usually stops, one slow leg tells something.
    """
    limit = at.jam_speed * _USUAL
    crawling = (col("top_speed") < limit) & (col("pace") < 0.75 * limit)
    crawling &= col("pace") >= at.slow_speed
    braked = (at.open_speed <= _USUAL) & (col("leg_speed") < limit) & (col("leg_speed") > 0)
    return reports.where(crawling | braked, "slowed").assign(crawling=when(crawling, 1, 0))


def passing(reports: Events, at: FieldSettings) -> Events:
    """The reports of vehicles that keep up the usual pace. Where none is usual yet, none do."""
    speed = when(at.open_speed <= _USUAL, col("leg_speed"), col("pace"))
    return reports.where((speed >= at.free_speed) & (speed >= at.jam_speed * _USUAL), "passing")


def held_up(reports: Events, terminus: Fluent, at: FieldSettings) -> Events:
    """The reports of held buses. The likelier a layover is there, the more creeping it takes."""
    held = reports.assign(route=col("line").otherwise("none"))
    on_its_way = ~terminus & (_crept(at) | ~groups.some(terminus, "place"))
    queued = on_its_way | CREEPING & (col("crept") >= 2 * at.creeps)
    # One that has just pulled away was held somewhere else.
    return held.where(queued & (col("leg_speed") < at.free_speed), "held up")


def witnesses(held: Events, slowed: Events, at: FieldSettings) -> Expr:
    """How many buses have lately been held or slowed at a place."""
    # With no delay to go by, only its flag tells a standing bus from a parked one.
    rules = initiated_at(held, _crept(at) | LOSING | SAYS_CONGESTED), initiated_at(slowed)
    return groups.count(inertia("held", *rules, per=("place", "bus"), deadline=at.expiry), "place")


def buses_claims(
    held: Events, slowed: Events, passing: Events, witnesses: Expr, at: FieldSettings
) -> Events:
    """Each minute, the odds of a jam: those of the worst-off bus, less those that pass."""
    full = when(_crept(at) | (witnesses >= 2), at.bus_odds, when(LOSING, at.standing_odds, 0))
    waited = col("held_for") + when(SAYS_CONGESTED, at.flag_worth, 0)
    grown = apply(np.square, apply(np.minimum, waited / at.sure_after, 1))
    jams = held.assign(odds=noise.discounted(full * grown, col("record")))
    slow = slowed.assign(odds=when((col("crawling") == 1) | (witnesses >= 3), at.bus_odds, 0))
    clear = passing.assign(odds=-at.passing_odds)
    span = math.ceil(at.pace_span / MINUTE) * MINUTE
    minutes = sample(
        "buses at a place",
        [jams, slow, clear],
        span,
        MINUTE,
        jam=Highest(apply(np.maximum, odds, 0)),
        against=Total(apply(np.minimum, odds, 0)),
    )
    against = apply(np.maximum, col("against"), -at.most_passing_odds)
    # A pace describes the span that it ends.
    return dated_back(
        "buses at a place, dated back", minutes.assign(odds=col("jam") + against), span
    )


def _crept(at: FieldSettings) -> Condition:
    return col("crept") >= at.creeps
