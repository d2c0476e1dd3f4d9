"""Soccer as an application: positions in, passes out."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from flows.soccer import rules, tables
from flows.soccer.settings import Settings
from liffey.clock.inputs import open_inputs
from liffey.errors import UserError
from liffey.results.reading import Results
from liffey.results.totals import Summary
from liffey.runtime.application import Application

PASSES = "passes.csv"
_SURE = 0.9
_NAMED = 3


class SoccerApplication(Application):
    Settings = Settings
    name = "flows.soccer_flow"

    def __init__(self) -> None:
        self._passes = pl.DataFrame()

    def wire(self, sources: Mapping[str, Any]) -> None:
        self.inputs = open_inputs(self.settings, [tables.POSITIONS], sources)
        if not self.inputs:
            raise UserError("The settings have no [positions], so there is nothing to read.")
        self.tables = {PASSES: tables.passes_table(rules.passes(self.settings), self.settings.per)}
        self.times = tables.seconds

    def finish(self, folder: Path, summary: Summary) -> list[str]:
        self._passes = pl.concat(Results(folder, summary).pieces(PASSES))
        summary["passes"] = len(self._passes)
        return []

    def describe(self, summary: Summary) -> list[str]:
        if not summary["rows_used"]:
            return []
        passes, (left, top, right, bottom) = self._passes, self.settings.pitch
        lines = [
            f"Found {len(passes):,} {'pass' if len(passes) == 1 else 'passes'} from "
            f"{summary['first_time']} to {summary['last_time']} s, on a pitch with x from "
            f"{left:g} to {right:g} m and y from {top:g} to {bottom:g} m."
        ]
        if len(passes):
            unsure = (passes["probability"].cast(pl.Float64) < _SURE).sum()
            pairs = passes.group_by("from", "to").len()
            most = pairs.sort("len", "from", "to", descending=[True, False, False]).head(_NAMED)
            named = ", ".join(f"{one} to {other} ({n})" for one, other, n in most.rows())
            lines.append(f"Most often: {named}. With a probability under {_SURE}: {unsure}.")
        return lines
