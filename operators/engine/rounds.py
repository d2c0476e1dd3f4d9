"""The Bytewax steps of one shard: its rounds of rules, which `Publish` follows.

A shard's steps have one key, and so one worker. Each hands the next its patches and its state.
Only `Publish` gives state to Bytewax, so a rule finds its own again in whichever round it runs.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any, NamedTuple

from operators.columns.rows import NEVER
from operators.engine.broadcast import Broadcast
from operators.engine.exchange import ORIGIN, Gather, Intake
from operators.engine.failures import reporting
from operators.engine.folding.fold import Fold, blank
from operators.engine.logic import TickLogic, freeze
from operators.engine.patch import NOTHING, Patch, Sent
from operators.engine.plan import Plan, Task
from operators.engine.post import Posted, Route, Sealed
from operators.engine.stored import Labels, Stored, unpack
from operators.engine.window import MOST_QUERIES, Batch, Tick
from operators.graph.nodes import Exchange, Kernel, Map
from operators.rules.events import Input, Rekey

_COUNT_BYTES_EVERY = 16
RESUMED = {"format": 2}
"""The snapshot of the first round. It says that `Publish` has one too."""


@dataclass
class Work:
    """What a shard has done for one tick so far."""

    shard: int
    tick: Tick
    stored: Stored | None
    """There on the first tick of a run."""
    saving: bool
    routes: defaultdict[tuple[int, int], Route]
    """The shard's own, by round and receiver. They last for the run."""
    patches: dict[int, Patch] = field(default_factory=dict)
    savers: dict[int, Callable[[], Any]] = field(default_factory=dict)
    """Each gives a node's state as it was after this tick. Of ticks that run together, only the
    last has them: a snapshot comes after it."""
    nbytes: int = 0
    """What its nodes keep, on the ticks when that is counted."""


@dataclass(frozen=True)
class Parcel:
    """All that a reader or a shard sends to one shard before one round, by receiving task."""

    sender: int
    to: int
    tick: Tick
    patches: Posted | Sealed
    work: Work | None = None
    """There in a shard's parcel to itself."""


def split(plan: Plan, batch: Batch) -> list[tuple[str, Parcel]]:
    """Return each shard's part of a reader's rows."""
    tick, keys = batch.tick, plan.router.keys
    patches: list[dict[int, Patch]] = [{} for _ in keys]
    for task in plan.rounds[0]:
        if isinstance(step := task.node.step, Input):
            with reporting(task.node.rule):
                parts = plan.router.scatter(step.take(batch.rows.get(step.stream), task.keep))
            for to, rows in enumerate(parts):
                patches[to][task.number] = Patch(task.number, to, tick, NEVER, tick.settled, rows)
    # A reader's lists are those of its latest rows, so none is worth remembering.
    return [
        (key, Parcel(batch.part, to, tick, Posted(patches[to], Route())))
        for to, key in enumerate(keys)
    ]


def send(plan: Plan, index: int, item: tuple[str, Work]) -> list[tuple[str, Parcel]]:
    """Return what each shard needs from this one for round `index`."""
    work, keys = item[1], plan.router.keys
    patches: list[dict[int, Patch]] = [{} for _ in keys]
    for task in plan.rounds[index]:
        if task.receives:
            patch = work.patches[task.inputs[0]]
            whole = isinstance(task.node.step, Broadcast) or patch.changes is NOTHING
            rows = patch.rows.slice(0, 0) if patch.changes is NOTHING else patch.rows
            for to, part in enumerate([rows] * len(keys) if whole else plan.router.scatter(rows)):
                patches[to][task.number] = replace(patch, rows=part)
    posted = [Posted(each, work.routes[index, to]) for to, each in enumerate(patches)]
    return [
        (key, Parcel(work.shard, to, work.tick, posted[to], work if to == work.shard else None))
        for to, key in enumerate(keys)
    ]


class _Turn(NamedTuple):
    """One tick in one round."""

    work: Work
    received: Sequence[Mapping[int, Patch]]
    """From each sender, by receiving task."""
    counting: bool


