"""Arithmetic on frames of finished intervals, with `start` and `end` in microseconds."""

from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from operators.columns.ordering import key_order, pack
from operators.columns.rows import Array, Ints
from operators.kernels.spans import chains

START, END = pl.col("start"), pl.col("end")
LENGTH = END - START


def chained(spans: pl.DataFrame, by: Sequence[str], gap: int = 0) -> pl.DataFrame:
    """Sort the spans, and give the same `chain` to those at most `gap` from one another."""
    group = spans.select(pl.struct(by).rank("dense").cast(pl.Int64)).to_series().to_numpy()
    order, first = chains(group, spans["start"].to_numpy(), spans["end"].to_numpy(), gap)
    return spans[order].with_columns(chain=first.cumsum())


def union(spans: pl.DataFrame, by: Sequence[str]) -> pl.DataFrame:
    chains = chained(spans, by).group_by("chain", maintain_order=True)
    return chains.agg(pl.col(by).first(), START.min(), END.max()).drop("chain")


def overlap(
    asked: pl.DataFrame, spans: pl.DataFrame, by: Sequence[str], weight: pl.Expr | None = None
) -> pl.Series:
    """Return for how long the spans of its group cover each row of `asked`, times their weight.

    The spans of one group must not overlap each other.
    """
    return overlaps(asked, spans, by, {"": pl.repeat(1, pl.len()) if weight is None else weight})[
        ""
    ]


def overlaps(
    asked: pl.DataFrame, spans: pl.DataFrame, by: Sequence[str], weights: Mapping[str, pl.Expr]
) -> dict[str, pl.Series]:
    """Return the `overlap` for each of several weights."""
    both = _groups(pl.concat([spans.select(by), asked.select(by)]), by)
    own, other = both[: len(spans)], both[len(spans) :]
    edges = [asked[edge].to_numpy() for edge in ("start", "end")]
    start, *keys = pack((own, spans["start"].to_numpy()), *((other, edge) for edge in edges))
    order = key_order(start)

    def in_order(column: Array, before: int = 0) -> Array:
        """An empty span stands before all, so that every time has one at or before it."""
        return np.append(before, column[order])

    group, end = in_order(own, -1), in_order(spans["end"].to_numpy())
    length = end - in_order(spans["start"].to_numpy())
    first, last = (start[order].searchsorted(each, "right") for each in keys)
    early, late = (
        np.where(group[span] == other, (end[span] - time).clip(0), 0)
        for span, time in zip((first, last), edges, strict=True)
    )
    found = {}
    for name, weight in weights.items():
        worth = in_order(spans.select(weight).to_series().to_numpy())
        through = (length * worth).cumsum()
        found[name] = pl.Series(
            (through[last] - late * worth[last]) - (through[first] - early * worth[first])
        )
    return found


def _groups(frame: pl.DataFrame, by: Sequence[str]) -> Ints:
    """Number each row's group, by the place of the group's first row."""
    first = frame.with_row_index("row").select(pl.col("row").first().over(by).cast(pl.Int64))
    return first.to_series().to_numpy()


def sliced(spans: pl.DataFrame, width: int, shift: int = 0) -> pl.DataFrame:
    """Cut the spans wherever time + `shift` is a multiple of `width`, and number each `slot`."""
    slots = pl.int_ranges((START + shift) // width, (END + shift - 1) // width + 1)
    edge = pl.col("slot") * width - shift
    pieces = spans.filter(LENGTH > 0).with_columns(slot=slots).explode("slot")
    return pieces.with_columns(
        start=pl.max_horizontal(START, edge), end=pl.min_horizontal(END, edge + width)
    )
