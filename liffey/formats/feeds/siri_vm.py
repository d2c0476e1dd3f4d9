"""SIRI Vehicle Monitoring as `buses`."""

import math
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any
from zoneinfo import ZoneInfo

from pydantic import ConfigDict, TypeAdapter

from liffey.errors import UserError
from liffey.formats.feeds.identity import FleetNumbers
from liffey.formats.feeds.siri_delivery import Delivery, ServerError
from liffey.formats.feeds.snapshots import Snapshot, SnapshotConverter, documents, epoch_seconds
from liffey.formats.opening.files import Source
from liffey.formats.schema import Block, Schema
from liffey.formats.settings import TableSettings

TABLE = "buses"

_JSON_MARK = re.compile(
    rb'"(\w+:)?(Siri|ServiceDelivery|Vehicle(Activity|MonitoringDelivery))"\s*:\s*[\[{]', re.I
)
_OPERATOR = re.compile(rb'peratorRef(?:[^<>"]*>|"[\s:{\[]*(?:"value"\s*:\s*)?"?)([^<",}]+)')
_EPSG = re.compile(r"EPSG\b.*?(\d{4,6})$", re.IGNORECASE)
_NOT_RUNNING = ("completed", "assumedCompleted", "cancelled", "aborted", "notRun", "notExpected")
_OFF_ROAD = ("rail", "metro", "underground", "ferry", "air")
_NO_SYSTEM = (
    "The feed's Coordinates name no reference system (srsName), and are read as latitude and "
    "then longitude. If the buses are in the wrong place, set swap_lon_lat in [buses]."
)
_DURATION = TypeAdapter(timedelta, config=ConfigDict(defer_build=True))
_AFTER_FRACTION = re.compile(r"(\.\d+[DHM])T?(?=\d)")
_OF_NO_FIXED_LENGTH = re.compile(r"[^T]*[1-9]\d*[YM]")


def sniff(path: Path, head: bytes) -> bool:
    text = head.replace(b"\0", b"")  # UTF-16
    marks = b"VehicleMonitoring", b"VehicleActivity", b"siri.org.uk/siri", b"<Siri"
    return is_json(head) if _starts(head, b"{[") else any(mark in text for mark in marks)


def is_json(head: bytes) -> bool:
    """Say whether a document that starts so is SIRI as JSON."""
    return _starts(head, b"{[") and bool(_JSON_MARK.search(head.replace(b"\0", b"")))


def _starts(head: bytes, marks: bytes) -> bool:
    return head[:256].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in (marks[:1], marks[1:])


def read(
    paths: Sequence[Path], settings: TableSettings, schema: Schema, timezone: str
) -> Iterator[Block]:
    """A server's error among good deliveries is one rejected record, and does not stop the run."""
    converter, seen = SnapshotConverter(schema, timezone, settings), b""
    sources, errors, good = documents(paths), [], False
    numbers = _fleet_numbers(sources)
    for document in sources:
        if not (data := document.whole()).strip():
            continue
        try:
            snapshot, good = positions(data, document.name, timezone, numbers), True
        except ServerError as error:
            errors.append(error)
            snapshot = Snapshot([{}], None, {0: str(error).removeprefix(f"{document.name} is ")})
        block, seen = converter.convert(snapshot, document.name, seen)
        yield block
    if errors and not good:
        raise errors[0]
    converter.refuse_mostly_unusable()


def _fleet_numbers(sources: Sequence[Source]) -> FleetNumbers:
    """Look through all deliveries first, if they are of several operators."""
    numbers, operators = FleetNumbers(), set()
    for document in sources if len(sources) > 1 else ():
        operators |= set(_OPERATOR.findall(document.whole().replace(b"\0", b"")))
        if len({name.strip() for name in operators} - {b""}) > 1:
            break
    else:
        return numbers
    for document in sources:
        with suppress(UserError):  # It is said when the document's turn comes.
            activities = Delivery(document.whole(), document.name).activities
            numbers.learn(_record(activity, None) for activity in activities)
    return numbers


