"""Reading a table's files as blocks, in file order and bounded memory."""

from collections.abc import Callable, Collection, Iterator
from functools import cache, partial

import polars as pl

from liffey.errors import UserError
from liffey.formats.fields.convert import Converter, day_first_in
from liffey.formats.layouts.headers import Headers
from liffey.formats.layouts.raw import Raw
from liffey.formats.opening.files import Source, list_files, source_names, sources_of
from liffey.formats.schema import LINE, Block, Schema
from liffey.formats.settings import TableSettings
from liffey.formats.tables.feeds import feed, feed_of
from liffey.formats.tables.jobs import jobs_of
from liffey.formats.tables.tally import mostly_usable

_Task = Callable[[], Block]
Part = tuple[int, Callable[[], Iterator[Block | _Task]]]
"""A file's size, and what gives its blocks, each parsed already or as a task that parses it."""


def read_blocks(
    settings: TableSettings,
    schema: Schema,
    timezone: str = "UTC",
    wanted: Collection[str] | None = None,
) -> Iterator[Block]:
    """Yield every row of the table's files. Each file's first block is small.

    An empty file gives no block. Naming the `wanted` columns is quicker: other optional ids and
    texts may then be left out, and the rest may be Categorical.
    """
    if name := feed_of(settings):
        yield from feed(name).read(
            list_files(settings), settings, schema, settings.timezone or timezone
        )
        return
    tasks = (task for _, file in parts_of(settings, schema, timezone, wanted) for task in file())
    blocks = (task if isinstance(task, Block) else task() for task in tasks)
    yield from mostly_usable(blocks, schema, settings)


def read_table(settings: TableSettings, schema: Schema, timezone: str = "UTC") -> Block:
    """Return a whole static table, with rows that repeat exactly left out.

    Its `rejected` has one more column, `source`, since the table may be several files.
    """
    parts: list[pl.DataFrame] = []
    rejected: list[tuple[str, pl.DataFrame]] = []
    texts: dict[int, str] = {}
    notes: dict[str, str] = {}
    # Readings that give each sensor's position serve as this table, so only new rows are kept.
    for block in read_blocks(settings, schema, timezone):
        parts.append(_distinct(block.rows))
        lines = parts[-1][LINE].to_list()
        texts = dict(zip(lines, block.text(lines), strict=True)) | texts
        rejected.append((block.source, block.rejected))
        notes |= block.notes
    if not parts:
        name = source_names(list_files(settings))[0]
        raise UserError(f"{name}: the file is empty. Fill it, or remove [{schema.name}].")
    first = rejected[0][0]
    unusable = pl.concat(rows.with_columns(source=pl.lit(source)) for source, rows in rejected)
    rows = _distinct(pl.concat(parts, how="diagonal"))
    if len(unusable) and not len(rows):
        line, reason, _, first = unusable.row(0)
        raise UserError(f"{first}, line {line}: {reason}. No row of [{schema.name}] is usable.")
    return Block(first, rows, unusable, lambda lines: [texts[line] for line in lines], notes)


def _distinct(rows: pl.DataFrame) -> pl.DataFrame:
    values = [name for name in rows.columns if name != LINE]
    return rows.unique(values, keep="first", maintain_order=True)


def parts_of(
    settings: TableSettings,
    schema: Schema,
    timezone: str,
    wanted: Collection[str] | None,
) -> list[Part]:
    """Each worker may read other files, and run other tasks of one file, for the same blocks."""
    sources, headers = sources_of(settings), Headers(schema, settings)

    def reread(source: Source) -> Iterator[Raw]:
        return (job({}) for job in jobs_of(source, headers, settings))

    @cache
    def find_day_first() -> bool | None:
        shown = (day_first_in(raw.frame) for source in sources for raw in reread(source))
        return next((found for found in shown if found is not None), None)

    def tasks(source: Source) -> Iterator[Block | _Task]:
        converter = Converter(schema, settings, timezone, wanted)
        converter.reread, converter.find_day_first = partial(reread, source), find_day_first
        for job in jobs_of(source, headers, settings):
            task = partial(converter.run, job, source.name)
            # The first rows settle the guesses that the others are read by.
            yield task if converter.habits else task()

    return [(source.path.stat().st_size, partial(tasks, source)) for source in sources]
