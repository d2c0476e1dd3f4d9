"""A vehicle's present delay, from the stop times of the trip update that is about it."""

from typing import Any, NamedTuple

from liffey.formats.feeds.runs import OWN_STOPS, UNSCHEDULED, Run
from liffey.formats.feeds.snapshots import epoch_seconds
from liffey.formats.feeds.timetable import Planned, Timetable
from liffey.formats.feeds.trip_updates import Update

STOPPED_AT = 1
_SKIPPED, _NO_DATA, _NO_SCHEDULE = 1, 2, 3
_LONG_OVER = 2 * 3600
"""Seconds after its last known time at which a trip is over, though a vehicle still names it."""


class _Stop(NamedTuple):
    place: int
    """Its place among the update's stops."""
    sequence: int | None
    arriving: float | None
    leaving: float | None
    """The delays. Both are None at a stop from which on the delay is unknown."""
    time: float | None


def delay_of(
    vehicle: Any, update: Update, timetable: Timetable | None, now: float | None
) -> float | None:
    """Return the seconds at the latest listed stop that the vehicle has reached or heads for."""
    if update.run.relation == UNSCHEDULED:
        return None
    message, planned = update.message, _planned(update.run, timetable, now)
    stops = _stops(message, planned)
    whole = float(message.delay) if message.HasField("delay") else None
    sequence, place = _position(vehicle, message, planned)
    heading = vehicle.current_status != STOPPED_AT
    if sequence is not None and all(stop.sequence is not None for stop in stops):
        reached = [stop for stop in stops if (stop.sequence or 0) <= sequence]
        heading &= bool(reached) and reached[-1].sequence == sequence
    elif place is not None:
        reached = [stop for stop in stops if stop.place <= place]
        heading &= bool(reached) and reached[-1].place == place
    elif now is not None and stops and stops[0].time is not None:
        reached, heading = [s for s in stops if s.time is not None and s.time <= now], False
    else:
        # Nothing says where the bus is. The Irish feed lists stops long passed, and its last
        # delay is the closest to the present one.
        reached = [stop for stop in stops if stop.leaving is not None and whole is None]
        heading = False
    # A stop's delay holds until the next listed stop; the trip's own holds before the first.
    if not reached and (whole is not None or not stops):
        return whole
    stop, heading = (reached[-1], heading) if reached else (stops[0], True)
    # To be early for the first stop is only to lay over there.
    delay = stop.arriving if heading and stop.sequence not in (0, 1) else stop.leaving
    end = max((due.arrival + (delay or 0) for due in planned.values()), default=stops[-1].time)
    return None if now and end and now - end > _LONG_OVER else delay


def _planned(run: Run, timetable: Timetable | None, now: float | None) -> dict[int | str, Planned]:
    # A modified trip numbers its stops anew.
    if not (timetable and now) or run.relation in OWN_STOPS or run.modified:
        return {}
    trip = timetable.number(run.copy_of or run.trip)
    if trip is None:
        return {}
    return timetable.planned(trip, run.day, run.start, now, copied=run.copy_of is not None)


def _stops(update: Any, planned: dict[int | str, Planned]) -> list[_Stop]:
    """Return the stops that give a delay, or that say there is none from there on."""
    stops = []
    for place, stop in enumerate(update.stop_time_update):
        sequence = stop.stop_sequence if stop.HasField("stop_sequence") else None
        due = planned.get(stop.stop_id if sequence is None else sequence)
        sequence = due.sequence if due else sequence
        if stop.schedule_relationship in (_NO_DATA, _NO_SCHEDULE):
            stops.append(_Stop(place, sequence, None, None, due.arrival if due else None))
        elif stop.schedule_relationship != _SKIPPED:
            arriving, comes = _timing(stop.arrival, due.arrival if due else None)
            leaving, goes = _timing(stop.departure, due.departure if due else None)
            if delays := [delay for delay in (arriving, leaving) if delay is not None]:
                stops.append(_Stop(place, sequence, delays[0], delays[-1], comes or goes))
    return stops


def _timing(event: Any, planned: float | None) -> tuple[float | None, float | None]:
    """Return the delay and the time of an arrival or departure, each from the other if need be."""
    time, planned = epoch_seconds(event.time), epoch_seconds(event.scheduled_time) or planned
    if time and planned:
        return time - planned, time
    if event.HasField("delay"):
        return float(event.delay), time or (planned and planned + event.delay)
    return None, time


def _position(
    vehicle: Any, update: Any, planned: dict[int | str, Planned]
) -> tuple[int | None, int | None]:
    """Return the stop that the vehicle is at or heads for: its sequence, and its listed place."""
    sequence = vehicle.current_stop_sequence if vehicle.HasField("current_stop_sequence") else None
    for place, stop in enumerate(update.stop_time_update) if vehicle.stop_id else ():
        if stop.stop_id == vehicle.stop_id:
            listed = stop.stop_sequence if stop.HasField("stop_sequence") else None
            return (listed if sequence is None else sequence), place
    if sequence is None and (due := planned.get(vehicle.stop_id)):
        sequence = due.sequence
    return sequence, None
