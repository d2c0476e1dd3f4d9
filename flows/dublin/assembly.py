"""From a city's settings and fluents to a job that can be run."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from flows.dublin.city.city import City
from flows.dublin.city.tables import BUSES, READINGS
from flows.dublin.hooks import RANKED, CityHooks
from flows.dublin.onboarding.overlap import Overlap
from flows.dublin.report import attach
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams
from flows.dublin.settings import Settings
from liffey.clock.inputs import Input, open_inputs
from liffey.errors import UserError
from liffey.results.published import utc
from liffey.runtime.job import Job, Table
from operators import Fluent
from operators.graph.nodes import walk
from operators.rules.events import Input as Stream

# Some rule set gives each of these, with some inputs and settings.
_KNOWN = {
    *("flow", "aggregate_count", "flow_trend", "scats_reported_congestion", "congestion"),
    *("sensor_flow_noise", "noisy_scats", "noisy_bus", "faulty_sensor", "faulty_bus"),
    *("punctuality", "line_punctuality", "driving_style", "driving_quality"),
    *("bus_reported_congestion", "source_disagreement"),
}


def open_streams(settings: Settings, sources: Mapping[str, Any] | None) -> dict[str, Input]:
    inputs = open_inputs(settings, [BUSES, READINGS], sources)
    if not inputs:
        raise UserError(
            "The settings have no [buses] and no [readings], so there is nothing to read. "
            "`liffey init FILE...` writes them for your files."
        )
    return inputs


def assemble(city: City, inputs: Mapping[str, Input], streams: Streams, rules: Rules) -> Job:
    """Offer the fluents that some present stream can bring about."""
    fluents, tables = rules.fluents, {}
    if rules.probability is not None and "congestion" in (city.settings.fluents or ["congestion"]):
        columns = ("place", "start", "end", "probability")
        tables["probabilities.csv"] = Table(rules.probability, columns, _probabilities)
    offered = {fluent.name: fluent for fluent in fluents if _streams(fluent) & inputs.keys()}
    page, details = attach(city, streams, rules, offered, inputs)
    return Job(
        "flows.dublin_flow",
        city.settings,
        inputs,
        list(offered.values()),
        absent={*_KNOWN, *(fluent.name for fluent in fluents)} - offered.keys(),
        tables=tables,
        details=details,
        ranked=RANKED,
        static=list(city.tables.values()),
        static_files=city.files,
        locations=city.locations,
        names={"place": dict(city.places.select("place", "name").drop_nulls().iter_rows())},
        locate=lambda fluent, entity: city.geometry(offered[fluent].key, entity),
        hooks=[CityHooks(city, rules.notes), Overlap(city.settings, city.tables), *page],
    )


def _probabilities(spans: pl.DataFrame) -> pl.DataFrame:
    start, end = utc(pl.col("start")), utc(pl.col("time"))
    return spans.select(place="entity", start=start, end=end, probability="value")


def _streams(fluent: Fluent) -> set[str]:
    return {node.step.stream for node in walk([fluent]) if isinstance(node.step, Stream)}
