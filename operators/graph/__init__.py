"""The rule graph: nodes, their identity, and checks at build time."""

from operators.graph.nodes import RuleError

__all__ = ["RuleError"]
