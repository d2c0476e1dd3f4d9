"""The city's two streams of events, as every rule set gets them."""

from collections.abc import Iterable
from dataclasses import dataclass

from flows.dublin.city.city import City
from operators import Events, Fluent, col, holds_for, source
from spatial import close


@dataclass(frozen=True)
class Streams:
    present: frozenset[str]
    """The names of the streams that the run has. An absent one has no events."""
    readings: Events
    buses: Events
    by_sensor: Events
    """Each bus report, once for each close `sensor`."""
    by_place: Events
    """Each bus report, once for each close `place`."""
    distrusted: Fluent | None = None
    """Per sensor, while the user's own noise rules leave its readings out."""

    def doubted(self, noisy: Fluent | None) -> Fluent | None:
        """Return when a sensor is `noisy` or distrusted: its levels outlast its readings."""
        if noisy is None or self.distrusted is None:
            return self.distrusted if noisy is None else noisy
        return holds_for("doubted sensor", noisy | self.distrusted)


def bus_reports() -> Events:
    return source(
        "buses",
        per="bus",
        **dict.fromkeys(("line", "pattern", "trip", "start_time", "operator", "direction"), str),
        **dict.fromkeys(("lon", "lat", "delay", "congestion", "at_stop"), float),
    )


def streams_of(
    city: City, present: Iterable[str], buses: Events | None = None, on_roads: Events | None = None
) -> Streams:
    """A timetable gives `buses` with their delays, and those of them that are `on_roads`."""
    minutes = city.settings.period / 60
    given = source("readings", per="sensor", flow=float, count=float, occupancy=float, speed=float)
    buses = bus_reports() if buses is None else buses
    on_roads = buses if on_roads is None else on_roads
    return Streams(
        present=frozenset(present),
        readings=given.assign(
            flow=col("flow").otherwise(col("count") / minutes),
            count=col("count").otherwise(col("flow") * minutes),
        ),
        buses=buses,
        by_sensor=close("buses by a sensor", on_roads, city.close_sensors, column="sensor"),
        by_place=close("buses by a place", on_roads, city.close_places, column="place"),
    )
