"""How a run is going, in the log and as Prometheus metrics."""

import logging
import time
from collections import deque
from contextlib import ExitStack
from typing import Any, Self

from liffey.errors import UserError
from liffey.results.published import Times, as_reported
from liffey.results.shares import Outcome
from liffey.results.totals import Summary, Totals
from operators.columns.rows import NEVER, SECOND

log = logging.getLogger("liffey")

_QUIET_FOR, _LOG_EVERY, _UNUSED_FOR = 3, 10, 60
_METRICS = {
    "rows_read_total": "Rows read by this process, some of which wait for their query time.",
    "rows_used_total": "Rows that counted.",
    "rows_late_total": "Rows that came after their window.",
    "rows_rejected_total": "Rows that were unusable.",
    "intervals_total": "Final intervals.",
    "state_bytes": "About how much state the rules keep.",
    "lag_seconds": "The wall clock less the time of the latest counted row.",
    "query_seconds": "How long the latest tick took, from the clock to the folder.",
    "idle_sources": "Live partitions that are silent and no longer waited for.",
}


class Monitor:
    """The source and the sink, which are on the first worker, both tell it what they do."""

    def __init__(self, port: int | None, times: Times) -> None:
        self.port, self.times = port, times
        self.began = time.monotonic()
        self.in_flight: deque[tuple[float, int]] = deque()
        """Each tick that has not yet reached the folder: when it was sent, and among how many."""
        self.opened = ExitStack()
        """What the first worker holds until the run ends."""
        self.stopping = False
        """Set to stop after the ticks in flight, in such a way that the run can be resumed."""
        self.summary: Summary | None = None
        """There once the results are whole."""
        self._server: Any = None
        self._values: dict[str, float] = dict.fromkeys(_METRICS, 0)
        self._until, self._live = NEVER, False
        self._next_line = time.monotonic() + _QUIET_FOR
        self._unused = self.began, 0.0, 0.0

    def read(self, rows: int) -> None:
        self._values["rows_read_total"] += rows

    def sent(self, ticks: int) -> None:
        self.in_flight += [(time.monotonic(), ticks)] * ticks

    def answered(self, totals: Totals, outcome: Outcome) -> None:
        self._until, self._live = totals.until, outcome.tick.query is not None
        sent, together = self.in_flight.popleft()
        self._values |= {
            "rows_used_total": sum(totals.used.values()),
            "rows_late_total": totals.late,
            "rows_rejected_total": totals.rejected,
            "intervals_total": totals.intervals,
            "state_bytes": sum(share.state_bytes for share in outcome.shares),
            "query_seconds": (time.monotonic() - sent) / together,
            "idle_sources": len(outcome.idle),
        }
        if outcome.tick.last and not totals.used:
            dropped = totals.late + totals.rejected
            why = "Every row was late or rejected" if dropped else "The input had no rows"
            log.warning("No row was used, so the results say nothing. %s.", why)

    def values(self) -> dict[str, float]:
        lag = time.time() - self._until / SECOND if self._until > NEVER else float("nan")
        return self._values | {"lag_seconds": lag}

    def log(self) -> None:
        """Write a line of progress, if one is due."""
        self._watch_use()
        if time.monotonic() < self._next_line:
            return
        self._next_line = time.monotonic() + (_LOG_EVERY if self._live else _QUIET_FOR)
        values = self.values()
        line = "{rows_read_total:,.0f} rows read".format(**values)
        if self._until > NEVER:
            at = as_reported(self._until, self.times)
            line += ", {rows_used_total:,.0f} used, {rows_late_total:,.0f} late".format(**values)
            line += f", {values['rows_rejected_total']:,.0f} rejected; at {at}"
            if self._live and isinstance(at, str):
                line += f", lag {_age(values['lag_seconds'])}"
            line += f"; state {values['state_bytes'] / 1e6:.1f} MB"
        log.info("%s", line)

    def _watch_use(self) -> None:
        """Warn, now and then, of a live run whose rows come and are all dropped."""
        used, now = self._values["rows_used_total"], time.monotonic()
        dropped = self._values["rows_late_total"] + self._values["rows_rejected_total"]
        since, used_then, dropped_then = self._unused
        if used > used_then or not self._live:
            self._unused = now, used, dropped
        elif now >= since + _UNUSED_FOR and dropped > dropped_then:
            log.warning(
                "No row has been used for %s: all %s were late or rejected. rejected.csv says why.",
                _age(now - since),
                f"{dropped - dropped_then:,.0f}",
            )
            self._unused = now, used, dropped

    def collect(self) -> list[Any]:
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

        return [
            (CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily)(
                f"liffey_{name}", _METRICS[name], value
            )
            for name, value in self.values().items()
        ]

    def __enter__(self) -> Self:
        if self.port:
            from prometheus_client import CollectorRegistry, start_http_server

            registry = CollectorRegistry()
            registry.register(self)
            try:
                self._server = start_http_server(self.port, "127.0.0.1", registry)[0]
            except OSError as error:
                raise UserError(
                    f"metrics_port = {self.port}: {error.strerror}. Choose another port."
                ) from None
            log.info("Metrics are at http://127.0.0.1:%d/metrics", self.port)
        return self

    def __exit__(self, *error: object) -> None:
        if self._server:
            self._server.shutdown()
            self._server.server_close()


def _age(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds < 2 * 86400 else f"{seconds / 86400:,.0f} days"
