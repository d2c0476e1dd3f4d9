"""Telling the user that a service is away, and that it is back, without flooding the log."""

import logging
import math
import time

_log = logging.getLogger("liffey")
_REMINDER_SECONDS = 300


class Outage:
    def __init__(self, name: str) -> None:
        self.failures = 0
        self._name = name
        self._began = 0.0
        self._told = -math.inf

    def failed(self, cause: str) -> None:
        now = time.monotonic()
        if not self.failures:
            self._began = now
        self.failures += 1
        if now - self._told >= _REMINDER_SECONDS:
            self._told = now
            _log.warning("%s: %s. Trying again until it answers.", self._name, cause.rstrip("."))

    def ended(self) -> None:
        if self.failures:
            _log.warning("%s is back after %.0f s.", self._name, time.monotonic() - self._began)
        self.failures, self._told = 0, -math.inf
