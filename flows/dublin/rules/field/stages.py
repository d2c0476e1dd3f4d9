"""The stages of the field rules, which `flows/dublin_flow.py` wires together.

Trust is layered, so that nothing judges itself: sensors are checked first, and buses after them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from flows.dublin.city.city import City
from flows.dublin.rules import paper
from flows.dublin.rules.field import places
from flows.dublin.rules.field.buses import checks as bus_checks
from flows.dublin.rules.field.buses import evidence, movement
from flows.dublin.rules.field.sensors import checks as sensor_checks
from flows.dublin.rules.field.sensors import cover_checks, free_flow, levels, usual_flow
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams
from operators import (
    Condition,
    Events,
    Fluent,
    col,
    holds_after,
    holds_for,
    noise,
    restrict,
)
from operators.noise import Opinion
from operators.rules.expressions import Testable
from operators.trailing import dated_back


@dataclass(frozen=True)
class Side:
    """What one kind of source gives: its own rules, and its word on each place."""

    name: str
    rules: Rules
    claims: Events
    opinion: Fluent


def check_readings(city: City, streams: Streams) -> Events:
    """Each reading beside its sensor's past and its neighbours, with the fault that it shows."""
    at = city.settings.field
    readings = sensor_checks.self_checked(streams.readings, city, at)
    readings = sensor_checks.cross_checked(usual_flow.with_usual_flow(readings, city, at), city, at)
    # A reading describes the period that it ends.
    return dated_back("periods", cover_checks.worth_a_look(readings), city.settings.period)


def traffic_levels(city: City, readings: Events) -> list[Fluent]:
    """How much traffic passes each sensor."""
    return [
        levels.level("flow", readings, "flow", city),
        levels.level("aggregate_count", readings, "count", city),
        levels.flow_trend(readings, city.settings.period, city.settings.thresholds),
    ]


def judge_covers(city: City, readings: Events) -> Events:
    """The readings that have more than a count, against their sensor's free flow."""
    at, period = city.settings.field, city.settings.period
    covers = readings.where(col("closer") == 1, "covers")
    covers = free_flow.with_free_flow(covers, city, at, **cover_checks.long_runs(period, at))
    covers = cover_checks.judged(free_flow.with_recent(covers, period, at), period, at)
    return free_flow.with_odds(covers, city, at)


def hear_sensors(city: City, streams: Streams, readings: Events, covers: Events) -> Side:
    """Which sensors are faulty or still learning, and what the others say of each place."""
    settings, at, period = city.settings, city.settings.field, city.settings.period
    name, discarded, noisy = "scats_reported_congestion", None, None
    heard, unusual = sensor_checks.heard(readings, period), usual_flow.unusual(readings, period, at)
    learning = levels.learning(readings, covers, period, at)
    telling = covers.where(~col("odds").is_missing(), "telling readings")
    knows = heard & ~learning["usual_flow"]
    if settings.adaptive:
        wrong = sensor_checks.wrong_readings(readings, covers, at)
        noisy = holds_for("noisy_scats", wrong & heard)
        silent = sensor_checks.silent(readings, heard, streams.distrusted, city)
        fluents = [
            restrict("unusual_flow", unusual, knows & ~wrong),
            learning,
            sensor_checks.sensor_flow_noise(noisy, heard, city),
            noisy,
            sensor_checks.faulty_sensor(wrong, silent),
        ]
        trusted = telling.where(~holds_after(wrong), "trusted readings")
    else:
        fluents = [restrict("unusual_flow", unusual, knows), learning]
        trusted = telling.assign(record=1)
    if (doubted := streams.doubted(noisy)) is None:
        fluents.append(levels.shows_jam(name, covers, period, at))
    else:
        shown = levels.shows_jam("sensor_shows_jam", covers, period, at)
        fluents.append(noise.discard(name, shown, during=doubted))
        discarded = holds_for("discarded_readings", shown & doubted)
    claims = places.sensors_claims(trusted, city)
    rules = Rules(fluents, discarded_readings=discarded, notes=levels.notes(city))
    return Side("sensors", rules, claims, places.opinion("sensors", claims, at.hint_odds, at))


