"""Counting the usable and unusable rows, and refusing a file that is mostly the second."""

import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from liffey.errors import UserError
from liffey.formats.schema import Block, Schema
from liffey.formats.settings import TableSettings

_SOME_SIZE = 50
_MOST_KINDS = 1000
_HOPELESS = 500_000


class Tally:
    """Reasons that differ only in their value are one kind."""

    def __init__(self) -> None:
        self.good, self.bad = 0, 0
        self.kinds: Counter[str] = Counter()
        self._examples: dict[str, tuple[str, int, str]] = {}

    def add(self, block: Block) -> None:
        self.good += len(block.rows)
        self.bad += len(block.rejected)
        if len(block.rejected):
            kind = pl.col("reason").str.replace(r'(?s)".*"|found \d+', "").alias("kind")
            groups = block.rejected.group_by(kind, maintain_order=True)
            for name, count, line, reason in groups.agg(
                pl.len(), pl.col("line", "reason").first()
            ).iter_rows():
                self.kinds[name] += count
                self._examples.setdefault(name, (block.source, line, reason))

    def merge(self, more: "Tally") -> None:
        self.good, self.bad = self.good + more.good, self.bad + more.bad
        # A live feed's reasons may quote anything, for months.
        for kind, count in more.kinds.items():
            if kind in self.kinds or len(self.kinds) < _MOST_KINDS:
                self.kinds[kind] += count
                self._examples.setdefault(kind, more._examples[kind])

    def commonest(self, kinds: int) -> list[tuple[int, str, int, str]]:
        """Return each kind's count, and the source, line and reason of its first row."""
        return [(count, *self._examples[kind]) for kind, count in self.kinds.most_common(kinds)]


def mostly_usable(
    blocks: Iterator[Block], schema: Schema, settings: TableSettings
) -> Iterator[Block]:
    """Stop at the end of a file of some size that has over half its rows unusable."""
    empty = f"no {' or '.join(schema.one_of)}"

    def bad() -> int:
        # Who names the error codes knows that values are missing, as they are for unused detectors.
        return tally.bad - (tally.kinds[empty] if settings.missing and tally.good else 0)

    def judge() -> None:
        if bad() <= tally.good or tally.good + tally.bad < _SOME_SIZE:
            return
        why = [f"{n:,} like line {line}: {reason}" for n, _, line, reason in tally.commonest(2)]
        remedy = "Check the file, and that its columns are named rightly."
        if tally.good and any(kind == empty or "error code" in kind for kind in tally.kinds):
            code = re.search(r'"(-\d+)" is below', " ".join(why))
            remedy = (
                f"It has too few values to be trusted. To use those {tally.good:,} all the same, "
                f"list the error codes in [{schema.name}], as in "
                f"missing = [{code[1] if code else -1}]."
            )
        raise UserError(
            f"{source}: {tally.bad:,} of {tally.good + tally.bad:,} rows are unusable "
            f"({'; '.join(why)}). {remedy}"
        )

    source, tally = "", Tally()
    for block in blocks:
        if block.source != source:
            judge()
            source, tally = block.source, Tally()
        tally.add(block)
        if bad() > max(_HOPELESS, 100 * tally.good):
            judge()
        yield block
    judge()
