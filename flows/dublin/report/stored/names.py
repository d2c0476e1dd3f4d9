"""The report's files in a results folder.

`details/city.json` belongs to the finished run. Until then, the same is in `details/live.json`.
"""

from pathlib import Path
from typing import Any

from liffey.results.formats import versioned

FORMAT = 1
FINISHED, LIVE, HEARTBEAT = "details/city.json", "details/live.json", "details/heartbeat"
PAGE, BOTTLENECKS = "report.html", "bottlenecks.csv"
EPISODES, EQUIPMENT = "episodes.csv", "equipment.csv"


def as_geojson(name: str) -> str:
    return name.replace(".csv", ".geojson")


def load(path: Path) -> dict[str, Any]:
    return versioned(path, {"format": FORMAT})
