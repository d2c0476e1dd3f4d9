"""The geometry of one object's noisy track: where it was, its noise, and where it bends.

Each result comes from nearby samples alone, by the same arithmetic wherever the track is cut.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from operators.columns.rows import SECOND, Ints

Floats = NDArray[np.float64]
Points = NDArray[np.complex128]
"""Positions or velocities as x + iy."""

MAX_GAP = SECOND
"""An object that is unseen for longer is lost, and nothing is interpolated."""
SPAN = 300_000
"""A course is fitted over this long, or two samples: a player seldom plays the ball faster."""
_RESOLUTION = 20_000
_SPIKE = 0.5
"""Metres. A smaller jump is left to be treated as noise."""
_MEDIAN_OF_ABSOLUTE_NORMAL = 0.6745


@dataclass(frozen=True)
class Track:
    """Samples at strictly rising times."""

    time: Ints
    place: Points

    @classmethod
    def thinned(cls, time: Ints, place: Points) -> Self:
        """Keep one sample in 20 ms, which also drops repeats and bounds the work per second."""
        order = np.lexsort((place.imag, place.real, time))
        first = order[np.unique(time[order] // _RESOLUTION, return_index=True)[1]]
        return cls(time[first], place[first])

    def despiked(self) -> Self:
        """Drop each lone sample that jumps off a steady course: the tracker saw something else.

        At a real bend, the courses before and after differ by twice as much as the sample is off.
        """
        t, p = ([each[n : len(each) - 4 + n] for n in range(5)] for each in (self.time, self.place))
        if len(self.time) < len(t):
            return self
        chord = (p[3] - p[1]) / (t[3] - t[1])
        off = np.abs(p[2] - p[1] - chord * (t[2] - t[1]))
        bent = sum(np.abs(p[n + 1] - p[n] - chord * (t[n + 1] - t[n])) for n in (0, 3))
        in_sight = np.maximum(t[2] - t[0], t[4] - t[2]) <= MAX_GAP
        keep = np.pad(~(in_sight & (off > _SPIKE) & (off > bent)), 2, constant_values=True)
        return type(self)(self.time[keep], self.place[keep])

    def at(self, times: Ints) -> Points:
        """Return the interpolated positions, NaN where the object is lost."""
        after = np.searchsorted(self.time, times).clip(max=len(self.time) - 1)
        before = np.where(self.time[after] == times, after, (after - 1).clip(min=0))
        start, end = self.time[before], self.time[after]
        share = (times - start) / np.maximum(end - start, 1)
        place = self.place[before] + share * (self.place[after] - self.place[before])
        return np.where((start <= times) & (times <= end) & (end - start <= MAX_GAP), place, np.nan)

    def jitter(self, apart: int = MAX_GAP) -> tuple[Ints, Floats]:
        """Return times, and how far each coordinate is off the line between its neighbours.

        The values are scaled so that their median is the standard deviation of white noise. A
        sample counts if both neighbours are at most `apart` from it.
        """
        early, late = np.diff(self.time)[:-1], np.diff(self.time)[1:]
        share = early / (early + late)
        off = self.place[1:-1] - (1 - share) * self.place[:-2] - share * self.place[2:]
        off /= np.sqrt(1 + share**2 + (1 - share) ** 2) * _MEDIAN_OF_ABSOLUTE_NORMAL
        seen = np.maximum(early, late) <= apart
        return np.tile(self.time[1:-1][seen], 2), np.abs(np.r_[off.real[seen], off.imag[seen]])


@dataclass(frozen=True)
class Courses:
    """A straight line at constant speed, fitted to one side of every sample."""

    place: Points
    """Where the line is at the sample's time."""
    velocity: Points
    """NaN where no other sample is in sight on that side."""
    centre: Floats
    """The mean time of the fitted samples, in seconds from the sample."""
    variance: Floats
    """Of each component of the velocity, for noise of 1 m."""


def courses(track: Track, side: int) -> Courses:
    """Fit the samples up to (side -1) or from (side 1) each sample by least squares."""
    size = len(track.time)
    count, t, tt = np.ones(size), np.zeros(size), np.zeros(size)
    p, tp = np.zeros(size, complex), np.zeros(size, complex)
    for step in range(1, size):
        other = np.arange(size) + side * step
        exists = (other >= 0) & (other < size)
        other = other.clip(0, size - 1)
        apart = track.time[other] - track.time
        used = exists & (np.abs(apart) <= (MAX_GAP if step == 1 else SPAN))
        if not used.any():
            break
        seconds, moved = used * apart / SECOND, used * (track.place[other] - track.place)
        count += used
        t, tt, p, tp = t + seconds, tt + seconds**2, p + moved, tp + seconds * moved
    variance = 1 / np.where(count > 1, tt - t**2 / count, np.nan)
    velocity = np.asarray((tp - t * p / count) * variance, complex)
    return Courses(track.place + (p - velocity * t) / count, velocity, t / count, variance)


@dataclass(frozen=True)
class Bends:
    """The local peaks of change in velocity, each placed where its two courses meet."""

    time: Ints
    place: Points
    before: Points
    after: Points
    seconds: Floats
    """The time over which the change was measured."""
    spread: Floats
    """The standard deviation of each component of the change, for noise of 1 m."""


def bends(track: Track, incoming: Courses, outgoing: Courses) -> Bends:
    """Compare the courses on either side of each pair of samples.

    The meeting point matters at a low rate: a fast ball turns metres from the nearest sample.
    """
    step = np.diff(track.time)
    change = outgoing.velocity[1:] - incoming.velocity[:-1]
    (pair,) = np.nonzero((step <= MAX_GAP) & (np.abs(change) > 0))
    start, length, change = track.time[pair], step[pair] / SECOND, change[pair]
    before, after = incoming.velocity[pair], outgoing.velocity[pair + 1]
    apart = outgoing.place[pair + 1] - after * length - incoming.place[pair]
    meet = (-(apart * change.conj()).real / np.abs(change) ** 2).clip(0, length)
    miss = apart + change * meet
    seconds = length + outgoing.centre[pair + 1] - incoming.centre[pair]
    # Courses that do not meet have a bend inside one of them, which another pair explains.
    score = np.abs(change) - 2 * np.abs(miss) / seconds
    time = start + np.rint(meet * SECOND).astype(np.int64)
    peak = np.ones(len(pair), bool)
    for lag in range(1, len(pair)):
        rivals = (start[lag:] - start[:-lag] <= SPAN) | (pair[lag:] - pair[:-lag] == 1)
        if not rivals.any():
            break
        peak[:-lag] &= ~(rivals & (score[lag:] > score[:-lag]))
        peak[lag:] &= ~(rivals & (score[lag:] <= score[:-lag]))
    place = incoming.place[pair] + before * meet + miss / 2
    spread = np.sqrt(incoming.variance[pair] + outgoing.variance[pair + 1])
    return Bends(time[peak], place[peak], before[peak], after[peak], seconds[peak], spread[peak])
