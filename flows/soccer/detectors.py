"""The hierarchy of Löffler, Mutschler and Philippsen (2015), from positions to passes.

    position ─ line_cross ─ region ─ active_ball ──────────────────────┐
    players ── proximity ────────────────────────┬─ ball_possession ─ pass
    velocity ─ acceleration ─ ball_direction_changed ─┘

`restart` is ours. It listens beside `pass`, and only weighs.

Every probability passes one half at its threshold, and every weight waits for the `course` that
the ball takes afterwards. So window 1 is exactly a plain threshold detector.
"""

from math import hypot, isnan
from typing import Any

from flows.soccer.moments import Player, lines_crossed
from flows.soccer.settings import Settings
from flows.soccer.tracks import SPAN
from operators.worlds import Detector, Event, OneOf, Reaction, Weight, detector

_FOOT = 0.3
"""Metres from a player's tracked centre to the ball that they play."""
_LONGEST_FLIGHT = 3.0
"""Seconds out of sight after which play has more likely than not been stopped."""
_BOUNCE_KEEPS = 0.6
"""A bounce leaves the ball on its line with at least this much speed: a shell that grips."""
_NEGLIGIBLE = 0.002
_AMBIGUOUS = 0.75
"""The most that a change can say for a touch when a bounce, or a gap, would explain it too."""

_TURNED_ALONE = 0.02
"""A ball does not change direction with nobody near it."""
_RAN_ON = 0.1
"""A ball that only slows by a player, and runs on past them, has more likely bounced."""
_STAYS_WITH_ANOTHER = 0.1
"""A ball stays with the player who touched it last."""
_INSTANT_PASS = 0.1
"""A pass takes time: two touches that close together are more likely one player's."""
_TAKER_AGAIN = 0.5
"""Whoever restarts play may not touch the ball again first, though they may still be placing it."""


def events_of(_: float, x: float, y: float, noise: float, lost: float, *rest: Any) -> list[Event]:
    """Give the columns of a moment to the detectors, one measurement at a time."""
    velocity = None if isnan(rest[0]) else rest[:5]
    close = [rest[first : first + 4] for first in range(5, len(rest), 4) if rest[first]]
    players = tuple(((name, team), distance) for name, team, distance, _ in close)
    return [
        Event("position", (x, y, noise, lost)),
        Event("players", (players, noise)),
        *([Event("velocity", velocity)] if velocity or lost else []),
        Event("course", tuple((name, team) for name, team, _, stays in close if stays)),
    ]


def hierarchy(settings: Settings) -> list[Detector]:
    """Return the detectors, bottom up."""

    @detector(subscribes=["position"], emits=["line_cross"], state=(False,) * 4)
    def line_cross(was: tuple[bool, ...], event: Event) -> Reaction:
        """Noise must not make a ball on the line cross it again and again."""
        x, y, noise, _ = event.value
        clearly, barely = lines_crossed(x, y, noise, settings), lines_crossed(x, y, 0.0, settings)
        beyond = tuple(barely[n] if was[n] else clearly[n] for n in range(4))
        return beyond, [Event("line_cross", beyond[n]) for n in range(4) if beyond[n] != was[n]]

    @detector(subscribes=["players"], emits=["near"])
    def proximity(state: None, event: Event) -> Reaction:
        """At most one player is at the ball. The odds fall slowly: trackers can be metres out."""
        players, noise = event.value
        blur = hypot(_FOOT, 2 * noise)
        odds = {who: (hypot(settings.reach, blur) / hypot(d, blur)) ** 4 for who, d in players}
        odds[None] = 1.0
        total = sum(odds.values())
        return state, [OneOf(*(Event("near", who, odd / total) for who, odd in odds.items()))]

    return [
        line_cross,
        region,
        active_ball,
        proximity,
        acceleration,
        ball_direction_changed,
        ball_possession,
        restart,
        passes,
    ]


@detector(subscribes=["line_cross"], emits=["region"], state=0)
def region(beyond: int, event: Event) -> Reaction:
    """The ball is on the pitch while it is beyond none of the lines."""
    now = beyond + (1 if event.value else -1)
    return now, [Event("region", not now)] if not (beyond and now) else []


