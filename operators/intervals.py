"""Interval algebra with no dataflow, on lists of (start, end) or on data frames.

Times are anything that can be ordered, and an end of None is open. A Polars or pandas frame has
the columns `start` and `end`, and is worked on for each `entity` if it has one, or as `by` says.
Inputs may be in any order and overlap. Results are sorted and maximal, and of the inputs' kind.

The rules' own kernels do the work, on each time's rank among all the times that were given.
"""

import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from operators.columns.ordering import run_starts
from operators.columns.rows import OPEN, Ints, Spans, Text
from operators.graph.nodes import as_key, unknown
from operators.kernels import spans as algebra
from operators.kernels.allen import MODES, RELATIONS, combined, related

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
By = str | Sequence[str] | None

_INVERSES: dict[str, Any] = {
    "after": "before",
    "met_by": "meets",
    "overlapped_by": "overlaps",
    "started_by": "starts",
    "contains": "during",
    "finished_by": "finishes",
}


def union_all(lists: Sequence[Any], by: By = None) -> Any:
    """When any of the lists holds."""
    ranked = _Ranked(lists, by)
    return ranked.result(algebra.merge(Spans.concat([Spans.empty(), *ranked.lists])))


def intersect_all(lists: Sequence[Any], by: By = None) -> Any:
    """When all of the lists hold."""
    ranked = _Ranked(lists, by)
    return ranked.swept(ranked.lists or [Spans.empty()], lambda *each: np.all(each, axis=0))


def relative_complement_all(intervals: Any, others: Sequence[Any], by: By = None) -> Any:
    """When `intervals` hold and none of the others does."""
    ranked = _Ranked([intervals, *_listed(others)], by)
    return ranked.swept(ranked.lists, lambda one, *rest: one & ~np.any(rest, axis=0))


def complement_all(lists: Sequence[Any], within: Interval, by: By = None) -> Any:
    """When, in the interval `within`, none of the lists holds."""
    return relative_complement_all([within], lists, by)


def lasting(intervals: Any, length: Any, by: By = None) -> Any:
    """The intervals that last at least so long, and those that are open."""
    ranked = _Ranked([intervals], by)
    spans = ranked.lists[0]
    ends = zip(ranked.times(spans.start), ranked.times(spans.end), strict=True)
    long = [end is None or end - start >= length for start, end in ends]
    return ranked.result(spans.filter(np.array(long, bool)))


def close_gaps(intervals: Any, length: Any, by: By = None) -> Any:
    """The intervals, joined across each gap of at most so long."""
    ranked = _Ranked([intervals], by)
    spans = ranked.lists[0]
    gaps = spans.assign(start=np.roll(spans.end, 1), time=spans.start)
    gaps = gaps.filter(~run_starts(spans.entity.codes))
    ends = zip(ranked.times(gaps.start), ranked.times(gaps.end), strict=True)
    short = np.array([end - start <= length for start, end in ends], bool)
    return ranked.result(algebra.merge(Spans.concat([spans, gaps.filter(short)])))


def holds_at(intervals: Any, time: Any) -> bool:
    """Whether any interval holds at a time: it does at its end, and not at its start."""
    return any(start < time and (end is None or time <= end) for start, end in _rows(intervals, ()))


def relation(one: Interval, other: Interval) -> str:
    """Which of Allen's thirteen relations the first interval has to the second."""
    pair = _Ranked([[one], [other]], ()).lists
    for name in (*RELATIONS, *_INVERSES):
        if len(_related(name, *pair)[0]):
            return name
    raise ValueError(f"{one} or {other} is empty, and so has none of Allen's relations.")


def allen(name: str, source: Any, target: Any, mode: str = "source", by: By = None) -> Any:
    """The intervals of `source` that have a relation to some of `target`, or as `mode` says."""
    for what, given, known in (("relation", name, [*RELATIONS, *_INVERSES]), ("mode", mode, MODES)):
        if given not in known:
            raise ValueError(f"There is {unknown(what, given, known)}")
    ranked = _Ranked([source, target], by)
    return ranked.swept(_related(name, *ranked.lists), lambda *sides: combined(mode, *sides))


