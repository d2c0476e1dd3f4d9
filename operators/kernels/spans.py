"""Interval algebra on columns. Every result is maximal and sorted by (entity, value, start)."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from operators.columns.lists import listed
from operators.columns.ordering import (
    greatest,
    key_order,
    least,
    pack,
    ranges,
    run_ends,
    run_starts,
)
from operators.columns.rows import Ints, Rows, Spans, Text

Decide = Callable[[Sequence[Ints]], Mapping[str, NDArray[np.bool_]]]


def sweep(lists: Sequence[Spans], decide: Decide) -> Spans:
    """Return when each value holds, given how many intervals of each list do.

    `decide` gets the counts, one array for each list, and says where each value holds. None may
    hold where all counts are 0. The lists may be in any order and overlap; values are ignored.
    """
    if not (given := [*filter(None, lists)]):
        return lists[0]
    every = Text.concat([spans.entity for spans in given])
    # Each start is followed by its end, so that a sorted list is one run for the sort to merge.
    entity, time = every.codes.repeat(2), np.empty(2 * len(every), np.int64)
    time[::2] = np.concatenate([spans.start for spans in given])
    time[1::2] = np.concatenate([spans.end for spans in given])
    key = pack((entity, time))[0]
    order = key.argsort(kind="stable")
    last = run_ends(run_starts(key[order])).nonzero()[0]

    counts, first = [], 0
    for spans in lists:
        if not len(spans):
            counts.append(np.zeros(len(last), np.int64))
            continue
        change, after = np.zeros(len(key), np.int64), first + 2 * len(spans)
        change[first:after:2] = 1
        change[first + 1 : after : 2] = -1
        counts.append(change[order].cumsum()[last])
        first = after

    values, moment = decide(counts), order[last]
    names = sorted(values)
    edges = [moment[_flips(values[name])] for name in names]
    value = np.arange(len(names)).repeat([len(each) // 2 for each in edges])
    starts, ends = np.concatenate(edges).reshape(-1, 2).T
    spans = Spans.of(
        Text(entity[starts], every.names),
        Text(value, listed(*names)),
        time[starts],
        time[ends],
    )
    return spans.regroup() if len(names) > 1 else spans


def _flips(holds: NDArray[np.bool_]) -> NDArray[np.bool_]:
    flips = holds.copy()
    flips[1:] ^= holds[:-1]
    return flips


def during(spans: Spans, mask: Spans) -> Spans:
    """Return the parts of `spans`, with their values, that lie in the maximal intervals `mask`."""
    entity, masked = (text.codes for text in Text.unify([spans.entity, mask.entity]))
    start, end, mask_start, mask_end = pack(
        (entity, spans.start), (entity, spans.end), (masked, mask.start), (masked, mask.end)
    )
    row, other = ranges(mask_end.searchsorted(start, "right"), mask_start.searchsorted(end))
    spans = spans.take(row)
    return spans.assign(
        start=np.maximum(spans.start, mask.start[other]),
        time=np.minimum(spans.end, mask.end[other]),
    )


def count_at(events: Rows, spans: Spans) -> Ints:
    """Return, for each sorted event, how many intervals of its entity hold at its time."""
    entity = spans.entity.find(events.entity.names)
    spans, entity = spans.filter(entity >= 0), entity[entity >= 0]
    if not len(events) or not len(spans):
        return np.zeros(len(events), np.int64)
    # Old starts and open ends would only make the keys wide.
    low, high = events.time.min() - 1, events.time.max()
    at, start, end = pack(
        (events.entity.codes, events.time),
        (entity, spans.start.clip(low, high)),
        (entity, spans.end.clip(low, high)),
    )
    change = np.zeros(len(events) + 1, np.int64)
    np.add.at(change, at.searchsorted(start, "right"), 1)
    np.add.at(change, at.searchsorted(end, "right"), -1)
    return change[:-1].cumsum()


def look_up(entity: Text, time: Ints, spans: Spans) -> Ints:
    """Return how many intervals hold of each entity at its time. Neither need be sorted."""
    counts, owner = np.zeros(len(time), np.int64), spans.entity.find(entity.names)
    spans, owner = spans.filter(owner >= 0), owner[owner >= 0]
    if not (len(time) and len(spans)):
        return counts
    low, high = least(time) - 1, greatest(time)
    edges = np.concatenate([spans.start, spans.end]).clip(low, high)
    # A search is slow. It is needed only in the parts of the time that an entity's intervals touch.
    shift = max((high - low).bit_length() - 6, 0)
    first, last = np.left_shift(np.uint64(1), (edges - low >> shift).astype(np.uint64)).reshape(
        2, -1
    )
    touched = np.zeros(len(entity.names), np.uint64)
    np.bitwise_or.at(touched, owner, last - first | last)
    bits = touched.take(entity.codes) >> (time - low >> shift).view(np.uint64)
    if len(asked := (bits & 1).astype(bool).nonzero()[0]):
        at, edge = pack((entity.codes[asked], time[asked]), (np.tile(owner, 2), edges))
        order = edge.argsort()
        holding = np.append(0, np.where(order < len(spans), 1, -1).cumsum())
        counts[asked] = holding[edge[order].searchsorted(at)]
    return counts


def join_touching(spans: Spans) -> Spans:
    """Make maximal intervals of pieces that do not overlap and are sorted by (entity, start)."""
    return close_gaps(spans, 0).regroup()


def close_gaps(spans: Spans, most: int) -> Spans:
    """Join rows in a run of one entity and value that are at most `most` apart, or overlap.

    The last of them gives the end.
    """
    first = run_starts(spans.entity.codes, spans.value.codes)
    first[1:] |= spans.start[1:] - most > spans.end[:-1]
    return spans.filter(first).assign(time=spans.end[run_ends(first)])


def chains(groups: Ints, start: Ints, end: Ints, gap: int = 0) -> tuple[Ints, NDArray[np.bool_]]:
    """Return the order by (group, start), and in it the first interval of each chain.

    A chain is the intervals of a group that overlap, or follow each other within `gap`.
    """
    start, end = pack((groups, start), (groups, end + gap if gap else end))
    order = key_order(start)
    first = np.ones(len(order), bool)
    first[1:] = start.take(order[1:]) > np.maximum.accumulate(end.take(order[:-1]))
    return order, first


def merge(spans: Spans) -> Spans:
    """Make maximal intervals of any: they may overlap, touch, be empty or be out of order."""
    spans = spans.filter(spans.end > spans.start)
    order, first = chains(spans.groups(), spans.start, spans.end)
    ends = np.maximum.reduceat(spans.end.take(order), np.flatnonzero(first))
    return spans.take(order[first]).assign(time=ends)


def overlapping(left: Spans, right: Spans) -> tuple[Ints, Ints]:
    """Return the row numbers of every two intervals of one entity that share some time."""
    one, other = (text.codes for text in Text.unify([left.entity, right.entity]))
    start, end, right_start, right_end = pack(
        (one, left.start), (one, left.end), (other, right.start), (other, right.end)
    )
    # Of two that overlap, one starts inside the other. So the work is that of the answer.
    order, right_order = key_order(start), key_order(right_start)
    starts, right_starts = start.take(order), right_start.take(right_order)
    outer, inner = ranges(right_starts.searchsorted(start), right_starts.searchsorted(end))
    right_outer, right_inner = ranges(
        starts.searchsorted(right_start, "right"), starts.searchsorted(right_end)
    )
    return (
        np.concatenate([outer, order.take(right_inner)]),
        np.concatenate([right_order.take(inner), right_outer]),
    )
