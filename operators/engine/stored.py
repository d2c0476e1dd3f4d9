"""A shard's state as it is stored: by the identity of each rule, whatever step ran it.

A snapshot has its `format`, its `shard`, and these, `packed` with pickle and zlib:

- `shards`: how many there are.
- `until` and `settled`: the clock.
- `rules`: the manifest of the named rules.
- `nodes`: for each node with state, its identity, fingerprint and kind, the fingerprints of its
  inputs, what its generated columns mean, and its state.
- `outputs`: for each output, its fingerprint and the rows that are not yet final.
"""

import pickle
import zlib
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

from operators.columns.rows import NEVER, Rows
from operators.engine.logic import freeze, thaw
from operators.engine.patch import with_columns
from operators.engine.plan import Plan, Task
from operators.engine.window import Tick
from operators.graph.fingerprint import digest
from operators.graph.identity import (
    ChangedRules,
    Manifest,
    affected,
    changed_by_user,
    fingerprint,
    holdings,
    identity,
)
from operators.graph.nodes import RuleError
from operators.graph.roles import Role

FORMAT = 2


def kind(task: Task) -> str | None:
    """Say which of the engine's parts keeps a task's state, if it has any."""
    return ("intake" if task.receives else "fold") if task.stores else None


class Packed:
    """A snapshot that is compressed only if Bytewax pickles it. It comes back as a plain dict."""

    def __init__(self, state: Mapping[str, Any]) -> None:
        self.state = state

    def __reduce__(self) -> tuple[type, tuple[dict[str, Any]]]:
        packed = zlib.compress(pickle.dumps(freeze(self.state), protocol=5), 1)
        return dict, ({"format": FORMAT, "shard": self.state["shard"], "packed": packed},)


def unpack(snapshot: Mapping[str, Any]) -> Any:
    if snapshot["format"] > FORMAT:
        raise RuleError(f"The state has format {snapshot['format']}: it needs a newer Liffey.")
    return thaw(pickle.loads(zlib.decompress(snapshot["packed"])))


class Labels:
    """What a plan's state is stored under. With no `rules`, none is stored."""

    def __init__(self, plan: Plan, rules: Manifest | None, reported: Collection[str] = ()) -> None:
        self.plan, self.rules, self.reported = plan, rules or {}, reported
        self.resumable = rules is not None

    @cached_property
    def nodes(self) -> dict[int, dict[str, Any]]:
        return {
            task.number: {
                "identity": identity(task.node),
                "fingerprint": fingerprint(task.node),
                "kind": kind(task),
                "inputs": [fingerprint(each) for each in task.node.inputs],
                "meanings": {n: digest(fingerprint(f), of) for n, f, of in holdings(task.node)},
                "columns": sorted({*(task.keep or ())}),
            }
            for task in self.plan.tasks
            if kind(task)
        }

    def store(
        self,
        shard: int,
        tick: Tick,
        states: Mapping[int, Any],
        outputs: Mapping[str, Any],
    ) -> dict[str, Any]:
        tasks = self.plan.outputs
        return {
            "shard": shard,
            "shards": len(self.plan.router.keys),
            "until": tick.until,
            "settled": tick.settled,
            "rules": self.rules,
            "nodes": [{**self.nodes[number], "state": state} for number, state in states.items()],
            "outputs": {
                name: {
                    **saved,
                    "fingerprint": fingerprint(tasks[name].node),
                    "reported": name in self.reported,
                }
                for name, saved in outputs.items()
            },
        }


class Stored:
    """What a shard had when it was last stored, as the present rules can use it."""

    def __init__(self, labels: Labels, saved: Mapping[str, Any] | None = None) -> None:
        self.labels, self.saved = labels, saved or {}
        self.until: int = self.saved.get("until", NEVER)
        self.settled: int = self.saved.get("settled", NEVER)
        self._by_meaning: dict[tuple[str, str], list[Any]] = {}
        if not saved:
            return
        if saved["shards"] != (shards := len(labels.plan.router.keys)):
            raise RuleError(
                f"The state has {saved['shards']} shards, and this run has {shards}. "
                f"Resume with shards = {saved['shards']}."
            )
        for entry in saved["nodes"]:
            self._by_meaning.setdefault((entry["fingerprint"], entry["kind"]), []).append(entry)

    @property
    def afresh(self) -> list[str]:
        """The named rules that are new or changed."""
        return affected(self.saved["rules"], self.labels.rules) if self.saved else []

    def refuse_changes(self) -> None:
        refuse_changes(self.saved.get("rules", {}), self.labels.rules)

    def state(self, task: Task, inputs: Sequence[Rows]) -> Any:
        """Return a task's state, or None if it starts afresh.

        Stored rows get the columns that its `inputs` now have: a new rule may read one more.
        """
        if not self.saved:
            return None
        label = self.labels.nodes[task.number]
        alike = self._by_meaning.get((label["fingerprint"], label["kind"]))
        if not alike:
            return None
        # A rule that was only renamed, or that has a twin, has the state of the same meaning.
        entry = max(
            alike,
            key=lambda each: (
                each["identity"] == label["identity"],
                len({*each["columns"]} & {*label["columns"]}),
            ),
        )
        logs = entry["state"]["logs"]
        if task.node.role is Role.KNOWN:
            by_input = dict(zip(entry["inputs"], logs, strict=True))
            logs = [by_input.get(each, []) for each in label["inputs"]]
        names = {meaning: name for name, meaning in label["meanings"].items()}
        renamed = {old: names.get(meaning, old) for old, meaning in entry["meanings"].items()}
        fitted = [
            [[low, _fitted(rows, like, renamed)] for low, rows in log]
            for log, like in zip(logs, inputs, strict=True)
        ]
        return {**entry["state"], "logs": fitted}


def _fitted(rows: Rows, like: Rows, renamed: Mapping[str, str]) -> Rows:
    rows = type(rows)({renamed.get(name, name): column for name, column in rows.columns.items()})
    return with_columns(rows, like)


def refuse_changes(saved: Manifest, now: Manifest) -> None:
    if changes := changed_by_user(saved, now):
        raise ChangedRules(
            f"The stored state is from other rules: {'; '.join(changes[:5])}. Undo that to "
            "resume, or pass accept_changes=True to let what has changed start afresh."
        )