def follow_buses(city: City, streams: Streams) -> tuple[Events, Fluent]:
    """Each report with how its bus moves, and when each bus is off duty."""
    moves = movement.movement(streams.buses, city.settings.field)
    slow = movement.dawdling(moves, city.settings.field)
    return moves, movement.off_duty(moves, slow, city.settings)


def service_quality(city: City, streams: Streams, moves: Events, off_duty: Fluent) -> list[Fluent]:
    """How buses and lines keep time, and how each bus is driven."""
    at = city.settings.thresholds
    punctuality = movement.punctuality(moves, off_duty, city.settings)
    lines = movement.line_punctuality(moves, punctuality, at)
    style = paper.driving_style(streams.buses, at)
    return [punctuality, lines, style, paper.driving_quality(punctuality, style)]


def hear_buses(city: City, moves: Events, off_duty: Fluent, roadside: Side | None) -> Side:
    """Which buses are faulty, and what the others say of each place."""
    at, adaptive = city.settings.field, city.settings.adaptive
    checked = bus_checks.self_checked(movement.dawdling(moves, at), at)
    if not adaptive:
        checked = checked.assign(record=1)
    position = bus_checks.wrong_position(checked, at) if adaptive else None
    # A bus with a bad flag is still heard, by its movement. One with a bad position is not.
    heard = ~off_duty & ~position if position is not None else ~off_duty
    if "off_road" in moves.kinds:
        heard &= col("off_road") == 0

    waiting = evidence.near("held at a place", checked.where(movement.HELD).where(heard), city)
    held = evidence.held_up(waiting.by("place"), evidence.terminus(checked, city, at), at)
    moving = evidence.near("buses at a place", movement.sightings(moves, at).where(heard), city)
    moving = evidence.against_usual(moving.by("place"), at)
    slowed = evidence.slowed(moving, at)
    witnesses = evidence.witnesses(held, slowed, at)
    claims = evidence.buses_claims(held, slowed, evidence.passing(moving, at), witnesses, at)
    opinion = places.opinion("buses", claims, at.standing_odds, at)
    fluents = [places.episodes("bus_reported_congestion", opinion["jam"], at)]
    if position is None:
        return Side("buses", Rules(fluents), claims, opinion)

    witnessed: Condition = witnesses >= 2
    if roadside:
        witnessed |= roadside.opinion["jam"]
    false = bus_checks.false_congestion(checked, at)
    missed = bus_checks.missed_congestion(checked, held, witnessed, at)
    faulty = bus_checks.faulty_bus(position, false, missed)
    fluents += [holds_for("noisy_bus", faulty), faulty]
    lies = checked.where(paper.SAYS_CONGESTED & false & ~movement.HELD | movement.HELD & position)
    discarded = evidence.near("discarded reports", lies, city)
    return Side("buses", Rules(fluents, discarded_reports=discarded), claims, opinion)


def fuse(city: City, fluents: Sequence[Fluent], roadside: Side | None, fleet: Side | None) -> Rules:
    """Decide on congestion from what the sides say, and report it with all the other fluents."""
    at, policy = city.settings.field, city.settings.policy or "weigh"
    sides = [side for side in (roadside, fleet) if side]
    fluents = [*fluents, *(fluent for side in sides for fluent in side.rules.fluents)]

    jam: Testable = sides[0].opinion["jam"]
    if roadside and fleet:
        of_sensors, of_buses = (Opinion(side.opinion, side.opinion["jam"]) for side in sides)
        differ = noise.disagreement("sides_differ", of_sensors, of_buses)
        fluents.append(places.episodes("source_disagreement", differ, at))
        jam = places.decided(of_sensors, of_buses, policy)
    congestion, probability = places.episodes("congestion", jam, at), None
    if policy == "weigh":
        weighed = places.weighed([side.claims for side in sides], at)
        congestion, probability = weighed.holds, weighed.probability
    return Rules(
        [*fluents, congestion],
        probability,
        roadside.rules.discarded_readings if roadside else None,
        fleet.rules.discarded_reports if fleet else None,
        [note for side in sides for note in side.rules.notes],
        {side.name: side.opinion for side in sides},
    )
