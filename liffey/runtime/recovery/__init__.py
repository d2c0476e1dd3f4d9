"""The state folder, and what must be the same for a run to resume. The rest is Bytewax's."""

from liffey.runtime.recovery.basis import has_results
from liffey.runtime.recovery.resuming import Recovery, config, saved_shards

__all__ = ["Recovery", "config", "has_results", "saved_shards"]
