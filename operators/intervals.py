"""Interval algebra with no dataflow, on lists of (start, end) or on data frames.

Times are anything that can be ordered, and an end of None is open. A Polars or pandas frame has
the columns `start` and `end`, and is worked on for each `entity` if it has one, or as `by` says.
Inputs may be in any order and overlap. Results are sorted and maximal, and of the inputs' kind.
"""

import sys
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from functools import reduce, total_ordering
from typing import Any

from operators.graph.nodes import as_key, unknown
from operators.kernels.allen import MODES

__all__ = [
    "allen",
    "close_gaps",
    "complement_all",
    "holds_at",
    "intersect_all",
    "lasting",
    "relation",
    "relative_complement_all",
    "union_all",
]

Interval = tuple[Any, Any]
Intervals = list[Interval]
By = str | Sequence[str] | None

_INVERSES = {
    "before": "after",
    "meets": "met_by",
    "overlaps": "overlapped_by",
    "starts": "started_by",
    "during": "contains",
    "finishes": "finished_by",
}


@total_ordering
class _Open:
    def __lt__(self, other: object) -> bool:
        return False


_OPEN = _Open()


def union_all(lists: Sequence[Any], by: By = None) -> Any:
    """When any of the lists holds."""
    return _apply(lambda *each: _merge(i for one in each for i in one), lists, by)


def intersect_all(lists: Sequence[Any], by: By = None) -> Any:
    """When all of the lists hold."""
    return _apply(lambda *each: reduce(_both, each) if each else [], lists, by)


def relative_complement_all(intervals: Any, others: Sequence[Any], by: By = None) -> Any:
    """When `intervals` hold and none of the others does."""
    return _apply(lambda *each: reduce(_less, each), [intervals, *_listed(others)], by)


def complement_all(lists: Sequence[Any], within: Interval, by: By = None) -> Any:
    """When, in the interval `within`, none of the lists holds."""
    return _apply(lambda *each: reduce(_less, each, _clean([within])), lists, by)


def lasting(intervals: Any, length: Any, by: By = None) -> Any:
    """The intervals that last at least so long, and those that are open."""
    return _apply(
        lambda one: [(s, e) for s, e in one if e is _OPEN or e - s >= length], [intervals], by
    )


def close_gaps(intervals: Any, length: Any, by: By = None) -> Any:
    """The intervals, joined across each gap of at most so long."""

    def closed(one: Intervals) -> Intervals:
        gaps = [(one[i - 1][1], one[i][0]) for i in range(1, len(one))]
        return _merge([*one, *((s, e) for s, e in gaps if e - s <= length)])

    return _apply(closed, [intervals], by)


def holds_at(intervals: Any, time: Any) -> bool:
    """Whether any interval holds at a time: it does at its end, and not at its start."""
    return any(start < time <= end for start, end in _groups(intervals, ()).get((), []))


def relation(one: Interval, other: Interval) -> str:
    """Which of Allen's thirteen relations the first interval has to the second."""
    pair = _clean([one]) + _clean([other])
    if len(pair) < 2:
        raise ValueError(f"{one} or {other} is empty, and so has none of Allen's relations.")
    return _relation(*pair)


def allen(name: str, source: Any, target: Any, mode: str = "source", by: By = None) -> Any:
    """The intervals of `source` that have a relation to some of `target`, or as `mode` says."""
    names = [*_INVERSES, *_INVERSES.values(), "equal"]
    for what, given, known in (("relation", name, names), ("mode", mode, MODES)):
        if given not in known:
            raise ValueError(f"There is {unknown(what, given, known)}")
    inverse = {**_INVERSES, **{b: a for a, b in _INVERSES.items()}}.get(name, name)

    def combined(sources: Intervals, targets: Intervals) -> Intervals:
        one, other = _related(name, sources, targets), _related(inverse, targets, sources)
        return {
            "source": one,
            "target": other,
            "union": _merge([*one, *other]),
            "intersect": _both(one, other),
            "complement": _less(one, other),
            "complement_inv": _less(other, one),
        }[mode]

    return _apply(combined, [source, target], by)


def _relation(one: Interval, other: Interval) -> str:
    (a, b), (c, d) = one, other
    if b <= c:
        return "meets" if b == c else "before"
    if a == c and b <= d:
        return "equal" if b == d else "starts"
    if a > c and b <= d:
        return "finishes" if b == d else "during"
    return "overlaps" if a < c and b < d else _INVERSES[_relation(other, one)]


