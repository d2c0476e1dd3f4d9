"""One SIRI document, as XML or as JSON, boiled down to the texts of its vehicle activities.

Elements are matched by local name, because real deliveries come in SOAP envelopes and put the
namespace on some elements only.
"""

import json
import re
from typing import Any
from xml.parsers import expat

from liffey.errors import UserError
from liffey.formats.feeds.snapshots import refuse_too_many
from liffey.formats.limits import MAX_NESTING
from liffey.formats.opening.text import decode

_JOURNEY = "MonitoredVehicleJourney"
_FIELDS = {
    ("VehicleActivity", "RecordedAtTime"),
    ("FramedVehicleJourneyRef", "DatedVehicleJourneyRef"),
    ("VehicleLocation", "Longitude"),
    ("VehicleLocation", "Latitude"),
    ("VehicleLocation", "Coordinates"),
    ("VehicleLocation", "SrsName"),
    ("MonitoredCall", "VehicleAtStop"),
    *((_JOURNEY, name) for name in ("LineRef", "PublishedLineName", "DirectionRef", "OperatorRef")),
    *((_JOURNEY, name) for name in ("VehicleJourneyRef", "CourseOfJourneyRef", "VehicleRef")),
    *((_JOURNEY, name) for name in ("JourneyPatternRef", "LocationRecordedAtTime")),
    *(
        (_JOURNEY, name)
        for name in ("Monitored", "InCongestion", "Delay", "VehicleStatus", "VehicleMode")
    ),
}
"""What is read from an activity, as (parent, element)."""

_WITHOUT_VEHICLES = {
    *("VehicleMonitoringDelivery", "HeartbeatNotification", "CheckStatusResponse"),
    *("SubscriptionResponse", "DataReadyNotification", "TerminateSubscriptionResponse"),
    *("SubscriptionTerminatedNotification", "NoInfoForTopicError"),
}
"""What a server may send in the course of Vehicle Monitoring that need list no vehicle."""
_JSON_TEXT = ("value", "Value", "#text", "$")
_MOST_OBJECTS = 3_000_000
_ENCODING = re.compile(rb"""\s*<\?xml[^>]{1,100}?encoding\s*=\s*["']([\w.-]+)""")


class ServerError(UserError):
    """A well-formed answer that only says that the server failed."""


def _text(data: bytes) -> str:
    """Decode as the document declares. Servers that declare nothing send Latin-1 too."""
    declared = _ENCODING.match(data)
    # A declaration that could be read as ASCII is not in UTF-16, whatever it says.
    name = declared[1].decode() if declared and b"utf" not in declared[1].lower() else None
    return decode(data, name).lstrip()


class Delivery:
    """Collects the wanted texts as expat meets them, without building a tree."""

    def __init__(self, data: bytes, source: str) -> None:
        self.activities: list[dict[str, str]] = []
        self.times: list[str] = []
        """Those of the response, and of each delivery in it."""
        self._source = source
        self._path = [""]
        self._text: list[str] = []
        self._activity: dict[str, str] | None = None
        self._recognised = False
        self._errors: list[str] = []
        self._nothing_to_tell = False
        try:
            text = _text(data)
        except LookupError as error:
            raise UserError(f"{source} declares an {error}.") from None
        (self._parse_json if text.startswith(("{", "[")) else self._parse_xml)(text)
        if self._errors and not (self.activities or self._nothing_to_tell):
            raise ServerError(f"{source} is an error from the server: {self._errors[0]}")
        if not self._recognised:
            raise UserError(
                f"{source} has no VehicleMonitoringDelivery. Of SIRI's services, "
                "only Vehicle Monitoring (SIRI-VM) gives positions."
            )

    def _parse_json(self, text: str) -> None:
        if text.count("{") > _MOST_OBJECTS:
            raise UserError(
                f"{self._source} has over {_MOST_OBJECTS:,} JSON objects, the limit for one "
                "snapshot. Ask the feed for a smaller area."
            )
        try:
            # Numbers stay as written, since they may be ids.
            self._walk("Document", json.loads(text, parse_int=str, parse_float=str))
        except (json.JSONDecodeError, RecursionError) as error:
            cause = "nested too deep" if isinstance(error, RecursionError) else error
            raise UserError(
                f"{self._source} cannot be read as JSON ({cause}). Fetch it again."
            ) from None

    def _walk(self, name: str, value: Any) -> None:
        """Meet JSON as the XML that it stands for, where a list is an element that repeats."""
        if isinstance(value, list):
            for item in value:
                self._walk(name, item)
        elif value is not None:
            name = name.rpartition(":")[2].lstrip("@")
            self._start(name[:1].upper() + name[1:], {})
            if isinstance(value, dict):
                for key in value:
                    if key not in _JSON_TEXT:
                        self._walk(key, value[key])
                value = next((value[key] for key in _JSON_TEXT if key in value), None)
            if isinstance(value, str | bool):
                self._text[:] = [value if isinstance(value, str) else str(value).lower()]
            self._end(name)

    def _parse_xml(self, text: str) -> None:
        parser = expat.ParserCreate()
        parser.buffer_text = True
        parser.StartDoctypeDeclHandler = self._refuse_doctype
        parser.StartElementHandler = self._start
        parser.EndElementHandler = self._end
        parser.CharacterDataHandler = self._text.append
        try:
            parser.Parse(text, True)
        except (expat.ExpatError, ValueError) as error:
            raise UserError(
                f"{self._source} is not well-formed XML ({error}). It may be cut short; "
                "fetch it again."
            ) from None

    def _refuse_doctype(self, *_: object) -> None:
        """Entities can only be declared there, so none is ever expanded."""
        raise UserError(
            f"{self._source} has a DOCTYPE, which SIRI never needs, and entities are not "
            "expanded. Remove it, or check that this is not a web page."
        )

    def _start(self, name: str, attributes: dict[str, str]) -> None:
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
        elif attributes and self._activity is not None and "srsName" in attributes:
            if "VehicleLocation" in self._path[-2:]:
                self._activity["SrsName"] = attributes["srsName"]
        elif name in _WITHOUT_VEHICLES:
            self._recognised = True
            self._nothing_to_tell |= name != "VehicleMonitoringDelivery"

    def _end(self, _: str) -> None:
        name = self._path.pop()
        if name == "VehicleActivity":
            self._activity = None
        elif self._activity is not None:
            if (self._path[-1], name) in _FIELDS and (text := "".join(self._text).strip()):
                self._activity.setdefault(name, text)
        elif name == "ResponseTimestamp":
            self.times.append("".join(self._text).strip())
        elif name in ("ErrorText", "faultstring") or "ErrorCondition" in (name, self._path[-1]):
            text = " ".join("".join(self._text).split())[:200]
            self._errors = self._errors or [text or name]
