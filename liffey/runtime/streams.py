"""The input streams that rules declare, as tables to read and as sections of the settings."""

import logging
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from liffey.errors import UserError
from liffey.formats.schema import LINE, Block, Column, Kind, Schema
from operators.columns.rows import SECOND
from operators.graph.nodes import Node, RuleError, walk
from operators.rules.events import Input
from operators.rules.given import IntervalInput

log = logging.getLogger("liffey")
_TIME = ("timestamp", "datetime", "date_time", "event_time")


@dataclass(frozen=True)
class Stream:
    section: str
    """Its name in the settings."""
    source: Input

    def schema(self, dates: bool) -> Schema:
        """Return its columns, in the order that RTEC's files have them."""
        kinds, key = self.source.kinds, self.source.key
        time: Kind = "time" if dates else "seconds"
        spans = isinstance(self.source, IntervalInput)
        synonyms = ("start", "start_time") if spans else _TIME
        columns = [
            Column("arrival", time),
            Column("time", time, True, tuple(name for name in synonyms if name not in kinds)),
            *([Column("end", time, True, ("end_time",))] if spans else []),
        ]
        columns += [
            Column(name, "id" if kind is str else "number", name in key)
            for name, kind in kinds.items()
            if name != "end"
        ]
        return Schema(self.section, tuple(columns))


def streams_of(rules: Iterable[Node], taken: Iterable[str]) -> dict[str, Stream]:
    """Return what the rules read. A section gets `_stream` after a name that is `taken`."""
    streams: dict[str, Stream] = {}
    for step in (node.step for node in walk(rules) if isinstance(node.step, Input)):
        plain = step.stream not in taken and not step.stream.startswith("model_")
        section = step.stream if plain else f"{step.stream}_stream"
        known = streams.setdefault(step.stream, Stream(section, step)).source
        if (type(known), list(known.kinds.items())) != (type(step), list(step.kinds.items())):
            raise RuleError(
                f"{step.stream}: the stream is declared twice, with different columns. "
                "Declare it once, and use `by` for another entity."
            )
        if step.stream.startswith("_") or set(step.stream) & set(".="):
            raise RuleError(f"{step.stream}: a stream's name has no dot or =, and no _ first.")
    return streams


class Watch:
    """Tells of input that would otherwise silence a rule unseen. `columns` are those it reads."""

    def __init__(self, columns: Mapping[str, Collection[str]], whole_times: bool) -> None:
        self.columns, self.whole_times = columns, whole_times
        self._seen: set[str] = set()
        self._notes: dict[str, None] = {}

    def digest(self, stream: str, block: Block) -> list[str] | None:
        """Return what is to be said of a block, or None if it has no rows."""
        rows, notes = block.rows, []
        if not len(rows):
            return None
        present = {*rows.columns, *(["value"] if "end" in rows else [])}
        if lacking := sorted(set(self.columns.get(stream, ())) - present):
            notes.append(f"{block.source} has no {', '.join(lacking)}, so rules on it are silent.")
        if "end" in rows and (rows["end"] < rows["time"]).any():
            notes.append(
                f"{block.source} has intervals that end before they start. They are empty."
            )
        for name in {"time", "end"} & set(rows.columns) if self.whole_times else ():
            for line in rows[LINE].filter(rows[name] % SECOND != 0).head(1):
                raise UserError(
                    f'{block.source}, line {line}: {name} has a fraction. Set times = "seconds".'
                )
        return notes

    def absorb(self, stream: str, notes: list[str] | None) -> None:
        if notes is None:
            return
        self._seen.add(stream)
        for note in notes:
            if note not in self._notes:
                log.warning("%s", note)
            self._notes[note] = None

    def notes(self) -> list[str]:
        silent = [name for name in self.columns if name not in self._seen]
        return [*self._notes, *([f"No row was read of {', '.join(silent)}."] if silent else [])]
