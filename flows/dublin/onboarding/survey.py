"""What a table's blocks show: how it was read, and how much of it is usable."""

from collections.abc import Iterator

from liffey.formats.schema import LINE, Block, Schema
from liffey.formats.tables.tally import Tally

_MOST_NAMES = 200_000
_SHOWN = 3
_RARE = ("arrival", "start_time")


class Survey:
    def __init__(self, schema: Schema) -> None:
        self.schema, self.tally = schema, Tally()
        self.notes: dict[str, dict[str, str]] = {}
        """For each topic, each note with the first source that it was made of."""
        self.columns: set[str] = set()
        """Those that have any value."""
        self.arrivals: dict[bool, str] = {}
        """The first source that has an arrival column, and the first that has none."""
        self._entity = schema.entity
        self._names: set[str] = set()

    def add(self, block: Block) -> None:
        self.tally.add(block)
        for topic, note in block.notes.items():
            self.notes.setdefault(topic, {}).setdefault(note, block.source)
        if len(block.rows) or len(block.rejected):
            self.arrivals.setdefault("arrival" in block.rows, block.source)
        self.columns.update(c.name for c in block.rows if c.name != LINE and c.count())
        if len(block.rows) and len(self._names) < _MOST_NAMES:
            self._names.update(block.rows[self._entity].unique())

    def lines(self) -> Iterator[tuple[str, str]]:
        """Yield topics and what there is to say on each."""
        for topic, notes in self.notes.items():
            if topic.startswith("doubt "):
                continue
            for note, source in list(notes.items())[:_SHOWN]:
                yield topic, note if len(notes) == 1 else f"{note} ({source})"
        absent = [c.name for c in self.schema.columns if c.name not in {*self.columns, *_RARE}]
        if self.tally.good and absent:
            yield "no values", ", ".join(absent)
        yield "rows", f"{self.tally.good:,} usable, {self.tally.bad:,} unusable"
        for count, source, line, reason in self.tally.commonest(5):
            yield "unusable", f"{count:,} like {source}, line {line}: {reason}"
        if self._names:
            more = "over " if len(self._names) >= _MOST_NAMES else ""
            some = ", ".join(name[:40] for name in sorted(self._names)[:_SHOWN])
            yield f"{self._entity} ids", f"{more}{len(self._names):,}, such as {some}"
