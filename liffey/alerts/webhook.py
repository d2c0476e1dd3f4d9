"""POSTing alerts in order, from a thread, so that a webhook never holds up the rules."""

import logging
import threading
import time
from collections import deque
from collections.abc import Iterable

from liffey.alerts.settings import AlertSettings
from liffey.errors import UserError
from liffey.services import http
from liffey.services.outage import Outage

FIRST_WAIT, LONGEST_WAIT = 0.5, 30
MOST_PENDING = 100_000
_ABOUT_THE_ALERT = (400, 413, 422)
_MOST_REFUSALS = 5
_HURRIED_WAIT = 1
_log = logging.getLogger("liffey")


def address(table: AlertSettings) -> http.Address:
    """Name it by its server alone: the rest of a chat service's webhook is the secret."""
    assert table.webhook
    server = "/".join(table.webhook.partition("?")[0].split("/")[:3])
    return http.Address(table.webhook, table.headers, f"The webhook at {server}")


class Webhook:
    """An alert stays `pending` until the server has answered it with a 2xx."""

    def __init__(self, table: AlertSettings) -> None:
        self._address, self._timeout = address(table), table.timeout
        self._outage = Outage(self._address.name)
        self._waits = http.Waits(FIRST_WAIT, LONGEST_WAIT)
        self._pending: deque[bytes] = deque()
        self._changed = threading.Condition()
        self._hurried = self._closed = False
        self._refusals = self._dropped = 0
        threading.Thread(target=self._deliver, name="webhook", daemon=True).start()

    @property
    def pending(self) -> list[bytes]:
        with self._changed:
            return list(self._pending)

    def send(self, alerts: Iterable[bytes]) -> None:
        with self._changed:
            self._pending.extend(alerts)
            while len(self._pending) > MOST_PENDING:
                del self._pending[1]  # The first may be on its way.
                if self._dropped % MOST_PENDING == 0:
                    self._give_up(f"has {MOST_PENDING:,} alerts waiting, so the oldest go unsent")
                self._dropped += 1
            self._changed.notify_all()

    def hurry(self) -> None:
        with self._changed:
            self._hurried = True
            self._changed.notify_all()

    def close(self, deadline: float) -> None:
        """Wait until all is delivered, or until the monotonic clock is at `deadline`."""
        with self._changed:
            self._changed.wait_for(lambda: not self._pending, deadline - time.monotonic())
            self._closed = True
            self._changed.notify_all()
            if self._pending:
                _log.error(
                    "%s has not taken %d alerts. They are in alerts.jsonl, and a run that resumes "
                    "from --state sends them.",
                    self._address.name,
                    len(self._pending),
                )

    def _deliver(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._pending or self._closed)
                if self._closed:
                    return
                alert = self._pending[0]
            wait = self._post(alert)
            with self._changed:
                if wait is None:
                    self._pending.popleft()
                    self._refusals = 0
                    self._waits.reset()
                    self._changed.notify_all()
                elif self._changed.wait_for(lambda: self._hurried, wait):
                    self._changed.wait_for(lambda: self._closed, min(wait, _HURRIED_WAIT))

    def _post(self, alert: bytes) -> float | None:
        """Return how long to wait before sending it again, or None if that is not needed."""
        kind = {"Content-Type": "application/json"}
        try:
            with self._address.request("POST", kind, body=alert, timeout=self._timeout) as answer:
                status = answer.status
        except (*http.FAILURES, UserError) as error:
            self._outage.failed(http.cause(error))
            return self._waits.after_failure()
        if status // 100 == 2:
            self._outage.ended()
            return None
        self._refusals += status in _ABOUT_THE_ALERT
        if self._refusals == _MOST_REFUSALS:  # Or one alert would block all that follow it.
            self._give_up(f"keeps refusing an alert with HTTP {status}, so that one goes unsent")
            return None
        advice = "" if http.is_passing(status) else ". Check webhook and headers in [[alerts]]"
        self._outage.failed(f"HTTP {status}{advice}")
        return self._waits.after_failure(answer)

    def _give_up(self, why: str) -> None:
        _log.error("%s %s. alerts.jsonl has every alert.", self._address.name, why)