@detector(subscribes=["region", "position"], emits=["active"], state=True)
def active_ball(inside: bool, event: Event) -> Reaction:
    """Play stops when the ball leaves the pitch, and may have stopped while it was lost."""
    if event.kind == "region":
        return event.value, [Event("active", event.value)]
    if lost := event.value[3]:
        stopped = _likelihood(lost / _LONGEST_FLIGHT)
        return inside, [Event("active", False, stopped), Event("active", inside)]
    return inside, []


@detector(subscribes=["velocity"], emits=["acceleration"])
def acceleration(state: None, event: Event) -> Reaction:
    """Split a change of velocity into braking and the rest, as multiples of its threshold."""
    if event.value is None:
        return state, [Event("acceleration", None)]
    x0, y0, x1, y1, threshold = event.value
    before, after = complex(x0, y0), complex(x1, y1)
    kept = (after / before).real if before else 0.0
    unexplained = after - min(max(kept, _BOUNCE_KEEPS), 1.0) * before
    change = abs(after - before) / threshold, abs(unexplained) / threshold
    return state, [Event("acceleration", change)]


@detector(subscribes=["acceleration"], emits=["direction_changed"])
def ball_direction_changed(state: None, event: Event) -> Reaction:
    """The ball `turned`, only `slowed`, or did something `unseen`."""
    if event.value is None:
        return state, [Event("direction_changed", "unseen", _AMBIGUOUS)]
    whole, unexplained = event.value
    if unexplained > 1:
        return state, [Event("direction_changed", "turned", _likelihood(whole))]
    return state, [Event("direction_changed", "slowed", min(_likelihood(whole), _AMBIGUOUS))]


@detector(
    subscribes=["near", "direction_changed", "course", "active"],
    emits=["possession"],
    state=(None, None, None),
)
def ball_possession(state: Any, event: Event) -> Reaction:
    """A player has the ball if it changes direction beside them, or stays with them."""
    owner, near, change = state
    if event.kind == "active":
        return (owner if event.value else None, near, change), []
    if event.kind == "near":
        return (owner, event.value, None), []
    if event.kind == "direction_changed":
        return (owner, near, event.value), []
    stays = event.value
    touched = near is not None and (change is not None or near in stays)
    weight = 1.0
    if change == "turned" and near is None:
        # If it did, then a post or someone untracked played it, and no pass got through.
        weight, touched = _TURNED_ALONE, True
    if change == "slowed" and touched and near not in stays:
        weight *= _RAN_ON
    owner = near if touched else owner
    if stays and owner not in stays:
        weight *= _STAYS_WITH_ANOTHER
    return (owner, None, None), [Weight(weight), *[Event("possession", owner)] * touched]


@detector(subscribes=["possession", "active"], state=(False, None, 0))
def restart(state: tuple[bool, Player | None, float], event: Event) -> Reaction:
    """The law against a second touch tells the taker from a team-mate who stands over the ball."""
    stopped, taker, since = state
    if event.kind == "active":
        return state if event.value else (True, None, 0), []
    if stopped and taker is None:
        return (True, event.value, event.time if event.value else 0), []
    again = stopped and event.value == taker
    if again and event.time - since < SPAN:
        return state, []
    return (False, None, 0), [Weight(_TAKER_AGAIN)] * again


@detector(subscribes=["possession", "active"], emits=["pass"], state=(True, None, 0))
def passes(state: tuple[bool, Player | None, float], event: Event) -> Reaction:
    """A pass runs from one player's last touch to a team-mate's first. A throw-in is one."""
    active, passer, start = state
    if event.kind == "active":
        return (True, passer, start) if event.value else (False, None, 0), []
    receiver = event.value
    if (
        active
        and passer
        and receiver
        and passer[0] != receiver[0]
        and _team_mates(passer, receiver)
    ):
        weight = Weight(_INSTANT_PASS if event.time - start < SPAN else 1.0)
        return (active, receiver, event.time), [
            Event("pass", (start, passer[0], receiver[0])),
            weight,
        ]
    return (active, receiver, event.time), []


def _team_mates(one: Player, other: Player) -> bool:
    return one[1] == other[1] or not (one[1] and other[1])


def _likelihood(ratio: float) -> float:
    """Turn a multiple of a threshold into a probability: 0.06 at half, 0.5 at 1, 0.94 at twice."""
    doubt = 1 / (1 + ratio**4)
    return 1.0 if doubt < _NEGLIGIBLE else 1 - doubt
