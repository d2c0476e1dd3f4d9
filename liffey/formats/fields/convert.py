"""Typing and checking raw rows. Every record ends up in a block's rows or among its rejected."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial

import polars as pl

from liffey.errors import UserError
from liffey.formats.fields.checks import out_of_range, row_problems
from liffey.formats.fields.clocks import Clocks
from liffey.formats.fields.conventions import Habits, learn
from liffey.formats.fields.dates import SECOND, both_readings, shows_day_first
from liffey.formats.fields.positions import from_grid, from_wkt
from liffey.formats.fields.repeated_hour import second_pass
from liffey.formats.fields.reshape import reshape
from liffey.formats.fields.times import Instants, TimeReader
from liffey.formats.fields.values import (
    AMBIGUOUS,
    Parsed,
    blank,
    first_of,
    grouped_by_point,
    parse_flags,
    parse_ids,
    parse_names,
    parse_numbers,
    where,
)
from liffey.formats.layouts.headers import Headers, describe
from liffey.formats.layouts.raw import Job, Raw, from_frame
from liffey.formats.layouts.records import from_records
from liffey.formats.layouts.spellings import QUARTERS
from liffey.formats.limits import MAX_NAME
from liffey.formats.schema import LINE, Block, Column, Schema
from liffey.formats.settings import TableSettings


class Converter:
    """Turns one source's raw values into blocks, and keeps its guesses from call to call."""

    def __init__(
        self,
        schema: Schema,
        settings: TableSettings,
        timezone: str = "UTC",
        wanted: Collection[str] | None = None,
    ) -> None:
        self.schema, self.settings = schema, settings
        # Only names can be passed over: any other column may make a row unusable.
        names = [c for c in schema.columns if c.kind in ("id", "text") and wanted is not None]
        self._names = {
            c.name: pl.Categorical() if c.needed or c.name in (wanted or ()) else pl.Null()
            for c in names
        }
        self.headers = Headers(schema, settings)
        self.habits: Habits | None = None
        self.reread: Callable[[], Iterable[Raw]] | None = None
        """Gives the whole source again, where it is a file."""
        self.find_day_first: Callable[[], bool | None] = lambda: None
        """Looks through all of the table's files for a date that shows the order."""
        self._day_first = settings.day_first
        self._notes: dict[str, str] = {}
        self._times = TimeReader(settings, settings.timezone or timezone, self._notes)
        self._clocks = Clocks(settings, schema.name, lambda: self.reread() if self.reread else ())
        self._passes: dict[str, pl.DataFrame] = {}

    @property
    def types(self) -> Mapping[str, pl.DataType]:
        """The types that a parser may give to columns itself."""
        return {**self.habits.types, **self._names} if self.habits else {}

    def frame(self, raw: pl.DataFrame, source: str, first_line: int = 1) -> Block:
        """Convert columns of text or typed values. A `LINE` column, if any, numbers the rows."""
        headers = [name for name in raw.columns if name != LINE]
        fields = self.headers.require(headers, source)
        return self.convert(from_frame(raw, fields, first_line, describe(fields, headers)), source)

    def records(
        self, records: Sequence[Mapping[str, object]], source: str, first_line: int = 1
    ) -> Block:
        """Convert dicts. Nested ones are flattened, and one that lacks a needed key is rejected."""
        numbered = list(enumerate(records, first_line))
        return self.convert(from_records(numbered, self.headers, source), source)

    def run(self, job: Job, source: str) -> Block:
        """Parse a block and convert it."""
        return self.convert(job(self.types), source)

    def convert(self, raw: Raw, source: str) -> Block:
        raw = self._prepared(raw, source)
        frame = raw.frame
        if self.habits is None and len(frame):
            self.habits = learn(raw, self.schema, self.settings, source)
        rows = [frame[LINE]]
        reasons: list[pl.Series | None] = []
        parsed = {
            column: self._column(column, raw, source)
            for column in self.schema.columns
            if column.name in frame and self._names.get(column.name) != pl.Null
        }
        for column, (values, problem) in (
            parsed if raw.in_degrees else from_grid(parsed, self.settings.crs)
        ).items():
            if column.kind == "number":
                problem = first_of(problem, *out_of_range(column, values, self.settings.crs))
            if column.lenient and problem is not None:
                values, problem = blank(values, problem.is_not_null()), None
            rows.append(values.alias(column.name))
            if problem is not None:
                shown = frame[column.name].cast(pl.String).str.slice(0, 40).str.strip_suffix(".0")
                reasons.append(f'{column.name} "' + shown + '" ' + problem)
            if column.needed and values.has_nulls():
                reasons.append(where(values.is_null(), f"no {column.name}"))
        rows += [frame["geometry"]] if "geometry" in frame else []
        table, rejected = pl.DataFrame(rows), raw.rejected
        reason = first_of(*reasons, *row_problems(self.schema, table))
        if reason is not None:
            bad = reason.is_not_null()
            lines = table[LINE].filter(bad)
            texts = _texts(raw, bad)
            found = pl.DataFrame({"line": lines, "reason": reason.filter(bad), "text": texts})
            rejected = pl.concat([rejected, found]).sort("line", maintain_order=True)
            table = table.filter(~bad)
        notes = {**raw.notes, **(self.habits.notes if self.habits else {}), **self._notes.copy()}
        return Block(source, table, rejected, raw.text, notes)

    def _prepared(self, raw: Raw, source: str) -> Raw:
        """Make the schema's columns from their parts: site and detector, date and time of day."""
        for name, dtype in raw.frame.drop("geometry", strict=False).schema.items():
            if dtype.is_nested() or dtype in (pl.Object, pl.Binary):
                raise UserError(
                    f"{source}: {name} holds {dtype}, not plain values. Convert it first."
                )
        raw = reshape(raw, self.headers, source)
        raw = from_wkt(raw, self.schema.static, self.settings.swap_lon_lat, self.settings.crs)
        return self._clocks.join(raw, source)

    def _column(self, column: Column, raw: Raw, source: str) -> Parsed:
        values, habits = raw.frame[column.name], self.habits or Habits()
        if column.kind in ("id", "text"):
            pointed = column.name in habits.pointed_ids
            longest = MAX_NAME if column.kind == "id" else None
            return parse_names(values, pointed, column.name in self._names, longest)
        if column.kind == "flag":
            return parse_flags(values)
        if column.kind == "time":
            times, problem = self._time(column, raw, source)
            if column.name == "time" and self._starts_period(raw):
                self._notes["time_marks"] = "a time starts its period, and is moved to its end"
                times = times + round(self.schema.period * SECOND)
            return times, problem
        small = column.high is not None and column.high < 1000
        small &= not (self.settings.crs and column.name in ("lon", "lat"))
        numbers, problem = parse_numbers(values, habits.marks.get(column.name), small)
        if column.name in habits.whole:
            problem = first_of(grouped_by_point(values), problem)
        if problem is not None and (unclear := (problem == AMBIGUOUS).arg_true()).len():
            raise UserError(
                f"{source}, line {raw.frame[LINE][unclear[0]]}: {values[unclear[0]]} {AMBIGUOUS}. "
                f'Set decimal = "," or "." in [{self.schema.name}].'
            )
        if self.settings.missing:
            numbers = blank(numbers, numbers.is_in(list(self.settings.missing)))
        if column.name in raw.fields and (scale := raw.fields[column.name].scale) != 1:
            numbers = (numbers * scale).round(9)
        if column.kind == "seconds":
            problem = first_of(problem, where(numbers.abs() > 1e12, "is too large for seconds"))
            numbers = (numbers * SECOND).round().cast(pl.Int64, strict=False)
        return numbers, problem

    def _starts_period(self, raw: Raw) -> bool:
        if not self.schema.period or QUARTERS[0] in raw.fields:
            return False
        if self.settings.time_marks:
            return self.settings.time_marks == "start"
        return "time" in raw.fields and raw.fields["time"].starts_period

    def _instants(self, name: str, raw: Raw, source: str) -> Instants:
        field = raw.fields.get(name)
        utc, ends = (field.is_utc, field.ends_period) if field else (False, False)
        return self._times.read(raw.frame[name], partial(self._order, name, raw, source), utc, ends)

    def _time(self, column: Column, raw: Raw, source: str) -> Parsed:
        times = self._instants(column.name, raw, source)
        if times.first is times.second or not (twice := times.first != times.second).any():
            return times.first, times.problem
        passes = self._repeated_hour(column.name, source)
        second = raw.frame.select(LINE).join(passes, on=LINE, how="left", maintain_order="left")[
            "second"
        ]
        unclear = where(
            twice & second.is_null(),
            "is in the hour that repeats when clocks go back, and the order of rows does not "
            "show which; write times with an offset",
        )
        return times.second.zip_with(second.fill_null(False), times.first), first_of(
            times.problem, unclear
        )

    def _repeated_hour(self, name: str, source: str) -> pl.DataFrame:
        """Look at the whole file, so that the answer does not depend on where blocks end."""
        entity = self.schema.entity
        if name not in self._passes:
            parts = [pl.DataFrame(schema={LINE: pl.Int64, "entity": pl.String, "time": pl.Int64})]
            for raw in self.reread() if self.reread else ():
                if QUARTERS[0] in raw.fields:
                    break
                raw = self._prepared(raw, source)
                if name in raw.frame:
                    times = self._instants(name, raw, source)
                    who = parse_ids(raw.frame[entity]) if entity else pl.lit("")
                    part = raw.frame.select(LINE, entity=who, time=times.first)
                    parts.append(part.filter(times.first != times.second))
            self._passes[name] = second_pass(pl.concat(parts))
            self._notes["repeated hour"] = "its two passes are told apart by the order of rows"
        return self._passes[name]

    def _order(self, name: str, raw: Raw, source: str, text: str) -> bool:
        """Say whether the day comes first, the first time that a date leaves it open."""
        if self._day_first is None:
            found = self.find_day_first()
            found = day_first_in(raw.frame.select(name)) if found is None else found
            if found is None:
                here = raw.frame[name].str.contains(text, literal=True)
                line = raw.frame[LINE][here.arg_max() or 0]
                raise UserError(
                    f"{source}, line {line}: {both_readings(text)}. "
                    f"Set day_first in [{self.schema.name}]."
                )
            self._day_first = found
            self._notes["day_first"] = f"dates have the {'day' if found else 'month'} first"
        return self._day_first


def day_first_in(frame: pl.DataFrame) -> bool | None:
    """Return the order shown by the first date that has a day above 12."""
    for name in ("time", "date", "arrival"):
        if frame.schema.get(name) == pl.String:
            for text in frame[name].str.slice(0, 12).drop_nulls().unique(maintain_order=True):
                if (found := shows_day_first(text)) is not None:
                    return found
    return None


def _texts(raw: Raw, bad: pl.Series) -> pl.Series:
    rows = raw.frame.filter(bad)
    if QUARTERS[0] in raw.fields:
        # The line has 96 readings, and only this one is meant.
        parts = pl.col("sensor", "time", "count").fill_null("")
        return rows.select(pl.concat_str(parts, separator=",")).to_series()
    return pl.Series(raw.text(rows[LINE].to_list()), dtype=pl.String)
