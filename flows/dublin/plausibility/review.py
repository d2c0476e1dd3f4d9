"""The questions that a person would ask of the inputs, put to the evidence of their rows."""

import logging
import time
from collections.abc import Iterable, Iterator
from typing import Any

from flows.dublin.city.city import City
from flows.dublin.plausibility import identity, losses, times, units
from flows.dublin.plausibility.blind import blind_spots, sparse_gap
from flows.dublin.plausibility.evidence import Evidence
from flows.dublin.plausibility.finding import Finding
from flows.dublin.plausibility.overlap import Overlap
from liffey.errors import printable
from liffey.formats.schema import Block
from liffey.formats.settings import TableSettings

log = logging.getLogger("liffey")

_FIRST_REVIEW, _LONGEST_WAIT = 2.0, 60.0
"""Seconds. A live run is reviewed at doubling waits, between these."""


class Plausibility:
    """`look` at each block on any worker, `add` what it gives on one, and ask for `findings`."""

    def __init__(self, city: City, streams: Iterable[str]) -> None:
        self.city, self.settings = city, city.settings
        self.streams = {name: Evidence(name) for name in streams}
        self.overlap = Overlap(city)
        self._said: set[tuple[str, str | None]] = set()
        self._found: dict[bool, list[Finding]] = {}
        self._wait = _FIRST_REVIEW
        self._due = time.monotonic() + self._wait

    def section(self, stream: str) -> TableSettings:
        return getattr(self.settings, stream) or TableSettings()

    def look(self, stream: str, block: Block) -> Evidence:
        seen = Evidence.of(stream, block, self.section(stream).timezone or self.settings.timezone)
        if "lon" in block.rows:
            seen.meets = self.overlap.met_by(block.rows)
        return seen

    def add(self, seen: Evidence) -> None:
        self.streams[seen.stream].add(seen)
        self._found = {}

    def see(self, stream: str, block: Block) -> None:
        self.add(self.look(stream, block))

    @property
    def period(self) -> float | None:
        return times.period_of(self.streams["readings"]) if "readings" in self.streams else None

    def findings(self, whole: bool = True) -> list[Finding]:
        """Unless the streams were seen `whole`, say nothing that their later rows could undo."""
        if whole not in self._found:
            self._found[whole] = list(self._findings(whole))
        return list(self._found[whole])

    def _findings(self, whole: bool) -> Iterator[Finding]:
        buses, readings = self.streams.get("buses"), self.streams.get("readings")
        if readings and readings.tally.good:
            yield from identity.of_readings(readings)
            yield from units.of_readings(readings, self.city, self.period or self.settings.period)
            yield from times.of_readings(readings, self.settings, self.section("readings"), whole)
        if buses and buses.tally.good:
            yield from identity.of_buses(buses)
            yield from units.of_buses(buses, self.city)
            if self.settings.rules != "paper" and (gap := sparse_gap(buses, self.city)):
                yield Finding(
                    "sparse_reports",
                    "buses",
                    f"A bus's reports are usually {gap:,.0f} s apart. That is too sparse to show "
                    f"congestion, which needs one every {self.settings.field.longest_leg:g} s.",
                )
        yield from units.of_sensors(self.city)
        for name, seen in self.streams.items():
            yield from times.of_stream(seen, self.section(name))
            yield from losses.of_stream(seen, self.section(name))
        yield from losses.of_tables(self.city.tables)
        yield from self.overlap.findings(buses, readings)
        if whole and buses and readings:
            yield from times.of_both(buses, readings, self.settings.period)

    def blind(self) -> dict[str, str]:
        return blind_spots(self.streams, self.city)

    def cannot_show(self) -> list[str]:
        return [
            f"These inputs cannot show {thing}, because {why}."
            for thing, why in self.blind().items()
        ]

    def summary(self, whole: bool = True) -> dict[str, Any]:
        return {"findings": [each.record() for each in self.findings(whole)], "blind": self.blind()}

    def warn(self) -> None:
        """In a live run, log each finding once, soon after it appears."""
        if time.monotonic() < self._due:
            return
        self._wait = min(2 * self._wait, _LONGEST_WAIT)
        self._due = time.monotonic() + self._wait
        for each in self.findings(whole=False):
            if (each.kind, each.table) not in self._said:
                self._said.add((each.kind, each.table))
                log.warning("%s", printable(each.message))
