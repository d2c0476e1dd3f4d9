"""The rule graph: nodes, their identity, and checks at build time."""
