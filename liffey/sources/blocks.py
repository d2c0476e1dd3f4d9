"""Putting a live source's blocks together."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import polars as pl

from liffey.errors import UserError
from liffey.formats.schema import LINE, REJECTED, Block

_MOST_REFUSED = 50


def joined(blocks: Sequence[Block]) -> Block:
    """Return consecutive blocks of one source as one."""
    if len(blocks) == 1:
        return blocks[0]

    def text(lines: Sequence[int]) -> list[str]:
        found: dict[int, str] = {}
        for block in blocks:
            own = block.rows[LINE].filter(block.rows[LINE].is_in(list(lines))).to_list()
            found.update(zip(own, block.text(own), strict=True))
        return [found[line] for line in lines]

    rows = pl.concat([block.rows for block in blocks], how="diagonal_relaxed")
    rejected = pl.concat([block.rejected for block in blocks])
    return replace(blocks[0], rows=rows, rejected=rejected, text=text)


def no_rows(source: str, *rejected: tuple[int, str, str]) -> Block:
    """Return a block of nothing but the `rejected`, each as line, reason and text."""
    listed = pl.DataFrame(rejected, REJECTED, orient="row")
    return Block(source, pl.DataFrame(schema={LINE: pl.Int64}), listed, lambda lines: [])


def renumbered(block: Block, shift: int) -> Block:
    """Return the block with `shift` added to each line's number."""
    return replace(
        block,
        rows=block.rows.with_columns(pl.col(LINE) + shift),
        rejected=block.rejected.with_columns(pl.col("line") + shift),
        text=lambda lines: block.text([line - shift for line in lines]),
    )


def convert_apart(
    convert: Callable[[int, int], Block],
    record: Callable[[int], tuple[int, str]],
    count: int,
    source: str,
) -> Block:
    """Convert `count` records, rejecting those for which a whole file would be refused.

    A live source cannot be mended and read again, so one such record would stop it for good.
    Many are still an error, since they show that a setting is needed.
    `convert` takes a range of them, and `record` gives the line and the text of one.
    """
    blocks, ranges, refused = [], [(0, count)], 0
    while ranges:  # A closure that called itself would be a cycle, and keep every block's bytes.
        first, last = ranges.pop()
        try:
            blocks.append(convert(first, last))
        except UserError as error:
            if last - first > 1:
                middle = (first + last) // 2
                ranges += [(middle, last), (first, middle)]
                continue
            if (refused := refused + 1) > _MOST_REFUSED:
                raise
            reason = re.sub(r"^(, line \d+)?: ", "", str(error).removeprefix(source))
            line, text = record(first)
            blocks.append(no_rows(source, (line, reason, text[:500])))
    return joined(blocks)