def positions(
    data: bytes, source: str, timezone: str, numbers: FleetNumbers | None = None
) -> Snapshot:
    """Return the vehicles of one delivery. `numbers` remembers the operators of earlier ones."""
    delivery = Delivery(data, source)
    made, stamp = max(((_seconds(t, timezone) or 0, t) for t in delivery.times), default=(0, None))
    snapshot = Snapshot([], made or None, notes={"format": "SIRI-VM"})
    for index, activity in enumerate(delivery.activities):
        record = _record(activity, stamp)
        for name, read_number in (("lon", _number), ("lat", _number), ("delay", duration)):
            text = record[name]
            record[name] = read_number(text) if text else None
            if text and record[name] is None:
                snapshot.faults[index] = f"{name} cannot be read: {text[:40]}"
        if record["lon"] is None and (text := activity.get("Coordinates")):
            system = activity.get("SrsName")
            if point := _point(text, system):
                record["lon"], record["lat"] = point
            else:
                snapshot.faults[index] = f"Coordinates cannot be read: {text[:40]} in {system}"
            if not system:
                snapshot.notes["doubt coordinates"] = _NO_SYSTEM
        if (mode := activity.get("VehicleMode")) in _OFF_ROAD:
            snapshot.notes["doubt mode"] = (
                f"Some vehicles are not on roads (VehicleMode {mode}). Unless gtfs in [buses] "
                "shows their lines to be so, a slow one is taken for congestion."
            )
        snapshot.records.append(record)
    (numbers or FleetNumbers()).name(snapshot.records)
    return snapshot


def _point(text: str, system: str | None) -> tuple[float, float] | None:
    """Return lon and lat from GML's coordinates, whose axes are in their system's own order."""
    values = [_number(part) for part in re.split(r"\s*,\s+|\s+" if " " in text else ",", text)]
    first, second, *_ = *values, None
    if first is None or second is None:
        return None
    name = (system or "WGS84").strip().upper()
    code = int(found[1]) if (found := _EPSG.search(name)) else None
    if name.endswith(("CRS84", "CRS:84")):
        return first, second
    if code == 4326 or name in ("WGS84", "WGS 84", "4326"):
        return second, first
    transformer = _transformer(code) if code else None
    lat, lon = transformer.transform(first, second) if transformer else (math.inf, math.inf)
    return (round(lon, 7), round(lat, 7)) if math.isfinite(lon + lat) else None


@lru_cache(maxsize=16)
def _transformer(code: int) -> Any:
    import pyproj

    with suppress(pyproj.exceptions.ProjError):
        return pyproj.Transformer.from_crs(code, 4326)
    return None


def duration(text: str) -> float | None:
    """Return the seconds in an ISO duration. Feeds also write `PT-274S`, and plain seconds."""
    # P2M is two months, and more likely a slip for two minutes than a delay.
    if not text.lstrip("+-").startswith("P") or _OF_NO_FIXED_LENGTH.match(text):
        return _number(text)
    # ISO allows a fraction only in the last part, so PT1.5M2S is read as two durations.
    parts = _AFTER_FRACTION.sub(r"\1|PT", text.replace("-", "")).split("|")
    try:
        seconds = sum(_DURATION.validate_python(part).total_seconds() for part in parts)
    except ValueError:
        return None
    return -seconds if "-" in text else seconds


def _number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _seconds(text: str | None, timezone: str) -> float | None:
    try:
        if text and text.isdecimal():
            return epoch_seconds(int(text[:20]))
        time = datetime.fromisoformat(text or "")
        return time.replace(tzinfo=time.tzinfo or ZoneInfo(timezone)).timestamp()
    except (ValueError, OverflowError):
        return None


def _record(activity: dict[str, str], delivered: str | None) -> dict[str, Any]:
    def first(*names: str) -> str | None:
        return next((activity[name] for name in names if name in activity), None)

    journey = first("DatedVehicleJourneyRef", "VehicleJourneyRef")
    monitored = (
        first("Monitored") not in ("false", "0") and first("VehicleStatus") not in _NOT_RUNNING
    )
    return {
        "time": first("LocationRecordedAtTime", "RecordedAtTime") or delivered,
        "bus": first("VehicleRef") or (journey and f"trip:{journey}"),
        "lon": first("Longitude"),
        "lat": first("Latitude"),
        "line": first("LineRef", "PublishedLineName"),
        "pattern": journey or first("JourneyPatternRef", "CourseOfJourneyRef"),
        "operator": first("OperatorRef"),
        "direction": first("DirectionRef"),
        "delay": first("Delay") if monitored else None,
        "congestion": first("InCongestion"),
        "at_stop": first("VehicleAtStop"),
    }
