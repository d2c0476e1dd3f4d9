"""The step that turns each tick's results into alerts, writes them down, and sends them.

An alert is on disk before it is sent. A resumed run takes the lines that follow its snapshot as
given, so it keeps their ids even if its feed cannot be read again.
"""

import json
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl
from bytewax.operators import StatefulBatchLogic

from liffey.alerts.episodes import Alert, Episodes, Watch, alert_id
from liffey.alerts.journal import Journal
from liffey.alerts.settings import AlertSettings
from liffey.alerts.wording import FORMAT, SILENT, Subjects, as_alert, as_message
from liffey.errors import UserError
from liffey.results import Published
from operators.columns.rows import NEVER, SECOND, micros
from operators.engine.failures import reporting

if TYPE_CHECKING:
    from liffey.alerts.webhook import Webhook

LAST_CHANCE_SECONDS = 20
_LOOK_AGAIN = timedelta(seconds=5)
_FRESH: dict[str, Any] = {
    **{"format": FORMAT, "episodes": None, "journal": None, "given": NEVER, "count": 0},
    **{"pending": {}, "webhooks": {}, "heard": {}, "silent": {}},
}


class Alerting(StatefulBatchLogic[Published, None, Any]):
    def __init__(
        self, tables: Mapping[str, AlertSettings], subjects: Subjects, out: Path | None, saved: Any
    ) -> None:
        saved = saved or _FRESH
        if saved["format"] != FORMAT:
            raise UserError("A newer Liffey saved the state of the alerts. Use that version.")
        self._tables, self._subjects = tables, subjects
        watches = {name: _watch(table, subjects) for name, table in tables.items()}
        self._episodes = Episodes(watches, saved["episodes"])
        self._heard: dict[str, int] = dict(saved["heard"])
        """Where the clock was when each stream last gave a row."""
        self._silent = {stream: Alert(*alert) for stream, alert in saved["silent"].items()}
        self._silences: int = saved["count"]
        self._given: int = saved["given"]
        """The alerts that were due before this time have been given."""
        self._webhooks: dict[str, Webhook] = {}
        for name, table in tables.items():
            if table.webhook:
                self._webhooks[name] = _webhook(table)
                self._webhooks[name].send(saved["pending"].get(name, ()))
        # What a table that has gone has yet to send goes to the webhook's new table.
        self._former: dict[str, str | None] = saved["webhooks"]
        for name in saved["pending"].keys() - tables.keys():
            for webhook in self._recipients(name):
                webhook.send(saved["pending"][name])
        self._journal = Journal(out, saved["journal"]) if out else None
        self._look_at: datetime | None = datetime.now(UTC) + _LOOK_AGAIN
        for message in self._journal.since_snapshot() if self._journal else ():
            self._adopt(as_alert(message))
            self._send(message)

    def on_batch(self, values: list[Published]) -> tuple[list[None], bool]:
        with reporting("alerts"):
            for published in values:
                alerts = [*self._of_feeds(published), *self._of_fluents(published)]
                messages = [as_message(a, self._subjects, sorted(self._silent)) for a in alerts]
                if messages and self._journal:
                    self._journal.append([_line(message) for message in messages])
                for message in messages:
                    self._send(message)
                if messages and self._webhooks:
                    self._look_at = self._look_at or datetime.now(UTC) + _LOOK_AGAIN
        return [], self.RETAIN

    def notify_at(self) -> datetime | None:
        return self._look_at

    def on_notify(self) -> tuple[list[None], bool]:
        """Being woken brings a snapshot, so that a restart does not repeat what was delivered."""
        waiting = any(webhook.pending for webhook in self._webhooks.values())
        self._look_at = datetime.now(UTC) + _LOOK_AGAIN if waiting else None
        return [], self.RETAIN

    def on_eof(self) -> tuple[list[None], bool]:
        deadline, self._look_at = time.monotonic() + LAST_CHANCE_SECONDS, None
        for webhook in self._webhooks.values():
            webhook.hurry()
        for webhook in self._webhooks.values():
            webhook.close(deadline)
        return [], self.RETAIN

    def snapshot(self) -> Any:
        return {
            "format": FORMAT,
            "episodes": self._episodes.save(),
            "journal": self._journal.size if self._journal else None,
            "pending": {name: webhook.pending for name, webhook in self._webhooks.items()},
            "webhooks": {name: table.webhook for name, table in self._tables.items()},
            "heard": dict(self._heard),
            "silent": {stream: tuple(alert) for stream, alert in self._silent.items()},
            "count": self._silences,
            "given": self._given,
        }

    def _of_fluents(self, published: Published) -> list[Alert]:
        tick = published.tick
        history = tick.query is None
        rows = published.intervals.with_columns(op=pl.lit("put")) if history else published.updates
        rows = rows.filter(pl.col("fluent").is_in(self._episodes.fluents))
        times = pl.col("start", "end")
        times = (times if self._subjects.timezone else (times * SECOND).round()).cast(pl.Int64)
        self._episodes.update(rows.select("op", "fluent", "entity", "value", times).iter_rows())
        # A history shows an interval only once it is over, so nothing can be judged until its end.
        if not published.last and (history or tick.until < self._given):
            return []
        now = max(tick.until, self._given)
        alerts = self._episodes.judge(now, last=published.last, history=history)
        if not published.last:
            self._episodes.forget(published.settled)
        return alerts

    def _of_feeds(self, published: Published) -> Iterator[Alert]:
        now = published.tick.until
        if now == NEVER and self._subjects.timezone:  # No feed has given a time yet.
            now = int(time.time()) * SECOND
        self._heard |= dict.fromkeys(published.heard, now)
        for stream, alert in list(self._silent.items()):
            if stream in published.heard and stream not in published.silent:
                yield self._adopt(alert._replace(time=now, end=now, reason="back"))
            elif published.last:
                yield self._adopt(alert._replace(time=now, end=now, reason="input ended"))
        if not published.last and any(table.silence for table in self._tables.values()):
            for stream in sorted(set(published.silent) - self._silent.keys()):
                since = self._heard.get(stream, NEVER)
                own = alert_id(SILENT, stream, since, self._silences)
                yield self._adopt(Alert(own, SILENT, SILENT, stream, "true", since, now))

    def _adopt(self, alert: Alert) -> Alert:
        if alert.watch != SILENT:
            self._given = max(self._given, self._episodes.adopt(alert).time)
        elif alert.reason is None:
            self._silent[alert.entity], self._silences = alert, self._silences + 1
        else:
            self._silent.pop(alert.entity, None)
        return alert

    def _send(self, message: dict[str, Any]) -> None:
        for webhook in self._recipients(message["watch"]):
            webhook.send([_line(message)])

    def _recipients(self, watch: str) -> list["Webhook"]:
        """An alert that has no table of its own goes once to each URL that it concerns."""
        if watch in self._tables:
            return [self._webhooks[watch]] if watch in self._webhooks else []
        by_url = {
            table.webhook: self._webhooks[name]
            for name, table in reversed(list(self._tables.items()))
            if table.webhook
            and (table.silence if watch == SILENT else table.webhook == self._former.get(watch))
        }
        return list(by_url.values())


def _webhook(table: AlertSettings) -> "Webhook":
    from liffey.alerts.webhook import Webhook

    return Webhook(table)


def _watch(table: AlertSettings, subjects: Subjects) -> Watch:
    values, entities = table.values, set(table.entities or ())
    named = {id_ for id_, name in subjects.names[table.fluent].items() if name in entities}
    return Watch(
        table.fluent,
        values.__contains__ if values else lambda value: value != "false",
        (entities | named).__contains__ if entities else lambda entity: True,
        micros(table.after),
        micros(table.clear_after),
    )


def _line(message: dict[str, Any]) -> bytes:
    return json.dumps(message, ensure_ascii=False, separators=(",", ":")).encode()
