"""The one stateful core. Late rows, back-dated rules, live and final answers are all this.

It keeps a kernel's unsettled input and some of its old states. To revise, it goes back to the
latest state that no patch has touched and runs the kernel on from there. A kernel with no state
is run for just the entities and times that have changed, and none is run when nothing has.
"""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from operators.columns.rows import NEVER, OPEN, Rows, Spans
from operators.engine.folding.checkpoint import NO_SPANS, Checkpoint, first_after
from operators.engine.folding.holdings import Holdings
from operators.engine.folding.mending import gone_over, interleaved, taught_again, worth_mending
from operators.engine.log import Log
from operators.engine.logic import freeze, thaw
from operators.engine.patch import NOTHING, Changes, Patch, Sent, changes_of, clip
from operators.engine.window import Tick
from operators.graph.nodes import (
    Annotator,
    Holder,
    Kernel,
    Learner,
    Separable,
    Stretch,
)

_FEW_ROWS = 2000
_COMPACT_EVERY = 64


class Fold:
    """`snapshot` lacks the input that was not settled: the first patches bring that again."""

    def __init__(
        self,
        node: int,
        kernel: Kernel,
        inputs: Sequence[int],
        columns: Sequence[Sequence[str] | None],
        snapshot: Any,
        keep: Sequence[str] | None = None,
    ) -> None:
        self.node, self.kernel = node, kernel
        self.inputs, self.columns, self._keep = inputs, columns, keep or columns[0]
        saved = thaw(snapshot) or blank(len(inputs), NEVER)
        self.checkpoints = [Checkpoint(*saved["checkpoint"])]
        self.reached: int = saved["reached"]
        self._annotator = kernel if isinstance(kernel, Annotator) and not kernel.ahead else None
        logs = saved["logs"]
        if self._annotator:
            self.columns = [read := ["time", "entity", *kernel.reads]]
            logs = [[(low, rows.keep(read)) for low, rows in logs[0]]]
        self.logs = [Log(chunks) for chunks in logs]
        self._memo: dict[Any, Any] = {}
        self._holdings: Holdings | None = None
        self._settled = [OPEN] * len(inputs)
        self._sent, self._runs, self._compacts = Sent(), 0, True
        self._gives_events = bool(self._annotator)

    @property
    def nbytes(self) -> int:
        kept = sum(log.nbytes for log in self.logs) + self.checkpoints[0].nbytes
        return kept + (self._holdings.nbytes if self._holdings else 0)

    def saver(self) -> Callable[[], Any]:
        # The later checkpoints can be made again from the first.
        logs = [log.saver(upto) for log, upto in zip(self.logs, self._settled, strict=True)]
        return partial(_saved, self.checkpoints[0], self.reached, logs)

    def snapshot(self) -> Any:
        return freeze(self.saver()())

    def on_tick(self, items: Mapping[int, Patch]) -> Patch:
        patches = [items[node] for node in self.inputs]
        tick, kernel, checkpoints = patches[0].tick, self.kernel, self.checkpoints
        if len(patches) > 1 and self._gives_events and kernel.aligned:
            patches = _narrowed(patches, self.logs)
        earliest = OPEN
        for log, patch, columns in zip(self.logs, patches, self.columns, strict=True):
            if patch.changes is not NOTHING:
                rows = patch.rows.keep(columns) if columns else patch.rows
                log.replace(patch.since, rows, patch.cut)
                earliest = min(earliest, patch.since)
        self._settled = [patch.settled for patch in patches]
        settled = max(checkpoints[0].time, min(self._settled) - kernel.ahead)
        settled = OPEN if tick.last else settled

        changes: Changes | None
        if earliest == OPEN and self._rests(tick.until):
            since, rows, changes = OPEN, NO_SPANS, NOTHING
            self.reached = tick.until
        else:
            since, rows, changes = self._revise(patches, earliest, tick, settled)
        if self._gives_events and kernel.stateless:
            checkpoints[:] = [Checkpoint(min(settled, self.reached), {})]
        if self._holdings:
            self._settle(self._holdings, min(settled, self.reached))
        while len(checkpoints) > 1 and checkpoints[1].time <= settled:
            del checkpoints[0]
        for log in self.logs:
            log.forget(checkpoints[0].time - kernel.behind)
            if tick.query is None:
                log.shed()
        return Patch(self.node, patches[0].shard, tick, since, settled, rows, changes)

    def _rests(self, until: int) -> bool:
        """Say whether the output stays as it is, given that the input does."""
        kernel = self.kernel
        if kernel.timeless:
            return True
        felt = self.reached - kernel.ahead - kernel.behind
        calm = all(log.latest <= felt for log in self.logs)
        if self._holdings:
            return calm and self._holdings.due(self.reached) > until
        return calm and kernel.due(self.checkpoints[-1].state) > until

    def _revise(
        self, patches: Sequence[Patch], earliest: int, tick: Tick, settled: int
    ) -> tuple[int, Rows, Changes | None]:
        kernel, checkpoints, live = self.kernel, self.checkpoints, tick.query is not None
        changes = given = changes_of(patches) if live else None
        if live and not kernel.timeless:
            earliest = min(earliest, self.reached)
            changes = changes.by(self.reached) if changes and earliest < self.reached else None
        since = min(self.reached, earliest - kernel.ahead)
        # Where each entity's input is read from. If the two cancel out, that is the last patch.
        cut = changes and changes.earlier(kernel.ahead + kernel.behind)
        changes = changes and changes.earlier(kernel.ahead)
        if since < checkpoints[0].time:
            since = checkpoints[0].time
            changes = given = changes and changes.not_before(since)
            cut = changes and changes.earlier(kernel.behind)
        self.reached = tick.until if live else min(tick.until, settled)
        self._runs += 1
        self._compacts = not (live and self._runs % _COMPACT_EVERY)

        mends = changes and worth_mending(kernel, patches, changes, checkpoints[-1].time)
        while checkpoints[-1].time > since and not mends:
            checkpoints.pop()
        self._holdings = self._holdings if live else None
        if live and isinstance(kernel, Holder):
            rows = self._held(kernel, since, given)
        elif self._annotator:
            rows = self._annotated(self._annotator, patches[0], since, changes, cut)
        elif self._gives_events and kernel.stateless:
            rows = self._events(since, changes, cut, tick.until)
        elif checkpoints[-1].time > since:
            assert isinstance(kernel, Separable) and changes
            rows = self._apart(kernel, since, changes, tick.until)
        else:
            self._approach(since, tick.until, max(len(patch.rows) for patch in patches))
            start, rows = checkpoints[-1].time, self._advance(self.reached, tick.until)
            self._gives_events = not isinstance(rows, Spans)
            if changes and self._gives_events:
                rows = rows.filter(rows.time > changes.after(rows))
            elif start < since:
                rows = rows.filter(rows.time > since)
        if live and self._sent.repeats(since, rows, changes is None):
            changes = NOTHING
        return since, rows, changes

    def _apart(self, kernel: Separable, since: int, changes: Changes, until: int) -> Rows:
        """Correct the checkpoints after `since` for the entities that have changed, and run on."""
        first = first_after(self.checkpoints, since)
        parts = gone_over(kernel, self.logs, changes, self.checkpoints, first)
        if not self._gives_events:
            parts = [each.ended for each in self.checkpoints[first:]]
        rows = Rows.concat([*parts, self._advance(self.reached, until)]).regroup()
        return rows.filter(rows.time > (changes.after(rows) if self._gives_events else since))

    def _held(self, kernel: Holder, since: int, given: Changes | None) -> Rows:
        """Take up each entity whose input has changed. The others know when they will expire."""
        start = since
        if not self._holdings:
            del self.checkpoints[1:]
            (start, state, holding, _), given = self.checkpoints[0], None
            self._holdings = Holdings(kernel, state, holding)
        inputs = [log.read(start, given) for log in self.logs]
        return clip(self._holdings.revise(inputs, start, given), since, self.reached)

    def _settle(self, holdings: Holdings, time: int) -> None:
        """A new checkpoint takes a pass over the whole window, so not every tick has one."""
        behind = time - self.checkpoints[0].time
        if behind > 0 and (self._compacts or 2 * behind > self.reached - time):
            self.checkpoints[0] = Checkpoint(time, *holdings.settle(time, self._compacts))
            self._compacts = False

    def _events(self, since: int, changes: Changes | None, cut: Changes | None, until: int) -> Rows:
        """Run a kernel that has no state, for each entity from where it has changed."""
        kernel, stop = self.kernel, self.reached
        stretch = Stretch(
            since, stop, min(until, stop + kernel.ahead), changes.after if changes else None
        )
        inputs = self._view(since, stretch.known, until, cut)
        rows = kernel.advance({}, inputs, stretch)[1]
        return rows.filter(stretch.begun(rows) & (rows.time <= stop))

    def _annotated(
        self,
        kernel: Annotator,
        patch: Patch,
        since: int,
        changes: Changes | None,
        cut: Changes | None,
    ) -> Rows:
        """The output is the patch's own rows, with more columns. So no other row is copied."""
        stop, log = self.reached, self.logs[0]
        start, state, parts = since, self.checkpoints[-1].state, []
        if kernel.stateless:
            rows = log.read(since - kernel.behind, cut)
        else:
            if self.checkpoints[-1].time > since:
                assert isinstance(kernel, Learner) and changes
                parts = taught_again(kernel, log, changes, self.checkpoints, since)
            else:
                self._approach(since, patch.tick.until, len(patch.rows))
            start, state, *_ = self.checkpoints[-1]
            rows = self._past(kernel, start, stop) or log.read(since, changes)
        asked = Stretch(since, stop, stop, changes.after if changes else None)
        begun = asked.begun(rows)
        own = (begun & (rows.time > parts[-1][0]) if parts else begun).nonzero()[0]
        stretch = Stretch(start, stop, stop, memo=self._memo)
        state, notes = kernel.annotate(state, rows, own, stretch)
        if stop > start and not kernel.stateless:
            self.checkpoints.append(Checkpoint(stop, state))
        rows = patch.rows.keep(self._keep) if self._keep else patch.rows
        rows = rows.filter(asked.begun(rows)) if patch.since < since else rows
        assert parts or len(rows) == len(own)
        return interleaved(rows, [*parts, (OPEN, notes)]).on(rows)

    def _past(self, kernel: Annotator, start: int, stop: int) -> Rows | None:
        needed = kernel.needs_past(start, stop)
        return self.logs[0].read(start - kernel.behind, upto=stop) if needed else None

    def _approach(self, since: int, until: int, size: int) -> None:
        """Make a checkpoint at `since`, unless going over a little ground again is cheaper."""
        if not (gap := since - self.checkpoints[-1].time):
            return
        if self.kernel.stateless and self._sent.since <= since:
            spans = self._sent.spans
            spans = spans.filter((spans.start <= since) & (spans.end > since))
            holding = spans.assign(time=np.full(len(spans), OPEN))
            self.checkpoints.append(Checkpoint(since, {}, holding))
        elif gap * (3 if size > _FEW_ROWS or self.kernel.ahead else 1) > self.reached - since:
            if self._annotator:
                self._learn(self._annotator, since)
            else:
                self._advance(since, until)

    def _learn(self, kernel: Annotator, stop: int) -> None:
        """Move the state on, and answer for no row."""
        start, state, *_ = self.checkpoints[-1]
        if (rows := self._past(kernel, start, stop)) is not None:
            stretch = Stretch(start, stop, stop, memo=self._memo)
            state = kernel.annotate(state, rows, rows.time[:0], stretch)[0]
        self.checkpoints.append(Checkpoint(stop, state))

    def _view(self, start: int, known: int, until: int, cut: Changes | None) -> list[Rows]:
        """Return the inputs, as they were when nothing after `known` had happened."""
        after = start - self.kernel.behind
        first, *others = self.logs
        upto = OPEN if known == until else known
        # Another input may be about other entities than the first.
        theirs = cut if self.kernel.aligned else None
        return [first.read(after, cut, upto), *[log.read(after, theirs, upto) for log in others]]

    def _advance(self, stop: int, until: int) -> Rows:
        before, known = self.checkpoints[-1], min(until, stop + self.kernel.ahead)
        stretch = Stretch(before.time, stop, known, None, self._memo, self.checkpoints[0].time)
        inputs = self._view(before.time, known, until, None)
        after, rows = before.advanced(self.kernel, inputs, stretch, self._compacts)
        if stop > before.time:
            self.checkpoints.append(after)
        return rows


def _narrowed(patches: list[Patch], logs: Sequence[Log]) -> list[Patch]:
    """Find whom a small patch changes, if it does not say. A larger input is then not all read."""
    sizes = [len(p.rows) for p in patches if p.changes is not NOTHING and p.cut is p.changes]
    most = max(sizes, default=0)
    return [
        patch
        if patch.changes or len(patch.rows) >= most
        else patch.against(log.read(patch.since, order=False))
        for patch, log in zip(patches, logs, strict=True)
    ]


def blank(inputs: int, reached: int) -> dict[str, Any]:
    """Return the state of a fold that begins at a time."""
    return {"checkpoint": [NEVER, {}, NO_SPANS], "reached": reached, "logs": [[]] * inputs}


def _saved(first: Checkpoint, reached: int, logs: Sequence[Callable[[], Any]]) -> dict[str, Any]:
    checkpoint = [first.time, first.state, first.holding.compact()]
    return {"checkpoint": checkpoint, "reached": reached, "logs": [log() for log in logs]}
