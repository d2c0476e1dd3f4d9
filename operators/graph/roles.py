"""What an operator makes a node for, on the way to the rule that its author named."""

from enum import Enum, unique


@unique
class Role(Enum):
    """Each value is the pattern of the node's name, with the name that it comes from first.

    Only people read these names. Recovery state of format 1 is stored under them, so they stay.
    """

    UNNAMED = "{}({!s})"
    """A whole rule to which its author gave no name. Its own is only a description."""
    SAME_EVENTS = "{}"
    """Events that were filtered, added to, or brought to another entity."""
    EDGE = "{1} of {0}"
    HAPPENS = "{} happens"

    # Views of a fluent.
    VALUES = "{}={}"
    RENAMED = "{} of {}"
    WHERE = "{} where {}"
    ONLY = "{}({})"
    CHOSEN = "{} chosen"
    PER_VALUE = "{} per {}"
    JUST_AFTER = "{} just after"
    MOVED = "{} moved"
    """Intervals that have a new entity, and are not yet on its shard."""

    # Initial values, and other values that hold before anything is known.
    AS_SET = "{} as set"
    """The values that events gave to a fluent with an initial one."""
    CHANGED = "{} changed"
    """Holds once the initial value is gone."""
    OTHERWISE = "{} otherwise"
    """The values that need some other fluent to hold."""
    OUTSIDE = "outside {}{}"
    """Holds while its subject does not."""
    PRESUMED = "{} presumed"
    KNOWN = "{} known"
    ENTITIES = "{} entities"
    WITH_PAST = "{} with its past"
    FOR_EVENTS = "{} for events"
    ALL = "all {}"
    MARKED = "{} marked"
    ONCE_CHANGED = "{} once changed"

    # Pairs and groups.
    CANDIDATES = "{} candidates"
    MEMBER = "{1} in {0}"
    PAIRS = "{} pairs"
    SHARED = "{} by {}"
    GROUP = "{} per {}{}"
    COUNTED = "({1})"
    MEMBERS = "{} members"
    APPLIES = "{} applies"

    # Allen's relations.
    SOURCE = "{} source"
    TARGET = "{} target"
    PAIRS_KNOWN = "{} pairs known"
    IN_PAIRS = "{} in pairs"
    RELATED = "{} related"

    # Claims that are weighed.
    CLAIMS = "{} claims"
    DOUBT = "{} doubt"
    IN_DOUBT = "{} in doubt"
    LIKELIEST = "{} worlds"
    CUTS = "{} cuts"

    # Uncertain events.
    CHANCES = "{} chances"
    SMOOTHED = "{} smoothed"
    LIKELY = "{} likely {}"

    # Positions.
    POSITIONS = "{} by position"

    # Cycles.
    DEFINITION = "{} by its rules"
    CYCLE = "cycle of {1}"

    def of(self, name: str, *details: object) -> "Part":
        """Return the name for a node that has this role under the rule called `name`."""
        return Part(self.value.format(name, *details), self, name)


class Part(str):
    """A generated name. It takes its role, and its rule's own name, to the node that gets it."""

    role: Role
    rule: str
    whole: str
    """The name that it was made from, which may itself be a `Part`."""

    def __new__(cls, text: str, role: Role, whole: str) -> "Part":
        part = super().__new__(cls, text)
        part.role, part.whole, part.rule = role, whole, getattr(whole, "rule", whole)
        return part
