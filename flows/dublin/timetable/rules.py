"""The timetable's rules, wired as the data moves."""

from dataclasses import dataclass

from flows.dublin.timetable.following import Follow
from flows.dublin.timetable.headways import Headways, Lines
from flows.dublin.timetable.network import Network
from flows.dublin.timetable.visits import Visits
from flows.dublin.timetable_settings import TimetableSettings
from operators import Events, Fluent, col, holds_at, inertia, initiated_at
from operators.rules.events import Where
from operators.trailing import Total, trailing

_LASTS = 300
"""Seconds for which an uneven headway at a stop counts against its line."""
_AT_STOPS = 2
_LEAST_EXCESS = 180
_UNSEEN_FOR = 1800


class _OnRoads(Where):
    transparent = True
    """The rules that read it keep their state from before there was a timetable."""


@dataclass(frozen=True)
class TimetableRules:
    reports: Events
    """The buses' reports, placed on their trips and with a delay. See `Follow`."""
    on_roads: Events
    """Those that are not of trains or boats."""
    visits: Events
    fluents: tuple[Fluent, ...]


def timetable_rules(buses: Events, network: Network, at: TimetableSettings) -> TimetableRules:
    kinds = {**buses.kinds, "trip_id": str, **dict.fromkeys(Follow.ADDS, float)}
    reports = Events("buses on their trips", buses.key, kinds, Follow(network), [buses])
    on_roads = Events("buses on roads", buses.key, kinds, _OnRoads(col("off_road") == 0), [reports])

    kinds = {"bus": str, "trip_id": str, **dict.fromkeys(Visits.GIVES, float)}
    visits = Events("stop visits", buses.key, kinds, Visits(network, at.longest_gap), [reports])

    line = {"line": str, "direction": str}
    by_line = Events("visits of lines", buses.key, kinds | line, Lines(network), [visits])
    kinds = {**line, "bus": str, **dict.fromkeys(Headways.GIVES, float)}
    step = Headways(network, at.longest_headway)
    headways = Events("headways", tuple(line), kinds, step, [by_line.by(tuple(line))])
    return TimetableRules(reports, on_roads, by_line, _uneven(headways, reports, at))


def _uneven(headways: Events, reports: Events, at: TimetableSettings) -> tuple[Fluent, Fluent]:
    """A line's buses come too close together, or too far apart, at more than one stop."""
    headway, least, most = col("headway"), col("least"), col("most")
    close = (headway < at.bunching * least) & (least <= at.longest_headway)
    far = (headway > at.headway_gap * most) & (headway >= most + _LEAST_EXCESS)
    far &= most <= at.longest_headway
    uneven = headways.where(close | far, "uneven headways")
    lately = trailing("uneven lately", uneven, _LASTS, close=Total(close), far=Total(far))

    # A bus that runs a trip which the timetable lacks may be the one that fills the gap.
    strangers = reports.where(col("known") == 0, "reports of unknown trips")
    strangers = strangers.where(~col("trip_id").is_missing()).by("line")
    unseen = inertia("line has unknown trips", initiated_at(strangers), deadline=_UNSEEN_FOR)
    gaps = lately.where(far & (col("far") >= _AT_STOPS), "gaps").where(~holds_at(unseen))
    return (
        inertia(
            "bunching", initiated_at(lately, close & (col("close") >= _AT_STOPS)), deadline=_LASTS
        ),
        inertia("headway_gap", initiated_at(gaps), deadline=_LASTS),
    )