def _related(name: Any, source: Spans, target: Spans) -> Sequence[Spans]:
    if name in _INVERSES:
        return _related(_INVERSES[name], target, source)[::-1]
    sources, targets = related(name, source, target, within=OPEN // 2, tick=0)
    return source.filter(sources), target.filter(targets)


class _Ranked:
    """Lists or frames as maximal `Spans` of ranks. A plain list among frames is for each entity."""

    def __init__(self, lists: Sequence[Any], by: By) -> None:
        lists = _listed(lists)
        self.frames = [each for each in lists if _is_frame(each)]
        default = ("entity",) if any("entity" in frame.columns for frame in self.frames) else ()
        self.key = default if by is None else as_key(by)
        rows = [_rows(each, self.key) for each in lists]
        entities = {row[:-2] for each in rows for row in each if len(row) == len(self.key) + 2}
        self.entities = sorted(entities, key=repr)
        # An open end ranks last, so that two of them are equal.
        self._times = [
            *sorted({t for each in rows for row in each for t in row[-2:]} - {None}),
            None,
        ]
        rank = {time: index for index, time in enumerate(self._times)}
        owners = {(): range(len(entities))} | {e: [i] for i, e in enumerate(self.entities)}
        names = np.char.zfill(np.arange(len(entities) + 1).astype(str), 12)
        self.lists = []
        for each in rows:
            ranks = [(i, rank[row[-2]], rank[row[-1]]) for row in each for i in owners[row[:-2]]]
            entity, start, end = np.array(ranks, np.int64).reshape(-1, 3).T
            spans = Spans.of(Text(entity, names), Text.repeat("", len(ranks)), start, end)
            self.lists.append(algebra.merge(spans))

    def times(self, ranks: Ints) -> list[Any]:
        return [self._times[rank] for rank in ranks.tolist()]

    def swept(self, lists: Sequence[Spans], holds: Any) -> Any:
        return self.result(algebra.sweep(lists, lambda n: {"": holds(*(c > 0 for c in n))}))

    def result(self, spans: Spans) -> Any:
        columns = spans.entity.codes.tolist(), self.times(spans.start), self.times(spans.end)
        rows = [(*self.entities[code], *ends) for code, *ends in zip(*columns, strict=True)]
        if not self.frames:
            return rows
        names, model = [*self.key, "start", "end"], self.frames[0]
        if type(model).__module__.startswith("polars"):
            polars = sys.modules["polars"]
            made = polars.DataFrame(rows, names, orient="row", infer_schema_length=None)
            blank = [name for name in names if made[name].null_count() == len(made)]
            return made.cast({n: model.schema["start" if n == "end" else n] for n in blank})
        made = sys.modules["pandas"].DataFrame(rows, columns=names)
        dated = model["start"].dtype.kind == "M"
        return made.astype(dict.fromkeys(("start", "end"), model["start"].dtype)) if dated else made


def _rows(intervals: Any, key: Sequence[str]) -> list[tuple[Any, ...]]:
    """Return (entity..., start, end) for each interval, once it is known to be one."""
    if _is_frame(intervals):
        for name in {*key, "start", "end"} - set(intervals.columns):
            known = map(str, intervals.columns)
            raise ValueError(f"The frame has {unknown('column', name, known)}")
        rows = zip(*(intervals[name].to_list() for name in (*key, "start", "end")), strict=True)
        return [(*row[:-2], *_checked(row[-2:])) for row in rows]
    return [*map(_checked, intervals)]


def _checked(interval: Any) -> Interval:
    if not isinstance(interval, tuple | list) or len(interval) != 2:
        raise ValueError(f"{interval!r} is not an interval. Give a list of (start, end).")
    start, end = interval[0], None if _missing(interval[1]) else interval[1]
    if _missing(start) or (end is not None and end < start):
        raise ValueError(f"{interval!r} is not an interval: it must start, and not end first.")
    return start, end


def _missing(time: Any) -> bool:
    return time is None or type(time).__name__ == "NAType" or bool(time != time)


def _is_frame(value: Any) -> bool:
    return hasattr(value, "columns")


def _listed(lists: Sequence[Any]) -> list[Any]:
    if _is_frame(lists):
        raise ValueError("Give a list of frames, such as [frame].")
    return list(lists)
