"""JSON Lines. Polars parses the lines that are shaped like the first, and `json` the rest."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress

import polars as pl

from liffey.formats.layouts.headers import Headers
from liffey.formats.layouts.layout import TOP_ROWS
from liffey.formats.layouts.raw import Raw, from_frame, line_numbers, rejections
from liffey.formats.layouts.records import from_records, require_keys
from liffey.formats.opening.text import Chunk
from liffey.formats.schema import LINE

_SCALAR = r'(?:"[^"\\\x00-\x1f]*"|-?(?:0|[1-9][0-9]{0,17})(?:\.[0-9]+)?|true|false|null)'
_MOST_KEYS = 60


class JsonLines:
    """The parser of one file, set up from its first lines."""

    def __init__(self, head: Chunk, source: str, headers: Headers) -> None:
        self._source, self._headers = source, headers
        records = []
        for line in head.data.split(b"\n")[:TOP_ROWS]:
            with suppress(ValueError, RecursionError):
                records.append(json.loads(line))
        require_keys(records, headers, source)
        keys = list(records[0]) if records and isinstance(records[0], dict) else []
        plain = len(keys) <= _MOST_KEYS and all(
            re.fullmatch(r"[a-zA-Z][\w ]*", k, re.A) for k in keys
        )
        self._keys = keys if plain else []
        self._regular = r"^\{" + ",".join(f' ?"{key}": ?{_SCALAR}' for key in self._keys) + r"\}$"

    def parse(self, chunk: Chunk, types: Mapping[str, pl.DataType]) -> Raw:
        table = pl.DataFrame([line_numbers(chunk.first, chunk.count), chunk.lines()])
        table = table.filter(pl.col("text").str.contains(r"[^\s\x00]"))
        regular = table["text"].str.contains(self._regular) & bool(self._keys)
        # One regular line goes the slow way, which finds the fields and what to say of them.
        regular = regular & (regular.cum_sum() > 1)
        records, bad = [], []
        for line, text in table.filter(~regular).iter_rows():
            try:
                records.append((line, json.loads(text)))
            except ValueError as error:
                bad.append(
                    (line, f"not JSON: {getattr(error, 'msg', 'a number is too long')}", text)
                )
            except RecursionError:
                bad.append((line, "nested too deeply", text))
        raw = from_records(records, self._headers, self._source, chunk.text)
        frame = raw.frame
        if len(table := table.filter(regular)):
            data = table["text"].str.join("\n").item().encode()
            parsed = pl.read_ndjson(data, schema=dict.fromkeys(self._keys, pl.String))
            fields = self._headers.match(self._keys, self._source)
            fast = from_frame(parsed.with_columns(table[LINE]), fields, 1, {}).frame
            frame = pl.concat([frame, fast], how="diagonal").sort(LINE)
        rejected = pl.concat([raw.rejected, rejections(bad)]).sort("line")
        return Raw(frame, raw.fields, chunk.text, rejected, {"format": "JSON Lines", **raw.notes})
