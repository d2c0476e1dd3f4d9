"""What sensors read during their faults, and during the episodes near them."""

from collections.abc import Iterable

import polars as pl

from operators.columns.rows import SECOND

MEASURES = ("count", "occupancy", "speed")
_TOTALS = {
    **dict.fromkeys(("id", "sensor"), pl.String),
    "readings": pl.Int64,
    **{f"{part}_{name}": pl.Int64 for name in MEASURES for part in ("sum", "known")},
}


def during(spells: pl.DataFrame, pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Return for each spell's `id` and `sensor` how many `readings` it had, and their means.

    A spell is `about` a place, or is a fault and about nothing. Faulty readings count only there.
    """
    totals = pl.DataFrame(schema=_TOTALS)
    spells = spells.with_columns(pl.col("start", "end") // SECOND).sort("start")
    # Whole hundredths add up to the same in any order.
    hundredths = {name: (100 * pl.col(name)).round() for name in MEASURES}
    for piece in pieces if len(spells) else ():
        piece = piece.select("sensor", "faulty", "time", **hundredths)
        piece = piece.join(spells.select("sensor", "about").unique(), on="sensor").sort("time")
        piece = piece.filter((pl.col("faulty") == 1) == (pl.col("about") == ""))
        found = piece.join_asof(
            spells,
            left_on="time",
            right_on="start",
            by=["sensor", "about"],
            allow_exact_matches=False,
            check_sortedness=False,
        ).filter(pl.col("time") <= pl.col("end"))
        sums = found.group_by("id", "sensor").agg(
            readings=pl.len(),
            **{f"sum_{name}": pl.col(name).sum() for name in MEASURES},
            **{f"known_{name}": pl.col(name).count() for name in MEASURES},
        )
        both = pl.concat([totals, sums.select(*_TOTALS).cast(pl.Schema(_TOTALS))])
        totals = both.group_by("id", "sensor").sum()
    means = {n: (pl.col(f"sum_{n}") / pl.col(f"known_{n}") / 100).fill_nan(None) for n in MEASURES}
    return totals.select("id", "sensor", "readings", **means)
