"""Reduce raw positions, in columns, to the few moments at which the ball may have been played.

A moment is a bend in the ball's track, its return to sight, its crossing of a line, or a tick
while it stays at someone's feet. It depends only on the samples from `_BEHIND` before it to
`_AHEAD` after it.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from flows.soccer.noise import Noise
from flows.soccer.settings import Settings
from flows.soccer.tracks import MAX_GAP, Floats, Points, Track, bends, courses
from operators import Events
from operators.columns.rows import SECOND, Column, Ints, Rows, Text
from operators.graph.nodes import Kernel, State, Stretch

_AHEAD = 5 * MAX_GAP
"""A bend competes with the next pair of samples, whose course needs one sample more: three gaps
and a span at most. Whether that sample is a spike takes one gap more."""
_BEHIND = 15 * SECOND
"""A ball that was lost for longer than this counts as lost for this long."""
_BALL_RADIUS = 0.11
_TICK = SECOND // 2
_WALKING = 1.5
"""A ball stays with a player if it moves no faster than this relative to them, in m/s."""
_SIGMAS = 3
_FAINT = 0.6
"""Changes below this share of the threshold are too unlikely to be worth a world."""
_REACHES = 2
"""Not even a lunge, misplaced by the tracker, plays the ball from further."""
_CANDIDATES = 3

Player = tuple[str, str]
"""Name and team; the team is empty where it is not known."""


_VELOCITY = ("vx_before", "vy_before", "vx_after", "vy_after", "threshold")
_CANDIDATE = {"player": str, "team": str, "distance": float, "stays": float}
COLUMNS: dict[str, type] = {
    **dict.fromkeys(("cause", "x", "y", "noise", "lost", *_VELOCITY), float),
    **{f"{name}_{n}": kind for n in range(_CANDIDATES) for name, kind in _CANDIDATE.items()},
}
"""`cause` orders the moments of one instant. `lost` is the seconds for which the ball has just
been out of sight. `threshold` is the least change of velocity that suggests a touch, and is
missing where there is no bend. The closest players follow, nearest first."""


def moments(positions: Events, settings: Settings) -> Events:
    """The moments of each match, from its events with `object`, `team`, `x` and `y`."""
    return Events("moments", positions.key, COLUMNS, _Reduce(settings), [positions])


class _Reduce(Kernel):
    reads = frozenset({"object", "team", "x", "y"})
    ahead, behind = _AHEAD, _BEHIND + _AHEAD

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    def advance(self, state: State, inputs: Sequence[Rows], stretch: Stretch) -> tuple[State, Rows]:
        rows = inputs[0]
        blank = {name: Text.of([]) if k is str else np.empty(0) for name, k in COLUMNS.items()}
        found = [Rows({"time": rows.time[:0], "entity": Text.of([]), **blank})]
        for code in np.unique(rows.entity.codes):
            ball, players = _tracks(rows.filter(rows.entity.codes == code), self.settings.ball)
            if len(ball.time):
                own = _find(ball, players, self.settings)
                found.append(own.assign(entity=Text.repeat(rows.entity.names[code], len(own))))
        return state, Rows.concat(found).sort()


def _tracks(rows: Rows, ball: str) -> tuple[Track, dict[Player, Track]]:
    objects, teams, place = rows["object"], rows["team"], rows["x"] + 1j * rows["y"]
    is_ball = objects.is_in(n for n in objects.names.tolist() if n.casefold() == ball.casefold())
    who = objects.codes * len(teams.names) + teams.codes
    order = np.flatnonzero(~is_ball)
    order = order[np.argsort(who[order], kind="stable")]
    players = {}
    for own in np.split(order, np.unique(who[order], return_index=True)[1])[1:]:
        name, team = objects.names[objects.codes[own[0]]], teams.names[teams.codes[own[0]]]
        players[str(name), str(team)] = Track.thinned(rows.time[own], place[own])
    return Track.thinned(rows.time[is_ball], place[is_ball]), players


def _find(raw: Track, players: Mapping[Player, Track], settings: Settings) -> Rows:
    ball = raw.despiked()
    noise = Noise(raw, players.values(), settings.noise)
    outgoing = courses(ball, 1)
    bent = bends(ball, courses(ball, -1), outgoing)
    threshold = np.hypot(
        settings.acceleration * bent.seconds, _SIGMAS * noise.at(bent.time) * bent.spread
    )
    (bend,) = np.nonzero(np.abs(bent.after - bent.before) > _FAINT * threshold)

    gaps = np.minimum(np.r_[_BEHIND, np.diff(ball.time)], _BEHIND)
    (found,) = np.nonzero(gaps > MAX_GAP)
    x, y, blur = ball.place.real, ball.place.imag, noise.at(ball.time)
    beyond = np.c_[*lines_crossed(x, y, blur, settings), *lines_crossed(x, y, 0, settings)]
    crossing = np.flatnonzero((beyond[1:] != beyond[:-1]).any(axis=1) & (gaps[1:] <= MAX_GAP)) + 1
    ticks = np.unique(np.r_[ball.time // _TICK, ball.time // _TICK + 1]) * _TICK

    time = np.r_[ball.time[found], ball.time[crossing], bent.time[bend], ticks]
    place = np.r_[ball.place[found], ball.place[crossing], bent.place[bend], ball.at(ticks)]
    cause = np.repeat(np.arange(4.0), [len(found), len(crossing), len(bend), len(ticks)])
    is_found, is_crossing, is_bend, is_tick = (cause == number for number in range(4))
    # A ball found in flight may have been kicked at any time since the sample that is missing.
    trail = np.zeros(len(time), complex)
    trail[is_found] = np.nan_to_num(outgoing.velocity * np.r_[gaps[1:], 0] / SECOND)[found]
    velocity = np.full((len(time), len(_VELOCITY)), np.nan)
    before, after = bent.before, bent.after
    velocity[is_bend] = np.c_[before.real, before.imag, after.real, after.imag, threshold][bend]

    distance, stays = _approaches(ball, list(players.values()), time, place, trail, settings)
    distance[is_crossing[:, None] | (distance >= _REACHES * settings.reach)] = np.inf
    latest = np.searchsorted(ball.time, time, "right") - 1
    columns: dict[str, Column] = {
        "time": time,
        "cause": cause,
        "x": x[latest],
        "y": y[latest],
        "noise": blur[latest],
        "lost": is_found * gaps[latest] / SECOND,
        **dict(zip(_VELOCITY, velocity.T, strict=True)),
        **_candidates(list(players), distance, stays),
    }
    return Rows(columns).filter(~is_tick | stays.any(axis=1))


def _candidates(
    players: list[Player], distance: Floats, stays: NDArray[np.bool_]
) -> dict[str, Column]:
    """Return the columns of the closest players. The name is missing where there are too few."""
    nobody = len(players)
    names, teams = (Text.of(list(part)) for part in zip(*players, ("", ""), strict=True))
    distance = np.c_[distance, np.full((len(distance), _CANDIDATES), np.inf)]
    stays = np.c_[stays, np.zeros(len(stays))]
    row = np.arange(len(distance))
    columns: dict[str, Column] = {}
    for rank, nearest in enumerate(np.argsort(distance, kind="stable").T[:_CANDIDATES]):
        who = np.where(np.isfinite(distance[row, nearest]), nearest, nobody)
        values = names.take(who), teams.take(who), distance[row, who], stays[row, who]
        columns |= {f"{name}_{rank}": v for name, v in zip(_CANDIDATE, values, strict=True)}
    return columns


def lines_crossed(
    x: Floats | float, y: Floats | float, noise: Floats | float, settings: Settings
) -> tuple[NDArray[np.bool_] | bool, ...]:
    """Say for each line of the pitch whether the whole ball is clearly beyond it."""
    left, top, right, bottom = settings.pitch
    margin = _BALL_RADIUS + _SIGMAS * noise
    return x < left - margin, y < top - margin, x > right + margin, y > bottom + margin


def _approaches(
    ball: Track, players: list[Track], time: Ints, place: Points, trail: Points, settings: Settings
) -> tuple[Floats, NDArray[np.bool_]]:
    """Return, by moment and player, the distance and whether the ball stays with them."""
    distance = np.full((len(time), len(players)), np.inf)
    stays = np.zeros(distance.shape, bool)
    ball_later = ball.at(time + _TICK)
    for column, player in enumerate(players):
        now, later = place - player.at(time), ball_later - player.at(time + _TICK)
        back = ((now * trail.conj()).real / np.maximum(np.abs(trail) ** 2, 1e-12)).clip(0, 1)
        distance[:, column] = np.nan_to_num(np.abs(now - back * trail), nan=np.inf)
        stays[:, column] = (np.maximum(np.abs(now), np.abs(later)) < settings.reach) & (
            np.abs(later - now) < _WALKING * _TICK / SECOND
        )
    return distance, stays
