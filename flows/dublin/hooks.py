"""What a city's run adds to the tables: warnings, and a few lines on what it found."""

from collections.abc import Sequence

from flows.dublin.city.city import City
from liffey.runtime.job import Hooks, Summary

_SHOWN = 3
_SOURCES = {
    "sensors": ("faulty_sensor", "noisy_scats"),
    "buses": ("faulty_bus", "noisy_bus"),
}
RANKED = ("congestion", *(fluent for fluents in _SOURCES.values() for fluent in fluents))


class CityHooks(Hooks):
    def __init__(self, city: City, notes: Sequence[str]) -> None:
        self.city, self._notes = city, notes

    def notes(self) -> list[str]:
        return list(self._notes)

    def describe(self, summary: Summary) -> list[str]:
        if not summary["rows_used"]:
            return ["No row was used, so nothing is known of the traffic."]
        longest, lines = summary["longest"], []
        if worst := longest.get("congestion", [])[:_SHOWN]:
            table = self.city.place_table(place for place, _ in worst)
            names = dict(table.select("place", "name").drop_nulls().iter_rows())
            lines.append(_line("Worst places", [(names.get(p, p), time) for p, time in worst]))
        elif "congestion" in (self.city.settings.fluents or ["congestion"]):
            lines.append("No congestion was found.")
        for sources, fluents in _SOURCES.items():
            if found := next((longest[name] for name in fluents if longest.get(name)), None):
                lines.append(_line(f"Least trusted {sources}", found[:_SHOWN]))
        return lines


def _line(title: str, ranked: list[tuple[str, float]]) -> str:
    return f"{title}: " + "; ".join(f"{name} ({_length(time)})" for name, time in ranked) + "."


def _length(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 2 * 3600 else f"{seconds / 3600:.1f} h"
