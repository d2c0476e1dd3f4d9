"""Which vehicle a record is about, where a feed's own names do not settle it."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

Record = dict[str, Any]
Point = tuple[float, float]

_MOVED = 0.0005
"""Degrees, about 50 m: more than a parked vehicle's position wanders."""
_LEAP, _DEGREES_A_SECOND, _LEAPS = 0.01, 0.0003, 5
_MOST_VEHICLES = 100_000


class FleetNumbers:
    """Tells apart the vehicles of operators who use the same fleet number.

    Such a vehicle is named `operator:number`. One that has been given out under its bare number
    keeps it, since a name that changes makes one bus into two.
    """

    def __init__(self) -> None:
        self._operators: dict[str, set[str]] = defaultdict(set)
        self._bare: dict[str, str] = {}

    def learn(self, records: Iterable[Record]) -> None:
        for record in filter(_is_numbered, records):
            self._operators[record["bus"]].add(record["operator"])

    def name(self, records: Sequence[Record]) -> None:
        self.learn(records)
        for record in filter(_is_numbered, records):
            number, operator = record["bus"], record["operator"]
            if len(self._operators[number]) == 1:
                self._bare[number] = operator
            if self._bare.get(number) != operator:
                record["bus"] = f"{operator}:{number}"


def _is_numbered(record: Record) -> bool:
    return bool(record["bus"] and record["operator"] and not record["bus"].startswith("trip:"))


class Claims:
    """Of the vehicles that claim one run, finds the one that is running it: the one that moves."""

    def __init__(self) -> None:
        self._first_seen: dict[tuple[Hashable, str], Point | None] = {}
        """Where each stood when it was first seen to share its run. None once it has moved."""

    def idle(self, claims: Mapping[Hashable, Mapping[str, Point]]) -> set[tuple[Hashable, str]]:
        """Return the runs and vehicles that the run's delay cannot be said to belong to."""
        before, self._first_seen, idle = self._first_seen, {}, set()
        for run, vehicles in claims.items():
            points = list(vehicles.values())
            if not any(apart(points[0], point) for point in points):
                continue  # It is one vehicle, or several that are coupled.
            for name, point in vehicles.items():
                first = before.get((run, name), point)
                self._first_seen[run, name] = first if first and not apart(first, point) else None
            moving = [name for name in vehicles if self._first_seen[run, name] is None]
            idle |= {(run, name) for name in vehicles if moving != [name]}
        return idle


class Leaps:
    """Finds an id that leaps to and fro between snapshots, as when two feeds both use it."""

    def __init__(self) -> None:
        self._last: dict[str, tuple[Point, float, int]] = {}
        self.notes: dict[str, str] = {}

    def see(self, records: Iterable[Record], time: float | None) -> None:
        if time is None or self.notes:
            return
        if len(self._last) > _MOST_VEHICLES:
            self._last.clear()
        # An id that one snapshot has twice is rejected there.
        for bus, record in {record.get("bus"): record for record in records}.items():
            if bus and record["lon"] and record["lat"]:
                point = record["lon"], record["lat"]
                before, then, leaps = self._last.get(bus, (point, time, 0))
                reach = _LEAP + abs(time - then) * _DEGREES_A_SECOND
                leaps = leaps + 1 if apart(before, point, reach) else 0
                self._last[bus] = point, time, leaps
                if leaps == _LEAPS:
                    self.notes["doubt shared id"] = (
                        f"From one snapshot to the next, vehicle {bus} keeps leaping further than "
                        "it could drive. If the files are of two feeds that use the same ids, "
                        "their vehicles are mixed up: run each feed on its own."
                    )


def apart(one: Point, other: Point, degrees: float = _MOVED) -> bool:
    return abs(one[0] - other[0]) > degrees or abs(one[1] - other[1]) > degrees
