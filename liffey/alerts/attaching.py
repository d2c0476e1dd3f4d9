"""Joining the `[[alerts]]` tables to the stream of results."""

import logging
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from liffey.alerts.settings import AlertSettings
from liffey.alerts.wording import Subjects
from liffey.errors import UserError
from operators.graph.nodes import unknown

if TYPE_CHECKING:
    from bytewax.dataflow import Stream

    from liffey.results import Published

_log = logging.getLogger("liffey")


def attach_alerts(
    step_id: str,
    stream: "Stream[tuple[str, Published]]",
    tables: Sequence[AlertSettings],
    subjects: Subjects,
    out: Path | None,
) -> None:
    """Write alerts to the folder `out`, if there is one, and send them to the tables' webhooks."""
    import bytewax.operators as op

    from liffey.alerts.alerting import Alerting
    from operators.engine.exchange import FIRST_KEY
    from operators.engine.failures import reporting

    for table in tables:
        _check(table, subjects)

    def build(saved: Any) -> Alerting:
        with reporting("alerts"):
            return Alerting(named(tables), subjects, out, saved)

    first = op.map(f"{step_id}_first", stream, lambda item: (FIRST_KEY, item[1]))
    op.stateful_batch(step_id, first, build)


def named(tables: Sequence[AlertSettings]) -> dict[str, AlertSettings]:
    """Name each table by its fluent and values, so that other changes keep its alerts standing."""
    seen: Counter[str] = Counter()
    found = {}
    for table in tables:
        name = table.fluent + (f"={','.join(sorted(table.values))}" if table.values else "")
        seen[name] += 1
        found[name if seen[name] == 1 else f"{name} {seen[name]}"] = table
    return found


def _check(table: AlertSettings, subjects: Subjects) -> None:
    if table.fluent not in subjects.names:
        raise UserError(
            f"alerts: this job reports {unknown('fluent', table.fluent, subjects.names)} "
            "Set fluent in [[alerts]], and see that the fluents setting does not leave it out."
        )
    if table.webhook:
        from liffey.alerts.webhook import address

        address(table)
    if names := subjects.names[table.fluent]:
        for entity in sorted(set(table.entities or ()) - {*names, *names.values()}):
            _log.warning("alerts: %s is not the id or name of anything with a name.", entity)
