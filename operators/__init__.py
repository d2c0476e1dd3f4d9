"""Event Calculus operators for Bytewax. `__all__` is what later releases keep working.

Each name is imported when it is first used, so that importing the package costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from operators import groups, intervals, noise, seasonal, trailing, worlds
    from operators.engine.recognise import recognise
    from operators.fluents import inertia
    from operators.graph.nodes import RuleError
    from operators.interval_ops import (
        allen,
        complement_all,
        intersect_all,
        relative_complement_all,
        restrict,
        union_all,
    )
    from operators.rules.algebra import holds_for
    from operators.rules.cycles import declare, define
    from operators.rules.durations import close_gaps, end_of, holds_after, lasting, start_of
    from operators.rules.effects import expires, initiated_at, terminated_at
    from operators.rules.events import Events, consecutive, merge, source
    from operators.rules.expressions import (
        Condition,
        Expr,
        all_of,
        any_of,
        apply,
        col,
        per_event,
        when,
    )
    from operators.rules.fluent_node import Fluent, holds_at
    from operators.rules.given import from_points, happens_at, source_intervals
    from operators.rules.joins import for_each, join, together
    from operators.rules.relations import Relation
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'operators' has no attribute {name!r}")
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"operators.{module}"), name)
        return import_module(f"operators.{name}")


__all__ = [
    "Condition",
    "Events",
    "Expr",
    "Fluent",
    "Relation",
    "RuleError",
    "all_of",
    "allen",
    "any_of",
    "apply",
    "close_gaps",
    "col",
    "complement_all",
    "consecutive",
    "declare",
    "define",
    "end_of",
    "expires",
    "for_each",
    "from_points",
    "groups",
    "happens_at",
    "holds_after",
    "holds_at",
    "holds_for",
    "inertia",
    "initiated_at",
    "intersect_all",
    "intervals",
    "join",
    "lasting",
    "merge",
    "noise",
    "per_event",
    "recognise",
    "relative_complement_all",
    "restrict",
    "seasonal",
    "source",
    "source_intervals",
    "start_of",
    "terminated_at",
    "together",
    "trailing",
    "union_all",
    "when",
    "worlds",
]

_HOMES = {
    "rules.algebra": ("holds_for",),
    "rules.cycles": ("declare", "define"),
    "rules.durations": ("close_gaps", "end_of", "holds_after", "lasting", "start_of"),
    "rules.effects": ("expires", "initiated_at", "terminated_at"),
    "rules.events": ("Events", "consecutive", "merge", "source"),
    "rules.expressions": (
        "Condition",
        "Expr",
        "all_of",
        "any_of",
        "apply",
        "col",
        "per_event",
        "when",
    ),
    "rules.fluent_node": ("Fluent", "holds_at"),
    "fluents": ("inertia",),
    "rules.given": ("from_points", "happens_at", "source_intervals"),
    "graph.nodes": ("RuleError",),
    "interval_ops": (
        "allen",
        "complement_all",
        "intersect_all",
        "relative_complement_all",
        "restrict",
        "union_all",
    ),
    "rules.joins": ("for_each", "join", "together"),
    "rules.relations": ("Relation",),
    "engine.recognise": ("recognise",),
}


def __dir__() -> list[str]:
    return list(__all__)
