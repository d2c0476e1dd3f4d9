"""Which nodes a rule's author named, and which an operator made on the way, by their names."""

import re

from operators.graph.nodes import Exchange, Key, Node
from operators.groups import ByValue, Spread
from operators.rules.durations import JustAfter
from operators.rules.entities import Known
from operators.rules.fluent_node import Fluent, Project, Same, Select
from operators.rules.given import Points

_STANDS_FOR = re.compile(r"( as set| by its rules| otherwise| applies)+$")
_MADE_UP = re.compile(
    r"^\(|^outside |^cycle of |\) in "
    r"| (applies|members|moved|presumed|marked|candidates|pairs|with its past|once changed)$"
)


def _parts(node: Node) -> tuple[str, str]:
    """Split off a remark in brackets, which an application may have added to every name."""
    found = re.fullmatch(r"(.*?)( \([^()]*\))?", node.name, re.DOTALL)
    assert found
    return found[1], found[2] or ""


def name_of(node: Node) -> str:
    """Return the name of the fluent that a node is, or is a part of."""
    name, remark = _parts(node)
    presumed = re.fullmatch(r"(?:all )?(.*) presumed", name)
    return (presumed[1] if presumed else _STANDS_FOR.sub("", name)) + remark


def is_unnamed(node: Node) -> bool:
    """Say whether a fluent's name means nothing to a reader, who is better told its parts."""
    name, remark = _parts(node)
    view = isinstance(node.step, Select | Same | Known | JustAfter) or "=" in name.split(" ")[0]
    made_up = _MADE_UP.search(name) or _MADE_UP.search(name + remark)
    return view or bool(made_up) or members_of(node) is not None


def beneath_views(node: Node) -> Node:
    """Return the fluent of which this shows some values, or another moment."""
    while isinstance(node.step, Select | Same | JustAfter):
        node = node.inputs[0]
    return node


def is_as_set(node: Node) -> bool:
    """Say whether this has the values that events gave to a fluent with an initial one."""
    return _parts(node)[0].removesuffix(" by its rules").endswith(" as set")


def is_part(node: Node) -> bool:
    """Say whether this lacks those values of its fluent that hold when nothing is known."""
    return _parts(node)[0].endswith(" otherwise")


def is_restriction(node: Node) -> bool:
    """Say whether this is a group's membership, first input, narrowed to what is counted, last."""
    return _parts(node)[0].endswith((" applies", " members"))


def initial_of(node: Node) -> str | None:
    """If this holds once a fluent's initial value is gone, return that fluent's name."""
    name, remark = _parts(node)
    found = re.fullmatch(r"(.*) changed( by its rules)?", name)
    ruled = hasattr(node.step, "rules") or hasattr(node.step, "definition")
    return found[1] + remark if found and ruled else None


def opposite_of(node: Node) -> str | None:
    """If this holds while a fluent that is presumed does not, return that fluent's name."""
    name = _parts(node)[0]
    return name.removeprefix("outside ") if name.startswith("outside ") else None


def happening_of(node: Node) -> str | None:
    """If this holds at the instants of some events, return their name."""
    found = re.fullmatch(r"(.*) happens( \[\d+\])?", _parts(node)[0])
    return found[1] if found and isinstance(node.step, Points) else None


def members_of(node: Node) -> Node | None:
    """Return the fluent whose holders `node` counts, if that is what it does."""
    if not (isinstance(node, Fluent) and isinstance(node.step, Exchange)):
        return None
    moved = node.inputs[0]
    return moved.inputs[0] if isinstance(moved.step, Spread | ByValue | Project) else None


def member_key(group: Node) -> Key:
    """Return what tells a group's members apart: of a place's pairs with buses, the bus."""
    key = group.inputs[0].inputs[0].key
    rest = tuple(column for column in key if column not in group.key)
    return rest or key if isinstance(group.inputs[0].step, Project) else key
