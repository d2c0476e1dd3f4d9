"""The settings that `liffey init` learns from the rows, and the questions that they leave open."""

import re
import textwrap
from contextlib import suppress
from typing import Any

from flows.dublin.city.city import City
from flows.dublin.city.tables import BUSES, readings_every
from flows.dublin.city.zones import city_if_swapped, zone_at
from flows.dublin.plausibility import Finding, Plausibility
from flows.dublin.plausibility.finding import Remedy, written
from flows.dublin.plausibility.times import unmarked
from flows.dublin.settings import Settings
from liffey.errors import UserError
from liffey.formats.tables import read_blocks

_ENOUGH_ROWS = {"buses": 500_000, "readings": 3_000_000}
_IDENTITY = {"several_readings_at_once", "reports_once", "shared_id"}

Sections = dict[str, dict[str, Any]]


class Learnt:
    def __init__(self, sections: Sections) -> None:
        self.sections = sections
        self.lines: list[str] = []
        """The settings and comments that go above the sections."""
        self.questions: dict[str, list[str]] = {}
        """The comments that end each section."""
        self.said: list[str] = []
        self._top: dict[str, Any] = {}

    def learn(self) -> None:
        """Read the start of each stream, and again after each setting that changes its rows."""
        review = self._read(self.sections)
        if self._learn_zone(review):
            review = self._read(self.sections)
        review = self._settle(review, identity=True)
        if period := review.period:
            self._set("period", period, f"{period:g} s, as the readings show")
            self.lines.insert(0, f"period = {period:g}  # seconds between one sensor's readings")
            review = self._read(self.sections) if period != review.settings.period else review
        # Once the sensors' maxima are in the right unit, they may show that the flows are not.
        for _ in range(2):
            review = self._settle(review, identity=False)
        whole = all(seen.tally.good < _ENOUGH_ROWS[name] for name, seen in review.streams.items())
        self.said += review.cannot_show()
        for finding in review.findings(whole):
            self.said.append(f"Note: {finding.message}")
            if finding.table and finding.remedies:
                self._ask(finding.table, finding.message, finding.remedies[0])
        self._ask_what_no_file_shows(review)
        for name, seen in review.streams.items():
            if not seen.tally.good:
                why = [
                    f"{file}, line {line}: {why}. "
                    for _, file, line, why in seen.tally.commonest(1)
                ]
                raise UserError(f"{''.join(why)}In [{name}], no row is usable.")

    def ask_about(self, error: UserError) -> None:
        """Leave the question of a refusal in the section that it names."""
        named = re.search(rf"\[({'|'.join(self.sections)})\]", str(error))
        table = named[1] if named else next(iter(self.sections))
        self.questions.setdefault(table, []).extend(textwrap.wrap(str(error), 96))
        if "set crs" in str(error):
            self.questions[table].append('crs = "EPSG:2157"')

    def _read(self, sections: Sections) -> Plausibility:
        settings = Settings.model_validate(self._top | sections)
        review = Plausibility(City(settings), [name for name in _ENOUGH_ROWS if name in sections])
        for schema in BUSES, readings_every(settings.period):
            if seen := review.streams.get(schema.name):
                for block in read_blocks(getattr(settings, schema.name), schema, settings.timezone):
                    review.see(schema.name, block)
                    if seen.tally.good >= _ENOUGH_ROWS[schema.name]:
                        break
        return review

    def _set(self, name: str, value: object, why: str) -> None:
        self._top[name] = value
        self.said.insert(0, f"  {name:<9} {why}")

    def _learn_zone(self, review: Plausibility) -> bool:
        """Return whether the rows' times have changed."""
        centre = next(iter(review.overlap.centres(review.streams.get("buses")).values()), None)
        zone = zone_at(centre) if centre and not city_if_swapped(centre) else None
        zoneless = {
            name: seen.notes for name, seen in review.streams.items() if "zone" in seen.notes
        }
        # SCATS keeps local time. Other times with no zone may well be UTC.
        if zone and all(notes.keys() & {"detectors", "quarters"} for notes in zoneless.values()):
            self._set("timezone", zone, f"{zone}, from the positions")
            self.lines.append(f'timezone = "{zone}"  # from the positions')
            return bool(zoneless)
        if zoneless:
            line = f'timezone = "{zone or "Europe/Dublin"}"'
            self.lines.append(f"# {line}  # for times that name no zone; without it they are UTC")
            self.said.append(
                f"Note: The times of the {' and '.join(zoneless)} name no zone, and are taken as "
                f"UTC. If they are local, set {line if zone else 'timezone'}."
            )
        return False

    def _settle(self, review: Plausibility, identity: bool) -> Plausibility:
        """Apply the remedy of each finding that the file settles, where that ends the finding."""
        for finding in review.findings(whole=False):
            if finding.settled and (finding.kind in _IDENTITY) == identity:
                review = self._mend(finding) or review
        return review

    def _mend(self, finding: Finding) -> Plausibility | None:
        table = finding.table or ""
        kinds = _IDENTITY if finding.kind in _IDENTITY else {finding.kind}
        for remedy in finding.remedies:
            # The list of sensors may name them by the same columns, or only by their sites.
            both = table == "readings" and "id" in remedy and "sensors" in self.sections
            for tables in [(table, "sensors"), (table,)][not both :]:
                tried = self.sections | {
                    name: _with(self.sections[name], remedy) for name in tables
                }
                with suppress(UserError):
                    review = self._read(tried)
                    if not any(
                        f.kind in kinds and f.table == table for f in review.findings(False)
                    ):
                        self.sections = tried
                        why = finding.message.partition(". ")[0]
                        self.said.append(f"Set {written(remedy)} in [{table}]. Without it: {why}.")
                        return review
        return None

    def _ask(self, table: str, question: str, remedy: Remedy) -> None:
        self.questions.setdefault(table, []).extend([*textwrap.wrap(question, 96), written(remedy)])

    def _ask_what_no_file_shows(self, review: Plausibility) -> None:
        if not (seen := review.streams.get("readings")):
            return
        asked, section = " ".join(self.questions.get("readings", ())), review.section("readings")
        if unmarked(seen, section) and "time_marks" not in asked:
            question = "Does a reading's time start its period? It is taken to end it."
            self._ask("readings", question, {"time_marks": "start"})
        if seen.header("flow") == "flow" and "flow" not in section.units and "{ flow" not in asked:
            question = 'Is flow in "veh/min", as is assumed, or in "veh/period" or "veh/h"?'
            self._ask("readings", question, {"units": {"flow": "veh/period"}})


def _with(section: dict[str, Any], remedy: Remedy) -> dict[str, Any]:
    merged = {n: section.get(n, {}) | v if isinstance(v, dict) else v for n, v in remedy.items()}
    return section | merged
