"""What `gtfs` in `[buses]` adds to a city's run."""

from functools import partial
from pathlib import Path

from flows.dublin.plausibility import Finding
from flows.dublin.settings import Settings
from flows.dublin.timetable import table
from flows.dublin.timetable.matching import Matching, Result, Seen
from flows.dublin.timetable.network import Network
from flows.dublin.timetable.rules import timetable_rules
from liffey.errors import UserError
from liffey.formats.feeds.timetable import open_timetable
from liffey.formats.schema import Block
from liffey.results.contents import Table
from liffey.results.totals import Summary
from liffey.storage.names import undated
from operators import Events, Fluent


class Timetabled:
    """`reports` stands in for the buses' own, and `on_roads` is those of road vehicles."""

    def __init__(self, settings: Settings, gtfs: Path, buses: Events, live: bool) -> None:
        timetable = open_timetable(gtfs)
        self.reports = self.on_roads = buses
        self.fluents: tuple[Fluent, ...] = ()
        self.tables: dict[str, Table] = {}
        self._matching: Matching | None = None
        self._fault, self._has_delays = "", False
        try:
            network = Network(timetable, settings.timetable.off_route)
        except UserError as error:
            # A feed that is only routes and trips still names a realtime feed's lines.
            self._fault = f"{error} So 0 trips matched, and no stop visit or delay is worked out."
            return
        rules = timetable_rules(buses, network, settings.timetable)
        self.reports, self.on_roads, self.fluents = rules.reports, rules.on_roads, rules.fluents
        shape = partial(table.stop_visits, timetable)
        self.tables = {table.NAME: Table(rules.visits, table.COLUMNS, shape)}
        self._matching = Matching(timetable, live)

    def digest(self, stream: str, block: Block) -> Seen | None:
        return Seen.of(block.rows) if stream == "buses" and len(block.rows) else None

    def absorb(self, seen: Seen | None) -> None:
        if seen:
            self._has_delays |= seen.without_delay < seen.reports
        if seen and self._matching:
            self._matching.add(seen)

    def summarise(self, folder: Path, summary: Summary) -> None:
        why = "" if self._has_delays else "the bus reports have no delay, and the GTFS is not whole"
        result = Result({}, [], [self._fault], why)
        if self._matching:
            names = (name for name in summary["files"] if undated(name) == table.NAME)
            result = self._matching.result([folder / name for name in names])
            summary["timetable"] = result.counts
        summary["notes"] += [*result.doubts, *result.notes]
        summary["findings"] += [Finding("gtfs", "buses", text).record() for text in result.doubts]
        if result.blind:
            summary["blind"]["punctuality"] = result.blind
