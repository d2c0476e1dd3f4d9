"""What each side says of a place, minute by minute, and the congestion that follows."""

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.field_settings import MINUTE, FieldSettings
from operators import (
    Events,
    Fluent,
    apply,
    close_gaps,
    col,
    holds_after,
    holds_for,
    inertia,
    initiated_at,
    lasting,
    noise,
    terminated_at,
    when,
)
from operators.columns.rows import Array
from operators.noise import Opinion
from operators.rules.expressions import Testable
from operators.trailing import Highest, Total, sample
from operators.worlds.weighing import in_hundredths, likeliest

odds = col("odds")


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
        initiated_at(claims, odds < 0, "clear"),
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
    # A place stays in doubt for one more block of claims, or a jam's end might not be believed.
    answers = likeliest("jam", claims, persistence(at), at.together * MINUTE)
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
        initiated_at(answers, value=apply(in_hundredths, shown, kind=str)),
        terminated_at(answers, chance < 0.05),
        deadline=at.expiry,
    )
    return noise.Weighed(congestion, probability)


def _tempered(chance: Array, doubt: Array) -> Array:
    """Weighing takes each minute as fresh evidence, though the errors of a source persist."""
    yes, no = chance.clip(0, 1) ** (1 / doubt), (1 - chance).clip(0, 1) ** (1 / doubt)
    return np.asarray(np.minimum(yes / (yes + no), 0.99))


def persistence(at: FieldSettings) -> noise.Persistence:
    return noise.Persistence(MINUTE, at.jam_lasts, at.clear_lasts, at.lag, at.expiry, at.together)
