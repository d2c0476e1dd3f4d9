"""The state folder, and what must be the same for a run to resume. The rest is Bytewax's."""

from liffey.runtime.recovery.basis import basis, check, has_results
from liffey.runtime.recovery.folder import config, open_state, saved_shards, upgrade_if_named

__all__ = [
    "basis",
    "check",
    "config",
    "has_results",
    "open_state",
    "saved_shards",
    "upgrade_if_named",
]
