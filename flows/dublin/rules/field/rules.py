"""The field rules, wired as the data moves."""

from flows.dublin.city.city import City
from flows.dublin.rules.field import stages
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams


def field_rules(city: City, streams: Streams) -> Rules:
    fluents, roadside, fleet = [], None, None

    # Sensors: each reading is checked against its sensor's own past, and against its neighbours.
    if "readings" in streams.present:
        readings = stages.check_readings(city, streams)
        fluents += stages.traffic_levels(city, readings)
        roadside = stages.hear_sensors(city, streams, readings)

    # Buses: each is checked against its own movement, and against the sensors that it passes.
    if "buses" in streams.present:
        moves, off_duty = stages.follow_buses(city, streams)
        fluents += stages.service_quality(city, streams, moves, off_duty)
        fleet = stages.hear_buses(city, moves, off_duty, roadside)

    # Fusion, by place.
    return stages.fuse(city, fluents, roadside, fleet)
