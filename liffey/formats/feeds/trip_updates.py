"""The delay of a vehicle, from the GTFS-Realtime trip update that is about its trip."""

from collections import defaultdict
from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from liffey.formats.feeds.snapshots import epoch_seconds
from liffey.formats.feeds.timetable import Timetable, clock_seconds, trip_start

_SKIPPED, _NO_DATA = 1, 2
_NOT_RUNNING = (3, 7)  # CANCELED, DELETED


class _Stop(NamedTuple):
    sequence: int | None
    delay: float | None
    time: float | None


class Delays:
    def __init__(self, updates: Iterable[Any], timetable: Timetable | None) -> None:
        self._timetable = timetable
        self._by_trip = defaultdict(list)
        for update in updates:
            if update.trip.schedule_relationship not in _NOT_RUNNING:
                # A duplicated trip is named after its original, and has its own id apart.
                key = update.trip_properties.trip_id or _key(update.trip)
                self._by_trip[key].append(update)
        self._by_trip.pop(None, None)

    def of(self, vehicle: Any, now: float | None, fleet: Container[str]) -> float | None:
        """Return the vehicle's delay in seconds. `fleet` has the ids in its snapshot."""
        update = self._update(vehicle, fleet)
        if update is None:
            return None
        stops = self._stops(update, now)
        whole = float(update.delay) if update.HasField("delay") else None
        at = _sequence(vehicle, update)
        if at is not None and all(stop.sequence is not None for stop in stops):
            reached = [stop for stop in stops if (stop.sequence or 0) <= at]
        elif now is not None and stops and stops[0].time is not None:
            reached = [stop for stop in stops if stop.time is not None and stop.time <= now]
        elif whole is None:
            # Nothing says where the bus is. The Irish feed lists stops long passed, and its last
            # delay is the closest to the present one.
            reached = [stop for stop in stops if stop.delay is not None]
        else:
            reached = []
        # A stop's delay holds until the next listed stop; the trip's own holds before the first.
        if reached:
            return reached[-1].delay
        return stops[0].delay if whole is None and stops else whole

    def _update(self, vehicle: Any, fleet: Container[str]) -> Any:
        found = [u for u in self._by_trip.get(_key(vehicle.trip), ()) if _same_run(u, vehicle.trip)]
        own = [u for u in found if u.vehicle.id and u.vehicle.id == vehicle.vehicle.id]
        # Two vehicles may run one trip, and the delay of the other is not this one's.
        found = own or [u for u in found if not u.vehicle.id or u.vehicle.id not in fleet]
        return found[0] if len(found) == 1 else None

    def _stops(self, update: Any, now: float | None) -> list[_Stop]:
        """Return the stops that give a delay, or that say there is none from there on."""
        calls = self._timetable.calls(update.trip, now) if self._timetable and now else {}
        stops = []
        for stop in update.stop_time_update:
            sequence = stop.stop_sequence if stop.HasField("stop_sequence") else None
            call = calls.get(stop.stop_id if sequence is None else sequence)
            if stop.schedule_relationship == _NO_DATA:
                stops.append(_Stop(sequence, None, call and call[0]))
            elif stop.schedule_relationship != _SKIPPED:
                for side, event in enumerate((stop.arrival, stop.departure)):
                    delay, time = _timing(event, call and call[side])
                    if delay is not None:
                        stops.append(_Stop(sequence, delay, time))
                        break
        return stops


def _timing(event: Any, planned: float | None) -> tuple[float | None, float | None]:
    """Return the delay and the time of an arrival or departure, each from the other if need be."""
    time, planned = epoch_seconds(event.time), epoch_seconds(event.scheduled_time) or planned
    if time and planned:
        return time - planned, time
    if event.HasField("delay"):
        return float(event.delay), time or (planned and planned + event.delay)
    return None, time


def _key(trip: Any) -> object:
    """Name a trip by its id or, as the format allows, by its route, direction and start."""
    if trip.trip_id:
        return trip.trip_id
    start = trip_start(trip)
    return (trip.route_id, trip.direction_id, start) if trip.route_id and start else None


def _same_run(update: Any, trip: Any) -> bool:
    """One trip id runs on many days, and many times a day if it runs by frequency."""
    other = update.trip_properties if update.trip_properties.trip_id else update.trip
    ours, theirs = trip_start(trip), trip_start(other)
    if ours is not None and theirs is not None:
        return ours == theirs
    dates = {trip.start_date, other.start_date} - {""}
    times = {clock_seconds(trip.start_time), clock_seconds(other.start_time)} - {None}
    return len(dates) < 2 and len(times) < 2


def _sequence(vehicle: Any, update: Any) -> int | None:
    """Return the number of the stop that the vehicle is at or heading for."""
    if vehicle.HasField("current_stop_sequence"):
        return int(vehicle.current_stop_sequence)
    for stop in update.stop_time_update if vehicle.stop_id else ():
        if stop.stop_id == vehicle.stop_id and stop.HasField("stop_sequence"):
            return int(stop.stop_sequence)
    return None
