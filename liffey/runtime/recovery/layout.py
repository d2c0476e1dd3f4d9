"""Where Bytewax has each entity's and each sink's state. A job keeps this for life.

It is needed to build the dataflow, and so cannot be in a snapshot.
"""

import json
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from liffey.errors import UserError
from liffey.sinks import SinkSettings
from liffey.storage.partial import writing
from operators.graph.fingerprint import digest

_FILE = "layout.json"


@dataclass(frozen=True)
class Layout:
    locations: Mapping[str, str]
    """Those of the first run. An entity that is added later goes by its own name."""
    even: bool
    """Whether the shards are of one size. In format 1 the first was smaller."""
    sinks: Sequence[str]
    """Every sink that the job has had. The Nth is the step `sink N`."""

    @staticmethod
    def read(folder: Path) -> "Layout | None":
        with suppress(FileNotFoundError):
            try:
                return Layout(**json.loads((folder / _FILE).read_bytes()))
            except (ValueError, TypeError):
                raise UserError(f"{folder / _FILE} is damaged. Use a new state folder.") from None
        return None

    def write(self, folder: Path) -> None:
        # Several processes may do this at once.
        own = folder / f".{_FILE}.{os.getpid()}"
        with writing(folder), own.open("w", encoding="utf-8") as file:
            json.dump(asdict(self), file)
            file.flush()
            os.fsync(file.fileno())
            own.replace(folder / _FILE)

    def marks(self, shards: int) -> dict[str, Any]:
        """Return what a snapshot records, to notice another layout."""
        placed = digest(sorted(self.locations.items()), self.even) if shards > 1 else ""
        return {"entities": placed, "sinks": list(self.sinks)}


def sink_names(sinks: Sequence[Any], home: Path | None) -> list[str]:
    """Name each sink by where it writes, and what."""
    names, seen = [], Counter[str]()
    for sink in sinks:
        name = "the program's own"
        if isinstance(sink, SinkSettings):
            path = sink.path and sink.path.absolute()
            if path and home and path.is_relative_to(home.absolute()):
                path = path.relative_to(home.absolute())
            target = path or (sink.kafka.topic if sink.kafka else sink.sink)
            name = f"{sink.send} to {target} {sink.file_format or ''}".strip()
        seen[name] += 1
        names.append(name if seen[name] == 1 else f"{name} ({seen[name]})")
    return names
