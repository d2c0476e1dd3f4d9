"""The field rules, wired as the data moves. Trust is layered, so that nothing judges itself."""

from dataclasses import dataclass

from flows.dublin.city.city import City
from flows.dublin.rules import paper
from flows.dublin.rules.field import bus_checks, buses, places, sensor_checks, sensors
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams
from operators import Condition, Events, Fluent, col, holds_after, holds_for, lasting, noise
from operators.noise import Opinion
from operators.rules.expressions import Testable
from operators.trailing import dated_back


@dataclass(frozen=True)
class _Side:
    """What one kind of source gives: its own rules, and its word on each place."""

    rules: Rules
    claims: Events
    opinion: Fluent


def field_rules(city: City, streams: Streams) -> Rules:
    at, policy = city.settings.field, city.settings.policy or "weigh"
    roadside = _sensors(city, streams) if "readings" in streams.present else None
    fleet = _buses(city, streams, roadside) if "buses" in streams.present else None
    sides = [side for side in (roadside, fleet) if side]
    fluents = [fluent for side in sides for fluent in side.rules.fluents]

    jam: Testable = sides[0].opinion["jam"]
    if roadside and fleet:
        of_sensors, of_buses = (Opinion(side.opinion, side.opinion["jam"]) for side in sides)
        differ = noise.disagreement("sides_differ", of_sensors, of_buses)
        fluents.append(places.episodes("source_disagreement", differ, at))
        jam = places.decided(of_sensors, of_buses, policy)
    congestion, probability = places.episodes("congestion", jam, at), None
    if policy == "weigh":
        weighed = noise.weigh("jam", [side.claims for side in sides], places.persistence(at))
        congestion = lasting("congestion", weighed.holds, at.shortest_episode)
        probability = weighed.probability
    return Rules(
        [*fluents, congestion],
        probability,
        roadside.rules.discarded_readings if roadside else None,
        fleet.rules.discarded_reports if fleet else None,
        [note for side in sides for note in side.rules.notes],
        {name: side.opinion for name, side in (("sensors", roadside), ("buses", fleet)) if side},
    )


def _sensors(city: City, streams: Streams) -> _Side:
    settings, at, period = city.settings, city.settings.field, city.settings.period
    readings = sensor_checks.self_checked(streams.readings, city, at)
    readings = sensor_checks.judged(sensor_checks.cross_checked(readings, city, at), at)
    # A reading describes the period that it ends.
    readings = sensors.claims(dated_back("periods", readings, period), city, at)
    fluents = [
        sensors.level("flow", readings, "flow", city),
        sensors.level("aggregate_count", readings, "count", city),
        sensors.flow_trend(readings, period, settings.thresholds),
    ]
    name, discarded, noisy = "scats_reported_congestion", None, None
    if settings.adaptive:
        heard, wrong = sensor_checks.heard(readings, period), sensor_checks.wrong_readings(readings)
        noisy = holds_for("noisy_scats", wrong & heard)
        silent = sensor_checks.silent(readings, heard, streams.distrusted, city)
        fluents += [
            sensor_checks.sensor_flow_noise(noisy, heard, city),
            noisy,
            sensor_checks.faulty_sensor(wrong, heard, silent),
        ]
        trusted = readings.where(~holds_after(wrong), "trusted readings")
    else:
        trusted = readings.assign(record=1)
    if (doubted := streams.doubted(noisy)) is None:
        fluents.append(sensors.shows_jam(name, readings, period, at))
    else:
        shown = sensors.shows_jam("sensor_shows_jam", readings, period, at)
        fluents.append(noise.discard(name, shown, during=doubted))
        discarded = holds_for("discarded_readings", shown & doubted)
    claims = places.sensors_claims(trusted, city)
    rules = Rules(fluents, discarded_readings=discarded, notes=sensors.notes(city))
    return _Side(rules, claims, places.opinion("sensors", claims, at.hint_odds, at))


def _buses(city: City, streams: Streams, roadside: _Side | None) -> _Side:
    at, thresholds, adaptive = city.settings.field, city.settings.thresholds, city.settings.adaptive
    moves = buses.movement(streams.buses, at)
    off_duty = buses.off_duty(moves, thresholds)
    punctuality = buses.punctuality(moves, off_duty, thresholds)
    lines = buses.line_punctuality(moves, punctuality, thresholds)
    style = paper.driving_style(streams.buses, thresholds)
    fluents = [punctuality, lines, style, paper.driving_quality(punctuality, style)]

    # A bus with a bad flag is still heard, by its movement. One with a bad position is not.
    checked = bus_checks.self_checked(moves, at)
    if not adaptive:
        checked = checked.assign(record=1)
    telling = checked.where(buses.HELD | (col("pace") >= at.free_speed), "held or free")
    position = bus_checks.wrong_position(checked, at) if adaptive else None
    heard = ~off_duty & ~position if position is not None else ~off_duty
    reports = places.near("buses at a place", telling.where(heard), city).by("place")
    held = places.held_up(reports, places.terminus(moves, city, at), at)
    witnesses = places.witnesses(held, at)
    claims = places.buses_claims(reports, held, witnesses, at)
    opinion = places.opinion("buses", claims, at.standing_odds, at)
    fluents.append(places.episodes("bus_reported_congestion", opinion["jam"], at))
    if position is None:
        return _Side(Rules(fluents), claims, opinion)

    witnessed: Condition = witnesses >= 2
    if roadside:
        witnessed |= roadside.opinion["jam"]
    false = bus_checks.false_congestion(checked, at)
    missed = bus_checks.missed_congestion(checked, held, witnessed, at)
    faulty = bus_checks.faulty_bus(position, false, missed)
    fluents += [holds_for("noisy_bus", faulty), faulty]
    lies = checked.where(paper.SAYS_CONGESTED & false & ~buses.HELD | buses.HELD & position)
    discarded = places.near("discarded reports", lies, city)
    return _Side(Rules(fluents, discarded_reports=discarded), claims, opinion)