def _related(name: str, sources: Intervals, targets: Intervals) -> Intervals:
    starts, ends = [t[0] for t in targets], [t[1] for t in targets]

    def near(source: Interval) -> Intervals:
        """Those that it touches, and one more on each side."""
        return targets[
            max(bisect_left(ends, source[0]) - 1, 0) : bisect_right(starts, source[1]) + 1
        ]

    return [s for s in sources if any(_relation(s, t) == name for t in near(s))]


def _merge(intervals: Iterable[Interval]) -> Intervals:
    merged: Intervals = []
    for start, end in sorted(intervals, key=lambda interval: interval[0]):
        if not merged or start > merged[-1][1]:
            merged.append((start, end))
        elif end > merged[-1][1]:
            merged[-1] = merged[-1][0], end
    return merged


def _both(one: Intervals, other: Intervals) -> Intervals:
    return _less(one, _less(one, other))


def _less(one: Intervals, other: Intervals) -> Intervals:
    left, ends = [], [end for _, end in other]
    for start, end in one:
        index = bisect_right(ends, start)
        while index < len(other) and other[index][0] < end:
            if other[index][0] > start:
                left.append((start, other[index][0]))
            start, index = other[index][1], index + 1
        if start < end:
            left.append((start, end))
    return left


def _clean(intervals: Iterable[Any]) -> Intervals:
    found = []
    for interval in intervals:
        if not isinstance(interval, tuple | list) or len(interval) != 2:
            raise ValueError(f"{interval!r} is not an interval. Give a list of (start, end).")
        start, end = interval[0], _OPEN if _missing(interval[1]) else interval[1]
        if _missing(start) or end < start:
            raise ValueError(f"{interval!r} is not an interval: it must start, and not end first.")
        if start < end:
            found.append((start, end))
    return _merge(found)


def _missing(time: Any) -> bool:
    return time is None or type(time).__name__ == "NAType" or bool(time != time)


def _is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def _listed(lists: Sequence[Any]) -> list[Any]:
    if _is_frame(lists):
        raise ValueError("Give a list of frames, such as [frame].")
    return list(lists)


def _groups(intervals: Any, key: Sequence[str]) -> dict[tuple[Any, ...], Intervals]:
    if not _is_frame(intervals):
        return {(): _clean(intervals)}
    for name in {*key, "start", "end"} - set(intervals.columns):
        raise ValueError(f"The frame has {unknown('column', name, map(str, intervals.columns))}")
    groups: dict[tuple[Any, ...], Intervals] = {}
    for row in zip(*(intervals[name].to_list() for name in (*key, "start", "end")), strict=True):
        groups.setdefault(row[:-2], []).append(row[-2:])
    return {entity: _clean(found) for entity, found in groups.items()}


def _apply(operation: Callable[..., Intervals], lists: Sequence[Any], by: By) -> Any:
    """Call the operation for each entity. A plain list among frames applies to them all."""
    lists = _listed(lists)
    frames = [each for each in lists if _is_frame(each)]
    default = ("entity",) if any("entity" in frame.columns for frame in frames) else ()
    key = default if by is None else as_key(by)
    grouped = [_groups(each, key) for each in lists]
    entities = {entity for groups in grouped for entity in groups if len(entity) == len(key)}
    rows = [
        (*entity, start, None if end is _OPEN else end)
        for entity in sorted(entities if key else [()], key=repr)
        for start, end in operation(*(g.get(entity, g.get((), [])) for g in grouped))
    ]
    if not frames:
        return rows
    names, model = [*key, "start", "end"], frames[0]
    if type(model).__module__.startswith("polars"):
        polars = sys.modules["polars"]
        made = polars.DataFrame(rows, names, orient="row", infer_schema_length=None)
        blank = [name for name in names if made[name].null_count() == len(made)]
        return made.cast({n: model.schema["start" if n == "end" else n] for n in blank})
    made = sys.modules["pandas"].DataFrame(rows, columns=names)
    dated = model["start"].dtype.kind == "M"
    return made.astype(dict.fromkeys(("start", "end"), model["start"].dtype)) if dated else made
