"""From the fluents of members to those of their groups: how many hold, and whether any does."""

from collections.abc import Sequence

from operators.columns.rows import Rows, Spans
from operators.graph.nodes import Exchange, Key, Map, RuleError, as_key, same_key, walk
from operators.graph.roles import Role
from operators.interval_ops import restrict
from operators.rules.algebra import holds_for
from operators.rules.expressions import Condition, Expr, Holding, Holds, Testable, as_condition
from operators.rules.fluent_node import Fluent, Project
from operators.rules.relations import Links, Relation

__all__ = ["Relation", "count", "some"]


def count(
    members: Testable, per: str | Sequence[str], among: Relation | Fluent | None = None
) -> Expr:
    """For how many members of each group a fluent holds, or a condition on fluents.

    The group is the entity `per`. `among` says who is in it: a relation with the columns of both,
    or a fluent of the members whose value names their group. With neither, `per` is a part of the
    members' own key, such as one of a pair.
    """
    return _holding(members, as_key(per), among)


def some(
    members: Testable, per: str | Sequence[str], among: Relation | Fluent | None = None
) -> Condition:
    """That `count` is not 0."""
    return Holds(_holding(members, as_key(per), among))


def membership(grouped: Fluent) -> Fluent | None:
    """Return the fluent whose value names each member's group, if a rule counts by one."""
    for node in reversed(walk([grouped])):
        if isinstance(node.step, ByValue) and node.key == grouped.key:
            return node.step.among
    return None


def _holding(members: Testable, per: Key, among: Relation | Fluent | None) -> Holding:
    fluent = _once(members)
    name = fluent.part(Role.GROUP, ", ".join(per), "" if among is None else f" in {among.name}")

    def make() -> Fluent:
        moves, held = None, fluent
        if isinstance(among, Relation):
            moves = among.links(fluent.key, per)
            step: Map = Spread(*moves)
        elif among is not None:
            same_key(name, [fluent, among])
            step = ByValue(among)
            held = among if members is among else restrict(Role.MEMBERS.of(name), among, fluent)
        elif set(per) <= set(fluent.key):
            step = Project(fluent.key, per)
        else:
            raise RuleError(f"{name}: say with `among` which {', '.join(per)} each belongs to.")
        # These two have overlapping intervals, one for each member, and only a count reads them.
        moved = Fluent(Role.MOVED.of(name), per, held.values, step, [held])
        return Fluent(name, per, held.values, Exchange(moves), [moved])

    return Holding(fluent.derive((per, among), make))


def _once(members: Testable) -> Fluent:
    """Return a fluent that has one interval at a time for each member that counts."""
    if isinstance(members, Fluent) and members.values is not None and len(members.values) == 1:
        return members
    condition = as_condition(members)
    first = next(condition.find(Holding), None)
    if first is None:
        raise RuleError(f"{condition}: only fluents can be counted over a group.")
    name = first.node.part(Role.COUNTED, condition)
    return first.node.derive(name, lambda: holds_for(name, condition))


class Spread(Links, Map):
    def apply(self, rows: Spans) -> Rows:
        row, group = self(rows.entity)
        return rows.take(row).assign(entity=group)


class ByValue(Map):
    def __init__(self, among: Fluent) -> None:
        self.among = among

    def apply(self, rows: Spans) -> Rows:
        return rows.assign(entity=rows.value, value=rows.entity)
