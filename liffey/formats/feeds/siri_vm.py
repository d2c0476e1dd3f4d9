"""SIRI Vehicle Monitoring, as XML.

Elements are matched by local name, because real deliveries come in SOAP envelopes and put the
namespace on some elements only.
"""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from xml.parsers import expat
from zoneinfo import ZoneInfo

from pydantic import ConfigDict, TypeAdapter

from liffey.errors import UserError
from liffey.formats.feeds.snapshots import (
    Snapshot,
    SnapshotConverter,
    documents,
    refuse_too_many,
)
from liffey.formats.limits import MAX_NESTING
from liffey.formats.opening.text import decode
from liffey.formats.schema import Block, Schema
from liffey.formats.settings import TableSettings

TABLE = "buses"

_JOURNEY = "MonitoredVehicleJourney"
_FIELDS = {
    ("VehicleActivity", "RecordedAtTime"),
    ("FramedVehicleJourneyRef", "DatedVehicleJourneyRef"),
    ("VehicleLocation", "Longitude"),
    ("VehicleLocation", "Latitude"),
    ("MonitoredCall", "VehicleAtStop"),
    *((_JOURNEY, name) for name in ("LineRef", "PublishedLineName", "DirectionRef", "OperatorRef")),
    *((_JOURNEY, name) for name in ("VehicleJourneyRef", "CourseOfJourneyRef", "VehicleRef")),
    *((_JOURNEY, name) for name in ("JourneyPatternRef", "LocationRecordedAtTime")),
    *((_JOURNEY, name) for name in ("Monitored", "InCongestion", "Delay")),
}
"""What is read from an activity, as (parent, element)."""

_ENCODING = re.compile(rb"""\s*<\?xml[^>]{1,100}?encoding\s*=\s*["']([\w.-]+)""")
_DURATION = TypeAdapter(timedelta, config=ConfigDict(defer_build=True))
_AFTER_FRACTION = re.compile(r"(\.\d+[DHM])T?(?=\d)")
_OF_NO_FIXED_LENGTH = re.compile(r"[^T]*[1-9]\d*[YM]")


def sniff(path: Path, head: bytes) -> bool:
    text = head.replace(b"\0", b"")  # UTF-16
    return any(s in text for s in (b"VehicleMonitoring", b"VehicleActivity", b"siri.org.uk/siri"))


def read(
    paths: Sequence[Path], settings: TableSettings, schema: Schema, timezone: str
) -> Iterator[Block]:
    converter, seen = SnapshotConverter(schema, timezone), b""
    for document in documents(paths):
        if (data := document.whole()).strip():
            snapshot = positions(data, document.name, timezone)
            block, seen = converter.convert(snapshot, document.name, seen)
            yield block
    converter.refuse_mostly_unusable()


def positions(data: bytes, source: str, timezone: str) -> Snapshot:
    """Return the vehicles of one delivery."""
    delivery = _Delivery(source)
    delivery.parse(data)
    snapshot = Snapshot([], _seconds(delivery.time, timezone), notes={"format": "SIRI-VM"})
    for index, activity in enumerate(delivery.activities):
        record = _record(activity, delivery.time)
        for name, read_number in (("lon", _number), ("lat", _number), ("delay", duration)):
            text = record[name]
            record[name] = read_number(text) if text else None
            if text and record[name] is None:
                snapshot.faults[index] = f"{name} cannot be read: {text[:40]}"
        snapshot.records.append(record)
    _name_by_operator(snapshot.records)
    return snapshot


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


def _text(data: bytes) -> str:
    """Decode as the document declares. Servers that declare nothing send Latin-1 too."""
    declared = _ENCODING.match(data)
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    name = declared[1].decode() if declared and b"utf" not in declared[1].lower() else None
    return decode(data, name).lstrip()


def _number(text: str) -> float | None:
    try:
        value = float(text.replace(",", "."))
    except ValueError:
        return None
    return value if math.isfinite(value) else None


def _seconds(text: str | None, timezone: str) -> float | None:
    try:
        time = datetime.fromisoformat(text or "")
        return time.replace(tzinfo=time.tzinfo or ZoneInfo(timezone)).timestamp()
    except (ValueError, OverflowError):
        return None


def _record(activity: dict[str, str], delivered: str | None) -> dict[str, Any]:
    def first(*names: str) -> str | None:
        return next((activity[name] for name in names if name in activity), None)

    journey = first("DatedVehicleJourneyRef", "VehicleJourneyRef")
    monitored = first("Monitored") not in ("false", "0")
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


def _name_by_operator(records: list[dict[str, Any]]) -> None:
    """Tell apart the vehicles of operators who use the same fleet number."""
    named = [record for record in records if record["bus"] and record["operator"]]
    operators = defaultdict(set)
    for record in named:
        operators[record["bus"]].add(record["operator"])
    for record in named:
        if len(operators[record["bus"]]) > 1:
            record["bus"] = f"{record['operator']}:{record['bus']}"


class _Delivery:
    """Collects the wanted texts as expat meets them, without building a tree."""

    def __init__(self, source: str) -> None:
        self.activities: list[dict[str, str]] = []
        self.time: str | None = None
        self._source = source
        self._path = [""]
        self._text: list[str] = []
        self._activity: dict[str, str] | None = None
        self._recognised = False
        self._errors: list[str] = []

    def parse(self, data: bytes) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._refuse_doctype
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text.append
        try:
            parser.Parse(_text(data), True)
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise UserError(
                f"{self._source} is not well-formed XML ({error}). It may be cut short; "
                "fetch it again."
            ) from None
        if self._errors and not self.activities:
            raise UserError(f"{self._source} is an error from the server: {self._errors[0]}")
        if not self._recognised:
            raise UserError(
                f"{self._source} has no VehicleMonitoringDelivery. Of SIRI's services, "
                "only Vehicle Monitoring (SIRI-VM) gives positions."
            )

    def _refuse_doctype(self, *_: object) -> None:
        """Entities can only be declared there, so none is ever expanded."""
        raise UserError(
            f"{self._source} has a DOCTYPE, which SIRI never needs, and entities are not "
            "expanded. Remove it, or check that this is not a web page."
        )

    def _start(self, name: str, attributes: object) -> None:
        name = name.rpartition(":")[2]
        self._path.append(name)
        self._text.clear()
        if len(self._path) > MAX_NESTING + 1:
            raise UserError(
                f"{self._source} is nested over {MAX_NESTING} deep, which no SIRI delivery is. "
                "Check the file."
            )
        if name == "VehicleActivity":
            self._activity, self._recognised = {}, True
            self.activities.append(self._activity)
            refuse_too_many(len(self.activities), self._source)
        elif name == "VehicleMonitoringDelivery":
            self._recognised = True

    def _end(self, _: str) -> None:
        name = self._path.pop()
        if name == "VehicleActivity":
            self._activity = None
        elif self._activity is not None:
            if (self._path[-1], name) in _FIELDS and (text := "".join(self._text).strip()):
                self._activity.setdefault(name, text)
        elif name == "ResponseTimestamp":
            self.time = self.time or "".join(self._text).strip()
        elif name in ("ErrorText", "faultstring") or "ErrorCondition" in (name, self._path[-1]):
            text = " ".join("".join(self._text).split())[:200]
            self._errors = self._errors or [text or name]
