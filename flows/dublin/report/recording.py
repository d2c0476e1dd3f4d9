"""Keeps in a run's folder what its page needs, so that the page can be made without the inputs."""

import json
import time
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from flows.dublin.city.city import City
from flows.dublin.report.stored.details import details, tables
from flows.dublin.report.stored.names import (
    BOTTLENECKS,
    EPISODES,
    EQUIPMENT,
    FINISHED,
    FORMAT,
    HEARTBEAT,
    LIVE,
    PAGE,
    as_geojson,
    load,
)
from flows.dublin.report.stored.tracks import Counted, Tracks
from flows.dublin.rules.rule_set import Rules
from flows.dublin.rules.streams import Streams
from liffey.clock.inputs import Files, Input
from liffey.errors import UserError
from liffey.formats.schema import Block
from liffey.report.heartbeat import Heartbeat
from liffey.results.reading import Results
from liffey.results.totals import Summary
from liffey.runtime.process import give_back_memory
from liffey.storage.names import SUMMARY
from liffey.storage.partial import write_whole
from operators import Fluent

_LONGEST_WAIT = 60
"""Seconds between the writes of `live.json`, once a run has gone on for a while."""


class Recorder:
    """Gives a run its page. The run must also work out its `details` and `tables`."""

    def __init__(
        self,
        city: City,
        streams: Streams,
        rules: Rules,
        offered: Mapping[str, Fluent],
        inputs: Mapping[str, Input],
    ) -> None:
        self.city, self.inputs, wanted = city, inputs, city.settings.report
        self.details = details(city, streams, rules, offered) if wanted else {}
        shown = {
            name: offered[name] for name in city.settings.fluents or offered if name in offered
        }
        self.fluents = shown | self.details
        self.tables = tables(streams, self.fluents) if wanted else {}
        self.tracks = Tracks(city)
        self._began = self._due = time.monotonic()
        self._page: Path | None = None
        self._heartbeat: Heartbeat | None = None

    def begin(self, folder: Path, resumed: bool) -> None:
        self._check_baseline(folder)
        if resumed and not isinstance(self.inputs.get("buses"), Files):
            # Files are read again, but what a live source gave is known only from here.
            with suppress(UserError):
                kept = LIVE if (folder / LIVE).exists() else FINISHED
                self.tracks = Tracks(self.city, load(folder / kept)["tracks"])
        if not (folder / SUMMARY).exists():
            write_whole(folder / LIVE, self._recorded())
            self._heartbeat = Heartbeat(folder / HEARTBEAT) if resumed else None

    def digest(self, stream: str, block: Block) -> Counted | None:
        wanted = self.city.settings.report and stream == "buses" and len(block.rows)
        return self.tracks.count(block.rows) if wanted else None

    def absorb(self, digest: Counted | None) -> None:
        if digest:
            self.tracks.add(digest)

    def queried(self, folder: Path) -> None:
        if time.monotonic() >= self._due:
            before = time.monotonic()
            write_whole(folder / LIVE, self._recorded())
            now = time.monotonic()
            # Often at first, while the streets fill in, but never for much of the run's time.
            wait = min((now - self._began) / 4, _LONGEST_WAIT)
            self._due = now + max(wait, 30 * (now - before))
        self._heartbeat = self._heartbeat or Heartbeat(folder / HEARTBEAT)

    def finish(self, folder: Path, summary: Summary) -> list[str]:
        write_whole(folder / FINISHED, self._recorded())
        # `liffey report` may have written these for an earlier run, whose summary lacks them.
        for name in (PAGE, EQUIPMENT, EPISODES, BOTTLENECKS):
            (folder / name).unlink(missing_ok=True)
            (folder / as_geojson(name)).unlink(missing_ok=True)
        written = []
        if self.city.settings.report:
            from flows.dublin.report.stored.folder import open_run
            from flows.dublin.report.writing import write

            give_back_memory()
            written, self._page = write(open_run(Results(folder, summary))), folder / PAGE
        if self._heartbeat:
            self._heartbeat.stop()
        for name in (LIVE, HEARTBEAT):
            (folder / name).unlink(missing_ok=True)
        return [*written, FINISHED]

    def describe(self, summary: Summary) -> list[str]:
        return [f"Open {self._page} for the map."] if self._page else []

    def _check_baseline(self, folder: Path) -> None:
        """Refuse now what could not be used at the end."""
        for earlier in self.city.settings.baselines:
            from flows.dublin.report.stored.folder import open_earlier

            if earlier.resolve() == folder.resolve():
                raise UserError(
                    f"baseline: {earlier} is this run's own folder, whose results it would "
                    "replace. Give another --out."
                )
            open_earlier(earlier)

    def _recorded(self) -> bytes:
        return self._fixed[:-1] + b', "tracks": ' + json.dumps(self.tracks.save()).encode() + b"}"

    @cached_property
    def _fixed(self) -> bytes:
        """All but the tracks, which is most of it, and is written again and again."""
        city, settings = self.city, self.city.settings
        places = (
            city.places.unique("place", keep="first").sort("place").select("place", "lon", "lat")
        )
        sensors = city.sensors.unique("sensor", keep="first").sort("sensor")
        close = city.sensors_at_places.columns if len(sensors) else {}
        fixed = {
            "format": FORMAT,
            **settings.model_dump(include={"timezone", "rules", "adaptive", "radius", "report"}),
            **settings.thresholds.model_dump(include={"early", "late"}),
            "baseline": [str(folder) for folder in settings.baselines],
            "gridded": city.gridded,
            "streams": sorted(self.inputs),
            "fluents": {name: list(fluent.key) for name, fluent in self.fluents.items()},
            "places": [(*place, city.names.get(place[0])) for place in places.rows()],
            "aliases": {place: names for place, names in sorted(city.aliases.items()) if names[1:]},
            "sensors": sensors.select("sensor", "lon", "lat").rows(),
            "streets": dict(sensors.select("sensor", "name").drop_nulls().iter_rows()),
            "close": sorted(set(zip(*(column.tolist() for column in close.values()), strict=True))),
        }
        return json.dumps(fixed).encode()
