"""Which run of which trip a GTFS-Realtime TripDescriptor means."""

from collections.abc import Hashable
from datetime import date
from typing import Any, NamedTuple

from liffey.formats.feeds.timetable import Timetable, clock_seconds, service_day

ADDED, UNSCHEDULED, CANCELED, REPLACEMENT, DUPLICATED, DELETED, NEW = 1, 2, 3, 5, 6, 7, 8
NOT_RUNNING = (CANCELED, DELETED)
OWN_STOPS = (ADDED, REPLACEMENT, NEW)
"""Trips whose stops and times are not the static feed's, even where they use one of its ids."""

CHANGED = " (changed)"
"""Follows the `trip` of a run that the static feed does not describe."""


class Run(NamedTuple):
    trip: str | None
    route: str | None
    direction: int | None
    day: date | None
    start: int | None
    relation: int
    modified: bool
    copy_of: str | None = None

    @staticmethod
    def of(trip: Any) -> "Run":
        modified = trip.HasField("modified_trip")
        other = trip.modified_trip if modified else trip
        return Run(
            text(trip.trip_id or trip.modified_trip.affected_trip_id),
            text(trip.route_id),
            trip.direction_id if trip.HasField("direction_id") else None,
            service_day(trip.start_date or other.start_date),
            clock_seconds(trip.start_time or other.start_time),
            trip.schedule_relationship,
            modified,
        )

    @staticmethod
    def of_update(update: Any) -> "Run":
        """A duplicated trip is named after its original, and has its own id and start apart."""
        run, own = Run.of(update.trip), update.trip_properties
        if not own.trip_id:
            return run
        day, start = service_day(own.start_date), clock_seconds(own.start_time)
        return run._replace(trip=text(own.trip_id), day=day, start=start, copy_of=run.trip)

    @property
    def begins(self) -> int | None:
        """A number that orders and compares starts, across midnight too."""
        if self.day is None or self.start is None:
            return None
        return self.day.toordinal() * 86400 + self.start

    @property
    def key(self) -> Hashable:
        """The trip's id or, as the format allows, its route, direction and start."""
        if self.trip or not self.route or self.start is None:
            return self.trip
        return self.route, self.direction or 0, self.start % 86400

    def may_be(self, other: "Run") -> bool:
        """One trip id runs on many days, and many times a day if it runs by frequency."""
        if self.begins is not None and other.begins is not None:
            return self.begins == other.begins
        days, starts = {self.day, other.day} - {None}, {self.start, other.start} - {None}
        return len(days) < 2 and len(starts) < 2

    def named(self, timetable: Timetable | None) -> "Run":
        """Return the run with the id of the one trip that has its route, direction and start."""
        if self.trip or not (timetable and self.route and self.start is not None):
            return self
        if self.relation in OWN_STOPS:
            return self
        return self._replace(
            trip=timetable.trip_leaving(self.route, self.direction, self.day, self.start)
        )


def text(field: str | bytes) -> str | None:
    """Protobuf hands over bytes where a feed's text is not UTF-8."""
    return (field.decode("latin-1") if isinstance(field, bytes) else field).strip() or None
