"""Intervals and updates as the lines of their files.

The bytes are those that `csv_bytes` and `jsonl_bytes` would make of their frames. But they are made
at every tick, from few distinct names and times. So each of those is spelt once, and a line is
five pieces that are looked up.
"""

import json
import re
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from functools import lru_cache

import numpy as np
import polars as pl

from liffey.results.formats import FORMULA, TIME_FORMAT, distinct_times
from liffey.results.published import Times, utc
from operators.columns.lists import interned
from operators.columns.ordering import run_starts
from operators.columns.rows import SECOND, Array, Ints, Rows, Text, shown

Fluents = Sequence[tuple[str, Rows]]
_Part = tuple[Array, Ints]
"""Some `_pieces`, and which of them each line has."""
_LONGEST, _MOST_BYTES = 256, 4 << 20
_NEEDS_QUOTES = re.compile(r'[,"\r\n]|\A\Z')
_SECONDS = np.array([b":%02dZ" % second for second in range(60)])


class Lines:
    def __init__(self, parts: Sequence[_Part]) -> None:
        self._parts = parts

    def text(self, lines: Array | slice = slice(None)) -> bytes:
        """Each piece is padded to the longest of its part, and the padding is then deleted."""
        columns = [pieces.take(which[lines], mode="clip") for pieces, which in self._parts]
        if any(column.dtype == object for column in columns):
            return b"".join(np.column_stack(columns).ravel().tolist())
        table = np.empty(len(columns[0]), [("", column.dtype) for column in columns])
        for name, column in zip(table.dtype.names or (), columns, strict=True):
            table[name] = column
        return table.tobytes().translate(None, b"\0")


def interval_lines(fluents: Fluents, times: Times) -> Lines:
    """There must be some fluent."""
    spelt, _, start, end, _ = _times(fluents, times)
    return Lines(
        [
            (_pieces(_cell(name) for name, _ in fluents), _numbered(fluents)),
            _CELLS.of([spans.entity for _, spans in fluents]),
            _CELLS.of([spans["value"] for _, spans in fluents]),
            (spelt + b",", start),
            (np.append(spelt + b"\n", b"\n"), end),
        ]
    )


def value_lines(spans: Rows, times: Times) -> Lines:
    """One fluent's intervals as entity, start, end and value."""
    spelt, _, start, end, _ = _times([("", spans)], times)
    spelt = np.append(spelt + b",", b",")
    entity, value = _CELLS.of([spans.entity]), _LAST_CELLS.of([spans["value"]])
    return Lines([entity, (spelt, start), (spelt, end), value])


def update_lines(query: int, fluents: Fluents, times: Times) -> Lines:
    spelt, are_text, start, end, [asked] = _times(fluents, times, query)
    spelt = b'"' + spelt + b'"' if are_text else spelt
    heads = _pieces(
        f'{{"query":{spelt[asked].decode()},"op":"{op}","fluent":{_string(name)},"entity":'
        for name, _ in fluents
        for op in ("withdraw", "put")
    )
    put = np.concatenate([spans["put"] for _, spans in fluents])
    return Lines(
        [
            (heads, 2 * _numbered(fluents) + put),
            _ENTITIES.of([spans.entity for _, spans in fluents]),
            _VALUES.of([spans["value"] for _, spans in fluents]),
            (spelt, start),
            (b',"end":' + np.append(spelt, b"null") + b"}\n", end),
        ]
    )


def _pieces(texts: Iterable[str]) -> Array:
    """Return them as padded bytes. They are objects where padding would be costly, or ambiguous."""
    pieces = [*map(str.encode, texts)]
    padded = max(map(len, pieces)) <= _LONGEST and b"\0" not in b"".join(pieces)
    return np.array(pieces, None if padded else object)


def _numbered(fluents: Fluents) -> Ints:
    return np.arange(len(fluents)).repeat([len(spans) for _, spans in fluents])


