"""How noisy the tracking is, measured from the tracks themselves."""

from collections.abc import Iterable, Sequence

import numpy as np

from flows.soccer.tracks import SPAN, Floats, Track
from operators.columns.rows import SECOND, Ints

_BALL_SECONDS = 10


class Noise:
    """The standard deviation of a coordinate in each whole second, unless it is `given`.

    Players move smoothly, so one second of their tracks shows the tracker's noise. The ball is
    often noisier, but its track also bends for real. So its own noise is a median over several
    seconds, and only of samples that are too close together for play to explain their scatter.
    """

    def __init__(self, ball: Track, players: Iterable[Track], given: float | None) -> None:
        self._given = given
        self._of_players = _medians([track.jitter() for track in players], 1)
        self._of_ball = _medians([ball.jitter(SPAN // 2)], _BALL_SECONDS)

    def at(self, times: Ints) -> Floats:
        if self._given is not None:
            return np.full(len(times), self._given)
        players, ball = self._of_players, self._of_ball
        seconds = (times // SECOND).tolist()
        return np.array([max(players.get(s, 0.0), ball.get(s, 0.0)) for s in seconds])


def _medians(jitters: Sequence[tuple[Ints, Floats]], seconds: int) -> dict[int, float]:
    """Return, for each whole second that has values, their median over this many seconds."""
    if not jitters:
        return {}
    times, values = (np.concatenate(part) for part in zip(*jitters, strict=True))
    order = np.argsort(times)
    second, values = times[order] // SECOND, values[order]
    each = np.unique(second)
    starts, ends = np.searchsorted(second, each - seconds + 1), np.searchsorted(second, each + 1)
    return {
        int(s): float(np.median(values[a:b])) for s, a, b in zip(each, starts, ends, strict=True)
    }
