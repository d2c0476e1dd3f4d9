"""What a rule set gives."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from operators import Events, Fluent
from operators.rules.expressions import Testable


@dataclass(frozen=True)
class Rules:
    fluents: Sequence[Fluent]
    """All that can be reported."""
    probability: Fluent | None = None
    """Per place, the chance of congestion as its value, where evidence is weighed."""
    discarded_readings: Fluent | None = None
    """Per sensor, while it would report congestion if it were trusted."""
    discarded_reports: Events | None = None
    """A `bus` showed congestion at a `place`, and was not trusted."""
    notes: Sequence[str] = ()
    """What the user should know of how the rules were applied."""
    speaks: Mapping[str, Testable] = field(default_factory=dict)
    """Per place, while the `buses` and the `sensors` have an opinion. Only then is it clear."""
