"""The rules of Artikis et al. (2013), to the letter. The numbers in brackets are the paper's."""

import spatial
from flows.dublin.city.city import City
from flows.dublin.settings import Thresholds
from operators import (
    Condition,
    Events,
    Fluent,
    apply,
    col,
    consecutive,
    groups,
    holds_for,
    inertia,
    initiated_at,
    intersect_all,
    noise,
    terminated_at,
    union_all,
)
from operators.noise import Opinion

SAYS_CONGESTED, SAYS_CLEAR = col("congestion") == 1, col("congestion") == 0


def level(name: str, readings: Events, amount: str, city: City, at: Thresholds) -> Fluent:
    """Each reading is low, average or high for its sensor."""
    share = col(amount) / col("sensor").look_up(city.maximum(amount), f"max_{amount}")
    return inertia(
        name,
        initiated_at(readings, share < at.low, "low"),
        initiated_at(readings, (share >= at.low) & (share < at.high), "average"),
        initiated_at(readings, share >= at.high, "high"),
    )


def flow_trend(readings: Events, period: float, at: Thresholds) -> Fluent:
    """Two readings in a row show a trend, from the time of the first (rule 1)."""
    gap = at.shortest_gap * period, at.longest_gap * period
    measured = readings.where(~col("flow").is_missing())
    pairs = consecutive("two readings", measured, "flow", gap=gap, dated="first")
    falls = col("next_flow") < at.decreasing * col("flow")
    rises = col("next_flow") > at.increasing * col("flow")
    return inertia(
        "flow_trend",
        initiated_at(pairs, falls, "decreasing"),
        initiated_at(pairs, rises, "increasing"),
        initiated_at(pairs, ~falls & ~rises, "steady"),
    )


def sensor_flow_noise(trend: Fluent, city: City) -> Fluent:
    """Of two neighbours, one is increasing and the other decreasing."""
    rising = groups.some(trend["increasing"], ("a", "b"), city.neighbours)
    falling = groups.some(trend["decreasing"], ("a", "b"), city.neighbours)
    return intersect_all("sensor_flow_noise", [rising, falling])


def noisy_scats(flow_noise: Fluent, city: City) -> Fluent:
    """A sensor contradicts any of its neighbours."""
    return holds_for("noisy_scats", groups.some(flow_noise, "sensor", city.neighbours))


def scats_reported_congestion(flow: Fluent, count: Fluent, noisy: Fluent | None) -> Fluent:
    """Little traffic passes a sensor (rule 2) that its neighbours do not contradict (rule 2')."""
    name, low = "scats_reported_congestion", [flow["low"], count["low"]]
    if noisy is None:
        return intersect_all(name, low)
    return noise.discard(name, intersect_all("quiet", low), during=noisy)


def discarded_readings(flow: Fluent, count: Fluent, noisy: Fluent | None) -> Fluent | None:
    """What rule 2' takes away from rule 2."""
    if noisy is None:
        return None
    return intersect_all("discarded_readings", [flow["low"], count["low"], noisy])


def noisy_bus(by_sensor: Events, sensor_congested: Fluent) -> Fluent:
    """A bus reports congestion that a close sensor does not, until it next agrees with one."""
    agrees = SAYS_CONGESTED & sensor_congested | SAYS_CLEAR & ~sensor_congested
    return inertia(
        "noisy_bus",
        initiated_at(by_sensor, SAYS_CONGESTED & ~sensor_congested),
        terminated_at(by_sensor, agrees),
    )


def trusted_reports(by_place: Events, noisy: Fluent | None) -> Events:
    """What buses say of a place, unless they are noisy."""
    speaks: Condition = ~col("congestion").is_missing()
    return by_place.where(speaks if noisy is None else speaks & ~noisy, "trusted reports")


def discarded_reports(by_place: Events, noisy: Fluent | None) -> Events | None:
    """The reports of congestion that are not trusted."""
    return None if noisy is None else by_place.where(SAYS_CONGESTED & noisy, "discarded reports")


