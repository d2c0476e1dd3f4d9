"""RTEC's files: `name|arrival|time|arguments`, or `name|arrival|start|end|value|arguments`.

One file may hold several streams, and one stream may be in several files. Times are integers.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import polars as pl

from liffey.errors import UserError
from liffey.formats.limits import MAX_NAME
from liffey.formats.opening import text
from liffey.formats.opening.files import Source
from liffey.formats.schema import LINE, Block, Schema
from liffey.formats.tables import source_names
from operators.columns.rows import SECOND
from operators.graph.nodes import unknown

_ROW = re.compile(r"\s*([^|\s]+)\s*\|\s*-?\d+\s*\|\s*-?\d+\s*(\||$)")
_LATEST = 10**12
_SOME_SIZE = 50
_FIELDS = pl.col("fields").list


def looks_like(path: Path, streams: Collection[str]) -> bool | None:
    """Say whether a file is in this format, or None if it is empty."""
    head = b"".join(source.head() for source in Source(path.name, path).members()[:1])
    decoded = head.decode(text.encoding_of(head, None), "replace").replace("\ufeff", "")
    rows = [_ROW.match(line) for line in decoded.splitlines() if line.strip()]
    return (bool(rows[0]) or any(row and row[1] in streams for row in rows)) if rows else None


@dataclass
class _Survey:
    """What a first look at a file found."""

    source: Source
    names: set[str]
    delayed: bool = False


class Narrative:
    """Some files, and the streams that are wanted of them, each with its fields in order.

    RTEC's interval [start, end) is (start - `tick`, end - `tick`] here. Rows keep their arrival
    if `replay` says so or, where it is None, if any arrives after its own time.
    """

    def __init__(
        self, paths: Sequence[Path], schemas: Mapping[str, Schema], tick: int, replay: bool | None
    ) -> None:
        self.paths, self.schemas, self.tick, self.replay = paths, schemas, tick, replay

    def read(self, stream: str, wanted: object = None) -> Iterator[Block]:
        """Yield a stream's rows. The first stream also gives the rows of none, as rejected."""
        first = stream == next(iter(self.schemas))
        replay = any(s.delayed for s in self._surveys) if self.replay is None else self.replay
        for survey in self._surveys:
            strays = first and not survey.names <= self.schemas.keys()
            for chunk in _chunks(survey.source) if strays or stream in survey.names else ():
                lines = _lines(chunk)
                own = lines.filter(pl.col("name") == stream)
                rows, rejected = self._parse(own, self.schemas[stream])
                if strays:
                    rejected = pl.concat([rejected, self._strays(lines)]).sort("line")
                if len(rows) or len(rejected):
                    rows = rows if replay else rows.drop("arrival")
                    yield Block(survey.source.name, rows, rejected, chunk.text)

    @cached_property
    def _surveys(self) -> list[_Survey]:
        named = zip(source_names(self.paths), self.paths, strict=True)
        surveys = [self._survey(each) for file in named for each in Source(*file).members()]
        names = {name for survey in surveys for name in survey.names}
        if names and not names & self.schemas.keys():
            name = next(name for survey in surveys for name in sorted(survey.names))
            raise UserError(
                f"{surveys[0].source.name}: no row is of a stream that the rules read. "
                f"They read {unknown('stream', name[:40], self.schemas)}"
            )
        return surveys

    def _survey(self, source: Source) -> _Survey:
        survey, good, bad, example = _Survey(source, set()), 0, 0, ""
        for chunk in _chunks(source):
            lines = _lines(chunk)
            # Rows of other streams are no sign of a wrong file, as long as they are rows.
            known = pl.col("name").is_in(list(self.schemas))
            others = lines.filter(~known)
            survey.names |= set(others["name"].head(1))
            faults = [self._strays(others.filter(~pl.col("text").str.contains(f"^{_ROW.pattern}")))]
            for (name,), own in lines.filter(known).partition_by("name", as_dict=True).items():
                rows, rejected = self._parse(own, self.schemas[name])
                latest = rows["end"] + self.tick * SECOND if "end" in rows else rows["time"]
                survey.delayed |= bool((rows["arrival"] > latest).any())
                survey.names.add(name)
                faults.append(rejected)
            found = pl.concat(faults).sort("line")
            good, bad = good + len(lines) - len(found), bad + len(found)
            example = example or "".join(f"line {n}: {why}" for n, why, _ in found.head(1).rows())
        if bad > good and good + bad >= _SOME_SIZE:
            raise UserError(
                f"{source.name}: {bad:,} of {good + bad:,} rows are unusable ({example}). "
                "Check the file, and the columns that its streams are declared with."
            )
        return survey

    def _strays(self, lines: pl.DataFrame) -> pl.DataFrame:
        reason = (
            pl.when(_FIELDS.len() < 3)
            .then(pl.lit("it is not name|arrival|time|arguments"))
            .otherwise(pl.format('no rule reads "{}"', pl.col("name").str.slice(0, 40)))
        )
        strays = lines.filter(~pl.col("name").is_in(list(self.schemas)))
        return strays.select(line=LINE, reason=reason, text="text")

    def _parse(self, lines: pl.DataFrame, schema: Schema) -> tuple[pl.DataFrame, pl.DataFrame]:
        names = [column.name for column in schema.columns]
        shape = "|".join(["name", *names]).replace("|time|end", "|start|end")
        problems = [
            (_FIELDS.len() != len(names) + 1, pl.lit(f"its fields are not {shape}")),
            (pl.col("text").str.contains(r"[\x00\x1f]"), pl.lit("it has a control character")),
        ]
        values = {}
        for index, column in enumerate(schema.columns, 1):
            field = _FIELDS.get(index, null_on_oob=True).str.strip_chars()
            value: pl.Expr = pl.when(field != "").then(field)
            said, wrong = field.str.slice(0, 40), None
            if column.kind in ("time", "seconds"):
                number = field.cast(pl.Int64, strict=False)
                value = pl.when(number.is_between(-_LATEST, _LATEST)).then(number)
                shift = self.tick if "end" in names and column.name != "arrival" else 0
                value, wrong = (value - shift) * SECOND, "a whole number of at most 12 digits"
            elif column.kind == "number":
                number = field.cast(pl.Float64, strict=False)
                value, wrong = pl.when(number.is_finite()).then(number), "a number"
            else:
                why = pl.lit(f"{column.name} is over the limit of {MAX_NAME} characters for a name")
                problems.append((field.str.len_chars() > MAX_NAME, why))
            if column.needed or column.name == "arrival":
                problems.append((field == "", pl.lit(f"no {column.name}")))
            if wrong:
                why = pl.lit(f'{column.name} "') + said + f'" is not {wrong}'
                problems.append((value.is_null() & (field != ""), why))
            values[column.name] = value
        if "end" in values:
            problems.append((values["end"] < values["time"], pl.lit("it ends before it starts")))
        reason = pl.coalesce(pl.when(found).then(why) for found, why in problems)
        table = lines.lazy().select(LINE, _reason=reason, _text="text", **values).collect()
        bad = table["_reason"].is_not_null()
        rejected = table.filter(bad).select(line=LINE, reason="_reason", text="_text")
        return table.filter(~bad).select(LINE, *names), rejected


def _chunks(source: Source) -> Iterator[text.Chunk]:
    return text.chunks(source, None, lambda data, end: end)


def _lines(chunk: text.Chunk) -> pl.DataFrame:
    lines = chunk.lines().to_frame().with_row_index(LINE, chunk.first).cast({LINE: pl.Int64})
    lines = lines.filter(pl.col("text").str.strip_chars() != "")
    lines = lines.with_columns(fields=pl.col("text").str.split("|"))
    return lines.with_columns(name=_FIELDS.first().str.strip_chars())
