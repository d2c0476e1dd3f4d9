"""The rows that a run did not use, counted by file and reason."""

from pathlib import PurePath
from typing import Any

import polars as pl

COLUMNS = ("source", "line", "reason", "text")
_MOST_REASONS, _MOST_FILES, _LONGEST_TEXT = 200, 50, 200
_KEY = ("table", "source", "kind")


class Dropped:
    """The first `static` rows are from the lists of sensors and places, and not from a stream."""

    def __init__(self, static: int) -> None:
        self._static = static
        self._counted = self._counts(pl.DataFrame(schema=dict.fromkeys(COLUMNS, pl.String)))

    def add(self, rows: pl.DataFrame) -> None:
        counted = _by_kind(pl.concat([self._counted, self._counts(rows)]))
        place = pl.int_range(pl.len())
        other = pl.when(place >= _MOST_REASONS).then(pl.lit("other reasons"))
        files = pl.col("source").is_first_distinct().cum_sum().min().over("source")
        source = pl.when(files > _MOST_FILES).then(pl.lit("other files")).otherwise("source")
        self._counted = _by_kind(
            counted.with_columns(
                source=source, kind=other.otherwise("kind"), reason=other.otherwise("reason")
            )
        )

    def files(self) -> list[dict[str, Any]]:
        """Return each file's count, with each reason's count and first row, the commonest first."""
        paths = self._counted["source"].unique().to_list()
        names = {path: _name(path, paths) for path in paths}
        files = self._counted.group_by("table", "source", maintain_order=True).agg(
            pl.col("count").sum(), reasons=pl.struct("count", "reason", "line", "text")
        )
        files = files.sort("count", descending=True, maintain_order=True)
        return [{**file, "source": names[file["source"]]} for file in files.to_dicts()]

    def _counts(self, rows: pl.DataFrame) -> pl.DataFrame:
        static, self._static = self._static, max(self._static - len(rows), 0)
        return rows.select(
            (pl.int_range(pl.len()) < static).alias("table"),
            pl.col("source").fill_null(""),
            # Reasons that differ only in the value that they quote are one.
            pl.col("reason").str.replace_all(r"""(?s)'.*'|".*"|-?\d[\d.e+]*""", "").alias("kind"),
            pl.col("line").cast(pl.Int64, strict=False),
            pl.col("reason", "text").str.head(_LONGEST_TEXT),
            count=pl.repeat(1, pl.len(), dtype=pl.Int64),
        )


def _by_kind(counts: pl.DataFrame) -> pl.DataFrame:
    kinds = counts.sort("line", "reason").group_by(_KEY)
    summed = kinds.agg(pl.col("line", "reason", "text").first(), pl.col("count").sum())
    return summed.sort("count", *_KEY, descending=[True, False, False, False])


def _name(path: str, others: list[str]) -> str:
    """The page may be mailed, so it shows only as much of a path as tells the file apart."""
    parts, shown = PurePath(path).parts, 1
    if not path.startswith("/"):
        return path[:_LONGEST_TEXT]
    while sum(PurePath(other).parts[-shown:] == parts[-shown:] for other in others) > 1:
        shown += 1
        if shown > len(parts):
            break
    return "/".join(parts[-shown:])[-_LONGEST_TEXT:]
