"""The paper's rules, wired as the data moves."""

from flows.dublin.city.city import City
from flows.dublin.rules import paper
from flows.dublin.rules.field.weighed_paper import weighed_congestion
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams
from operators import noise


def paper_rules(city: City, streams: Streams) -> Rules:
    settings, at = city.settings, city.settings.thresholds

    # Sensors, keyed by location: a group of neighbours shares a shard.
    flow = paper.level("flow", streams.readings, "flow", city, at)
    count = paper.level("aggregate_count", streams.readings, "count", city, at)
    trend = paper.flow_trend(streams.readings, settings.period, at)

    # The noise branch, whose intervals are joined back in.
    flow_noise = paper.sensor_flow_noise(trend, city) if settings.adaptive else None
    noisy_scats = None if flow_noise is None else paper.noisy_scats(flow_noise, city)
    doubted = streams.doubted(noisy_scats)
    by_sensors = paper.scats_reported_congestion(flow, count, doubted)

    # Buses: judged by the sensors that they pass, and then heard on the places that they pass.
    judged = settings.adaptive and streams.present >= {"buses", "readings"}
    noisy_bus = paper.noisy_bus(streams.by_sensor, by_sensors) if judged else None
    reports = paper.trusted_reports(streams.by_place, noisy_bus)
    by_buses = paper.bus_reported_congestion(reports)

    punctuality = paper.punctuality(streams.buses, at)
    lines = paper.line_punctuality(streams.buses, punctuality, at)
    style = paper.driving_style(streams.buses, at)
    quality = paper.driving_quality(punctuality, style)

    # Fusion, by place.
    sensors = paper.sensors_opinion(flow, count, doubted, by_sensors, city)
    buses = paper.buses_opinion(reports, by_buses, at)
    disagreement = noise.disagreement("source_disagreement", sensors, buses)
    if (policy := settings.policy or "prefer_sensors") == "weigh":
        sides = (sensors, noisy_scats), (buses, noisy_bus)
        weighed = weighed_congestion(city, streams, *sides, disagreement)
        congestion, probability = weighed.holds, weighed.probability
    else:
        congestion, probability = paper.congestion(sensors, buses, policy, disagreement), None

    found = [flow, count, trend, flow_noise, noisy_scats, by_sensors, noisy_bus, by_buses]
    found += [punctuality, lines, style, quality, disagreement, congestion]
    return Rules(
        [fluent for fluent in found if fluent is not None],
        probability,
        discarded_readings=paper.discarded_readings(flow, count, doubted),
        discarded_reports=paper.discarded_reports(streams.by_place, noisy_bus),
        speaks={"buses": buses.speaks, "sensors": sensors.speaks},
    )
