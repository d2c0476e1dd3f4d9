"""What each shard has to do for a tick, and in which order.

Nodes that need no exchange between them run together, in one round. Rows change shards only
between rounds, so a job has as many Bytewax steps as its longest chain of exchanges.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from operators.engine.broadcast import without_detours
from operators.engine.exchange import Router
from operators.graph.identity import check_names
from operators.graph.nodes import Exchange, Kernel, Node, Source, walk
from operators.rules.events import Events, Input


@dataclass(frozen=True, eq=False)
class Task:
    node: Node
    number: int
    inputs: Sequence[int]
    needs: Sequence[Sequence[str] | None]
    """The columns that it takes of each input. Intervals keep all of theirs."""
    keep: Sequence[str] | None
    round: int
    receives: bool
    """Whether its rows come from the readers or from other shards."""
    stores: bool


class Plan:
    def __init__(self, outputs: Mapping[str, Node], router: Router) -> None:
        outputs = without_detours(outputs)
        nodes, wanted = walk(outputs.values()), columns(outputs)
        check_names(nodes)
        tasks: dict[Node, Task] = {}
        for number, node in enumerate(nodes):
            inputs, keep = [tasks[each] for each in node.inputs], wanted[node]
            moves = isinstance(node.step, Exchange) and not router.stays(node.step.moves)
            tasks[node] = Task(
                node,
                number,
                [each.number for each in inputs],
                [each.keep and _needs(node, i, keep) for i, each in enumerate(inputs)],
                keep,
                max((each.round for each in inputs), default=0) + moves,
                moves or isinstance(node.step, Source),
                isinstance(node.step, Source | Kernel),
            )
        self.router, self.tasks = router, list(tasks.values())
        self.outputs = {name: tasks[node] for name, node in outputs.items()}
        self.rounds = [
            [task for task in self.tasks if task.round == index]
            for index in range(max((task.round for task in self.tasks), default=0) + 1)
        ]
        last = {number: task for tasks in self.rounds for task in tasks for number in task.inputs}
        for task in self.outputs.values():
            last.pop(task.number, None)
        self.spent: dict[Task, list[int]] = {task: [] for task in self.tasks}
        """The patches that nothing needs after each task."""
        for number, task in last.items():
            self.spent[task].append(number)


def columns(outputs: Mapping[str, Node]) -> dict[Node, list[str] | None]:
    """Return the columns that are read of each stream of events. Intervals keep all of theirs."""
    nodes = walk(outputs.values())
    wanted = {node: {"time", "entity"} for node in nodes}
    for node in outputs.values():
        wanted[node].update(getattr(node, "kinds", ()))
    for node in reversed(nodes):
        if isinstance(node.step, Input):
            # The rest are made later. A table may have other columns by the same names.
            wanted[node] &= {"time", "entity", *node.step.kinds}
        for index, upstream in enumerate(node.inputs):
            wanted[upstream].update(_needs(node, index, list(wanted[node])))
    return {node: sorted(wanted[node]) if isinstance(node, Events) else None for node in nodes}


def input_columns(outputs: Mapping[str, Node]) -> dict[str, dict[str, type]]:
    """Return, for each input stream, the kind of each column that the outputs need of it."""
    needed: dict[str, dict[str, type]] = {}
    for node, names in columns(outputs).items():
        if isinstance(step := node.step, Input):
            kinds = {n: kind for n, kind in step.kinds.items() if n in (*step.key, *(names or ()))}
            needed.setdefault(step.stream, {}).update(kinds)
    return needed


def _needs(node: Node, index: int, wanted: Sequence[str] | None) -> list[str]:
    passed = wanted if node.step.passes and index == 0 and wanted else ()
    return sorted({"time", "entity", *node.step.reads, *passed})
