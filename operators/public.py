"""The rule language. Later releases keep every name here working."""

# mypy: implicit-reexport
# ruff: noqa: F401
import operators.groups as groups
import operators.intervals as intervals
import operators.learning as learning
import operators.noise as noise
import operators.seasonal as seasonal
import operators.trailing as trailing
import operators.worlds as worlds
from operators.cycles import declare, define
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
from operators.probability import probable
from operators.rules.algebra import holds_for
from operators.rules.durations import close_gaps, end_of, holds_after, lasting, start_of
from operators.rules.effects import expires, initiated_at, terminated_at
from operators.rules.events import Events, merge, source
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
from operators.rules.sequences import consecutive, sequence
from operators.testing import recognise
