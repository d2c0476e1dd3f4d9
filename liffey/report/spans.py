"""Arithmetic on frames of finished intervals, with `start` and `end` in microseconds."""

from collections.abc import Sequence

import polars as pl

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
    weight = pl.lit(1) if weight is None else weight
    area = pl.col("length") * pl.col("weight")
    totals = spans.select(*by, "start", length=LENGTH, weight=weight).sort("start")
    totals = totals.with_columns(before=(area.cum_sum() - area).over(by))

    def up_to(edge: str) -> pl.Series:
        times = asked.select(*by, time=edge).with_row_index().sort("time")
        found = times.join_asof(
            totals, left_on="time", right_on="start", by=by, check_sortedness=False
        )
        inside = pl.min_horizontal(pl.col("time") - START, "length") * pl.col("weight")
        return found.sort("index").select((pl.col("before") + inside).fill_null(0)).to_series()

    return up_to("end") - up_to("start")


def sliced(spans: pl.DataFrame, width: int, shift: int = 0) -> pl.DataFrame:
    """Cut the spans wherever time + `shift` is a multiple of `width`, and number each `slot`."""
    slots = pl.int_ranges((START + shift) // width, (END + shift - 1) // width + 1)
    edge = pl.col("slot") * width - shift
    pieces = spans.filter(LENGTH > 0).with_columns(slot=slots).explode("slot")
    return pieces.with_columns(
        start=pl.max_horizontal(START, edge), end=pl.min_horizontal(END, edge + width)
    )
