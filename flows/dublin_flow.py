"""Dublin's traffic: congestion, punctuality, and which sensors and buses to distrust.

`python -m bytewax.run flows.dublin_flow` runs it, as LIFFEY_CONFIG and LIFFEY_OUT say.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bytewax.dataflow import Dataflow

from flows.dublin.assembly import assemble, open_streams
from flows.dublin.city.city import City
from flows.dublin.rules import own_rules, paper
from flows.dublin.rules.field.rules import field_rules
from flows.dublin.rules.field.weighed_paper import weighed_congestion
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams, streams_of
from flows.dublin.settings import Settings, load_settings
from liffey.runtime.dataflow import build_job
from liffey.runtime.job import Job
from liffey.runtime.workers.launch import flow_from_environment
from operators import noise

__all__ = ["Settings", "build_flow", "load_settings"]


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


def make_job(settings: Settings, sources: Mapping[str, Any] | None = None) -> Job:
    inputs = open_streams(settings, sources)
    city = City(settings)
    rules = field_rules if settings.rules == "field" else paper_rules
    streams = streams_of(city, inputs)
    return assemble(city, inputs, streams, own_rules.extend(city, streams, rules))


def build_flow(
    settings: Settings,
    sources: Mapping[str, Any] | None = None,
    sinks: Sequence[Any] = (),
    out: Path | str | None = None,
) -> Dataflow:
    """Return the dataflow. `sources` and `sinks` are Bytewax's; `out` is a results folder."""
    return build_job(make_job(settings, sources), out, sinks)


def __getattr__(name: str) -> Dataflow:
    if name != "flow":
        raise AttributeError(name)
    return flow_from_environment(lambda config, out: make_job(load_settings(config, out)))
