"""Intervals and updates as the lines of their files.

The bytes are those that `csv_bytes` and `jsonl_bytes` would make of their frames. But they are made
at every tick, from few distinct names and times. So each of those is spelt once, and a line is
five pieces that are looked up.
"""

import json
import re
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from operator import add

import numpy as np
import polars as pl

from liffey.results.formats import FORMULA, TIME_FORMAT, distinct_times
from liffey.results.published import Times, utc
from operators.columns.rows import SECOND, Array, Ints, Rows, Text, shown

Fluents = Sequence[tuple[str, Rows]]
_Part = tuple[Sequence[str], Ints]
"""Some pieces, and which of them each line has."""
_LONGEST = 256
_SECONDS = [f":{second:02}Z" for second in range(60)]
_NEEDS_QUOTES = re.compile(r'[,"\r\n]|\A\Z')


class Lines:
    def __init__(self, parts: Sequence[_Part]) -> None:
        self._parts = [([*map(str.encode, pieces)], which) for pieces, which in parts]

    def text(self, lines: Array | slice = slice(None)) -> bytes:
        """Each piece is padded to the longest of its part, and the padding is then deleted."""
        parts = [(pieces, which[lines]) for pieces, which in self._parts]
        if any(max(map(len, each)) > _LONGEST or b"\0" in b"".join(each) for each, _ in parts):
            cells = [np.array(pieces, object)[which] for pieces, which in parts]
            return b"".join(np.column_stack(cells).ravel().tolist())
        columns = [np.array(pieces).take(which, mode="clip") for pieces, which in parts]
        table = np.empty(len(columns[0]), [("", column.dtype) for column in columns])
        for name, column in zip(table.dtype.names or (), columns, strict=True):
            table[name] = column
        return table.tobytes().translate(None, b"\0")


def interval_lines(fluents: Fluents, times: Times) -> Lines:
    """There must be some fluent."""
    spelt, _, start, end, _ = _times(fluents, times)
    return Lines(
        [
            ([_cell(name) for name, _ in fluents], _numbered(fluents)),
            _names([spans.entity for _, spans in fluents], _shown_cell),
            _names([spans["value"] for _, spans in fluents], _shown_cell),
            ([time + "," for time in spelt], start),
            ([time + "\n" for time in (*spelt, "")], end),
        ]
    )


def update_lines(query: int, fluents: Fluents, times: Times) -> Lines:
    spelt, are_text, start, end, [asked] = _times(fluents, times, query)
    quote = '"' if are_text else ""
    heads = [
        f'{{"query":{quote}{spelt[asked]}{quote},"op":"{op}","fluent":{_string(name)},"entity":'
        for name, _ in fluents
        for op in ("withdraw", "put")
    ]
    put = np.concatenate([spans["put"] for _, spans in fluents])
    values, value = _names([spans["value"] for _, spans in fluents], _shown_string)
    return Lines(
        [
            (heads, 2 * _numbered(fluents) + put),
            _names([spans.entity for _, spans in fluents], _shown_string),
            ([f',"value":{each},"start":{quote}' for each in values], value),
            (spelt, start),
            (
                [
                    *[f'{quote},"end":{quote}{t}{quote}}}\n' for t in spelt],
                    quote + ',"end":null}\n',
                ],
                end,
            ),
        ]
    )


def _numbered(fluents: Fluents) -> Ints:
    return np.arange(len(fluents)).repeat([len(spans) for _, spans in fluents])


def _names(texts: Sequence[Text], spell: Callable[[str], str]) -> _Part:
    """Most fluents share their list of names with others."""
    sharing: dict[int, list[int]] = {}
    for number, text in enumerate(texts):
        sharing.setdefault(id(text.names), []).append(number)
    pieces: list[str] = []
    which: dict[int, Ints] = {}
    for numbers in sharing.values():
        names = texts[numbers[0]].names
        used = np.zeros(len(names), bool)
        for number in numbers:
            used[texts[number].codes] = True
        place = used.cumsum() + (len(pieces) - 1)
        which |= {number: place[texts[number].codes] for number in numbers}
        pieces += map(spell, names[used].tolist())
    return pieces, np.concatenate([which[number] for number in range(len(texts))])


def _times(fluents: Fluents, times: Times, *more: int) -> tuple[list[str], bool, Ints, Ints, Ints]:
    """Return the distinct times, whether they are text, and which are the starts, ends and more."""
    edges = [spans[edge] for edge in ("start", "time") for _, spans in fluents]
    distinct, which = distinct_times(np.concatenate([*edges, np.array(more, np.int64)]))
    size = (len(which) - len(more)) // 2
    return *_spelt(distinct, times), which[:size], which[size : 2 * size], which[2 * size :]


def _spelt(micros: Ints, times: Times) -> tuple[list[str], bool]:
    """The times are sorted. Whole seconds of UTC, as most are, need no query of Polars."""
    seconds, parts = np.divmod(micros, SECOND)
    if times is utc and len(micros) and not parts.any() and 0 <= seconds[0] <= seconds[-1] < 1e11:
        minutes, seconds = (each.tolist() for each in np.divmod(seconds, 60))
        return [*map(add, map(_minute, minutes), map(_SECONDS.__getitem__, seconds))], True
    reported = pl.select(times(pl.lit(pl.Series(micros)))).to_series()
    dates = reported.dtype.is_temporal()
    spelt = reported.dt.to_string(TIME_FORMAT) if dates else reported.cast(pl.String)
    return spelt.to_list(), dates


@lru_cache(maxsize=1 << 12)
def _minute(minutes: int) -> str:
    return f"{datetime.fromtimestamp(60 * minutes, UTC):%Y-%m-%dT%H:%M}"


def _cell(text: str) -> str:
    text = "'" + text if re.match(FORMULA, text) else text
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text + ","


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


@lru_cache(maxsize=1 << 16)
def _shown_cell(name: str) -> str:
    return _cell(shown(name))


@lru_cache(maxsize=1 << 16)
def _shown_string(name: str) -> str:
    return _string(shown(name))
