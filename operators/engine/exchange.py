"""Routing rows to shards by their entity, and sorting them once when they get there."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any
from zlib import crc32

import numpy as np

from operators.columns.ordering import key_order
from operators.columns.rows import SEPARATOR, Ints, Rows, Text
from operators.engine.patch import Log, Patch

# Bytewax places a key by its SipHash-1-3. These hash to 0, 1, 2... modulo 720,720, which every
# number up to 16 divides, so they spread evenly. "0" to "3" would all land on one worker of two.
_EVEN_KEYS = re.findall(
    r"\d+",
    """
    1146436 1828279 1904761 1183715 3622014 1232809 1232620 2053178 1067135 1043614 1984029
    1620088 2828309 1263151 3000898 2928075 1724800 2933433 3158925 1375934 1135943 2710901
    1164543 2635029 1096626 2202944 1983764 1065036 2349928 1360486 3293534 1077799 1316776
    1817983 1296992 1115941 1307102 1297140 2546795 1163239 1067521 1203081 1729277 3511997
    1381145 1528985 1083717 1439138 2076764 1146194 1425215 1116684 1142329 3613959 2727660
    1897975 1857433 2013424 1099675 1702083 2695644 1165655 3585417 1678292
    """,
)
MOST_SHARDS = len(_EVEN_KEYS)
FIRST_KEY = _EVEN_KEYS[0]
"""A key of the first worker, however many there are up to 16."""
_SHARE, _RELIEF = 20, 7
"""Unless shards are `even`, the first has 13 entities for every 20 of another's, as in format 1."""


class Router:
    """Says which shard an entity belongs to.

    Entities with the same location share a shard, and a pair goes with its first member.
    """

    def __init__(self, shards: int, locations: Mapping[str, str], even: bool = True) -> None:
        if not 1 <= shards <= MOST_SHARDS:
            raise ValueError(f"There can be 1 to {MOST_SHARDS} shards, not {shards}.")
        self.keys = _EVEN_KEYS[:shards]
        relief = 0 if even else _RELIEF

        @lru_cache(maxsize=1 << 16)
        def shard_of(name: str) -> int:
            first = name.partition(SEPARATOR)[0]
            hashed = crc32(locations.get(first, first).encode(errors="replace"))
            return (hashed % (_SHARE * shards - relief) + relief) // _SHARE

        self._shard_of = shard_of

    def shards(self, entity: Text) -> Ints:
        entity = entity.compact()
        return np.fromiter(map(self._shard_of, entity.names.tolist()), np.int64)[entity.codes]

    def stays(self, moves: tuple[Text, Text] | None) -> bool:
        """Say whether rows can change entity without leaving their shard."""
        if len(self.keys) == 1:
            return True
        return moves is not None and np.array_equal(self.shards(moves[0]), self.shards(moves[1]))

    def scatter(self, rows: Rows) -> list[Rows]:
        """Return each shard's part of the rows."""
        if len(self.keys) == 1 or not len(rows):
            return [rows] * len(self.keys)
        shard = self.shards(rows.entity)
        ends = np.cumsum(np.bincount(shard, minlength=len(self.keys)))
        return [rows.take(part) for part in np.split(key_order(shard), ends[:-1])]


class Gather:
    """Makes one sorted patch of those from every shard.

    They may reach back to different times, so it keeps the unsettled rows and who sent each.
    """

    def __init__(self, node: int, saved: Any) -> None:
        self.node, self.log = node, Log(saved["logs"][0] if saved else ())

    def save(self) -> Any:
        return {"logs": [self.log.save()]}

    def receive(self, patches: Sequence[Patch], shard: int) -> Patch:
        own = patches[shard]
        if own.tick.query is None:
            rows = Rows.concat([patch.rows for patch in patches])
            return replace(own, node=self.node, rows=rows.sort())

        sinces = np.array([patch.since for patch in patches])
        since = int(sinces.min())
        senders = np.repeat(np.arange(len(patches)), [len(patch.rows) for patch in patches])
        rows = Rows.concat([patch.rows for patch in patches]).assign(_sender=senders)
        older = [old.filter(old.time <= sinces[old["_sender"]]) for old in self.log.pieces(since)]
        rows = Rows.concat([rows, *older]).sort().compact()
        self.log.replace(since, rows)
        self.log.forget(own.settled)
        kept = {**own.kept, self.node: self.log.nbytes}
        rows = rows.keep(name for name in rows.columns if name != "_sender")
        return replace(own, node=self.node, since=since, rows=rows, kept=kept)


class Intake:
    """Turns the rows that the clock adds to a stream, late ones among them, into patches."""

    def __init__(self, saved: Any, until: int) -> None:
        self.until, self.log = until, Log(saved["logs"][0] if saved else ())

    def save(self) -> Any:
        return {"logs": [self.log.save()]}

    def receive(self, patches: Sequence[Patch], shard: int) -> Patch:
        patch, new = patches[0], [each.rows for each in patches]
        since = min(int(rows.time.min(initial=self.until + 1)) for rows in new) - 1
        rows = Rows.concat([*new, *self.log.pieces(since)]).sort().compact()
        self.until = patch.tick.until
        self.log.replace(since, rows)
        self.log.forget(patch.settled)
        return replace(patch, since=since, rows=rows, kept={patch.node: self.log.nbytes})
