"""Upgrades the snapshots of format 1, in which every rule was a Bytewax step of its own."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liffey.errors import UserError
from liffey.runtime.recovery.basis import differences, is_built_in, refuse
from liffey.runtime.recovery.outlines import groups, match, stored_groups, transparent
from liffey.runtime.recovery.store import Snapshot, Store, opened
from operators.columns.rows import NEVER
from operators.engine.dataflow import FIRST_STEP, STATE_STEP
from operators.engine.exchange import Router
from operators.engine.logic import freeze, thaw
from operators.engine.plan import Plan
from operators.engine.rounds import RESUMED
from operators.engine.stored import Labels, Packed, kind, unpack
from operators.engine.window import Tick
from operators.graph.identity import fingerprint, manifest
from operators.graph.nodes import Map, Node
from operators.graph.roles import Role
from operators.rules.entities import NotFirst
from operators.rules.fluent_node import READERS

if TYPE_CHECKING:
    from liffey.runtime.application import Application

_FLOW = "liffey."
_NOT_OF_RULES = ("shards", "window", "step", "tick", "buses.", "readings.", "sensors.", "places.")


def upgrade(folder: Path, app: "Application") -> None:
    """Rewrite the snapshots, unless this run differs. If it is cut short it can be done again."""
    with opened(folder) as store:
        snapshots = store.snapshots()
        clock = snapshots.get(_FLOW + "clock", {}).get("clock")
        saved: Any = clock and thaw(clock.read())
        if not (clock and saved["basis"] and saved["basis"]["format"] == 1):
            return
        what, now = f"The state in {folder}", app.recovery.basis
        assert now is not None
        if not store.whole:
            raise UserError(
                f"{what} is from an earlier release, and has only some of its partitions. "
                "Put them all in one folder for the first run, which upgrades them."
            )
        refuse(what, differences(what, saved["basis"], now), saved["basis"], now)
        rules = _Upgrade(what, app, store, saved).run()
        clock.write(freeze({**saved, "basis": {**now, "rules": rules}}))
        store.commit()
        for step, by_key in snapshots.items():
            for snapshot in by_key.values() if " #" in step else ():
                snapshot.delete()
        store.commit()


class _Upgrade:
    def __init__(self, what: str, app: "Application", store: Store, clock: Any) -> None:
        self.what, self.app, self.store = what, app, store
        self.basis, self.tick = clock["basis"], Tick(*clock["clock"]["tick"][:2])
        self.steps = {name.removeprefix(_FLOW): s for name, s in store.snapshots().items()}
        self.router = Router(app.shards, app.recovery.layout.locations, even=False)

    def run(self) -> Any:
        """Return the manifest of the rules whose state is kept."""
        rules = {}
        for shard, key in enumerate(self.router.keys):
            if (snapshot := self.steps.get("publish", {}).get(key)) is None:
                continue
            saved = snapshot.read()
            if saved["format"] > 1:
                rules = unpack(saved)["rules"]
                continue
            state = self._shard(shard, key, thaw(saved))
            Snapshot(_FLOW + STATE_STEP, *snapshot[1:]).write(Packed(state))
            Snapshot(_FLOW + FIRST_STEP, *snapshot[1:]).write(RESUMED)
            rules = state["rules"]
        self.store.commit()
        return rules

    def _shard(self, shard: int, key: str, published: Mapping[str, Any]) -> dict[str, Any]:
        states = {n: thaw(by_key[key].read()) for n, by_key in self.steps.items() if " #" in n}
        # An exchange stored a list of rows, which it now gets again from the steps before it.
        states = {name: state for name, state in states.items() if isinstance(state, dict)}
        stored = stored_groups({name: _kind(state) for name, state in states.items()})
        # Without any rule that was added since, the graph numbers its nodes as it did.
        outputs = {name: self.app.outputs[name] for name in published if name in self.app.outputs}
        plan, built_in = Plan(outputs, self.router), is_built_in(self.app)
        if not built_in:
            self._refuse_other_rules(plan, stored, [n for n in published if n not in outputs])
        found = match(plan, stored, built_in, self._tuned())

        # A rule's state is of no use without that of the rules before it.
        lost: set[int] = set()
        for task in plan.tasks:
            missing = kind(task) and task.number not in found and not transparent(task)
            if missing or lost.intersection(task.inputs[: 1 if transparent(task) else None]):
                lost.add(task.number)
        kept = {n: _converted(states[step]) for n, step in found.items() if n not in lost}
        gone = {fingerprint(plan.tasks[number].node) for number in lost}
        rules = {
            name: rule
            for name, rule in manifest(outputs, built_in).items()
            if not gone.intersection(rule["fingerprint"])
        }
        value = Labels(plan, rules).store(shard, self.tick, kept, {})
        for name, log in published.items():
            same = name in outputs and plan.outputs[name].number not in lost
            mark = fingerprint(outputs[name]) if same else ""
            value["outputs"][name] = {
                "log": log,
                "born": NEVER,
                "fingerprint": mark,
                "reported": name in self.app.absent,
            }
        return value

    def _tuned(self) -> bool:
        settings = self.basis["settings"]
        given = (key for key in self.basis["given"] if not key.startswith(_NOT_OF_RULES))
        return any(type(settings.get(key)) in (int, float) for key in given)

    def _refuse_other_rules(self, plan: Plan, stored: Any, gone: list[str]) -> None:
        """Format 1 shows only whether a user's rules still have the same steps."""
        now = groups(plan)
        other = [g for g in {*now, *stored} if len(now.get(g, ())) != len(stored.get(g, ()))]
        if any(_reads_initial_value(task.node) for task in plan.tasks):
            other = []
        changes = [f"the rule {name} is gone" for name in gone]
        changes += sorted(
            {f"the rule {now[g][0].node.rule if g in now else g[0]} has changed" for g in other}
        )
        refuse(self.what, changes, self.basis, self.basis)


def _reads_initial_value(node: Node) -> bool:
    """Such a view had other steps in format 1, through no change of the user's."""
    view = isinstance(node.step, Map) and not isinstance(node.step, NotFirst)
    return node.role is Role.FOR_EVENTS or (view and node.role in READERS.values())


def _kind(state: Any) -> str:
    return "fold" if "checkpoint" in state else "intake"


def _converted(state: Any) -> Any:
    return state if _kind(state) == "fold" else {"logs": [state["log"]]}
