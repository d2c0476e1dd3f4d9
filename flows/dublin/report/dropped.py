"""The rows that a run did not use, counted by reason."""

from pathlib import Path
from typing import Any

import polars as pl

from liffey.results.tail import Tail
from liffey.storage.names import REJECTED

_COLUMNS = ("source", "line", "reason", "text")
_MOST_REASONS, _LONGEST_TEXT = 100, 200
_OTHER = "other reasons"


class Dropped:
    def __init__(self, folder: Path) -> None:
        self.tail = Tail(folder / REJECTED, _COLUMNS)
        self._counted = _counts(pl.DataFrame(schema=self.tail.schema))

    def update(self) -> bool:
        """Count what is new in the file, and return whether anything was."""
        changed = False
        for rows in self.tail.frames():
            counted = _by_kind(pl.concat([self._counted, _counts(rows)]))
            rare = pl.int_range(pl.len()) >= _MOST_REASONS
            other = pl.when(rare).then(pl.lit(_OTHER))
            self._counted = _by_kind(
                counted.with_columns(kind=other.otherwise("kind"), reason=other.otherwise("reason"))
            )
            changed = True
        return changed

    def reasons(self) -> list[dict[str, Any]]:
        """Return each reason's count and first row, the commonest first."""
        # The page may be mailed, so it has a file's name and not where it is kept.
        name = pl.col("source").str.replace(r"^/.*/", "").str.head(_LONGEST_TEXT)
        return self._counted.drop("kind").with_columns(name).to_dicts()


def _counts(rows: pl.DataFrame) -> pl.DataFrame:
    return rows.select(
        # Reasons that differ only in the value that they quote are one.
        pl.col("reason").str.replace_all(r"""(?s)'.*'|".*"|-?\d[\d.e+]*""", "").alias("kind"),
        "source",
        pl.col("line").cast(pl.Int64, strict=False),
        pl.col("reason", "text").str.head(_LONGEST_TEXT),
        count=pl.repeat(1, pl.len(), dtype=pl.Int64),
    )


def _by_kind(counts: pl.DataFrame) -> pl.DataFrame:
    kinds = counts.sort("source", "line").group_by("kind")
    summed = kinds.agg(pl.col(_COLUMNS).first(), pl.col("count").sum())
    return summed.sort("count", "kind", descending=[True, False])
