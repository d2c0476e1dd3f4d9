"""A city as an application: its streams and tables, a rule set, its page and its warnings."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from flows.dublin.city.city import City
from flows.dublin.city.tables import BUSES, readings_every
from flows.dublin.plausibility import Plausibility
from flows.dublin.report import Recorder
from flows.dublin.rules import own_rules
from flows.dublin.rules.streams import Streams, bus_reports, streams_of
from flows.dublin.settings import Settings
from liffey.clock.inputs import Files, open_inputs
from liffey.errors import UserError
from liffey.formats.schema import Block
from liffey.results.contents import Table
from liffey.results.totals import Summary
from liffey.runtime.application import Application
from operators import Fluent
from operators.graph.nodes import walk
from operators.rules.events import Input as Stream

if TYPE_CHECKING:
    from flows.dublin.timetable.attaching import Timetabled

# Some rule set gives each of these, with some inputs and settings.
_KNOWN = {
    *("flow", "aggregate_count", "flow_trend", "scats_reported_congestion", "congestion"),
    *("sensor_flow_noise", "noisy_scats", "noisy_bus", "faulty_sensor", "faulty_bus"),
    *("punctuality", "line_punctuality", "driving_style", "driving_quality"),
    *("bus_reported_congestion", "source_disagreement", "unusual_flow", "learning"),
    *("bunching", "headway_gap"),
}
_SHOWN = 3
_SOURCES = {
    "sensors": ("faulty_sensor", "noisy_scats"),
    "buses": ("faulty_bus", "noisy_bus"),
}


class CityApplication(Application):
    """`rule_sets` has a function for each value of the `rules` setting."""

    Settings = Settings
    name = "flows.dublin_flow"
    ranked = ("congestion", *(fluent for fluents in _SOURCES.values() for fluent in fluents))

    _timetable: "Timetabled | None" = None

    def __init__(self, rule_sets: Mapping[str, own_rules.RuleSet]) -> None:
        self._rule_sets = rule_sets

    def wire(self, sources: Mapping[str, Any]) -> None:
        settings = self.settings
        self.inputs = inputs = open_inputs(
            settings, [BUSES, readings_every(settings.period)], sources
        )
        if not inputs:
            raise UserError(
                "The settings have no [buses] and no [readings], so there is nothing to read. "
                "`liffey init FILE...` writes them for your files."
            )
        self.city = city = City(settings)
        self.static, self.static_files = city.rejected, city.files
        self.locations = city.locations
        self.names, self.aliases = {"place": city.names}, {"place": city.aliases}

        streams = self._streams()
        rules = own_rules.extend(city, streams, self._rule_sets[settings.rules])
        if self._timetable:
            rules = replace(rules, fluents=[*rules.fluents, *self._timetable.fluents])
        # Only the fluents that some present stream can bring about are offered.
        offered = {each.name: each for each in rules.fluents if _streams(each) & inputs.keys()}
        self._offered, self.fluents, self._notes = offered, list(offered.values()), rules.notes
        self.absent = {*_KNOWN, *(fluent.name for fluent in rules.fluents)} - offered.keys()
        if rules.probability is not None and "congestion" in (settings.fluents or ["congestion"]):
            columns = ("place", "start", "end", "probability")
            self.tables = {"probabilities.csv": Table(rules.probability, columns), **self.tables}
        self._page = Recorder(city, streams, rules, offered, inputs)
        self.details, self.tables = self._page.details, {**self.tables, **self._page.tables}
        self.plausibility = Plausibility(city, inputs)

    def _streams(self) -> Streams:
        gtfs = self.settings.buses and self.settings.buses.gtfs
        if not gtfs:
            return streams_of(self.city, self.inputs)
        from flows.dublin.timetable.attaching import Timetabled

        live = not isinstance(self.inputs["buses"], Files)
        self._timetable = added = Timetabled(self.settings, gtfs, bus_reports(), live)
        self.tables = added.tables
        return streams_of(self.city, self.inputs, added.reports, added.on_roads)

    def locate(self, fluent: str, entity: str) -> Any:
        return self.city.geometry(self._offered[fluent].key, entity)

    def begin(self, folder: Path, resumed: bool) -> None:
        self._page.begin(folder, resumed)

    def digest(self, stream: str, block: Block) -> Any:
        trips = self._timetable and self._timetable.digest(stream, block)
        return self.plausibility.look(stream, block), self._page.digest(stream, block), trips

    def absorb(self, stream: str, digest: Any) -> None:
        self.plausibility.add(digest[0])
        self._page.absorb(digest[1])
        if self._timetable:
            self._timetable.absorb(digest[2])

    def queried(self, folder: Path) -> None:
        self.plausibility.warn()
        self._page.queried(folder)

    def notes(self) -> list[str]:
        return list(self._notes)

    def summarise(self, summary: Summary) -> None:
        summary |= self.plausibility.summary()
        summary["notes"] += [finding["message"] for finding in summary["findings"]]
        summary["table_rows_rejected"] = sum(len(block.rejected) for block in self.static)

    def finish(self, folder: Path, summary: Summary) -> list[str]:
        if self._timetable:
            self._timetable.summarise(folder, summary)
        return self._page.finish(folder, summary)

    def describe(self, summary: Summary) -> list[str]:
        return [*self._found(summary), *self._page.describe(summary)]

    def _found(self, summary: Summary) -> list[str]:
        if not summary["rows_used"]:
            return ["No row was used, so nothing is known of the traffic."]
        longest, lines = summary["longest"], []
        if worst := longest.get("congestion", [])[:_SHOWN]:
            names = self.city.names
            lines.append(_line("Worst places", [(names.get(p, p), time) for p, time in worst]))
        asked = {*(self.settings.fluents or _KNOWN), "faults"}
        doubted = ", but the notes below may be why" if summary["findings"] else ""
        if not worst and "congestion" in asked - summary["blind"].keys():
            lines.append(f"No congestion was found{doubted}.")
        for thing, why in summary["blind"].items():
            if thing in asked and not longest.get(thing):
                lines.append(f"These inputs cannot show {thing}, because {why}.")
        for sources, fluents in _SOURCES.items():
            if found := next((longest[name] for name in fluents if longest.get(name)), None):
                lines.append(_line(f"Least trusted {sources}", found[:_SHOWN]))
        judged = [name for names in _SOURCES.values() for name in names if name in self.reported]
        if judged and "faults" not in summary["blind"] and not any(map(longest.get, judged)):
            lines.append(f"No faulty bus or sensor was found{doubted}.")
        return lines


def _line(title: str, ranked: list[tuple[str, float]]) -> str:
    return f"{title}: " + "; ".join(f"{name} ({_length(time)})" for name, time in ranked) + "."


def _length(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} h"


def _streams(fluent: Fluent) -> set[str]:
    return {node.step.stream for node in walk([fluent]) if isinstance(node.step, Stream)}
