"""`policy = "weigh"` for the paper's rules: its own two opinions, weighed while they differ."""

from flows.dublin.city.city import City
from flows.dublin.field_settings import MINUTE
from flows.dublin.rules.field.places import persistence
from flows.dublin.rules.streams import Streams
from operators import Events, Fluent, col, holds_for, noise, when
from operators.noise import Opinion, Weighed
from operators.trailing import Mean, sample, trailing


def weighed_congestion(
    city: City,
    streams: Streams,
    sensors: tuple[Opinion, Fluent | None],
    buses: tuple[Opinion, Fluent | None],
    disagreement: Fluent,
) -> Weighed:
    """Each side comes with its noise. A source's record is how seldom that has held of late."""
    settings, at = city.settings, city.settings.field
    readings = _with_record(streams.readings, sensors[1], at.sensor_record * settings.period)
    readings = readings.relate("readings at a place", "place", city.places_of_sensors, "sensor")
    reports = _with_record(streams.by_place, buses[1], at.bus_record)
    claims = [
        _claims(readings, sensors[0], 2.5 * settings.period, at.paper_odds),
        _claims(reports, buses[0], settings.thresholds.opinion_deadline, at.paper_odds),
    ]
    weighed = noise.weigh("weighed", claims, persistence(at))
    undisputed = (sensors[0].yes | buses[0].yes) & ~disagreement
    congestion = holds_for("congestion", undisputed | disagreement & weighed.holds)
    return Weighed(congestion, weighed.probability)


def _with_record(events: Events, noisy: Fluent | None, span: float) -> Events:
    if noisy is None:
        return events.assign(record=1)
    return trailing(f"record of {noisy.name}", events, span, record=Mean(~noisy))


def _claims(events: Events, side: Opinion, span: float, odds: float) -> Events:
    """Each minute, what a side says of a place, at the mean record of its sources there."""
    name = f"minutes of {events.name}"
    minutes = sample(name, events.by("place"), span, MINUTE, record=Mean(col("record")))
    said = when(side.yes, odds, when(side.no, -odds, float("nan")))
    return minutes.assign(odds=noise.discounted(said, col("record")))
