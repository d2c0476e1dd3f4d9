"""What a run keeps in its folder, so that the page can be made without the inputs.

`details/city.json` belongs to the finished run. A live run keeps the same in `details/live.json`.
"""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from flows.dublin.city.city import City
from flows.dublin.report.details import details
from flows.dublin.report.tracks import Tracks
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams
from liffey.clock.inputs import Files, Input
from liffey.errors import UserError
from liffey.formats.schema import Block
from liffey.results.formats import versioned
from liffey.results.totals import Summary
from liffey.storage.partial import write_whole
from operators import Fluent

FORMAT = 1
FINISHED, LIVE = "details/city.json", "details/live.json"
PAGE, EPISODES, EPISODE_POINTS = "report.html", "episodes.csv", "episodes.geojson"
_LONGEST_WAIT = 60
"""Seconds between the writes of `live.json`, once a run has gone on for a while."""


def attach(
    city: City,
    streams: Streams,
    rules: Rules,
    offered: Mapping[str, Fluent],
    inputs: Mapping[str, Input],
) -> tuple["Recorder", dict[str, Fluent]]:
    """Return the recorder and the detail fluents that give a run its page."""
    more = details(city, streams, rules, offered) if city.settings.report else {}
    shown = {name: offered[name] for name in city.settings.fluents or offered if name in offered}
    return Recorder(city, shown | more, inputs), more


def load(path: Path) -> dict[str, Any]:
    return versioned(path, {"format": FORMAT})


class Recorder:
    def __init__(self, city: City, fluents: Mapping[str, Fluent], inputs: Mapping[str, Input]):
        self.city, self.fluents, self.inputs = city, fluents, inputs
        self.tracks = Tracks(city)
        self._began = self._due = time.monotonic()
        self._page: Path | None = None
        self._keeping = False

    def begin(self, folder: Path, resumed: bool) -> None:
        self._keeping = self.city.settings.report
        if resumed and not isinstance(self.inputs.get("buses"), Files):
            # Files are read again, but what a live source gave is known only from here.
            with suppress(UserError):
                kept = LIVE if (folder / LIVE).exists() else FINISHED
                self.tracks = Tracks(self.city, load(folder / kept)["tracks"])

    def see(self, stream: str, block: Block) -> None:
        if self._keeping and stream == "buses" and len(block.rows):
            self.tracks.add(block.rows)

    def queried(self, folder: Path) -> None:
        if time.monotonic() >= self._due:
            before = time.monotonic()
            write_whole(folder / LIVE, json.dumps(self._recorded()).encode())
            now = time.monotonic()
            # Often at first, while the streets fill in, but never for much of the run's time.
            wait = min((now - self._began) / 4, _LONGEST_WAIT)
            self._due = now + max(wait, 30 * (now - before))

    def finish(self, folder: Path, summary: Summary) -> list[str]:
        recorded = self._recorded()
        write_whole(folder / FINISHED, json.dumps(recorded).encode())
        # `liffey report` may have written these for an earlier run, whose summary lacks them.
        for name in (LIVE, PAGE, EPISODES, EPISODE_POINTS):
            (folder / name).unlink(missing_ok=True)
        if not self.city.settings.report:
            return [FINISHED]
        from flows.dublin.report.writing import write

        self._page = folder / PAGE
        return [*write(folder, recorded, summary), FINISHED]

    def describe(self, summary: Summary) -> list[str]:
        return [f"Open {self._page} for the map."] if self._page else []

    def _recorded(self) -> dict[str, Any]:
        city, settings = self.city, self.city.settings
        places = city.places.select("place", "lon", "lat", "name")
        places = places.unique("place", keep="first", maintain_order=True).sort("place")
        sensors = city.sensors.select("sensor", "lon", "lat").unique("sensor", keep="first")
        close = city.sensors_at_places.columns if len(sensors) else {}
        return {
            "format": FORMAT,
            **settings.model_dump(include={"timezone", "rules", "adaptive", "radius", "report"}),
            **settings.thresholds.model_dump(include={"early", "late"}),
            "gridded": city.gridded,
            "streams": sorted(self.inputs),
            "fluents": {name: list(fluent.key) for name, fluent in self.fluents.items()},
            "places": places.rows(),
            "sensors": sensors.sort("sensor").rows(),
            "close": sorted(set(zip(*(column.tolist() for column in close.values()), strict=True))),
            "tracks": self.tracks.save(),
        }
