"""GTFS-Realtime vehicle positions as `buses`, joined with trip updates for their delay."""

import logging
import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, TypeVar

from liffey.errors import UserError
from liffey.formats.feeds.gtfs_message import Message, is_message, outline, parse
from liffey.formats.feeds.snapshots import (
    Snapshot,
    SnapshotConverter,
    documents,
    epoch_seconds,
)
from liffey.formats.feeds.timetable import Timetable, trip_start
from liffey.formats.feeds.trip_updates import Delays
from liffey.formats.schema import Block, Schema
from liffey.formats.settings import TableSettings

TABLE = "buses"

MAX_UPDATE_AGE = 300
"""Trip updates further than this many seconds from a snapshot give it no delays."""

T = TypeVar("T")
_STOPPED_AT = 1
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
    updates.sort()
    reader, converter = Positions(settings), SnapshotConverter(schema, timezone)
    seen, loaded = b"", None
    for time, source, document in sorted(snapshots):
        if updates and (near := nearest(updates, time)) != loaded:
            reader.update(parse(near[2].whole(), near[1]))
            loaded = near
        snapshot = reader.snapshot(parse(document.whole(), source), source)
        block, seen = converter.convert(snapshot, source, seen)
        yield block
    converter.refuse_mostly_unusable()


def nearest(ordered: Sequence[tuple[float, str, T]], time: float) -> tuple[float, str, T]:
    after = bisect_left(ordered, time, key=lambda entry: entry[0])
    return min(ordered[max(after - 1, 0) : after + 1], key=lambda entry: abs(entry[0] - time))


class Positions:
    """Reads vehicle positions, with delays from the trip updates that it was last given."""

    def __init__(self, settings: TableSettings) -> None:
        self._levels = settings.congestion_levels
        self._timetable = Timetable(settings.gtfs) if settings.gtfs else None
        self._delays: Delays | None = None
        self._updated: float | None = None
        self._warned = False

    def update(self, message: Message) -> None:
        self._delays, self._updated = Delays(message.updates, self._timetable), message.time

    def snapshot(self, message: Message, source: str) -> Snapshot:
        if message.updates:
            self.update(message)
        delays = self._fresh_delays(message.time, source)
        readable = [vehicle for vehicle in message.vehicles if not isinstance(vehicle, str)]
        fleet = {vehicle.vehicle.id for vehicle in readable}
        snapshot = Snapshot([], message.time, _next_trips(message.vehicles), self._notes())
        for index, vehicle in enumerate(message.vehicles):
            if isinstance(vehicle, str):
                snapshot.faults[index] = vehicle
                snapshot.records.append({})
                continue
            time = epoch_seconds(vehicle.timestamp) or message.time
            delay = delays.of(vehicle, time, fleet) if delays else None
            snapshot.records.append(self._record(vehicle, time, delay))
        return snapshot

    def _notes(self) -> dict[str, str]:
        delay = "no trip updates are given, so delays are unknown"
        if self._delays:
            delay = "the delay is that of the latest listed stop that the bus has reached"
            if not self._timetable:
                delay += ", or of the last listed where the feed does not show which; set gtfs"
        levels = ", ".join(map(str, self._levels))
        congestion = f"congestion is level {levels}" if levels else "congestion levels are ignored"
        return {"format": "GTFS-Realtime", "delay": delay, "congestion": congestion}

    def _fresh_delays(self, time: float | None, source: str) -> Delays | None:
        age = abs(time - self._updated) if time and self._updated else 0
        stale = age > MAX_UPDATE_AGE
        if stale and not self._warned:
            _log.warning(
                "%s: the nearest trip updates are %.0f s away in time, so delays are unknown.",
                source,
                age,
            )
        self._warned = stale
        return None if stale else self._delays

    def _record(self, vehicle: Any, time: float | None, delay: float | None) -> dict[str, Any]:
        trip, who, position = vehicle.trip, vehicle.vehicle, vehicle.position
        trip_id = _text(trip.trip_id or trip.modified_trip.affected_trip_id)
        line, operator = _text(trip.route_id), None
        if self._timetable:
            line, operator = self._timetable.line(line, trip_id)
        # An entity's own id is no fallback: feeds number their entities anew in each snapshot.
        bus = _text(who.id) or _text(who.license_plate) or _text(who.label)
        level = vehicle.congestion_level if self._levels else 0
        # The format says to ignore a status that comes with no stop.
        by_stop = vehicle.HasField("current_stop_sequence") or vehicle.stop_id
        return {
            "time": time and round(min(time, 9e12) * 1e6),
            "bus": bus or (trip_id and f"trip:{trip_id}"),
            "lon": _degrees(position, "longitude"),
            "lat": _degrees(position, "latitude"),
            "line": line,
            "pattern": trip_id,
            "operator": operator,
            "direction": str(trip.direction_id) if trip.HasField("direction_id") else None,
            "delay": delay,
            "congestion": level in self._levels if level else None,
            "at_stop": vehicle.current_status == _STOPPED_AT if by_stop else None,
        }


def _text(field: str | bytes) -> str | None:
    """Protobuf hands over bytes where a feed's text is not UTF-8."""
    return (field.decode("latin-1") if isinstance(field, bytes) else field).strip() or None


def _degrees(position: Any, name: str) -> float | None:
    value = getattr(position, name)
    return round(value, 7) if position.HasField(name) and math.isfinite(value) else None


def _next_trips(vehicles: list[Any]) -> dict[int, str]:
    """Find buses that are listed again, with the same GPS fix, under a trip that starts later."""
    fixes = defaultdict(list)
    for index, vehicle in enumerate(vehicles):
        if not isinstance(vehicle, str) and vehicle.timestamp and vehicle.HasField("position"):
            at = vehicle.position
            fixes[vehicle.timestamp, at.latitude, at.longitude, at.bearing, at.speed].append(index)
    found = {}
    for twins in (indices for indices in fixes.values() if len(indices) > 1):
        starts = {i: start for i in twins if (start := trip_start(vehicles[i].trip)) is not None}
        first = min(starts.values(), default=0)
        for index in (i for i, start in starts.items() if start > first):
            found[index] = "repeats a bus under its next trip"
    return found
