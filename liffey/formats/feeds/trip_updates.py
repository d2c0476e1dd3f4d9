"""The trip updates that stand at a moment, and which of them is about a vehicle."""

from collections import defaultdict
from collections.abc import Container, Hashable
from dataclasses import dataclass
from typing import Any

from liffey.formats.feeds.gtfs_message import Message
from liffey.formats.feeds.runs import NOT_RUNNING, Run
from liffey.formats.feeds.snapshots import epoch_seconds
from liffey.formats.feeds.timetable import Timetable

MAX_MESSAGE_AGE = 300
"""A whole dataset further than this many seconds from a snapshot gives it no delays."""
MAX_UPDATE_AGE = 1800
"""Nor does an update that was last measured, or last sent as a difference, this long before."""
_MOST_FEEDS = 64


@dataclass(frozen=True, eq=False)
class Update:
    message: Any
    """The TripUpdate."""
    run: Run
    sent: float | None


class _Dataset:
    """One feed's updates, by the id of their entity."""

    def __init__(self, time: float | None, life: float) -> None:
        self.time, self.life = time, life
        self.by_entity: dict[Hashable, Update] = {}
        self.by_run: dict[Hashable, list[Update]] = defaultdict(list)
        self.by_vehicle: dict[str, list[Update]] = defaultdict(list)

    def put(self, entity: Hashable, update: Update) -> None:
        self.remove(entity)
        if update.run.key is not None:
            self.by_entity[entity] = update
            for index, key in self._places(update):
                index[key].append(update)

    def remove(self, entity: Hashable) -> None:
        if update := self.by_entity.pop(entity, None):
            for index, key in self._places(update):
                index[key].remove(update)
                if not index[key]:
                    del index[key]

    def _places(self, update: Update) -> list[tuple[dict[Any, list[Update]], Hashable]]:
        vehicle = update.message.vehicle.id
        return [(self.by_run, update.run.key), *([(self.by_vehicle, vehicle)] if vehicle else [])]


class Updates:
    """A whole dataset replaces those that share a trip with it. Any other is another feed's.

    Differential messages change single entities.
    """

    def __init__(self, timetable: Timetable | None) -> None:
        self._timetable = timetable
        self._whole: list[_Dataset] = []
        self._changes = _Dataset(None, MAX_UPDATE_AGE)
        self._swept = 0.0
        self.given = False

    def add(self, message: Message) -> None:
        self.given, time = True, message.made
        if message.differential:
            self._change(message)
            return
        new = _Dataset(time, MAX_MESSAGE_AGE)
        for number, (entity, update) in enumerate(message.updates):
            # Not every feed keeps its entities' ids distinct.
            name = (entity, number) if entity in new.by_entity else entity
            new.put(name, Update(update, self._run(update), time))
        others = [
            old
            for old in self._whole[-_MOST_FEEDS:]
            if _apart(old.time, time) <= old.life and old.by_run.keys().isdisjoint(new.by_run)
        ]
        self._whole = [*others, new]

    def adds_only(self, message: Message) -> bool:
        """Say whether a message is about other trips than those that are known."""
        keys = {self._run(update).key for _, update in message.updates}
        fresh = (each for each in self._datasets() if _apart(each.time, message.made) <= each.life)
        return not message.deleted and all(keys.isdisjoint(each.by_run) for each in fresh)

    def age(self, time: float | None) -> float | None:
        """Return how far in time the nearest updates are, if all are too far to be used."""
        ages = [(_apart(each.time, time), each.life) for each in self._datasets() if each.time]
        return None if not ages or any(age <= life for age, life in ages) else min(ages)[0]

    def of_run(
        self, run: Run, vehicle: str, fleet: Container[str], time: float | None
    ) -> Update | None:
        """Return the one update that is about a vehicle's run. `fleet` has its snapshot's ids."""
        found = [
            update
            for dataset in self._datasets()
            for update in dataset.by_run.get(run.key, ())
            if run.may_be(update.run) and _stands(update, dataset, time)
        ]
        if len(found) > 1:
            latest = {update.message.vehicle.id: update.sent for update in sorted(found, key=_sent)}
            found = [update for update in found if update.sent == latest[update.message.vehicle.id]]
        own = [update for update in found if vehicle and update.message.vehicle.id == vehicle]
        # Two vehicles may run one trip, and the delay of the other is not this one's.
        found = own or [
            u for u in found if not u.message.vehicle.id or u.message.vehicle.id not in fleet
        ]
        # A feed gives a modified trip twice, for the readers that know of modifications and not.
        found = [update for update in found if update.run.modified == run.modified] or found
        return found[0] if len(found) == 1 and found[0].run.relation not in NOT_RUNNING else None

    def of_vehicle(self, vehicle: str, time: float | None) -> Update | None:
        """Return the update that names a vehicle. Of several, the later ones are its next trips."""
        found = [
            update
            for dataset in self._datasets()
            for update in dataset.by_vehicle.get(vehicle, ())
            if _stands(update, dataset, time) and update.run.relation not in NOT_RUNNING
        ]
        if len({update.run.key for update in found}) < 2:
            return max(found, key=_sent, default=None)
        spans = [(_span(update.message), update) for update in found]
        if time is None or not all(span for span, _ in spans):
            return None
        unfinished = [(span[0], update) for span, update in spans if span[-1] >= time]
        return min(unfinished, key=lambda each: each[0])[1] if unfinished else None

    def _run(self, update: Any) -> Run:
        return Run.of_update(update).named(self._timetable)

    def _datasets(self) -> list[_Dataset]:
        return [*self._whole, self._changes]

    def _change(self, message: Message) -> None:
        changes, time = self._changes, message.made
        changes.time = time
        for entity in message.deleted:
            for dataset in self._datasets():
                dataset.remove(entity)
        for entity, update in message.updates:
            changes.put(entity, Update(update, self._run(update), time))
        if time and abs(time - self._swept) > MAX_MESSAGE_AGE:
            self._swept = time
            for name, old in list(changes.by_entity.items()):
                if _apart(old.sent, time) > MAX_UPDATE_AGE:
                    changes.remove(name)


def _sent(update: Update) -> float:
    return update.sent or 0


def _apart(one: float | None, other: float | None) -> float:
    return abs(one - other) if one and other else 0


def _stands(update: Update, dataset: _Dataset, time: float | None) -> bool:
    measured = epoch_seconds(update.message.timestamp)
    old = measured and time and time - measured > MAX_UPDATE_AGE
    return not old and _apart(update.sent, time) <= dataset.life


def _span(update: Any) -> list[float]:
    stamps = (max(stop.arrival.time, stop.departure.time) for stop in update.stop_time_update)
    return [time for stamp in stamps if (time := epoch_seconds(stamp))]
