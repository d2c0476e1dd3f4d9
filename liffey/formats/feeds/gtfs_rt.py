"""GTFS-Realtime vehicle positions as `buses`, joined with trip updates for their delay."""

import logging
import math
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from liffey.errors import UserError
from liffey.formats.feeds.delays import STOPPED_AT, delay_of
from liffey.formats.feeds.gtfs_message import Message, is_message, outline, parse
from liffey.formats.feeds.identity import Claims, Leaps, Point, apart
from liffey.formats.feeds.runs import CHANGED, DUPLICATED, OWN_STOPS, Run, text
from liffey.formats.feeds.snapshots import (
    Snapshot,
    SnapshotConverter,
    documents,
    epoch_seconds,
)
from liffey.formats.feeds.timetable import open_timetable
from liffey.formats.feeds.trip_updates import MAX_UPDATE_AGE, Update, Updates
from liffey.formats.schema import Block, Schema
from liffey.formats.settings import TableSettings

TABLE = "buses"

T = TypeVar("T")
_SAME_POLL = 30
"""Seconds within which several feeds' messages are taken to have been fetched together."""
_log = logging.getLogger("liffey")


def sniff(path: Path, head: bytes) -> bool:
    return is_message(head)


def read(
    paths: Sequence[Path], settings: TableSettings, schema: Schema, timezone: str
) -> Iterator[Block]:
    """Read the snapshots in their own order, each with the trip updates nearest to it in time."""
    snapshots, updates = [], []
    for document in documents(paths):
        if (data := document.whole()).strip():
            time, has_vehicles, has_updates = outline(data, document.name)
            if has_vehicles:
                snapshots.append((time or 0, document.name, document))
            elif has_updates:
                updates.append((time or 0, document.name, document))
    if updates and not snapshots:
        raise UserError(
            f"{updates[0][1]} has trip updates but no vehicle positions. "
            "Give the files of both feeds together."
        )
    updates.sort(key=_when)
    snapshots.sort(key=_when)
    reader, converter, seen = (
        Positions(settings),
        SnapshotConverter(schema, timezone, settings),
        b"",
    )
    for time, source, document in snapshots:
        reader.catch_up(updates, time, lambda each: parse(each.whole(), each.name))
        message = parse(document.whole(), source)
        if document is snapshots[0][2] and any(map(_label_alone, message.vehicles)):
            for *_, other in snapshots:
                if reader.judge_labels(parse(other.whole(), other.name)):
                    break
        block, seen = converter.convert(reader.snapshot(message, source), source, seen)
        yield block
    converter.refuse_mostly_unusable()


def _when(entry: tuple[float, str, Any]) -> tuple[float, str]:
    return entry[:2]


def _nearest(ordered: Sequence[tuple[float, str, T]], time: float) -> tuple[float, str, T]:
    after = bisect_left(ordered, time, key=lambda entry: entry[0])
    return min(ordered[max(after - 1, 0) : after + 1], key=lambda entry: abs(entry[0] - time))


