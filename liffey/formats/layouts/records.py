"""Dicts as raw rows. Each is matched by its own keys, so that they need not all have the same."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from enum import Enum

import polars as pl

from liffey.errors import UserError
from liffey.formats.layouts.headers import Fields, Headers, describe
from liffey.formats.layouts.raw import Raw, Text, rejections
from liffey.formats.limits import MAX_COLUMNS, MAX_NESTING
from liffey.formats.schema import LINE

_SHAPES = 1000


def flatten(record: object, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, object]]:
    """Yield each plain value under its dotted name."""
    if not isinstance(record, Mapping):
        raise UserError("not an object with named values")
    if depth > MAX_NESTING:
        raise UserError(f"nested more than {MAX_NESTING} deep")
    if len(record) > MAX_COLUMNS:
        raise UserError(f"more than {MAX_COLUMNS} keys")
    for name, value in record.items():
        if type(value) not in (str, int, float) and isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}.", depth + 1)
        else:
            yield f"{prefix}{name}", value


def _as_text(name: str, value: object) -> str | None:
    if isinstance(value, Enum):
        value = value.value
    if value is None:
        return None
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, list | tuple | set | bytes):
        raise UserError(f"{name} is not a single value")
    if isinstance(value, timedelta):
        value = value.total_seconds()
    return str(value).removesuffix(".0")


def _shown(record: object) -> str:
    try:
        return json.dumps(record, default=str, ensure_ascii=False).encode(errors="replace").decode()
    except (RecursionError, ValueError, TypeError):
        return "(a record that cannot be shown)"


def from_records(
    records: Sequence[tuple[int, object]], headers: Headers, source: str, text: Text | None = None
) -> Raw:
    """Convert (line, record) pairs. `text` gives their lines, if they came from any."""
    by_line = dict(records)
    text = text or (lambda lines: [_shown(by_line[line]) for line in lines])
    shapes: dict[tuple[str, ...], Fields] = {}
    fields: Fields = {}
    notes: dict[str, str] = {}
    rows: list[dict[str, object]] = []
    bad: dict[int, str] = {}
    for line, record in records:
        try:
            flat = dict(flatten(record))
            names, values = tuple(flat), list(flat.values())
            if (found := shapes.get(names)) is None:
                found = headers.match(names, "keys")
                if len(shapes) < _SHAPES:
                    shapes[names] = found
                if not found.keys() <= fields.keys():
                    fields, notes = {**found, **fields}, describe(found, names)
            row = {name: _as_text(name, values[field.index]) for name, field in found.items()}
            rows.append({LINE: line, **row})
        except (UserError, ValueError) as error:
            bad[line] = str(error).encode(errors="replace").decode()
    needed = [name for name in headers.lacking(fields) if " or " not in name]
    schema = {LINE: pl.Int64(), **dict.fromkeys([*fields, *needed], pl.String())}
    rejected = rejections(zip(bad, bad.values(), text(list(bad)) if bad else [], strict=True))
    return Raw(pl.DataFrame(rows, schema), fields, text, rejected, notes)


def require_keys(records: Sequence[object], headers: Headers, source: str) -> None:
    """Refuse a file if none of its first records has the needed keys."""
    shapes = []
    for record in records:
        with suppress(UserError):
            shapes.append(tuple(name for name, _ in flatten(record)))
    errors = []
    for names in sorted(dict.fromkeys(shapes), key=len, reverse=True):
        try:
            headers.require(names, source)
        except UserError as error:
            errors.append(error)
        else:
            return
    if errors:
        raise errors[0]