def bus_reported_congestion(reports: Events) -> Fluent:
    """The latest close bus said so."""
    return inertia(
        "bus_reported_congestion",
        initiated_at(reports, SAYS_CONGESTED),
        terminated_at(reports, SAYS_CLEAR),
        per="place",
    )


def buses_opinion(reports: Events, congested: Fluent, at: Thresholds) -> Opinion:
    """The buses speak of a place for a while after one has passed it."""
    passed = initiated_at(reports)
    return Opinion(
        inertia("bus_passed", passed, per="place", deadline=at.opinion_deadline), congested
    )


def sensors_opinion(
    flow: Fluent, count: Fluent, noisy: Fluent | None, congested: Fluent, city: City
) -> Opinion:
    """The sensors speak of a place while a close one has a level and is not noisy."""
    heard = holds_for("sensor_heard", flow | count if noisy is None else (flow | count) & ~noisy)
    return Opinion(
        groups.some(heard, "place", city.sensors_at_places),
        groups.some(congested, "place", city.sensors_at_places),
    )


def congestion(sensors: Opinion, buses: Opinion, policy: str, disagreement: Fluent) -> Fluent:
    """What the sides that speak say. While they disagree, the policy decides."""
    if policy == "discard":
        either = union_all("reported_congestion", [sensors.yes, buses.yes])
        return noise.discard("congestion", either, during=disagreement)
    first, second = (buses, sensors) if policy == "prefer_buses" else (sensors, buses)
    return noise.prefer("congestion", first, second)


def punctuality(buses: Events, at: Thresholds, deadline: float | None = None) -> Fluent:
    """Each report is early, punctual or late."""
    delay = col("delay")
    return inertia(
        "punctuality",
        initiated_at(buses, delay < at.early, "early"),
        initiated_at(buses, (delay >= at.early) & (delay < at.late), "punctual"),
        initiated_at(buses, delay >= at.late, "late"),
        deadline=deadline,
    )


def line_punctuality(buses: Events, punctuality: Fluent, at: Thresholds) -> Fluent:
    """Enough of the buses that are on a line are punctual."""
    on_line = inertia("on_line", initiated_at(buses, value=col("line")), deadline=at.line_deadline)
    running = groups.count(on_line, "line", among=on_line)
    enough = groups.count(punctuality["punctual"], "line", among=on_line) >= at.line_share * running
    return holds_for("line_punctuality", punctual=(running > 0) & enough, non_punctual=~enough)


def driving_style(buses: Events, at: Thresholds) -> Fluent:
    """Two fast legs running are unsafe, and a great change of speed is uncomfortable."""
    gap = at.shortest_leg, at.longest_leg
    moves = consecutive("legs", buses, "lon", "lat", gap=gap, skip_repeats=True)
    metres = apply(spatial.distance, *map(col, ("previous_lon", "previous_lat", "lon", "lat")))
    legs = moves.assign(speed=metres / col("gap"), seconds=col("gap"))
    legs = legs.where(col("speed") <= at.top_speed)
    legs = consecutive("two legs", legs, "speed", "seconds", gap=gap, keep_lone=True)

    speed, before = col("speed"), col("previous_speed")
    running = col("gap") == col("seconds")
    fast = (speed > at.unsafe_speed) & (before > at.unsafe_speed)
    jolts = abs(speed - before) > at.speed_change
    return inertia(
        "driving_style",
        initiated_at(legs, running & fast, "unsafe"),
        initiated_at(legs, running & ~fast & jolts, "uncomfortable"),
        terminated_at(legs, before.is_missing() | ~running | ~fast & ~jolts),
        deadline=at.style_deadline,
    )


def driving_quality(punctuality: Fluent, style: Fluent) -> Fluent:
    return holds_for(
        "driving_quality",
        low=punctuality["early", "late"] | style["unsafe"],
        medium=punctuality["punctual"] & style["uncomfortable"],
        high=punctuality["punctual"] & ~style,
    )