class Positions:
    """Reads vehicle positions, with delays from the trip updates that it has been given."""

    def __init__(self, settings: TableSettings) -> None:
        self._levels = settings.congestion_levels
        self._timetable = open_timetable(settings.gtfs) if settings.gtfs else None
        self._updates, self._claims = Updates(self._timetable), Claims()
        self._leaps = Leaps()
        self._taken: set[tuple[float, str]] = set()
        self._waiting: tuple[tuple[float, str], Message] | None = None
        self._doubts: dict[str, str] = {}
        self._labels_name_vehicles, self._warned = True, False

    def update(self, message: Message) -> None:
        self._updates.add(message)
        if message.unread:
            doubt = f"Some trip updates cannot be read, and give no delay: {message.unread[0]}"
            self._doubts.setdefault("doubt trip updates", doubt)

    def catch_up(
        self, ordered: Sequence[tuple[float, str, T]], time: float, load: Callable[[T], Message]
    ) -> None:
        """Take the updates up to the one nearest to `time`, and those of other feeds just after."""
        if not ordered:
            return
        near = _nearest(ordered, time)[0]
        oldest = min(near, time - MAX_UPDATE_AGE)
        first = bisect_left(ordered, oldest, key=lambda entry: entry[0])
        last = bisect_right(ordered, max(near, time + _SAME_POLL), key=lambda entry: entry[0])
        for made, name, file in ordered[first:last]:
            if (key := (made, name)) in self._taken:
                continue
            if not self._waiting or self._waiting[0] != key:
                self._waiting = key, load(file)
            if made > near and not self._updates.adds_only(self._waiting[1]):
                break
            self.update(self._waiting[1])
            self._taken.add(key)
        self._taken = {key for key in self._taken if key[0] >= oldest}

    def judge_labels(self, message: Message) -> bool:
        """Say whether labels are known not to name vehicles, as one is in two places at once."""
        places: dict[str, Point] = {}
        for vehicle in filter(_label_alone, message.vehicles):
            if apart(places.setdefault(vehicle.vehicle.label, _at(vehicle)), _at(vehicle)):
                self._labels_name_vehicles = False
        return not self._labels_name_vehicles

    def snapshot(self, message: Message, source: str) -> Snapshot:
        if message.updates or message.deleted or message.unread:
            self.update(message)
        self.judge_labels(message)
        self._warn_if_old(message.made, source)
        vehicles = {i: v for i, v in enumerate(message.vehicles) if not isinstance(v, str)}
        fleet = {vehicle.vehicle.id for vehicle in vehicles.values()}
        records: list[dict[str, Any]] = [{} for _ in message.vehicles]
        runs, claims = {}, defaultdict[Hashable, dict[str, Point]](dict)
        for index, vehicle in vehicles.items():
            time = epoch_seconds(vehicle.timestamp) or message.time
            runs[index], update = self._run(vehicle, fleet, message.made)
            records[index] = record = self._record(vehicle, runs[index], time)
            if update:
                record["delay"] = delay_of(vehicle, update, self._timetable, time)
                if not vehicle.vehicle.id or update.message.vehicle.id != vehicle.vehicle.id:
                    claims[runs[index]][record["bus"]] = _at(vehicle)
        if idle := self._claims.idle(claims):
            for index in (i for i, run in runs.items() if (run, records[i]["bus"]) in idle):
                records[index]["delay"] = None
                self._doubt_claims(runs[index], list(claims[runs[index]]))
        self._leaps.see(records, message.made)
        faults = {i: why for i, why in enumerate(message.vehicles) if isinstance(why, str)}
        return Snapshot(records, message.time, _next_trips(vehicles, runs) | faults, self._notes())

    def _run(self, vehicle: Any, fleet: set[str], time: float | None) -> tuple[Run, Update | None]:
        run = Run.of(vehicle.trip).named(self._timetable)
        if not self._updates.given:
            return run, None
        if run.key is not None:
            return run, self._updates.of_run(run, vehicle.vehicle.id, fleet, time)
        update = self._updates.of_vehicle(vehicle.vehicle.id, time)
        if update is None or (run.route and update.run.route not in (None, run.route)):
            return run, None
        return update.run._replace(route=run.route or update.run.route), update

    def _doubt_claims(self, run: Run, names: list[str]) -> None:
        self._doubts.setdefault(
            "doubt shared trip",
            f"Two vehicles claim trip {run.trip or run.route} ({names[0]} and {names[1]}), and its "
            "update names neither. Such a trip's delay goes to the one vehicle that is seen to "
            "move, and otherwise to none.",
        )

    def _notes(self) -> dict[str, str]:
        delay = "no trip updates are given, so delays are unknown"
        if self._updates.given:
            delay = "the delay is that of the latest listed stop that the bus has reached"
            if not self._timetable:
                delay += ", or of the last listed where the feed does not show which; set gtfs"
        elif self._timetable:
            delay = "no trip updates are given, so delays are worked out from the timetable"
        levels = ", ".join(map(str, self._levels))
        congestion = f"congestion is level {levels}" if levels else "congestion levels are ignored"
        notes = {"format": "GTFS-Realtime", "delay": delay, "congestion": congestion}
        if not self._labels_name_vehicles:
            notes["bus"] = "several vehicles have one label, so those with no id are named by trip"
        return notes | self._doubts | self._leaps.notes

    def _warn_if_old(self, time: float | None, source: str) -> None:
        age = self._updates.age(time)
        if age and not self._warned:
            _log.warning(
                "%s: the nearest trip updates are %.0f s away in time, so delays are unknown.",
                source,
                age,
            )
        self._warned = bool(age)

    def _record(self, vehicle: Any, run: Run, time: float | None) -> dict[str, Any]:
        who, position = vehicle.vehicle, vehicle.position
        line, operator = run.route, None
        if self._timetable:
            line, operator = self._timetable.line(line, run.copy_of or run.trip)
        # An entity's own id is no fallback: feeds number their entities anew in each snapshot.
        bus = text(who.id) or text(who.license_plate)
        if not bus and (self._labels_name_vehicles or not run.trip):
            bus = text(who.label)
        start = None if run.start is None else _clock(run.start)
        if not bus and run.trip:
            repeats = self._timetable and self._timetable.number(run.trip) in self._timetable.starts
            bus = f"trip:{run.trip} {start}" if repeats and start else f"trip:{run.trip}"
        changed = run.relation in (*OWN_STOPS, DUPLICATED)
        level = vehicle.congestion_level if self._levels else 0
        # The format says to ignore a status that comes with no stop.
        by_stop = vehicle.HasField("current_stop_sequence") or vehicle.stop_id
        return {
            "time": time and round(min(time, 9e12) * 1e6),
            "bus": bus,
            "lon": _degrees(position, "longitude"),
            "lat": _degrees(position, "latitude"),
            "line": line,
            "pattern": run.trip,
            # Such a run must not be held to the times of the trip whose id it has.
            "trip": run.trip + CHANGED if run.trip and changed else None,
            "start_time": start if self._timetable else None,
            "operator": operator,
            "direction": None if run.direction is None else str(run.direction),
            "delay": None,
            "congestion": level in self._levels if level else None,
            "at_stop": vehicle.current_status == STOPPED_AT if by_stop else None,
        }


def _label_alone(vehicle: Any) -> bool:
    if isinstance(vehicle, str):
        return False
    who = vehicle.vehicle
    return bool(who.label and not (who.id or who.license_plate))


def _at(vehicle: Any) -> Point:
    return vehicle.position.longitude, vehicle.position.latitude


def _clock(seconds: int) -> str:
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def _degrees(position: Any, name: str) -> float | None:
    value = getattr(position, name)
    return round(value, 7) if position.HasField(name) and math.isfinite(value) else None


def _next_trips(vehicles: dict[int, Any], runs: dict[int, Run]) -> dict[int, str]:
    """Find buses that are listed again, with the same GPS fix, under a trip that starts later."""
    fixes = defaultdict(list)
    for index, vehicle in vehicles.items():
        if vehicle.timestamp and vehicle.HasField("position"):
            at = vehicle.position
            fixes[vehicle.timestamp, at.latitude, at.longitude, at.bearing, at.speed].append(index)
    found = {}
    for twins in (indices for indices in fixes.values() if len(indices) > 1):
        starts = {i: start for i in twins if (start := runs[i].begins) is not None}
        first = min(starts.values(), default=0)
        for index in (i for i, start in starts.items() if start > first):
            found[index] = "repeats a bus under its next trip"
    return found
