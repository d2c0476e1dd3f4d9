"""Dublin's traffic: congestion, punctuality, and which sensors and buses to distrust.

`python -m bytewax.run flows.dublin_flow` runs it, as LIFFEY_CONFIG and LIFFEY_OUT say.
"""

from bytewax.dataflow import Dataflow

from flows.dublin.application import CityApplication
from flows.dublin.city.city import City
from flows.dublin.rules.field import stages
from flows.dublin.rules.paper_wiring import paper_rules
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams
from flows.dublin.settings import Settings, load_settings
from liffey.runtime.workers.launch import flow_from_environment

__all__ = ["Settings", "build_flow", "load_settings"]


def field_rules(city: City, streams: Streams) -> Rules:
    """The default rules, as the data moves. Trust is layered, so that nothing judges itself."""
    fluents, roadside, fleet = [], None, None

    # Sensors: each reading is checked against its sensor's own past, and against its neighbours.
    if "readings" in streams.present:
        readings = stages.check_readings(city, streams)
        fluents += stages.traffic_levels(city, readings)
        # Speed and occupancy are judged against the free flow that each sensor has learnt.
        covers = stages.judge_covers(city, readings)
        roadside = stages.hear_sensors(city, streams, readings, covers)

    # Buses: each is checked against its own movement, and against the sensors that it passes.
    if "buses" in streams.present:
        moves, off_duty = stages.follow_buses(city, streams)
        fluents += stages.service_quality(city, streams, moves, off_duty)
        fleet = stages.hear_buses(city, moves, off_duty, roadside)

    # Fusion, by place.
    return stages.fuse(city, fluents, roadside, fleet)


# Inputs and outputs: the settings' files and feeds in; the results folder, page and sinks out.
application = CityApplication({"field": field_rules, "paper": paper_rules})
build_flow, make_job = application.build_flow, application.configured


def __getattr__(name: str) -> Dataflow:
    if name != "flow":
        raise AttributeError(name)
    return flow_from_environment(application, load_settings)
