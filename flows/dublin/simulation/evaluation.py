"""Scores a run against a city whose truth is known: its truth.csv and faults.csv.

Congestion is scored by place-minutes, and one counts if an interval holds at its end.
"""

import csv
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import NamedTuple, Self

PlaceMinute = tuple[str, int]


class Span(NamedTuple):
    """An entity over (start, end], in seconds."""

    entity: str
    start: float
    end: float

    @classmethod
    def of(cls, row: dict[str, str], entity: str) -> Self:
        return cls(row[entity], _seconds(row["start"]), _seconds(row["end"]))

    def overlaps(self, other: "Span") -> bool:
        return self.entity == other.entity and max(self.start, other.start) < min(
            self.end, other.end
        )


class Score(NamedTuple):
    precision: float
    recall: float
    f1: float

    @classmethod
    def of(cls, hits: int, reported: int, actual: int) -> Self:
        return cls(
            hits / (reported or 1), hits / (actual or 1), 2 * hits / (reported + actual or 1)
        )


@dataclass(frozen=True)
class Truth:
    jams: list[Span]
    faults: dict[str, list[Span]]
    """By the fluent that should report them."""
    places: list[str]
    minutes: range
    """From the start of the first reading's period to the last reading."""

    @classmethod
    def read(cls, city: Path, period: float = 360) -> Self:
        sensors = {row["sensor"] for row in _rows(city / "sensors.csv")}
        faults: dict[str, list[Span]] = {"faulty_sensor": [], "faulty_bus": []}
        for row in _rows(city / "faults.csv"):
            fluent = "faulty_sensor" if row["entity"] in sensors else "faulty_bus"
            faults[fluent].append(Span.of(row, "entity"))
        times = [int(row["time"]) / 1e6 for row in _rows(city / "readings.csv")]
        return cls(
            [Span.of(row, "place") for row in _rows(city / "truth.csv")],
            faults,
            sorted({row["place"] for row in _rows(city / "places.csv")}),
            range(int((min(times) - period) // 60) + 1, int(max(times) // 60) + 1),
        )

    def congestion(self, out: Path) -> Score:
        actual, reported = self._held(self.jams), self._held(_reported(out, "congestion"))
        return Score.of(len(actual & reported), len(reported), len(actual))

    def faulty(self, out: Path, fluent: str) -> Score:
        """A faulty source is found if it is reported during its fault. Any other is a mistake."""
        alarms, faults = _reported(out, fluent), self.faults[fluent]
        found = {fault.entity for fault in faults if any(map(fault.overlaps, alarms))}
        return Score.of(len(found), *(len({s.entity for s in each}) for each in (alarms, faults)))

    def seconds_to_detect(self, out: Path) -> list[float]:
        """For each jam that a live run showed before it was over, how long that took.

        A back-dated interval counts from the query time that published it, not from its start.
        """
        standing: dict[str, dict[str, Span]] = defaultdict(dict)
        changes = []
        with (out / "updates.jsonl").open(encoding="utf-8") as lines:
            for update in map(json.loads, lines):
                if update["fluent"] == "congestion":
                    changes.append((_seconds(update["query"]), update))
        waits: dict[Span, float] = {}
        for query in range(self.minutes.start * 60, self.minutes.stop * 60, 60):
            while changes and changes[0][0] <= query:
                update = changes.pop(0)[1]
                standing[update["entity"]].pop(update["start"], None)
                if update["op"] == "put":
                    standing[update["entity"]][update["start"]] = Span.of(update, "entity")
            for jam in self.jams:
                shown = any(map(jam.overlaps, standing[jam.entity].values()))
                if shown and jam.start <= query <= jam.end:
                    waits.setdefault(jam, query - jam.start)
        return list(waits.values())

    def forecasts(self, out: Path) -> list[tuple[float, bool]]:
        """Every place-minute's probability of congestion, and whether it was congested."""
        chance: dict[PlaceMinute, float] = {}
        for row in _rows(out / "probabilities.csv"):
            chance |= dict.fromkeys(self._held([Span.of(row, "place")]), float(row["probability"]))
        actual = self._held(self.jams)
        everywhere = ((place, minute) for place in self.places for minute in self.minutes)
        return [(chance.get(each, 0.0), each in actual) for each in everywhere]

    def _held(self, spans: Iterable[Span]) -> set[PlaceMinute]:
        last = self.minutes[-1] * 60
        return {
            (entity, minute + 1)
            for entity, start, end in spans
            for minute in range(int(start // 60), int(min(end, last) // 60))
        }


def brier(forecasts: list[tuple[float, bool]]) -> float:
    return sum((chance - happened) ** 2 for chance, happened in forecasts) / len(forecasts)


def _reported(out: Path, fluent: str) -> list[Span]:
    rows = _rows(out / "intervals.csv")
    return [Span.of(row, "entity") for row in rows if row["fluent"] == fluent]


def _rows(path: Path) -> Iterator[dict[str, str]]:
    with path.open(newline="", encoding="utf-8") as file:
        yield from csv.DictReader(file)


def _seconds(text: str | None) -> float:
    return datetime.fromisoformat(text).timestamp() if text else math.inf
