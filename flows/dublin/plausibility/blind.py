"""What the inputs cannot show, so that an empty answer is not taken for an all-clear."""

from collections.abc import Mapping

import numpy as np

from flows.dublin.city.city import City
from flows.dublin.plausibility.evidence import Evidence
from flows.dublin.plausibility.identity import all_shared, reports_once


def blind_spots(streams: Mapping[str, Evidence], city: City) -> dict[str, str]:
    """Return, for each thing that cannot be shown, the words that follow "because"."""
    buses, readings = streams.get("buses"), streams.get("readings")
    paper = city.settings.rules == "paper"
    reasons = {
        "congestion": [
            _buses_see_no_jam(buses, city, paper),
            _sensors_see_no_jam(readings, city, paper),
        ],
        "punctuality": [_no_delays(buses, city)],
        "faults": [_no_faults(streams, city, paper)],
    }
    return {thing: ", and ".join(why) for thing, why in reasons.items() if all(why)}


def sparse_gap(buses: Evidence, city: City) -> float | None:
    """Return the usual seconds between a bus's reports, if that is too long to show movement."""
    gaps = buses.gaps()
    return (
        float(np.median(gaps))
        if len(gaps) and np.median(gaps) > city.settings.field.longest_leg
        else None
    )


def _buses_see_no_jam(seen: Evidence | None, city: City, paper: bool) -> str:
    if seen is None:
        return "there are no bus reports"
    if not seen.tally.good:
        return "no bus report is usable" if seen.tally.bad else ""
    if not city.gridded and not seen.meets & {"places" if city.settings.places else "sensors"}:
        return "no bus comes near a place"
    if paper:
        return "" if "congestion" in seen.ranges else "the bus reports have no congestion flag"
    if reports_once(seen):
        return "each bus reports only once"
    if gap := sparse_gap(seen, city):
        return f"a bus's reports are {gap:,.0f} s apart, too far to show how it moves"
    return ""


def _sensors_see_no_jam(seen: Evidence | None, city: City, paper: bool) -> str:
    if seen is None:
        return "there are no sensor readings"
    if not seen.tally.good:
        return "no reading is usable" if seen.tally.bad else ""
    if paper and seen.sensors.isdisjoint(city.maximum("flow")):
        return "no sensor has a max_flow or max_count, which the paper's rules need"
    if not paper and not any(
        (r := seen.range(name)) and r.high > 0 for name in ("occupancy", "speed")
    ):
        return (
            "the readings have neither occupancy nor speed, without which a jam "
            "looks like an empty road"
        )
    if not paper and all_shared(seen):
        return "each sensor has several different readings at a time"
    if seen.sensors.isdisjoint(city.sensors["sensor"]):
        return "no sensor in the readings has a position"
    if seen.sensors.isdisjoint(city.sensors_at_places.links(("sensor",), ("place",))[0].names):
        return f"no sensor is within {city.settings.radius:g} m of a place"
    return ""


def _no_delays(seen: Evidence | None, city: City) -> str:
    if seen is None:
        return "there are no bus reports"
    if not seen.tally.good:
        return "no bus report is usable" if seen.tally.bad else ""
    if city.settings.buses and city.settings.buses.gtfs:
        return ""
    if not (delays := seen.range("delay")):
        return "the bus reports have no delay, and [buses] has no gtfs to work one out from"
    return "every delay is 0" if delays.low == delays.high == 0 else ""


def _no_faults(streams: Mapping[str, Evidence], city: City, paper: bool) -> str:
    if not city.settings.adaptive:
        return "adaptive is false"
    if paper and "readings" not in streams:
        return "the paper's rules judge buses by sensors, and there are no readings"
    if all(seen.tally.good and reports_once(seen) for seen in streams.values()):
        return "each bus or sensor reports only once"
    return ""
