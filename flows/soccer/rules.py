"""From positions to passes: a columnar reduction, then the detectors in every possible world."""

from collections.abc import Sequence

import numpy as np

from flows.soccer import detectors, moments
from flows.soccer.settings import Settings
from operators import Events
from operators.columns.rows import Rows, Text
from operators.rules.events import Input
from operators.worlds import possible_worlds

_KEY = ("match", "period")
_KINDS = {**dict.fromkeys((*_KEY, "object", "team"), str), "x": float, "y": float}


class _Positions(Input):
    """A row that names no match or period is in the first. Other sources would drop it."""

    def take(self, rows: Rows | None, wanted: Sequence[str] | None) -> Rows:
        return super().take(rows and rows.assign(**{n: _filled(rows, n) for n in _KEY}), wanted)


def _filled(rows: Rows, name: str) -> Text:
    given = rows[name] if name in rows.columns else Text.repeat("", len(rows))
    return Text.of(np.where(given.names == "", "1", given.names)).take(given.codes)


POSITIONS = Events("positions", _KEY, _KINDS, _Positions("positions", _KEY, _KINDS))


def passes(settings: Settings) -> Events:
    """One event when a pass arrives, with its `start` in microseconds, `from` and `to`."""
    return possible_worlds(
        "passes",
        moments.moments(POSITIONS, settings),
        detectors.hierarchy(settings),
        detectors.events_of,
        *moments.COLUMNS,
        value={"start": float, "from": str, "to": str},
        window=settings.window,
        max_lag=settings.max_lag,
        max_worlds=settings.max_worlds,
    )
