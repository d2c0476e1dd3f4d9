"""Whether what was read makes sense, and what it can show. `init`, `check` and `run` share it."""

from flows.dublin.plausibility.finding import Finding
from flows.dublin.plausibility.review import Plausibility

__all__ = ["Finding", "Plausibility"]
