"""The last step on each shard: what has become final, and how the current answer has changed."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from operators.columns.rows import NEVER, OPEN, SECOND, Rows, Spans
from operators.engine.logic import TickLogic
from operators.engine.output import Output
from operators.engine.patch import Patch
from operators.engine.rounds import Work
from operators.engine.stored import Labels, Packed, Stored
from operators.engine.window import Tick
from operators.graph.identity import fingerprint

log = logging.getLogger("liffey")
_NO_SPANS = Spans.empty()


@dataclass(frozen=True)
class Answer:
    """What one shard has to say at one tick, by the name of each output."""

    shard: int
    tick: Tick
    final: Mapping[str, Rows]
    """Events and intervals that will not change. Each is given once; open ones at the last tick."""
    updates: Mapping[str, Spans]
    """At a query time, the intervals to put or withdraw, as their `put` column says."""
    kept: int
    """The bytes of state on this shard."""
    settled: int = NEVER
    """Every output's final rows up to this time have been given."""
    ended: Sequence[str] = ()
    """Reported fluents that a resumed job no longer has. This answer has their last intervals."""


class Publish(TickLogic):
    """Gives each tick's answer, and has Bytewax store the whole shard."""

    def __init__(
        self, labels: Labels, revised: Sequence[str], loaded: dict[int, Any], snapshot: Any
    ) -> None:
        super().__init__(1)
        self.labels, self.revised, self._snapshot = labels, revised, snapshot
        self._work: Work | None = None
        self._nbytes = 0
        if snapshot is not None:
            # An error here would be a panic, so the first round is the one to open it.
            loaded[snapshot["shard"]] = snapshot

    def sender(self, item: Work) -> int:
        return 0

    def on_ticks(self, ticks: Sequence[Mapping[int, Work]]) -> list[Answer]:
        return [self._answer(items[0]) for items in ticks]

    def _answer(self, work: Work) -> Answer:
        self._work = work
        gone = self._begin(work.shard, work.stored) if work.stored else {}
        final, updates, settled = {}, {}, OPEN
        nothing = Patch(0, work.shard, work.tick, NEVER, OPEN, _NO_SPANS)
        for name, output in (self.outputs | gone).items():
            patch = nothing if name in gone else work.patches[self.labels.plan.outputs[name].number]
            final[name], changes = output.take(patch)
            if changes is not None:
                updates[name] = changes
            settled = min(settled, patch.settled)
        if work.nbytes:
            self._nbytes = work.nbytes + sum(each.log.nbytes for each in self.outputs.values())
        work.patches, work.stored, self._snapshot = {}, None, None
        return Answer(work.shard, work.tick, final, updates, self._nbytes, settled, [*gone])

    def _begin(self, shard: int, stored: Stored) -> dict[str, Output]:
        """Take up the stored outputs, and return the reported ones that are gone."""
        self.outputs: dict[str, Output] = {}
        for name, task in self.labels.plan.outputs.items():
            saved = stored.saved.get("outputs", {}).get(name)
            self.outputs[name] = Output(name in self.revised, saved)
            if stored.saved and not (saved and saved["fingerprint"] == fingerprint(task.node)):
                self.outputs[name].restart(stored.until)
        if shard == 0 and (afresh := stored.afresh):
            shown = [name for name in afresh if name in self.outputs] or afresh
            log.warning(
                "These rules are new or have changed, and start afresh%s: %s. "
                "The others keep their state, and what was final stays.",
                _when(stored.until),
                ", ".join(shown),
            )
        gone = {}
        for name, saved in stored.saved.get("outputs", {}).items():
            if name not in self.outputs and saved["reported"]:
                gone[name] = Output(True, saved)
                gone[name].restart(stored.until)
        return gone

    def snapshot(self) -> Any:
        if not (work := self._work):
            return self._snapshot
        if not self.labels.resumable:
            return None
        outputs = {name: output.save() for name, output in self.outputs.items()}
        stored = (task.number for task in self.labels.plan.tasks if task.stores)
        states = {number: work.savers[number]() for number in stored}
        return Packed(self.labels.store(work.shard, work.tick, states, outputs))


def _when(time: int) -> str:
    """Plain numbers of seconds are told from dates by their size."""
    if time == NEVER:
        return ""
    if not 1e8 < time / SECOND < 1e10:
        return f" at {time / SECOND:g}"
    return f" at {datetime.fromtimestamp(time // SECOND, UTC):%Y-%m-%dT%H:%M:%SZ}"
