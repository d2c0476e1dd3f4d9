"""What a source's first rows show about how all of it is written."""

from dataclasses import dataclass, field

import polars as pl

from liffey.errors import UserError
from liffey.formats.fields.times import EXCEL_DAYS
from liffey.formats.fields.values import decimal_mark, trim
from liffey.formats.layouts.raw import Raw
from liffey.formats.schema import LINE, Schema
from liffey.formats.settings import TableSettings

_SAMPLE = 2000
# The quickest to parse comes first.
_TYPES: dict[str, tuple[pl.DataType, ...]] = {
    "time": (pl.Int64(),),
    "seconds": (pl.Float64(),),
    "number": (pl.Int32(), pl.Float64()),
    "flag": (pl.Int32(), pl.Float64()),
}


@dataclass(frozen=True)
class Habits:
    marks: dict[str, str | None] = field(default_factory=dict)
    """The decimal mark of each column of numbers, where anything shows it."""
    pointed_ids: set[str] = field(default_factory=set)
    """Ids that a program took for numbers and wrote back as 12.0."""
    whole: set[str] = field(default_factory=set)
    """Columns of whole numbers, in a source where nothing shows the decimal mark."""
    types: dict[str, pl.DataType] = field(default_factory=dict)
    """Columns so plain that a parser may type them itself."""
    notes: dict[str, str] = field(default_factory=dict)


def learn(raw: Raw, schema: Schema, settings: TableSettings, source: str) -> Habits:
    sample, habits = raw.frame.head(_SAMPLE), Habits()
    where = f"{source}, line {sample[LINE][0]}"
    numeric = [column for column in schema.columns if column.kind in ("number", "seconds")]
    shown = {c.name: decimal_mark(sample[c.name]) for c in numeric if c.name in sample}
    usual = "," if "," in shown.values() else "." if "." in shown.values() else None
    if usual is None and raw.separator == ";":
        # Semicolons are used where the comma is taken, so a column full of 1,603 has decimals.
        commas = (sample[name].cast(pl.String).str.contains(",").mean() for name in shown)
        usual = "," if any(isinstance(share, float) and share > 0.9 for share in commas) else None
    habits.marks.update({c.name: settings.decimal or shown.get(c.name) or usual for c in numeric})
    if usual == "," and not settings.decimal:
        habits.notes["decimal"] = "numbers have a decimal comma"
    for column in schema.columns:
        if column.name not in sample:
            continue
        values = sample[column.name].drop_nulls()
        if column.kind == "time" and not (settings.time_unit or settings.time_format):
            _refuse_unclear_times(values, where, schema.name)
        if values.dtype != pl.String or column.kind == "text":
            continue
        if column.kind == "id":
            pointed = values.str.contains(r"^\d+[.,]0$")
            if pointed.any() and trim(values.filter(~pointed)).is_null().all():
                habits.pointed_ids.add(column.name)
                habits.notes[column.name] = f"{values[0]} is read as a whole number"
            continue
        for dtype in () if settings.time_format else _TYPES.get(column.kind, ()):
            misread = dtype.is_float() and habits.marks.get(column.name) == ","
            if len(values) and not (misread or values.cast(dtype, strict=False).has_nulls()):
                habits.types.setdefault(column.name, dtype)
        if column.name in shown and not habits.marks[column.name]:
            _refuse_unclear_points(values, where, schema.name)
            if column.whole and not (len(values) and values.str.contains(r"\.").all()):
                habits.whole.add(column.name)
    return habits


def _refuse_unclear_times(values: pl.Series, where: str, table: str) -> None:
    if not len(values) or values.dtype.is_temporal():
        return
    text = values.cast(pl.String)
    numbers = text.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.is_between(*EXCEL_DAYS).sum() > len(values) / 2 and not (numbers < 20_000).any():
        raise UserError(
            f"{where}: the time {text[0]} could be a spreadsheet's day number or seconds. "
            f'Set time_unit = "excel" or "s" in [{table}].'
        )
    if text.str.contains(r"^\s*\d\d?:\d\d(?::\d\d)?\s*$").all():
        raise UserError(f"{where}: the time {text[0]} has no date. Add a column called date.")
    dates = r"^\s*(?:\d{1,4}[-/.]\d\d?[-/.]\d{1,4}|20\d\d[01]\d[0-3]\d)\s*$"
    if len(values) > 1 and text.str.contains(dates).all():
        raise UserError(
            f"{where}: {text[0]} has no time of day. If another column has it, set "
            f'rename = {{ TheirHeader = "time" }} in [{table}].'
        )


def _refuse_unclear_points(values: pl.Series, where: str, table: str) -> None:
    """Whole numbers beside 1.200, with its needless zero, suggest a point between thousands."""
    grouped = values.filter(values.str.contains(r"^-?[1-9]\d{0,2}\.\d\d0$"))
    if len(grouped) and values.str.contains(r"^-?[1-9]\d{1,2}$").any():
        raise UserError(
            f"{where}: {grouped[0]} has a point that could mark decimals or thousands. "
            f'Set decimal = "." or "," in [{table}].'
        )
