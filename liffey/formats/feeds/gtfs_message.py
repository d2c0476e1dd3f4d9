"""One GTFS-Realtime FeedMessage, from protobuf or from JSON."""

import json
import re
from dataclasses import dataclass
from statistics import median_high
from typing import Any

from liffey.errors import UserError
from liffey.formats.feeds.snapshots import MAX_RECORDS, epoch_seconds, refuse_too_many
from liffey.formats.opening.text import decode

_JSON_MARK = re.compile(rb'"gtfs_?realtime_?version"|"entity"\s*:\s*\[', re.IGNORECASE)
_PROTOBUF_START = re.compile(rb"\n[\x80-\xff]?.\n[\x01-\x08]\d", re.DOTALL)
"""Field 1, the header, which begins with its own field 1, a version such as 2.0."""
_MOST_OBJECTS = 3_000_000
_UPDATE_KEYS = {"trip_update", "tripUpdate"}
_SMALL = 2 << 20


@dataclass(frozen=True)
class Message:
    time: float | None
    """The header's."""
    made: float | None
    """The header's time or, if it has none, the usual one of its entities."""
    vehicles: list[Any]
    """VehiclePosition messages. One that could not be read is the text that says why."""
    updates: list[tuple[str, Any]]
    """TripUpdate messages, each after the id of its entity."""
    differential: bool
    deleted: list[str]
    unread: list[str]
    """Why some trip updates could not be read."""


def is_message(head: bytes) -> bool:
    if _is_json(head):
        return bool(_JSON_MARK.search(head.replace(b"\0", b"")))  # It may be UTF-16.
    return bool(_PROTOBUF_START.match(head))


def parse(data: bytes, source: str) -> Message:
    from google.protobuf.message import DecodeError
    from google.transit.gtfs_realtime_pb2 import FeedMessage

    if _is_json(data):
        return _from_json(*_load(data, source))
    if len(data) > _SMALL:
        refuse_too_many(_entities_in(data), source)
    try:
        feed = FeedMessage.FromString(data)
    except (DecodeError, UnicodeDecodeError):
        feed = FeedMessage()
    if not feed.HasField("header"):
        raise UserError(f"{source} is not GTFS-Realtime, or is cut short. Fetch it again.")
    refuse_too_many(len(feed.entity), source)
    return _message(feed.header.timestamp, feed.header.incrementality == 1, feed.entity, [], [])


def outline(data: bytes, source: str) -> tuple[float | None, bool, bool]:
    """Return a message's time, and whether it has vehicles and trip updates, cheaply."""
    if _is_json(data):
        stamp, differential, entities = _load(data, source)
        if stamp and not differential:
            keys = {key for entity in entities for key, value in entity.items() if value}
            return epoch_seconds(stamp), "vehicle" in keys, bool(keys & _UPDATE_KEYS)
    message = parse(data, source)
    return message.made, bool(message.vehicles), bool(message.updates or message.deleted)


def _entities_in(data: bytes) -> int:
    """Count them, up to just over the limit, without the memory that parsing them takes."""
    at, count = 0, -1
    while count <= MAX_RECORDS and at < len(data) and data[at] in b"\x0a\x12":
        size = 0
        for shift, byte in enumerate(data[at + 1 : at + 6]):
            size, at = size | (byte & 127) << 7 * shift, at + 1
            if byte < 128:
                break
        at, count = at + 1 + size, count + 1
    return count


def _is_json(data: bytes) -> bool:
    # A protobuf header of 123 bytes also starts with a line feed and a brace.
    start = data[:4096].replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    return start.startswith(b"{") and not _PROTOBUF_START.match(data)


def _lower_first(fields: dict[str, Any]) -> dict[str, Any]:
    return {key[:1].lower() + key[1:]: value for key, value in fields.items()}


def _load(data: bytes, source: str) -> tuple[int, bool, list[dict[str, Any]]]:
    """Return the header's timestamp, whether the message is differential, and the entities."""
    if data.count(b"{") > _MOST_OBJECTS:
        raise UserError(
            f"{source} has over {_MOST_OBJECTS:,} JSON objects, the limit for one snapshot. "
            "Ask the feed for protobuf, or for a smaller area."
        )
    text = decode(data, None)
    try:
        # .NET servers capitalise every key.
        feed = json.loads(text, object_hook=_lower_first if '"Header"' in text else None)
    except (ValueError, RecursionError) as error:
        cause = "nested too deep" if isinstance(error, RecursionError) else error
        raise UserError(f"{source} cannot be read as JSON ({cause}). Fetch it again.") from None
    header, entities = feed.get("header", {}), feed.get("entity") or []
    if not (
        feed.keys() & {"header", "entity"}
        and isinstance(header, dict)
        and isinstance(entities, list)
        and all(isinstance(entity, dict) for entity in entities)
    ):
        raise UserError(f"{source} is not GTFS-Realtime, which has a header and an entity list.")
    refuse_too_many(len(entities), source)
    stamp = re.fullmatch(r"(\d{1,20})(\.\d*)?", str(header.get("timestamp")))
    differential = header.get("incrementality") in (1, "1", "DIFFERENTIAL")
    return int(stamp[1]) if stamp else 0, differential, entities


def _from_json(stamp: int, differential: bool, entities: list[dict[str, Any]]) -> Message:
    from google.protobuf.json_format import ParseDict, ParseError
    from google.transit.gtfs_realtime_pb2 import FeedEntity

    read, broken, unread = [], [], []
    for entity in entities:
        wanted = {k: v for k, v in entity.items() if k != "alert"}
        try:
            read.append(ParseDict(_ids_as_text(wanted), FeedEntity(), ignore_unknown_fields=True))
        except (ParseError, TypeError, OverflowError, RecursionError, SystemError) as error:
            why = ascii(f"entity {entity.get('id')}: {error}")[1:-1][:200]
            broken += [why] if entity.get("vehicle") else []
            unread += [why] if any(map(entity.get, _UPDATE_KEYS)) else []
    return _message(stamp, differential, read, broken, unread)


def _ids_as_text(fields: dict[str, Any]) -> dict[str, Any]:
    """Mend, in place, ids that are written as numbers, which protobuf's reader refuses."""
    for key, value in fields.items():
        if isinstance(value, dict):
            _ids_as_text(value)
        elif isinstance(value, list):
            for item in value:
                if isinstance(item, dict):
                    _ids_as_text(item)
        elif type(value) is int and key in _TEXT_FIELDS:
            fields[key] = str(value)
    return fields


_TEXT_FIELDS = {
    *("id", "label", "trip_id", "tripId", "route_id", "routeId", "stop_id", "stopId"),
    *("start_date", "startDate", "license_plate", "licensePlate"),
    *("affected_trip_id", "affectedTripId", "modifications_id", "modificationsId"),
    *("assigned_stop_id", "assignedStopId", "shape_id", "shapeId"),
}


def _message(
    stamp: int, differential: bool, entities: Any, broken: list[str], unread: list[str]
) -> Message:
    current = [entity for entity in entities if not entity.is_deleted]
    vehicles = [entity.vehicle for entity in current if entity.HasField("vehicle")]
    updates = [(each.id, each.trip_update) for each in current if each.HasField("trip_update")]
    made = time = epoch_seconds(stamp)
    if time is None:
        stamps = [each.timestamp for each in (*vehicles, *(update for _, update in updates))]
        made = epoch_seconds(median_high([stamp for stamp in stamps if stamp] or [0]))
    deleted = [entity.id for entity in entities if entity.is_deleted] if differential else []
    return Message(time, made, vehicles + broken, updates, differential, deleted, unread)
