"""What each side says of a place, minute by minute, and the congestion that follows."""

import math

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.rules.field.buses import CREEPING, LOSING, NEW_JOURNEY, WAITING
from flows.dublin.rules.field.settings import DAY, FieldSettings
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
    holds_after,
    holds_for,
    inertia,
    initiated_at,
    lasting,
    noise,
    terminated_at,
    when,
)
from operators.columns.rows import Array, Text
from operators.learning import Average, learnt
from operators.noise import Opinion
from operators.rules.expressions import Testable
from operators.trailing import Highest, Total, dated_back, sample
from operators.worlds.weighing import likeliest

MINUTE = 60
odds, _USUAL = col("odds"), col("usual_pace")
_HUNDREDTHS = np.array([f"{step / 100:.2f}" for step in range(101)])


def near(name: str, reports: Events, city: City) -> Events:
    return reports.relate(name, "place", city.close_places, "lon", "lat")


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
    # A slow vehicle reports more often from one place, so each report counts by the metres.
    metres = rough * col("gap")
    reports = learnt(
        "usual pace",
        reports,
        every=at.expiry,
        memory=max(at.usual_days * DAY, at.expiry),
        apart=(col("heading"), 4),
        mean_pace=Average(rough, metres),
        fast_pace=Average(rough, metres * rough * rough),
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


def weighed(claims: list[Events], at: FieldSettings) -> noise.Weighed:
    """Congestion, and its probability. That is a half or more exactly while congestion holds."""
    answers = likeliest("jam", claims, persistence(at))
    chance = when(col("answer") == 1, col("probability"), 1 - col("probability"))
    answers, chance = answers.assign(chance=apply(_tempered, chance, at.doubt)), col("chance")
    likely = inertia(
        "jam",
        initiated_at(answers, chance >= 0.5),
        terminated_at(answers, chance < 0.5),
        deadline=at.expiry,
    )
    congestion = lasting("congestion", likely, at.shortest_episode)
    # A spell that is too short for an episode is not likely to have been one.
    shown = when(holds_after(congestion), chance, apply(np.minimum, chance, 0.49))
    probability = inertia(
        "jam_probability",
        initiated_at(answers, value=apply(_rounded, shown, kind=str)),
        terminated_at(answers, chance < 0.025),
        deadline=at.expiry,
    )
    return noise.Weighed(congestion, probability)


def _tempered(chance: Array, doubt: Array) -> Array:
    """Weighing takes each minute as fresh evidence, though the errors of a source persist."""
    yes, no = chance.clip(0, 1) ** (1 / doubt), (1 - chance).clip(0, 1) ** (1 / doubt)
    return np.asarray(np.minimum(yes / (yes + no), 0.99))


def _rounded(probability: Array) -> Text:
    return Text(np.rint(probability * 100).astype(np.int64), _HUNDREDTHS)


def _crept(at: FieldSettings) -> Condition:
    return col("crept") >= at.creeps


def persistence(at: FieldSettings) -> noise.Persistence:
    return noise.Persistence(MINUTE, at.jam_lasts, at.clear_lasts, at.lag, at.expiry, at.together)