class Round(TickLogic):
    def __init__(self, plan: Plan, index: int, senders: int) -> None:
        super().__init__(senders)
        self.plan, self.tasks = plan, plan.rounds[index]
        self.parts: dict[int, Any] = {}
        self._ticks, self._routes = 0, [Route() for _ in range(senders)]

    def sender(self, item: Parcel) -> int:
        return item.sender

    def on_ticks(self, ticks: Sequence[Mapping[int, Parcel]]) -> list[Work]:
        """Each rule takes several queries in turn, while its code and state are in the cache."""
        turns = [self._opened([items[n] for n in range(len(items))]) for items in ticks]
        size = 1 if turns[0].work.tick.query is None else MOST_QUERIES
        for first in range(0, len(turns), size):
            together = turns[first : first + size]
            for task in self.tasks:
                try:
                    self._run(task, together)
                except Exception:
                    with reporting(task.node.rule):
                        raise
        return [turn.work for turn in turns]

    def _opened(self, parcels: Sequence[Parcel]) -> _Turn:
        work = self._work(parcels)
        received = [parcel.patches.opened(self._routes[parcel.sender]) for parcel in parcels]
        counting = work.tick.query is None or not self._ticks % _COUNT_BYTES_EVERY
        self._ticks += 1
        return _Turn(work, received, counting)

    def _run(self, task: Task, turns: Sequence[_Turn]) -> None:
        number, spent = task.number, self.plan.spent[task]
        for work, received, counting in turns:
            patches = work.patches
            if task.receives:
                inputs = [each[number] for each in received]
            if work.stored:
                given = inputs if task.receives else [patches[n] for n in task.inputs]
                self.parts[number] = _build(task, work.stored, given)
            part = self.parts[number]
            if task.receives:
                patches[number] = part.receive(inputs, inputs[self._own(work)])
            else:
                patches[number] = part.on_tick(patches)
            if task.stores and work.saving and work is turns[-1].work:
                work.savers[number] = part.saver()
            if counting:
                work.nbytes += part.nbytes
            for done in spent:
                del patches[done]

    def _own(self, work: Work) -> int:
        """Return which sender's patches have this shard's number."""
        return work.shard

    def _work(self, parcels: Sequence[Parcel]) -> Work:
        work = parcels[parcels[0].to].work
        assert work is not None
        return work


class FirstRound(Round):
    """It takes the shard's stored state from `loaded`, where `Publish` has put it."""

    def __init__(
        self, labels: Labels, senders: int, loaded: dict[int, Any], accept_changes: bool, saved: Any
    ) -> None:
        super().__init__(labels.plan, 0, senders)
        self.labels, self.loaded, self.resumed = labels, loaded, saved is not None
        self.accept_changes = accept_changes
        self._early: list[Parcel] = []
        self._outward: defaultdict[tuple[int, int], Route] = defaultdict(Route)

    def on_batch(self, values: list[Parcel]) -> tuple[list[Work], bool]:
        # Bytewax polls no source before all state is loaded, but a timer may bring a tick sooner.
        self._early += values
        if self.resumed and not self.parts and self._early[0].to not in self.loaded:
            return [], self.RETAIN
        values, self._early = self._early, []
        return super().on_batch(values)

    def notify_at(self) -> datetime | None:
        return datetime.now(UTC) + timedelta(milliseconds=5) if self._early else None

    def on_notify(self) -> tuple[list[Work], bool]:
        return self.on_batch([]) if self._early else ([], self.RETAIN)

    on_eof = on_notify

    def snapshot(self) -> Any:
        return RESUMED

    def _own(self, work: Work) -> int:
        return 0

    def _work(self, parcels: Sequence[Parcel]) -> Work:
        shard, stored = parcels[0].to, None
        if not self._ticks:
            with reporting("the stored state"):
                stored = Stored(
                    self.labels, unpack(self.loaded.pop(shard)) if self.resumed else None
                )
                if not self.accept_changes:
                    stored.refuse_changes()
        return Work(shard, parcels[0].tick, stored, self.labels.resumable, self._outward)


class _Mapped:
    nbytes = 0

    def __init__(self, task: Task) -> None:
        self.task, self.sent, step = task, Sent(), task.node.step
        assert isinstance(step, Map)
        self.step, self.rekeys = step, isinstance(step, Rekey)

    def on_tick(self, patches: Mapping[int, Patch]) -> Patch:
        task = self.task
        patch, needs = patches[task.inputs[0]], task.needs[0]
        rows, changes, live = patch.rows, patch.changes, patch.tick.query is not None
        if changes is not NOTHING:
            rows, keep = rows.keep(needs) if needs and self.rekeys else rows, task.keep
            if live and self.rekeys and keep:
                # The changes are by the old entity, so the exchange that follows needs that too.
                rows, keep = rows.assign(**{ORIGIN: rows.entity}), [*keep, ORIGIN]
            rows = self.step.apply_for(rows, keep) if keep else self.step.apply(rows)
            rows = rows.keep(keep) if keep else rows
            if live and self.sent.repeats(patch.since, rows, changes is None):
                changes = NOTHING
        return Patch(
            task.number, patch.shard, patch.tick, patch.since, patch.settled, rows, changes
        )


class _Regrouped(Gather):
    """An exchange in which no row leaves its shard."""

    def __init__(self, task: Task) -> None:
        super().__init__(task.number)
        self.input = task.inputs[0]

    def on_tick(self, patches: Mapping[int, Patch]) -> Patch:
        return self.receive([patches[self.input]], patches[self.input])


def _build(task: Task, stored: Stored, inputs: Sequence[Patch]) -> Any:
    node = task.node
    if isinstance(node.step, Exchange):
        return Gather(task.number) if task.receives else _Regrouped(task)
    if task.receives:
        saved = stored.state(task, [inputs[0].rows])
        return Intake(task.number, saved, stored.until, stored.settled)
    if not isinstance(node.step, Kernel):
        return _Mapped(task)
    given = [p.rows.keep(n) if n else p.rows for p, n in zip(inputs, task.needs, strict=True)]
    saved = stored.state(task, given) or blank(len(inputs), stored.until)
    state = freeze(saved)
    return Fold(task.number, node.step, task.inputs, task.needs, state, task.keep)
