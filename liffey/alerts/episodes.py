"""When an alert starts and when it clears, from intervals that are still being revised.

For one table and entity, alerts alternate: `started`, then `cleared` with the same id. All times
are the feed's, in microseconds.
"""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from operators.columns.rows import NEVER, OPEN

Update = tuple[str, str, str, str, int, int | None]
"""`put` or `withdraw`, fluent, entity, value, start, and the end if there is one."""
_Span = tuple[int, int, str]


@dataclass(frozen=True)
class Watch:
    """One table's condition."""

    fluent: str
    takes_value: Callable[[str], bool]
    takes_entity: Callable[[str], bool]
    after: int
    clear_after: int


class Alert(NamedTuple):
    """`reason` says why it cleared, and is None when it starts."""

    id: str
    watch: str
    fluent: str
    entity: str
    value: str
    start: int
    time: int
    end: int | None = None
    reason: str | None = None


def alert_id(*parts: object) -> str:
    return hashlib.blake2b(json.dumps(parts).encode(), digest_size=10).hexdigest()


class Episodes:
    """Keeps the watched fluents' recent intervals, and the alerts that stand."""

    def __init__(self, watches: Mapping[str, Watch], saved: Any = None) -> None:
        self._watches = watches
        self.fluents = {watch.fluent for watch in watches.values()}
        spans, standing, reached, cleared = saved or ({}, {}, {}, {})
        self._spans: dict[tuple[str, str], dict[tuple[str, int], int]]
        self._spans = {key: dict(own) for key, own in spans.items() if key[0] in self.fluents}
        self._standing = {key: Alert(*alert) for key, alert in standing.items()}
        self._reached: dict[tuple[str, str], int] = dict(reached)
        """For a standing alert, the latest end of its intervals that are no longer kept."""
        self._cleared: dict[tuple[str, str], tuple[int, int]] = dict(cleared)
        """The end of the latest alert that cleared, and when it did."""

    def save(self) -> Any:
        spans = {key: dict(own) for key, own in self._spans.items()}
        standing = {key: tuple(alert) for key, alert in self._standing.items()}
        return spans, standing, dict(self._reached), dict(self._cleared)

    def update(self, updates: Iterable[Update]) -> None:
        for op, fluent, entity, value, start, end in updates:
            own = self._spans.setdefault((fluent, entity), {})
            if op == "put":
                own[value, start] = OPEN if end is None else end
            else:
                own.pop((value, start), None)

    def adopt(self, alert: Alert) -> Alert:
        """Take an alert as given, whether by this run or by one that was killed just after."""
        key = alert.watch, alert.entity
        self._reached.pop(key, None)
        if alert.reason is None:
            self._standing[key] = alert
        else:
            self._standing.pop(key, None)
            self._cleared[key] = alert.time if alert.end is None else alert.end, alert.time
        return alert

    def judge(self, now: int, *, last: bool = False, history: bool = False) -> list[Alert]:
        """Return the alerts that are due. In a history, each has the time at which it fell due."""
        found = [
            self.adopt(alert._replace(time=now, reason="no longer watched"))
            for alert in list(self._standing.values())
            if not (
                alert.watch in self._watches
                and self._watches[alert.watch].takes_entity(alert.entity)
            )
        ]
        for name, watch in self._watches.items():
            entities = {entity for fluent, entity in self._spans if fluent == watch.fluent}
            entities |= {entity for own, entity in self._standing if own == name}
            for entity in sorted(filter(watch.takes_entity, entities)):
                found += self._due(name, entity, now, last, history)
        return sorted(found, key=lambda alert: alert.time)

    def forget(self, settled: int) -> None:
        """Drop the intervals that can neither change nor be part of one that alerts."""
        old = settled - max((watch.after for watch in self._watches.values()), default=0)
        for (fluent, entity), own in list(self._spans.items()):
            for (value, start), end in [each for each in own.items() if each[1] < old]:
                del own[value, start]
                for name, watch in self._watches.items():
                    key = name, entity
                    alert = self._standing.get(key)
                    ours = watch.fluent == fluent and watch.takes_value(value)
                    if alert and ours and end > alert.start:
                        self._reached[key] = max(end, self._reached.get(key, end))
            if not own:
                del self._spans[fluent, entity]
        for key, (_, time) in list(self._cleared.items()):
            watching = self._watches.get(key[0])
            if not watching or (time < old and (watching.fluent, key[1]) not in self._spans):
                del self._cleared[key]

    def _due(self, name: str, entity: str, now: int, last: bool, history: bool) -> Iterator[Alert]:
        watch, key = self._watches[name], (name, entity)
        spans = self._joined(watch, entity)
        while True:
            if key not in self._standing:
                held = _first_held(spans, watch.after, now, *self._cleared.get(key, (NEVER, NEVER)))
                if held is None:
                    return
                start, value = held
                time = start + watch.after if history else now
                own = alert_id(name, entity, start)
                yield self.adopt(Alert(own, name, watch.fluent, entity, value, start, time))
            alert = self._standing[key]
            end = _end(alert, self._reached.get(key), spans, watch.clear_after)
            if end is None:
                yield self.adopt(alert._replace(time=now, reason="withdrawn"))
            elif end != OPEN and (last or end + watch.clear_after <= now):
                time = min(end + watch.clear_after, now) if history else now
                yield self.adopt(alert._replace(time=time, end=end, reason="ended"))
            else:
                return

    def _joined(self, watch: Watch, entity: str) -> list[_Span]:
        """Return the times at which any watched value holds, each with the latest such value."""
        own = self._spans.get((watch.fluent, entity), {})
        joined: list[_Span] = []
        for start, end, value in sorted((s, e, v) for (v, s), e in own.items()):
            if not watch.takes_value(value):
                continue
            if joined and start <= joined[-1][1]:
                joined[-1] = joined[-1][0], max(end, joined[-1][1]), value
            else:
                joined.append((start, end, value))
        return joined


def _first_held(
    spans: list[_Span], after: int, now: int, ended: int, cleared: int
) -> tuple[int, str] | None:
    """Find the first span that has held for long enough.

    Of one that was part of the last alert, only what follows the clearing counts: a revision must
    not alert again, but a jam that turns out to go on must not stay cleared.
    """
    for start, end, value in spans:
        revised = start <= ended
        since = cleared if revised else start
        if min(end, now) - since >= max(after, revised):
            return since, value
    return None


def _end(alert: Alert, reached: int | None, spans: list[_Span], gap: int) -> int | None:
    """Return where an alert's episode ends, or None if nothing is left of it."""
    for start, end, _ in spans:
        if end > alert.start and start <= (alert.time if reached is None else reached) + gap:
            reached = max(end, reached or end)
    return reached
