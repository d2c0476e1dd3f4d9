"""Which nodes a rule's author named, and which an operator made on the way, by their roles."""

from collections.abc import Iterator

from operators.graph.nodes import Exchange, Key, Node
from operators.graph.roles import Part, Role
from operators.groups import ByValue, Spread
from operators.rules.algebra import HoldsFor
from operators.rules.durations import JustAfter
from operators.rules.entities import Overlay
from operators.rules.fluent_node import Fluent, Project, Same, Select

_STANDS_FOR = {
    *(Role.AS_SET, Role.DEFINITION, Role.OTHERWISE, Role.APPLIES, Role.PRESUMED, Role.ALL),
    *(Role.MARKED, Role.WITH_PAST, Role.ONCE_CHANGED, Role.FOR_EVENTS, Role.LIKELY),
}
_UNNAMED = {
    *(Role.APPLIES, Role.MEMBERS, Role.MOVED, Role.CANDIDATES, Role.PAIRS, Role.IN_PAIRS),
    *(Role.PRESUMED, Role.KNOWN, Role.ENTITIES, Role.PAIRS_KNOWN, Role.POSITIONS),
    *(Role.RENAMED, Role.JUST_AFTER, Role.GROUP),
}
_COPIES = {Role.MARKED, Role.WITH_PAST, Role.ONCE_CHANGED, Role.FOR_EVENTS, Role.ALL}
_UNNAMED_WITH_PARTS = {Role.COUNTED, Role.OUTSIDE, Role.CYCLE, Role.MEMBER, Role.VALUES}


def _parts(name: str) -> Iterator[Part]:
    """Yield a generated name and those that it was made from, as far back as any events'."""
    while isinstance(name, Part) and name.role is not Role.EDGE:
        yield name
        name = name.whole


def name_of(node: Node) -> str:
    """Return the name of the fluent that a node is, or is a part of."""
    name = label = node.label
    while isinstance(name, Part) and name.role in _STANDS_FOR:
        name = name.whole
    return node.name if name is label else name + node.remark


def is_unnamed(node: Node) -> bool:
    """Say whether a fluent's name means nothing to a reader, who is better told its parts."""
    roles = [part.role for part in _parts(node.label) if part.role not in _COPIES]
    if roles[:1] == [Role.UNNAMED]:
        return isinstance(node.step, HoldsFor | Overlay)
    made_up = _UNNAMED.intersection(roles[:1]) or _UNNAMED_WITH_PARTS.intersection(roles)
    return bool(made_up) or members_of(node) is not None


def beneath_views(node: Node) -> Node:
    """Return the fluent of which this shows some values, or another moment."""
    while isinstance(node.step, Select | Same | JustAfter):
        node = node.inputs[0]
    return node


def is_restriction(node: Node) -> bool:
    """Say whether this is a group's membership, first input, narrowed to what is counted, last."""
    return node.role in (Role.APPLIES, Role.MEMBERS)


def initial_of(node: Node) -> str | None:
    """If this holds once a fluent's initial value is gone, return that fluent's name."""
    return node.whole + node.remark if node.role is Role.CHANGED else None


def happening_of(node: Node) -> str | None:
    """If this holds at the instants of some events, return their name."""
    return node.whole if node.role is Role.HAPPENS else None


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
