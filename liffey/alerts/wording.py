"""An alert as the JSON object that is sent, with a sentence for a person."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from liffey.alerts.episodes import Alert
from operators.columns.rows import NEVER, SECOND

FORMAT = 1
SILENT = "silent_feed"
"""Stands for the fluent and the table in an alert on a feed, whose entity is the stream."""
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Subjects:
    """What an application can be alerted on."""

    names: Mapping[str, Mapping[str, str]]
    """For each reported fluent, what people call those of its entities that have a name."""
    locate: Callable[[str, str], Any] = lambda fluent, entity: None
    timezone: str | None = "UTC"
    """None where times are plain numbers of seconds, and not dates."""

    def name(self, fluent: str, entity: str) -> str:
        return self.names.get(fluent, {}).get(entity) or entity


def as_message(alert: Alert, subjects: Subjects, silent: list[str]) -> dict[str, Any]:
    """`silent` are the feeds that are silent just now, and may be why something seems over."""
    name = subjects.name(alert.fluent, alert.entity)
    zone = ZoneInfo(subjects.timezone) if subjects.timezone else None
    text = _of_feed(alert, zone) if alert.watch == SILENT else _of_fluent(alert, name, zone)
    if silent and alert.reason and alert.watch != SILENT:
        text += f" It may only seem so: nothing is coming from {' and '.join(silent)}."
    placed = alert.fluent in subjects.names
    return {
        "id": alert.id,
        "state": "cleared" if alert.reason else "started",
        "fluent": alert.fluent,
        "entity": alert.entity,
        "name": name,
        "value": alert.value,
        "start": _written(alert.start, zone),
        "end": _written(alert.end, zone),
        "time": _written(alert.time, zone),
        "reason": alert.reason,
        "text": text,
        "geometry": subjects.locate(alert.fluent, alert.entity) if placed else None,
        "watch": alert.watch,
        "format": FORMAT,
    }


def as_alert(message: Mapping[str, Any]) -> Alert:
    """Undo `as_message`."""
    texts = (message[name] for name in ("id", "watch", "fluent", "entity", "value"))
    start, time, end = (_read(message[name]) for name in ("start", "time", "end"))
    return Alert._make([*texts, start, time, None if end == NEVER else end, message["reason"]])


def _of_fluent(alert: Alert, name: str, zone: ZoneInfo | None) -> str:
    what = alert.fluent.replace("_", " ")
    if alert.value != "true":
        what += f" ({alert.value.replace('_', ' ')})"
    what, since = f"{name}: {what}", _clock(alert.start, alert.time, zone)
    if alert.reason is None:
        return f"{what} since {since}."
    if alert.end is not None:
        until = _clock(alert.end, alert.time, zone)
        return f"{what} ended at {until}, after {_length(alert.end - alert.start)}."
    if alert.reason == "withdrawn":
        return f"{what} since {since} is withdrawn: later data does not bear it out."
    return f"{what} since {since} is no longer watched, because the settings changed."


def _of_feed(alert: Alert, zone: ZoneInfo | None) -> str:
    feed = f"The {alert.entity} feed"
    if alert.reason:
        return f"{feed} is back." if alert.reason == "back" else f"{feed} has ended."
    since = f" since {_clock(alert.start, alert.time, zone)}" if alert.start != NEVER else ""
    return f"{feed} has been silent{since}. What it covers is unknown until it is back."


def _clock(micros: int, now: int, zone: ZoneInfo | None) -> str:
    if zone is None:
        return f"time {_written(micros, None)}"
    then, today = (_moment(each).astimezone(zone) for each in (micros, now))
    return f"{then:%H:%M}" + ("" if then.date() == today.date() else f" on {then.day} {then:%B}")


def _length(micros: int) -> str:
    hours, minutes = divmod(round(micros / SECOND / 60), 60)
    if micros < 60 * SECOND:
        return f"{micros / SECOND:.0f} s"
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"


def _moment(micros: int) -> datetime:
    return _EPOCH + timedelta(microseconds=micros)


def _written(micros: int | None, zone: ZoneInfo | None) -> str | float | None:
    if micros is None or micros == NEVER:
        return None
    if zone is None:
        return micros / SECOND if micros % SECOND else micros // SECOND
    digits = "milliseconds" if micros % SECOND and not micros % 1000 else "auto"
    return _moment(micros).isoformat(timespec=digits).replace("+00:00", "Z")


def _read(time: str | float | None) -> int:
    if isinstance(time, str):
        return (datetime.fromisoformat(time) - _EPOCH) // timedelta(microseconds=1)
    return NEVER if time is None else round(time * SECOND)
