"""The way that a trip takes, on a flat map in metres, and how far along it each stop lies."""

from dataclasses import dataclass

import numpy as np

from operators.columns.rows import Array
from spatial.sphere import METRES_PER_DEGREE

_DETAIL = 2.0
"""Metres by which a shape is simplified."""
_BESIDE = 150.0
"""A stop further than this from the shape is not on it."""
_TERMINUS = 200.0
"""How far from either end a bus may lay over."""
_WIDEST = 1000.0
_SHORTEST = 100.0


@dataclass(frozen=True)
class Path:
    centre: Array
    """The lon and lat of the map's origin, and the metres in a degree of longitude there."""
    points: Array
    along: Array
    """The metres up to each point."""
    reach: Array
    """How far from each segment a bus may be, and still be on it."""
    stops: Array
    """The whole metres up to each call, never falling."""
    placed: Array
    """Whether each call's stop is really there."""


def flat(lon: Array, lat: Array, centre: Array) -> tuple[Array, Array]:
    east = lon - centre[0]
    east -= 360 * np.rint(east / 360)
    return east * centre[2], (lat - centre[1]) * METRES_PER_DEGREE


def nearest(x: Array, y: Array, dx: Array, dy: Array) -> tuple[Array, Array]:
    """Return how far along a segment a point lies, as a share, and the square of its distance.

    The point (x, y) and the segment's end (dx, dy) are both measured from the segment's start.
    """
    share = ((x * dx + y * dy) / (dx * dx + dy * dy)).clip(0, 1)
    x, y = x - share * dx, y - share * dy
    return share, x * x + y * y


def path_of(stops: Array, shape: Array, off_route: float) -> Path | None:
    """Follow the shape if it fits the stops, and else go straight from stop to stop."""
    known = ~np.isnan(stops[:, 0])
    if np.count_nonzero(known) < 2:
        return None
    lon, lat = stops[known][0]
    centre = np.array([lon, lat, METRES_PER_DEGREE * np.cos(np.radians(lat))])
    places, line = (np.column_stack(flat(a[:, 0], a[:, 1], centre)) for a in (stops[known], shape))
    points, near = _simplified(line), np.zeros(len(places), bool)
    # Some shapes only join up the stops, and say nothing of the roads between them.
    if len(points) > 1 and not (len(line) == len(places) > 3 and abs(line - places).max() < 5):
        at, near = _place(places, points)
    if np.count_nonzero(near) >= max(2, 0.7 * len(near)):
        reach = np.full(len(points) - 1, off_route)
    else:
        points, at, near = _distinct(places), _lengths(places), np.ones(len(places), bool)
        # The road between two stops bends away from the straight line.
        reach = (0.5 * np.diff(_lengths(points))).clip(1.5 * off_route, _WIDEST)
    placed = known.copy()
    placed[known] = near
    calls = np.interp(np.arange(len(stops)), np.flatnonzero(placed), at[near]).round()
    if calls[-1] - calls[0] < _SHORTEST:
        return None
    points, reach = _in_pieces(points, reach)
    along = _lengths(points)
    ends = (along[:-1] <= calls[0]) | (along[1:] >= calls[-1])
    reach[ends | (along[:-1] == 0) | (along[1:] == along[-1])] = max(_TERMINUS, reach[0], reach[-1])
    return Path(centre, points, along, reach, calls, placed)


def _lengths(points: Array) -> Array:
    return np.append(0, np.hypot(*np.diff(points, axis=0).T).cumsum())


def _distinct(points: Array) -> Array:
    return np.asarray(points[np.append(True, np.diff(points, axis=0).any(axis=1))])


def _simplified(points: Array) -> Array:
    import shapely

    if len(points) < 2:
        return points
    line = shapely.linestrings(points)
    simple = shapely.simplify(line, _DETAIL, preserve_topology=False)
    # Simplifying loses a stretch that is driven back and forth in a straight line.
    kept = simple if shapely.length(simple) > 0.98 * shapely.length(line) else line
    return _distinct(shapely.get_coordinates(kept))


def _in_pieces(points: Array, reach: Array) -> tuple[Array, Array]:
    """Cut long segments up, so that each covers few cells of the index."""
    steps = np.diff(points, axis=0)
    pieces = np.ceil(np.hypot(*steps.T) / (3 * reach)).astype(int)
    segment = np.arange(len(steps)).repeat(pieces)
    share = (np.arange(len(segment)) - (pieces.cumsum() - pieces)[segment]) / pieces[segment]
    starts = points[segment] + share[:, None] * steps[segment]
    return np.vstack([starts, points[-1:]]), reach[segment]


def _place(stops: Array, points: Array) -> tuple[Array, Array]:
    """Put the stops on the shape in their order, as near to it in all as that allows.

    So a stop that is called at twice has two places. Also return which stops are near theirs.
    """
    (x, y), (dx, dy), along = points[:-1].T, np.diff(points, axis=0).T, _lengths(points)
    share, squares = nearest(stops[:, :1] - x, stops[:, 1:] - y, dx, dy)
    at, metres = along[:-1] + share * np.diff(along), np.sqrt(squares)
    cost = metres.clip(max=2 * _BESIDE)
    # Two stops on one segment may be in the wrong order there.
    backwards = (at[:-1] - at[1:]).clip(0, 2 * _BESIDE)
    for stop in range(1, len(stops)):
        best = cost[stop - 1] + backwards[stop - 1]
        np.minimum(best[1:], np.minimum.accumulate(cost[stop - 1, :-1]), out=best[1:])
        cost[stop] += best
    chosen = [int(cost[-1].argmin())]
    for stop in range(len(stops) - 2, -1, -1):
        cost[stop, chosen[-1]] += backwards[stop, chosen[-1]]
        chosen.append(int(cost[stop, : chosen[-1] + 1].argmin()))
    index = np.arange(len(stops)), chosen[::-1]
    return np.maximum.accumulate(at[index]), metres[index] <= _BESIDE