class _Names:
    """The same lists of names come at every tick, and most fluents share theirs with others."""

    def __init__(self, spell: Callable[[str], str]) -> None:
        self._spell = lru_cache(maxsize=1 << 16)(lambda name: spell(shown(name)))
        self._known: dict[int, tuple[Array, Array, Array]] = {}
        """By a list's id: the list, its pieces, and which of those are yet to be spelt."""
        self._bytes = 0

    def of(self, texts: Sequence[Text]) -> _Part:
        sharing: dict[int, list[int]] = {}
        for number, text in enumerate(texts):
            sharing.setdefault(id(text.names), []).append(number)
        pieces: list[Array] = []
        which: dict[int, Ints] = {}
        for numbers in sharing.values():
            first = sum(map(len, pieces))
            which |= {number: texts[number].codes + first for number in numbers}
            codes = np.concatenate([texts[number].codes for number in numbers])
            pieces.append(self._spelt(interned(texts[numbers[0]].names), codes))
        return np.concatenate(pieces), np.concatenate([which[n] for n in range(len(texts))])

    def _spelt(self, names: Array, codes: Ints) -> Array:
        if known := self._known.get(id(names)):
            _, pieces, unspelt = known
        else:
            pieces, unspelt = np.zeros(len(names), "S1"), np.ones(len(names), bool)
        if len(wanted := codes[unspelt[codes]]):
            new = np.bincount(wanted).nonzero()[0]
            spelt = _pieces(map(self._spell, names[new].tolist()))
            # These are copies, since another thread may have them.
            pieces, unspelt = pieces.astype(np.result_type(pieces, spelt)), unspelt.copy()
            pieces[new], unspelt[new] = spelt, False
            self._bytes += 0 if id(names) in self._known else names.nbytes + 1024
            if self._bytes > _MOST_BYTES:
                self._known, self._bytes = {}, 0
            self._known[id(names)] = names, pieces, unspelt
        return pieces


def _times(fluents: Fluents, times: Times, *more: int) -> tuple[Array, bool, Ints, Ints, Ints]:
    """Return the distinct times, whether they are text, and which are the starts, ends and more."""
    edges = [spans[edge] for edge in ("start", "time") for _, spans in fluents]
    distinct, which = distinct_times(np.concatenate([*edges, np.array(more, np.int64)]))
    size = (len(which) - len(more)) // 2
    return *_spelt(distinct, times), which[:size], which[size : 2 * size], which[2 * size :]


def _spelt(micros: Ints, times: Times) -> tuple[Array, bool]:
    """The times are sorted. Whole seconds of UTC, as most are, need no query of Polars."""
    seconds, parts = np.divmod(micros, SECOND)
    if times is utc and not parts.any() and 0 <= seconds[0] <= seconds[-1] < 1e11:
        minutes, seconds = np.divmod(seconds, 60)
        new = run_starts(minutes)
        heads = np.array([*map(_minute, minutes[new].tolist())])
        return heads.take(new.cumsum() - 1) + _SECONDS.take(seconds), True
    reported = pl.select(times(pl.lit(pl.Series(micros)))).to_series()
    dates = reported.dtype.is_temporal()
    spelt = reported.dt.to_string(TIME_FORMAT) if dates else reported.cast(pl.String)
    return np.array(spelt.to_list(), np.bytes_), dates


@lru_cache(maxsize=1 << 12)
def _minute(minutes: int) -> bytes:
    return f"{datetime.fromtimestamp(60 * minutes, UTC):%Y-%m-%dT%H:%M}".encode()


def _cell(text: str) -> str:
    text = "'" + text if re.match(FORMULA, text) else text
    if _NEEDS_QUOTES.search(text):
        text = '"' + text.replace('"', '""') + '"'
    return text + ","


def _string(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)


_CELLS, _ENTITIES = _Names(_cell), _Names(_string)
_LAST_CELLS = _Names(lambda text: _cell(text)[:-1] + "\n")
_VALUES = _Names(lambda value: f',"value":{_string(value)},"start":')
