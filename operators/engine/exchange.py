"""Routing rows to shards by their entity, and sorting them once when they get there."""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any
from zlib import crc32

import numpy as np

from operators.columns.lists import remembered
from operators.columns.names import SharedNames
from operators.columns.ordering import least
from operators.columns.rows import OPEN, SEPARATOR, Array, Rows, Spans, Text
from operators.engine.log import Log
from operators.engine.patch import NOTHING, Changes, Patch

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
_WHEN = "entity", "time"
_FEW_SHARDS = 8
_SHARE, _RELIEF = 20, 7
"""Unless shards are `even`, the first has 13 entities for every 20 of another's, as in format 1."""
ORIGIN, _SENDER = "_entity", "_sender"
"""The columns that say which entity, and which shard, a row has come from."""


class Router:
    """Says which shard an entity belongs to.

    Entities with the same location share a shard, and a pair goes with its first member.
    """

    def __init__(self, shards: int, locations: Mapping[str, str], even: bool = True) -> None:
        if not 1 <= shards <= MOST_SHARDS:
            raise ValueError(f"There can be 1 to {MOST_SHARDS} shards, not {shards}.")
        self.keys, self._locations = _EVEN_KEYS[:shards], locations
        self._relief = 0 if even else _RELIEF
        self._known = remembered(lambda names: np.full(len(names), -1, np.int8))

    def shards(self, entity: Text) -> Array:
        """Most lists of names come again at every tick, so each one's shards are remembered."""
        shards: Array = self._known(entity.names)
        if least(found := shards[entity.codes]) < 0:
            new = np.flatnonzero(np.bincount(entity.codes[found < 0]))
            firsts = [name.partition(SEPARATOR)[0] for name in entity.names[new].tolist()]
            places = map(self._locations.get, firsts, firsts)
            hashed = np.array([crc32(place.encode(errors="replace")) for place in places])
            shares = _SHARE * len(self.keys) - self._relief
            shards[new] = (hashed % shares + self._relief) // _SHARE
            found = shards[entity.codes]
        return found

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
        if len(self.keys) <= _FEW_SHARDS:
            return [rows.filter(shard == number) for number in range(len(self.keys))]
        ends = np.cumsum(np.bincount(shard, minlength=len(self.keys)))
        return [rows.take(part) for part in np.split(shard.argsort(kind="stable"), ends[:-1])]


class Gather:
    """Makes one sorted patch of those from every shard, whose rows have new entities.

    Each may reach back to another time, so it keeps the unsettled rows and where each came from.
    None of that is stored: the first patches of a run bring it again.
    """

    def __init__(self, node: int) -> None:
        self.node, self.log, self._names = node, Log(), SharedNames()

    @property
    def nbytes(self) -> int:
        return self.log.nbytes

    def receive(self, patches: Sequence[Patch], own: Patch) -> Patch:
        def patch(since: int, rows: Rows, changes: Changes | None = None) -> Patch:
            return Patch(self.node, own.shard, own.tick, since, own.settled, rows, changes)

        changed = [each for each in patches if each.changes is not NOTHING]
        if not changed:
            return patch(OPEN, own.rows, NOTHING)
        since, parts = min(each.since for each in changed), [each.rows for each in changed]
        shares = len(patches) > 1 and own.tick.query is not None
        rows = self._names.joined(parts) if shares else Rows.concat(parts)
        if own.tick.query is None or (len(patches) == 1 and isinstance(rows, Spans)):
            return patch(since, rows.sort())

        def cut(table: Rows) -> Any:
            if len(patches) == 1:
                return _replaced_after(own, table)
            after = np.full(len(table), OPEN)
            for each in changed:
                np.copyto(after, _replaced_after(each, table), where=table[_SENDER] == each.shard)
            return after

        if len(patches) > 1:
            senders = np.array([each.shard for each in changed], np.int8)
            rows = rows.assign(**{_SENDER: senders.repeat([len(each.rows) for each in changed])})
        gone, changes = self.log.remove(since, cut, _WHEN), None
        self.log.add(rows)
        if all(isinstance(each.cut, Changes) for each in changed):
            touched = Rows.concat([gone, rows.keep(_WHEN)]) if gone else rows
            changes = Changes.at(touched) if len(touched) else NOTHING
            since = max(since, least(touched.time) - 1)
        wanted = [name for name in rows.columns if name not in (_SENDER, ORIGIN)]
        rows = (
            rows.keep(wanted) if changes is NOTHING else self.log.in_order(since, changes, wanted)
        )
        self.log.forget(own.settled)
        return patch(since, rows, changes)


def _replaced_after(patch: Patch, table: Rows) -> Any:
    """Return the time after which the patch replaces rows: one for all, or one for each."""
    if not isinstance(cut := patch.cut, Changes):
        return cut
    return cut.after(Rows({"entity": table[ORIGIN]}) if ORIGIN in table.columns else table)


class Intake:
    """Turns the rows that the clock adds to a stream, late ones among them, into patches.

    Its first patch has all that was not `settled` when it was stored, so no other node stores that.
    """

    def __init__(self, node: int, saved: Any, until: int, settled: int) -> None:
        self.node, self.log = node, Log(saved["logs"][0] if saved else ())
        self._until, self._first, self._ticks = until, settled, 0
        self._names = SharedNames()

    @property
    def nbytes(self) -> int:
        return self.log.nbytes

    def saver(self) -> Callable[[], Any]:
        log = self.log.saver()
        return lambda: {"logs": [log()]}

    def receive(self, patches: Sequence[Patch], own: Patch) -> Patch:
        tick, parts = own.tick, [patch.rows for patch in patches]
        live, changes = tick.query is not None, None
        rows = self._names.joined(parts) if live else Rows.concat(parts)
        since = min(least(rows.time) - 1, self._until)
        if not self._ticks:
            since = min(since, self._first)
        elif live and len(rows):
            changes = Changes.at(rows)
        elif live:
            changes = NOTHING
        if changes is not NOTHING:
            if self.log.latest > since:
                rows = Rows.concat([rows, self.log.read(since, changes, order=False)])
            rows = rows.sort() if live else rows.sort().compact()
            self.log.replace(since, rows, changes)
        self.log.forget(tick.settled)
        if not live:
            self.log.shed()
        self._until, self._ticks = tick.until, self._ticks + 1
        return Patch(self.node, own.shard, tick, since, tick.settled, rows, changes)
